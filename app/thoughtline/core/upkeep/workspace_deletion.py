"""Deletes a workspace, in one transaction."""

import sqlalchemy as sa

from thoughtline.core.accounts import audit
from thoughtline.core.derived import reset
from thoughtline.db import Change, Tx, tables, writes
from thoughtline.models import Caller, Role


@writes
def delete(tx: Tx, caller: Caller) -> None:
    caller.require(Role.ADMIN)
    mine = caller.workspace_id
    sessions, segments, postings = tables.sessions, tables.search_segments, tables.search_postings
    # Sessions, then what is derived, then the workspace: the order in which others lock them.
    its_sessions = sa.select(sessions.c.id).filter_by(workspace_id=mine).order_by(sessions.c.id)
    tx.rows(its_sessions.with_for_update(key_share=True))
    reset.lock_all(tx, mine)
    tx.rows(sa.select(tables.workspaces.c.id).filter_by(id=mine).with_for_update())
    its_segments = sa.select(segments.c.id).filter_by(workspace_id=mine)
    tx.run(postings.delete().where(postings.c.segment_id.in_(its_segments)))
    tx.run(tables.workspaces.delete().filter_by(id=mine))
    for table in (tables.retry_keys, tables.told):
        tx.run(table.delete().filter_by(workspace_id=mine))
    audit.record(tx, caller, "workspace.delete", caller.workspace)
    tx.announce(Change(mine, "tokens"))
