"""Tells imported history, such as commits, from the work of members, which it must not bury."""

import re

import sqlalchemy as sa

from thoughtline.core.log import sessions
from thoughtline.db import tables
from thoughtline.models import IMPORTED, Session

EVERY_SOURCE = "*"
PULL_NUMBER = re.compile(r" \(#\d+\)$")
"""Ends the subject of a commit that is a squashed pull request."""

_SESSIONS, _STEPS = tables.sessions.c, tables.steps.alias("members_step")


def by_a_member(author: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return author.not_like(sa.literal_column(f"'%{IMPORTED}'"))


IS_OWN_WORK = by_a_member(_SESSIONS.author) | sa.exists().where(
    sessions.owns(_STEPS), by_a_member(_STEPS.c.author)
)
"""A member began the session, or has written in it."""


def squashed_as(session: Session) -> str | None:
    """What a pull request has in common with the commit that it was squashed into."""
    source = session.source
    if source and source.kind == "pull request":
        return f"{session.project} {session.title} ({source.ref})"
    if source and source.kind == "commit" and PULL_NUMBER.search(session.title):
        return f"{session.project} {session.title}"
    return None


def from_source(collection: str) -> sa.ColumnElement[bool]:
    if collection == EVERY_SOURCE:
        return _SESSIONS.collection.is_not(None)
    return _SESSIONS.collection == collection.strip().casefold()
