"""Removes a thought that a guess put in the wrong session, once the caller names the right one.

The log is otherwise append-only, but the caller never meant to write there.
"""

import dataclasses
from datetime import timedelta

import sqlalchemy as sa

from thoughtline.core.derived import reset
from thoughtline.core.log import backlinks, chains, sessions, sketches, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.writing import erasure, titles
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Tx, tables
from thoughtline.models import Caller, JsonObject, Kind, Session, Step, now

WITHDRAWN_WITHIN = timedelta(hours=1)

_KEPT = ("connection", "guess_digest", "guess", "subject_terms", "used_at")
_RESTORED = [name for name in chains.FIELDS if name not in _KEPT]

_guesses = tables.chains.alias("guesses")
GUESSED_SESSION = (
    sa.select(_guesses.c.session_id)
    .where(
        _guesses.c.guess_digest == sa.bindparam("digest"),
        _guesses.c.holder.concat("") == sa.bindparam("holder"),
        _guesses.c.session_id != sa.bindparam("session_id"),
    )
    .limit(1)
    .scalar_subquery()
)
"""Another session that got this call by a guess. `concat` makes plans use `chains_by_guess`."""


def undo_record(target: chains.SessionChain, *, started: bool) -> JsonObject:
    """The state to restore on withdrawal. Call this before the guessed thought is stored."""
    session, chain, _ = target
    before = {name: getattr(chain, name) for name in _RESTORED}
    return {"chain": before, "branches": len(session.branches), "started": started}


def withdraw(tx: Tx, caller: Caller, session_id: str) -> list[str]:
    """Returns warnings for the caller."""
    tx.require_lock(sessions.lock(caller, session_id))
    session, chain, _ = chains.in_session(tx, caller, session_id)
    undo, was_last_call = chain.guess or {}, chain.digest == chain.guess_digest
    chain.guess = chain.guess_digest = None
    step = steps.by_id(tx, caller, undo.get("step_id", ""))
    if step is None or step.session_id != session.id or now() - step.created_at > WITHDRAWN_WITHIN:
        tx.run(*chains.write(caller, session, chain))
        return []
    if _is_referred_to(tx, caller, session, step):
        tx.run(*chains.write(caller, session, chain))
        return [
            f"The guessed copy stays in session {session_id}, where later work refers to it. "
            f"To take out its text, call redact with step_id {step.id}."
        ]

    if undo["started"] and session.version == step.version:
        erasure.begin(tx, caller.workspace_id, [session])
    else:
        if was_last_call:
            chain = dataclasses.replace(chain, **undo["chain"])
        writer = LogWriter(tx, caller, session)
        take_out(tx, caller, session, step)
        exports = tables.exports.delete().where(tables.exports.c.created_at >= step.created_at)
        tx.run(exports.filter_by(workspace_id=caller.workspace_id, session_id=session.id))
        opened_it = list(session.branches).index(step.branch) == undo["branches"]
        if opened_it and was_last_call and not session.branches[step.branch].length:
            del session.branches[step.branch]
        writer.commit(chains.write(caller, session, chain))
    return [f"The guessed copy in session {session_id} was withdrawn."]


def _is_referred_to(tx: Tx, caller: Caller, session: Session, step: Step) -> bool:
    forked = any(step.id == b.origin_id for b in session.side_branches)
    closed = session.status != "active" or session.branches[step.branch].status != "open"
    if forked or closed or step.superseded_by:
        return True
    handoffs = tables.handoffs.c
    children = sa.exists().where(visible(tables.steps, caller), tables.steps.c.basis_id == step.id)
    handed_off = sa.exists().where(
        visible(tables.handoffs, caller),
        handoffs.session_id == session.id,
        handoffs.version >= step.version,
    )
    return bool(tx.value(sa.select(sa.or_(children, handed_off))))


def take_out(tx: Tx, caller: Caller, session: Session, step: Step) -> None:
    """Removes a step that nothing refers to. A `LogWriter` must then commit the locked session."""
    table = tables.steps
    ours = visible(table, caller), table.c.session_id == session.id
    tx.run(table.delete().where(*ours, table.c.version == step.version))
    later = table.c.branch == step.branch, table.c.position > step.position
    tx.run(table.update().where(*ours, *later).values(position=table.c.position - 1))
    if rests_on_fork := step.position == 1 and session.branches[step.branch].origin_id:
        first = table.c.branch == step.branch, table.c.position == 1, table.c.basis_id.is_(None)
        tx.run(table.update().where(*ours, *first).values(basis_id=rests_on_fork))
    if step.supersedes_id or step.resolves_id or rests_on_fork:
        backlinks.store_all(tx, caller, session)
    reset.reset(tx, caller.workspace_id, [session], [step])

    session.step_count -= 1
    session.thought_count -= step.kind is Kind.THOUGHT
    branch, last = session.branches[step.branch], steps.last_on(tx, caller, session, step.branch)
    branch.length -= 1
    branch.last_number = (last.number if last else None) or 0
    titles.revert(tx, caller, session, step)
    sketches.reload(tx, caller, session)
