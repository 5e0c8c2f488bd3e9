"""Spots a session that only repeats what recall told it, so that one answer is not told as many."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import subjects
from thoughtline.core.findings import repetition
from thoughtline.core.findings.finding import Finding, statement
from thoughtline.core.log import sessions, steps, visibility
from thoughtline.core.log.told import NO_SESSION
from thoughtline.db import Tx, one_of, tables
from thoughtline.models import Caller, Session, Step

ANSWER_CHARS = 3_000

_TOLD, _CHAINS = tables.told.c, tables.chains.c
_SESSIONS, _STEPS = tables.sessions.c, tables.steps.c
_WHAT = sa.select(*_TOLD["workspace_id", "earlier_id", "answer_id"])
_BY_REPLIES = _WHAT.add_columns(_TOLD.session_id, _TOLD.is_sure).where(
    visibility.visible(tables.told), one_of(_TOLD.session_id, "ids")
)
# `DISTINCT` has the few chains found first, and not every row that hooks have told.
_HOLDERS = (
    sa.select(*_CHAINS["session_id", "holder", "used_at"])
    .where(visibility.visible(tables.chains), one_of(_CHAINS.session_id, "ids"))
    .distinct()
    .subquery()
).c
# A hook tells a conversation, which may then work on anything, so for a session it is never sure.
_BY_HOOKS = _WHAT.add_columns(_HOLDERS.session_id, sa.false()).where(
    visibility.visible(tables.told),
    _TOLD.session_id == NO_SESSION,
    _TOLD.reader == _HOLDERS.holder,
    _TOLD.created_at <= _HOLDERS.used_at,
)
_TELLINGS = sa.union_all(_BY_REPLIES, _BY_HOOKS).subquery().c
_HEARD = (
    sa.select(*sessions.COLUMNS, *steps.clipped(ANSWER_CHARS), *_TELLINGS["session_id", "is_sure"])
    .select_from(tables.steps.join(tables.sessions))
    .where(
        _STEPS.workspace_id == _TELLINGS.workspace_id,
        _STEPS.session_id == _TELLINGS.earlier_id,
        _STEPS.id == _TELLINGS.answer_id,
    )
    .order_by(_SESSIONS.created_at)
)


class Heard(NamedTuple):
    original: Session
    answer: str
    """As it was told, even if its session has moved on since."""
    is_sure: bool


def heard(tx: Tx, caller: Caller, session_ids: Iterable[str]) -> dict[str, list[Heard]]:
    """The answers that each session was told, the oldest session's first."""
    found = defaultdict(list)
    params = visibility.params(caller) | {"ids": list(session_ids)}
    for *row, session_id, is_sure in tx.compiled_rows(_HEARD, params) if params["ids"] else ():
        step = steps.from_row(row[len(sessions.COLUMNS) :])
        answer = statement(step) or step.content
        found[session_id].append(Heard(sessions.from_row(row), answer, is_sure))
    return found


def traced(finding: Finding, told: Sequence[Heard]) -> Finding:
    """With its original, if it has one, and with the mark that applies to its answer.

    That is the original's warning if it repeats that, and never an earlier answer's confirmation.
    """
    session, mark, answer = finding.session, finding.session.mark, finding.answer
    if mark and mark.kind == "confirmed" and answer and not mark.confirms(answer.created_at):
        session = replace(session, mark=None)
    if answer is None:
        sure = (each.original for each in told if each.is_sure and not finding.latest)
        return replace(finding, original=next(sure, None))
    if finding.own_basis == "checked":
        return replace(finding, session=session)
    original = next((each.original for each in told if _repeats(finding, answer, each)), None)
    if original and original.mark and original.mark.is_warning and not session.mark:
        reason = f"It repeats session {original.id}, which has this mark. {original.mark.reason}"
        session = replace(session, mark=replace(original.mark, reason=reason.strip()))
    return replace(finding, session=session, original=original)


def _repeats(finding: Finding, answer: Step, told: Heard) -> bool:
    if told.original.created_at >= finding.session.created_at:
        return False
    asked = " ".join(
        [subjects.statement(finding.problem_text), told.original.title, told.original.id]
    )
    # An excerpt leaves out what its thought rules out, which may be the very answer that was told.
    own = statement(answer) or answer.content
    said = "\n\n".join([own, finding.later.text if finding.later else ""])
    return repetition.repeats(said, told.answer, asked)
