"""Thoughtline inside the real coding agents. `solo` is ana, a teammate of the agent's user."""

import json
import re
from pathlib import Path

import pytest

from tests.clients.agents import AGENTS
from tests.core.retrieval.test_recall import WAL, WAL_FIX
from tests.harness import waiting
from tests.harness.teams import bearer
from tests.tools.calls import contents, create, solve, version

OPENING = "Let me start by understanding the problem."
HOOKED = ["claude-code", "codex", "gemini"]


def clients(*names):
    return pytest.mark.parametrize("name", names)


def sessions(member):
    return member.call("list_sessions")["sessions"]


def chains(member):
    return sorted(contents(member, session["id"]) for session in sessions(member))


def files_with(agent, text):
    files = (path for path in agent.home.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


@clients(*AGENTS)
def test_what_connect_prints_works_and_stores_no_token(agent, model, solo):
    agent.connect()
    agent.ask(model.on("Think.", agent.think(WAL, 1), agent.think(WAL_FIX, 2)))
    assert chains(solo) == [[WAL, WAL_FIX]]
    assert files_with(agent, agent.environment["THOUGHTLINE_TOKEN"]) == []


@clients(*HOOKED)
def test_after_setup_it_has_the_skill_and_thinks_in_the_repositorys_project(agent, model, solo):
    agent.set_up("--allow")
    agent.ask(model.on("Think.", agent.think(WAL, 1)))
    assert [(each["project"], each["author"]) for each in sessions(solo)] == [
        ("billing-api", "ben")
    ]
    # Codex lists a skill by its file, and the others by its description.
    assert re.search("sequential-thinking/SKILL.md|a short, recorded chain", model.requests[0])
    assert "conversationId" not in model.requests[-1]

    agent.set_up("--remove")
    agent.ask("Think again.")
    assert not re.search("sequential.thinking", model.requests[-1])


@clients(*HOOKED)
def test_two_chats_stay_apart_though_each_continues_with_the_others_words(agent, model, solo):
    agent.set_up("--allow")
    checkout, avatars = "Why does checkout time out?", "How should we store avatars?"
    first = agent.ask(model.on("First.", agent.think(checkout, 1)))
    second = agent.ask(model.on("Second.", agent.think(avatars, 1)))
    in_first, in_second = "The page waits while we store avatars.", "Checkout must not time out."
    agent.ask(model.on("Go on with the first.", agent.think(in_first, 2)), first)
    agent.ask(model.on("Go on with the second.", agent.think(in_second, 2)), second)
    assert chains(solo) == [[avatars, in_second], [checkout, in_first]]


@clients(*AGENTS)
def test_two_chats_that_open_alike_stay_apart(agent, model, solo):
    agent.set_up("--allow")
    agent.ask(model.on("First.", agent.think(OPENING, 1), agent.think("The pool is small.", 2)))
    agent.ask(model.on("Second.", agent.think(OPENING, 1), agent.think("Use S3.", 2)))
    assert chains(solo) == [[OPENING, "The pool is small."], [OPENING, "Use S3."]]


@clients(*AGENTS)
def test_a_sub_agent_stays_apart_from_its_parent(agent, model, solo):
    """Where a client does not name its sub-agents, only the words can tell whose turn it is."""
    agent.set_up("--allow")
    checkout, avatars = "Why does checkout time out?", "How should we store avatars?"
    is_named = agent.name in ("claude-code", "codex")
    then = "We store avatars too slowly." if is_named else "Checkout times out on the tax call."
    helper = agent.delegate("Look into storage.", agent.think(avatars, 1))
    agent.ask(model.on("Think.", agent.think(checkout, 1), *helper, agent.think(then, 2)))
    assert chains(solo) == [[avatars], [checkout, then]]


@clients(*HOOKED)
@pytest.mark.parametrize("token_is", ["a variable", "written"])
def test_a_teammates_finding_comes_with_the_prompt_alone_and_once(agent, model, solo, token_is):
    solve(solo, WAL, WAL_FIX)
    written = (
        ["--token", agent.environment.pop("THOUGHTLINE_TOKEN")] if token_is == "written" else []
    )
    agent.set_up("--allow", *written)
    agent.ask(model.on(WAL, agent.think(WAL, 1)))
    before_any_call, after_the_thought = model.requests
    assert WAL_FIX in before_any_call
    assert after_the_thought.count(WAL_FIX) == 1
    assert len(sessions(solo)) == 2


@clients(*HOOKED)
def test_a_waiting_handoff_is_named_at_the_start(agent, model, sqlite_team):
    ben = sqlite_team.join("ben", project="Billing API")
    session = solve(ben, WAL, WAL_FIX)
    ben.call("sequentialthinking_handoff", sessionId=session, note="Try the pool next.")
    agent.set_up()
    agent.ask("Good morning.")
    assert "Try the pool next." in model.requests[0]


@clients("claude-code", "codex")
def test_a_moved_configuration_is_found(agent, model, solo):
    variable = {"claude-code": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}[agent.name]
    agent.environment[variable] = moved = agent.home / "moved"
    if agent.name == "codex":
        (agent.home / ".codex").rename(moved)
    solve(solo, WAL, WAL_FIX)
    agent.set_up("--allow")
    agent.ask(model.on(WAL, agent.think(OPENING, 1)))
    assert WAL_FIX in model.requests[0]
    assert [OPENING] in chains(solo)


@clients(*HOOKED)
def test_a_chat_goes_on_while_the_server_is_down(agent, model):
    agent.url = f"http://127.0.0.1:{waiting.free_port()}/mcp"
    token = agent.environment.pop("THOUGHTLINE_TOKEN")
    agent.set_up()
    agent.environment["THOUGHTLINE_TOKEN"] = token
    agent.ask("Good morning.")
    assert "Good morning." in model.requests[0]
    assert "did nothing" not in model.requests[0]


@clients("codex")
def test_codex_deletes_unasked_only_with_allow(agent, model, sqlite_team):
    ben = sqlite_team.join("ben")
    session = create(ben)
    arguments = {"session_id": session, "expected_version": version(ben, session)}
    for options, left in [([], 1), (["--allow"], 0)]:
        agent.set_up(*options)
        agent.ask(model.on("Delete it.", agent.call("delete_session", arguments)))
        assert len(sessions(ben)) == left


@clients("claude-code")
def test_the_hook_does_not_approve_a_call(agent, model, solo):
    agent.set_up()
    agent.ask(model.on("Think.", agent.think(WAL, 1)))
    assert (model.steps_left, sessions(solo)) == ([], [])


@clients("claude-code")
@pytest.mark.parametrize("hooks", ["command", "http"])
def test_the_brief_returns_after_claude_code_compacts(agent, model, solo, hooks):
    if hooks == "command":
        agent.set_up("--allow")
    else:
        agent.connect()
        page = (Path(__file__).parents[2] / "docs/hooks.md").read_text()
        documented = re.search(r"(?s)```json\n(.*?)```", page)[1]
        documented = documented.replace("https://example.com", agent.url.removesuffix("/mcp"))
        agent.merge(".claude/settings.json", json.loads(documented))
    chat = agent.ask(model.on("Think.", agent.think(WAL, 1), agent.think(WAL_FIX, 2)))
    agent.ask("/compact", chat)
    agent.ask("Where were we?", chat)
    assert "tool_use_id" not in model.requests[-1]
    assert WAL_FIX in model.requests[-1]


@clients("codex")
def test_the_brief_returns_after_codex_compacts(agent, model):
    agent.set_up()
    agent.options += ["-c", "model_auto_compact_token_limit=50000"]
    filling = agent.think(WAL_FIX, 2)._replace(tokens_used=60_000)
    agent.ask(model.on("Think.", agent.think(WAL, 1), filling))
    assert "Script completed" not in model.requests[-1]
    assert WAL_FIX in model.requests[-1]


@clients("gemini")
def test_the_brief_returns_after_gemini_is_told_to_compress(agent, model):
    agent.set_up("--allow")
    chat = agent.ask(model.on("Think.", agent.think(WAL, 1), agent.think(WAL_FIX, 2)))
    agent.run("gemini", "-p", "/compress", "--resume", chat)
    agent.ask("Where were we?", chat)
    # Without a terminal, Gemini also sends the command as a prompt, which may get the brief.
    added = re.findall("<hook_context>.*?</hook_context>", "".join(model.requests))
    assert [WAL_FIX in context for context in set(added)] == [True]


@clients("codex")
def test_codex_gives_hooks_the_ids_that_it_sends_with_calls(agent, model, sqlite_team):
    """A brief comes only to the conversation that wrote the session."""
    recorder = [{"hooks": [{"type": "command", "command": "cat > ~/event.json"}]}]
    agent.write(".codex/hooks.json", json.dumps({"hooks": {"SubagentStart": recorder}}))
    agent.set_up()
    helper = agent.delegate("Look into storage.", agent.think("How should we store avatars?", 1))
    agent.ask(model.on("Think.", agent.think(WAL, 1), *helper))
    event = json.loads((agent.home / "event.json").read_text())

    def brief(**ids):
        compacted = {"hook_event_name": "SessionStart", "source": "compact", **ids}
        headers = bearer(agent.environment["THOUGHTLINE_TOKEN"])
        return sqlite_team.server.http.post("/hooks/codex", json=compacted, headers=headers).text

    assert WAL in brief(session_id=event["session_id"])
    assert "avatars" in brief(session_id=event["session_id"], agent_id=event["agent_id"])
