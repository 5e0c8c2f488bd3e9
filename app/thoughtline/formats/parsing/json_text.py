"""Parses JSON with the standard library, and finds the line for a syntax or validation error.

Comments and trailing commas are blanked out first. The libraries that accept them are too slow
for a large file, refuse lone surrogates and raw line breaks in strings, or report the wrong line.
"""

import contextlib
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import pydantic
from pydantic_core import ErrorDetails

from thoughtline import json_size
from thoughtline.core import json_values, text
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.formats.parsing import decoding, fields
from thoughtline.limits import MAX_JSON_DEPTH

M = TypeVar("M", bound=pydantic.BaseModel)

# A file wraps a stored value in levels of its own, which do not count towards the depth limit.
_WRAPPING_LEVELS = 9

# What a file may hold for each so many characters, or if it is shorter. Real files hold far less.
_STRETCH = 8_000_000
_VALUES_PER_STRETCH = 1_000_000
_OBJECTS_PER_STRETCH = 100_000

# The patterns match whole strings first, so that they never match anything inside one.
STRING = r'"(?:[^"\\]++|\\.)*+"?'
# No-break spaces come with text that was copied from a web page.
_IGNORED = re.compile(rf"{STRING}|((?:(?://[^\n]*|/\*.*?(?:\*/|\Z)|\xa0)\s*+)++)", re.DOTALL)
_HASH_COMMENTS = re.compile(r"^[ \t]*+#.*", re.MULTILINE)
_TRAILING_COMMAS = re.compile(rf"{STRING}|(,)(?=\s*+[\]}}])", re.DOTALL)
_BRACKETS = re.compile(rf"{STRING}|([\[{{])|([\]}}])", re.DOTALL)
_LONG_NUMBER = re.compile(r"[0-9]{1000}")
_SPACES = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_SEPARATORS = re.compile(r"[\s,:]*")


class _TooDense(LimitExceeded):
    pass


def _number(written: str) -> float | str:
    """A number too large for a float, such as 1e999, is kept as text."""
    return number if math.isfinite(number := float(written)) else written


_DECODER = json.JSONDecoder(strict=False, parse_float=_number, parse_constant=str)


@dataclass(frozen=True, slots=True)
class Document:
    """A parsed value with its text, which starts on `first_line` of the file."""

    value: Any
    source: str
    first_line: int = 1

    def validated(self, model: type[M], index: int | None = None) -> M:
        """Validates the whole value, or with `index` one item of a list."""
        value, path = (self.value, ()) if index is None else (self.value[index], (index,))
        try:
            return model.model_validate(value)
        except pydantic.ValidationError as error:
            first = error.errors(include_input=False)[0]
            raise self.fault((*path, *first["loc"]), _cause(first)) from None

    def require_version(self, *known: int) -> None:
        """A file with no version is taken to have the first of `known`."""
        if fields.whole_number(self.value.get("version") or known[0]) not in known:
            raise self.fault(
                ["version"], f"is not known. The newest that can be read is {known[-1]}"
            )

    def fault(self, path: Sequence[str | int], cause: str) -> InvalidInput:
        name = text.line(".".join(map(str, path)), 80) or "the value"
        return decoding.fault(self.line_of(path), f"{name} {cause}")

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of the value at `path`, or of as much of the path as exists."""
        offset = _next_token(self.source, 0)
        for key in path:
            if (found := _member(self.source, offset, key)) is None:
                break
            offset = found
        return self.first_line + decoding.line_at(self.source, offset) - 1


def parse(source: str, repairs: list[str], *, first_line: int = 1) -> Document:
    check_density(source)
    try:
        try:
            value = _DECODER.decode(source)
        except json.JSONDecodeError:
            source = _blanked(_IGNORED, source)
            # A quotation mark in a comment may have hidden values from the first count.
            check_density(source)
            source = _blanked(_TRAILING_COMMAS, source)
            value = _DECODER.decode(source)
        return Document(storable(value, repairs), source, first_line)
    except json.JSONDecodeError as error:
        offset, cause = error.pos, _syntax_cause(error)
    except _TooDense:
        raise
    except (RecursionError, LimitExceeded):
        offset, cause = _too_deep_at(source), json_values.TOO_DEEP
    except ValueError:
        number = _LONG_NUMBER.search(source)
        offset, cause = number.start() if number else 0, "a number has too many digits"
    raise decoding.fault(first_line + decoding.line_at(source, offset) - 1, cause)


def check_density(source: str) -> None:
    """Keeps the memory that reading takes in proportion to the file's length."""
    if len(source) < _OBJECTS_PER_STRETCH:
        return
    stretches = max(1, len(source) / _STRETCH)
    values, objects = int(_VALUES_PER_STRETCH * stretches), int(_OBJECTS_PER_STRETCH * stretches)
    for size in json_size.so_far(source.encode(errors="replace")):
        if size.values > values or size.objects > objects:
            raise _TooDense(
                f"a file of this length may hold {values:,} JSON values, and {objects:,} of them "
                "may be objects. Nothing was imported. Split the file, and import the parts."
            )


def without_hash_comments(source: str) -> str:
    """Empties the lines that start with #, which people write as comments."""
    return _HASH_COMMENTS.sub("", source) if "#" in source else source


def storable(value: Any, repairs: list[str]) -> Any:
    return json_values.storable(value, repairs, depth=-_WRAPPING_LEVELS)


def _blanked(pattern: re.Pattern[str], source: str) -> str:
    """Replaces what `pattern` captures with spaces, so that lines and columns stay the same."""

    def blank(hit: re.Match[str]) -> str:
        return hit[1].encode("ascii", "replace").translate(_SPACES).decode() if hit[1] else hit[0]

    return pattern.sub(blank, source)


def _syntax_cause(error: json.JSONDecodeError) -> str:
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        return "the JSON stops before it is complete. The file may have been cut off"
    found = text.quoted(text.storable(error.doc[error.pos : error.pos + 30].partition("\n")[0]))
    return f"invalid JSON at column {error.colno}, before {found}: {error.msg.lower()}"


def _too_deep_at(source: str) -> int:
    depth = 0
    for hit in _BRACKETS.finditer(source):
        depth += bool(hit[1]) - bool(hit[2])
        if depth > MAX_JSON_DEPTH:
            return hit.start()
    return 0


def _cause(error: ErrorDetails) -> str:
    if error["type"].startswith("datetime"):
        return "should be a time written like 2025-03-04T09:30:00Z"
    return "is missing" if error["type"] == "missing" else json_values.cause(error)


def _next_token(source: str, offset: int) -> int:
    separators = _SEPARATORS.match(source, offset)
    return separators.end() if separators else offset


def _member(source: str, offset: int, wanted: str | int) -> int | None:
    """Where the member `wanted` of the object or array at `offset` starts."""
    opener = source[offset : offset + 1]
    if opener not in ("{", "["):
        return None
    offset, index = _next_token(source, offset + 1), 0
    # Decoding fails at the closing bracket, which ends the search.
    with contextlib.suppress(ValueError):
        while True:
            key = index
            if opener == "{":
                key, offset = _DECODER.raw_decode(source, offset)
                offset = _next_token(source, offset)
            if key == wanted:
                return offset
            offset = _next_token(source, _DECODER.raw_decode(source, offset)[1])
            index += 1
    return None
