"""A decision record, in the usual shape of an ADR, made from a concluded session."""

from collections.abc import Iterable, Iterator

from thoughtline.core import findings, text
from thoughtline.core.log import actions, outcomes, standing
from thoughtline.core.log.outcomes import Completion
from thoughtline.core.views import answers
from thoughtline.errors import InvalidInput
from thoughtline.formats.writers import markdown
from thoughtline.formats.writers.quoting import block, bullets, inline
from thoughtline.models import Kind, Session, Step, Transcript

UNDECIDED = "concluded, with no decision recorded"


def record(transcript: Transcript) -> str:
    steps = {step.id: step for step in transcript.steps}
    finding = findings.of_outcome(transcript.session, transcript.steps)
    session, answer, outcome = finding.session, finding.answer, finding.conclusion
    if outcome is None:
        raise InvalidInput(
            f"a decision record needs an outcome, and session {session.id} is still active. "
            "End its chain or call finalize_session first, or export it as markdown."
        )
    completion = outcomes.completion_of(outcome) or Completion()
    current = standing.among(session, transcript.steps)

    def gathered(points: list[str], kind: Kind | None = None) -> list[str]:
        noted = (step.content for step in current if step.kind == kind)
        return _listed(inline(item) for item in [*points, *noted])

    decisions = [step.content for step in current if step.kind == Kind.DECISION]
    is_decided = bool(decisions or completion.outcome.strip() or finding.recorded)
    is_excerpt = finding.own_basis == "excerpt"
    told = [block(finding.answer_text), *markdown.grounds(finding)] if answer else []
    others = _blocks(each for each in decisions if each.strip() != finding.answer_text)
    # A finding can be newer than the outcome, whose reasons are then not its own.
    is_replaced = answer and answer.version > outcome.version and outcome.kind is Kind.OUTCOME
    noted_actions = (step for step in current if step.kind == Kind.NEXT_ACTION)
    next_actions = [*actions.listed_by(finding.outcome), *noted_actions]
    opening = list(filter(findings.can_state_a_problem, finding.steps[:1]))
    sections = {
        "Context": _blocks([finding.problem_text or "".join(step.content for step in opening)]),
        answers.heading(finding) if is_excerpt else "Decision": told,
        "Other decisions": others,
        "Earlier outcome" if is_replaced else "Rationale": _blocks(
            [completion.outcome if is_replaced else "", completion.rationale]
        ),
        "Evidence": _listed(_evidence(completion, current, steps)),
        "Options considered": _listed(inline(s.content) for s in current if s.kind == Kind.OPTION),
        "Rejected": _listed(_rejected(completion, finding)),
        "Assumptions": gathered(completion.assumptions, Kind.ASSUMPTION),
        "Risks": gathered(completion.risks, Kind.RISK),
        "Open questions": gathered(completion.open_questions),
        "Next actions": _listed(inline(markdown.progress(action)) for action in next_actions),
    }
    ending = answer if answer and is_replaced else outcome
    facts = _facts(session, transcript.steps, ending, is_decided=is_decided)
    parts = [f"# {inline(finding.title)}", markdown.SIGNATURE, facts]
    for heading, body in sections.items():
        if body:
            parts += [f"## {heading}", *body]
    return "\n\n".join(parts) + "\n"


def _facts(session: Session, steps: list[Step], outcome: Step, *, is_decided: bool) -> str:
    authors = dict.fromkeys(step.author for step in steps)
    status, ended = ("accepted", "Decided") if is_decided else (UNDECIDED, "Concluded")
    if session.mark and session.mark.is_warning:
        status = "deprecated"
    facts = [
        f"Status: {status}",
        f"{ended}: {markdown.when(outcome.created_at)} by {inline(outcome.author)}",
        f"Contributors: {', '.join(map(inline, authors))}",
        f"Session: {inline(session.id)}, {text.counted(session.step_count, 'step')}",
    ]
    facts += markdown.origin(session)
    if session.mark:
        facts.insert(1, f"Marked: {inline(str(session.mark))}")
    return bullets([*facts, f"Project: {inline(session.project)}"] if session.project else facts)


def _evidence(completion: Completion, current: list[Step], steps: markdown.Steps) -> Iterator[str]:
    cited = [steps[found] for found in completion.evidence_step_ids if found in steps]
    for step in cited or [step for step in current if step.kind == Kind.EVIDENCE]:
        sources = "".join(f" Source: {markdown.source(source)}." for source in step.sources)
        flag = " (Later superseded.)" if step.superseded_by else ""
        yield f"{inline(step.content)}{flag}{sources}"


def _rejected(completion: Completion, finding: findings.Finding) -> Iterator[str]:
    yield from map(inline, completion.rejected_options)
    for step, said in finding.ruled_out:
        branch = f"Dead end {inline(step.details['branch'])}" if step.kind.is_marker else ""
        yield ": ".join(filter(None, [branch, inline(said)]))


def _blocks(texts: Iterable[str | None]) -> list[str]:
    return [block(written) for written in dict.fromkeys(texts) if written]


def _listed(items: Iterable[str]) -> list[str]:
    distinct = [item for item in dict.fromkeys(items) if item]
    return [bullets(distinct)] if distinct else []
