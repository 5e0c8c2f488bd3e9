"""Deletes sessions in short transactions, however long they are.

The first transaction hides them from everyone. They then lose their steps a batch at a time. Each
batch leaves the index too, so an interrupted deletion can be finished at any time.
"""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from thoughtline.core.accounts import audit
from thoughtline.core.derived import reset
from thoughtline.core.log import private_work, retries, sessions, steps, visibility
from thoughtline.credentials import REDACTED
from thoughtline.db import Database, Tx, database, one_of, reads, tables, writes
from thoughtline.models import Session, Step

STEPS_AT_ONCE = 1_000
CHARS_AT_ONCE = 200_000
WAS_REDACTED = "session.erase_redacted"
"""An audit event that no member sees. It keeps an import from bringing back a redacted text."""

_NOBODY = " deleted"
"""Whom a partly deleted session is private to. No member's name starts with a space."""

_SESSIONS, _STEPS = tables.sessions.c, tables.steps.c
_SIZES = [sa.func.length(sa.cast(c, sa.Text)) for c in _STEPS["content", "sources", "details"]]


def begin(tx: Tx, workspace_id: int, doomed: Sequence[Session]) -> None:
    """They are locked. Once this commits they are gone for callers. Then call `finish`."""
    ids = [session.id for session in doomed]
    for session in doomed:
        sessions.announce(tx, workspace_id, session, relisted=True)
    private_work.outlast(tx, workspace_id, doomed)
    # The new version restarts a write, or a rebuild of the index, that has read the session.
    hidden = tables.sessions.update().values(private_to=_NOBODY, version=_SESSIONS.version + 1)
    tx.run(hidden.filter_by(workspace_id=workspace_id).where(one_of(_SESSIONS.id, ids)))
    _erase_batch(tx, workspace_id, ids)


async def finish(db: Database, workspace_id: int, session_ids: Collection[str]) -> None:
    while await reads(_left)(db, workspace_id, session_ids):
        async with database.giving_way():
            await _go_on(db, workspace_id, session_ids)


async def finish_interrupted(db: Database) -> None:
    for workspace_id, session_id in await _interrupted(db):
        await finish(db, workspace_id, [session_id])


@reads
def _interrupted(tx: Tx) -> list[tuple[int, str]]:
    query = sa.select(_SESSIONS.workspace_id, _SESSIONS.id).filter_by(private_to=_NOBODY)
    return [(row[0], row[1]) for row in tx.rows(query)]


def _left(tx: Tx, workspace_id: int, ids: Collection[str], *, lock: bool = False) -> list[str]:
    """Those of the sessions that are partly deleted."""
    query = sa.select(_SESSIONS.id).filter_by(workspace_id=workspace_id, private_to=_NOBODY)
    query = query.where(one_of(_SESSIONS.id, ids)).order_by(_SESSIONS.id)
    return tx.values(query.with_for_update(key_share=True) if lock else query)


@writes
def _go_on(tx: Tx, workspace_id: int, session_ids: Collection[str]) -> None:
    for session in _erase_batch(tx, workspace_id, _left(tx, workspace_id, session_ids, lock=True)):
        # Each process drops the session's vector when it hears of this.
        sessions.announce(tx, workspace_id, session, relisted=True)


def _erase_batch(tx: Tx, workspace_id: int, ids: Sequence[str]) -> list[Session]:
    """Returns those that it has finished. Foreign keys cascade to chains, handoffs and exports."""
    batch = _delete_latest_steps(tx, workspace_id, ids)
    has_steps = sa.exists().where(sessions.owns(tables.steps))
    emptied = sa.select(*sessions.COLUMNS).filter_by(workspace_id=workspace_id)
    emptied = emptied.where(one_of(_SESSIONS.id, ids), ~has_steps)
    finished = list(map(sessions.from_row, tx.rows(emptied)))
    reset.reset(tx, workspace_id, finished, batch)
    _unlink_knowledge(tx, workspace_id, batch)
    gone = [session.id for session in finished]
    _note_redacted(tx, workspace_id, finished, batch)
    retries.forget(tx, workspace_id, gone)
    for key in (tables.told.c.session_id, _SESSIONS.id):
        tx.run(key.table.delete().filter_by(workspace_id=workspace_id).where(one_of(key, gone)))
    return finished


def _note_redacted(tx: Tx, workspace_id: int, finished: list[Session], batch: list[Step]) -> None:
    its = tables.handoffs.select().filter_by(workspace_id=workspace_id)
    handoffs = tx.rows(its.where(one_of(tables.handoffs.c.session_id, (s.id for s in finished))))
    named = [session.id for session in finished if REDACTED in repr(session)]
    named += (row.session_id for row in handoffs if REDACTED in repr(tuple(row)))
    named += (each for s in batch if REDACTED in repr(s) for each in (s.session_id, s.id))
    if named:
        nobody = visibility.whole_workspace(workspace_id)
        audit.record(tx, nobody, WAS_REDACTED, " ".join(dict.fromkeys(named)), _NOBODY)


def _delete_latest_steps(tx: Tx, workspace_id: int, session_ids: Sequence[str]) -> list[Step]:
    """Links point backwards, so what is left is still a sound log."""
    ours = _STEPS.workspace_id == workspace_id
    sizes = sa.select(_STEPS.id, *_SIZES).where(ours, one_of(_STEPS.session_id, session_ids))
    latest = sizes.order_by(_STEPS.session_id.desc(), _STEPS.version.desc()).limit(STEPS_AT_ONCE)
    chosen, room = [], CHARS_AT_ONCE
    for step_id, *chars in tx.rows(latest):
        chosen.append(step_id)
        if (room := room - sum(chars)) <= 0:
            break
    these = tables.steps.delete().where(ours, one_of(_STEPS.id, chosen))
    return list(map(steps.from_row, tx.rows(these.returning(*steps.COLUMNS))))


def _unlink_knowledge(tx: Tx, workspace_id: int, gone: list[Step]) -> None:
    """A link would lead nowhere, and one to a private step would now show to everyone."""
    cites = one_of(tables.knowledge.c.step_id, [step.id for step in gone])
    entries = tables.knowledge.update().filter_by(workspace_id=workspace_id)
    tx.run(entries.where(cites).values(step_id=None))
