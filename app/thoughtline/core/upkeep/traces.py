"""Takes the traces of private sessions out of what teammates can still read.

It sets a whole workspace right and can be repeated, so it also mends what a backup brings in.
"""

from dataclasses import replace

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.log import marks, sessions, visibility
from thoughtline.credentials import REDACTED
from thoughtline.db import Database, Tx, database, one_of, reads, tables, writes
from thoughtline.models import Caller, Session

_SESSIONS, _EXPORTS = tables.sessions.c, tables.exports.c


def lock(tx: Tx, workspace_id: int) -> None:
    """Held, before any session's lock, by whatever hides a session or could leave it a trace."""
    tx.lock(f"traces {workspace_id}")


def remove(tx: Tx, caller: Caller) -> list[str]:
    """Returns warnings, which name only what the caller may see."""
    ours = caller.workspace_id
    private = sa.select(_SESSIONS.id, _SESSIONS.private_to).filter_by(workspace_id=ours)
    # A session that is being deleted is private to nobody, and was not always hidden.
    owners = tx.pairs(private.where(_SESSIONS.private_to == _SESSIONS.owner))
    _split_import_events(tx, ours, owners)
    seen, warnings = (None, caller.member), []
    if unmarked := [s.id for s in _unmark_duplicates(tx, ours, owners) if s.private_to in seen]:
        warnings.append(f"These are no longer marked as its duplicates: {text.listed(unmarked)}.")
    if deleted := [name for name, owner in _delete_exports(tx, ours, owners) if owner in seen]:
        warnings.append(f"Exports that held a private step were deleted: {text.listed(deleted)}.")
    return warnings


async def remove_everywhere(db: Database) -> None:
    having = sa.select(_SESSIONS.workspace_id).distinct().where(_SESSIONS.private_to.is_not(None))
    for workspace_id in await reads(Tx.values)(db, having):
        async with database.giving_way():
            await _remove_in(db, workspace_id)


@writes
def _remove_in(tx: Tx, workspace_id: int) -> None:
    lock(tx, workspace_id)
    remove(tx, visibility.whole_workspace(workspace_id))


def _split_import_events(tx: Tx, workspace_id: int, owners: dict[str, str]) -> None:
    """An import's event lists its sessions. Each private one gets an event of its own."""
    shared = {"workspace_id": workspace_id, "action": "session.import", "private_to": None}
    for row in tx.rows(tables.audit.select().filter_by(**shared)):
        ids = row.subject.removesuffix(text.ELLIPSIS).split()
        if hidden := [each for each in ids if each in owners]:
            event = {name: value for name, value in row._asdict().items() if name != "id"}
            for each in hidden:
                tx.run(tables.audit.insert(), event | {"subject": each, "private_to": owners[each]})
            if rest := " ".join(each for each in ids if each not in owners):
                tx.run(tables.audit.update().filter_by(id=row.id).values(subject=rest))
            else:
                tx.run(tables.audit.delete().filter_by(id=row.id))


def _unmark_duplicates(tx: Tx, workspace_id: int, owners: dict[str, str]) -> list[Session]:
    """Those whose mark names a session that some of their readers may not see.

    One that such a session replaced stays outdated, and only loses the link.
    """
    everyone, ours = visibility.whole_workspace(workspace_id), {"workspace_id": workspace_id}
    marked = sa.select(*sessions.COLUMNS).filter_by(**ours)
    unmarked = []
    for row in tx.rows(marked.where(marks.IS_MARKED).order_by(_SESSIONS.id)):
        session = sessions.from_row(row)
        original = row.mark.get("duplicate_of") or row.mark.get("replaced_by")
        if session.mark and owners.get(original, session.private_to) != session.private_to:
            is_duplicate = session.mark.kind == "duplicate"
            session.mark = None if is_duplicate else replace(session.mark, replaced_by=None)
            sessions.update(tx, everyone, session, "mark")
            its = tables.exports.update().filter_by(**ours, session_id=session.id)
            tx.run(its.values(content=sa.func.replace(_EXPORTS.content, original, REDACTED)))
            sessions.announce(tx, workspace_id, session)
            unmarked += [session] * is_duplicate
    return unmarked


def _delete_exports(
    tx: Tx, workspace_id: int, owners: dict[str, str]
) -> list[tuple[str, str | None]]:
    """Those with a step that has since moved to a private session. Returns names and readers."""
    moves, step = audit.of_action(tx, workspace_id, "step.move_out"), tables.steps.c
    query = sa.select(*step["id", "session_id", "created_at"]).filter_by(workspace_id=workspace_id)
    moved = tx.rows(query.where(one_of(step.id, [move.about.step_id for move in moves])))
    hidden = {row.id: row for row in moved if row.session_id in owners}
    deleted = []
    for move in moves:
        (source,), step_id, _ = move.about
        if step_id in hidden and owners.get(source) != owners[hidden[step_id].session_id]:
            held_it = _EXPORTS.created_at.between(hidden[step_id].created_at, move.created_at)
            its = tables.exports.delete().filter_by(workspace_id=workspace_id, session_id=source)
            names = tx.values(its.where(held_it).returning(_EXPORTS.name))
            deleted += [(name, owners.get(source)) for name in names]
    return deleted
