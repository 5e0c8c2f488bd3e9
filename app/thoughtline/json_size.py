"""Measures JSON without parsing it, since parsing takes twenty times the text's memory."""

import array
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from thoughtline.errors import LimitExceeded
from thoughtline.limits import MAX_JSON_VALUES

_CHUNK = 2**16
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_AS_STEPS = bytes.maketrans(b"[{]},", b"\x01\x01\xff\xff\x00")


class Size(NamedTuple):
    depth: int
    values: int
    objects: int


def so_far(text: bytes) -> Iterator[Size]:
    """The size of ever more of the text, so that a caller can stop at a limit."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    depth = deepest = values = objects = in_string = 0
    for start in range(0, len(structure), _CHUNK):
        parts = structure[start : start + _CHUNK].split(b'"')
        marks = b"".join(parts[in_string::2])
        steps = array.array("b", marks.translate(_AS_STEPS))
        deepest = max(deepest, max(itertools.accumulate(steps, initial=depth)))
        values += most_values(marks)
        objects += marks.count(b"{")
        yield Size(deepest, values, objects)
        depth += sum(steps)
        in_string = (in_string + len(parts) - 1) % 2


def most_values(text: bytes) -> int:
    """A quick upper bound, which also counts what is inside strings."""
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def check_request(values: int) -> None:
    if values > MAX_JSON_VALUES:
        raise LimitExceeded(
            f"a request may hold {MAX_JSON_VALUES:,} JSON values. Send it in smaller parts."
        )
