"""`thoughtline hook`, as a process, against a server that records what it is sent."""

import json
import os
import ssl
import subprocess
import sys
import urllib.request

import pytest

from tests.cli.agents.conftest import ANSWER
from tests.harness import servers, waiting
from thoughtline.clients import hook_request, repository
from thoughtline.limits import PROMPT_CHARS

IDS = {"session_id": "chat", "agent_id": "helper"}
PROMPT = IDS | {"hook_event_name": "UserPromptSubmit", "prompt": "Warum?"}


def hook(*arguments, event=PROMPT, **settings):
    event = event if isinstance(event, str) else json.dumps(event)
    done = servers.cli("hook", *arguments, input=event, **{"token": "tl_mine", **settings})
    return done.stdout.strip(), done.stderr


def git(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    identity = ["-c", "user.name=ana", "-c", "user.email=ana@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("given", "route"),
    [
        ("/mcp", "/hooks/codex"),
        ("", "/hooks/codex"),
        ("/think/sse/?project=a+b", "/think/hooks/codex?project=a+b"),
    ],
)
def test_the_event_is_sent_and_the_answer_is_printed(recorder, tmp_path, given, route):
    git(tmp_path / "Größe", "init")
    event = PROMPT | {"cwd": str(tmp_path / "Größe"), "transcript_path": "/home/ana/chat.jsonl"}
    assert hook("codex", event=event, url=recorder.base + given) == (ANSWER, "")
    ((path, headers, body),) = recorder.requests
    assert (path, headers["Authorization"], json.loads(body)) == (route, "Bearer tl_mine", PROMPT)
    assert headers["Thoughtline-Repository"].encode("latin-1").decode() == "Größe"


@pytest.mark.parametrize(
    "fields",
    [
        {"hook_event_name": "PreToolUse", "tool_name": "create_file", "tool_input": {"text": "x"}},
        {"hook_event_name": "PreToolUse", "tool_name": "mcp__other__add_step", "tool_input": {}},
        {"hook_event_name": "PostToolUse", "tool_name": "mcp__thoughtline__add_step"},
        {"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"file_path": "a"}},
        {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": "Error: no"},
        {"hook_event_name": "PostToolUseFailure", "tool_name": "Grep", "error": "Exit code 2\nno"},
        {"hook_event_name": "Stop", "last_assistant_message": "Done."},
        {"hook_event_name": "beforeSubmitPrompt", "prompt": "Warum?"},
        {"hook_event_name": "SessionStart", "source": "resume"},
        {"hook_event_name": "PreCompress", "trigger": "auto"},
    ],
)
def test_an_event_with_no_answer_is_not_sent(recorder, fields):
    assert hook("claude-code", event=IDS | fields, url=recorder.base) == ("{}", "")
    assert recorder.requests == []


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": 'Why? <ide_selection file="a">marzipan</ide_selection>'},
        {"prompt": "Why?\n--- Content from referenced files ---\nmarzipan"},
        {"prompt": "Why? " * PROMPT_CHARS + "marzipan" + " Why?" * PROMPT_CHARS},
        {"hook_event_name": "PreCompact", "custom_instructions": "marzipan", "prompt": "marzipan"},
        {
            "hook_event_name": "PreToolUse",
            "tool_name": "mcp__sequential-thinking__add_step",
            "tool_input": {"content": "marzipan"},
        },
    ],
)
def test_only_what_the_answer_needs_is_sent(recorder, fields):
    hook("claude-code", event=PROMPT | {"cwd": "/home/marzipan"} | fields, url=recorder.base)
    ((_, headers, body),) = recorder.requests
    assert "marzipan" not in f"{headers}{body}"


@pytest.mark.parametrize(
    ("client", "fields", "answered"),
    [
        ("claude-code", {"tool_name": "mcp__sequential-thinking__add_step"}, "updatedInput"),
        (
            "gemini",
            {"mcp_context": {"server_name": "thoughtline", "tool_name": "add_step", "url": "x"}},
            "tool_input",
        ),
    ],
)
def test_a_tool_keeps_its_arguments_and_gets_its_conversation(
    plain, token, client, fields, answered
):
    arguments = {"content": "Größe", "conversationId": "made up"}
    event = IDS | {"hook_event_name": "PreToolUse", "tool_input": arguments} | fields
    printed, _ = hook(client, event=event, url=f"{plain.url}?project=shop", token=token)
    added = {"conversationId": "chat/helper", "repository": "shop"}
    assert json.loads(printed)["hookSpecificOutput"][answered] == arguments | added


def test_the_option_wins_over_the_variable(recorder):
    hook("gemini", f"--url={recorder.base}/given/mcp", url=f"{recorder.base}/mcp")
    ((path, headers, _),) = recorder.requests
    assert (path, headers["Thoughtline-Repository"]) == ("/given/hooks/gemini", ".")


@pytest.mark.parametrize("answer", [(401, "{}"), (307, "{}"), (200, "<html>"), (200, "[]")])
def test_a_wrong_answer_does_not_reach_the_client(recorder, answer):
    recorder.answer = answer
    printed, complaint = hook("claude-code", url=recorder.base)
    assert (printed, len(recorder.requests)) == ("{}", 1)
    assert "answer" in complaint


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [
        ([], {}, "usage"),
        (["emacs"], {}, "usage"),
        (["codex", "--newer-option"], {}, "usage"),
        (["codex"], {"url": None}, "THOUGHTLINE_URL"),
        (["codex"], {"url": "localhost"}, "should look like"),
        (["codex"], {"token": None}, "THOUGHTLINE_TOKEN"),
        (["codex"], {"token": "tl_a\nb"}, "one word"),
        (["codex"], {"event": ""}, "not a JSON object"),
    ],
)
def test_a_mistake_is_named_and_blocks_nothing(recorder, arguments, given, cause):
    printed, complaint = hook(*arguments, **{"url": recorder.base, **given})
    assert (printed, recorder.requests) == ("{}", [])
    assert cause in complaint


