"""A page, with its links and forms, belongs to the workspace that it was drawn for."""

import html
import re

import pytest
from playwright.sync_api import expect

from tests.formats import files
from tests.harness import waiting
from tests.harness.teams import bearer
from tests.tools import calls
from tests.web.tabs import follow, send
from tests.web.test_repeats import stored
from tests.web.visitors import start, words
from thoughtline.web import routes

PAGES = [page for page in routes.PAGES if page.role and not page.path.endswith("/events")]


def workspace_of(page):
    return re.search(r'id="workspace"[^>]*>([^<]*)', page.text)[1]


@pytest.fixture
def both(team, rivals, visitor):
    """A browser in both workspaces, whose default is that of the rivals."""
    return visitor(team, "root", "admin").sign_in(rivals.token("root", "admin"))


def test_every_link_and_form_of_every_page_names_its_workspace(team, both):
    root = team.join("root", role="admin")
    session, _ = start(root, "Slow checkout", "The pool is dry.", project="shop")
    step = calls.note(root, session, "Order disks.", "next_action")
    handoff = root.call("sequentialthinking_handoff", sessionId=session)["url"].rpartition("/")[2]
    root.call("set_knowledge", key="pool", value="ten")
    query = {"workspace": team.name, "key": "pool", "step": step, "older_than": "1s"}
    for route in (page for page in PAGES if not page.is_download):
        path = re.sub("{.*}", handoff, route.path.replace("{session_id}", session))
        page = both.get(path, params=query)
        assert (page.status_code, workspace_of(page)) == (200, team.name), path
        body = page.text.partition("<body")[2]
        for address in re.findall(r'(?:href|action|data-events)="([^#"][^"]*)"', body):
            if address.startswith("/"):
                named = re.findall(r"[?&]workspace=([^&#]*)", html.unescape(address))
                assert (named, address.count("?")) == ([team.name], 1), (path, address)
        for form in re.findall("<form.*?</form>", body, re.S):
            is_sent = "<button" in form or 'role="search"' in form
            assert not is_sent or f'name="workspace" value="{team.name}"' in form, (path, form)


def test_no_form_falls_back_on_another_workspace(team, rivals, visitor):
    browser = visitor(rivals, "root", "admin")
    typed = {"key": "pool", "value": "Ours", "member": "ben", "name": "Hooks", "secrets": "off"}
    sent, before = browser.fields("/account") | typed | {"workspace": team.name}, stored(rivals)
    for page in (page for page in PAGES if page.submit):
        refused = browser.post(re.sub("{.*}", "none", page.path), data=sent)
        assert refused.status_code == 401, page.path
        assert f'no access to the workspace "{team.name}", so nothing was done' in words(refused)
    assert stored(rivals) == before


def test_an_address_that_names_no_workspace_opens_in_the_default(team, rivals, both):
    assert workspace_of(both.get("/knowledge")) == rivals.name
    moved = both.submit(f"/switch?next=/audit?workspace={rivals.name}", workspace=team.name)
    assert moved.headers["location"] == f"/audit?workspace={team.name}"
    assert workspace_of(both.get("/knowledge")) == team.name


def test_a_double_click_on_signing_in_keeps_the_other_workspace(team, rivals, visitor):
    browser = visitor(team, "ana")
    cookie = {"Cookie": f"thoughtline={browser.cookies['thoughtline']}"}
    sent = browser.fields("/sign-in") | {"token": rivals.token("ana")}
    for _ in range(2):
        browser.post("/sign-in", data=sent, headers=cookie)
    for name in (team.name, rivals.name):
        assert workspace_of(browser.get("/", params={"workspace": name})) == name


def test_an_upload_and_a_download_stay_in_their_workspace(team, rivals, both):
    _, path = start(team.join("ana"), "Slow checkout")
    sent, before = both.fields(f"/import?workspace={team.name}"), stored(rivals)
    history = {"file": ("current_session.jsonl", files.staged_store(files.two_problems()).encode())}
    assert workspace_of(both.post("/import", data=sent, files=history)) == team.name
    assert stored(rivals) == before
    assert "Slow checkout" in both.get(f"{path}/download?workspace={team.name}").text


def test_a_token_opens_only_the_addresses_of_its_own_workspace(team, rivals):
    def status(workspace):
        return team.server.http.get(f"/digest?workspace={workspace}", headers=headers).status_code

    headers = bearer(team.token("ana"))
    assert [status(each) for each in (team.name, rivals.name, "absent")] == [200, 404, 404]


def test_a_revoked_workspace_says_so_and_offers_the_other(team, rivals, both):
    rivals.revoke("root")
    waiting.until(lambda: both.get("/").status_code == 401)
    told = words(both.get("/"))
    assert f'no access to the workspace "{rivals.name}": your access is revoked' in told
    assert f"Sign in again Switch to {team.name}" in told

    switch = re.search(r'<form method="post" action="(/switch[^"]*)', both.get("/audit").text)[1]
    assert both.submit(switch, workspace=team.name).headers["location"].startswith("/audit?")
    assert workspace_of(both.get("/")) == team.name
    assert "your access is revoked" in words(both.get(f"/?workspace={rivals.name}"))


@pytest.mark.slow
def test_old_tabs_keep_their_workspace_when_another_switches(team, rivals, browse):
    ana, rex = team.join("ana"), rivals.join("rex")
    session, path = start(ana)
    other = browse(team.server.base_url, rivals.token("ben"))
    other.goto("/sign-in")
    send(other, "Sign in", token=team.token("ben"))
    form, live, listing = (other.context.new_page() for _ in range(3))
    for page, address in ((form, "/knowledge/new"), (live, path), (listing, "/knowledge")):
        page.goto(address)
    form.get_by_label("Value").fill("Ours alone")

    other.locator(".account summary").click()
    send(other, f"Switch to {rivals.name}")
    expect(other.locator("#workspace")).to_have_text(rivals.name)

    form.reload()
    send(form, "Save", key="pool")
    follow(listing, "New entry")
    send(listing, "Save", key="size", value="Also ours")
    calls.note(ana, session, "Still live.")
    expect(live.locator("#log")).to_contain_text("Still live.")
    assert [len(each.call("get_knowledge")["entries"]) for each in (ana, rex)] == [2, 0]
