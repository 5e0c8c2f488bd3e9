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
_ENTITIES = {"&quot;": '"', "&#34;": '"', "&#39;": "'", "&#x27;": "'", "&amp;": "&"}
_ENTITIES |= {"&lt;": "<", "&gt;": ">"}
_ESCAPE = re.compile("|".join(["%[2-7][0-9A-Fa-f]", *_ENTITIES]))
_ESCAPE_OR_COLOUR = re.compile(f"{_ESCAPE.pattern}|{COLOUR.pattern}")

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
    found = _once_decoded(text, name, COLOUR)
    # A password may hold what looks like an escape, so the text is read both ways.
    if _ESCAPE.search(text):
        found += _once_decoded(text, name, _ESCAPE_OR_COLOUR)
    merged: list[Credential] = []
    for each in sorted(found, key=lambda credential: credential.start):
        if merged and each.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, each.end))
        else:
            merged.append(each)
    return merged


def _once_decoded(text: str, name: str, codes: re.Pattern[str]) -> list[Credential]:
    """What is found when `codes` are decoded, with its place in `text` as it was written."""
    plain = codes.sub(_decoded, text)
    found = [*_in_windows(plain), *named.under(name, plain)]
    starts, ends, shifts = [], [], [0]
    for code in codes.finditer(text) if found else ():
        starts.append(code.start() - shifts[-1])
        ends.append(starts[-1] + len(_decoded(code)))
        shifts.append(code.end() - ends[-1])
    return [
        Credential(
            start + shifts[bisect.bisect_right(ends, start)],
            end + shifts[bisect.bisect_left(starts, end)],
            kind,
        )
        for start, end, kind in found
    ]


def _decoded(code: re.Match[str]) -> str:
    return chr(int(code[0][1:], 16)) if code[0][0] == "%" else _ENTITIES.get(code[0], "")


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
