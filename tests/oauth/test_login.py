"""`thoughtline login`, and the commands that then need no variable."""

import json
import re
import stat
import subprocess

import pytest

from tests.harness import raw, servers
from tests.oauth.flows import status_of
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
    assert "THOUGHTLINE_TOKEN" not in written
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


def test_each_failure_says_what_to_do(plain, home):
    assert "THOUGHTLINE_OAUTH=true" in run("login", plain.url, check=False).stderr
    assert "should look like" in run("login", "ftp://localhost", check=False).stderr
    path = keep(home, {plain.base_url: "tl_access_0"})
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
