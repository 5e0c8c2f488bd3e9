"""How the index says that a term occurs in a document.

A document is a step or a session's title, numbered by the session's search key and the step's
version. A posting is that number and one byte, the shape: how often the term occurs and how long
the document is, both rounded. Nine bytes are twelve of base64 with no padding, so SQL can join
two lists of postings by joining their text.
"""

import base64
import bisect
import functools
import math
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from thoughtline.core import ids

KEY_BITS = ids.SEARCH_KEY_BITS
KEY_MASK = (1 << KEY_BITS) - 1
TITLE = 0
"""A title's version, which no step has. A title's number is thus its session's search key."""

_POSTING = struct.Struct("<QB")
_COUNTS = (1, 2, 3, 4, 6, 8, 12, 20)
_LENGTHS_PER_DOUBLING = 2.5
_LENGTHS = [round(2 ** (level / _LENGTHS_PER_DOUBLING)) for level in range(32)]

SHAPES = [(count, length) for length in _LENGTHS for count in _COUNTS]
"""The count and the length that each value of a shape stands for."""


def document(search_key: int, version: int) -> int:
    """A document's number. The random key takes the low bits, which Python's dicts hash by."""
    return version << KEY_BITS | search_key


def split(document: int) -> tuple[int, int]:
    """The search key and the version."""
    return document & KEY_MASK, document >> KEY_BITS


@functools.lru_cache(maxsize=4_096)
def shape(count: int, length: int) -> int:
    length_level = min(31, round(math.log2(length) * _LENGTHS_PER_DOUBLING))
    return length_level * len(_COUNTS) + bisect.bisect_right(_COUNTS, count) - 1


pack = _POSTING.pack
DTYPE = np.dtype([("number", "<u8"), ("shape", "u1")])


def count(entries: bytes | bytearray) -> int:
    return len(entries) // _POSTING.size


def to_row(segment_id: int, term: str, entries: bytes | bytearray) -> dict[str, int | str]:
    encoded = base64.b64encode(entries).decode()
    return {"segment_id": segment_id, "term": term, "documents": count(entries), "entries": encoded}


def from_text(entries: str) -> bytes:
    return base64.b64decode(entries)


def may_mention(entries: bytes, search_key: int) -> bool:
    """Whether a posting may belong to this session: a byte search with no false negatives."""
    return search_key.to_bytes(5, "little")[:4] in entries


class Segment(NamedTuple):
    """The postings of some documents, by term."""

    entries: dict[str, bytearray]
    documents: int
    length: int
    private_to: str | None


def invert(documents: Iterable[tuple[int, Sequence[str]]], private_to: str | None) -> Segment:
    entries: dict[str, bytearray] = defaultdict(bytearray)
    total = length = 0
    for number, terms in documents:
        if not terms:
            continue
        single = shape(1, len(terms))
        once = pack(number, single)
        for term, times in Counter(terms).items():
            entries[term] += once if times == 1 else pack(number, shape(times, len(terms)))
        total += 1
        length += SHAPES[single][1]
    return Segment(entries, total, length, private_to)
