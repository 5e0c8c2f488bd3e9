"""Reads a session's steps: a page at a time, or all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.log import actions, labels, outcomes, sessions, standing, steps
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.errors import NotFound
from thoughtline.limits import VERSION_BITS
from thoughtline.models import Caller, Kind, Session, Step

STEPS_AT_ONCE = 500

_STEPS = tables.steps.c
_URGENCY = {Kind.DECISION: 1, Kind.NEXT_ACTION: 2, Kind.RISK: 3, Kind.ASSUMPTION: 3}
_LEAST_URGENT = 4
_ON_A_DEAD_END = 5


class Excerpt(NamedTuple):
    step: Step
    """Its content is only the part that was asked for."""
    total_chars: int
    cursor: int
    """Continues after this step."""


@dataclass(frozen=True, slots=True)
class ExcerptPage:
    session: Session
    completion: outcomes.Completion | None
    excerpts: Sequence[Excerpt]
    has_more: bool
    warnings: Sequence[str] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    after_version: int = 0
    kind: Kind | None = None
    branch: str | None = None
    step: str | None = None
    current_only: bool = False


def all_steps(tx: Tx, caller: Caller, session: Session, *, up_to: int | None = None) -> list[Step]:
    """Every entry of the log, in order of writing."""
    query = steps.IN_SESSION.where(_STEPS.version <= (session.version if up_to is None else up_to))
    return steps.fetch(tx, query.order_by(_STEPS.version), sessions.key(caller, session.id))


def in_batches(tx: Tx, caller: Caller, session: Session) -> Iterator[Step]:
    """Every entry of a locked session's log, in bounded memory."""
    for start in range(0, session.version, STEPS_AT_ONCE):
        batch = _STEPS.version.between(start + 1, start + STEPS_AT_ONCE)
        yield from steps.fetch(tx, steps.IN_SESSION.where(batch), sessions.key(caller, session.id))


@reads
def step(tx: Tx, caller: Caller, step_id: str) -> tuple[Session, Step]:
    found = steps.by_id(tx, caller, step_id) or actions.in_outcome(tx, caller, step_id)
    if found is None:
        raise NotFound(f"there is no step {text.quoted(step_id)}. Find it with search_thoughts.")
    return sessions.resolve(tx, caller, found.session_id), found


@reads
def since(
    tx: Tx, caller: Caller, session: Session, version: int, *, limit: int, chars: int
) -> tuple[list[Step], int]:
    """The latest entries after `version`, in order of writing, and how many there are in all."""
    query = sa.select(*steps.clipped(chars), sa.func.count().over())
    query = query.where(steps.OF_SESSION, _STEPS.version > version).order_by(_STEPS.version.desc())
    rows = tx.rows(query.limit(limit), sessions.key(caller, session.id))
    return [steps.from_row(row) for row in reversed(rows)], rows[0][-1] if rows else 0


@reads
def reopening(tx: Tx, caller: Caller, session: Session) -> Step | None:
    """The entry that made the session active again, if it is."""
    query = steps.IN_SESSION.where(tables.NOT_A_THOUGHT, _STEPS.kind == Kind.REOPEN)
    query = query.order_by(_STEPS.version.desc()).limit(1)
    found = steps.first(tx, query, sessions.key(caller, session.id))
    return found if session.status == "active" else None


@reads
def in_order(
    tx: Tx,
    caller: Caller,
    session_id: str,
    selection: Selection,
    *,
    limit: int,
    chars: int,
    offset: int = 0,
) -> ExcerptPage:
    """Steps in order of writing, each cut to `chars` characters from `offset` on."""
    session = sessions.resolve(tx, caller, session_id)
    conditions = [_STEPS.version > selection.after_version]
    if selection.kind is Kind.OUTCOME:
        conditions.append(sa.not_(steps.IS_A_STEP))
    else:
        conditions.append(_STEPS.kind == selection.kind if selection.kind else steps.IS_A_STEP)
    if selection.branch:
        conditions.append(_STEPS.branch == selection.branch)
    if selection.current_only:
        conditions.append(_STEPS.superseded_by.is_(None))
    if selection.step:
        found = steps.find(tx, caller, session, selection.step)
        conditions.append(_STEPS.version == (found.version if found else -1))
    wanted = sa.select(_STEPS.version, _STEPS.version.label("cursor")).where(*conditions)
    page = _page(tx, caller, session, wanted.order_by(_STEPS.version), limit, chars, offset)
    return replace(page, warnings=labels.doubts(tx, caller, session, selection.step or ""))


@reads
def by_urgency(
    tx: Tx, caller: Caller, session_id: str, *, cursor: int, limit: int, chars: int
) -> ExcerptPage:
    """Current steps: decisions, next actions, risks and assumptions, the rest, dead ends.

    Each group is newest first. The cursor is the last step's rank in that order, so later writes
    cannot shift a page. A number too small to be a rank is a count of steps to skip.
    """
    session = sessions.resolve(tx, caller, session_id)
    urgency = sa.case(
        (one_of(_STEPS.branch, session.dead_ends()), _ON_A_DEAD_END),
        else_=sa.case(_URGENCY, value=_STEPS.kind, else_=_LEAST_URGENT),
    )
    rank = (urgency + 1) * (1 << VERSION_BITS) - _STEPS.version
    current = steps.IS_A_STEP, standing.IS_CURRENT
    wanted = sa.select(_STEPS.version, rank.label("cursor")).where(*current).order_by(rank)
    wanted = wanted.where(rank > cursor) if cursor >> VERSION_BITS else wanted.offset(cursor)
    return _page(tx, caller, session, wanted, limit, chars, 0)


def _page(
    tx: Tx,
    caller: Caller,
    session: Session,
    wanted: sa.Select[int, int],
    limit: int,
    chars: int,
    offset: int,
) -> ExcerptPage:
    # The page is chosen first and its content joined after, so that sorting reads no content.
    wanted = wanted.where(steps.OF_SESSION, _STEPS.version <= session.version)
    chosen = wanted.limit(limit + 1).subquery()
    query = (
        sa.select(*steps.clipped(chars, offset), sa.func.length(_STEPS.content), chosen.c.cursor)
        .join(chosen, chosen.c.version == _STEPS.version)
        .where(steps.OF_SESSION)
        .order_by(chosen.c.cursor)
    )
    rows = tx.rows(query, sessions.key(caller, session.id))
    excerpts = [Excerpt(steps.from_row(row), *row[-2:]) for row in rows[:limit]]
    completion = outcomes.completion_of(steps.outcome_of(tx, caller, session))
    return ExcerptPage(session, completion, excerpts, len(rows) > limit)
