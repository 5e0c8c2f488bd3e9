"""`thoughtline setup`, on home folders as people keep them."""

import json
import os
import shlex
import shutil
import tomllib

import pytest

from tests.harness import raw, waiting
from thoughtline.cli import terminal
from thoughtline.clients import agents, hook_command, skill

CLIENTS = ["claude-code", "codex", "gemini"]
URL = "https://example.com/mcp"
THEIR_HOOKS = '{"SessionStart": [{"hooks": [{"type": "command", "command": "say hello"}]}]}'
LIVED_IN = {
    ".claude.json": '{\n  "numStartups": 1e2,\n  "name": "Zo\\u00eb \\ud83d",\n  "mcpServers": {\n'
    '    "docs": {"command": "docs", "env": {"KEY": "their-secret"}}\n  }\n}',
    ".claude/settings.json": '{\n\t"permissions": {\n\t\t"allow": ["Bash(ls:*)"]\n\t},\n'
    f'\t"hooks": {THEIR_HOOKS}\n}}\n',
    ".codex/config.toml": "# Größe\nmodel = 'o9'  # the big one\n\n[mcp_servers.docs]\n"
    'command = "docs"\nenv = { KEY = "their-secret" }\n\n# For work\n[profiles.work]\nx = 1\n',
    ".codex/hooks.json": f'{{"hooks": {THEIR_HOOKS}}}\n',
    ".gemini/settings.json": '// Mine\n{\n    "mcpServers": {\n'
    '        "docs": {"url": "https://example.com/*docs*/"} // stays last\n    },\n'
    '    /* "hooks": {}, */\n    "theme": "dark"\n}\n',
}
OLDER = {
    ".claude.json": '{"mcpServers": {"sequential-thinking": {"command": "npx", "args": ["old"]}}}',
    ".codex/config.toml": '[mcp_servers."sequential-thinking"]\ncommand = "npx"\n'
    '[mcp_servers."sequential-thinking".env]\nOLD = "1"\n\n# For work\n[profiles.work]\nx = 1\n',
    ".gemini/settings.json": '{"mcpServers": {"sequential-thinking": {\n'
    '"command": "npx", // For work\n"args": ["old"]}}}',
}


def fill(home, files, save=str.encode):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(save(text))


def files_in(home):
    return {str(p.relative_to(home)): p.read_bytes() for p in home.rglob("*") if p.is_file()}


def hook_commands(client):
    agent = agents.named(client)
    hooks = agent.read(agent.hooks_file).data["hooks"]
    return {event: groups[-1]["hooks"][0]["command"] for event, groups in hooks.items()}


def our_hooks(client):
    """Each one's event and matcher."""
    agent = agents.named(client)
    return {
        (event, group.get("matcher")): hook
        for event, groups in agent.read(agent.hooks_file).mapping("hooks").items()
        for group in groups
        for hook in filter(hook_command.is_ours, group["hooks"])
    }


@pytest.mark.parametrize("client", CLIENTS)
def test_it_installs_what_works_and_writes_no_token(command, home, plain, token, client):
    done = command("setup", client, "--project", "web & api", url=plain.url, token=token)
    assert done.returncode == 0, done.stdout
    assert "ok    hooks" in done.stdout
    assert ("/hooks" in done.stdout.partition("Left to do")[2]) == (client == "codex")
    agent, url = agents.named(client), f"{plain.url}?project=web+%26+api"
    assert agent.entry()["url"] == url
    assert "THOUGHTLINE_TOKEN" in agents.credential(agent.entry())
    assert raw.post(plain, token, path=url).is_success
    (line,) = set(hook_commands(client).values())
    assert shlex.split(line)[1:] == ["hook", client, "--url", url]
    assert skill.path_in(agent.skills_folder).read_text("utf-8") == skill.text()
    written = b"".join(text for name, text in files_in(home).items() if "SKILL" not in name)
    assert [word for word in (token, "allow", "trust", "approve") if word.encode() in written] == []


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    "save",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["plain", "windows"],
)
def test_a_second_run_changes_nothing_and_removal_restores_each_byte(command, home, client, save):
    fill(home, LIVED_IN, save)
    before = files_in(home)
    preview = command("setup", client, "--allow", "--dry-run", url=URL).stdout
    assert files_in(home) == before
    assert URL in preview
    assert "their-secret" not in preview

    assert command("setup", client, "--allow", url=URL).returncode == 0
    installed = files_in(home)
    assert "No file needs to change" in command("setup", client).stdout
    command("setup", client, "--remove", "--dry-run")
    assert files_in(home) == installed != before
    assert command("setup", client, "--remove").returncode == 0
    assert files_in(home) == before


