"""Lists sessions by their latest activity."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import cursors, projects
from thoughtline.core.log import history, sessions
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, reads, tables
from thoughtline.db.columns import same_name
from thoughtline.models import Caller, Session, SessionStatus

MAX_WORDS = 30

_SESSIONS = tables.sessions.c


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    words: str = ""
    """Each word must be somewhere in the title, in any order and case."""
    status: SessionStatus | None = None
    author: str | None = None
    contributor: str | None = None
    """Started the session, or wrote a step of it."""
    project: str | None = None
    source: str | None = None
    """A collection, or `*` for all. Without it or an author, imported history is left out."""


class Listed(NamedTuple):
    session: Session
    cursor: str
    """Continues after this session."""


class SessionPage(NamedTuple):
    items: list[Listed]
    has_more: bool


def conditions(caller: Caller, wanted: Filter) -> list[sa.ColumnElement[bool]]:
    words = wanted.words.casefold().split()[:MAX_WORDS]
    is_named = wanted.source or wanted.author or wanted.contributor
    return [
        visible(tables.sessions, caller),
        *([history.from_source(wanted.source)] if wanted.source else []),
        *([] if is_named else [history.IS_OWN_WORK]),
        *(_SESSIONS.folded_title.contains(word, autoescape=True) for word in words),
        *([_SESSIONS.status == wanted.status] if wanted.status else []),
        *([projects.matches(_SESSIONS.project, wanted.project)] if wanted.project else []),
        *([same_name(_SESSIONS.author, wanted.author)] if wanted.author else []),
        *([_is_written_by(wanted.contributor)] if wanted.contributor else []),
    ]


def _is_written_by(name: str) -> sa.ColumnElement[bool]:
    """It may read every step, so a step's author is compared as spelt, which is quicker."""
    has_a_step = sa.exists().where(sessions.owns(tables.steps), tables.steps.c.author == name)
    return same_name(_SESSIONS.author, name) | has_a_step


def latest(tx: Tx, caller: Caller, wanted: Filter, limit: int) -> list[Session]:
    return _latest(tx, conditions(caller, wanted), limit)


@reads
def suggested(tx: Tx, caller: Caller, typed: str, limit: int) -> list[Session]:
    """The sessions whose id starts with `typed`, or whose title has all its words."""
    ours, is_own, *words = conditions(caller, Filter(words=typed))
    fits = sa.or_(_SESSIONS.id.startswith(typed, autoescape=True), sa.and_(sa.true(), *words))
    return _latest(tx, [ours, is_own, fits], limit)


def _latest(tx: Tx, where: list[sa.ColumnElement[bool]], limit: int) -> list[Session]:
    query = sa.select(*sessions.COLUMNS).order_by(_SESSIONS.updated_at.desc(), _SESSIONS.id.desc())
    return list(map(sessions.from_row, tx.rows(query.where(*where).limit(limit))))


@reads
def project_names(tx: Tx, caller: Caller) -> list[str]:
    query = sa.select(_SESSIONS.project).distinct()
    return projects.distinct(tx.values(query.where(visible(tables.sessions, caller))))


@reads
def page(
    tx: Tx, caller: Caller, wanted: Filter, *, cursor: str | None = None, limit: int
) -> SessionPage:
    """Orders by activity as of the first page, so later writes make no session repeat or skip."""
    after = None
    if cursor:
        (as_of, active_at), last_id = cursors.decode(cursor, 2)
        after = active_at, last_id
    else:
        ours = visible(tables.sessions, caller)
        as_of = tx.value(sa.select(sa.func.max(_SESSIONS.updated_at)).where(ours))
        if as_of is None:
            return SessionPage([], has_more=False)
        tx.wait_for_appends()

    matching = conditions(caller, wanted)
    untouched = [*matching, _SESSIONS.updated_at <= as_of]
    written_since = [*matching, _SESSIONS.updated_at > as_of, _SESSIONS.created_at <= as_of]
    both = sa.union_all(
        _part(untouched, _SESSIONS.updated_at, after, limit),
        _part(written_since, _activity_at(as_of), after, limit),
    ).subquery()
    rows = tx.rows(sa.select(both).order_by(both.c.active_at.desc(), both.c.id.desc()))
    items = [
        Listed(sessions.from_row(row), cursors.encode([as_of, row.active_at], row.id))
        for row in rows[:limit]
    ]
    return SessionPage(items, has_more=len(rows) > limit)


def _part(
    matching: list[sa.ColumnElement[bool]],
    active_at: sa.ColumnElement[datetime],
    after: tuple[datetime, str] | None,
    limit: int,
) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(*sessions.COLUMNS, active_at.label("active_at")).where(*matching)
    if after:
        time, last_id = after
        query = query.where(active_at <= time, sa.or_(active_at < time, _SESSIONS.id < last_id))
    query = query.order_by(active_at.desc(), _SESSIONS.id.desc())
    return sa.select(query.limit(limit + 1).subquery())


def _activity_at(time: datetime) -> sa.ColumnElement[datetime]:
    steps = tables.steps.c
    last_step = (
        sa.select(steps.created_at)
        .where(sessions.owns(tables.steps), steps.created_at <= time)
        .order_by(steps.version.desc())
        .limit(1)
    )
    return sa.func.coalesce(last_step.scalar_subquery(), _SESSIONS.created_at)
