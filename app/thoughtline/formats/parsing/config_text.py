"""Parses a hand-written JSON, JSON5, YAML or TOML file, with errors that give the line."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, Literal, TypeAlias

from thoughtline.core import json_values, text
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.formats.parsing import decoding, json_text
from thoughtline.limits import MAX_JSON_DEPTH

# The JSON5 parser is pure Python and slow, so it is tried only on small files that are not JSON.
MAX_JSON5_CHARS = 50_000
# So are the YAML and TOML parsers. A server takes no more than this, and the command any size.
MAX_SENT_CHARS = 250_000

Syntax: TypeAlias = Literal["json", "yaml", "toml"]
_SUFFIXES: dict[str, Syntax] = {".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}
_FIRST_LINE = re.compile(r"^[ \t\xa0]*+(?!#)(\S.*)", re.MULTILINE)
_TOML_KEY = r"""(?:[\w-]++|"[^"]*+"|'[^']*+')"""
_TOML_PATH = rf"{_TOML_KEY}(?:\s*+\.\s*+{_TOML_KEY})*+"
_TOML_LINE = re.compile(rf"\[\[?\s*{_TOML_PATH}\s*\]\]?\s*(#|$)|{_TOML_PATH}\s*=")
# The parser's memory grows with the square of a key's parts.
_DEEP_TOML_KEY = re.compile(rf"(?:\.[ \t]*+{_TOML_KEY}[ \t]*+){{{2 * MAX_JSON_DEPTH}}}")
# A line up to its value: the indentation, and a key or a list's dash.
_LINE_START = re.compile(r"""^[ \xa0]*+(?:[\w."'-]++[ \xa0]*+[:=]|-)?[ \xa0]*+""", re.MULTILINE)


def parse(source: str, repairs: list[str], name: str = "", *, is_sent: bool = False) -> Any:
    if not source.strip():
        raise decoding.fault(1, "the file is empty")
    syntax = _syntax_of(source, name)
    if syntax == "json":
        return _json(source, repairs)
    if is_sent and len(source) > MAX_SENT_CHARS:
        raise LimitExceeded(
            f"YAML or TOML may have {MAX_SENT_CHARS:,} characters here. Nothing was imported. "
            "Give the file to `thoughtline knowledge import`, or send it as JSON."
        )
    try:
        source = _with_plain_spaces(source, repairs)
        if syntax == "toml":
            return json_text.storable(_toml(source), repairs)
        from thoughtline.formats.parsing import yaml_text

        return json_text.storable(yaml_text.parse(source, repairs), repairs)
    except (RecursionError, LimitExceeded):
        raise decoding.fault(1, f"values may be nested {MAX_JSON_DEPTH} levels deep") from None


def _syntax_of(source: str, name: str) -> Syntax:
    """Judged by the first line that is not blank or a # comment, and then by the file's name."""
    first = _FIRST_LINE.search(source)
    line = first[1] if first else ""
    if _TOML_LINE.match(line):
        return "toml"
    named = _SUFFIXES.get(PurePath(name).suffix.lower())
    if line.startswith(("{", "[", "/")):
        return "json" if line.startswith("/") else named or "json"
    return named or "yaml"


def _with_plain_spaces(source: str, repairs: list[str]) -> str:
    """Text from a web page has no-break spaces, which YAML would take for part of a key."""
    plain = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), source)
    if plain != source:
        repairs.append("Read no-break spaces before keys and values as plain spaces.")
    return plain


def _json(source: str, repairs: list[str]) -> Any:
    source = json_text.without_hash_comments(source)
    try:
        document = json_text.parse(source, repairs)
    except InvalidInput as error:
        if len(source) > MAX_JSON5_CHARS:
            raise
        import json5

        try:
            return json_text.storable(_as_json(json5.loads(source)), repairs)
        except (ValueError, RecursionError, LimitExceeded):
            raise error from None
    if repeated := list(_repeated_keys(document.source)):
        repairs.append(f"Kept the last value of the repeated {text.listed(repeated)}.")
    return document.value


def _repeated_keys(source: str) -> Iterator[str]:
    objects: list[list[tuple[str, Any]]] = []
    json.loads(source, strict=False, object_pairs_hook=objects.append)
    for pairs in objects:
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                yield text.storable(key)
            seen.add(key)


def _toml(source: str) -> Any:
    if _DEEP_TOML_KEY.search(source):
        raise LimitExceeded(json_values.TOO_DEEP)
    try:
        return _as_json(tomllib.loads(source))
    except ValueError as error:
        cause, _, place = str(error).rpartition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = int(found[1]) if found else decoding.line_at(source, len(source))
        raise decoding.fault(line, f"invalid TOML: {text.line(cause or place, 200)}") from None


def _as_json(value: Any) -> Any:
    """Turns dates, times, NaN and infinity into text, since JSON has none of them."""
    written = json.dumps(value, ensure_ascii=False, default=lambda time: time.isoformat())
    return json.loads(written, parse_constant=str)
