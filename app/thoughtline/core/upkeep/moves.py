"""Moves a misfiled step to the end of another session. It keeps its id, author and time."""

import dataclasses
from typing import NamedTuple, cast

import sqlalchemy as sa

from thoughtline.core import findings, text
from thoughtline.core.accounts import audit
from thoughtline.core.log import chains, labels, outcomes, retries, sessions, sketches, steps
from thoughtline.core.upkeep import traces
from thoughtline.core.writing import withdrawal
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Tx, one_of, tables, writes
from thoughtline.errors import Conflict, Forbidden, InvalidInput
from thoughtline.models import MAIN, Caller, Details, Kind, Role, Session, Step

_STEPS = tables.steps.c
# These name other steps and branches of the session that the step leaves.
_LEFT_BEHIND = ("revises", "branch_from", "branch_id", "assumption_id", "is_edit", "is_aside")


class Moved(NamedTuple):
    step: Step
    warnings: list[str]


def may_move(caller: Caller, session: Session, step: Step) -> bool:
    return caller.role is Role.ADMIN or caller.member in (step.author, session.owner)


@writes
def move(tx: Tx, caller: Caller, session_id: str, reference: str, target_id: str) -> Moved:
    """`reference` is a step's id or label. With an id, a retry finds that the step has moved."""
    caller.require(Role.WRITER)
    traces.lock(tx, caller.workspace_id)
    # In order of id, so that two moves in opposite directions cannot deadlock.
    for each in sorted({session_id, target_id}):
        tx.rows(*sessions.lock(caller, each))
    source, target = (sessions.resolve(tx, caller, each) for each in (session_id, target_id))
    if source.id == target.id:
        raise InvalidInput("the step is in that session already. Choose another.")
    if (moved := steps.by_id(tx, caller, reference)) and moved.session_id == target.id:
        return Moved(moved, ["The step had been moved already."])
    warnings: list[str] = []
    step = labels.resolve(tx, caller, source, reference, "step_id", warnings)
    _check(tx, caller, source, step, target)

    leaving = LogWriter(tx, caller, source)
    withdrawal.take_out(tx, caller, source, step)
    leaving.commit()
    # A later redaction of the step would look for these only in its new session.
    retries.forget_digests(tx, caller.workspace_id, source, {step.version})
    chains.forget_digests(tx, caller.workspace_id, source.id)
    arriving = LogWriter(tx, caller, target)
    there = findings.load_last(tx, caller, [target])[target.id]
    moved = arriving.adopt(_detached(step))
    if moved.states_a_finding and there.answer and there.is_concluded:
        moved.details["is_aside"] = True
        warnings.append("That session keeps its answer. To change it, call record_finding.")
    elif moved.states_a_finding and there.answer:
        warnings.append(f"This may take the place of that session's answer, {there.answer.label}.")
    if moved.kind is Kind.THOUGHT:
        sketches.remember(target, moved, sketches.words(moved.content))
    arriving.commit()

    # Each event names one session, because the other may be private.
    audit.record_on(tx, caller, "step.move_out", source, step.id)
    audit.record_on(tx, caller, "step.move_in", target, step.id)
    if step.parent_id or step.supersedes_id or step.resolves_id:
        warnings.append("The step no longer follows, revises or resolves the steps that it left.")
    if source.private_to and not target.private_to:
        warnings.append("The step has left a private session, and teammates can now read it.")
    if target.private_to:
        warnings += traces.remove(tx, caller)
    return Moved(moved, warnings)


def _check(tx: Tx, caller: Caller, source: Session, step: Step, target: Session) -> None:
    if not may_move(caller, source, step):
        raise Forbidden("only its author, the session's creator or an admin can move a step.")
    if target.private_to and not source.private_to and step.author != caller.member:
        raise Forbidden(f"only {text.quoted(step.author)} can move this step to a private session.")
    sessions.require_active(source)
    sessions.require_active(target)
    if not step.kind.has_number:
        raise InvalidInput("only a thought or a note can be moved, and this step closes a branch.")
    if dependants := _dependants(tx, caller, source, step):
        raise Conflict(
            f"{text.listed(dependants)} in its session would be left without this step, so it "
            "stays. Move the later steps first, or add a note to the other session."
        )


def _dependants(tx: Tx, caller: Caller, session: Session, step: Step) -> list[str]:
    """The branches that fork from a step, and the steps that link to it or cite it."""
    links = sa.or_(*(_STEPS[n] == step.id for n in ("parent_id", "supersedes_id", "resolves_id")))
    links |= one_of(_STEPS.id, steps.aimed_at(tx, caller, step))
    query = steps.IN_SESSION.where(links | (_STEPS.kind == Kind.OUTCOME)).order_by(_STEPS.version)
    names = [f"branch {each.name}" for each in session.side_branches if each.origin_id == step.id]
    for later in steps.fetch(tx, query, sessions.key(caller, session.id)):
        if (completion := outcomes.completion_of(later)) is None:
            names.append(later.label)
        elif step.id in completion.evidence_step_ids:
            names.append("an earlier outcome")
    return names


def _detached(step: Step) -> Step:
    details = {name: value for name, value in step.details.items() if name not in _LEFT_BEHIND}
    if details.get("next") and "stage" not in details:
        # A thought from the middle of a chain must not reopen a chain that has ended.
        del details["next"]
    return dataclasses.replace(
        step,
        version=0,
        branch=MAIN,
        number=None,
        parent_id=None,
        supersedes_id=None,
        resolves_id=None,
        outdated_by=None,
        details=cast(Details, details),
    )
