"""Carries a message to the process that holds its legacy SSE stream, wherever it was posted."""

from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.db import Change, Tx, one_of, writes
from thoughtline.db.tables import sse_inbox, sse_streams
from thoughtline.errors import NotFound
from thoughtline.models import Caller, now

# A stream that no process has claimed for this long belonged to one that died.
ABANDONED_AFTER = timedelta(minutes=5)


class Message(NamedTuple):
    stream_id: str
    request_id: str
    body: bytes


def no_such_stream() -> NotFound:
    return NotFound("this token has no open stream with that id. Connect to /sse again.")


@writes
def register(tx: Tx, caller: Caller, stream_id: str) -> None:
    tx.run(sse_streams.insert().values(id=stream_id, token_id=caller.grant_id, seen_at=now()))


@writes
def unregister(tx: Tx, stream_id: str) -> None:
    tx.run(sse_streams.delete().where(sse_streams.c.id == stream_id))


@writes
def post(tx: Tx, caller: Caller, message: Message) -> None:
    own = sse_streams.select().filter_by(id=message.stream_id, token_id=caller.grant_id)
    if not tx.row(own.with_for_update(read=True, key_share=True)):
        raise no_such_stream()
    tx.run(sse_inbox.insert(), message._asdict())
    tx.announce(Change(caller.workspace_id, "inbox", message.stream_id))


@writes
def take(tx: Tx, stream_ids: list[str]) -> list[Message]:
    """Remove and return what waits for these streams, oldest first."""
    waiting = sse_inbox.delete().where(one_of(sse_inbox.c.stream_id, stream_ids))
    rows = sorted(tx.rows(waiting.returning(sse_inbox)), key=lambda row: row.id)
    return [Message(row.stream_id, row.request_id, row.body) for row in rows]


@writes
def claim(tx: Tx, stream_ids: list[str]) -> set[str]:
    """Mark these streams as alive and sweep away abandoned ones. Returns those that still exist."""
    held = sse_streams.update().where(one_of(sse_streams.c.id, stream_ids)).values(seen_at=now())
    alive = set(tx.values(held.returning(sse_streams.c.id))) if stream_ids else set()
    stale = sa.select(sse_streams.c.id).where(sse_streams.c.seen_at < now() - ABANDONED_AFTER)
    unlocked = stale.with_for_update(skip_locked=True)
    tx.run(sse_streams.delete().where(sse_streams.c.id.in_(unlocked)))
    return alive
