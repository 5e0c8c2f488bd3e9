"""The session that a member's staged thoughts go to. Callers know it by the id `legacy`.

A front end swaps that id for the real one with `resolve`, so nothing else in core meets it.
"""

import sqlalchemy as sa

from thoughtline.core.accounts import members
from thoughtline.core.log import sessions
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Database, Tx, reads, tables, writes
from thoughtline.models import Caller, Role, Session

ID = "legacy"
EMPTY_TITLE = "Staged thoughts"


async def resolve(db: Database, caller: Caller, session_id: str) -> str:
    """The real id for `legacy`, if the member has such a session. Otherwise `session_id` itself."""
    return await reads(real_id)(db, caller) if session_id == ID else session_id


def real_id(tx: Tx, caller: Caller) -> str:
    query = sa.select(tables.members.c.legacy_session_id)
    return tx.value(query.filter_by(workspace_id=caller.workspace_id, name=caller.member)) or ID


@writes
def start_afresh(tx: Tx, caller: Caller) -> Session | None:
    """Detaches the legacy session and returns it. The next staged thought starts a new one."""
    left = locked(tx, caller)
    point_to(tx, caller, None)
    return left


@writes
def ensure(tx: Tx, caller: Caller) -> Session:
    """For a call that needs the session to exist, even with no thought in it."""
    if session := locked(tx, caller):
        return session
    session = sessions.new(caller, EMPTY_TITLE)
    point_to(tx, caller, session.id)
    LogWriter(tx, caller, session, is_new=True).commit()
    return session


@writes
def adopt(tx: Tx, caller: Caller, session_id: str) -> None:
    """Makes this session the legacy one. The previous one stays, under its own id."""
    locked(tx, caller)
    point_to(tx, caller, sessions.resolve(tx, caller, session_id).id)


def locked(tx: Tx, caller: Caller) -> Session | None:
    caller.require(Role.WRITER)
    tx.lock(f"legacy session of {caller.workspace_id} {caller.member}")
    tx.rows(*sessions.lock(caller, session_id := real_id(tx, caller)))
    return sessions.find(tx, caller, session_id)


def point_to(tx: Tx, caller: Caller, session_id: str | None) -> None:
    # Someone who works on the database directly has no token, and so may be no member yet.
    members.ensure(tx, caller.workspace_id, caller.member)
    mine = tables.members.update().filter_by(workspace_id=caller.workspace_id, name=caller.member)
    tx.run(mine.values(legacy_session_id=session_id))