@pytest.mark.parametrize("client", CLIENTS)
def test_removal_leaves_no_file_in_a_home_that_had_none(command, home, client):
    command("setup", client, "--allow", url=URL)
    command("setup", client, "--remove")
    assert files_in(home) == {}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("moment", ["errors", "edits", "reminder"])
def test_a_hook_that_is_left_out_stays_out_until_it_is_asked_for(command, home, client, moment):
    assert f"--no-{moment} leaves it out" in command("setup", client, url=URL).stdout
    every = our_hooks(client)
    command("setup", client, f"--no-{moment}")
    assert f"nothing. --{moment} turns" in command("setup", client, "--allow").stdout
    fewer = our_hooks(client)
    assert len(every.keys() - fewer.keys()) == 1
    assert all(hook["command"].endswith(f" --no-{moment}") for hook in fewer.values())
    command("setup", client, f"--{moment}")
    assert our_hooks(client) == every


def test_an_installation_with_fewer_hooks_is_updated_in_place(command, home):
    ours = {"type": "command", "command": f"/old/thoughtline hook claude-code --url {URL}"}
    theirs = {"type": "command", "command": "say hello"}
    tools = {"matcher": "mcp__thoughtline__.*", "hooks": [theirs, ours | {"timeout": 9}]}
    hooks = {"PreToolUse": [tools], "PreCompact": [{"hooks": [ours]}]}
    fill(home, {".claude/settings.json": json.dumps({"hooks": hooks})})
    command("setup", "claude-code", url=URL)
    now = our_hooks("claude-code")
    assert [event for event, _ in now].count("PreToolUse") == 2
    assert now["PreToolUse", "mcp__thoughtline__.*"]["timeout"] == 9
    assert {("Stop", None), ("PreCompact", None)} < now.keys()
    assert "/old/" not in str(now)
    command("setup", "claude-code", "--remove")
    left = json.loads((home / ".claude/settings.json").read_text())
    assert left == {"hooks": {"PreToolUse": [tools | {"hooks": [theirs]}]}}


def test_a_command_that_cannot_start_fails_the_check(command, plain, token, monkeypatch, home):
    monkeypatch.setattr(terminal, "own_path", lambda: str(home / "thoughtline"))
    done = command("setup", "codex", url=plain.url, token=token)
    assert (done.returncode, "FAIL  hooks" in done.stdout) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_on_windows_it_writes_what_powershell_can_start(
    command, plain, token, monkeypatch, home, client
):
    if not shutil.which("pwsh"):
        waiting.missing("pwsh")
    program = home.parent / "Zoë O'Neil\u2019s (x86) & $co" / "thoughtline"
    program.parent.mkdir()
    program.symlink_to(terminal.own_path())
    monkeypatch.setattr(terminal, "own_path", lambda: str(program))
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("POWERSHELL_UPDATECHECK", "Off")
    options = ["--project", "shop", "--private", "--no-edits"]
    command("setup", client, *options, url=plain.url)
    for_posix = our_hooks(client)

    monkeypatch.setattr(hook_command, "IS_WINDOWS", True)
    assert hook_command.fault(for_posix["SessionStart", None])
    assert "ok    hooks" in command("setup", client, token=token).stdout
    assert our_hooks(client).keys() == for_posix.keys()
    command("setup", client, "--remove")
    assert [name for name in files_in(home) if "powershell" not in name] == []


