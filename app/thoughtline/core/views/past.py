"""Sessions as they stood at an earlier moment.

A log is only appended to, so its past is its beginning. Marks and assignees are changed in place,
so theirs comes from the audit record. Redaction and privacy apply to the past too.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast

import sqlalchemy as sa

from thoughtline.core import findings, subjects
from thoughtline.core.accounts import audit
from thoughtline.core.findings.derivation import FIRST_STEPS
from thoughtline.core.log import backlinks, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.writing import placement
from thoughtline.db import Tx, one_of, tables
from thoughtline.limits import MAX_FINDING_CHARS
from thoughtline.models import Branch, Caller, Kind, Mark, MarkKind, Session, Step, Transcript

MOST_OF_A_KIND = 1_000

_STEPS = tables.steps.c


def rewound(session: Session, log: list[Step], branches: dict[str, Branch]) -> Transcript:
    """The session when `log` was all of it. The steps' backlinks are set to match."""
    status = next((step for step in reversed(log) if step.kind.is_status), None)
    outcome = status if status and status.kind is Kind.OUTCOME else None
    then = replace(
        session,
        status="finalized" if outcome else "active",
        outcome_id=outcome.id if outcome else None,
        version=log[-1].version if log else 0,
        step_count=sum(not step.kind.is_status for step in log),
        thought_count=sum(step.kind is Kind.THOUGHT for step in log),
        branches=branches,
        updated_at=log[-1].created_at if log else session.created_at,
    )
    backlinks.apply(then, log)
    return Transcript(then, log)


class Moment:
    def __init__(self, tx: Tx, caller: Caller, time: datetime) -> None:
        self._tx, self._caller, self._time = tx, caller, time
        # By the id of a session or an action, oldest first.
        self._events: dict[str, list[audit.Event]] = defaultdict(list)
        changes = "session.mark", "step.assign", "step.take", "step.release"
        events = [e for each in changes for e in audit.of_action(tx, caller.workspace_id, each)]
        for event in sorted(events, key=lambda event: event.id):
            self._events[event.about.step_id or event.about.session_ids[0]].append(event)

    def transcripts(self, wanted: Sequence[Session]) -> list[Transcript]:
        """Of a very long session, each has only the first steps and the latest of each kind."""
        logs: dict[str, list[Step]] = defaultdict(list)
        for step in self._steps(wanted):
            logs[step.session_id].append(step)
        return self._tx.in_thread(lambda: [self._transcript(s, logs[s.id]) for s in wanted])

    def marked(self, session: Session) -> Session:
        """A mark that has been replaced since comes without its reason."""
        before, after = self._split(session.id)
        if not after:
            mark = session.mark if session.mark and session.mark.created_at <= self._time else None
        elif before and (last := before[-1]).about.rest != "none":
            kind = cast(MarkKind, last.about.rest)
            mark = Mark(kind=kind, author=last.actor, created_at=last.created_at)
        else:
            mark = None
        return replace(session, mark=mark)

    def assignee(self, action: Step, log: list[Step]) -> str | None:
        before, after = self._split(action.id)
        if not after:
            return action.assignee
        if after[0].action == "step.take":
            return None
        # A revision keeps the assignee of the action that it replaces.
        for step in reversed(log):
            if not before and step.id == action.supersedes_id:
                action, before = step, self._split(step.id)[0]
        return (before[-1].about.rest.removeprefix("to ") or before[-1].actor) if before else None

    def _split(self, subject_id: str) -> tuple[list[audit.Event], list[audit.Event]]:
        events = self._events.get(subject_id, [])
        count = sum(event.created_at <= self._time for event in events)
        return events[:count], events[count:]

    def _steps(self, wanted: Sequence[Session]) -> list[Step]:
        """With those later steps that may have changed an automatic title."""
        is_past = _STEPS.created_at <= self._time
        is_early = _STEPS.version <= FIRST_STEPS
        may_retitle = is_early | (_STEPS.kind == Kind.FINDING) | _STEPS.supersedes_id.is_not(None)
        recency = sa.func.row_number().over(
            partition_by=[_STEPS.session_id, _STEPS.kind, is_past], order_by=_STEPS.version.desc()
        )
        theirs = one_of(_STEPS.session_id, [session.id for session in wanted])
        found = (
            sa.select(*steps.both_ends(MAX_FINDING_CHARS), recency.label("recency"))
            .where(visible(tables.steps, self._caller), theirs, is_past | may_retitle)
            .subquery()
        )
        is_kept = (found.c.version <= FIRST_STEPS) | (found.c.recency <= MOST_OF_A_KIND)
        return steps.fetch(self._tx, sa.select(found).where(is_kept).order_by(found.c.version))

    def _transcript(self, session: Session, read: list[Step]) -> Transcript:
        log = [step for step in read if step.created_at <= self._time]
        later = [step for step in read if step.created_at > self._time]
        branches = {
            name: replace(branch, status="open", marker_id=None)
            for name, branch in session.branches.items()
        }
        for step in (step for step in log if not step.kind.is_status):
            placement.advance(branches, step)
        then = rewound(self.marked(session), log, branches)
        if any(subjects.title(findings.problem_in(step)) == session.title for step in later):
            finding = findings.derive(then.session, log)
            titling = finding.recorded or finding.problem
            if titling and titling.kind in (Kind.THOUGHT, Kind.FINDING):
                then.session.title = subjects.title(finding.problem_text)
        return then
