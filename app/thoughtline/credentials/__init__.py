"""Finds and masks credentials. It needs only the standard library, so any command can afford it."""

import bisect
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from thoughtline.credentials import formats, named, private_keys

REDACTED = "[redacted]"
MARKER = re.compile(r"\[(?:masked [\w ]{1,40}|redacted)\]")
"""What stands in stored text where something was masked or redacted."""
COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
"""A terminal's code for a colour, or for moving the cursor."""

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
    # A colour's code would join the credential after it, or part it from its name.
    plain = COLOUR.sub("", text)
    found = [*_in_windows(plain), *named.under(name, plain)]
    merged: list[Credential] = []
    for each in sorted(map(Credential._make, found), key=lambda credential: credential.start):
        if merged and each.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, each.end))
        else:
            merged.append(each)
    return list(_among_colours(text, merged)) if merged and plain != text else merged


def _among_colours(text: str, found: list[Credential]) -> Iterator[Credential]:
    """Where each is in `text`, given where it is once the colours are taken out."""
    places, shifts = [], [0]
    for code in COLOUR.finditer(text):
        places.append(code.start() - shifts[-1])
        shifts.append(shifts[-1] + len(code[0]))
    for start, end, kind in found:
        before, through = bisect.bisect_right(places, start), bisect.bisect_left(places, end)
        yield Credential(start + shifts[before], end + shifts[through], kind)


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
