"""What a hook adds to a call of one of our tools."""

import pytest

from tests.hooks.events import Chat, chat_of
from tests.tools.calls import thought, warned

TOOL = "mcp__sequential-thinking__sequentialthinking"


def rewritten(chat, name=TOOL, **arguments):
    return chat.output("PreToolUse", tool_name=name, tool_input=arguments).get("updatedInput")


def test_claude_code_keeps_every_argument_and_is_not_told_to_approve(plain, token):
    arguments = {"thought": "é\n", "value": {"big": 2**70, "list": [1.5, None]}}
    chat = Chat(plain, token, cwd="/src/Shop")
    assert chat.output("PreToolUse", tool_name=TOOL, tool_input=arguments) == {
        "updatedInput": arguments | {"conversationId": "chat-1", "repository": "shop"}
    }
    assert rewritten(chat, conversationId="made up")["conversationId"] == "chat-1"


def test_gemini_gets_all_the_arguments_and_codex_needs_none(plain, token):
    call = {"tool_name": "mcp_sequential-thinking_recall", "tool_input": {"query": "x"}}
    gemini, expected = Chat(plain, token, "gemini"), {"query": "x", "conversationId": "chat-1"}
    assert gemini.output("BeforeTool", **call) == {"tool_input": expected}
    for server, output in (("sequential-thinking", {"tool_input": expected}), ("memory", {})):
        mcp = {"server_name": server, "tool_name": "recall"}
        assert gemini.output("BeforeTool", **call, mcp_context=mcp) == output
    assert rewritten(Chat(plain, token, "codex"), "mcp__sequential_thinking__recall") is None


def test_only_our_tools_are_touched(plain, token):
    chat = Chat(plain, token)
    for server in ("sequential_thinking", "thoughtline", "plugin_thoughtline_sequential-thinking"):
        assert rewritten(chat, f"mcp__{server}__add_step")
    for name in (
        "Bash",
        "recall",
        "mcp__memory__recall",
        "mcp__old-sequential-thinking__sequentialthinking",
        "mcp__sequential-thinking__sequentialthinking_tools",
    ):
        assert rewritten(chat, name) is None, name
    assert chat.output("PreToolUse", tool_name=TOOL, tool_input="text") == {}


def test_two_chats_and_a_sub_agent_stay_apart_and_nothing_is_captured(solo):
    where = {"cwd": "/src/shop", "agent_id": None}
    chats = [chat_of(solo, **where | ids) for ids in ({}, {"session_id": "2"}, {"agent_id": "a"})]
    chats[0].output("Stop", last_assistant_message="The cause is the cache.")
    rewritten(chats[0], **thought("This call is then denied."))
    assert solo.call("list_sessions")["sessions"] == []

    first, second = (
        [solo.call("sequentialthinking", **rewritten(chat, **call)) for chat in chats]
        for call in (thought("Let me think"), thought("Next.", 2))
    )
    assert [reply["sessionId"] for reply in first] == [reply["sessionId"] for reply in second]
    assert not any(map(warned, first + second))
    assert len(solo.call("list_sessions", project="shop")["sessions"]) == 3


FOLDERS = {
    "/home/ana/src/Billing_API/": "billing_api",
    "/tmp/checkouts/shop": "shop",
    "/srv/app/users": "users",
    "C:\\Users\\Ana\\source\\Shop": "shop",
    "\\\\nas\\code\\shop\\": "shop",
    "/Users/ana/счета": "счета",
    "/src/shop/.claude/worktrees/fix-tax": "shop",
    "C:\\src\\shop\\.worktrees\\fix\\docs": "shop",
    "/src/shop.worktrees/fix": "shop",
    **dict.fromkeys(["/home/ana/.tool/worktrees/a1", "/src/worktrees/a", "/src/git-worktrees/a"]),
    **dict.fromkeys(["/home/ana/", "/Users/ana", "/root", "/", "", None, "/mnt/c/Users/Ana"]),
    **dict.fromkeys(["/tmp", "/private/tmp", "/tmp/tmp.x8Kq2", "/var/folders/zz/a1b2/T/"]),
    **dict.fromkeys(["C:\\", "c:\\users\\Ana Lu", "C:\\Users\\Ana\\AppData\\Local\\Temp"]),
}


def test_the_working_folder_names_the_repository_unless_it_is_a_home_or_temp(plain, token):
    found = {cwd: rewritten(Chat(plain, token, cwd=cwd)).get("repository") for cwd in FOLDERS}
    assert found == FOLDERS


@pytest.mark.parametrize(
    ("query", "header", "project"),
    [
        ("", "Shop", "shop"),
        ("", ".", None),
        ("?repository=.", "", None),
        ("?project=pay", "shop", "pay"),
    ],
)
def test_the_url_and_the_relay_go_before_the_folder(plain, token, query, header, project):
    headers = {"Thoughtline-Repository": header}
    chat = Chat(plain, token, query=query, headers=headers, cwd="/src/shop/docs")
    assert rewritten(chat).get("repository") == project
