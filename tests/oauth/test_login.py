"""`thoughtline login`, and the commands that then need no variable."""

import http.server
import json
import re
import stat
import subprocess
import threading

import pytest

from tests.harness import raw, servers, waiting
from tests.oauth.flows import OAuthClient, status_of
from tests.web.visitors import words


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def run(*arguments, **options):
    return servers.cli(*arguments, data_dir=None, **options)


def log_in(browser, url, answer="approve"):
    command = [*servers.COMMAND, "login", url, "--no-browser"]
    with subprocess.Popen(
        command, env=servers.environment(), stderr=subprocess.PIPE, text=True
    ) as login:
        try:
            address = next(line for line in login.stderr if line.startswith("http"))
            page = browser.get(address.strip(), follow_redirects=True)
            assert "Access lasts 90 days" in words(page)
            form = browser.fields("/sign-out") | {"answer": answer, "role": "writer"}
            browser.post(page.url, data=form, follow_redirects=True)
            return login.stderr.read()
        finally:
            login.kill()


def keep(home, tokens):
    path = home / ".config/thoughtline/logins.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps([{"server": each, "token": tokens[each]} for each in tokens]))
    return path


@pytest.mark.slow
def test_after_login_nothing_needs_a_variable_until_logout(team, visitor, home):
    server, browser = team.server, visitor(team, "ana")
    path = home / ".config/thoughtline/logins.json"
    assert "not signed in" in log_in(browser, server.base_url, "decline")
    assert not path.exists()
    assert "Signed in" in log_in(browser, server.base_url)
    earlier = json.loads(path.read_text())[0]["token"]
    assert "Signed in" in log_in(browser, f"{server.url}?project=billing")
    token = json.loads(path.read_text())[0]["token"]
    assert (status_of(server, earlier), status_of(server, token)) == (401, 200)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    bridged = team.attach(servers.on_stdio("bridge"))
    bridged.call("sequentialthinking", **raw.thought("Checkout is slow."))
    assert "Checkout is slow" in run("sessions").stdout
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "one"})
    assert run("hook", "codex", input=event, forked=False).stderr == ""

    run("logout")
    assert (status_of(server, token), token in path.read_text()) == (401, False)
    assert "not signed in" in run("logout", check=False).stderr


@pytest.mark.parametrize(
    ("client", "file"),
    [
        ("claude-code", ".claude.json"),
        ("codex", ".codex/config.toml"),
        ("gemini", ".gemini/settings.json"),
    ],
)
def test_setup_then_writes_a_bridge_and_no_token(sqlite_team, home, client, file):
    server = sqlite_team.server
    run("setup", client, "--url", server.url)
    keep(home, {server.base_url: sqlite_team.token("ana")})
    done = run("setup", client)
    assert "are answered" in done.stdout
    assert "THOUGHTLINE_TOKEN" not in done.stdout
    written = (home / file).read_text()
    assert '"bridge"' in written
    assert "tl_" not in written
    # Gemini keeps its hooks here too, and they name the variable so that it is not withheld.
    assert "THOUGHTLINE_TOKEN" not in written.partition('"hooks"')[0]
    assert "No file needs to change" in run("setup", client).stdout
    run("setup", client, "--remove")
    assert not (home / file).exists() or "bridge" not in (home / file).read_text()


def test_a_login_goes_to_its_own_server_alone(sqlite_team, plain, home):
    server = sqlite_team.server
    sqlite_team.join("ben").call("create_session", title="On the server")
    keep(home, {server.base_url: sqlite_team.token("ana")})
    assert "On the server" in run("sessions", url=f"{server.base_url}/bearer/mcp").stdout
    for url in (plain.url, f"{server.base_url}/other/mcp"):
        assert "set THOUGHTLINE_TOKEN" in run("sessions", url=url, check=False).stderr
    assert "no database yet" in servers.cli("sessions", check=False).stderr


@pytest.mark.slow
def test_login_at_another_spelling_names_the_one_that_works(sqlite, start_server, visitor, home):
    port = waiting.free_port()
    server = start_server(
        sqlite.create(), port=port, oauth=True, public_url=f"http://LocalHost:{port}"
    )
    refused = run("login", server.url, "--no-browser", check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    advised = re.search(r"login (\S+)`", refused.stderr)[1]
    assert advised == f"http://localhost:{port}"
    team = server.team()
    browser = visitor(team)
    browser.base_url = advised
    assert "Signed in" in log_in(browser.sign_in(team.token("ana")), advised)
    assert "No sessions yet" in run("sessions").stderr


@pytest.mark.parametrize(
    ("status", "advice"), [(308, "login https://think.example/team`"), (421, "to that name")]
)
def test_login_explains_a_redirect_and_a_name_that_is_not_served(command, home, status, advice):
    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(status)
            self.send_header("Location", "https://think.example/team/mcp")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        assert advice in command("login", f"http://127.0.0.1:{proxy.server_port}").stderr


def test_a_login_stops_while_oauth_is_off_and_can_still_be_revoked(
    team, visitor, server_on, database, home
):
    client, turned_off = OAuthClient(team.server), server_on(database)
    client.id, client.redirect_uri = "thoughtline", "http://127.0.0.1/callback"
    token = client.tokens(visitor(team, "ana"))["access_token"]
    keep(home, {turned_off.base_url: token})
    assert "OAuth, which this server has turned off" in run("sessions", check=False).stderr
    assert status_of(team.server, token) == 200
    run("logout")
    waiting.until(lambda: status_of(team.server, token) == 401)


def test_each_failure_says_what_to_do(plain, home):
    assert "THOUGHTLINE_OAUTH=true" in run("login", plain.url, check=False).stderr
    assert "should look like" in run("login", "ftp://localhost", check=False).stderr
    assert "HTTP 404" in run("login", f"{plain.base_url}/account", check=False).stderr
    assert "https:// or http://" in run("login", f"127.0.0.1:{plain.port}", check=False).stderr
    gone = f"http://127.0.0.1:{waiting.free_port()}"
    path = keep(home, {gone: "tl_access_0"})
    assert f"You are signed in to {gone}" in run("logout", plain.url, check=False).stderr
    assert "did not revoke it" in run("logout", check=False).stderr
    for damaged, cause in [
        ("{", "not JSON"),
        ('[{"server": "https://think.example"}]', "not a list of servers and tokens"),
        ('[{"server": 1, "token": "tl_access_0"}]', "not text"),
    ]:
        path.write_text(damaged)
        assert re.search(f"{cause}.* Delete it", run("sessions", check=False).stderr)


@pytest.mark.parametrize("client", ["chatgpt", "claude-web", "codex", "claude-code", "opencode"])
def test_connect_prints_an_address_and_no_token(command, client):
    flags = [] if client in ("chatgpt", "claude-web") else ["--oauth"]
    done = command("connect", client, *flags, public_url="https://think.example", oauth=True)
    assert "https://think.example/mcp" in done.stdout
    assert ("research" in done.stdout) == (client == "chatgpt")
    assert not any(word in done.stdout.lower() for word in ("bearer", "token", "false"))
    assert command("connect", client, *flags, "--token", "tl_0").returncode == 1


def test_connect_gives_a_token_the_address_without_oauth(command):
    done = command("connect", "cursor", public_url="https://think.example", oauth=True)
    assert "https://think.example/bearer/mcp" in done.stdout
