"""Gives the rows of an earlier release's backup the shape that migrations gave its database."""

from collections.abc import Collection

import sqlalchemy as sa

from thoughtline.core.log import actions, sessions, steps, visibility
from thoughtline.db import Tx, one_of, tables
from thoughtline.models import Caller, JsonObject, Session, Step, now, without_none

RENAMED_TABLES = {"recalls": "told"}

_DEFAULTS: dict[str, JsonObject] = {
    "workspaces": {"secrets": "mask", "prune": "off", "prune_empty": False},
    "tokens": {"kind": "token"},
}


def upgraded(revision: str, table: str, row: JsonObject) -> JsonObject | None:
    """`table` is the backup's name for it. None for a row that has no place any more."""
    if revision >= "0014":
        return row
    if defaults := _DEFAULTS.get(table):
        return row | defaults | without_none(row)
    match table:
        case "steps":
            row |= steps.flags(row["details"])
        case "chains":
            row.pop("shown", None)
            row["holder"] = row.pop("token_id")
        case "retry_keys":
            row["created_at"] = row.get("created_at") or now()
            if row["scope"].startswith("create "):
                row["digest"] = ""
        case "recalls":
            state = row.pop("state")
            row["reader"], row["item"] = row.pop("token_id"), row["earlier_id"]
            return row | {"is_forgotten": state == "forgotten"} if state != "late" else None
    return row


def finish(tx: Tx, revision: str, workspace_ids: Collection[int]) -> None:
    """The conversions that need more than one row."""
    if revision < "0009":
        _bar_the_revoked(tx, workspace_ids)
    for workspace_id in workspace_ids if revision < "0014" else ():
        everyone = visibility.whole_workspace(workspace_id)
        stored = sa.select(*sessions.COLUMNS).filter_by(workspace_id=workspace_id)
        finalized = stored.where(tables.sessions.c.outcome_id.is_not(None))
        for session in map(sessions.from_row, tx.rows(finalized)):
            if outcome := steps.by_id(tx, everyone, session.outcome_id or ""):
                _join_repeated_actions(tx, everyone, session, outcome)


def _bar_the_revoked(tx: Tx, workspace_ids: Collection[int]) -> None:
    """Someone whose every account was revoked must not come back by another workspace's rule.

    That is unless only members revoked them, who have a say in their own workspace alone.
    """
    token, bars, event, member = tables.tokens.c, tables.bars, tables.audit.c, tables.members.c
    by_members = sa.select(sa.func.substr(event.subject, 1, 8)).filter_by(action="token.revoke")
    by_members = by_members.where(
        member.workspace_id == event.workspace_id, member.name == event.actor
    )
    restored = sa.select(token.person).where(one_of(token.workspace_id, workspace_ids))
    barred = sa.select(bars.c.value).filter_by(workspace_id=None, kind="account")
    name, since = sa.func.min(token.member), sa.func.max(token.revoked_at)
    revoked = (
        sa.select(sa.literal("account"), token.person, name, since)
        .where(token.person.in_(restored.correlate(None)), token.person.not_in(barred))
        .group_by(token.person)
        .having(sa.func.count(token.revoked_at) == sa.func.count())
        .having(sa.func.count().filter(token.id.not_in(by_members)) > 0)
    )
    tx.run(bars.insert().from_select(["kind", "value", "name", "created_at"], revoked))


def _join_repeated_actions(tx: Tx, everyone: Caller, session: Session, outcome: Step) -> None:
    """An outcome's point and the note that it repeats could be taken and resolved apart."""
    ours = tables.steps.update().filter_by(workspace_id=everyone.workspace_id)
    log = actions.notes_of(tx, everyone, [session.id])[session.id]
    notes = actions.repeated(session, outcome, log)
    for point in (point for point in actions.listed_by(outcome) if point.id in notes):
        note = notes[point.id]
        if point.resolved_by and not note.resolved_by:
            tx.run(ours.filter_by(id=point.resolved_by).values(resolves_id=note.id))
            tx.run(ours.filter_by(id=note.id).values(resolved_by=point.resolved_by))
        resolver, assignee = point.resolved_by or note.resolved_by, note.assignee or point.assignee
        actions.set_in_outcome(outcome, point.id, "resolvers", resolver or "")
        actions.set_in_outcome(outcome, point.id, "assignees", assignee or "")
    if notes:
        details = outcome.details
        tx.run(ours.filter_by(id=outcome.id).values(details=details, **steps.flags(details)))
