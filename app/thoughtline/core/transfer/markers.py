"""Compares a file's text with stored text in which markers stand for what was taken out."""

import re
from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa

from thoughtline.credentials import MARKER, REDACTED
from thoughtline.errors import LimitExceeded

MAX_COMPARISONS = 1_000_000

# What keeps apart two names that redaction would have made equal.
_NUMBER = re.compile(r" \([0-9]+\)\Z")


def redacted_in(*columns: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    return sa.or_(*(sa.cast(column, sa.Text).contains(REDACTED) for column in columns))


def fits(marked: str, text: str) -> bool:
    """Whether masking or redacting `text` could have left `marked`."""
    return _fits(marked, text) or (marked.endswith(")") and _fits(stem(marked), text))


def _fits(marked: str, text: str) -> bool:
    first, *rest = MARKER.split(marked)
    if not rest or not text.startswith(first):
        return False
    position = len(first)
    for part in rest[:-1]:
        if (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return text.endswith(rest[-1], position)


def could_be_same(one: str, other: str) -> bool:
    """Whether the texts are equal, but for what has been masked or redacted in either."""
    if one == other or fits(one, other) or fits(other, one):
        return True
    # Where both have markers, each one's could stand for the whole middle of the other.
    ours, theirs = MARKER.split(one), MARKER.split(other)
    starts = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    ends = ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1])
    return len(ours) > 1 and len(theirs) > 1 and starts and ends


def stem(name: str) -> str:
    return _NUMBER.sub("", name)


def check_comparisons(new: int, redacted: int) -> None:
    if new * redacted > MAX_COMPARISONS:
        raise LimitExceeded(
            f"the file has too many new names to compare with {redacted:,} redacted ones. "
            f"Nothing was imported. Import at most {MAX_COMPARISONS // redacted:,} at a time."
        )


def paired(stored: Collection[str], given: Collection[str]) -> dict[str, str]:
    """The redacted name that each given name has become. A stored one stands for only one."""
    names: dict[str, str] = {}
    new = [name for name in given if name not in stored]
    redacted = [name for name in stored if REDACTED in name and name not in given]
    check_comparisons(len(new), len(redacted))
    for marked in redacted:
        if found := next((name for name in new if fits(marked, name)), None):
            names[found] = marked
            new.remove(found)
    return names


def carried(stored: Any, given: Any, alike: Callable[[str, str], bool] = fits) -> Any:
    """The JSON value `given`, with each part as `stored` has it if it has been redacted there."""
    match stored, given:
        case str(), str() | int() | float() if REDACTED in stored and alike(stored, str(given)):
            return stored
        case list(), list():
            both = zip(stored, given, strict=False)
            return [*(carried(*pair, alike) for pair in both), *given[len(stored) :]]
        case dict(), dict():
            names = paired(stored, given)
            items = ((names.get(key, key), value) for key, value in given.items())
            return {key: carried(stored.get(key), value, alike) for key, value in items}
    return given
