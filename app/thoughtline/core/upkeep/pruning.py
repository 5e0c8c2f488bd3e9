"""Deletes old sessions: those of a preview that an admin confirms, or by a standing rule."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.core.accounts import audit, policies
from thoughtline.core.accounts.policies import Policy
from thoughtline.core.log import sessions, visibility
from thoughtline.core.upkeep import ages, prune_selection
from thoughtline.core.upkeep.prune_selection import Criteria, Old
from thoughtline.core.writing import erasure
from thoughtline.db import Database, Tx, database, reads, writes
from thoughtline.db.tables import workspaces
from thoughtline.errors import Conflict, InvalidInput
from thoughtline.models import Caller, Role, Session

# A call returns before a proxy gives up on it, and its caller confirms what is left.
CALL_SECONDS = 20
SESSIONS_AT_ONCE = 40
RULE_ACTOR = "standing rule"


@dataclass(frozen=True, slots=True)
class Report:
    criteria: Criteria
    due: list[Old]
    kept: list[Old]
    deleted: list[Old] = field(default_factory=list)

    @property
    def confirmation(self) -> str:
        """Stands for exactly the sessions that are due, so that no other can be deleted by it."""
        due = ids.digest(sorted(old.id for old in self.due))
        return f"{self.criteria.before.isoformat()}/{due}"

    @property
    def message(self) -> str:
        said = [f"Deleted {_counted(self.deleted)}."] if self.deleted else []
        if self.due:
            verb = "Still to delete:" if self.deleted else "Would delete"
            said.append(f"{verb} {_counted(self.due)}.")
        said = said or ["Nothing to delete."]
        if self.kept:
            said.append(f"Keeping {text.counted(len(self.kept), 'old session')} still in use.")
        return " ".join(said)


def _counted(listed: list[Old]) -> str:
    steps = text.counted(sum(old.step_count for old in listed), "step")
    return f"{text.counted(len(listed), 'session')} with {steps}"


async def preview(db: Database, caller: Caller, criteria: Criteria) -> Report:
    caller.require(Role.WRITER if criteria.source else Role.ADMIN)
    return await _report(db, caller, criteria)


async def _report(db: Database, caller: Caller, criteria: Criteria) -> Report:
    async with db.heavy_call(caller.workspace_id):
        found = await prune_selection.old_sessions(db, caller, criteria)
    due = [old for old in found if not old.kept_for]
    return Report(criteria, due, [old for old in found if old.kept_for])


async def prune(db: Database, caller: Caller, criteria: Criteria, confirmation: str) -> Report:
    """What is still due when its time is up has a new `confirmation`."""
    criteria = _as_previewed(criteria, confirmation)
    report = await preview(db, caller, criteria)
    if report.confirmation != confirmation:
        raise Conflict(
            "the sessions to delete have changed since the preview. Nothing more was deleted. "
            "Look at them again."
        )
    deadline, due, deleted = time.monotonic() + CALL_SECONDS, report.due, list[Old]()
    while due and not (deleted and time.monotonic() > deadline):
        deleted += await _delete(db, caller, criteria, due[:SESSIONS_AT_ONCE])
        due = due[SESSIONS_AT_ONCE:]
    return Report(criteria, due, report.kept, deleted)


def _as_previewed(criteria: Criteria, confirmation: str) -> Criteria:
    """Sessions that have come of age since the preview were not in it."""
    with contextlib.suppress(ValueError, TypeError):
        previewed = datetime.fromisoformat(confirmation.partition("/")[0])
        return dataclasses.replace(criteria, before=min(previewed, criteria.before))
    raise InvalidInput("confirm is not from a preview. Leave it out to get one.", fields="confirm")


async def _delete(db: Database, caller: Caller, criteria: Criteria, due: list[Old]) -> list[Old]:
    """Skips a session that has been used since it was chosen, or that another process deleted."""
    async with database.giving_way():
        ids = await _begin_deleting(db, caller, criteria, [old.id for old in due])
    await erasure.finish(db, caller.workspace_id, ids)
    return [old for old in due if old.id in ids]


@writes
def _begin_deleting(tx: Tx, caller: Caller, criteria: Criteria, ids: list[str]) -> list[str]:
    for session_id in sorted(ids):
        tx.rows(*sessions.lock(caller, session_id))
    found = sessions.by_ids(tx, caller, ids)
    still_old = prune_selection.among(tx, caller, criteria, list(found.values()))
    doomed = [found[old.id] for old in still_old if not old.kept_for]
    erasure.begin(tx, caller.workspace_id, doomed)
    actor = dataclasses.replace(caller, member=caller.member.strip() or RULE_ACTOR)
    if criteria.source:
        audit.record_on_all(tx, actor, "session.remove", doomed)
    else:
        for session in doomed:
            audit.record_on(tx, actor, "session.prune", session, _described(session))
    return [session.id for session in doomed]


def _described(session: Session) -> str:
    """Once the session has gone, this is all that tells what it was."""
    project = f" in {session.project}" if session.project else ""
    steps, last = text.counted(session.step_count, "step"), f"{session.updated_at:%Y-%m-%d}"
    return f"{session.title}, by {session.author}{project}, {steps}, last on {last}"


def of_rule(policy: Policy) -> Criteria | None:
    if policy.prune == ages.OFF:
        return None
    return Criteria(ages.cutoff(policy.prune), empty=policy.prune_empty)


async def due_by_rule(db: Database, caller: Caller, policy: Policy) -> list[Old]:
    if (criteria := of_rule(policy)) is None:
        return []
    return (await _report(db, visibility.any_teammate(caller), criteria)).due


async def rule_warning(db: Database, caller: Caller, policy: Policy) -> str | None:
    """For an operator who sets a rule, while there is still time to take it back."""
    due = await due_by_rule(db, caller, policy)
    return f"The rule will delete {_counted(due)} within the hour." if due else None


async def apply_rules(db: Database) -> None:
    """A rule sees what a teammate would, and so leaves every private session alone."""
    ruled = sa.select(*workspaces.c["id", "name"]).where(workspaces.c.prune != ages.OFF)
    for workspace_id, name in await reads(Tx.rows)(db, ruled):
        caller = visibility.any_teammate(Caller(workspace_id, name, "", Role.READER, ""))
        policy = await policies.get(db, workspace_id)
        if (criteria := of_rule(policy)) is None:
            continue
        due = (await _report(db, caller, criteria)).due
        # An admin who takes the rule back stops it at once.
        while due and await policies.get(db, workspace_id) == policy:
            await _delete(db, caller, criteria, due[:SESSIONS_AT_ONCE])
            due = due[SESSIONS_AT_ONCE:]
