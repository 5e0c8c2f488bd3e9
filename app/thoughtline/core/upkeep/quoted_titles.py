"""Takes out of a title what it quotes of a step's redacted text, which may be only a part."""

import difflib
from collections.abc import Sequence
from typing import TypeAlias

from thoughtline.core import subjects, text
from thoughtline.core.writing import titles
from thoughtline.credentials import REDACTED
from thoughtline.models import Step

# A title that someone wrote can share a word or two with a step by chance.
SHORTEST_QUOTE = 12

Edits: TypeAlias = Sequence[tuple[Step, Step]]
"""Each changed step, as it was and as it is."""


def renewed(before: str, title: str, edits: Edits) -> str:
    """An automatic title is made again. One that was edited keeps all that its editor wrote."""
    if automatic := titles.after_edits(before, edits):
        return automatic
    for old, new in edits:
        if _changes_title(old, new):
            title = _without_quote(title, _automatic(old), _opening(new))
    return title


def outdated(before: str, title: str, edits: Edits) -> list[str]:
    """The earlier titles that exports may quote, and that held some of the redacted text."""
    old, new = min(edits, key=lambda edit: edit[0].version)
    found = [before] if before != title else []
    if _changes_title(old, new) and _lower(_automatic(old)) not in _opening(new):
        found.append(subjects.title(old.content))
    return found


def _changes_title(old: Step, new: Step) -> bool:
    return subjects.title(old.content) != subjects.title(new.content)


def _automatic(step: Step) -> str:
    return subjects.title(step.content).removesuffix(text.ELLIPSIS)


def _opening(step: Step) -> str:
    return _lower(text.flat(step.content[: 2 * subjects.READ_CHARS]))


def _without_quote(title: str, automatic: str, redacted: str) -> str:
    matcher = difflib.SequenceMatcher(None, _lower(title), _lower(automatic), autojunk=False)
    start, source, size = matcher.find_longest_match()
    end = start + size
    is_most_of_it = source in (0, len(automatic) - size) and 2 * size >= len(automatic)
    is_quote = is_most_of_it or title.startswith((text.ELLIPSIS, "..."), end)
    quote = _lower(title[start:end])
    if size < SHORTEST_QUOTE or not is_quote or quote in redacted or REDACTED not in redacted:
        return title
    head = max(count for count in range(size) if quote[:count] + REDACTED in redacted)
    tail = max(
        count for count in range(size - head) if REDACTED + quote[size - count :] in redacted
    )
    return title[: start + head] + REDACTED + title[end - tail :]


def _lower(said: str) -> str:
    """Keeps every character in its place."""
    return "".join(character.lower()[0] for character in said)