def test_allow_adds_each_clients_own_rule(command, home):
    for client in CLIENTS:
        command("setup", client, "--allow", url=URL)
    rules = json.loads((home / ".claude/settings.json").read_text())["permissions"]
    assert rules == {"allow": ["mcp__sequential-thinking"]}
    assert agents.named("codex").entry()["default_tools_approval_mode"] == "approve"
    assert agents.named("gemini").entry()["trust"] is True


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("consent", [{"input": "y\n"}, {"option": ["--yes"]}])
def test_an_older_server_is_replaced_only_with_consent(command, home, client, consent):
    fill(home, OLDER)
    before = files_in(home)
    for answer in ("n\n", ""):
        refused = command("setup", client, url=URL, input=answer)
        assert (refused.returncode, "--yes" in refused.stderr) == (1, True)
    assert "Left the server" in command("setup", client, "--remove").stdout
    assert files_in(home) == before

    command("setup", client, *consent.get("option", []), url=URL, input=consent.get("input", ""))
    agent = agents.named(client)
    assert agent.entry()["url"] == URL
    assert {"command", "args", "env"}.isdisjoint(agent.entry())
    assert client == "claude-code" or "For work" in agent.servers_file.read_text()


def test_a_new_address_keeps_the_users_additions_and_the_hooks_places(command, home):
    command("setup", "codex", url=URL)
    with (home / ".codex/config.toml").open("a") as file:
        file.write("tool_timeout_sec = 9  # slow VPN\n\n# For work\n[profiles.work]\n")
    hooks = json.loads((home / ".codex/hooks.json").read_text())
    hooks["hooks"]["SessionStart"][0]["hooks"].append({"command": "say hello"})
    (home / ".codex/hooks.json").write_text(json.dumps(hooks))

    command("setup", "codex", "--allow", url="https://example.org/mcp")
    assert (home / ".codex/config.toml").read_text() == (
        '[mcp_servers.sequential-thinking]\nurl = "https://example.org/mcp"\n'
        'bearer_token_env_var = "THOUGHTLINE_TOKEN"\ntool_timeout_sec = 9  # slow VPN\n'
        'default_tools_approval_mode = "approve"\n\n# For work\n[profiles.work]\n'
    )
    assert hook_commands("codex")["SessionStart"].endswith("https://example.org/mcp")
    command("setup", "codex", "--remove")
    assert (home / ".codex/config.toml").read_text() == "\n# For work\n[profiles.work]\n"
    assert hook_commands("codex") == {"SessionStart": "say hello"}


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { docs = { command = "docs" } }',
        'mcp_servers.docs.command = "docs"\n[tui]\nx = 1',
        '[mcp_servers]\ndocs = { command = "docs" }\nsequential-thinking = { command = "npx" }\n',
        '[mcp_servers]\ndocs.command = "docs"\nsequential-thinking.command = "npx"\n[tui]\n',
        '[mcp_servers.sequential-thinking]\ncommand = "npx"\n[tui]\n[mcp_servers.docs]\n'
        'command = "docs"\n[mcp_servers.sequential-thinking.env]\nOLD = "1"\n',
    ],
)
@pytest.mark.parametrize("options", [[], ["--token", "tl_written"]])
@pytest.mark.slow
def test_toml_tables_may_be_written_in_any_style(command, home, plain, text, options):
    fill(home, {".codex/config.toml": text})
    done = command("setup", "codex", "--yes", *options, url=plain.url)
    assert agents.named("codex").entry().get("url") == plain.url, done.stderr
    command("setup", "codex", "--remove")
    left = tomllib.loads((home / ".codex/config.toml").read_text())
    assert left == tomllib.loads(text) | {"mcp_servers": {"docs": {"command": "docs"}}}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.slow
def test_a_written_token_is_private_and_is_not_lost_or_sent_elsewhere(
    command, home, plain, token, client
):
    fill(home, LIVED_IN)
    agent = agents.named(client)
    assert token not in command("setup", client, "--token", token, "--dry-run").stdout
    command("setup", client, "--token", token, url=plain.url)
    assert agent.servers_file.stat().st_mode & 0o077 == 0
    assert sum(token.encode() in text for text in files_in(home).values()) == 1
    assert "ok    server" in command("setup", client, "--project", "shop").stdout
    assert "Unset THOUGHTLINE_TOKEN" in command("setup", client, token="tl_another").stdout
    assert "CONFLICT" in command("setup", client, url=URL).stderr
    command("setup", client, "--yes", url=URL)
    assert token not in agent.servers_file.read_text()


