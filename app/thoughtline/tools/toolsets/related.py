"""The `related` and `maybeRelated` fields, in which a reply tells what recall found."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

from pydantic.alias_generators import to_snake

from thoughtline.core import projects, subjects, text
from thoughtline.core.retrieval import recall
from thoughtline.core.retrieval.selection import Related
from thoughtline.core.retrieval.subject_changes import RecallRequest
from thoughtline.models import JsonObject, without_empty
from thoughtline.tools.calling import budgets, results
from thoughtline.tools.calling.registry import Context

TOTAL_BYTES = 2_000
NAME_BYTES = 60
LINE_BYTES = 100

_NO_REASON = "No reason given."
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


async def told(
    context: Context, request: RecallRequest | None, *, snake_case: bool = False
) -> Fields:
    if request is None:
        return {}
    found = await recall.for_reply(context.db, context.meaning, context.caller, request)
    return fields(
        found, request.session.project or context.caller.current_project, snake_case=snake_case
    )


def fields(
    found: Sequence[Related],
    project: str | None,
    *,
    snake_case: bool = False,
    size: int = TOTAL_BYTES,
) -> Fields:
    """`snake_case` spells the entries' keys as the `notes` toolset does."""

    def spelled(entry: JsonObject) -> JsonObject:
        return {to_snake(key) if snake_case else key: value for key, value in entry.items()}

    sure = [each for each in found if each.is_sure]
    lines = [spelled(_line(each)) for each in found if not each.is_sure]
    for rooms in _ever_smaller(len(sure)):
        entries = [spelled(_entry(*each, project)) for each in zip(sure, rooms, strict=True)]
        shown = Fields(related=entries, maybeRelated=lines)
        if len(results.compact(shown).encode()) <= size:
            break
    return without_empty(shown)


def _ever_smaller(count: int) -> Iterator[list[_Room]]:
    """The room for each of `count` entries. Dead ends shrink first, and the best entry last."""
    rooms = [_ROOMS[0]] * count
    yield rooms
    for room in _ROOMS[1:]:
        for at in reversed(range(count)):
            # The best entry keeps its whole answer, for which there is always room.
            rooms[at] = room if at else _ROOMS[1]
            yield rooms
    # This fits even if every field of every entry is as long as it can be.
    yield [_Room(360, 0, 30), _Room(60, 0, 20), _Room(60, 0, 20)][:count]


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
    project = None if projects.are_same(session.project, own_project) else session.project
    entry = {
        "sessionId": session.id,
        "title": text.line_of_bytes(card.title, 2 * room.name),
        "author": text.line_of_bytes(card.author, room.name),
        "when": f"{related.written_at:%Y-%m-%d}",
        "status": session.status,
        "concluded": card.is_concluded,
        "inProgress": related.is_in_progress,
        **_standing(related, room.answer // 3),
        "project": text.line_of_bytes(project or "", room.name),
        "basis": related.basis,
        _KEYS.get(card.kind, "latest"): (
            "" if repeats_title else text.line_of_bytes(card.said, room.answer)
        ),
        "later": text.line_of_bytes(card.later, max(room.answer * 2 // 3, 60)),
        "earlier": aside and text.line_of_bytes(card.earlier, aside),
        "checked": aside and text.line_of_bytes(card.checked, aside),
        "files": budgets.fitting(card.files, max(aside, LINE_BYTES)),
        "deadEnds": "; ".join(
            text.line_of_bytes(each, room.dead_ends // len(dead_ends)) for each in dead_ends
        ),
    }
    return without_empty(entry)


def _standing(related: Related, size: int) -> JsonObject:
    """What speaks for or against the answer. It holds one reason at most, of `size` bytes."""
    mark, reopened = related.session.mark, related.card.reopened
    if mark and mark.is_warning:
        unsaid = f"Replaced by session {mark.replaced_by}." if mark.replaced_by else _NO_REASON
        reason = text.line_of_bytes(mark.reason or unsaid, size)
        return {"mark": mark.kind, "reason": reason, "replacedBy": mark.replaced_by}
    if reopened is not None:
        return {"reopened": text.line_of_bytes(reopened or _NO_REASON, size)}
    return {"mark": "confirmed"} if related.is_confirmed else {}
