"""Writes to a session's log. Every live change to a session goes through a `LogWriter`."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.core.log import backlinks, sessions, steps
from thoughtline.core.writing import placement, titles
from thoughtline.db import Bound, Change, Tx, statements, tables
from thoughtline.models import (
    MAIN,
    Branch,
    Caller,
    Details,
    JsonObject,
    Kind,
    Role,
    Session,
    Source,
    Step,
    now,
)

_MUTABLE = ("status", "step_count", "thought_count", "outcome_id", "sketches", "updated_at")


def _update_session() -> statements.Template:
    columns = tables.sessions.c
    given = statements.parameters("session", columns)
    # A stale version becomes NULL, so the whole commit fails. A WHERE would skip only this UPDATE.
    version = sa.case((columns.version == sa.bindparam("session_expected"), given["version"]))
    update = (
        tables.sessions.update()
        .where(columns.workspace_id == given["workspace_id"], columns.id == given["id"])
        .values({name: given[name] for name in (*_MUTABLE, "branches")} | {"version": version})
    )
    return statements.Template("session", update)


_UPDATE_SESSION = _update_session()
_INSERT_SESSION = statements.insert_one(tables.sessions, "session")
_INSERT_STEP = statements.insert_one(tables.steps, "step")
# The queue tells searches which entries of the log are new.
_QUEUE_TITLE = statements.insert_one(tables.search_queue, "title")
_QUEUE_STEP = statements.insert_one(tables.search_queue, "queued")


class StepFields(TypedDict, total=False):
    number: int | None
    is_rebellion: bool
    challenges_assumption: bool
    details: Details


class LogWriter:
    """Changes `session` in memory, adding one step at most, until `commit` stores the change.

    If another writer changed the session since it was read, the unit of work is run again.
    """

    def __init__(self, tx: Tx, caller: Caller, session: Session, *, is_new: bool = False) -> None:
        caller.require(Role.WRITER)
        self.tx = tx
        self.caller = caller
        self.session = session
        self.warnings: list[str] = []
        self._read_version = None if is_new else session.version
        self._step: Step | None = None
        self._superseded: Step | None = None
        self._changes_dead_ends = False

    def open_branch(self, name: str, parent: str, origin: Step | None) -> Branch:
        session = self.session
        sessions.require_active(session)
        advice = "Use one that it has, or start a new session."
        placement.check_branch_limit(len(session.branches), advice)
        branch = session.branches[name] = Branch(name=name, parent=parent)
        if origin:
            branch.origin_id, branch.origin_number = origin.id, origin.number or origin.position
        return branch

    def append(
        self,
        kind: Kind,
        content: str,
        *,
        branch: str = MAIN,
        parent: Step | None = None,
        supersedes: Step | None = None,
        resolves: Step | None = None,
        sources: Sequence[Source] = (),
        **fields: Unpack[StepFields],
    ) -> Step:
        session = self.session
        if not kind.is_status:
            if not placement.fits_after_outcome(session, kind, branch, resolves, supersedes):
                sessions.require_active(session)
            placement.check_step_limit(session, "Hand it off and start a new one.")
            if self.caller.private and not session.private_to:
                self.warnings.append("This session is shared, though your connection is private.")
        step = self._step = Step(
            id=ids.step_id(),
            session_id=session.id,
            version=0,
            kind=kind,
            content=content,
            author=self.caller.member,
            created_at=max(now(), session.updated_at),
            branch=branch,
            parent_id=parent.id if parent else None,
            supersedes_id=supersedes.id if supersedes else None,
            sources=list(sources),
            **fields,
        )
        if resolves and resolves.entry_id != resolves.id:
            step.details["resolves_action"] = resolves.id
        elif resolves:
            step.resolves_id = resolves.id
        self._superseded = supersedes
        self._changes_dead_ends = placement.changes_dead_ends(session, step)
        status = session.branches[branch].status
        placement.place(session, step)
        if session.branches[branch].status != status:
            self.warnings.append(
                f"Branch {text.quoted(branch)} was {status}, and is now open again."
            )
        if step.basis_id and (basis := parent or steps.by_id(self.tx, self.caller, step.basis_id)):
            step.outdated_by = basis.id if basis.superseded_by else basis.outdated_by
        return step

    def adopt(self, step: Step) -> Step:
        """Like `append`, for a step from another session. It must have no links and no place."""
        sessions.require_active(self.session)
        placement.check_step_limit(self.session, "Choose another session.")
        self._step, step.session_id = step, self.session.id
        placement.place(self.session, step)
        return step

    def commit(self, *others: Bound) -> None:
        """Stores the change atomically with `others`, as the last act of the unit of work."""
        tx, workspace_id, step = self.tx, self.caller.workspace_id, self._step
        lock = sessions.lock(self.caller, self.session.id)
        writes = self._session_writes()
        if step:
            if self._read_version is not None:
                titles.follow(tx, self.caller, self.session, step, self._superseded)
            if self._changes_dead_ends:
                tx.require_lock(lock)
                backlinks.store_all(tx, self.caller, self.session, step)
            elif step.supersedes_id or step.resolves_id:
                tx.require_lock(lock)
                backlinks.store_for(tx, self.caller, self.session, step, self._superseded)
            writes.append(_INSERT_STEP(steps.to_row(workspace_id, step)))
            chars = len(step.content) + len(str(step.sources))
            writes.append(_QUEUE_STEP(self._queued(step.version, chars)))
        tx.commit_together([*writes, *others], lock=lock)
        relisted = self._read_version is None or bool(step and step.kind.is_status)
        sessions.announce(tx, workspace_id, self.session, relisted=relisted)
        if step and step.states_a_finding:
            tx.announce(Change(workspace_id, "finding", self.session.id, self.session.private_to))

    def _queued(self, version: int, chars: int) -> JsonObject:
        key = {"workspace_id": self.caller.workspace_id, "session_id": self.session.id}
        return key | {"version": version, "chars": chars}

    def _session_writes(self) -> list[Bound]:
        session, workspace_id = self.session, self.caller.workspace_id
        if self._read_version is None:
            title = _QUEUE_TITLE(self._queued(0, len(session.title)))
            return [_INSERT_SESSION(sessions.to_row(workspace_id, session)), title]
        session.version = max(session.version, self._read_version + 1)
        row = {name: getattr(session, name) for name in (*_MUTABLE, "id", "version")}
        row["branches"] = list(session.branches.values())
        return [
            _UPDATE_SESSION(row | {"workspace_id": workspace_id, "expected": self._read_version})
        ]
