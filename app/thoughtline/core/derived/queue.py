"""The titles and steps that are in no segment yet. A search reads them from the log.

A row of the queue only names its document. When that is edited, hidden or shared it gets a new row,
so a row's id stands for one text and one audience.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from thoughtline.core.derived import documents, postings
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.db.columns import opaque_limit
from thoughtline.db.tables import search_queue
from thoughtline.models import Caller

# A search that finds the queue longer than this has it indexed first.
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
    private_to: str | None
    chars: int


def add(
    tx: Tx,
    workspace_id: int,
    session_ids: Collection[str] | None = None,
    step_ids: Collection[str] | None = None,
) -> None:
    """Queues these sessions' titles and these steps, if they exist. None is all of them."""
    title = sa.literal(postings.TITLE), sa.func.length(_SESSIONS.title)
    titles = sa.select(_SESSIONS.workspace_id, _SESSIONS.id, *title)
    chars = sa.func.length(_STEPS.content) + sa.func.length(sa.cast(_STEPS.sources, sa.Text))
    steps = sa.select(*_STEPS["workspace_id", "session_id", "version"], chars)
    for query, key, wanted in [(steps, _STEPS.id, step_ids), (titles, _SESSIONS.id, session_ids)]:
        if wanted is None or wanted:
            ours = query.where(key.table.c.workspace_id == workspace_id)
            rows = ours if wanted is None else ours.where(one_of(key, wanted))
            names = ["workspace_id", "session_id", "version", "chars"]
            insert = postgresql.insert(search_queue).from_select(names, rows)
            tx.run(insert.on_conflict_do_nothing())


def drop(tx: Tx, workspace_id: int, versions: dict[str, set[int]]) -> set[tuple[str, int]]:
    """Takes out these versions of these sessions. Returns those that were queued."""
    ours = sa.select(*_QUEUE["id", "session_id", "version"]).filter_by(workspace_id=workspace_id)
    rows = tx.rows(ours.where(one_of(_QUEUE.session_id, versions)))
    found = {row.id: (row.session_id, row.version) for row in rows if row[2] in versions[row[1]]}
    if found:
        tx.run(search_queue.delete().where(one_of(_QUEUE.id, found)))
    return set(found.values())


def _latest(most: int, most_chars: int) -> sa.Select[*tuple[Any, ...]]:
    """The latest rows. Those that are not `known` come with their text and their audience."""
    latest = (
        search_queue.select()
        .where(_QUEUE.workspace_id == sa.bindparam("workspace_id"))
        .order_by(_QUEUE.id.desc())
        .limit(opaque_limit(most))
        .subquery()
    )
    before = sa.func.sum(latest.c.chars).over(order_by=latest.c.id.desc()) - latest.c.chars
    sized = sa.select(latest, before.label("before")).subquery()
    row = sized.c
    # A session that is NULL is not looked up.
    wanted = sa.case((~one_of(row.id, "known"), row.session_id))
    its_session = (_SESSIONS.workspace_id == row.workspace_id) & (_SESSIONS.id == wanted)
    its_step = sa.and_(
        _STEPS.workspace_id == row.workspace_id,
        _STEPS.session_id == wanted,
        _STEPS.version == row.version,
    )
    content = sa.case(
        (row.version == sa.literal_column("0"), _SESSIONS.title), else_=_STEPS.content
    )
    texts = sa.func.coalesce(content, sa.literal_column("''")), _STEPS.details, _STEPS.sources
    return (
        sa.select(row.id, _SESSIONS.private_to, row.chars, row.session_id, row.version, *texts)
        .select_from(
            sized.outerjoin(tables.sessions, its_session).outerjoin(tables.steps, its_step)
        )
        .where(row.before < sa.literal_column(str(most_chars)))
    )


_SEARCHED = _latest(SEARCHED_DOCUMENTS, SEARCHED_CHARS)
_TAKEN = _latest(TAKEN_DOCUMENTS, TAKEN_CHARS)


def searched(tx: Tx, caller: Caller) -> tuple[list[Queued], bool]:
    """The latest that the caller may see, and whether earlier ones may have been left out.

    A process reads and analyses each only once.
    """
    cache: dict[int, dict[int, Queued]] = tx.cache.setdefault(__name__, {})
    known = cache.get(caller.workspace_id, {})
    rows = tx.compiled_rows(_SEARCHED, {"workspace_id": caller.workspace_id, "known": list(known)})
    found = {row[0]: known.get(row[0]) or _read(row) for row in rows}
    if len(cache) > WORKSPACES_CACHED:
        cache.clear()
    cache[caller.workspace_id] = found
    seen = [each for each in found.values() if each.private_to in (None, caller.member)]
    return seen, is_too_long(len(rows), sum(each.chars for each in found.values()))


def is_too_long(count: int, chars: int) -> bool:
    return count >= SEARCHED_DOCUMENTS or chars >= SEARCHED_CHARS


def _read(row: Sequence[Any]) -> Queued:
    number, terms = documents.document(*row[3:])
    return Queued(number, Counter(terms), len(terms), row[1], row[2])


@reads
def inverted(tx: Tx, workspace_id: int) -> tuple[list[int], list[postings.Segment]]:
    """The ids of the latest rows, and their postings for each audience."""
    rows = tx.compiled_rows(_TAKEN, {"workspace_id": workspace_id, "known": []})

    def invert(private_to: str | None) -> postings.Segment:
        its = (documents.document(*row[3:]) for row in rows if row[1] == private_to)
        return postings.invert(its, private_to)

    return [row[0] for row in rows], tx.in_thread(lambda: list(map(invert, {r[1] for r in rows})))