def test_links_and_permissions_stay(command, home):
    fill(home, {"dotfiles/gemini.json": ""})
    (home / "dotfiles/gemini.json").chmod(0o664)
    link = home / ".gemini/settings.json"
    link.parent.mkdir()
    link.symlink_to("../dotfiles/gemini.json")
    command("setup", "gemini", url=URL)
    assert URL in (home / "dotfiles/gemini.json").read_text()
    command("setup", "gemini", "--remove")
    assert (link.is_symlink(), link.read_text(), link.stat().st_mode & 0o777) == (
        True,
        "{}\n",
        0o664,
    )


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_read_only_file_stops_it_before_any_change(command, home):
    fill(home, LIVED_IN)
    (home / ".claude/settings.json").chmod(0o444)
    before = files_in(home)
    assert "read-only" in command("setup", "claude-code", url=URL).stderr
    assert files_in(home) == before


@pytest.mark.parametrize(
    ("client", "variable", "expected"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", {".claude.json", "settings.json", "skills"}),
        ("codex", "CODEX_HOME", {"config.toml", "hooks.json"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini", ".agents"}),
    ],
)
def test_a_moved_configuration_is_followed(command, home, monkeypatch, client, variable, expected):
    monkeypatch.setenv(variable, str(home / "moved"))
    command("setup", client, url=URL)
    assert {path.name for path in (home / "moved").iterdir()} == expected


@pytest.mark.parametrize(
    ("client", "name", "content", "cause"),
    [
        ("claude-code", ".claude/settings.json", b'{\n"a": 1,\n}', "line "),
        ("claude-code", ".claude/settings.json", b'{"hooks": []}', "hooks should be"),
        ("claude-code", ".claude.json", b"[]", "one JSON object"),
        ("claude-code", ".claude.json", "{}".encode("utf-16"), "UTF-8"),
        ("codex", ".codex/hooks.json", b"{\n// Later\n}", "line 2 has a comment"),
        ("codex", ".codex/config.toml", b"\nmodel = o9", "line 2"),
        ("gemini", ".gemini/settings.json", b'{"hooks": {"BeforeTool": {}}}', "should be a list"),
    ],
)
def test_a_damaged_file_is_named_and_nothing_changes(command, home, client, name, content, cause):
    fill(home, {name: content}, save=bytes)
    done = command("setup", client, url=URL)
    assert (done.returncode, files_in(home)) == (1, {name: content})
    assert name in done.stderr
    assert cause in done.stderr


def test_an_edited_skill_is_kept_and_a_shared_one_goes_with_its_last_client(command, home):
    path = skill.path_in(home / ".agents/skills")
    fill(home, {path: "Mine"})
    assert "was kept" in command("setup", "codex", url=URL).stdout
    command("setup", "codex", "--remove")
    assert path.read_text() == "Mine"
    command("setup", "codex", "--yes", url=URL)
    command("setup", "gemini", url=URL)
    command("setup", "codex", "--remove")
    assert path.read_text("utf-8") == skill.text()
    command("setup", "gemini", "--remove")
    assert not path.parent.exists()


def test_it_says_what_is_still_in_the_way(command, home, plain):
    local = {"projects": {"/src/shop": json.loads(OLDER[".claude.json"]), "/src/blog": {}}}
    settings = '{"disableAllHooks": true}'
    fill(home, {".claude.json": json.dumps(local), ".claude/settings.json": settings})
    done = command("setup", "Claude Code", url=plain.url, token="tl_unknown")
    assert done.returncode == 1
    for words in ("FAIL  token", "In /src/shop, run", "Remove disableAllHooks"):
        assert words in done.stdout
    assert "/src/blog" not in done.stdout
    down = f"http://127.0.0.1:{waiting.free_port()}"
    assert "cannot connect" in command("setup", "codex", url=down, token="tl_unknown").stdout
    assert "connect cursor" in command("setup", "cursor").stderr
