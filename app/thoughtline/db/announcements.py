"""The change feed as a table that processes poll: on SQLite, and behind a pooler."""

import asyncio
import contextlib

import sqlalchemy as sa

from thoughtline.db import tables
from thoughtline.db.database import Database, reads, writes
from thoughtline.db.feed import EVERYTHING, NO_CHANGES
from thoughtline.db.transaction import Tx
from thoughtline.errors import StorageError

POLL_SECONDS = 0.1
KEPT = 1_000

_TABLE = tables.announcements
_LATEST = sa.select(sa.func.max(_TABLE.c.id))
_SINCE = _TABLE.select().where(_TABLE.c.id > sa.bindparam("seen")).order_by(_TABLE.c.id)


def _add(tx: Tx, payload: str) -> int:
    """Returns the announcement's number."""
    # With the lock, announcements commit in the order of their numbers, so no poll skips one.
    tx.lock("announcements")
    latest: int = tx.value(_TABLE.insert().returning(_TABLE.c.id), {"payload": payload})
    if latest % 100 == 0:
        tx.run(_TABLE.delete().where(_TABLE.c.id <= latest - KEPT))
    return latest


add = writes(_add)


async def erase(db: Database) -> None:
    """Announcements name knowledge keys. A listener that has missed some notices the gap."""
    await db.feed.flush()
    await _erase(db)


@writes
def _erase(tx: Tx) -> None:
    if tx.value(_LATEST):
        tx.run(_TABLE.delete().where(_TABLE.c.id < _add(tx, NO_CHANGES)))


async def poll_forever(db: Database) -> None:
    seen = None
    while True:
        with contextlib.suppress(StorageError):
            seen = await _poll(db, seen)
        await asyncio.sleep(POLL_SECONDS)


async def _poll(db: Database, seen: int | None) -> int:
    if seen is None:
        # Processes that reach Postgres directly write to the table only once it has a row.
        latest: int = await reads(Tx.value)(db, _LATEST) or await add(db, NO_CHANGES)
        db.feed.deliver(EVERYTHING)
        return latest
    rows = await reads(Tx.rows)(db, _SINCE, {"seen": seen})
    if rows and rows[0].id > seen + 1:
        db.feed.deliver(EVERYTHING)
    for row in rows:
        db.feed.receive(row.payload)
    return rows[-1].id if rows else seen
