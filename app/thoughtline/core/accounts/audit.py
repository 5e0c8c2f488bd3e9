"""The record of who made or revoked a token, and who changed or deleted what."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.db import Tx, one_of, reads
from thoughtline.db.tables import audit
from thoughtline.models import Caller, Role, Session, now

LISTED_CHARS = 1_000


class About(NamedTuple):
    """What an event's subject names, and what else it says."""

    session_ids: list[str]
    step_id: str
    rest: str

    @property
    def entry_id(self) -> str:
        """An outcome's next action is found by its outcome."""
        return re.sub(r"\.[0-9]+$", "", self.step_id)


@dataclass(frozen=True, slots=True)
class Event:
    id: int
    workspace: str
    actor: str
    action: str
    subject: str
    created_at: datetime

    @property
    def about(self) -> About:
        """Takes apart the subject that `record_on` wrote. An import's lists its sessions."""
        if not self.action.startswith(("session.", "step.")):
            return About([], "", self.subject)
        named, _, detail = self.subject.partition(" (")
        step_id, rest = "", detail.removesuffix(")")
        if self.action.startswith("step."):
            step_id, _, rest = rest.partition(" ")
        return About(named.split(), step_id, rest)


def record(
    tx: Tx, caller: Caller, action: str, subject: str, private_to: str | None = None
) -> None:
    """Call this in the action's own transaction, so that neither is stored without the other."""
    where = {"workspace_id": caller.workspace_id, "workspace": caller.workspace}
    event = {"actor": caller.member, "action": action, "subject": subject, "created_at": now()}
    tx.run(audit.insert(), where | event | {"private_to": private_to})


def record_on(tx: Tx, caller: Caller, action: str, session: Session, detail: str = "") -> None:
    """For an action on one session. The event is as private as the session is."""
    subject = f"{session.id} ({detail})" if detail else session.id
    record(tx, caller, action, subject, session.private_to)


def record_on_all(tx: Tx, caller: Caller, action: str, sessions: Sequence[Session]) -> None:
    """One event lists the shared sessions, and each private one has its own."""
    if shared := " ".join(session.id for session in sessions if not session.private_to):
        record(tx, caller, action, text.line(shared, LISTED_CHARS))
    for session in sessions:
        if session.private_to:
            record_on(tx, caller, action, session)


def follow_privacy(tx: Tx, caller: Caller, session: Session) -> None:
    """Hides or shows a session's earlier events, once it has been made private or shared."""
    names_it = sa.func.substr(audit.c.subject + " (", 1, len(session.id) + 2) == f"{session.id} ("
    is_on_a_session = audit.c.action.startswith("session.") | audit.c.action.startswith("step.")
    ours = audit.update().filter_by(workspace_id=caller.workspace_id)
    tx.run(ours.where(is_on_a_session, names_it).values(private_to=session.private_to))


_EVENTS = sa.select(*(audit.c[field.name] for field in fields(Event))).order_by(audit.c.id.desc())
_IS_SHARED = audit.c.private_to.is_(None)


def _seen_by(caller: Caller) -> sa.Select[*tuple[Any, ...]]:
    query = _EVENTS.where(audit.c.workspace_id == caller.workspace_id)
    return query.where(_IS_SHARED | (audit.c.private_to == caller.member))


def of_action(tx: Tx, workspace_id: int, action: str) -> list[Event]:
    """Private events too, so they must not reach a caller."""
    query = _EVENTS.filter_by(workspace_id=workspace_id, action=action)
    return [Event(*row) for row in tx.rows(query)]


def by_subject(tx: Tx, caller: Caller, actions: Collection[str]) -> dict[str, Event]:
    """The latest of these actions on each subject."""
    query = _seen_by(caller).where(one_of(audit.c.action, actions))
    return {row.subject: Event(*row) for row in reversed(tx.rows(query))}


@reads
def latest(tx: Tx, caller: Caller, *, before: int | None = None, limit: int = 100) -> list[Event]:
    caller.require(Role.ADMIN)
    query = _seen_by(caller)
    if before is not None:
        query = query.where(audit.c.id < before)
    return [Event(*row) for row in tx.rows(query.limit(limit))]


@reads
def of_database(tx: Tx, workspace: str | None, limit: int, *, with_private: bool) -> list[Event]:
    """For operators: it reaches every workspace, deleted ones too."""
    query = _EVENTS if workspace is None else _EVENTS.filter_by(workspace=workspace)
    query = query if with_private else query.where(_IS_SHARED)
    return [Event(*row) for row in tx.rows(query.limit(limit))]
