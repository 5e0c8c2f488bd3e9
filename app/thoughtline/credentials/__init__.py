"""Finds and masks credentials. It needs only the standard library, so any command can afford it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from thoughtline.credentials import formats, named, private_keys

REDACTED = "[redacted]"
MARKER = re.compile(r"\[(?:masked [\w ]{1,40}|redacted)\]")
"""What stands in stored text where something was masked or redacted."""

# `re` holds the interpreter's lock while it scans, so a long text is read a window at a time.
WINDOW_CHARS = 100_000
OVERLAP_CHARS = 20_000


class Credential(NamedTuple):
    start: int
    end: int
    kind: str

    @property
    def marker(self) -> str:
        return f"[masked {self.kind}]"


def find(text: str, name: str = "") -> list[Credential]:
    """In order, and not overlapping. `name` is the key whose value `text` is, if it has one."""
    found = [*_in_windows(text), *named.under(name, text)]
    merged: list[Credential] = []
    for each in sorted(map(Credential._make, found), key=lambda credential: credential.start):
        if merged and each.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, each.end))
        else:
            merged.append(each)
    return merged


def _in_windows(text: str) -> Iterator[tuple[int, int, str]]:
    for first in range(0, len(text), WINDOW_CHARS):
        offset = max(0, first - OVERLAP_CHARS)
        window = text[offset : first + WINDOW_CHARS + OVERLAP_CHARS]
        for finder in (private_keys.find, formats.find, named.find):
            for start, end, kind in finder(window):
                if first <= offset + start < first + WINDOW_CHARS:
                    yield offset + start, offset + end, kind


def masked(text: str, found: Iterable[Credential]) -> str:
    parts: list[str] = []
    done = 0
    for credential in found:
        parts += text[done : credential.start], credential.marker
        done = credential.end
    return "".join(parts) + text[done:]
