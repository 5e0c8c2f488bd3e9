"""An open session keeps up, leaves its reader in peace, and says Live only when it is."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.tools import calls
from tests.web.visitors import long_archive, start
from thoughtline.core.views import step_pages

# The browser notes a stream that is cut or refused.
CUT = ["net::ERR_", "status of 401", "status of 404"]
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def watch(sqlite_team, browse):
    """`watch(path)` is a live page that ben has open."""

    def open_page(path):
        page = browse(sqlite_team.server.base_url + path, sqlite_team.token("ben"), expected=CUT)
        expect(page.locator("#live")).to_have_text("Live")
        return page

    return open_page


@pytest.fixture
def full(solo):
    """The id of a session that fills one page."""
    return solo.call("import_session", content=long_archive(step_pages.SIZE))["session_id"]


def arrive(page, member, session_id, *contents, kind="note"):
    for content in contents:
        calls.add(member, session_id, content, kind)
    expect(page.locator(".step").last).to_contain_text(contents[-1])


def test_steps_being_read_stay_where_they_are(solo, full, watch):
    page = watch(f"/sessions/{full}?from=latest")
    read = page.locator(".step", has_text="Note 3.")
    read.evaluate("step => step.scrollIntoView()")
    before = read.bounding_box()["y"]
    arrive(page, solo, full, *(f"Decision {n}." for n in range(8)), kind="decision")
    expect(page.locator(".step")).to_have_count(step_pages.SIZE + 8)
    assert read.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_a_permalink_keeps_its_address_and_its_highlight(solo, full, watch):
    page = watch(f"/sessions/{full}?step=main:45")
    address = page.url
    page.locator("#composer").scroll_into_view_if_needed()
    for content in ("One more", "And another"):
        arrive(page, solo, full, content)
    assert page.url == address
    expect(page.locator(".chosen")).to_contain_text("Note 45.")


def test_the_highlight_stays_when_a_new_step_takes_the_same_label(solo, watch):
    session_id = calls.think(solo, "Checkout is slow at noon.")["sessionId"]
    calls.note(solo, session_id, "The pool graph is flat.")
    page = watch(f"/sessions/{session_id}?step=main:2")
    calls.think(solo, "Try the proxy next.", 2, sessionId=session_id)
    expect(page.locator(".label")).to_have_text(["main:1", "main:2.1", "main:2.2"])
    expect(page.locator(".chosen")).to_contain_text("The pool graph is flat.")


def test_a_selection_an_open_menu_and_the_focus_outlast_changes(solo, watch):
    session_id, path = start(solo, "Slow checkout", "The **pool** is dry")
    page = watch(path)
    page.get_by_label("Actions for main:1").press("Enter")
    page.keyboard.press("Tab")
    page.locator(".step .prose").evaluate("text => getSelection().selectAllChildren(text)")
    arrive(page, solo, session_id, "It is not")
    calls.add(solo, session_id, "It is full", supersedes_step_id="main:1")
    expect(page.locator(".step").first).to_contain_text("Revised in main:3")
    assert page.evaluate("getSelection().toString()").strip() == "The pool is dry"
    expect(page.get_by_role("link", name="Show as written")).to_be_focused()


@pytest.mark.slow
def test_a_page_whose_end_is_watched_catches_up_and_moves_along(solo, full, watch):
    page = watch(f"/sessions/{full}")
    page.get_by_label("Note", exact=True).click()
    page.context.set_offline(True)
    calls.add(solo, full, "One too many")
    expect(page.locator("#live")).to_have_text("Reconnecting…")
    page.context.set_offline(False)
    expect(page.locator(".step").last).to_contain_text("One too many")
    arrive(page, solo, full, "Two too many")
    expect(page.locator(".step").first).not_to_contain_text("Note 1.")
    expect(page.locator(".step").last).to_be_in_viewport()
    assert re.search(rf"{full}\?.*from=latest$", page.url)


def test_a_tab_that_was_hidden_shows_the_handoff_that_it_missed(solo, watch):
    session_id, path = start(solo, "Slow checkout", "The pool is dry")
    solo.call("sequentialthinking_handoff", sessionId=session_id, note="The older one")
    page = watch(path)
    page.evaluate(SET_HIDDEN, True)
    expect(page.locator("#live")).to_have_text("Paused")
    solo.call("sequentialthinking_handoff", sessionId=session_id, note="The newer one")
    page.evaluate(SET_HIDDEN, False)
    expect(page.locator("#live")).to_have_text("Live")
    assert "The newer one" in page.locator(".handed-off").inner_text()


@pytest.mark.slow
def test_a_frozen_server_is_not_called_live_but_a_quiet_one_is(sqlite, start_server, browse):
    server = start_server(sqlite.create())
    session_id, path = start(ana := server.team().join("ana"))
    page = browse(server.base_url + path, ana.token, expected=CUT)
    expect(page.locator("#live")).to_have_text("Live")
    page.evaluate("""async () => {
        const first = stream;
        for (let beats = 0; beats < 3; beats++) {
            await new Promise((heard) => first.addEventListener("heartbeat", heard));
        }
    }""")
    assert page.locator("#live").inner_text() == "Live"

    process = psutil.Process(server.process.pid)
    process.suspend()
    expect(page.locator("#live")).to_have_text("Reconnecting…")
    process.resume()
    arrive(page, ana, session_id, "Thawed")
    expect(page.locator("#live")).to_have_text("Live")


@pytest.mark.parametrize("cause", ["revoked", "deleted", "made private"])
def test_a_session_that_may_no_longer_be_seen_leaves_the_screen(sqlite_team, solo, watch, cause):
    session_id, path = start(solo, "Slow checkout", "The pool is dry")
    page = watch(path)
    page.get_by_label("Note", exact=True).fill("Half a thought")
    if cause == "revoked":
        sqlite_team.revoke("ben")
    elif cause == "deleted":
        version = calls.version(solo, session_id)
        solo.call("delete_session", session_id=session_id, expected_version=version)
    else:
        solo.call("update_session", session_id=session_id, private=True)
    heading = "Signed out" if cause == "revoked" else "No longer here"
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    assert "pool is dry" not in page.content()
    assert "Slow checkout" not in page.content()
    expect(page.get_by_label("What you were typing")).to_have_value("Half a thought")
