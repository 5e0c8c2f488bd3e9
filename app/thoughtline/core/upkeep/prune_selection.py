"""Which sessions a prune deletes, and which it keeps although they are old."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import findings
from thoughtline.core.log import history, marks, sessions
from thoughtline.core.log.visibility import visible
from thoughtline.core.views import open_actions
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.models import Caller, Kind, Role, Session, Step, is_imported

SESSIONS_AT_ONCE = 100

_SESSIONS = tables.sessions.c
_IS_NO_HISTORY = history.by_a_member(_SESSIONS.author)


@dataclass(frozen=True, slots=True)
class Criteria:
    before: datetime
    """A session is old if its last step came before this."""
    empty: bool = False
    """Only sessions with no finding."""
    force: bool = False
    """Also those that are still in use."""
    source: str | None = None
    """Only what came from this source, which may then be imported again."""


class Old(NamedTuple):
    """What is shown of an old session. A list of thousands holds no more than this."""

    id: str
    title: str
    author: str
    step_count: int
    updated_at: datetime
    kept_for: str | None
    """Why it stays. None if it is to be deleted."""


@reads
def old_sessions(tx: Tx, caller: Caller, criteria: Criteria) -> list[Old]:
    """Oldest first. Others' private sessions are not among them, and have no say in what stays."""
    query = sa.select(_SESSIONS.id).where(visible(tables.sessions, caller))
    # History is old from the day that it is imported, so age alone takes none of it.
    is_meant = history.from_source(criteria.source) if criteria.source else _IS_NO_HISTORY
    if criteria.source and caller.role is not Role.ADMIN:
        query = query.filter_by(owner=caller.member)
    ids = tx.values(query.where(is_meant, _SESSIONS.updated_at < criteria.before))
    found: dict[str, Old] = {}
    for start in range(0, len(ids), SESSIONS_AT_ONCE):
        batch = sessions.by_ids(tx, caller, ids[start : start + SESSIONS_AT_ONCE]).values()
        found |= {old.id: old for old in among(tx, caller, criteria, list(batch))}
    if found and not criteria.force:
        _keep_originals(tx, caller, found)
    return sorted(found.values(), key=lambda old: (old.updated_at, old.id))


def among(tx: Tx, caller: Caller, criteria: Criteria, listed: Sequence[Session]) -> list[Old]:
    old = [session for session in listed if session.updated_at < criteria.before]
    if criteria.empty:
        logs = findings.logs(tx, caller, old, with_dead_ends=True)
        old = tx.in_thread(lambda: [s for s in old if not _has_a_finding(s, logs[s.id])])
    uses = {} if criteria.force else _uses(tx, caller, old, criteria.before)
    return [Old(s.id, s.title, s.author, s.step_count, s.updated_at, uses.get(s.id)) for s in old]


def _has_a_finding(session: Session, log: Sequence[Step]) -> bool:
    """A reopened session had a finding once, and a member has seen one in a confirmed session."""
    was_finalized = any(step.kind.is_status for step in log)
    is_confirmed = session.mark is not None and session.mark.kind == "confirmed"
    each = findings.of_each_problem(session, log)
    # A chain that ends on a plan has no excerpt, but may well hold the answer.
    is_told = any(f.answer or f.ruled_out or (f.is_concluded and f.latest) for f in each)
    return was_finalized or is_confirmed or is_told


def _uses(tx: Tx, caller: Caller, old: Sequence[Session], since: datetime) -> dict[str, str]:
    """How each session is still in use, by its id."""
    ids = [session.id for session in old]

    def having(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> list[str]:
        query = sa.select(table.c.session_id).where(visible(table, caller), *conditions)
        return tx.values(query.where(one_of(table.c.session_id, ids)))

    chains, handoffs, entries = tables.chains, tables.handoffs, tables.knowledge
    cited = sa.select(entries.c.step_id).filter_by(workspace_id=caller.workspace_id)
    cited = cited.where(entries.c.latest, ~entries.c.deleted)
    author = tables.steps.c.author
    # A chat brings only thoughts, and they are its member's.
    is_not_of_a_chat = (author != _SESSIONS.author) | (tables.steps.c.kind != Kind.THOUGHT)
    is_added = history.by_a_member(author) & is_not_of_a_chat
    marked = {session.id: session.mark for session in old if session.source and session.mark}
    its = _SESSIONS.workspace_id == caller.workspace_id, _SESSIONS.id == tables.steps.c.session_id
    by_use = {
        "has a member's steps": having(
            tables.steps, *its, is_added, _SESSIONS.collection.is_not(None)
        ),
        "has a member's mark": [key for key, m in marked.items() if not is_imported(m.author)],
        "recently marked": [s.id for s in old if s.mark and s.mark.created_at >= since],
        "recently resumed": having(chains, chains.c.was_resumed, chains.c.used_at >= since),
        "recently handed off": having(handoffs, handoffs.c.created_at >= since),
        "cited by knowledge": having(tables.steps, tables.steps.c.id.in_(cited)),
        "has open next actions": list(open_actions.counts(tx, caller, old)),
    }
    return {session_id: use for use, session_ids in by_use.items() for session_id in session_ids}


def _keep_originals(tx: Tx, caller: Caller, found: dict[str, Old]) -> None:
    """Recall answers for a duplicate with its original, so that stays while the duplicate does."""
    marked = sa.select(_SESSIONS.id, _SESSIONS.mark).where(visible(tables.sessions, caller))
    by_id = tx.pairs(marked.where(marks.IS_MARKED))
    staying = [each for each in by_id if each not in found or found[each].kept_for]
    while staying:
        original = found.get(by_id.get(staying.pop(), {}).get("duplicate_of"))
        if original and not original.kept_for:
            found[original.id] = original._replace(kept_for="the original of a duplicate")
            staying.append(original.id)
