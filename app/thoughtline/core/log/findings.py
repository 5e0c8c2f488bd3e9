"""What a session found: its problem, its answer, and what it ruled out.

A finding is derived from the log whenever it is needed, so a caller gets one with no extra effort.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from thoughtline.core import conclusions, subjects
from thoughtline.core.log import standing, steps, visibility
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.models import MAIN, Caller, Kind, Session, Step

# Of a long session, only its two ends and its landmarks are read.
FIRST_STEPS = 12
LAST_STEPS = 20
LANDMARK_THOUGHTS = 400
CHARS_PER_STEP = 2_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    session: Session
    steps: list[Step]
    """The thoughts and notes that still stand, in order of writing. Their content may be cut."""
    problem: Step | None
    """The first step that has a subject. Without one, the title is all there is."""
    answer: Step | None
    outcome: Step | None
    """The entry that finalized the session, even if it says nothing."""
    ruled_out: list[Step]
    """The markers of abandoned branches, then the thoughts that rule something out."""
    reopened: Step | None
    """The entry that reopened the session, until it concludes again."""
    conclusion: Step | None
    """The outcome, or else the thought that ended the chain."""
    is_concluded: bool
    """The session is finalized, or its last thought ended its chain."""
    title: str
    """The session's title, or for a later problem of the same session, that problem."""
    has_other_problems: bool

    @property
    def answer_text(self) -> str:
        return (_summary(self.answer) or self.answer.content) if self.answer else ""

    @property
    def latest(self) -> Step | None:
        """How far the work has got: its last step that says something beyond the problem."""
        later = (step for step in reversed(self.steps) if step is not self.problem)
        return next((step for step in later if subjects.statement(step.content)), None)


def derive(session: Session, log: Sequence[Step], *, at_version: int | None = None) -> Finding:
    """`log` is in order of writing. If it holds several problems, `at_version` chooses one.

    By default it is the first, which the title names, and the session as a whole is concluded
    or not.
    """
    log = _with_edits_in_place(log)
    by_id = {step.id: step for step in log}
    parts = _by_problem(log)
    begun = (part for part in reversed(parts[1:]) if part[0].version <= (at_version or 0))
    part = next(begun, parts[0])
    written = _written(session, part)
    problem = _problem(session, part, by_id)
    outcome = by_id.get(session.outcome_id or "")
    ending = _ending(session, log if at_version is None else part)
    is_concluded = session.status == "finalized" or bool(_if_a_thought(ending))
    # An outcome is written last, so it answers the last problem.
    answer = outcome if outcome and outcome.content.strip() and part is parts[-1] else None
    answer = answer or _answer(_not_reopened(written, part), problem)
    answer = answer or (_answer(written, problem) if is_concluded else None)
    markers = {branch.marker_id for branch in session.side_branches}
    abandoned = [step for step in part if step.kind is Kind.ABANDON and step.id in markers]
    others = (s for s in written if s.kind is Kind.THOUGHT and s is not problem and s is not answer)
    is_later = part is not parts[0]
    return Finding(
        session=session,
        steps=written,
        problem=problem,
        answer=answer,
        outcome=outcome,
        ruled_out=abandoned + [step for step in others if conclusions.rules_out(step.content)],
        reopened=None if is_concluded else ending,
        conclusion=(outcome if part is parts[-1] else None) or _if_a_thought(ending),
        is_concluded=is_concluded,
        title=subjects.title(part[0].content) if is_later else session.title,
        has_other_problems=len(parts) > 1,
    )


def of_each_problem(session: Session, log: Sequence[Step]) -> list[Finding]:
    parts = _by_problem(_with_edits_in_place(log))
    return [derive(session, part, at_version=session.version) for part in parts]


def _with_edits_in_place(log: Sequence[Step]) -> list[Step]:
    """An edit counts as written when its original was, so mending a typo changes no answer."""
    placed: dict[str | None, Step] = {}
    for step in log:
        # An original that was not read is from the middle of a long session.
        original = placed.get(step.supersedes_id)
        version = original.version if original else FIRST_STEPS
        placed[step.id] = replace(step, version=version) if step.is_edit else step
    return sorted(placed.values(), key=lambda step: step.version)


def _if_a_thought(step: Step | None) -> Step | None:
    return step if step and step.kind is Kind.THOUGHT else None


def _written(session: Session, log: Iterable[Step]) -> list[Step]:
    """A provocation is the server's own question, and so no part of a finding."""
    return standing.among(session, (s for s in log if s.kind.has_number and not s.is_provocation))


def _not_reopened(written: list[Step], part: list[Step]) -> list[Step]:
    """A reopening puts the earlier conclusions in doubt. A decision stands until superseded."""
    since = max((step.version for step in part if step.kind is Kind.REOPEN), default=0)
    return [step for step in written if step.version > since or step.kind is Kind.DECISION]


def _by_problem(log: Sequence[Step]) -> list[list[Step]]:
    """Splits a log where a thought 1 turns to another problem, as in an old staged history."""
    parts: list[list[Step]] = [[]]
    for step in log:
        is_first = step.kind is Kind.THOUGHT and (step.branch, step.number) == (MAIN, 1)
        is_linked = step.supersedes_id or step.parent_id or "technique" in step.details
        if is_first and not is_linked and _is_new_problem(step, parts[-1]):
            parts.append([])
        parts[-1].append(step)
    return parts


