"""Makes two members one: all that was the first one's becomes the second one's."""

import sqlalchemy as sa

from thoughtline.core.accounts import audit
from thoughtline.core.derived import reset
from thoughtline.core.knowledge import knowledge
from thoughtline.core.log import actions, reading, visibility
from thoughtline.core.log.sessions import COLUMNS, from_row
from thoughtline.db import Change, Tx, tables
from thoughtline.db.tables import chains, members, retry_keys, sessions, steps
from thoughtline.models import Caller, member_key

_NAME_A_MEMBER = ("author", "owner", "private_to", "member")


def merge(tx: Tx, old: str, into: Caller) -> None:
    """The audit record keeps the name that each thing was done under."""
    workspace_id, new = into.workspace_id, into.member
    ours = {"workspace_id": workspace_id}
    knowledge.raise_version(tx, workspace_id)
    # The new version restarts a write that has read the session.
    hidden = sessions.update().filter_by(**ours, private_to=old)
    raised = hidden.values(version=sessions.c.version + 1).returning(*COLUMNS)
    private = list(map(from_row, tx.rows(raised)))
    _move_marks_and_actions(tx, workspace_id, old, new)
    # Sessions are locked before the index, as every other writer does it.
    _rename_in(tx, sessions, workspace_id, old, new)
    everyone = visibility.whole_workspace(workspace_id)
    written = [step for each in private for step in reading.all_steps(tx, everyone, each)]
    reset.reset(tx, workspace_id, private, written)
    for table in tables.metadata.sorted_tables:
        _rename_in(tx, table, workspace_id, old, new)
    _move_chains(tx, old, into)
    # Redaction finds these by their session's author, and so would miss them from now on.
    tx.run(retry_keys.delete().filter_by(**ours, scope=f"create {old}"))
    gone = members.delete().filter_by(**ours, name=old)
    if staged_id := tx.value(gone.returning(members.c.legacy_session_id)):
        tx.run(members.update().filter_by(**ours, name=new).values(legacy_session_id=staged_id))
    audit.record(tx, into, "member.merge", f"{old} into {new}")
    tx.announce(Change(workspace_id, "everything"))


def _rename_in(tx: Tx, table: sa.Table, workspace_id: int, old: str, new: str) -> None:
    for name in _NAME_A_MEMBER:
        if name in table.c and "workspace_id" in table.c:
            theirs = table.c.workspace_id == workspace_id, table.c[name] == old
            tx.run(table.update().where(*theirs).values({name: new}))


def _move_chains(tx: Tx, old: str, into: Caller) -> None:
    """A conversation's chain is keyed by its member, and is what keeps a private chat private."""
    was, key = member_key(into.workspace, old), member_key(into.workspace, into.member)
    moved = sa.literal(key).concat(sa.func.substr(chains.c.holder, len(was) + 1))
    twin = chains.alias()
    is_there = sa.exists().where(
        twin.c.workspace_id == into.workspace_id,
        twin.c.session_id == chains.c.session_id,
        twin.c.holder == moved,
    )
    theirs = chains.c.workspace_id == into.workspace_id, chains.c.holder.startswith(f"{was} ")
    tx.run(chains.update().where(*theirs, ~is_there).values(holder=moved))


def _move_marks_and_actions(tx: Tx, workspace_id: int, old: str, new: str) -> None:
    marked = sa.select(sessions.c.id, sessions.c.mark).filter_by(workspace_id=workspace_id)
    for session_id, mark in tx.rows(marked.where(sessions.c.mark.is_not(None))):
        if mark and mark["author"] == old:
            this = sessions.update().filter_by(workspace_id=workspace_id, id=session_id)
            tx.run(this.values(mark=mark | {"author": new}))
    entries = sa.select(steps.c.id, steps.c.details).filter_by(workspace_id=workspace_id)
    for step_id, was in tx.rows(entries.where(actions.IS_A_NOTE | actions.IS_AN_OUTCOME_WITH_SOME)):
        details = was | ({"assignee": new} if was.get("assignee") == old else {})
        if old in was.get("assignees", ()):
            details["assignees"] = [new if name == old else name for name in was["assignees"]]
        if details != was:
            this = steps.update().filter_by(workspace_id=workspace_id, id=step_id)
            tx.run(this.values(details=details))
