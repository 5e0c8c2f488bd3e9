"""Rewrites the rows that were found, in short transactions that each leave the workspace sound.

A transaction takes in everything that is derived from its rows. So what an interrupted run has
left undone can still be found, and running it again finishes it.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import sqlalchemy as sa

from thoughtline.core.derived import reset
from thoughtline.core.knowledge import knowledge
from thoughtline.core.log import chains, retries, sessions, sketches, steps, visibility
from thoughtline.core.upkeep import inventory, occurrences, quoted_titles
from thoughtline.core.upkeep.occurrences import Hit
from thoughtline.core.upkeep.quoted_titles import Edits
from thoughtline.core.upkeep.spellings import Spellings
from thoughtline.db import Change, Database, Tx, database, one_of, tables, writes
from thoughtline.db.columns import with_key
from thoughtline.models import JsonObject, Kind, Session

ROWS_AT_ONCE = 50

_STEPS = tables.steps.c

Edit: TypeAlias = Callable[[sa.Table, JsonObject], JsonObject]
"""Gives the columns of a row that are to change, with their new values."""
Rows: TypeAlias = tuple[sa.Table, sa.ColumnElement[bool]]


async def apply(db: Database, workspace_id: int, found: Sequence[Hit], edit: Edit) -> None:
    for session_id, batch in _batches(found):
        async with database.giving_way():
            await _rewrite(db, workspace_id, session_id, batch, edit)


def _batches(found: Sequence[Hit]) -> Iterator[tuple[str | None, list[Rows]]]:
    """The versions of a knowledge entry share its key, and so change together."""
    by_session, others = defaultdict(list), defaultdict(list)
    for hit in found:
        if hit.session_id:
            by_session[hit.session_id].append(hit)
        else:
            key = hit.key[:-1] if hit.table is tables.knowledge else hit.key
            others[hit.table, key].append(hit)
    for session_id, hits in by_session.items():
        yield from ((session_id, batch) for batch in _batches_of_session(session_id, hits))
    yield from ((None, list(map(_row, hits))) for hits in others.values())


def _batches_of_session(session_id: str, hits: Sequence[Hit]) -> Iterator[list[Rows]]:
    """A branch is renamed at once in all that names it. `_rename_branches` does its many steps."""
    also: list[Rows] = []
    if any(hit.table is tables.sessions and "branches" in hit.found for hit in hits):
        # These are found again under the lock, since there may be more of them by then.
        markers = (_STEPS.session_id == session_id) & _STEPS.kind.in_([Kind.MERGE, Kind.ABANDON])
        also += [(t, t.c.session_id == session_id) for t in (tables.chains, tables.handoffs)]
        also.append((tables.steps, markers))
    left = [hit for hit in hits if (hit.table, hit.found) != (tables.steps, ("branch",))]
    # Exports go before steps. Once a title is out of one, the rest of the text would not be found.
    left.sort(key=lambda hit: (hit.table is not tables.sessions, hit.table is not tables.exports))
    for start in range(0, len(left), ROWS_AT_ONCE):
        yield [*map(_row, left[start : start + ROWS_AT_ONCE]), *also]
        also = []


def _row(hit: Hit) -> Rows:
    return hit.table, with_key(hit.table, hit.key)


def rewrite(
    tx: Tx, workspace_id: int, session_id: str | None, batch: Sequence[Rows], edit: Edit
) -> None:
    reader = visibility.whole_workspace(workspace_id)
    if batch[0][0] is tables.knowledge:
        knowledge.raise_version(tx, workspace_id)
    if session_id:
        tx.rows(*sessions.lock(reader, session_id))
    before = sessions.find(tx, reader, session_id) if session_id else None
    edits = []
    for table, which in batch:
        for old, new in _update(tx, workspace_id, table, which, edit):
            if table is tables.steps:
                edits.append((steps.from_mapping(old), steps.from_mapping(new)))
            elif table is tables.sessions and before:
                _rename_branches(tx, workspace_id, before, new["branches"])
            elif table is tables.knowledge:
                tx.announce(Change(workspace_id, "knowledge", new["key"]))
    if before is None:
        return
    after = _renew(tx, workspace_id, before, edits)
    for title in quoted_titles.outdated(before.title, after.title, edits) if edits else ():
        redact = Spellings(title).redact_in_copy
        without_title = functools.partial(inventory.rewritten, replace=redact)
        export, since = tables.exports.c, min(old.created_at for old, _ in edits)
        its = (export.session_id == session_id) & (export.created_at >= since)
        _update(tx, workspace_id, tables.exports, its, without_title)


_rewrite = writes(rewrite)


def _rename_branches(
    tx: Tx, workspace_id: int, before: Session, branches: list[JsonObject]
) -> None:
    """In one statement, since a branch can have thousands of steps."""
    names = zip(before.branches, (branch["name"] for branch in branches), strict=True)
    if renamed := {old: new for old, new in names if old != new}:
        its = tables.steps.update().filter_by(workspace_id=workspace_id, session_id=before.id)
        moved = its.where(one_of(_STEPS.branch, renamed)).returning(_STEPS.version)
        versions = tx.values(moved.values(branch=sa.case(renamed, value=_STEPS.branch)))
        retries.forget_digests(tx, workspace_id, before, set(versions))


def _update(
    tx: Tx, workspace_id: int, table: sa.Table, which: sa.ColumnElement[bool], edit: Edit
) -> list[tuple[JsonObject, JsonObject]]:
    """Returns each changed row as it was and as it is."""
    query = table.select().filter_by(workspace_id=workspace_id).where(which)
    rows = [row._asdict() for row in tx.rows(query.with_for_update(key_share=True))]
    edited = tx.in_thread(lambda: [(old, new) for old in rows if (new := edit(table, old))])
    for old, changes in edited:
        if table is tables.steps and "details" in changes:
            changes |= steps.flags(changes["details"])
        tx.run(table.update().where(with_key(table, occurrences.key_of(table, old))), changes)
    return [(old, old | changes) for old, changes in edited]


def _renew(tx: Tx, workspace_id: int, before: Session, edits: Edits) -> Session:
    """`before` is the locked session as it was. Returns it as it now is."""
    reader = visibility.whole_workspace(workspace_id)
    session = sessions.resolve(tx, reader, before.id)
    if edits or session != before:
        session.title = tx.in_thread(
            lambda: quoted_titles.renewed(before.title, session.title, edits)
        )
        sketches.reload(tx, reader, session)
        # A writer that read the old row now loses its race, and cannot put the old names back.
        session.version += 1
        sessions.update(tx, reader, session, "title", "folded_title", "sketches", "version")
        reset.reset(tx, workspace_id, [before], [old for old, _ in edits])
        _forget_digests(tx, workspace_id, before, session, edits)
    sessions.announce(tx, workspace_id, session, relisted=True)
    return session


def _forget_digests(
    tx: Tx, workspace_id: int, before: Session, after: Session, edits: Edits
) -> None:
    """With the rest of a text known, its digest would let anyone test guesses of a password."""
    chains.forget_digests(tx, workspace_id, after.id)
    tx.run(
        tables.told.update().filter_by(workspace_id=workspace_id, session_id=after.id), {"call": ""}
    )
    versions = {old.version for old, _ in edits}
    if (before.title, before.project) != (after.title, after.project):
        versions.add(0)
    retries.forget_digests(tx, workspace_id, after, versions)
