"""An author redacts a step, or purges a knowledge entry."""

import json

from tests.harness import fakes, index_check, traces
from tests.tools import calls
from thoughtline.core.accounts import audit


def last_event(team):
    event = team.run(lambda db: audit.latest(db, team.operator))[0]
    return event.actor, event.action, event.subject


def test_a_text_goes_from_the_step_and_from_the_title_that_it_gave(team, ana, ben):
    secret = fakes.password()
    session = calls.think(ana, f"Let me think. Staging refuses the login {secret}.")["sessionId"]
    calls.think(ben, f"Is {secret} the old one?", 2, sessionId=session)
    asked = {"step_id": "main:1", "session_id": session, "text": secret}
    assert ben.fails("redact", **asked).startswith("FORBIDDEN")
    reply = ana.call("redact", step_id="main:1", text=secret)

    assert 'still in "main:2"' in calls.warned(reply)
    assert last_event(team) == (
        "ana",
        "step.redact",
        f"{session} ({reply['places'][0]['step_id']})",
    )
    assert ben.call("list_sessions")["sessions"][0]["title"] == (
        "Staging refuses the login [redacted]."
    )
    assert "does not hold that text" in ana.fails("redact", **asked)
    assert "warnings" not in ben.call("redact", step_id="main:2", text=secret)
    assert secret.encode() not in traces.on_disk(team.server)


def test_a_title_that_was_chosen_stays_and_the_reply_says_so(solo):
    session = calls.create(solo, "Who knows swordfish?")
    step = calls.note(solo, session, "Everyone knows swordfish.")
    reply = solo.call("redact", step_id=step, text="swordfish")
    assert "still in the session's title" in calls.warned(reply)


def test_a_whole_step_goes_with_its_quotations_even_from_a_finalized_session(team, ana, root):
    secret = fakes.password()
    session = calls.create(ana)
    calls.exported(ana, session, "mermaid")
    said = f"The login {secret} works. " * 20
    step = calls.note(ana, session, said, "assumption", sources=[{"uri": secret}])
    calls.note(ana, session, "It no longer does.", parent_step_id=step)
    root.call("generate_unreasonable_thought", problem="Slow report", sessionId=session)
    ana.call("set_knowledge", key="login", value="See the step", step_id=step)
    calls.finalize(ana, session, outcome="Rotated.", evidence_step_ids=[step])
    calls.exported(ana, session, "markdown")
    warned = calls.warned(ana.call("redact", step_id=step))

    assert traces.columns_with(team, secret) == set()
    assert f'deleted: "{session}.md".' in warned
    assert 'until it is purged: "login"' in warned
    first, second, *_ = calls.steps(ana, session)
    assert (first["content"], first["kind"], second["parent_id"]) == (
        "[redacted]",
        "assumption",
        step,
    )
    assert team.run(lambda db: index_check.faults(db, team.operator.workspace_id)) == []


def test_a_closing_marker_keeps_its_branch_and_an_outcome_its_shape(ana, root):
    session = calls.think(ana, "Checkout is slow.")["sessionId"]
    calls.branch(ana, "pool")
    calls.merge(ana, "pool", conclusion="Private words.")
    calls.finalize(ana, session, outcome="Private words.", risks=["More private words."])
    for step in json.loads(calls.exported(ana, session))["sessions"][0]["steps"][1:]:
        root.call("redact", step_id=step["id"])

    marker, outcome = json.loads(calls.exported(ana, session))["sessions"][0]["steps"][1:]
    assert (marker["content"], marker["details"]["branch"]) == ("[redacted]", "pool")
    assert outcome["details"]["completion"]["risks"] == ["[redacted]"]


def test_a_purge_leaves_no_version_copy_or_reference(team, ana, ben, rivals):
    secret = fakes.password()
    for key, value in [("oven", secret), ("mixer", "Spiral")]:
        ana.call("set_knowledge", key=key, value=value)
    session = calls.create(ben, "Late deliveries")
    note = {"content": "The oven is cold.", "request_id": "once"}
    assert secret in str(calls.add(ben, session, **note))
    uri = ben.call("sequentialthinking_handoff")["uri"]
    copied = json.loads(calls.exported(ben, session))
    copied["sessions"][0]["handoffs"][0]["name"] = "copy.md"
    ben.call("import_session", content=json.dumps(copied))
    ana.call("set_knowledge", key="oven", value="Gas")
    ben.call("delete_knowledge", key="oven")
    assert secret not in calls.resource(ben, "thoughtline://handoffs/copy.md")

    assert ben.fails("delete_knowledge", key="oven", purge=True).startswith("FORBIDDEN")
    assert ana.fails("delete_knowledge", key="oven", purge=True, expected_version=1).startswith(
        "CONFLICT"
    )
    assert ana.call("delete_knowledge", key="oven", purge=True)["purged"]

    assert secret.encode() not in traces.on_disk(team.server)
    assert last_event(team) == ("ana", "knowledge.purge", "oven")
    assert ana.fails("get_knowledge", key="oven", history=True).startswith("NOT_FOUND")
    assert ana.call("set_knowledge", key="oven", value="Electric")["version"] == 1
    assert "Spiral" in calls.resource(ben, uri)
    assert "Electric" not in calls.resource(ben, uri) + str(calls.add(ben, session, **note))
    assert "Electric" in str(calls.add(ben, session, "Is the oven on?"))


def test_a_moved_step_leaves_nothing_behind_in_its_old_session(team, root):
    secret = fakes.password()
    old, new = calls.create(root), calls.create(root)
    step = calls.note(root, old, f"It is {secret}.", request_id="leak")
    root.call("export_session", session_id=old, file_path="before")
    root.call("move_step", session_id=old, step_id=step, to_session_id=new)
    root.call("export_session", session_id=old, file_path="after")

    assert 'deleted: "before".' in calls.warned(root.call("redact", step_id=step))
    assert traces.columns_with(team, secret) == set()
    assert calls.note(root, old, "A guess is not told apart.", request_id="leak") == step
