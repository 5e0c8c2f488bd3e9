"""Tells imported history, such as commits, from the work of members, which it must not bury."""

import sqlalchemy as sa

from thoughtline.db import tables
from thoughtline.models import IMPORTED

EVERY_SOURCE = "*"

_SESSIONS, _STEPS = tables.sessions.c, tables.steps.alias("members_step").c


def by_a_member(author: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return author.not_like(sa.literal_column(f"'%{IMPORTED}'"))


IS_OWN_WORK = by_a_member(_SESSIONS.author) | sa.exists().where(
    _STEPS.workspace_id == _SESSIONS.workspace_id,
    _STEPS.session_id == _SESSIONS.id,
    by_a_member(_STEPS.author),
)
"""A member began the session, or has written in it."""


def from_source(collection: str) -> sa.ColumnElement[bool]:
    if collection == EVERY_SOURCE:
        return _SESSIONS.collection.is_not(None)
    return _SESSIONS.collection == collection.strip().casefold()
