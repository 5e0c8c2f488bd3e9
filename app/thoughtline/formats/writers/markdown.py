"""A whole session as a Markdown document, for people and models to read."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from thoughtline.core import findings, text
from thoughtline.core.log import actions, outcomes, standing
from thoughtline.core.views import answers
from thoughtline.formats.writers.quoting import block, bullets, fenced, inline
from thoughtline.models import MAIN, Branch, Handoff, Kind, Session, Source, Step, Transcript

# Written under the title, so that an import can recognise the document and refuse it.
SIGNATURE = "<!-- Written by Thoughtline for reading. To move a session, export it as JSON. -->"

Steps = Mapping[str, Step]


def document(transcript: Transcript, *, handoff: Handoff | None = None) -> str:
    """With a `handoff`, `transcript` is the session as it stood at that version."""
    finding = findings.of_outcome(transcript.session, transcript.steps)
    return _joined(_blocks(transcript, finding, handoff))


def origin(session: Session) -> list[str]:
    source = session.source
    return [f"Imported from: {inline(f'{source} {source.url}'.strip())}"] if source else []


def in_parts(transcript: Transcript, chars: int) -> list[str]:
    """The document, cut about every `chars` characters. Each part has the title and the mark."""
    finding = findings.of_outcome(transcript.session, transcript.steps)
    session = finding.session
    marked = [f"Marked: {inline(str(session.mark))}"] if session.mark else []
    parts: list[list[str]] = [[]]
    used = 0
    for whole in _blocks(transcript, finding, None):
        # Each slice is fenced anew, or stored text after a cut would act as markup.
        slices = (fenced(whole[at : at + chars]) for at in range(0, len(whole), chars))
        for piece in slices if len(whole) > chars else [whole]:
            if used + len(piece) > chars:
                parts.append([f"# {inline(session.title)} (continued)", *marked])
                used = 0
            parts[-1].append(piece)
            used += len(piece) + len("\n\n")
    return list(map(_joined, parts))


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def _blocks(
    transcript: Transcript, finding: findings.Finding, handoff: Handoff | None
) -> list[str]:
    session = finding.session
    steps = {step.id: step for step in transcript.steps}
    parts = [f"# {inline(session.title)}", SIGNATURE, _facts(session, handoff)]
    if handoff and handoff.note:
        parts += ["## Note to the next reader", block(handoff.note)]
    if (answer := finding.answer) and answer.kind is not Kind.OUTCOME:
        signed = (
            f"{when(answer.created_at)} by {inline(answer.author)}, in [{inline(answer.label)}]."
        )
        parts += [f"## {answers.heading(finding)}", signed, block(finding.answer_text)]
        parts += grounds(finding)
    parts += _outcomes(transcript, finding, steps)
    if ruled_out := [inline(said) for step, said in finding.ruled_out if not step.kind.is_marker]:
        parts += ["## Ruled out", bullets(ruled_out)]
    parts += _decisions(transcript)
    parts += _branches(transcript, steps)
    if handoff and handoff.knowledge:
        knowledge = json.dumps(handoff.knowledge, indent=2, ensure_ascii=False)
        parts += ["## Project knowledge", fenced(knowledge, "json")]
    return parts


def when(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def grounds(finding: findings.Finding) -> Iterator[str]:
    """The blocks that follow an answer."""
    yield f"{answers.basis(finding)}."
    for name, said in (answers.sequel(finding) | answers.support(finding)).items():
        yield from (f"{name}:", block(said))


def label(step_id: str, steps: Steps) -> str:
    return inline(steps[step_id].label if step_id in steps else step_id)


def progress(action: Step) -> str:
    """A next action's text, and how far it has got."""
    state = "resolved" if action.resolved_by else action.assignee and f"{action.assignee} has it"
    return f"{action.content} ({state})" if state else action.content


def source(cited: Source) -> str:
    where = ", ".join(inline(part) for part in (cited["uri"], cited["locator"]) if part)
    return f'{where}: "{inline(cited["excerpt"])}"' if cited["excerpt"] else where


def _facts(session: Session, handoff: Handoff | None) -> str:
    branches = text.counted(len(session.side_branches), "branch", "branches")
    facts = [
        f"Session: {inline(session.id)}, {session.status}, version {session.version}",
        f"Started: {when(session.created_at)} by {inline(session.author)}",
        f"Size: {text.counted(session.step_count, 'step')}, {branches}",
    ]
    facts += origin(session)
    if session.project:
        facts.append(f"Project: {inline(session.project)}")
    if session.private_to:
        facts.append(f"Private to: {inline(session.private_to)}")
    if session.mark:
        facts.append(f"Marked: {inline(str(session.mark))}")
    if session.open_branches:
        facts.append(f"Open branches: {', '.join(map(inline, session.open_branches))}")
    if handoff:
        facts += [
            f"Handoff: {inline(handoff.name)}",
            f"Handed off: {when(handoff.created_at)} by {inline(handoff.author)}",
            f"Continue from: [{inline(str(handoff.position))}]",
        ]
    return bullets(facts)


