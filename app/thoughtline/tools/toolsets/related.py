"""The `related` and `maybeRelated` fields, in which a reply tells what recall found."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypedDict

from pydantic.alias_generators import to_snake

from thoughtline.core import subjects, text
from thoughtline.core.retrieval import recall
from thoughtline.core.retrieval.closeness import Grade
from thoughtline.core.retrieval.selection import Related
from thoughtline.core.retrieval.subject_changes import RecallRequest
from thoughtline.core.views.answers import NO_REASON
from thoughtline.models import JsonObject, without_empty
from thoughtline.tools.calling import results
from thoughtline.tools.calling.registry import Context
from thoughtline.tools.toolsets import labels

TOTAL_BYTES = 2_000
CANDIDATES_BYTES = 1_500
NAME_BYTES = 60
LINE_BYTES = 100

_KEYS = {"finding": "outcome", "outcome": "outcome", "decision": "decision"}


class Fields(TypedDict, total=False):
    related: list[JsonObject] | None
    maybeRelated: list[JsonObject] | None


class _Room(NamedTuple):
    """In bytes."""

    answer: int
    dead_ends: int
    name: int = NAME_BYTES
    """For the author and for the project. The title gets twice as much."""


_ROOMS = (_Room(520, 420), _Room(520, 150), _Room(250, 100), _Room(LINE_BYTES, 0))
_SMALLEST = _Room(40, 0, 12)


async def told(
    context: Context, request: RecallRequest | None, *, snake_case: bool = False
) -> Fields:
    if request is None:
        return {}
    found = await recall.for_reply(context.db, context.meaning, context.caller, request)
    project = request.session.project or context.caller.current_project
    return fields(found, project, snake_case=snake_case)


def fields(found: Sequence[Related], project: str | None, *, snake_case: bool = False) -> Fields:
    """`snake_case` spells the entries' keys as the `notes` toolset does."""

    def spelled(entries: Iterable[JsonObject]) -> list[JsonObject]:
        return [{to_snake(k) if snake_case else k: v for k, v in e.items()} for e in entries]

    sure = [each for each in found if each.is_sure]
    lines = spelled(_line(each) for each in found if Grade.NEAR <= each.grade < Grade.SURE)
    for rooms in _ever_smaller(len(sure)):
        entries = spelled(_entry(*each, project) for each in zip(sure, rooms, strict=True))
        shown = Fields(related=entries, maybeRelated=lines)
        if _size(shown) <= TOTAL_BYTES:
            break
    return without_empty(shown)


def candidates(found: Sequence[Related], project: str | None) -> list[JsonObject]:
    listed = [each for each in found if each.grade is Grade.LISTED]
    for size in range(2 * NAME_BYTES, 0, -10):
        entries = [_candidate(each, project, size) for each in listed]
        if _size({"candidates": entries}) <= CANDIDATES_BYTES:
            break
    return entries


def forms(related: Related, project: str | None, *, is_first: bool) -> Iterator[JsonObject]:
    """Ever shorter ones. Only the first entry of a notice is worth telling at any length."""
    if not related.is_sure:
        return iter([_line(related)])
    rooms = (rooms[0] for rooms in _ever_smaller(1)) if is_first else _ROOMS[:3]
    return (_entry(related, room, project) for room in rooms)


def _ever_smaller(count: int) -> Iterator[list[_Room]]:
    """The room for each of `count` entries. Dead ends shrink first, and the best entry last."""
    rooms = [_ROOMS[0]] * count
    yield rooms
    for room in (*_ROOMS[1:], _SMALLEST):
        for at in reversed(range(count)):
            rooms[at] = room if at else _ROOMS[1]
            yield rooms
    for size in range(_ROOMS[0].answer, 0, -_SMALLEST.answer):
        yield [_Room(size, 0, _SMALLEST.name + size // 12), *rooms[1:]]


def _size(value: object) -> int:
    return len(results.compact(value).encode())


def _candidate(related: Related, own_project: str | None, size: int) -> JsonObject:
    session, mark = related.session, related.session.mark
    project = labels.other_project(session, own_project)
    entry = {
        "sessionId": session.id,
        "title": text.line_of_bytes(related.card.title, size),
        "mark": mark and mark.is_warning and mark.kind,
        "project": text.line_of_bytes(project, size // 2),
        "source": labels.source(session, size // 2),
    }
    return without_empty(entry)


def _line(related: Related) -> JsonObject:
    session, card = related.session, related.card
    is_standing = card.is_answered and card.reopened is None
    return without_empty(
        {
            "sessionId": session.id,
            "title": text.line_of_bytes(card.title, LINE_BYTES),
            **_standing(related, LINE_BYTES),
            "answer": is_standing and text.line_of_bytes(card.said, LINE_BYTES),
            "basis": related.basis,
            "source": labels.source(session, LINE_BYTES),
            "later": is_standing and text.line_of_bytes(card.later, LINE_BYTES),
            "inProgress": related.is_in_progress,
            "author": related.is_in_progress and text.line_of_bytes(session.author, 40),
        }
    )


def _entry(related: Related, room: _Room, own_project: str | None) -> JsonObject:
    session, card = related.session, related.card
    repeats_title = text.line(card.said, subjects.TITLE_CHARS) == card.title
    aside = room.dead_ends // 2
    dead_ends = card.dead_ends[: room.dead_ends // LINE_BYTES]
    entry = {
        "sessionId": session.id,
        "title": text.line_of_bytes(card.title, 2 * room.name),
        "author": text.line_of_bytes(card.author, room.name),
        "when": f"{related.written_at:%Y-%m-%d}",
        "source": labels.source(session, 2 * room.name),
        "status": session.status,
        "concluded": card.is_concluded,
        "inProgress": related.is_in_progress,
        **_standing(related, room.answer // 3),
        "project": text.line_of_bytes(labels.other_project(session, own_project), room.name),
        "basis": related.basis,
        _KEYS.get(card.kind, "latest"): (
            "" if repeats_title else text.line_of_bytes(card.said, room.answer)
        ),
        "later": text.line_of_bytes(card.later, max(room.answer * 2 // 3, 40)),
        "earlier": aside and text.line_of_bytes(card.earlier, aside),
        "checked": aside and text.line_of_bytes(card.checked, aside),
        "files": _first_files(card.files, max(aside, room.answer // 2)),
        "deadEnds": "; ".join(
            text.line_of_bytes(each, room.dead_ends // len(dead_ends)) for each in dead_ends
        ),
    }
    return without_empty(entry)


def _first_files(files: Sequence[str], size: int) -> list[str]:
    sizes = itertools.accumulate(text.wire_size(path) + len('"",') for path in files)
    whole = [path for path, used in zip(files, sizes, strict=True) if used <= size]
    return whole or [text.line_of_bytes(path, size) for path in files[:1]]


def _standing(related: Related, size: int) -> JsonObject:
    """What speaks for or against the answer. It holds one reason at most, of `size` bytes."""
    mark, reopened = related.session.mark, related.card.reopened
    if mark and mark.is_warning:
        unsaid = f"Replaced by session {mark.replaced_by}." if mark.replaced_by else NO_REASON
        reason = text.line_of_bytes(mark.reason or unsaid, size)
        return {"mark": mark.kind, "reason": reason, "replacedBy": mark.replaced_by}
    if reopened is not None:
        return {"reopened": text.line_of_bytes(reopened or NO_REASON, size)}
    return {"mark": "confirmed"} if related.is_confirmed else {}
