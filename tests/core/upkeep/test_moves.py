import pytest

from tests.harness import index_check
from tests.tools import calls
from tests.tools.calls import contents, create, note, search, solve, steps, think, warned

STRAY = "The marzipan batch is late."


@pytest.fixture
def ana(team):
    return team.join("ana", toolsets="all")


def moving(session, step, to):
    return {"session_id": session, "step_id": step, "to_session_id": to}


def test_a_step_keeps_its_id_author_and_time_and_both_sessions_go_on(team, ana, ben):
    target = solve(ana, "The bakery has run out of cakes.", "The cause is a late supplier.")
    source = think(ben, "Invoices lose their VAT line.")["sessionId"]
    think(ben, STRAY, 2)
    think(ben, "It happens after a refund.", 3)
    before = steps(ben, source)[1]
    arguments = moving(source, before["id"], target)

    assert ana.fails("move_step", **arguments).startswith("FORBIDDEN")
    mover = ben.again(toolsets="curating")
    assert mover.call("move_step", **arguments)["label"] == "main:3"
    assert "already" in warned(mover.call("move_step", **arguments))

    after = steps(ana, target)[-1]
    assert all(after[name] == before[name] for name in ("id", "content", "author", "created_at"))
    assert [step["position"] for step in steps(ben, source)] == [1, 2]
    assert [hit["sessionId"] for hit in search(ana, "marzipan")] == [target]
    assert ana.call("read_session", session_id=target)["concluded"] is True
    assert think(ben, "The cause is the tax cache.", 4)["sessionId"] == source
    assert team.run(lambda db: index_check.faults(db, team.operator.workspace_id)) == []
    audit = team.cli("audit", "-w", team.name).stdout
    assert f"{source} ({before['id']})" in audit
    assert f"{target} ({before['id']})" in audit


def test_what_a_moved_step_resolved_or_revised_stands_again(ana):
    source, target = create(ana), create(ana)
    action, guess = note(ana, source, "Call them.", "next_action"), note(ana, source, "A guess.")
    before = steps(ana, source)
    stray = note(ana, source, STRAY, resolves_step_id=action, supersedes_step_id=guess)

    assert "main:3" in ana.fails("move_step", **moving(source, action, target))
    assert "no longer" in warned(ana.call("move_step", **moving(source, stray, target)))
    assert steps(ana, source) == before


def test_automatic_titles_follow_the_step(ana):
    target = think(ana, "Let me think.", more=False)["sessionId"]
    source = think(ana, STRAY)["sessionId"]
    think(ana, "Invoices lose their VAT line.", 2, sessionId=source)
    ana.call("move_step", **moving(source, "main:1", target))

    titles = {each["id"]: each["title"] for each in ana.call("list_sessions")["sessions"]}
    assert ("marzipan" in titles[target], "Invoices" in titles[source]) == (True, True)


def test_a_move_that_would_break_a_session_or_hide_a_teammates_step_is_refused(ana, ben):
    source, target, hidden, closed = (
        create(ana),
        create(ana),
        create(ana, private=True),
        create(ana),
    )
    fork, cited, his = (note(member, source, "A note.") for member in (ana, ana, ben))
    note(ana, source, "Aside.", branch_id="aside", branch_from_step_id=fork)
    marker = calls.merge(ana, "aside", sessionId=source) and steps(ana, source)[-1]["id"]
    calls.finalize(ana, source, outcome="Done.", evidence_step_ids=[cited])
    calls.reopen(ana, source, "Not done.")
    calls.finalize(ana, closed)
    before = steps(ana, source)

    for step, to, cause in [
        (fork, target, "branch aside"),
        (cited, target, "earlier outcome"),
        (marker, target, "closes a branch"),
        (his, hidden, "FORBIDDEN"),
        (his, closed, "SESSION_FINALIZED"),
        (his, source, "already"),
    ]:
        assert cause in ana.fails("move_step", **moving(source, step, to))
    assert steps(ana, source) == before


def test_moves_in_opposite_directions_at_once_all_succeed(ana):
    one, other = create(ana), create(ana)
    pairs = [(one, other), (other, one)] * 3
    moves = [moving(a, note(ana, a, f"From {a}."), b) for a, b in pairs]

    assert not any(r.is_error for r in calls.at_once(*((ana, "move_step", m) for m in moves)))
    assert contents(ana, one) == [f"From {other}."] * 3


def test_the_command_moves_a_step_out_of_a_private_session(team, ana, ben):
    source, target = create(ana, private=True), create(ben)
    note(ana, source, STRAY)
    done = team.cli("move", source, "main:1", target, member="ana")

    assert "teammates can now read it" in done.stderr
    assert [hit["sessionId"] for hit in search(ben, "marzipan")] == [target]
    assert source not in team.cli("audit", "-w", team.name).stdout
