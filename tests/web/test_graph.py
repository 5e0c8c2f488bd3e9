"""The graph's lines join up, however branches fork and close."""

from hypothesis import given
from hypothesis import strategies as st

from thoughtline.core.views import step_pages
from thoughtline.models import MAIN, Branch, Kind, Session, Step, Transcript, now
from thoughtline.web import graph


def drawn(moves):
    """Each move is an action, and a number that picks the branch or the step it acts on."""
    made = {"author": "ana", "created_at": now()}
    session = Session(id="s", title="", owner="ana", updated_at=now(), **made)
    log = []

    def write(branch, kind=Kind.NOTE, /, **details):
        place = {"id": str(len(log)), "session_id": "s", "version": len(log) + 1}
        log.append(Step(kind=kind, content="", branch=branch, details=details, **place, **made))
        return log[-1]

    write(MAIN)
    for action, pick in moves:
        branch = list(session.branches.values())[pick % len(session.branches)]
        if action == "fork":
            origin, name = log[pick % len(log)], f"b{len(session.branches)}"
            session.branches[name] = Branch(name=name, parent=origin.branch, origin_id=origin.id)
            write(name)
        elif action == "write" or branch.name == MAIN or branch.marker_id:
            branch.status, branch.marker_id = "open", None
            write(branch.name)
        else:
            branch.status = "merged" if action == "merge" else "abandoned"
            branch.marker_id = write(branch.parent, Kind(action), branch=branch.name).id
    return graph.draw(step_pages.of_transcript(Transcript(session, log), step_pages.PageRequest()))


def lines(row):
    return [stroke for stroke in row.strokes if isinstance(stroke, graph.Line)]


def curves(row):
    return [stroke for stroke in row.strokes if isinstance(stroke, graph.Curve)]


def test_a_merge_returns_to_its_parent_and_a_dead_end_stops_in_its_own_lane():
    rows = drawn([("fork", 0), ("fork", 0), ("abandon", 1), ("merge", 2)]).rows
    assert [row.x // graph.LANE_WIDTH for row in rows] == [0, 1, 2, 1, 0]
    assert [[c.role for c in curves(row)] for row in rows] == [["fork"] * 2, [], [], [], ["merge"]]
    assert rows[3].style == "dead"


MOVES = st.tuples(st.sampled_from(["fork", "write", "merge", "abandon"]), st.integers(0, 20))


@given(st.lists(MOVES, max_size=40))
def test_every_line_that_leaves_a_row_enters_the_next(moves):
    drawing = drawn(moves)
    assert drawing.lanes <= graph.MAX_LANES
    leaving = set()
    for row in drawing.rows:
        merging = {int(c.path[1:].split()[0]) for c in curves(row) if c.role == "merge"}
        assert merging | {line.x for line in lines(row) if line.top == 0} == leaving
        leaving = {line.x for line in lines(row) if line.bottom == graph.ROW_END}
    assert not leaving
