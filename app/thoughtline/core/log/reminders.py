"""The sessions that a conversation has left without a finding, and has not been asked about."""

import dataclasses
from collections.abc import Sequence

import sqlalchemy as sa

from thoughtline.core.log import chains, told
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, reads, tables, writes
from thoughtline.models import Caller, JsonObject, Kind, now

MOST_ASKED_ABOUT = 3

# It stands in for a session in `told`, so that compaction, which forgets by session, keeps these.
_REMINDERS = "(reminders)"
_LAST_FINDING = "last finding"
_CHAINS, _STEPS, _TOLD = tables.chains.c, tables.steps.c, tables.told.c


@reads
def due(tx: Tx, caller: Caller) -> list[str]:
    """The sessions' ids, latest first."""
    ours = {"workspace_id": caller.workspace_id, "session_id": _REMINDERS}
    noted = sa.select(_TOLD.item, _TOLD.created_at).filter_by(**ours, reader=caller.chain_holder)
    had = tx.pairs(noted)
    long_ago = now() - chains.CANDIDATE_LIFETIME
    since = max(long_ago, had.get(_LAST_FINDING, long_ago))
    worked_in = sa.select(_CHAINS.session_id).where(
        visible(tables.chains, caller),
        _CHAINS.holder == caller.chain_holder,
        _CHAINS.used_at > since,
        # A conversation that has only read or resumed a session has a chain there too.
        (_CHAINS.total > 0) | _CHAINS.has_started,
    )
    found: list[str] = []
    for session_id in tx.values(worked_in.order_by(_CHAINS.used_at.desc())):
        if session_id not in had and len(found) < MOST_ASKED_ABOUT:
            last = tx.row(_last_thought_or_result(caller, session_id))
            if last and last.kind == Kind.THOUGHT and last.created_at > since:
                found.append(session_id)
    return found


def _last_thought_or_result(caller: Caller, session_id: str) -> sa.Executable:
    is_its_thought = (_STEPS.kind == Kind.THOUGHT) & (_STEPS.author == caller.member)
    return (
        sa.select(_STEPS.kind, _STEPS.created_at)
        .where(visible(tables.steps, caller), _STEPS.session_id == session_id)
        .where(is_its_thought | _STEPS.kind.in_([Kind.FINDING, Kind.OUTCOME]))
        .order_by(_STEPS.version.desc())
        .limit(1)
    )


@writes
def claim(tx: Tx, caller: Caller, session_ids: Sequence[str]) -> list[str]:
    """Those that no other hook has asked about meanwhile."""
    new = told.add(tx, [_row(caller, session_id) for session_id in session_ids])
    return [session_id for session_id in session_ids if session_id in new]


def settle(tx: Tx, caller: Caller) -> None:
    """The conversation has recorded a finding, so it is not asked about its earlier thoughts.

    That finding may be in any session, and a sub-agent's counts for the chat that started it.
    """
    for conversation in filter(None, (caller.conversation, caller.parent_conversation)):
        reader = dataclasses.replace(caller, conversation=conversation)
        for write in told.record([_row(reader, _LAST_FINDING)]):
            tx.run(*write)


def _row(caller: Caller, item: str) -> JsonObject:
    return told.row(caller, _REMINDERS, item) | {"earlier_id": None}
