"""Keeps the inverted index, in ordinary tables, alike on both databases.

The queue becomes segments, and segments of similar size are merged to keep them few. A member's
private sessions have segments of their own, so that their words reach nobody else's results,
counts or weights.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from thoughtline.core.derived import postings, queue
from thoughtline.db import Database, Tx, database, one_of, reads, writes
from thoughtline.db.columns import Joined, Name, opaque_parameter
from thoughtline.db.tables import search_postings, search_queue, search_segments
from thoughtline.models import Caller, JsonObject

# Every search reads the queue, and every segment costs it a probe for each term.
QUEUE_DOCUMENTS = 128
QUEUE_CHARS = 100_000
MERGED_AT_ONCE = 6
# Larger segments are left alone: on SQLite a merge holds up every writer.
LARGEST_MERGED = 14_000

_IS_MERGED = (search_segments.c.documents < LARGEST_MERGED) & ~search_segments.c.is_replaced
_IS_OWN = search_segments.c.private_to == opaque_parameter("viewer", Name)
SEARCHED = sa.and_(
    search_segments.c.workspace_id == sa.bindparam("workspace_id", type_=sa.BigInteger),
    search_segments.c.private_to.is_(None) | _IS_OWN,
)
"""The segments that a caller searches. It is run with `params`."""


def params(caller: Caller) -> JsonObject:
    return {"workspace_id": caller.workspace_id, "viewer": caller.member}


def lock(tx: Tx, workspace_id: int) -> None:
    """Whoever changes or drops a workspace's segments holds this."""
    tx.lock(f"search index {workspace_id}")


_FIRST_QUEUED = (
    sa.select(search_queue.c.chars)
    .where(search_queue.c.workspace_id == sa.bindparam("workspace_id"))
    .limit(sa.literal_column(str(QUEUE_DOCUMENTS), sa.Integer))
    .subquery()
)
_BACKLOG = sa.select(sa.func.count(), sa.func.sum(_FIRST_QUEUED.c.chars))


@reads
def is_due(tx: Tx, workspace_id: int) -> bool:
    ((count, chars),) = tx.compiled_rows(_BACKLOG, {"workspace_id": workspace_id})
    return bool(count >= QUEUE_DOCUMENTS or (chars or 0) >= QUEUE_CHARS)


async def flush(db: Database, workspace_id: int) -> int:
    """Indexes the latest of the queue. Returns how many: none, if another process was quicker."""
    row_ids, segments = await queue.inverted(db, workspace_id)
    try:
        async with database.giving_way():
            await _store(db, workspace_id, row_ids, segments)
    except _Overtaken:
        return 0
    is_merging = True
    while is_merging:
        async with database.giving_way():
            is_merging = await _merge(db, workspace_id)
    return len(row_ids)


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
    """The old segments are searched until the new ones are all there."""
    await flush(db, workspace_id)
    old_ids = await _queue_everything(db, workspace_id)
    await catch_up(db, workspace_id)
    for segment_id in old_ids:
        async with database.giving_way():
            await _discard(db, workspace_id, segment_id)


@writes
def _queue_everything(tx: Tx, workspace_id: int) -> list[int]:
    lock(tx, workspace_id)
    queue.add(tx, workspace_id)
    ours = search_segments.update().filter_by(workspace_id=workspace_id)
    return tx.values(ours.values(is_replaced=True).returning(search_segments.c.id))


@writes
def _discard(tx: Tx, workspace_id: int, segment_id: int) -> None:
    lock(tx, workspace_id)
    _delete(tx, [segment_id])


@writes
def _merge(tx: Tx, workspace_id: int) -> bool:
    lock(tx, workspace_id)
    mergeable = search_segments.select().where(
        search_segments.c.workspace_id == workspace_id, _IS_MERGED
    )
    tiers = defaultdict(list)
    for segment in tx.rows(mergeable):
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
