"""Opening and closing branches."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from thoughtline.core import subjects, text
from thoughtline.core.log import branches, chains, labels, private_work, sessions, steps
from thoughtline.core.log.chains import Chain, SessionChain
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Tx, appends
from thoughtline.errors import Conflict, InvalidInput, UnknownBranch
from thoughtline.models import MAIN, Branch, Caller, Kind, Position, Session, now

# A session used this recently may belong to another chat that shares the caller's token.
CONCURRENT_WITHIN = timedelta(minutes=10)


@dataclass(frozen=True, slots=True)
class BranchResult:
    session: Session
    branch: Branch
    position: Position
    warnings: list[str]


@appends
def fork(
    tx: Tx, caller: Caller, name: str, *, session_id: str | None = None, origin: str | None = None
) -> BranchResult:
    """Open a branch at `origin` or at the end of the caller's own, and move the caller to it."""
    target, warnings = _find_session(tx, caller, session_id)
    if target:
        session, chain, _ = target
    else:
        chain = Chain(has_started=True)
        session, warnings = private_work.new_session(tx, caller, [], subjects.title(name))
    writer = LogWriter(tx, caller, session, is_new=target is None)
    if name == MAIN:
        sessions.require_active(session)
        warnings.append("Every session has main already, so you were moved to it.")
    elif name in session.branches:
        raise Conflict(
            f"branch {text.quoted(name)} already exists, and is {session.branches[name].status}. "
            "Choose another name, or send it as track to write there."
        )
    elif origin:
        label = f"{chain.track}:{origin}" if origin.isdigit() else origin
        step = labels.resolve(tx, caller, session, label, "fromStep", warnings)
        writer.open_branch(name, step.branch, step)
    else:
        writer.open_branch(name, chain.track, steps.last_on(tx, caller, session, chain.track))
    position = branches.position_on(session, name)
    chain.move_to(position, fresh=True)
    writer.commit(chains.save(caller, session, chain))
    return BranchResult(session, session.branches[name], position, warnings)


@appends
def close(
    tx: Tx,
    caller: Caller,
    name: str,
    *,
    session_id: str | None = None,
    conclusion: str = "",
    abandon: bool = False,
) -> BranchResult:
    """Leave a marker on the parent branch, and move the caller there."""
    target, warnings = _find_session(tx, caller, session_id, having=name)
    if target is None:
        raise UnknownBranch(
            f"you have no recent session, so there is no branch {text.quoted(name)}. "
            "Send the sessionId of the session that has it."
        )
    session, chain, _ = target
    branch = _closable(session, name)
    position = branches.position_on(session, branches.lineage(session, name)[1])
    writer = LogWriter(tx, caller, session)
    writer.append(
        Kind.ABANDON if abandon else Kind.MERGE,
        conclusion,
        branch=position.branch,
        details={"branch": name, "steps": branch.length},
    )
    children = [b.name for b in session.side_branches if b.parent == name and b.status == "open"]
    if children:
        warnings.append(f"Branches forked from it are still open: {text.listed(children)}.")
    if abandon and not conclusion.strip():
        warnings.append("With no conclusion, teammates cannot see why this was a dead end.")
    # Back on a branch that has no thoughts yet, thought 1 must not start a new session.
    chain.move_to(position, fresh=position.number == 1)
    writer.commit(chains.save(caller, session, chain))
    return BranchResult(session, branch, position, warnings)


def _closable(session: Session, name: str) -> Branch:
    sessions.require_active(session)
    branch = branches.require(session, name)
    if name == MAIN:
        raise InvalidInput("main has no parent to merge into. To end it, call finalize_session.")
    if branch.status != "open":
        raise Conflict(
            f"branch {text.quoted(name)} is already {branch.status}. "
            "To reopen it, write a thought with it as track."
        )
    return branch


def _find_session(
    tx: Tx, caller: Caller, session_id: str | None, *, having: str | None = None
) -> tuple[SessionChain | None, list[str]]:
    """The named session, or else the caller's latest, preferring one with branch `having` open."""
    if session_id:
        return chains.in_session(tx, caller, session_id), []
    recent, _ = chains.candidates(tx, caller)
    latest = chains.latest_of(recent, chains.client_key(caller))
    if having and latest:
        has_it = [latest] if having in latest.session.branches else []
        open_in = [target for target in recent if having in target.session.open_branches]
        recent = [target for target in recent if target in (*has_it, *open_in)] or recent
    return latest_session(caller, recent, branch=having)


def latest_session(
    caller: Caller, recent: Sequence[SessionChain], *, branch: str | None = None
) -> tuple[SessionChain | None, list[str]]:
    """The session for a write with no `sessionId`, and a warning if it could have meant another."""
    chosen, warnings = private_work.latest(caller, recent, branch=branch)
    if chosen is None or warnings:
        return chosen, warnings
    others = [
        target.session.id
        for target in recent
        if target is not chosen
        and not target.chain.finished
        and target.chain.connection == chosen.chain.connection
        and now() - target.chain.used_at < CONCURRENT_WITHIN
    ]
    if not others:
        return chosen, []
    return chosen, [
        f"No sessionId: used your latest session, {text.quoted(chosen.session.title, 40)}. "
        f"Also in use: {', '.join(others[:3])}."
    ]
