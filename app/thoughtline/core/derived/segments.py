"""Keeps the inverted index, in ordinary tables, alike on both databases.

The queue becomes segments, and segments of similar size are merged to keep them few. A member's
private sessions have segments of their own, so that their words reach nobody else's results,
counts or weights.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from thoughtline.core.derived import postings, queue
from thoughtline.db import Database, Tx, database, one_of, reads, writes
from thoughtline.db.columns import Joined, Name, opaque_parameter
from thoughtline.db.tables import search_postings, search_queue, search_segments
from thoughtline.db.transaction import NotReady
from thoughtline.errors import StorageError

# Every search reads the queue, and every segment costs it a probe for each term.
QUEUE_DOCUMENTS = 128
QUEUE_CHARS = 100_000
MERGED_AT_ONCE = 6
# Larger segments are left alone: on SQLite a merge holds up every writer.
LARGEST_MERGED = 14_000

_IS_OWN = search_segments.c.private_to == opaque_parameter("viewer", Name)
SEARCHED = sa.and_(
    search_segments.c.workspace_id == sa.bindparam("workspace_id", type_=sa.BigInteger),
    search_segments.c.private_to.is_(None) | _IS_OWN,
)
"""The segments that a caller searches. It is run with `visibility.params`."""
IN_SEARCHED = search_postings.c.segment_id.in_(sa.select(search_segments.c.id).where(SEARCHED))


def lock(tx: Tx, workspace_id: int) -> None:
    """Whoever changes or drops a workspace's segments holds this."""
    tx.lock(f"search index {workspace_id}")


_FIRST_QUEUED = (
    sa.select(search_queue.c.chars)
    .where(search_queue.c.workspace_id == sa.bindparam("workspace_id"))
    .limit(sa.literal_column(str(queue.SEARCHED_DOCUMENTS), sa.Integer))
    .subquery()
)
_BACKLOG = sa.select(sa.func.count(), sa.func.sum(_FIRST_QUEUED.c.chars))


def _backlog(tx: Tx, workspace_id: int) -> tuple[int, int]:
    ((count, chars),) = tx.compiled_rows(_BACKLOG, {"workspace_id": workspace_id})
    return count, chars or 0


def _is_due(tx: Tx, workspace_id: int) -> bool:
    count, chars = _backlog(tx, workspace_id)
    return count >= QUEUE_DOCUMENTS or chars >= QUEUE_CHARS


is_due = reads(_is_due)


@reads
def due_workspaces(tx: Tx) -> list[int]:
    ids, chars = search_queue.c.workspace_id, sa.func.sum(search_queue.c.chars)
    is_long = (sa.func.count() >= QUEUE_DOCUMENTS) | (chars >= QUEUE_CHARS)
    return tx.values(sa.select(ids).group_by(ids).having(is_long))


async def flush(db: Database, workspace_id: int) -> None:
    """Indexes the latest of the queue, unless another process is quicker."""
    row_ids, segments = await queue.inverted(db, workspace_id)
    with contextlib.suppress(_Overtaken):
        async with database.giving_way():
            await _store(db, workspace_id, row_ids, segments)
    has_more = True
    while has_more:
        async with database.giving_way():
            has_more = await _tidy(db, workspace_id)


def require_short_queue(tx: Tx, workspace_id: int) -> None:
    """Puts a search off, once, until it can read the whole queue. There may be no job to do it."""

    async def shorten(db: Database) -> None:
        # A database that is busy or full can still be searched.
        with contextlib.suppress(StorageError):
            while await _hides_documents(db, workspace_id):
                await flush(db, workspace_id)

    if __name__ not in tx.prepared:
        raise NotReady(__name__, shorten)


@reads
def _hides_documents(tx: Tx, workspace_id: int) -> bool:
    """A rebuild's long queue does not, since the old segments have them."""
    old = sa.select(search_segments.c.id).filter_by(workspace_id=workspace_id, is_replaced=True)
    return queue.is_too_long(*_backlog(tx, workspace_id)) and not tx.values(old.limit(1))


async def catch_up(db: Database, workspace_id: int) -> None:
    """Afterwards the queue is short enough for a search to read all of it."""
    while await is_due(db, workspace_id):
        await flush(db, workspace_id)


class _Overtaken(Exception):
    """Some of what was read from the queue has been indexed or edited since."""


@writes
def _store(
    tx: Tx, workspace_id: int, row_ids: Sequence[int], segments: Sequence[postings.Segment]
) -> None:
    lock(tx, workspace_id)
    if tx.run(search_queue.delete().where(one_of(search_queue.c.id, row_ids))) < len(row_ids):
        raise _Overtaken
    for entries, total, length, private_to in segments:
        if total:
            new_id = _new_segment(tx, workspace_id, total, length, private_to)
            rows = [postings.to_row(new_id, *each) for each in sorted(entries.items())]
            tx.insert_many(search_postings, rows)


async def rebuild(db: Database, workspace_id: int) -> None:
    """The old segments are searched until the new ones are all there. Any flush then drops them."""
    await flush(db, workspace_id)
    await _queue_everything(db, workspace_id)
    await catch_up(db, workspace_id)
    await flush(db, workspace_id)


@writes
def _queue_everything(tx: Tx, workspace_id: int) -> None:
    lock(tx, workspace_id)
    queue.add(tx, workspace_id)
    tx.run(search_segments.update().filter_by(workspace_id=workspace_id).values(is_replaced=True))


@writes
def _tidy(tx: Tx, workspace_id: int) -> bool:
    """Drops a segment that has been rebuilt, or merges some. False if there was nothing to do."""
    lock(tx, workspace_id)
    ours = tx.rows(search_segments.select().filter_by(workspace_id=workspace_id))
    replaced = [segment.id for segment in ours if segment.is_replaced]
    if replaced and not _is_due(tx, workspace_id):
        _delete(tx, replaced[:1])
        return True
    tiers = defaultdict(list)
    for segment in (s for s in ours if s.documents < LARGEST_MERGED and not s.is_replaced):
        tier = int(math.log(max(1, segment.documents / QUEUE_DOCUMENTS), MERGED_AT_ONCE))
        tiers[tier, segment.private_to or ""].append(segment)
    parts = next((tiers[t] for t in sorted(tiers) if len(tiers[t]) >= MERGED_AT_ONCE), None)
    if not parts:
        return False
    del parts[MERGED_AT_ONCE:]
    ids = [part.id for part in parts]
    total, length = sum(p.documents for p in parts), sum(p.length for p in parts)
    merged_id = _new_segment(tx, workspace_id, total, length, parts[0].private_to)
    merged = (
        sa.select(
            sa.literal(merged_id, sa.BigInteger),
            search_postings.c.term,
            sa.func.sum(search_postings.c.documents),
            Joined(search_postings.c.entries),
        )
        .where(one_of(search_postings.c.segment_id, ids))
        .group_by(search_postings.c.term)
    )
    tx.run(search_postings.insert().from_select(list(search_postings.c), merged))
    _delete(tx, ids)
    return True


def _new_segment(tx: Tx, workspace_id: int, total: int, length: int, private_to: str | None) -> int:
    row = {"documents": total, "length": length, "private_to": private_to}
    insert = search_segments.insert().values(workspace_id=workspace_id, **row)
    segment_id: int = tx.value(insert.returning(search_segments.c.id))
    return segment_id


def _delete(tx: Tx, segment_ids: Sequence[int]) -> None:
    tx.run(search_postings.delete().where(one_of(search_postings.c.segment_id, segment_ids)))
    tx.run(search_segments.delete().where(one_of(search_segments.c.id, segment_ids)))
