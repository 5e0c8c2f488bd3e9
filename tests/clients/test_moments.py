"""Failed commands, edits and the end of a turn, in the real coding agents."""

import json

import pytest

from tests.clients.agents import THOUGHTLINE
from tests.clients.terminal import Terminal
from tests.clients.test_agents import HOOKED, clients, files_with, sessions
from tests.core.retrieval.test_recall import WAL, WAL_FIX
from tests.harness import waiting
from tests.tools.calls import record
from thoughtline.clients import hook_command
from thoughtline.clients.wrappers import REMINDER

ERROR = (
    "sqlalchemy.exc.TimeoutError: QueuePool limit of size 5 overflow 10 reached, "
    "connection timed out, timeout 30.00"
)
POOL_FIX = "The export task never closes its session."


@clients(*HOOKED)
def test_a_failed_command_brings_its_finding_once_and_a_successful_one_nothing(agent, model, solo):
    record(solo, ERROR, POOL_FIX)
    (agent.folder / "log").write_text(ERROR + "\n")
    agent.allow_work()
    agent.set_up()
    failing = agent.shell("cat log missing")
    agent.ask(model.on("Run it.", agent.shell("cat log"), failing, failing))
    assert "QueuePool" in model.requests[1]
    assert [request.count(POOL_FIX) for request in model.requests] == [0, 0, 1, 1]


@clients(*HOOKED)
def test_an_edit_brings_the_findings_about_its_file(agent, model, sqlite_team):
    ana = sqlite_team.join("ana", project="billing-api")
    record(ana, ERROR, POOL_FIX, files=["src/db.py"])
    record(ana, WAL, WAL_FIX, files=["db.py"])
    agent.allow_work()
    agent.set_up()
    agent.ask(model.on("Edit them.", *agent.create("new.py", "db.py")))
    assert (agent.folder / "db.py").exists()
    assert [POOL_FIX in request for request in model.requests[-2:]] == [False, True]
    assert WAL_FIX not in model.requests[-1]


@clients("claude-code", "codex")
def test_the_hook_does_not_approve_an_edit(agent, model, sqlite_team):
    record(sqlite_team.join("ana", project="billing-api"), ERROR, POOL_FIX, files=["src/db.py"])
    agent.set_up()
    agent.ask(model.on("Edit it.", *agent.create("db.py")))
    assert (model.steps_left, (agent.folder / "db.py").exists()) == ([], False)


@clients(*HOOKED)
def test_with_a_person_it_asks_once_for_the_finding(agent, model, solo):
    agent.set_up("--allow")
    model.on(REMINDER, "Nothing to record.")
    with agent.with_a_person() as say:
        say(model.on("Think first.", agent.think(WAL, 1)), last_words="Nothing to record.")
        (session,) = sessions(solo)
        assert f"{REMINDER} {session['id']}" in model.requests[-1]
        say(model.on("Think again.", agent.think(WAL_FIX, 2), "Second."), last_words="Second.")
        shown = say(model.on("Thank you.", "Goodbye."), last_words="Goodbye.")
    assert model.requests[-1].count(REMINDER) == 1
    assert "hookerror" not in shown
    assert files_with(agent, agent.environment["THOUGHTLINE_TOKEN"]) == []


@clients(*HOOKED)
def test_without_a_person_the_printed_result_stays(agent, model, solo):
    """That holds for a sub-agent, and in a chat that a person began."""
    agent.set_up("--allow")
    with agent.with_a_person() as say:
        say(model.on("Good morning.", "Hello there."), last_words="Hello there.")
    agent.ask(model.on("Think.", agent.think(WAL, 1), "The result."), agent.latest_chat())
    assert agent.printed == "The result."
    helper = agent.delegate("Look into storage.", agent.think("How should we store avatars?", 1))
    agent.ask(model.on("Delegate.", *helper, "Another result."))
    assert (agent.printed, len(sessions(solo))) == ("Another result.", 2)
    assert REMINDER not in "".join(model.requests)


@clients("claude-code", "codex")
def test_a_persons_sub_agent_is_not_asked(agent, model, solo):
    """Its last message is its result. Gemini has no event for a sub-agent's end."""
    agent.set_up("--allow")
    helper = agent.delegate("Look into storage.", agent.think("How should we store avatars?", 1))
    with agent.with_a_person() as say:
        say(model.on("Delegate.", *helper, "The result."), last_words="The result.")
        # With a person, Claude Code runs it in the background.
        waiting.until(lambda: agent.name == "codex" or "<status>completed" in model.requests[-1])
    assert (len(sessions(solo)), REMINDER in "".join(model.requests)) == (1, False)


@clients("claude-code")
@pytest.mark.parametrize("entry", ["sdk-ts", "sdk-py", "cli"])
def test_a_program_that_drives_claude_code_is_not_asked(agent, model, solo, entry):
    """This is how the Agent SDK starts it. `cli` is what a run inherits from a person's chat."""
    agent.set_up("--allow")
    agent.environment |= {"CLAUDE_CODE_ENTRYPOINT": entry, "CLAUDE_CODE_SESSION_ATTENDED": "1"}
    prompt = model.on("Think.", agent.think(WAL, 1), "The result.")
    message = json.dumps({"type": "user", "message": {"role": "user", "content": prompt}})
    streams = "--input-format stream-json --output-format stream-json --verbose"
    printed = agent.run("sh", "-c", f"echo '{message}' | claude {streams}")
    assert '"result":"The result."' in printed
    assert (len(sessions(solo)), REMINDER in "".join(model.requests)) == (1, False)


@clients("codex")
def test_a_program_that_drives_codex_is_not_asked(agent, model, solo):
    agent.set_up("--allow")
    with agent.with_a_person(trigger=None) as say:
        say(model.on("Think.", agent.think(WAL, 1), "The result."), last_words="The result.")
    assert (len(sessions(solo)), REMINDER in "".join(model.requests)) == (1, False)


@clients(*HOOKED)
def test_a_headless_run_in_a_terminal_is_not_asked(agent, model, solo):
    agent.set_up("--allow")
    prompt = model.on("Think.", agent.think(WAL, 1), "The result.")
    command = ["sh", "-c", '"$@"; echo Ended.', "sh", *agent.headless(), prompt]
    with Terminal(command, agent.folder, agent.environment) as terminal:
        terminal.wait_for("Ended.")
    assert (len(sessions(solo)), REMINDER in "".join(model.requests)) == (1, False)


@clients("gemini")
@pytest.mark.parametrize("why", ["GITHUB_SHA", "a setting"])
def test_the_hook_gets_its_token_where_gemini_withholds_variables(agent, model, solo, why):
    record(solo, WAL, WAL_FIX)
    if why == "GITHUB_SHA":
        agent.environment[why] = "0"
    else:
        security = {"auth": {"selectedType": "gemini-api-key"}}
        security["environmentVariableRedaction"] = {"enabled": True}
        agent.merge(".gemini/settings.json", {"security": security})
    agent.set_up()
    agent.ask(WAL)
    assert WAL_FIX in model.requests[0]


@clients("claude-code")
def test_claude_code_runs_the_entry_that_is_written_for_windows(agent, model, solo, monkeypatch):
    record(solo, WAL, WAL_FIX)
    monkeypatch.setattr(hook_command, "IS_WINDOWS", True)
    entry = hook_command.fields(str(THOUGHTLINE), agent.name, f"{agent.url}?project=a&x=1", ())
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", **entry}]}]}
    agent.merge(".claude/settings.json", {"hooks": hooks})
    agent.ask(WAL)
    assert WAL_FIX in model.requests[0]
