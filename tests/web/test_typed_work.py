"""What a person typed is never lost, and means what they meant. In Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.tools import calls
from tests.web.tabs import follow, send
from tests.web.visitors import start
from thoughtline.core.views import step_pages

pytestmark = pytest.mark.slow


def revise(page, label):
    page.get_by_label(f"Actions for {label}", exact=True).click()
    follow(page, "Revise")


def test_finalizing_shows_the_new_steps_and_then_goes_ahead(solo, tab):
    session, path = start(solo, "Slow checkout", "First")
    page = tab(f"{path}/finalize")
    calls.note(solo, session, "It may be the proxy after all.")
    send(page, "Finalize", outcome="It was the pool.", evidence="main:1")
    expect(page.locator("#new-steps")).to_contain_text("It may be the proxy after all.")
    expect(page.locator("#new-steps")).not_to_contain_text("First")
    assert solo.call("read_session", session_id=session)["status"] == "active"

    calls.note(solo, session, "And another thing.")
    send(page, "Finalize anyway")
    expect(page.locator("#brief .outcome")).to_contain_text("It was the pool.")


def test_back_returns_to_a_refused_form_with_what_was_typed(solo, tab):
    session, path = start(solo, "Slow checkout", "First")
    page = tab(f"{path}/finalize")
    calls.note(solo, session, "Meanwhile")
    send(page, "Finalize", outcome="It was the pool.")
    page.get_by_label("Rationale").fill("Typed after the refusal.")
    follow(page, "Slow checkout")
    page.go_back()
    expect(page.get_by_label("Outcome", exact=True)).to_have_value("It was the pool.")
    expect(page.get_by_label("Rationale")).to_have_value("Typed after the refusal.")
    send(page, "Finalize")
    expect(page.locator("#new-steps")).to_contain_text("Meanwhile")


def test_back_returns_to_any_form_with_all_that_was_typed(solo, tab):
    _, path = start(solo, "Slow checkout", "First")
    page = tab(path)
    for address, typed in {
        path: {"content": "The pool is dry.", "source": "pool.log"},
        f"{path}/finalize": {"outcome": "It was the pool.", "evidence": "main:1"},
        "/knowledge/new": {"key": "pool", "value": "20", "keywords": "size"},
    }.items():
        page.goto(address)
        for name, value in typed.items():
            page.fill(f"main [name={name}]", value)
        follow(page, "Decisions")
        page.go_back()
        assert {name: page.input_value(f"main [name={name}]") for name in typed} == typed


def test_a_form_that_is_returned_to_overwrites_nothing_unseen(solo, tab):
    solo.call("set_knowledge", key="pool", value="It holds 20.")
    page = tab("/knowledge/edit?key=pool")
    page.get_by_label("Value").fill("It holds twenty.")
    follow(page, "Decisions")
    solo.call("set_knowledge", key="pool", value="It holds 40.")
    page.go_back()
    send(page, "Save")
    expect(page.locator("#theirs")).to_contain_text("It holds 40.")
    expect(page.get_by_label("Value")).to_have_value("It holds twenty.")


def test_a_new_title_and_a_teammate_s_new_project_both_stay(solo, tab):
    session, path = start(solo)
    page = tab(f"{path}/edit")
    calls.update(solo, session, project="shop")
    send(page, "Save", title="Dry pool")
    expect(page.locator("#heading")).to_contain_text(re.compile(r"Dry pool.*shop", re.DOTALL))

    page.goto(f"{path}/edit")
    calls.update(solo, session, title="Full pool")
    send(page, "Save", project="")
    expect(page.locator("h1")).to_have_text("Full pool")
    expect(page.locator("#heading")).not_to_contain_text("shop")


def test_a_revision_keeps_what_was_not_changed(solo, tab):
    session, path = start(solo)
    sources = [{"uri": f"{name}.log", "locator": "line 3", "excerpt": "full"} for name in "ab"]
    action = calls.note(solo, session, "Order diks.", "next_action", assignee="me")
    calls.note(solo, session, "Orderd.", "evidence", resolves_step_id=action, sources=sources)
    page = tab(path)
    for label, content in (("main:1", "Order disks."), ("main:2", "Ordered.")):
        revise(page, label)
        send(page, "Revise", content=content)
        assert "Next actions" not in page.locator("#brief").inner_text()
    old_action, old_note, new_action, new_note = calls.steps(solo, session)
    assert (new_action["kind"], new_action["assignee"]) == ("next_action", old_action["assignee"])
    assert (new_note["kind"], new_note["sources"]) == ("evidence", old_note["sources"])
    assert new_action["resolved_by"] == new_note["id"]

    revise(page, "main:4")
    page.get_by_label("Remove the source a.log").check()
    page.get_by_label("It no longer resolves main:1").check()
    send(page, "Revise", content="The order bounced.", source="c.log")
    expect(page.locator("#brief .kind-next_action")).to_contain_text("Order disks.")
    assert [s["uri"] for s in calls.steps(solo, session)[-1]["sources"]] == ["b.log", "c.log"]


def test_a_revision_stays_on_its_dead_end_unless_it_is_moved(solo, tab):
    session, path = start(solo, "Which store", "Start")
    fork = {"branch_id": "mongo", "branch_from_step_id": "main:1"}
    calls.note(solo, session, "Use Mnogo.", "decision", **fork)
    calls.merge(solo, "mongo", sessionId=session, outcome="abandoned", conclusion="No joins.")
    page = tab(path)
    revise(page, "mongo:1")
    send(page, "Revise", content="Use Mongo.")
    expect(page.locator("#branches")).to_contain_text("dead end")
    expect(page.locator("#brief")).not_to_contain_text("Use Mongo.")

    revise(page, "mongo:2")
    page.get_by_label("Branch").select_option("main")
    send(page, "Revise")
    expect(page.locator(".notice")).to_contain_text('was on the dead end "mongo"')
    expect(page.locator(".notice")).to_be_in_viewport()
    expect(page.locator("#brief .kind-decision")).to_contain_text("Use Mongo.")


def test_a_revised_thought_keeps_its_place_in_the_chain(solo, tab):
    said = "Checkout is slwo at noon.", "The cause is the pool."
    session = calls.solve(solo, *said, summary="The pol is too small.")
    page = tab(f"/sessions/{session}")
    revise(page, "main:2")
    send(page, "Revise", summary="The pool is too small.")
    revise(page, "main:1")
    send(page, "Revise", content="Checkout is slow at noon.")
    expect(page.locator("#heading .status")).to_have_text("Concluded")
    expect(page.locator("#brief .outcome")).to_contain_text("The pool is too small.")
    expect(page.locator("#problem")).to_contain_text("Checkout is slow at noon.")
    expect(page.locator(".label")).to_have_text(["main:1.1", "main:2.1", "main:2.2", "main:1.2"])
    resumed = solo.call("sequentialthinking_resume", sessionId=session)
    assert "main:3" in json.dumps(resumed)


def test_a_step_that_was_revised_or_resolved_meanwhile_is_shown_as_it_stands(solo, tab):
    session, path = start(solo)
    action = calls.note(solo, session, "Order disks.", "next_action")
    revising, resolving = (tab(f"{path}/note?{how}={action}") for how in ("supersedes", "resolves"))
    newer = calls.note(solo, session, "Order SSDs.", "next_action", supersedes_step_id=action)
    send(revising, "Revise", content="Order two SSDs.")
    expect(revising.locator(".quotation")).to_contain_text("Order SSDs.")
    assert not any(each in revising.inner_text("main") for each in (action, newer))
    send(revising, "Revise")

    calls.note(solo, session, "Ordered.", resolves_step_id="main:3")
    send(resolving, "Resolve", content="They came today.")
    expect(resolving.locator(".quotation")).to_contain_text(["Order two SSDs.", "Ordered."])
    send(resolving, "Add as a note")
    assert calls.contents(solo, session)[-3:] == ["Order two SSDs.", "Ordered.", "They came today."]


def test_steps_that_share_a_label_are_told_apart(solo, tab):
    session = calls.think(solo, "Checkout is slow at noon.")["sessionId"]
    calls.think(solo, "The pool may be full.", 2)
    page = tab(f"/sessions/{session}")
    send(page, "Add note", content="The pool graph is flat.")
    noted = calls.steps(solo, session)[-1]["id"]
    calls.think(solo, "Try the proxy next.", 3)
    expect(page.locator(".label")).to_have_text(["main:1", "main:2", "main:3.1", "main:3.2"])
    page.goto("/?q=graph")
    expect(page.locator(".rows .ref")).to_have_text("main:3.1")
    page.goto(f"/sessions/{session}?step=main:3")
    expect(page.locator(".notice")).to_contain_text("could also mean main:3.1 (note by ben)")

    follow(page, "Finalize")
    send(page, "Finalize", outcome="Not the pool.", evidence="main:3")
    question = 'Which step is "main:3"? Give one of these labels: main:3.1 (note by ben): "The pool'
    expect(page.get_by_role("alert")).to_contain_text(question)
    send(page, "Finalize", evidence="main:3.1")
    completion = solo.call("read_session", session_id=session)["completion"]
    assert completion["evidence_step_ids"] == [noted]


def test_the_second_reason_to_reopen_can_be_kept_as_a_note(solo, tab):
    session, path = start(solo)
    calls.finalize(solo, session, outcome="Fixed.")
    page = tab(f"{path}/reopen")
    calls.reopen(solo, session, "It came back.")
    send(page, "Reopen", reason="Also on staging.")
    expect(page.get_by_role("alert")).to_contain_text("your reason was not stored")
    expect(page.locator(".quotation")).to_contain_text("It came back.")
    send(page, "Add as a note")
    assert calls.contents(solo, session) == ["Also on staging."]


def test_a_note_for_a_finalized_session_waits_while_it_is_reopened(solo, tab):
    session, path = start(solo)
    page = tab(f"{path}/note")
    calls.finalize(solo, session, outcome="Fixed.")
    send(page, "Add note", content="One more thing.")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Reopen it").click()
    send(opened.value, "Reopen")
    send(page, "Add note")
    assert calls.contents(solo, session) == ["One more thing."]


def test_a_chosen_kind_outlasts_a_new_branch(solo, tab):
    session, path = start(solo, "Slow checkout", "First")
    page = tab(path)
    page.get_by_label("Kind").select_option("risk")
    page.get_by_label("Kind").blur()
    calls.branch(solo, "cache", sessionId=session)
    expect(page.locator("#composer option[value=cache]")).to_be_attached()
    expect(page.get_by_label("Kind")).to_have_value("risk")


def test_a_note_whose_branch_closes_waits_for_another_to_be_chosen(solo, tab):
    session, path = start(solo, "Slow checkout", "First")
    calls.branch(solo, "cache", sessionId=session)
    page = tab(path)
    page.get_by_label("Branch", exact=True).select_option("cache")
    page.get_by_label("Note", exact=True).fill("Cache for a minute.")
    calls.merge(solo, "cache", sessionId=session, outcome="abandoned", conclusion="Stale prices.")
    expect(page.locator("#composer [name=branch]:invalid")).to_be_attached()
    page.get_by_label("Branch", exact=True).select_option("main")
    send(page, "Add note")
    assert calls.contents(solo, session)[-1] == "Cache for a minute."


def test_a_promoted_entry_is_edited_found_and_restored_with_its_link(solo, tab):
    _, path = start(solo, "Slow checkout", "The pool holds 20.")
    page = tab(path)
    page.get_by_label("Actions for main:1").click()
    follow(page, "Promote to knowledge")
    send(page, "Save", key="pool")
    follow(page, "Edit")
    send(page, "Save", value="The pool holds twenty.")
    page.get_by_text("Delete…").click()
    send(page, "Delete")
    for name in ("Knowledge", "Deleted", "pool", "Restore"):
        follow(page, name)
    send(page, "Save")
    follow(page, "Slow checkout")
    expect(page.locator(".chosen")).to_contain_text("The pool holds 20.")


def test_a_draft_outlasts_a_reload_once_the_session_has_grown_or_ended(solo, tab):
    session, path = start(solo, "Slow checkout", "First")
    page = tab(path)
    page.get_by_label("Note", exact=True).fill("Half a thought")
    for number in range(step_pages.SIZE):
        calls.note(solo, session, f"Step {number}")
    page.reload()
    expect(page.get_by_label("Note", exact=True)).to_have_value("Half a thought")
    calls.finalize(solo, session, outcome="Fixed.")
    page.reload()
    expect(page.get_by_label("What you were typing")).to_have_value("Half a thought")
