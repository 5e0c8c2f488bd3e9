"""Finds the step that an id or a label means.

A caller numbers its thoughts, so `main:3` may repeat. An ordinal tells such steps apart, in order
of writing: `main:3.1` and `main:3.2`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import links, text
from thoughtline.core.log import actions, chains, private_work, sessions, steps
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.errors import Ambiguous, InvalidReference
from thoughtline.models import Caller, Session, Step

MOST_NAMED = 5
QUOTED_CHARS = 60

_STEPS = tables.steps.c


class Candidate(NamedTuple):
    step: Step
    """Its content is cut."""
    ordinal: int

    def __str__(self) -> str:
        label = f"{text.line(self.step.branch, 60)}:{self.step.number}.{self.ordinal}"
        return f"{label} ({self.step.kind.replace('_', ' ')} by {self.step.author})"


def resolve(
    tx: Tx,
    caller: Caller,
    session: Session,
    reference: str,
    argument: str,
    warnings: list[str] | None,
) -> Step:
    """A shared label gives its latest step and adds to `warnings`. With None, it is refused."""
    step = steps.find(tx, caller, session, reference)
    if step is None or step.kind.is_status:
        raise InvalidReference(
            f"{argument} {text.quoted(reference)} is not a step of this session. "
            "Give an id from read_session, or a label such as main:5."
        )
    if warnings is not None:
        warnings += doubts(tx, caller, session, reference)
    elif found := _candidates(tx, caller, session, reference):
        choices = (f"{each}: {text.quoted(each.step.content, QUOTED_CHARS)}" for each in found)
        raise Ambiguous(
            f"which step is {text.quoted(reference)}? Give one of these labels: "
            f"{'; '.join(choices)}."
        )
    return step


def doubts(tx: Tx, caller: Caller, session: Session, reference: str) -> list[str]:
    return _warnings(reference, _candidates(tx, caller, session, reference))


def among(session: Session, log: Sequence[Step], reference: str) -> tuple[Step | None, list[str]]:
    """Like `steps.find` and `doubts`, in a log that has been read."""
    if (label := steps.parse_label(session, reference)) is None:
        return next((step for step in log if step.id == reference), None), []
    alike = (step for step in log if (step.branch, step.number) == (label.branch, label.number))
    found = [Candidate(step, ordinal) for ordinal, step in enumerate(alike, 1)]
    found = [each for each in found if label.ordinal in (None, each.ordinal)][-MOST_NAMED:]
    return found[-1].step if found else None, _warnings(reference, _in_doubt(found))


def _warnings(reference: str, found: list[Candidate]) -> list[str]:
    """They quote no step, because they may be stored with a retry key."""
    if not found:
        return []
    *others, latest = map(str, found)
    return [
        f"{text.quoted(reference)} was taken as {latest}. It could also mean {', '.join(others)}."
    ]


def _candidates(tx: Tx, caller: Caller, session: Session, reference: str) -> list[Candidate]:
    label = steps.parse_label(session, reference)
    if label is None or label.ordinal:
        return []
    ordinal = sa.func.row_number().over(order_by=_STEPS.version)
    query = sa.select(*steps.clipped(QUOTED_CHARS + 1), ordinal).order_by(_STEPS.version.desc())
    query = query.where(steps.OF_SESSION).filter_by(branch=label.branch, number=label.number)
    rows = tx.rows(query.limit(MOST_NAMED), sessions.key(caller, session.id))
    return _in_doubt([Candidate(steps.from_row(row), row[-1]) for row in reversed(rows)])


def _in_doubt(found: list[Candidate]) -> list[Candidate]:
    """Empty if there is no doubt. A step whose revision kept its label causes none."""
    named = {each.step.id for each in found}
    current = [each for each in found if each.step.superseded_by not in named]
    return current if len(current) > 1 else []


@reads
def ordinals(tx: Tx, caller: Caller, shown: Iterable[Step]) -> dict[str, int]:
    """By step id, for those of `shown` that share their labels."""
    numbered = [step for step in shown if step.number is not None]
    if not numbered:
        return {}
    label = _STEPS["session_id", "branch", "number"]
    alike = sa.select(
        _STEPS.id,
        sa.func.row_number().over(partition_by=label, order_by=_STEPS.version).label("ordinal"),
        sa.func.count().over(partition_by=label).label("sharers"),
    ).where(
        visible(tables.steps, caller),
        one_of(_STEPS.session_id, {step.session_id for step in numbered}),
        one_of(_STEPS.number, {step.number for step in numbered}),
    )
    found = alike.subquery().c
    is_shown = one_of(found.id, [step.id for step in numbered])
    return tx.pairs(sa.select(found.id, found.ordinal).where(found.sharers > 1, is_shown))


def resolve_anywhere(
    tx: Tx,
    caller: Caller,
    reference: str,
    session_id: str | None,
    argument: str,
    warnings: list[str] | None,
) -> Step:
    """An id is found anywhere in the workspace, and a label in the caller's latest session.

    `warnings` is as in `labels.resolve`.
    """
    reference = reference.removeprefix(links.STEP_SCHEME)
    if session_id:
        session = sessions.resolve(tx, caller, session_id)
        return resolve(tx, caller, session, reference, argument, warnings)
    if step := steps.by_id(tx, caller, reference):
        return step
    if steps.LABEL.fullmatch(reference):
        target, kept_out = private_work.latest(caller, chains.candidates(tx, caller)[0])
        if warnings is not None:
            warnings += kept_out
        if target := target or chains.last_used(tx, caller):
            return resolve(tx, caller, target.session, reference, argument, warnings)
    raise InvalidReference(
        f"{argument} {text.quoted(reference)} is not a step of this workspace. "
        "Give an id from search_thoughts, or a label such as main:5."
    )


find_step = reads(resolve_anywhere)


@reads
def step_or_action(tx: Tx, caller: Caller, reference: str, session_id: str) -> Step:
    """Also finds a next action of the session's outcome. A shared label is refused."""
    action = actions.in_outcome(tx, caller, reference)
    if action and action.session_id == session_id:
        return action
    return resolve_anywhere(tx, caller, reference, session_id, "the step", None)
