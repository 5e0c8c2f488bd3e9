"""The titles and steps that are in no segment yet. A search reads them from the log.

A row of the queue only names its document. When that is edited it gets a new row, so a row's id
stands for one text.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from thoughtline.core.index import documents, postings
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.db.columns import Name, opaque_parameter
from thoughtline.db.tables import search_queue
from thoughtline.models import Caller

# The queue is longer than this only while a large import or rebuild is being indexed.
SEARCHED_DOCUMENTS = 512
SEARCHED_CHARS = 500_000
TAKEN_DOCUMENTS = 5_000
TAKEN_CHARS = 2_000_000
WORKSPACES_CACHED = 32

_QUEUE, _SESSIONS, _STEPS = search_queue.c, tables.sessions.c, tables.steps.c


class Queued(NamedTuple):
    document: int
    counts: Counter[str]
    length: int


def add(
    tx: Tx,
    workspace_id: int,
    session_ids: Collection[str] | None = None,
    step_ids: Collection[str] | None = None,
) -> None:
    """Queues these sessions' titles and these steps, if they exist. None is all of them."""
    title = sa.literal(postings.TITLE), sa.func.length(_SESSIONS.title)
    titles = sa.select(_SESSIONS.workspace_id, _SESSIONS.id, *title)
    steps = sa.select(*_STEPS["workspace_id", "session_id", "version"], _chars(_STEPS))
    for query, key, wanted in [(steps, _STEPS.id, step_ids), (titles, _SESSIONS.id, session_ids)]:
        if wanted is None or wanted:
            ours = query.where(key.table.c.workspace_id == workspace_id)
            rows = ours if wanted is None else ours.where(one_of(key, wanted))
            names = ["workspace_id", "session_id", "version", "chars"]
            insert = postgresql.insert(search_queue).from_select(names, rows)
            tx.run(insert.on_conflict_do_nothing())


def _chars(step: Any) -> sa.ColumnElement[int]:
    return sa.func.length(step.content) + sa.func.length(sa.cast(step.sources, sa.Text))


def drop(tx: Tx, workspace_id: int, versions: dict[str, set[int]]) -> set[tuple[str, int]]:
    """Takes out these versions of these sessions. Returns those that were queued."""
    ours = sa.select(*_QUEUE["id", "session_id", "version"]).filter_by(workspace_id=workspace_id)
    rows = tx.rows(ours.where(one_of(_QUEUE.session_id, versions)))
    found = {row.id: (row.session_id, row.version) for row in rows if row[2] in versions[row[1]]}
    if found:
        tx.run(search_queue.delete().where(one_of(_QUEUE.id, found)))
    return set(found.values())


def _latest(most: int, most_chars: int, *, is_for_a_caller: bool) -> sa.Select[*tuple[Any, ...]]:
    latest = (
        search_queue.select()
        .where(_QUEUE.workspace_id == sa.bindparam("workspace_id"))
        .order_by(_QUEUE.id.desc())
        .limit(sa.literal_column(str(most), sa.Integer))
        .subquery()
    )
    before = sa.func.sum(latest.c.chars).over(order_by=latest.c.id.desc()) - latest.c.chars
    sized = sa.select(latest, _SESSIONS.title, _SESSIONS.private_to, before.label("before")).join(
        tables.sessions,
        (_SESSIONS.workspace_id == latest.c.workspace_id) & (_SESSIONS.id == latest.c.session_id),
    )
    if is_for_a_caller:
        sized = sized.where((_SESSIONS.private_to != opaque_parameter("viewer", Name)).is_not(True))
    row = sized.subquery().c
    its_step = sa.and_(
        *(_STEPS[name] == row[name] for name in ("workspace_id", "session_id", "version")),
        ~one_of(row.id, "known"),
    )
    content = sa.case((row.version == sa.literal_column("0"), row.title), else_=_STEPS.content)
    texts = sa.func.coalesce(content, sa.literal_column("''")), _STEPS.details, _STEPS.sources
    return (
        sa.select(row.id, row.private_to, row.session_id, row.version, *texts)
        .select_from(row.id.table.outerjoin(tables.steps, its_step))
        .where(row.before < sa.literal_column(str(most_chars)))
    )


_SEARCHED = _latest(SEARCHED_DOCUMENTS, SEARCHED_CHARS, is_for_a_caller=True)
_TAKEN = _latest(TAKEN_DOCUMENTS, TAKEN_CHARS, is_for_a_caller=False)


def searched(tx: Tx, caller: Caller) -> list[Queued]:
    """The latest that the caller may see. A process reads and analyses each only once."""
    cache: dict[int, dict[int, Queued]] = tx.cache.setdefault(__name__, {})
    known = cache.get(caller.workspace_id, {})
    params = {"workspace_id": caller.workspace_id, "viewer": caller.member, "known": list(known)}
    found = {row[0]: known.get(row[0]) or _read(row) for row in tx.compiled_rows(_SEARCHED, params)}
    if len(cache) > WORKSPACES_CACHED:
        cache.clear()
    cache[caller.workspace_id] = found
    return list(found.values())


def _read(row: Sequence[Any]) -> Queued:
    number, terms = documents.document(*row[2:])
    return Queued(number, Counter(terms), len(terms))


@reads
def inverted(tx: Tx, workspace_id: int) -> tuple[list[int], list[postings.Segment]]:
    """The ids of the latest rows, and their postings for each audience."""
    rows = tx.compiled_rows(_TAKEN, {"workspace_id": workspace_id, "known": []})

    def invert(private_to: str | None) -> postings.Segment:
        its = (documents.document(*row[2:]) for row in rows if row[1] == private_to)
        return postings.invert(its, private_to)

    return [row[0] for row in rows], tx.in_thread(lambda: list(map(invert, {r[1] for r in rows})))
