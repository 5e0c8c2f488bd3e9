"""Checks that the search index matches the stored sessions and steps exactly."""

import zlib
from collections import Counter
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from thoughtline.core import ids
from thoughtline.core.derived import documents, postings
from thoughtline.core.derived.documents import Document
from thoughtline.core.log import sessions, steps
from thoughtline.db import tables
from thoughtline.db.database import snapshots
from thoughtline.db.transaction import Tx

_QUEUED = -1


@snapshots
def faults(tx: Tx, workspace_id: int) -> list[str]:
    """Describes each mismatch. It compares checksums, so a large workspace fits in memory."""
    indexed = _checksums(tx, workspace_id)
    found = [
        f"{name} is indexed wrongly or not at all"
        for name, (number, terms) in _stored(tx, workspace_id)
        if indexed.pop(number, 0) not in (_QUEUED, sum(map(_checksum, set(terms))))
    ]
    return found + [f"the index has document {number}, which is gone" for number in indexed]


def faults_of(team) -> list[str]:
    return team.run(lambda db: faults(db, team.operator.workspace_id))


def _checksum(term: str) -> int:
    return zlib.crc32(term.encode())


def _checksums(tx: Tx, workspace_id: int) -> Counter[int]:
    sums: Counter[int] = Counter()
    queue, segments, lists = tables.search_queue, tables.search_segments, tables.search_postings
    for row in tx.stream(queue.select().where(queue.c.workspace_id == workspace_id)):
        sums[postings.document(ids.search_key(row.session_id), row.version)] += _QUEUED
    ours = sa.select(segments.c.id).where(segments.c.workspace_id == workspace_id)
    for row in tx.stream(lists.select().where(lists.c.segment_id.in_(ours))):
        checksum = _checksum(row.term)
        for number, _ in np.frombuffer(postings.from_text(row.entries), postings.DTYPE).tolist():
            sums[number] += checksum
    return sums


def _stored(tx: Tx, workspace_id: int) -> Iterator[tuple[str, Document]]:
    titled = sa.select(*sessions.COLUMNS).where(tables.sessions.c.workspace_id == workspace_id)
    for session in map(sessions.from_row, tx.stream(titled)):
        yield f"the title of session {session.id}", documents.of_title(session)
    written = sa.select(*steps.COLUMNS).where(tables.steps.c.workspace_id == workspace_id)
    for step in map(steps.from_row, tx.stream(written)):
        yield f"step {step.id}", documents.of_step(step)
