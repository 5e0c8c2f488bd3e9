"""Lays out a page of steps as a git-style graph.

Rows differ in height, so each has a drawing of its own. Its curves lie in a strip at the top, and
straight lines run from there to the row's end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from thoughtline.core.views.step_pages import Span, StepPage
from thoughtline.models import MAIN, Kind, Session, Step

MAX_LANES = 8
HUES = 6

# In pixels. The stylesheet has the same lane width, and keeps rows taller than `FORKED_Y`.
LANE_WIDTH = 16
NODE_Y = 24
FORKED_Y = 48
ROW_END = "100%"


class Line(NamedTuple):
    style: str
    x: int
    top: int
    bottom: int | str


class Curve(NamedTuple):
    style: str
    role: Literal["fork", "merge"]
    path: str


class Row(NamedTuple):
    step: Step
    strokes: list[Line | Curve]
    style: str
    x: int
    y: int = NODE_Y


@dataclass(frozen=True, slots=True)
class Graph:
    rows: list[Row]
    lanes: int
    styles: dict[str, str]
    """Each branch's CSS class."""


def draw(step_page: StepPage) -> Graph:
    styles = styles_of(step_page.session)
    if step_page.branch:
        return Graph(_single_file(step_page, styles[step_page.branch.name]), 1, styles)
    lanes, rows = _lanes(step_page), []
    for step in step_page.steps:
        closed = step.details.get("branch") if step.kind.is_marker else None
        # A dead end's cross goes on the abandoned branch, though the step is on its parent.
        owner = closed if step.kind is Kind.ABANDON and closed in styles else step.branch
        x = _x(lanes.get(owner, MAX_LANES - 1))
        strokes = [
            stroke
            for name, lane in lanes.items()
            for stroke in _strokes(step, step_page.spans[name], styles[name], _x(lane), name, lanes)
        ]
        rows.append(Row(step, strokes, styles.get(owner, "trunk"), x))
    widest = max([*map(_x, lanes.values()), *(row.x for row in rows)], default=0)
    return Graph(rows, widest // LANE_WIDTH + 1, styles)


def _single_file(step_page: StepPage, style: str) -> list[Row]:
    """The rows of a branch that is read alone."""
    rows = []
    for at, step in enumerate(step_page.steps, step_page.start + 1):
        top, bottom = NODE_Y if at == 1 else 0, NODE_Y if at == step_page.total else ROW_END
        rows.append(Row(step, [Line(style, _x(0), top, bottom)], style, _x(0)))
    return rows


def styles_of(session: Session) -> dict[str, str]:
    dead_ends = session.dead_ends()
    return {MAIN: "trunk"} | {
        branch.name: "dead" if branch.name in dead_ends else f"hue-{at % HUES}"
        for at, branch in enumerate(session.side_branches)
    }


def _lanes(step_page: StepPage) -> dict[str, int]:
    """Gives each branch in view the leftmost free lane. The last lane takes the overflow."""
    if not step_page.steps:
        return {}
    top, bottom = step_page.steps[0].version, step_page.steps[-1].version
    lanes = {MAIN: 0} if MAIN in step_page.spans else {}
    taken_until = dict.fromkeys(range(1, MAX_LANES - 1), 0)
    for name, span in sorted(step_page.spans.items(), key=lambda item: item[1].first):
        if name == MAIN or span.last < top or span.first > bottom:
            continue
        if free := [lane for lane, until in taken_until.items() if until < span.first]:
            lanes[name], taken_until[free[0]] = free[0], span.last
    return lanes


def _strokes(
    step: Step, span: Span, style: str, x: int, name: str, lanes: dict[str, int]
) -> Iterator[Line | Curve]:
    """What the branch `name` draws in the row of `step`."""
    if not span.first <= step.version <= span.last:
        return
    node = _x(lanes.get(step.branch, MAX_LANES - 1))
    starts, ends = step.version == span.first, step.version == span.last
    is_closed_here = step.kind.is_marker and step.details.get("branch") == name
    if is_closed_here and step.kind is Kind.MERGE and not starts:
        yield Curve(style, "merge", _bend(x, 0, node, NODE_Y))
        if ends:
            return
    if starts and step.branch != name and not is_closed_here:
        yield Curve(style, "fork", _bend(node, NODE_Y, x, FORKED_Y))
        yield Line(style, x, FORKED_Y, ROW_END)
    elif not (starts and ends):
        yield Line(style, x, NODE_Y if starts else 0, NODE_Y if ends else ROW_END)


def _bend(from_x: int, from_y: int, to_x: int, to_y: int) -> str:
    middle = (from_y + to_y) // 2
    return f"M{from_x} {from_y}C{from_x} {middle + 4} {to_x} {middle - 4} {to_x} {to_y}"


def _x(lane: int) -> int:
    return lane * LANE_WIDTH + LANE_WIDTH // 2
