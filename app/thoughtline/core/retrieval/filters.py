"""Narrows a search by session, project, author, time or kind of step."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from thoughtline.core import projects
from thoughtline.core.log import actions, sessions
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, tables
from thoughtline.db.columns import same_name
from thoughtline.models import Caller, Kind

_SESSIONS, _STEPS = tables.sessions.c, tables.steps.c


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    session_id: str | None = None
    project: str | None = None
    author: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    kind: Kind | None = None
    branch: str | None = None
    is_rebellion: bool | None = None
    challenges_assumption: bool | None = None


def on_table(
    tx: Tx, caller: Caller, wanted: Filter, table: sa.Table
) -> Iterator[sa.ColumnElement[bool]]:
    """The conditions that apply alike to a step and to a session's title."""
    yield visible(table, caller)
    if wanted.session_id:
        yield _SESSIONS.id == sessions.resolve(tx, caller, wanted.session_id).id
    if wanted.project:
        yield projects.matches(_SESSIONS.project, wanted.project)
    if wanted.author:
        yield same_name(table.c.author, wanted.author)
    if wanted.since:
        yield table.c.created_at >= wanted.since
    if wanted.until:
        yield table.c.created_at <= wanted.until


def on_steps(tx: Tx, caller: Caller, wanted: Filter) -> Iterator[sa.ColumnElement[bool]]:
    yield from on_table(tx, caller, wanted, tables.steps)
    if wanted.kind not in (None, Kind.THOUGHT):
        yield tables.NOT_A_THOUGHT
    if wanted.kind is Kind.NEXT_ACTION:
        yield actions.IS_A_NOTE | actions.IS_AN_OUTCOME_WITH_SOME
    elif wanted.kind:
        yield _STEPS.kind == wanted.kind
    for name in ("branch", "is_rebellion", "challenges_assumption"):
        if (value := getattr(wanted, name)) is not None:
            yield _STEPS[name] == value
