"""What a note that supersedes a step keeps of it."""

import pytest

from tests.tools import calls


@pytest.fixture
def edit(ana):
    def apply(session, step_id, content, **changes):
        correction = {"content": content, "supersedes_step_id": step_id, **changes}
        return ana.call("add_step", session_id=session, **correction)["step_id"]

    return apply


def shown(member, session, step_id):
    return next(step for step in calls.steps(member, session) if step["id"] == step_id)


@pytest.mark.parametrize("kind", ["next_action", "decision", "risk"])
def test_what_is_not_sent_is_kept(ana, ben, edit, kind):
    session = calls.create(ana)
    basis = calls.note(ana, session, "The disks are full.")
    fork = {"branch_id": "disks", "branch_from_step_id": basis, "parent_step_id": basis}
    extra = {"assignee": "ben"} if kind == "next_action" else {}
    old = calls.note(ana, session, "Order dsks.", kind, sources=[{"uri": "a.log"}], **fork | extra)
    new = shown(ana, session, edit(session, old, "Order disks.", kind="", sources=[]))

    for field in ("kind", "branch_id", "parent_id", "sources", *extra):
        assert new[field] == shown(ana, session, old)[field], field
    assert "Order disks." in calls.brief(ana, session)
    assert len(ben.call("list_actions")["actions"]) == (kind == "next_action")


def test_what_is_sent_is_changed(ana, edit):
    session = calls.create(ana)
    old = calls.note(ana, session, "Order disks.", "next_action", sources=[{"uri": "a.log"}])
    changes = {"kind": "note", "sources": [{"uri": "b.log"}]}
    new = shown(ana, session, edit(session, old, "No need.", **changes))

    assert (new["kind"], new["sources"][0]["uri"]) == ("note", "b.log")
    assert ana.call("list_actions")["actions"] == []


def test_a_resolution_stays_until_it_is_taken_back(ana, edit):
    session = calls.create(ana)
    action = calls.note(ana, session, "Order disks.", "next_action")
    done = calls.note(ana, session, "Ordred.", resolves_step_id=action)
    reply = calls.add(ana, session, "Ordered.", supersedes_step_id=done)

    assert 'resolves_step_id "none"' in calls.warned(reply)
    assert shown(ana, session, action)["resolved_by"] == reply["step_id"]
    edit(session, reply["step_id"], "The order was refused.", resolves_step_id="none")
    assert len(ana.call("list_actions")["actions"]) == 1


def test_a_step_leaves_a_dead_end_only_when_it_is_sent_elsewhere(ana, edit):
    session = calls.create(ana)
    fork = {"branch_id": "mongo", "branch_from_step_id": calls.note(ana, session, "Which store?")}
    dead = calls.note(ana, session, "Use Mongo.", "decision", **fork)
    calls.merge(ana, "mongo", sessionId=session, outcome="abandoned", conclusion="No joins.")
    dead = edit(session, dead, "Use Mongo 7.")
    assert shown(ana, session, dead)["dead_end"]

    reply = calls.add(ana, session, "Use Mongo.", supersedes_step_id=dead, branch_id="main")
    assert "dead end" in calls.warned(reply)


def test_edits_mean_the_same_after_an_export_and_an_import(ana, rivals, edit):
    session = calls.create(ana)
    risk = calls.note(ana, session, "Disk may fil.", "risk")
    done = calls.note(ana, session, "Dobled it.", resolves_step_id=risk)
    dead = calls.note(ana, session, "Mnogo.", "decision", branch_id="b", branch_from_step_id=done)
    calls.merge(ana, "b", sessionId=session, outcome="abandoned", conclusion="No joins.")
    risk = edit(session, edit(session, risk, "Disk may fill."), "The disk may fill.")
    done, dead = edit(session, done, "Doubled it."), edit(session, dead, "Mongo.")

    steps = {step["id"]: step for step in calls.steps(ana, session)}
    assert (steps[risk]["resolved_by"], steps[dead]["dead_end"]) == (done, True)
    assert steps[dead]["outdated"]
    rex = rivals.join("rex")
    copy = rex.call("import_session", content=calls.exported(ana, session))["session_id"]
    assert calls.steps(rex, copy) == list(steps.values())


def test_editing_an_earlier_decision_does_not_make_it_the_answer(ana, edit):
    session = calls.create(ana)
    calls.note(ana, session, "The nightly report takes an hour.")
    first = calls.note(ana, session, "Profile it frist.", "decision")
    calls.note(ana, session, "Add the index.", "decision")
    edit(session, first, "Profile it first.")
    listed = {each["id"]: each for each in ana.call("list_sessions")["sessions"]}
    assert listed[session]["answer"] == "Add the index."


def test_an_entry_keeps_its_link_when_its_editor_may_not_see_the_step(ana, ben):
    step = calls.note(ana, calls.create(ana, private=True), "The pool holds 20.")
    ana.call("set_knowledge", key="pool", step_id=step)
    assert "step_id" not in ben.call("set_knowledge", key="pool", value="It holds 30.")
    ben.call("delete_knowledge", key="pool")
    ben.call("set_knowledge", key="pool", value="It holds 30.")
    assert ana.call("get_knowledge", key="pool")["entries"][0]["step_id"] == step
