"""Checks the word samples and backlinks that sessions store against their logs, and mends them."""

import dataclasses
from collections.abc import Callable

import sqlalchemy as sa

from thoughtline.core.log import backlinks, reading, sessions, sketches, visibility
from thoughtline.db import Database, Tx, database, reads, snapshots, tables, writes
from thoughtline.models import Caller, Session

SESSIONS_AT_ONCE = 200


async def repair(db: Database, workspace_id: int, report: Callable[[int, int], None]) -> None:
    """`report` is told how many sessions are done, and of how many."""
    reader = visibility.whole_workspace(workspace_id)
    ours = sa.select(tables.sessions.c.id).filter_by(workspace_id=workspace_id)
    session_ids = await reads(Tx.values)(db, ours)
    for start in range(0, len(session_ids), SESSIONS_AT_ONCE):
        some = session_ids[start : start + SESSIONS_AT_ONCE]
        for session_id in await _faulty(db, reader, some):
            async with database.giving_way():
                await _repair(db, reader, session_id)
        report(start + len(some), len(session_ids))


@snapshots
def _faulty(tx: Tx, reader: Caller, session_ids: list[str]) -> list[str]:
    def is_sound(session: Session) -> bool:
        log, rebuilt = reading.all_steps(tx, reader, session), dataclasses.replace(session)
        sketches.rebuild(rebuilt, log)
        is_linked = backlinks.derive(log, session.dead_ends()) == [*map(backlinks.stored_on, log)]
        return is_linked and rebuilt.sketches == session.sketches

    return [key for key, s in sessions.by_ids(tx, reader, session_ids).items() if not is_sound(s)]


@writes
def _repair(tx: Tx, reader: Caller, session_id: str) -> None:
    """Leaves the session's version alone, so that no caller's `expected_version` goes stale."""
    tx.rows(*sessions.lock(reader, session_id))
    if session := sessions.find(tx, reader, session_id):
        backlinks.store_all(tx, reader, session)
        sketches.rebuild(session, reading.all_steps(tx, reader, session))
        sessions.update(tx, reader, session, "sketches")
        sessions.announce(tx, reader.workspace_id, session)
