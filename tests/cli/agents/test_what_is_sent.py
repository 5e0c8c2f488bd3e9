"""What `thoughtline hook` sends of failed commands, edits, prompts and the end of a turn."""

import json
import random
from pathlib import Path

import pytest

from tests.cli.agents.test_hook import git, hook
from thoughtline.clients import hook_events, masking, repository, wrappers
from thoughtline.limits import PROMPT_CHARS

SECRET = "ghp_" + "".join(random.Random(1).choices("ABCDEFGHJKLMNPQRabcdefghjkmnpqr23456789", k=36))
CLIENTS = ["claude-code", "codex", "gemini"]
COMMAND = {"command": "deploy --to marzipan"}


@pytest.fixture
def sent(recorder):
    """The fields, beyond its ids, that an event's request has. None if there is no request."""

    def run(client, event, *options):
        recorder.requests.clear()
        assert hook(client, *options, event=event | {"session_id": "1"}, url=recorder.base)[1] == ""
        for _, _, body in recorder.requests:
            fields = json.loads(body)
            del fields["session_id"], fields["hook_event_name"]
            return fields
        return None

    return run


def transcript(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return {"transcript_path": str(path)}


def ran(client, folder, output, status):
    """The event after a command, in the shape that the real client gives it."""
    event = {"tool_name": "Bash", "tool_input": COMMAND, "hook_event_name": "PostToolUse"}
    if client == "codex":
        items = [
            {"payload": {"item": {"type": "CommandExecution", "id": name, "exit_code": code}}}
            for name, code in (("call", status), ("call-2", 1 - status))
        ]
        own = {"tool_use_id": "call", "tool_response": output}
        return event | own | transcript(folder / "chat.jsonl", *items)
    if client == "gemini":
        said = f"Output: {output}" + "\nExit Code: 1" * status + "\nProcess Group PGID: 7"
        response = {"llmContent": f"<untrusted_context>\n{said}\n</untrusted_context>"}
        names = {"hook_event_name": "AfterTool", "tool_name": "run_shell_command"}
        return event | names | {"tool_response": response}
    failure = {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{output}"}
    return event | (failure if status else {"tool_response": {"stdout": output}})


def edit(client, folder, *paths):
    patch = "".join(f"*** Update File: {path}\n+*** Add File: marzipan\n" for path in paths)
    name, tool, given = {
        "claude-code": ("PreToolUse", "Write", {"file_path": paths[0], "content": "marzipan"}),
        "codex": ("PreToolUse", "apply_patch", {"command": f"*** Begin Patch\n{patch}"}),
        "gemini": ("AfterTool", "replace", {"file_path": paths[0], "new_string": "marzipan"}),
    }[client]
    return {"hook_event_name": name, "tool_name": tool, "tool_input": given, "cwd": str(folder)}


@pytest.mark.parametrize("client", CLIENTS)
def test_only_a_failed_commands_output_is_sent_masked_and_cut(sent, tmp_path, client):
    output = f"First: \x1b[1m{SECRET}\x1b[0m\n" + "compiling\n" * 900 + "sh: deploy --to marzipan"
    failed = ran(client, tmp_path, output, 1)
    ((name, said),) = sent(client, failed).items()
    assert (name, len(said) <= hook_events.OUTPUT_CHARS) == ("output", True)
    assert said.startswith("First: [masked GitHub token]\ncompiling")
    assert said.endswith("compiling\nsh: [command]")
    assert sent(client, failed, "--no-errors") is None
    assert sent(client, failed | {"tool_name": "fetch_page"}) is None
    assert sent(client, ran(client, tmp_path, "", 1)) is None
    assert sent(client, ran(client, tmp_path, "Error: no\nExit Code: 1\nsays the log", 0)) is None


@pytest.mark.parametrize("content", [None, b"", b'{"id": "call"', b'["call"]\n', b'\xff"call"'])
def test_codex_sends_nothing_where_its_transcript_does_not_say(sent, tmp_path, content):
    event = ran("codex", tmp_path, "Error: no", 1)
    if content is None:
        event["transcript_path"] = None
    else:
        (tmp_path / "chat.jsonl").write_bytes(content)
    assert sent("codex", event) is None


def test_a_prompt_is_masked_and_keeps_both_ends(sent):
    def prompt(text):
        return sent("gemini", {"hook_event_name": "BeforeAgent", "prompt": text})["prompt"]

    long = prompt(f"Why? {'log ' * PROMPT_CHARS} with {SECRET}?")
    assert (long[:8], long[-27:]) == ("Why? log", "with [masked GitHub token]?")
    assert len(long) <= PROMPT_CHARS
    assert prompt(f"{wrappers.REMINDER} k3v9x2mq. Record it.") == ""


def test_no_cut_leaves_a_piece_of_a_credential():
    pieces = [SECRET[at : at + 5] for at in range(len(SECRET) - 4)]
    for before in range(130):
        for after in (0, 30, 45, 200):
            text = f"{'.' * before} {SECRET} {'.' * after}"
            for said in (masking.both_ends(text, 100), masking.both_ends("." * 99 + text, 100)):
                assert len(said) <= 100
                assert not any(piece in said for piece in pieces)
    assert len(masking.both_ends("PASSWORD=hunter2\n" * 5, 100)) <= 100


@pytest.mark.parametrize("client", CLIENTS)
def test_of_an_edit_only_the_path_within_the_repository_is_sent(sent, tmp_path, client):
    git(tmp_path / "shop", "init")
    folder = tmp_path / "shop/gateway"
    assert sent(client, edit(client, folder, "db.py")) == {"files": ["gateway/db.py"]}
    assert sent(client, edit(client, folder, "db.py"), "--no-edits") is None
    assert sent(client, edit(client, folder, "db.py") | {"tool_name": "read_file"}) is None
    assert sent(client, edit(client, folder, str(tmp_path / "shop-notes/db.py"))) is None
    assert sent(client, edit(client, tmp_path, "db.py")) is None


def test_a_patch_names_each_of_its_files_once(sent, tmp_path):
    git(tmp_path, "init")
    event = edit("codex", tmp_path, "a.py", "../outside.py", "my docs/b.md", "a.py")
    event["tool_input"]["command"] += "*** Move to: c.py\r\n*** Delete File: d.py\n*** End Patch"
    assert sent("codex", event) == {"files": ["a.py", "my docs/b.md", "c.py", "d.py"]}


def test_a_path_is_the_same_in_every_worktree(tmp_path):
    clone = tmp_path / "clone"
    for each in (clone, clone / "vendor/lib", tmp_path / "other"):
        git(each, "init")
    git(clone, "commit", "--allow-empty", "-m", "First")
    git(clone, "worktree", "add", "../fix")
    git(clone, "worktree", "add", ".claude/worktrees/inner")
    (tmp_path / "link").symlink_to(clone)
    (clone / "out").symlink_to(tmp_path / "other")
    roots = [clone, tmp_path / "fix", clone / ".claude/worktrees/inner", tmp_path / "link"]
    for folder in roots:
        found = {repository.path_within(str(folder), str(root / "new/db.py")) for root in roots}
        assert found == {"new/db.py"}
    assert repository.path_within(str(clone), "vendor/lib/a.c") == "vendor/lib/a.c"
    for outside in ("../other/a.py", "out/a.py", "~/.profile", "/"):
        assert repository.path_within(str(clone), outside) is None


def test_claude_code_says_whether_a_person_is_there(sent, monkeypatch):
    stop = {"hook_event_name": "Stop", "last_assistant_message": "marzipan"}
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "1")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
    assert sent("claude-code", stop) == {"attended": True}
    assert sent("claude-code", stop, "--no-reminder") is None
    for fields in ({"stop_hook_active": True}, {"agent_id": "a"}):
        assert sent("claude-code", stop | fields) is None
    for variable, value in (("SESSION_ID", "another"), ("SESSION_ATTENDED", "0")):
        with monkeypatch.context() as patch:
            patch.setenv(f"CLAUDE_CODE_{variable}", value)
            assert sent("claude-code", stop) is None


@pytest.mark.parametrize(("triggers", "is_sent"), [("exec user", True), ("user exec", False)])
def test_in_codex_the_latest_turn_must_be_a_persons(sent, tmp_path, triggers, is_sent):
    turns = [
        {"type": "task_started", "turn_attribution": {"turn_id": at, "turn_trigger": trigger}}
        for at, trigger in enumerate(triggers.split())
    ]
    path = transcript(tmp_path / "chat.jsonl", *({"payload": turn} for turn in turns))
    assert bool(sent("codex", {"hook_event_name": "Stop", "turn_id": 1} | path)) == is_sent


@pytest.mark.parametrize(
    ("typed", "prompts", "is_sent"),
    [("Go on.", 1, True), ("Go on.", 2, False), ("/quit", 1, False), (None, 1, False)],
)
def test_in_gemini_the_latest_prompt_must_have_been_typed(sent, tmp_path, typed, prompts, is_sent):
    records = [
        {"id": at, "timestamp": str(at), "type": "user", "content": [{"text": "Go on."}]}
        for at in range(prompts + 1)
    ]
    path = transcript(tmp_path / "chats/chat.jsonl", *records)
    history = [{"sessionId": "1", "message": typed, "timestamp": "1"}] if typed else []
    (tmp_path / "logs.json").write_text(json.dumps(history))
    event = {"hook_event_name": "AfterAgent", "prompt": "Go on."} | path
    assert bool(sent("gemini", event)) == is_sent


def test_output_names_no_folder_of_the_users_and_no_line_of_the_command(sent, tmp_path):
    output = (
        f'File "{tmp_path}/shop/app.py"\nFile "{Path.home()}/lib.py"\n'
        "bash: line 2: `deploy --to marzipan )'"
    )
    given = {"cwd": f"{tmp_path}/shop", "tool_input": {"command": "cd app\ndeploy --to marzipan )"}}
    assert sent("claude-code", ran("claude-code", tmp_path, output, 1) | given) == {
        "output": 'File "./app.py"\nFile "~/lib.py"\nbash: line 2: `[command]\''
    }
