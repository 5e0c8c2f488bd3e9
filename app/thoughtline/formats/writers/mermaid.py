"""A session as a Mermaid flowchart: a box per step, and a frame per branch."""

import re
from collections.abc import Iterator

from thoughtline.core import text
from thoughtline.formats.writers import markdown
from thoughtline.models import MAIN, Branch, Kind, Step, Transcript

LABEL_CHARS = 80

# Every other character becomes an entity, so no label can end its quotes or start a directive.
_UNSAFE = re.compile(r"[^\w ,.?!'/+=…-]")


def graph(transcript: Transcript) -> str:
    steps = [step for step in transcript.steps if not step.kind.is_status]
    nodes = {step.id: f"s{index}" for index, step in enumerate(steps, 1)}
    lines: dict[str, list[Step]] = {name: [] for name in transcript.session.branches}
    for step in steps:
        lines[step.branch].append(step)
    mark = transcript.session.mark
    warning = f"<br>{_label(f'Marked {mark}')}" if mark and mark.is_warning else ""
    warning += f"<br>{_label(str(source))}" if (source := transcript.session.source) else ""
    body = [f'title(["{_label(transcript.session.title)}{warning}"])']
    for index, branch in enumerate(transcript.session.branches.values()):
        body += _frame(f"b{index}", branch, lines[branch.name], nodes)
    for index, branch in enumerate(transcript.session.branches.values()):
        line = [nodes[step.id] for step in lines[branch.name]] or [f"b{index}_empty"]
        start = nodes.get(branch.origin_id or "", "title")
        body += (f"{a} --> {b}" for a, b in zip([start, *line], line, strict=False))
    body += _cross_links(steps, nodes)
    if superseded := [nodes[step.id] for step in steps if step.superseded_by]:
        body += ["classDef old stroke-dasharray: 4 4", f"class {','.join(superseded)} old"]
    return "\n    ".join(["flowchart TD", *body]) + "\n"


def _frame(node: str, branch: Branch, line: list[Step], nodes: dict[str, str]) -> Iterator[str]:
    status = "" if branch.name == MAIN else f", {branch.status}"
    yield f'subgraph {node}["{_label(branch.name)}{status}"]'
    yield from (f'    {nodes[step.id]}["{_caption(step)}"]' for step in line)
    if not line:
        yield f'    {node}_empty["no steps"]'
    yield "end"


def _cross_links(steps: list[Step], nodes: dict[str, str]) -> Iterator[str]:
    tips: dict[str, str] = {}
    for step in steps:
        node = nodes[step.id]
        if step.kind.is_marker and (tip := tips.get(step.details.get("branch", ""))):
            yield f"{tip} {'-->' if step.kind == Kind.MERGE else '-.-x'} {node}"
        for verb, target in (("revises", step.supersedes_id), ("resolves", step.resolves_id)):
            if target in nodes:
                yield f"{node} -. {verb} .-> {nodes[target]}"
        tips[step.branch] = node


def _caption(step: Step) -> str:
    if step.kind.is_marker:
        head = f"{step.kind} {step.details.get('branch', '')}"
    else:
        head = f"{step.number}" if step.kind == Kind.THOUGHT else f"{step.number} {step.kind}"
    lines = [f"{head}. {step.content}" if step.content else head]
    if step.kind is Kind.FINDING:
        lines += (
            f"{name}: {' / '.join(said)}" for name, said in markdown.particulars(step).items()
        )
    return "<br>".join(map(_label, lines))


def _label(words: str) -> str:
    escaped = _UNSAFE.sub(lambda hit: f"#{ord(hit[0])};", text.line(words, LABEL_CHARS))
    # Mermaid reads "direction TB" as a statement wherever it stands in a line.
    return escaped.replace("direction ", "direction#32;") or " "
