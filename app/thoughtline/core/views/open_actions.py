"""The open next actions of a whole workspace, newest first."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import cursors, projects
from thoughtline.core.log import actions, sessions, standing, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.writing import assignment
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.models import Caller, Kind, Session, Step

CHARS = 1_500
ROWS_AT_ONCE = 100

_STEPS = tables.steps.c
_Condition = sa.ColumnElement[bool]


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    project: str | None = None
    session_id: str | None = None
    action_id: str | None = None
    assignee: str | None = None
    unassigned: bool = False


class Action(NamedTuple):
    session: Session
    step: Step
    """Long content is cut."""

    @property
    def cursor(self) -> str:
        """Continues after this action."""
        return cursors.encode([self.step.created_at], self.step.id)


class Page(NamedTuple):
    items: list[Action]
    has_more: bool


@reads
def page(tx: Tx, caller: Caller, wanted: Filter, *, cursor: str | None, limit: int) -> Page:
    where: list[_Condition] = []
    assignee = wanted.assignee and assignment.member(tx, caller, wanted.assignee)
    if wanted.project:
        where.append(projects.matches(tables.sessions.c.project, wanted.project))
    if wanted.session_id:
        where.append(_STEPS.session_id == sessions.resolve(tx, caller, wanted.session_id).id)
    if wanted.action_id:
        where.append(_STEPS.id.in_([wanted.action_id, wanted.action_id.rpartition(".")[0]]))
    if assignee:
        where.append(_STEPS.has_assignee)

    def fits(action: Action) -> bool:
        step = action.step
        is_theirs = step.assignee == assignee if assignee or wanted.unassigned else True
        return is_theirs and wanted.action_id in (None, step.id)

    found = list(itertools.islice(filter(fits, every(tx, caller, where, cursor)), limit + 1))
    return Page(found[:limit], has_more=len(found) > limit)


def counts(tx: Tx, caller: Caller, listed: Sequence[Session]) -> Counter[str]:
    """By session id. A session can have thousands of notes, so the database counts those."""
    dead_ends = {session.id: session.dead_ends() for session in listed}
    theirs = one_of(_STEPS.session_id, dead_ends)
    of_outcomes = _of_kind(tx, caller, [actions.IS_AN_OUTCOME_WITH_SOME, theirs], None)
    found = Counter(action.session.id for action in of_outcomes)
    by_branch = (
        sa.select(_STEPS.session_id, _STEPS.branch, sa.func.count())
        .where(visible(tables.steps, caller), theirs, actions.IS_A_NOTE, standing.IS_CURRENT)
        .group_by(_STEPS.session_id, _STEPS.branch)
    )
    for session_id, branch, count in tx.rows(by_branch):
        if branch not in dead_ends[session_id]:
            found[session_id] += count
    return found


def every(
    tx: Tx, caller: Caller, where: Sequence[_Condition], cursor: str | None = None
) -> Iterator[Action]:
    """Reads only as far as it is consumed. `where` is on the tables of steps and sessions."""

    def order(action: Action) -> tuple[datetime, str]:
        return action.step.created_at, action.step.entry_id

    # One query for each kind, so that each is a range scan of an index.
    kinds = actions.IS_A_NOTE, actions.IS_AN_OUTCOME_WITH_SOME
    both = (_of_kind(tx, caller, [kind, *where], cursor) for kind in kinds)
    return heapq.merge(*both, key=order, reverse=True)


def _of_kind(
    tx: Tx, caller: Caller, where: Sequence[_Condition], cursor: str | None
) -> Iterator[Action]:
    query = sa.select(*steps.clipped(CHARS + 1)).join(tables.sessions)
    query = query.where(visible(tables.steps, caller), standing.IS_CURRENT, *where)
    # `concat` stops SQLite from scanning `steps_by_time`, which is slow for a rare kind.
    query = query.order_by(_STEPS.created_at.desc(), _STEPS.id.concat("").desc())
    last_id = cursors.decode(cursor, 1)[1] if cursor else ""
    while True:
        rest = query.where(steps.older_than(cursor)) if cursor else query
        entries = steps.fetch(tx, rest.limit(ROWS_AT_ONCE))
        owners = sessions.by_ids(tx, caller, (entry.session_id for entry in entries))
        finalized = [entry.session_id for entry in entries if entry.kind is Kind.OUTCOME]
        notes = actions.notes_of(tx, caller, finalized)
        dead_ends = {session.id: session.dead_ends() for session in owners.values()}
        for entry in entries:
            session = owners.get(entry.session_id)
            if session is None or entry.branch in dead_ends[session.id]:
                continue
            repeats = actions.repeated(session, entry, notes[session.id]) if finalized else {}
            for step in actions.after(actions.listed_by(entry), last_id):
                if not (step.resolved_by or step.id in repeats):
                    yield Action(session, step)
        if len(entries) < ROWS_AT_ONCE:
            return
        cursor = cursors.encode([entries[-1].created_at], entries[-1].id)
