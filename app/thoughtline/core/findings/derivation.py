"""Derives a finding from a log. The newest statement is the answer, whatever its kind."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from thoughtline.core import conclusions, subjects, text
from thoughtline.core.findings import excerpts, repetition
from thoughtline.core.findings.finding import (
    Finding,
    Quote,
    can_state_a_problem,
    problem_in,
    statement,
)
from thoughtline.core.log import standing
from thoughtline.models import MAIN, Kind, Session, Step

# Of a long session, a list reads only the two ends and the landmarks. So that it gives the same
# answer as a brief does, nothing else decides the answer.
FIRST_STEPS = 12
LAST_STEPS = 20


class _Answer(NamedTuple):
    quote: Quote
    as_of: int
    """The version up to which it takes the log into account."""
    earlier: Quote | None = None
    sequel: Quote | None = None
    """What the same chain went on to state."""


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
    # An outcome is written last, so it answers the last problem.
    own_outcome = outcome if part is parts[-1] else None
    ending = _ending(session, log if at_version is None else part)
    ended = ending if ending and ending.kind is not Kind.REOPEN else None
    is_concluded = session.status == "finalized" or bool(ended)
    said = sorted([*written, *filter(None, [own_outcome])], key=lambda step: step.version)
    answer = _answer(_not_reopened(said, part), problem)
    answer = answer or (_answer(said, problem) if is_concluded else None)
    markers = {branch.marker_id for branch in session.side_branches}
    return Finding(
        session=session,
        title=session.title if part is parts[0] else subjects.title(part[0].content),
        steps=written,
        problem=problem,
        answer=answer.quote.step if answer else None,
        answer_text=answer.quote.text if answer else "",
        later=_later(written, answer) if answer else None,
        earlier=answer.earlier if answer else None,
        recorded=_last(s for s in written if s.kind is Kind.FINDING and not s.is_aside),
        abandoned=[step for step in part if step.kind is Kind.ABANDON and step.id in markers],
        outcome=outcome,
        reopened=None if is_concluded else ending,
        conclusion=own_outcome or ended,
        is_concluded=is_concluded,
        has_other_problems=len(parts) > 1,
    )


def of_each_problem(session: Session, log: Sequence[Step]) -> list[Finding]:
    parts = _by_problem(_with_edits_in_place(log))
    return [derive(session, part, at_version=session.version) for part in parts]


def of_outcome(session: Session, log: Sequence[Step]) -> Finding:
    """For showing beside the session's outcome, if it has one: the problem that this answers."""
    return derive(session, log, at_version=session.version if session.outcome_id else None)


def _with_edits_in_place(log: Sequence[Step]) -> list[Step]:
    """An edit counts as written when its original was, so mending a typo changes no answer."""
    placed: dict[str | None, Step] = {}
    for step in log:
        # An original that was not read is from the middle of a long session.
        original = placed.get(step.supersedes_id)
        version = original.version if original else FIRST_STEPS
        placed[step.id] = replace(step, version=version) if step.is_edit else step
    return sorted(placed.values(), key=lambda step: step.version)


def _last(steps: Iterable[Step]) -> Step | None:
    return max(steps, key=lambda step: step.version, default=None)


def _written(session: Session, log: Iterable[Step]) -> list[Step]:
    """A provocation is the server's own question, and so no part of a finding."""
    return standing.among(session, (s for s in log if s.kind.has_number and not s.is_provocation))


def _not_reopened(said: list[Step], part: list[Step]) -> list[Step]:
    """A reopening puts the earlier conclusions in doubt. A decision stands until superseded."""
    since = max((step.version for step in part if step.kind is Kind.REOPEN), default=0)
    return [step for step in said if step.version > since or step.kind is Kind.DECISION]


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
    last = _last(s for s in before if s.kind in (Kind.THOUGHT, Kind.FINDING, Kind.REOPEN))
    if last is None or last.kind is Kind.REOPEN:
        return False
    if last.author != first.author and not _ends_the_work(last):
        return False
    said = set(subjects.terms(subjects.statement(first.content)))
    texts = (each for step in before[:FIRST_STEPS] for each in {step.content, problem_in(step)})
    earlier = {term for each in texts for term in subjects.terms(each)}
    return bool(said and earlier) and said.isdisjoint(earlier)


