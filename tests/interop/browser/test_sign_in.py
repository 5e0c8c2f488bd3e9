"""Signing in with parts that we did not write: a provider, a browser, an SDK and the suite."""

import contextlib
import json
import re
import subprocess
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness import proxies, waiting
from tests.interop.browser.test_accessibility import AXE, FAULTS, SCREENS
from tests.oauth.flows import OAuthClient

HERE = Path(__file__).parent.parent


@contextlib.contextmanager
def node(script, *arguments, **options):
    if not (HERE / "node_modules").exists():
        waiting.missing("Node's packages")
    command = ["node", HERE / script, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        deadline = threading.Timer(300, process.kill)
        deadline.start()
        try:
            yield process
        finally:
            deadline.cancel()
            process.kill()


@contextlib.contextmanager
def team_with_provider(start_server, database):
    port = waiting.free_port()
    settings = {"oidc_client_id": "thoughtline", "oidc_client_secret": "a+b c", "oauth": True}
    server = start_server(database.create(), oidc_issuer=f"http://127.0.0.1:{port}", **settings)
    # Another host name makes the provider another site, as it is for real.
    server.base_url = f"http://localhost:{server.port}"
    server.url = f"{server.base_url}/mcp"
    team = server.team()
    team.cli("admit", "add", "--domain", "example.com")
    with node("provider.js", port, f"{server.base_url}/sign-in/callback"):
        waiting.until(lambda: proxies.is_listening(port), "the provider")
        yield team


def sign_in(page, email, button="with your company account"):
    page.get_by_role("button", name=button).click()
    page.get_by_label("Address").fill(email)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.mark.parametrize(("kind", "path"), [("http", "/mcp"), ("sse", "/sse")])
def test_a_new_teammate_goes_from_a_401_to_a_stored_thought(
    start_server, database, chromium, kind, path
):
    with team_with_provider(start_server, database) as team, chromium.new_context() as browser:
        page = browser.new_page()
        with node("sign-in.js", kind, f"{team.server.base_url}{path}?project=billing") as client:
            page.goto(client.stdout.readline())
            sign_in(page, "cat@example.com")
            expect(page.get_by_role("heading")).to_have_text("Let TypeScript SDK work as you?")
            page.get_by_role("button", name="Approve").click()
            first, second = json.loads(client.stdout.readline())
        assert (second["sessionId"], second["thoughtHistoryLength"]) == (first["sessionId"], 2)
        (stored,) = team.join("ben").call("list_sessions")["sessions"]
        assert (stored["author"], stored["project"]) == ("cat@example.com", "billing")


@pytest.mark.parametrize("screen", SCREENS)
def test_the_pages_for_signing_in_have_no_fault_that_axe_can_find(
    start_server, sqlite, chromium, screen
):
    with (
        team_with_provider(start_server, sqlite) as team,
        chromium.new_context(base_url=team.server.base_url, **SCREENS[screen]) as browser,
    ):
        browser.add_init_script(path=AXE)
        page, client = browser.new_page(), OAuthClient(team.server)
        link = team.cli("invite", "Cat", "--role", "admin", public_url=team.server.base_url).stdout

        def check(words, address=None):
            if address:
                page.goto(address)
            expect(page.locator("main")).to_contain_text(words)
            assert page.evaluate(FAULTS) == [], page.url

        check("Sign in", "/")
        sign_in(page, "unverified@example.com")
        check("You have no access")
        browser.clear_cookies()
        check("You are invited", link)
        sign_in(page, "cat@other.example")
        check("Is this the right account?")
        page.get_by_role("button", name="Join with this account").click()
        page.wait_for_url("**/")
        check("work as you", client.address())
        check("cannot connect", client.address(code_challenge=None))
        check("example.com", "/members")
        page.get_by_label("Member", exact=True).fill("ben")
        page.get_by_role("button", name="Invite by link").click()
        page.wait_for_url("**/members/invite*")
        check("It works once")
        check("ben", "/members")
        page.locator("button[name=holder][value=ben]").click()
        check("To be revoked")
        page.get_by_role("button", name="End access").click()
        check("has ended")
        check("Lift", "/members")
        check("You are signed in", "/sign-in")
        team.token("Kit")
        sign_in(page, "new@example.com")
        check("Are you new to")


def test_the_conformance_suites_authorization_scenarios(start_server, sqlite, chromium, tmp_path):
    server, port = start_server(sqlite.create(), oauth=True), waiting.free_port()
    client = OAuthClient(server, redirect_uris=[f"http://127.0.0.1:{port}/callback"])
    options = ["--url", f"{server.base_url}/oauth", "--client-id", client.id, "--port", port]
    with (
        node("node_modules/.bin/conformance", "authorization", *options, cwd=tmp_path) as suite,
        chromium.new_context() as browser,
    ):
        page = browser.new_page()
        page.goto(next(line for line in suite.stdout if line.startswith(server.base_url)))
        page.get_by_label("Token").fill(server.team().token("ana"))
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Approve").click()
        report = suite.stdout.read()
        assert suite.wait() == 0, report
    for scenario in ("authorization-server-metadata-endpoint", "authorization-code-grant"):
        assert re.search(rf"{scenario}: [1-9]\d* passed, 0 failed", report), report
