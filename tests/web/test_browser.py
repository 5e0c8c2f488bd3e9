"""The flows that people go through, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.formats import files
from tests.harness import proxies, waiting
from tests.web.tabs import PHONE, follow, send
from tests.web.visitors import start, steps_of

# Short enough for every field, and with no comma, so that it is one keyword.
HOSTILE = """"'></textarea></title><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"""


def assert_is_only_text(page):
    expect(page.locator("main")).to_contain_text(HOSTILE)
    assert page.locator("main :is(img, script, [href^=javascript])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.mark.slow
def test_a_writer_curates_a_session_on_a_phone_with_hostile_text(sqlite_team, browse):
    ana = sqlite_team.join(HOSTILE)
    session_id, path = start(ana, HOSTILE, "![x](/x.png) [y](javascript:alert(3))", project=HOSTILE)
    on = {"session_id": session_id}
    sources = [{"uri": "javascript:alert(4)", "locator": HOSTILE, "excerpt": HOSTILE}]
    ana.call("add_step", **on, kind="next_action", content=HOSTILE, sources=sources)
    ana.call("sequentialthinking_branch", **on, branchName=HOSTILE)
    ana.call("add_step", **on, branch_id=HOSTILE, kind="decision", content="w" * 500)
    ana.call(
        "sequentialthinking_merge",
        **on,
        branchName=HOSTILE,
        outcome="abandoned",
        conclusion=HOSTILE,
    )
    handoff = ana.call("sequentialthinking_handoff", **on, note=HOSTILE)["url"]
    page = browse(sqlite_team.server.base_url + path, ana.token, **PHONE)
    expect(page).to_have_title(re.compile("onerror"))

    send(page, "Add note", content=HOSTILE, source=HOSTILE)
    expect(page.locator(".step:target")).to_contain_text(HOSTILE)
    follow(page, "Resolve")
    assert_is_only_text(page)
    send(page, "Resolve", content=f"Done {HOSTILE}")
    expect(page.locator("#brief")).not_to_contain_text("Next actions")
    page.get_by_label("Actions for main:4").click()
    follow(page, "Revise")
    expect(page.get_by_label("New text")).to_have_value(HOSTILE)
    send(page, "Revise", content="Corrected")
    expect(page.locator(".revision .prose")).to_have_text([HOSTILE, "Corrected"])

    follow(page, "Finalize")
    page.get_by_text("what is left to do").click()
    names = ("outcome", "rationale", "assumptions", "rejected_options", "risks", "next_actions")
    send(
        page, "Finalize", evidence="main:2", open_questions=HOSTILE, **dict.fromkeys(names, HOSTILE)
    )
    assert page.locator("#brief .outcome").inner_text().count(HOSTILE) == 8
    for elsewhere in ("/", "/?q=onerror", "/decisions", handoff, path):
        page.goto(elsewhere)
        assert_is_only_text(page)
    follow(page, "Reopen")
    send(page, "Reopen", reason=HOSTILE)
    expect(page.locator("#heading .status")).to_have_text("Active")
    assert_is_only_text(page)
    written = [step["content"] for step in steps_of(ana, session_id)]
    assert written[-3:] == [HOSTILE, f"Done {HOSTILE}", "Corrected"]


def test_a_step_becomes_knowledge_that_is_tried_edited_and_deleted(sqlite_team, browse):
    _, path = start(ana := sqlite_team.join("ana"), "Slow checkout", HOSTILE)
    page = browse(sqlite_team.server.base_url + path, ana.token)
    page.get_by_label("Actions for main:1").click()
    follow(page, "Promote to knowledge")
    send(page, "Save", key=HOSTILE, project=HOSTILE, keywords=f"latency, {HOSTILE}")
    assert_is_only_text(page)
    expect(page.get_by_role("link", name="Slow checkout")).to_be_visible()

    follow(page, "Edit")
    page.get_by_label("Store it as JSON").check()
    send(page, "Save", value=json.dumps({"size": 20}))
    expect(page.locator("#history")).to_contain_text(HOSTILE)
    (entry,) = ana.call("get_knowledge", project=HOSTILE)["entries"]
    assert (entry["key"], entry["value"]) == (HOSTILE, {"size": 20})

    follow(page, "Knowledge")
    page.locator("#trial select").select_option(HOSTILE.casefold())
    send(page, "Try it", say="Why is latency so high?")
    expect(page.get_by_role("list", name="Brought up")).to_contain_text(HOSTILE)
    assert_is_only_text(page)
    follow(page, HOSTILE)
    page.get_by_text("Delete…").click()
    send(page, "Delete")
    assert ana.call("get_knowledge", project=HOSTILE)["entries"] == []
    follow(page, "Restore")
    send(page, "Save")
    assert ana.call("get_knowledge", project=HOSTILE)["count"] == 1


def test_an_admin_imports_a_file_and_manages_tokens(sqlite_team, browse):
    base_url, token = sqlite_team.server.base_url, sqlite_team.token("root", "admin")
    page = browse(f"{base_url}/import", token, expected=["status of 400"])
    content = files.Branches().think(HOSTILE).handoff().encode()
    page.set_input_files(
        "[name=file]", {"name": HOSTILE, "mimeType": "text/plain", "buffer": content}
    )
    send(page, "Import", project=HOSTILE)
    expect(page.locator(".notice")).to_contain_text("Added 1 step in 1 session.")

    follow(page, "Members")
    send(page, "Create token", member=HOSTILE, expires=HOSTILE)
    expect(page.get_by_role("alert")).to_contain_text("is not an expiry")
    send(page, "Create token", expires="90d")
    assert_is_only_text(page)
    secret = page.locator("#secret pre").inner_text()
    assert len(sqlite_team.connect(secret).call("list_sessions")["sessions"]) == 1
    expect(page.locator(".clients")).to_contain_text(f"Bearer {secret}")

    page.reload()
    assert secret not in page.content()
    row = page.get_by_role("row").filter(has_text=HOSTILE)
    row.get_by_text("Revoke…").click()
    send(page, "Revoke")
    expect(row).to_contain_text("Revoked")
    follow(page, "Audit")
    expect(page.get_by_role("row").nth(1)).to_contain_text("token.revoke")
    assert_is_only_text(page)


def test_the_demo_can_be_read_with_the_keyboard(sqlite, server_on, browse):
    server = server_on(sqlite)
    done = server.cli("demo", port=server.port)
    url = re.search(r"open (\S+)", done.stderr)[1]
    page = browse(url, done.stdout.strip(), permissions=["clipboard-read", "clipboard-write"])
    page.keyboard.press("/")
    page.keyboard.type("tax lookup")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to content")).to_be_focused()
    with page.expect_navigation():
        page.get_by_role("link", name="Checkout times out").first.press("Enter")

    for drawn in ("path.fork", "path.merge", ".cross", ".revision", ".flag.warning", "table"):
        expect(page.locator(f"#log {drawn}").first).to_be_attached()
    expect(page.locator("#told-of")).to_contain_text("the pool ran dry")
    expect(page.locator("#reached")).to_contain_text("Staging")
    page.get_by_label("Copy the line").press("Enter")
    expect(page.get_by_label("Copy the line")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(r"Call sequentialthinking_resume with sessionId \w+", copied)
    assert f"/sessions/{copied.split()[-1]}?" in page.url
    page.get_by_text("Download").press("Enter")
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".menu[open]")).to_have_count(0)
    for name, beginning in (("Markdown", "# Checkout"), ("JSON", "{")):
        page.get_by_text("Download").press("Enter")
        with page.expect_download() as download:
            page.get_by_role("link", name=name).press("Enter")
        assert download.value.path().read_text().startswith(beginning)

    page.locator("summary", has_text="Account of").press("Enter")
    send(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()


@pytest.mark.slow
def test_steps_arrive_live_from_another_replica_behind_a_prefix(team, start_server, browse):
    replica = start_server(team.server.database_url)
    session_id, path = start(ana := team.join("ana"))
    # A stream that is cut, or refused, is noted by the browser.
    cut = ["net::ERR_", "status of 401", "status of 502"]
    with proxies.nginx(replica, replica, waiting.free_port()) as base_url:
        page = browse(base_url + path, team.token("ben"), expected=cut)
        assert page.url == f"{base_url}{path}?workspace={team.name}"
        expect(page.locator("#live")).to_have_text("Live")
        page.get_by_label("Note", exact=True).fill("Half a thought")
        ana.call("add_step", session_id=session_id, kind="decision", content=HOSTILE)
        expect(page.locator(".step")).to_contain_text([HOSTILE])
        revision = {"content": "Second", "kind": "observation", "supersedes_step_id": "main:1"}
        ana.call("add_step", session_id=session_id, **revision)
        expect(page.locator(".step")).to_contain_text(["Revised in main:2", "Second"])
        expect(page.locator("#brief")).not_to_contain_text("Decisions")
        expect(page.get_by_label("Note", exact=True)).to_be_focused()

        with page.expect_navigation():
            page.keyboard.press("Control+Enter")
        expect(page.locator(".step").last).to_contain_text("Half a thought")
        addresses = re.findall(r'(?:href|src|action)="(/[^"]*)', page.content())
        assert [each for each in addresses if not each.startswith("/thoughtline/")] == []
        secret = next(c["value"] for c in page.context.cookies() if c["name"] == "thoughtline")
        cookie = {"Cookie": f"thoughtline={secret}"}
        assert team.server.http.get(path, headers=cookie).status_code == 200

        team.revoke("ben")
        expect(page.get_by_role("heading", level=1)).to_have_text("Signed out")
