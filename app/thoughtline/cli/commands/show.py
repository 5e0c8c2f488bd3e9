"""`thoughtline show`: a session as a tree, with each branch under the step that it forks from."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.commands import export
from thoughtline.cli.options import AsJson, SessionId
from thoughtline.cli.target import Use
from thoughtline.cli.terminal import styled
from thoughtline.core import text
from thoughtline.core.views import answers
from thoughtline.models import MAIN, Branch, JsonObject, Kind, Mark, Step, Transcript

LINE_CHARS = 100
DEEPEST_INDENT = 20

_COLOURS = {"open": "yellow", "merged": "green", "abandoned": "red"}


def show(
    session: SessionId,
    full: Annotated[bool, typer.Option("--full", help="Whole steps, not one line each.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a session as a tree of its branches."""
    from thoughtline.formats.readers import building, detection

    async def read(tools: tool_client.Tools) -> tuple[str, JsonObject]:
        state = await tools.call("read_session", session_id=session, limit=1)
        return await export.fetch(tools, session, "json"), state

    content, state = tool_client.run(read, Use.READ)
    if as_json:
        terminal.print_json(json.loads(content)["sessions"][0])
        return
    (incoming,) = detection.read(content, building.ReadContext(author="")).sessions
    # An archive has the mark that was made, which may not be the one that applies to the answer.
    incoming.transcript.session.mark = None
    if "mark" in state:
        incoming.transcript.session.mark = Mark(
            kind=state["mark"],
            author=state["marked_by"],
            created_at=datetime.fromisoformat(state["marked_at"]),
            reason=state.get("reason", ""),
            duplicate_of=state.get("duplicate_of"),
            replaced_by=state.get("replaced_by"),
        )
    typer.echo("\n".join(_tree(incoming.transcript, full=full)))


def _tree(transcript: Transcript, *, full: bool) -> Iterator[str]:
    yield from _heading(transcript)
    steps = {step.id: step for step in transcript.steps}
    contents = _contents(transcript)
    # A stack, because branches can nest deeper than Python recurses.
    stack = [(0, item) for item in reversed(contents[MAIN])]
    while stack:
        depth, item = stack.pop()
        indent = "│  " * min(depth, DEEPEST_INDENT)
        if isinstance(item, Branch):
            yield f"{indent}├─ {styled(f'{item.name} ({item.status})', fg=_COLOURS[item.status])}"
            stack += [(depth + 1, inner) for inner in reversed(contents[item.name])]
        else:
            yield from (indent + line for line in _step(item, steps, full))


def _heading(transcript: Transcript) -> Iterator[str]:
    from thoughtline.core import findings

    finding = findings.of_outcome(transcript.session, transcript.steps)
    session = finding.session
    facts = [
        session.id,
        session.status,
        f"started {session.created_at.astimezone():%Y-%m-%d} by {session.author}",
        text.counted(session.step_count, "step"),
        *filter(None, [session.project, session.private_to and "private"]),
    ]
    yield styled(session.title, bold=True)
    yield styled(" · ".join(facts), dim=True)
    if source := session.source:
        yield styled(f"From {source} {source.url}".strip(), dim=True)
    if mark := session.mark:
        yield styled(f"Marked {mark}", fg="red" if mark.is_warning else None)
    if finding.answer:
        yield styled(f"{answers.heading(finding)}: {text.flat(finding.answer_text)}", fg="green")
        yield styled(answers.basis(finding), dim=True)
    for name, said in answers.sequel(finding).items():
        yield styled(f"{name}: {text.flat(said)}", fg="yellow")
    yield ""


def _contents(transcript: Transcript) -> dict[str, list[Step | Branch]]:
    """Each branch's steps, each followed by the branches that fork from it."""
    contents: dict[str, list[Step | Branch]] = defaultdict(list)
    forks: dict[str, list[Branch]] = defaultdict(list)
    branch_of = {step.id: step.branch for step in transcript.steps}
    for branch in transcript.session.side_branches:
        if branch.origin_id and branch_of.get(branch.origin_id) == branch.parent:
            forks[branch.origin_id].append(branch)
        else:
            contents[branch.parent or MAIN].append(branch)
    for step in transcript.steps:
        if not step.kind.is_status:
            contents[step.branch] += [step, *forks[step.id]]
    return contents


def _step(step: Step, steps: dict[str, Step], full: bool) -> Iterator[str]:
    from thoughtline.formats.writers import markdown

    if step.kind.is_marker:
        status = "merged" if step.kind is Kind.MERGE else "abandoned"
        head = styled(f"{status} {step.details['branch']}", fg=_COLOURS[status])
    else:
        head = styled(step.label, fg="cyan")
        head += "" if step.kind is Kind.THOUGHT else " " + styled(f"[{step.kind}]", bold=True)
    links = {
        "revises": step.supersedes_id,
        "superseded by": step.superseded_by,
        "resolved by": step.resolved_by,
        "rests on superseded": step.outdated_by,
    }
    notes = [styled(f"({verb} {steps[to].label})", dim=True) for verb, to in links.items() if to]
    summary = [] if full else [styled(text.line(step.content, LINE_CHARS))]
    yield " ".join(filter(None, [head, *summary, *notes]))
    if full:
        yield from (f"    {styled(line)}" for line in step.content.expandtabs(4).splitlines())
    for name, said in markdown.particulars(step).items() if step.kind is Kind.FINDING else ():
        whole = f"{name}: {' · '.join(map(text.flat, said))}"
        yield f"    {styled(whole if full else text.cut(whole, LINE_CHARS), dim=True)}"