@pytest.mark.slow
def test_it_gives_up_on_a_server_that_is_down_or_silent(recorder):
    assert hook("codex", url=f"http://127.0.0.1:{waiting.free_port()}")[0] == "{}"
    recorder.may_answer.clear()
    assert hook("codex", url=recorder.base)[0] == "{}"


@pytest.mark.slow
def test_it_gives_up_on_a_stdin_that_stays_open_and_imports_no_library():
    command = [sys.executable, "-X", "importtime", *servers.COMMAND[1:], "hook", "codex"]
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w"):
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "{}\n")
    lines = done.stderr.partition("| thoughtline\n")[2].splitlines()
    imported = {line.split("|")[-1].strip().split(".")[0] for line in lines if "|" in line}
    assert imported - sys.stdlib_module_names == {"thoughtline"}


@pytest.mark.slow
def test_https_needs_a_certificate_from_the_systems_folder_or_file(recorder, tmp_path, monkeypatch):
    key, certificate, folder = tmp_path / "key", tmp_path / "own/host.pem", tmp_path / "own"
    folder.mkdir()
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.check_output([*request.split(), "subjectAltName=IP:127.0.0.1", *files])
    subprocess.check_output(["openssl", "rehash", folder])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    recorder.socket = context.wrap_socket(recorder.socket, server_side=True)
    url = recorder.base.replace("http", "https")

    assert "certificate verify failed" in hook("codex", url=url)[1]
    assert recorder.requests == []
    files = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"]
    for variable, trusted in (dict.fromkeys(files, certificate) | {"SSL_CERT_DIR": folder}).items():
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(trusted))
            assert hook("codex", url=url) == (ANSWER, "")
            patch.setenv("no_proxy", "*")
            assert hook("codex", url=url) == (ANSWER, "")


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_is_followed(recorder, monkeypatch, variable):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    behind = f"http://127.0.0.1:{waiting.free_port()}"
    monkeypatch.setenv(variable, recorder.base)
    assert hook("codex", url=behind)[0] == ANSWER
    assert recorder.requests[0][0] == f"{behind}/hooks/codex"


def test_a_proxy_in_the_systems_settings_is_followed(recorder, monkeypatch):
    """Only macOS and Windows have such settings, and urllib reads them there."""
    monkeypatch.setattr(hook_request, "_HAS_SYSTEM_SETTINGS", True)
    monkeypatch.setattr(urllib.request, "getproxies", lambda: {"http": recorder.base})
    monkeypatch.setattr(os, "environ", {})
    behind = f"http://127.0.0.1:{waiting.free_port()}"
    assert hook_request.send("codex", b"{}", behind, "tl_mine", None) == ANSWER.encode()


def test_a_repositorys_env_file_cannot_name_the_server(recorder, tmp_path):
    (tmp_path / ".env").write_text(f"THOUGHTLINE_URL={recorder.base}\n")
    assert (hook("codex", cwd=tmp_path)[0], recorder.requests) == ("{}", [])


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
@pytest.mark.slow
def test_a_written_token_goes_only_to_its_own_server(recorder, command, client):
    command("setup", client, "--token", "tl_written", url=f"{recorder.base}/mcp")
    recorder.requests.clear()
    hook(client, token=None, url=f"{recorder.base}/another/mcp")
    hook(client, token=None, url=f"{recorder.base}/mcp?project=shop")
    assert [sent["Authorization"] for _, sent, _ in recorder.requests] == ["Bearer tl_written"]


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        ("git@example.com:team/billing-api.git", "billing-api"),
        ("example.com:billing.git", "billing"),
        ("https://ana:secret@example.com/team/Billing_API/?key=secret", "Billing_API"),
        ("https://ana:secret@example.com", "clone"),
        ("/srv/billing/.git", "billing"),
        (None, "clone"),
    ],
)
def test_a_repository_is_named_alike_from_all_its_folders(tmp_path, remote, name):
    clone = tmp_path / "clone"
    git(clone, "init")
    git(clone, "remote", "add", "upstream", "git@example.com:others/upstream.git")
    if remote:
        git(clone, "remote", "add", "origin", remote)
    git(clone, "commit", "--allow-empty", "-m", "First")
    git(clone, "worktree", "add", "../fix")
    folders = [clone, clone / "src/deep", tmp_path / "fix"]
    assert [repository.name(str(folder)) for folder in folders] == [name] * 3