def _outcomes(transcript: Transcript, finding: findings.Finding, steps: Steps) -> Iterator[str]:
    """Outcomes and reopenings, latest first, including outcomes that no longer stand."""
    for entry in reversed([step for step in transcript.steps if step.kind.is_status]):
        signed = f"{when(entry.created_at)} by {inline(entry.author)}."
        if entry.kind == Kind.REOPEN:
            yield from ("## Reopened", signed)
            if entry.content:
                yield block(entry.content)
            continue
        is_answer = bool(finding.answer and finding.answer.id == entry.id)
        stands = entry.id == finding.session.outcome_id and (is_answer or not entry.content)
        yield from ("## Outcome" if stands else "## Earlier outcome", f"Finalized {signed}")
        yield from [block(entry.content)] if entry.content else []
        yield from grounds(finding) if is_answer else ()
        yield from _completion(entry, steps)


def _completion(entry: Step, steps: Steps) -> Iterator[str]:
    completion = outcomes.completion_of(entry) or outcomes.Completion()
    completion = completion.model_copy(
        update={"next_actions": [*map(progress, actions.listed_by(entry))]}
    )
    if completion.rationale:
        yield from ("Rationale:", block(completion.rationale))
    if evidence := completion.evidence_step_ids:
        yield f"Evidence: {', '.join(label(step_id, steps) for step_id in evidence)}"
    for heading, points in completion.points.items():
        yield from (f"{heading}:", bullets([inline(point) for point in points]))


def _decisions(transcript: Transcript) -> Iterator[str]:
    decisions = [
        f"[{inline(step.label)}] {inline(text.line(step.content, 200))}"
        for step in standing.among(transcript.session, transcript.steps)
        if step.kind == Kind.DECISION
    ]
    if decisions:
        yield from ("## Standing decisions", bullets(decisions))


def _branches(transcript: Transcript, steps: Steps) -> Iterator[str]:
    lines: dict[str, list[Step]] = {name: [] for name in transcript.session.branches}
    for step in transcript.steps:
        if not step.kind.is_status:
            lines[step.branch].append(step)
    for branch in transcript.session.branches.values():
        yield from _branch_heading(branch, steps)
        for step in lines[branch.name]:
            yield from _marker(step) if step.kind.is_marker else _step(step, steps)


def _branch_heading(branch: Branch, steps: Steps) -> Iterator[str]:
    if branch.name == MAIN:
        yield "## Main line"
        return
    yield f"## Branch: {inline(branch.name)} ({branch.status})"
    yield f"Forked from [{inline(f'{branch.parent}:{branch.origin_number}')}]."
    marker = steps.get(branch.marker_id or "")
    if marker and marker.content and branch.status != "open":
        yield from ("Conclusion:", block(marker.content))


def _marker(step: Step) -> Iterator[str]:
    closed = "Merged" if step.kind == Kind.MERGE else "Abandoned"
    yield f"### {closed}: {inline(step.details.get('branch', ''))}"
    yield _byline(step)
    if step.content:
        yield block(step.content)


def _step(step: Step, steps: Steps) -> Iterator[str]:
    kind = "" if step.kind == Kind.THOUGHT else f" {step.kind.replace('_', ' ')}"
    yield f"### [{inline(step.label)}]{kind}"
    yield " · ".join([_byline(step), *_links(step, steps)])
    if step.content:
        yield block(step.content)
    if details := [*_details(step), *(f"Source: {source(cited)}" for cited in step.sources)]:
        yield bullets(details)


def _byline(step: Step) -> str:
    return f"By {inline(step.author)}, {when(step.created_at)} · id {inline(step.id)}"


def _links(step: Step, steps: Steps) -> Iterator[str]:
    links = {
        "follows": step.parent_id,
        "revises": step.supersedes_id,
        "resolves": step.resolves_id or step.details.get("resolves_action"),
        "**superseded** by": step.superseded_by,
        "**resolved** by": step.resolved_by,
        "**rests on superseded**": step.outdated_by,
    }
    return (f"{verb} {label(target, steps)}" for verb, target in links.items() if target)


def particulars(step: Step) -> dict[str, list[str]]:
    """The details that are shown with a step, by heading."""
    details = step.details
    texts = {
        "Assignee": step.assignee,
        "Summary": details.get("summary"),
        "Stage": details.get("stage"),
        "Technique": details.get("technique"),
        "Direction": details.get("direction"),
        "Problem": details.get("problem"),
        "Provocation": details.get("provocation"),
        answers.CHECKED: details.get("checked"),
    }
    lists = {
        "Ruled out": details.get("ruled_out"),
        "Files": details.get("files"),
        "Tags": details.get("tags"),
        "Axioms used": details.get("axioms_used"),
        "Assumptions challenged": details.get("assumptions_challenged"),
    }
    shown = {heading: [value] for heading, value in texts.items() if value}
    return shown | {heading: values for heading, values in lists.items() if values}


def _details(step: Step) -> Iterator[str]:
    for heading, values in particulars(step).items():
        if step.kind is Kind.FINDING or heading not in ("Problem", "Provocation"):
            yield f"{heading}: {'; '.join(map(inline, values))}"
