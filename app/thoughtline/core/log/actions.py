"""Next actions: notes of that kind, and the points of an outcome's `next_actions`.

A point is shown as a step with the id `OUTCOME_ID.N`, though only its outcome is stored.
An outcome often repeats its session's notes. The note then stands for both: it is the one that is
listed, taken and resolved, and the point follows it.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

import sqlalchemy as sa

from thoughtline.core.log import outcomes, steps
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, one_of, tables
from thoughtline.models import Caller, Details, Kind, Session, Step

IS_A_NOTE = tables.NOT_A_THOUGHT & (tables.steps.c.kind == Kind.NEXT_ACTION)
IS_AN_OUTCOME_WITH_SOME = (
    tables.NOT_A_THOUGHT & (tables.steps.c.kind == Kind.OUTCOME) & tables.steps.c.lists_actions
)


def listed_by(entry: Step | None) -> list[Step]:
    """The next actions that an entry of the log holds."""
    if entry is None or entry.kind is not Kind.OUTCOME:
        return [entry] if entry and entry.kind is Kind.NEXT_ACTION else []
    points = (outcomes.completion_of(entry) or outcomes.Completion()).next_actions
    assignees, resolvers = _padded(entry, "assignees"), _padded(entry, "resolvers")
    return [
        dataclasses.replace(
            entry,
            id=f"{entry.id}.{number}",
            kind=Kind.NEXT_ACTION,
            content=point,
            parent_id=entry.id,
            supersedes_id=None,
            resolved_by=resolver or None,
            details=Details(assignee=assignee) if assignee else Details(),
        )
        for number, point, assignee, resolver in zip(
            itertools.count(1), points, assignees, resolvers
        )
    ]


def after(found: Iterable[Step], last_id: str) -> list[Step]:
    """A page may end inside an outcome, and the next then starts with the same outcome."""
    listed = list(found)
    ids = [action.id for action in listed]
    return listed[ids.index(last_id) + 1 :] if last_id in ids else listed


def in_outcome(tx: Tx, caller: Caller, action_id: str) -> Step | None:
    outcome_id = action_id.rpartition(".")[0]
    outcome = steps.by_id(tx, caller, outcome_id) if outcome_id else None
    return next((action for action in listed_by(outcome) if action.id == action_id), None)


def notes_of(tx: Tx, caller: Caller, session_ids: Collection[str]) -> dict[str, list[Step]]:
    """By session id, with as much of each text as a point could repeat."""
    query = sa.select(*steps.clipped(outcomes.MAX_POINT_CHARS + 1)).order_by(tables.steps.c.version)
    theirs = visible(tables.steps, caller), one_of(tables.steps.c.session_id, session_ids)
    found = defaultdict(list)
    for note in steps.fetch(tx, query.where(*theirs, IS_A_NOTE)) if session_ids else ():
        found[note.session_id].append(note)
    return found


def repeated(session: Session, outcome: Step, log: Iterable[Step]) -> dict[str, Step]:
    """The note that each point repeats, by the point's id. Of several, one that is open."""
    dead_ends = session.dead_ends()
    notes = (s for s in log if s.kind is Kind.NEXT_ACTION and not s.superseded_by)
    by_text = {
        _plain(note.content): note
        for note in sorted(notes, key=lambda note: not note.resolved_by)
        if note.branch not in dead_ends
    }
    return {
        p.id: by_text[_plain(p.content)] for p in listed_by(outcome) if _plain(p.content) in by_text
    }


def _plain(content: str) -> str:
    return " ".join(content.casefold().split()).rstrip(".")


def follow_notes(session: Session, outcome: Step, log: Iterable[Step]) -> None:
    """Gives each open point that repeats a note the assignee and the resolver of that note."""
    notes = repeated(session, outcome, log)
    for point in listed_by(outcome):
        if (note := notes.get(point.id)) and not point.resolved_by:
            if note.assignee != point.assignee:
                set_in_outcome(outcome, point.id, "assignees", note.assignee or "")
            if note.resolved_by:
                set_in_outcome(outcome, point.id, "resolvers", note.resolved_by)


def standing_for(tx: Tx, caller: Caller, session: Session, action: Step) -> Step:
    """What to take or resolve for `action`: the open note that it repeats, or else itself."""
    is_a_point = action.entry_id == session.outcome_id
    if is_a_point and (outcome := steps.outcome_of(tx, caller, session)):
        notes = notes_of(tx, caller, [session.id])[session.id]
        note = repeated(session, outcome, notes).get(action.id)
        if note and not note.resolved_by:
            return steps.by_id(tx, caller, note.id) or action
    return action


def set_in_outcome(
    outcome: Step, action_id: str, key: Literal["assignees", "resolvers"], value: str
) -> None:
    values = zip(listed_by(outcome), _padded(outcome, key), strict=False)
    outcome.details = outcome.details.copy()
    outcome.details[key] = [value if action.id == action_id else old for action, old in values]


def _padded(outcome: Step, key: Literal["assignees", "resolvers"]) -> Iterator[str]:
    return itertools.chain(outcome.details.get(key, ()), itertools.repeat(""))
