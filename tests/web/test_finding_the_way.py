"""Links lead where they say, and every page leads on. In Chromium."""

import pytest
from playwright.sync_api import expect

from tests.tools import calls
from tests.web.tabs import PHONE, follow, send
from tests.web.visitors import long_archive, start
from thoughtline.core.views import step_pages

pytestmark = pytest.mark.slow


@pytest.fixture
def long(solo):
    """The id of a session of two pages."""
    return solo.call("import_session", content=long_archive(step_pages.SIZE + 20))["session_id"]


def test_a_search_hit_opens_at_its_words(solo, tab):
    filler = "Nothing to see in this paragraph.\n\n" * 200
    start(solo, "Slow checkout", f"A lock.\n\n{filler}The **vacuum** locks <b> & all.\n\n{filler}")
    page = tab("/?q=vacuum+lock")
    follow(page, "Slow checkout")
    expect(page.locator(".chosen mark")).to_have_text(["lock", "vacuum", "locks"])
    expect(page.locator("strong mark")).to_be_in_viewport()
    expect(page.locator(".chosen")).to_contain_text("The vacuum locks <b> & all.")


def test_a_search_keeps_the_filters_and_any_writer_is_an_author(sqlite_team, solo, tab):
    session, _ = start(solo, "Slow checkout", "The pool is full.", project="shop")
    start(solo, "Slow reports", "The pool is idle.", project="shop")
    calls.note(sqlite_team.join("cy"), session, "The pool leaks.")
    page = tab("/?project=shop")
    page.get_by_label("Author").select_option("cy")
    send(page, "Filter")
    expect(page.locator(".session .title")).to_have_text(["Slow checkout"])
    page.get_by_label("Search all sessions").fill("pool")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_label("Project", exact=True)).to_have_value("shop")
    expect(page.locator(".snippet")).to_have_text(["The pool leaks."])
    page.goto("/?author=CY")
    expect(page.locator(".session .title")).to_have_text(["Slow checkout"])


def test_a_branch_is_read_alone_from_its_first_step(solo, long, tab):
    calls.note(solo, long, "Try a cache.", branch_id="cache", branch_from_step_id="main:2")
    calls.note(solo, long, "Elsewhere.")
    page = tab(f"/sessions/{long}")
    follow(page, "cache")
    expect(page.locator(".step .prose")).to_have_text(["Try a cache."])
    expect(page.get_by_label("Branch", exact=True)).to_have_value("cache")
    calls.merge(solo, "cache", sessionId=long, outcome="abandoned", conclusion="It was cold.")
    expect(page.locator(".step .prose")).to_have_text(["Try a cache.", "It was cold."])
    follow(page, "See where it forked")
    expect(page.locator(".chosen")).to_contain_text("Note 2.")

    page.goto(solo.call("sequentialthinking_handoff", sessionId=long)["url"] + "?branch=main")
    follow(page, "Later")
    expect(page.locator(".step .prose").last).to_have_text("It was cold.")
    expect(page.locator("#log")).not_to_contain_text("Try a cache.")


def test_latest_shows_the_last_step_on_a_phone(long, tab):
    page = tab(f"/sessions/{long}", **PHONE)
    follow(page, "Latest")
    expect(page.locator(".step").last).to_be_in_viewport(ratio=1)


def test_a_link_in_the_brief_still_leads_to_its_step_when_it_is_shared(solo, long, tab):
    calls.note(solo, long, "Use the index.", "decision")
    page = tab(f"/sessions/{long}?from=latest")
    page.get_by_label("Note", exact=True).fill("Half a note")
    link = page.locator("#brief .kind-decision .ref")
    link.click()
    expect(page.locator(".step:target")).to_be_in_viewport()
    expect(page.get_by_label("Note", exact=True)).to_have_value("Half a note")
    shared = {page.url, link.get_attribute("href")}
    for number in range(step_pages.SIZE):
        calls.note(solo, long, f"Later {number}.")
    for address in shared:
        page.goto("about:blank")
        page.goto(address)
        expect(page.locator(".step:target")).to_contain_text("Use the index.")


def test_a_label_opens_a_step_of_a_handoff_and_an_unknown_one_leads_back(solo, tab):
    session, path = start(solo, "Slow checkout", "First", "Second")
    handoff = solo.call("sequentialthinking_handoff", sessionId=session)["url"]
    page = tab(path)
    page.goto(f"{handoff}?step=main:2")
    expect(page.locator(".chosen")).to_contain_text("Second")
    for address in (f"{handoff}?step=", f"{path}?step=", f"{path}?branch=", f"{path}/move?step="):
        page.goto(f"{address}main:9")
        expect(page.get_by_role("alert")).to_contain_text('"main:9"')
        follow(page, "Go back to its steps")
        assert address.partition("?")[0].removesuffix("/move") in page.url
        expect(page.locator(".step")).to_have_count(2)


def test_the_audit_record_names_sessions_and_steps(solo, tab):
    session, _ = start(solo, "Slow checkout")
    calls.note(solo, session, "Order disks.", "next_action", assignee="me")
    gone, _ = start(solo, "Short-lived")
    solo.call("delete_session", session_id=gone, expected_version=calls.version(solo, gone))
    page = tab("/audit", role="admin")
    expect(page.get_by_role("row").filter(has_text="session.delete")).to_contain_text(gone)
    expect(page.get_by_role("row").filter(has_text="step.assign")).to_contain_text("Slow checkout")
    follow(page, "main:1")
    expect(page.locator(".chosen")).to_contain_text("Order disks.")


def test_the_audit_record_gives_a_moved_step_s_label_only_with_its_session(
    sqlite_team, solo, visitor
):
    _, path = start(solo, "Slow checkout", "First")
    other, _ = start(solo, "Nightly report", "One", "Two")
    ben = visitor(sqlite_team, "ben", "admin")
    ben.submit(f"{path}/move?step=main:1", to=other)
    moved_in, moved_out = ben.read("/audit").split("step.move_out")
    assert "main:3" in moved_in
    assert "a step now in another session" in moved_out


def test_cancel_returns_to_the_step(solo, tab):
    _, path = start(solo, "Slow checkout", "First", "Second")
    page = tab(path)
    for form in ("Promote to knowledge", "Revise"):
        page.get_by_label("Actions for main:2").click()
        follow(page, form)
        follow(page, "Cancel")
        expect(page.locator(".chosen")).to_contain_text("Second")
