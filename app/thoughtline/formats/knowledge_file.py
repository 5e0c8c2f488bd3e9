"""Project knowledge as a file: the branches server's `config.json`, or the same in YAML or TOML."""

import json
import math
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, time
from pathlib import PurePath
from typing import Any, Literal, TypeAlias

from thoughtline.core import knowledge, text
from thoughtline.errors import InvalidInput
from thoughtline.formats import decoding, jsontext
from thoughtline.models import MAX_JSON_DEPTH, JsonObject

WRAPPER = "projectKnowledge"
# Beside the wrapper, for what nesting cannot say: keywords, and objects that are one entry.
NOTES = "thoughtlineEntries"

# The JSON5 parser is pure Python and slow, so it only gets a second try at small files.
MAX_JSON5_CHARS = 50_000

Syntax: TypeAlias = Literal["json", "yaml", "toml"]
_SUFFIXES: dict[str, Syntax] = {".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}
_FIRST_LINE = re.compile(r"^[ \t]*+(?!#)(\S.*)", re.MULTILINE)
_TOML_KEY = r"""(?:[\w-]++|"[^"]*+"|'[^']*+')"""
_TOML_PATH = rf"{_TOML_KEY}(?:\s*+\.\s*+{_TOML_KEY})*+"
_TOML_LINE = re.compile(rf"\[\[?\s*{_TOML_PATH}\s*\]\]?\s*(#|$)|{_TOML_PATH}\s*=")


@dataclass(frozen=True, slots=True)
class Fact:
    key: str
    value: Any
    keywords: list[str] = field(default_factory=list)


def read(source: str, repairs: list[str], name: str = "") -> list[Fact]:
    """Nested objects become dotted keys. Any other value is one entry."""
    tree = _parse(source, syntax_of(source, name), repairs)
    if not isinstance(tree, dict):
        raise decoding.fault(1, "knowledge is an object of keys and values, and this is not one")
    notes = {}
    if WRAPPER in tree:
        if others := [key for key in tree if key not in (WRAPPER, NOTES)]:
            repairs.append(f"Left out {text.listed(others)}: only {WRAPPER} holds knowledge.")
        tree, notes = tree[WRAPPER], tree.get(NOTES, {})
        if not isinstance(tree, dict):
            raise fault(source, WRAPPER, f"{WRAPPER} should be an object of keys and values")
    keywords = _keywords(notes, source)
    facts: dict[str, Fact] = {}
    for written, value in _flattened(tree, "", keywords):
        try:
            edit = knowledge.Edit(key=written, value=value, keywords=keywords.get(written, []))
            key = knowledge.checked(edit).key
        except InvalidInput as error:
            raise fault(source, written, error.message.removesuffix(".")) from None
        if key in facts:
            raise fault(source, key, f"two values have the key {text.quoted(key)}. Rename one")
        facts[key] = Fact(key, value, keywords.get(key, []))
    return list(facts.values())


def dumps(facts: Iterable[Fact]) -> str:
    """A `config.json` that `read` turns into the same facts, and that the branches server loads."""
    ordered = sorted(facts, key=lambda fact: fact.key)
    keys = {fact.key for fact in ordered}
    tree: JsonObject = {}
    for fact in ordered:
        node, parts, depth = tree, fact.key.split("."), 0
        # Below a key that has a value of its own, the rest stays dotted.
        while depth < len(parts) - 1 and ".".join(parts[: depth + 1]) not in keys:
            node, depth = node.setdefault(parts[depth], {}), depth + 1
        node[".".join(parts[depth:])] = fact.value
    notes = {
        fact.key: {"keywords": fact.keywords}
        for fact in ordered
        if fact.keywords or isinstance(fact.value, dict)
    }
    config = {WRAPPER: tree, NOTES: notes} if notes else {WRAPPER: tree}
    return json.dumps(config, indent=2, ensure_ascii=False) + "\n"


def syntax_of(source: str, name: str = "") -> Syntax:
    """By the first line that says anything. The name decides only between JSON and YAML."""
    first = _FIRST_LINE.search(source)
    line = first[1] if first else ""
    if _TOML_LINE.match(line):
        return "toml"
    named = _SUFFIXES.get(PurePath(name).suffix.lower())
    if line.startswith(("{", "[", "/")):
        return "json" if line.startswith("/") else named or "json"
    return named or "yaml"


def fault(source: str, key: str, cause: str) -> InvalidInput:
    """Finds the key's line by looking for each of its parts in turn, which suits every syntax."""
    offset = 0
    for part in key.split("."):
        pattern = rf"""(?<![\w-]){re.escape(part[:1000]) or '""'}["']?[ \t]*[:=.\]]"""
        if found := re.compile(pattern).search(source, offset):
            offset = found.end() - 1
    return decoding.fault(decoding.line_at(source, offset), cause)


def _parse(source: str, syntax: Syntax, repairs: list[str]) -> Any:
    if not source.strip():
        raise decoding.fault(1, "the file is empty")
    try:
        if syntax == "json":
            return _json(source, repairs)
        if syntax == "toml":
            return jsontext.storable(_as_json(_toml(source)), repairs)
        from thoughtline.formats import yamltext

        return jsontext.storable(yamltext.parse(source, repairs), repairs)
    except RecursionError:
        raise decoding.fault(1, f"values may be nested {MAX_JSON_DEPTH} levels deep") from None


def _json(source: str, repairs: list[str]) -> Any:
    source = jsontext.without_hash_comments(source)
    try:
        document = jsontext.parse(source, repairs)
    except InvalidInput as error:
        if len(source) > MAX_JSON5_CHARS:
            raise
        import json5

        try:
            return jsontext.storable(_as_json(json5.loads(source)), repairs)
        except (ValueError, RecursionError):
            raise error from None
    if repeated := jsontext.repeated_keys(document):
        repairs.append(f"Kept the last value of the repeated {text.listed(repeated)}.")
    return document.value


def _toml(source: str) -> JsonObject:
    try:
        return tomllib.loads(source)
    except ValueError as error:
        cause, _, place = str(error).rpartition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = int(found[1]) if found else decoding.line_at(source, len(source.rstrip()))
        raise decoding.fault(line, f"invalid TOML: {text.line(cause or place, 200)}") from None


def _as_json(value: Any) -> Any:
    match value:
        case dict():
            return {key: _as_json(item) for key, item in value.items()}
        case list():
            return [_as_json(item) for item in value]
        case date() | time():
            return value.isoformat()
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value


def _keywords(notes: Any, source: str) -> dict[str, list[str]]:
    try:
        keywords = {key: note.get("keywords", []) for key, note in notes.items()}
    except AttributeError:
        raise fault(source, NOTES, f"{NOTES} should hold an object for each key") from None
    for key, words in keywords.items():
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise fault(source, f"{NOTES}.{key}", "keywords should be a list of strings")
    return keywords


def _flattened(tree: JsonObject, prefix: str, whole: JsonObject) -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        key = prefix + name
        if isinstance(value, dict) and value and key not in whole:
            yield from _flattened(value, f"{key}.", whole)
        else:
            yield key, value