def _problem(session: Session, part: list[Step], by_id: Mapping[str, Step]) -> Step | None:
    for step in part:
        while step.superseded_by and step.superseded_by in by_id:
            step = by_id[step.superseded_by]
        if _written(session, [step]) and subjects.statement(problem_in(step)):
            return step if can_state_a_problem(step) else None
    return None


def _answer(said: list[Step], problem: Step | None) -> _Answer | None:
    said = [step for step in said if not step.is_aside]
    stated = _last(filter(statement, said))
    if stated is None:
        return _excerpt(said, problem)
    quote = Quote(stated, statement(stated))
    recorded = _last(step for step in said if step.kind is Kind.FINDING)
    earlier = Quote(recorded, recorded.content) if recorded and recorded is not stated else None
    # A summary or a decision is often only the plan, so the end of a later chain overtakes it.
    if stated.kind not in (Kind.FINDING, Kind.OUTCOME):
        ending = _excerpt([step for step in said if step.version > stated.version], problem)
        if ending and not _says_again(ending.quote, quote.text, problem):
            return ending._replace(earlier=earlier or quote)
    return _Answer(quote, stated.version, earlier)


def _says_again(ending: Quote, stated: str, problem: Step | None) -> bool:
    """This may be looser than between sessions, since the ending is still told, as `later`."""
    asked = subjects.statement(problem_in(problem)) if problem else ""
    is_kept = repetition.keeps(ending.text, stated) and not conclusions.concludes(ending.text)
    return is_kept or repetition.repeats(ending.step.content, stated, asked)


def _excerpt(said: list[Step], problem: Step | None) -> _Answer | None:
    """The words that best say how the last chain to end came out."""
    if (end := _last(filter(_ends_the_work, said))) is None:
        return None
    middle = range(FIRST_STEPS + 1, said[-1].version - LAST_STEPS + 1)
    read = (step for step in said if step.version not in middle or step is end)
    thoughts = [s for s in read if s.kind is Kind.THOUGHT and s.version <= end.version]
    texts = [step.content for step in thoughts]
    if (picked := excerpts.pick(texts, opens_with_problem=problem in thoughts[:1])) is None:
        return None
    at, words = picked
    # The fix often follows the cause, and so may a correction in words that we do not know.
    since = thoughts[at + 1 :]
    if rest := excerpts.pick(texts[at + 1 :], opens_with_problem=False):
        sequel: Quote | None = Quote(since[rest[0]], rest[1])
    else:
        sequel = _last_words([step for step in since if excerpts.weight(step.content)])
    return _Answer(Quote(thoughts[at], words), end.version, sequel=sequel)


def _later(written: list[Step], answer: _Answer) -> Quote | None:
    """A to-do neither concludes nor objects, so it is left out."""
    after = [s for s in written if s.version > answer.as_of and s.kind is not Kind.NEXT_ACTION]
    return _last_words(after) or answer.sequel


def _last_words(after: list[Step]) -> Quote | None:
    """The last word, and before it any that concludes or objects."""
    if not after:
        return None
    texts = [
        "\n\n".join(filter(None, [step.content, step.details.get("summary")]))
        for step in after[-LAST_STEPS:]
    ]
    last = len(texts) - 1
    at = max(range(len(texts)), key=lambda at: (excerpts.weight(texts[at]), at))
    words = (excerpts.telling(texts[each]) for each in sorted({at, last}))
    return Quote(after[-1], f" {text.ELLIPSIS} ".join(words))


def _ending(session: Session, log: Sequence[Step]) -> Step | None:
    """The last thought or finding if it ended the work, or a reopening that came later."""
    reopening = _last(step for step in log if step.kind is Kind.REOPEN)
    written = (step for step in _written(session, log) if not step.is_aside)
    last = _last(step for step in written if "next" in step.details or step.kind is Kind.FINDING)
    is_later = last and (reopening is None or last.version > reopening.version)
    return last if last and is_later and _ends_the_work(last) else reopening


def _ends_the_work(step: Step) -> bool:
    return step.kind is Kind.FINDING or step.details.get("next") is False