def _is_new_problem(first: Step, before: list[Step]) -> bool:
    """Thought 1 may also begin a new phase, follow a reopening, or be a teammate taking over."""
    if "stage" in first.details:
        return bool(before)
    last = next((s for s in reversed(before) if s.kind in (Kind.THOUGHT, Kind.REOPEN)), None)
    if last is None or last.kind is Kind.REOPEN:
        return False
    if last.author != first.author and not _ends_a_chain(last):
        return False
    said = set(subjects.terms(subjects.statement(first.content)))
    earlier = {term for step in before[:FIRST_STEPS] for term in subjects.terms(step.content)}
    return bool(said and earlier) and said.isdisjoint(earlier)


def _problem(session: Session, part: list[Step], by_id: Mapping[str, Step]) -> Step | None:
    for step in part:
        while step.superseded_by and step.superseded_by in by_id:
            step = by_id[step.superseded_by]
        if _written(session, [step]) and subjects.statement(step.content):
            return step if step.kind.can_state_a_problem else None
    return None


def _answer(written: list[Step], problem: Step | None) -> Step | None:
    latest_first = written[::-1]
    summarised = (step for step in latest_first if _summary(step))
    decisions = (step for step in latest_first if step.kind is Kind.DECISION)
    if stated := next(summarised, None) or next(decisions, None):
        return stated
    end = next((step for step in latest_first if _ends_a_chain(step)), None)
    if end is None:
        return None
    # A chain may end on "That settles it.", or have only asked a question.
    earlier = [step for step in latest_first if step.version <= end.version]
    concluding = (s for s in earlier if s is end or conclusions.concludes(s.content))
    undenied = (step for step in earlier if not conclusions.rules_out(step.content))
    best_first = itertools.chain(concluding, undenied)
    return next((step for step in best_first if _could_answer(step, problem)), None)


def _could_answer(step: Step, problem: Step | None) -> bool:
    if step.kind is not Kind.THOUGHT or conclusions.is_question(step.content):
        return False
    said = subjects.statement(step.content)
    return conclusions.explains(said) if step is problem else bool(said)


def _ending(session: Session, log: Sequence[Step]) -> Step | None:
    """The last thought if it ended its chain, unless a reopening came later: then that."""
    reopening = next((step for step in reversed(log) if step.kind is Kind.REOPEN), None)
    last = next((step for step in _written(session, reversed(log)) if "next" in step.details), None)
    is_later = last and (reopening is None or last.version > reopening.version)
    return last if last and is_later and _ends_a_chain(last) else reopening


def _ends_a_chain(step: Step) -> bool:
    return step.details.get("next") is False


def _summary(step: Step) -> str:
    return step.details.get("summary", "").strip()


def _landmarks() -> sa.Select[*tuple[Any, ...]]:
    step, session = tables.steps.c, tables.sessions.c
    is_early = step.version <= FIRST_STEPS
    is_landmark = sa.or_(
        is_early,
        step.version > session.version - LAST_STEPS,
        *(step.kind == each for each in (Kind.DECISION, Kind.ABANDON, Kind.REOPEN, Kind.OUTCOME)),
        step.supersedes_id.is_not(None),
        (step.number == 1) & (step.branch == MAIN),
        tables.ENDS_A_CHAIN,
        step.has_summary,
    )
    recency = sa.func.row_number().over(
        partition_by=step["session_id", "kind"], order_by=step.version.desc()
    )
    found = (
        sa.select(*steps.clipped(CHARS_PER_STEP), recency.label("recency"))
        .join(tables.sessions)
        .where(visibility.visible(tables.steps), one_of(step.session_id, "ids"), is_landmark)
        .subquery()
    )
    most = sa.case((found.c.kind == Kind.THOUGHT, LANDMARK_THOUGHTS), else_=LAST_STEPS)
    is_kept = (found.c.version <= FIRST_STEPS) | (found.c.recency <= most)
    return sa.select(found).where(is_kept).order_by(found.c.version)


_LANDMARKS = _landmarks()


def logs(tx: Tx, caller: Caller, wanted: Iterable[Session]) -> dict[str, list[Step]]:
    """As much of each session's log as `derive` needs, by session id, in one query."""
    found = defaultdict(list)
    params = visibility.params(caller) | {"ids": [session.id for session in wanted]}
    for step in map(steps.from_row, tx.compiled_rows(_LANDMARKS, params) if params["ids"] else ()):
        found[step.session_id].append(step)
    return found


def of_outcome(session: Session, log: Sequence[Step]) -> Finding:
    """For showing beside the session's outcome, if it has one: the problem that this answers."""
    return derive(session, log, at_version=session.version if session.outcome_id else None)


def load(tx: Tx, caller: Caller, wanted: Sequence[Session]) -> dict[str, Finding]:
    """By session id."""
    found = logs(tx, caller, wanted)
    return tx.in_thread(
        lambda: {session.id: derive(session, found[session.id]) for session in wanted}
    )


of_sessions = reads(load)
