"""The request for a finding at the end of a turn."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.retrieval.test_recall import WAL, WAL_FIX
from tests.hooks.events import chat_of
from tests.tools.calls import create, finalize, record, solve, think

HERE = {"conversationId": "chat-1"}
AVATARS = "How should we store avatars?"


def asked(chat, **fields):
    name = "AfterAgent" if chat.client == "gemini" else "Stop"
    fields = {"attended": True} | fields
    if chat.client == "claude-code":
        return chat.output(name, **fields).get("additionalContext", "")
    answer = chat.post(name, **fields).json()
    assert answer in ({}, {"decision": "block", "reason": answer.get("reason")})
    return answer.get("reason", "")


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
def test_it_asks_once_for_each_session_even_after_compaction(ana, client):
    chat = chat_of(ana, client)
    assert asked(chat) == ""
    session = think(ana, WAL, more=False, summary="I will look at the slots.", **HERE)["sessionId"]
    request = asked(chat)
    assert (session in request, "record_finding" in request, WAL in request) == (True, True, False)

    chat.start("compact")
    think(ana, WAL_FIX, 2, sessionId=session, **HERE)
    assert asked(chat) == ""
    another = think(ana, AVATARS, sessionId=create(ana), **HERE)["sessionId"]
    assert asked(chat) == request.replace(session, another)


def test_only_one_of_several_hooks_asks(ana):
    think(ana, WAL, **HERE)
    with ThreadPoolExecutor(4) as pool:
        assert sum(map(bool, pool.map(asked, [chat_of(ana)] * 4))) == 1


def test_it_does_not_ask_where_the_request_could_do_harm_or_not_be_met(solo):
    session = think(solo, WAL, **HERE)["sessionId"]
    chat = chat_of(solo)
    assert chat.output("Stop", last_assistant_message="Done.") == {}
    assert asked(chat, stop_hook_active=True) == ""
    assert chat.output("SubagentStop", attended=True) == {}
    assert asked(chat_of(solo, query="?toolsets=knowledge")) == ""
    assert asked(chat_of(solo.team.join("ana", role="reader"))) == ""
    assert asked(chat_of(solo.team.join("ben"))) == ""
    assert asked(chat_of(solo, session_id="chat-2")) == ""
    assert session in asked(chat)


def test_a_conversation_that_only_resumed_a_session_is_not_asked(solo):
    session = think(solo, WAL, conversationId="chat-2")["sessionId"]
    solo.call("sequentialthinking_resume", sessionId=session, **HERE)
    assert asked(chat_of(solo)) == ""


@pytest.mark.parametrize("where", ["there", "its own", "a teammate's", "a sub-agent's", "outside"])
def test_a_finding_settles_the_thoughts_before_it(ana, ben, where):
    session = think(ana, WAL, **HERE)["sessionId"]
    problem, arguments = {
        "there": (WAL, HERE),
        "its own": (AVATARS, HERE),
        "a teammate's": (AVATARS, HERE | {"sessionId": solve(ben, AVATARS)}),
        "a sub-agent's": (AVATARS, {"conversationId": "chat-1/helper"}),
        "outside": (WAL, {"sessionId": session}),
    }[where]
    joined = record(ana, problem, WAL_FIX if problem == WAL else "Use S3.", **arguments)
    assert (joined["sessionId"] == session) == (problem == WAL)
    assert asked(chat_of(ana)) == ""
    think(ana, "That did not help after all.", 2, sessionId=session, **HERE)
    assert session in asked(chat_of(ana))


def test_an_outcome_settles_it_and_another_chats_finding_does_not(solo):
    first, second = (
        think(solo, text, sessionId=create(solo, text), **HERE)["sessionId"]
        for text in (WAL, AVATARS)
    )
    finalize(solo, second, outcome="Use S3.")
    record(solo, "Invoices lose their VAT line.", "Round last.", conversationId="chat-2")
    request = asked(chat_of(solo))
    assert (first in request, second in request) == (True, False)


def test_the_request_brings_no_recall_when_it_comes_back_as_a_prompt(solo):
    solo.call("set_knowledge", key="teammate", value="Ben is away.")
    think(solo, WAL, **HERE)
    chat = chat_of(solo, "gemini")
    assert chat.prompt(asked(chat)) == ""
    assert "Ben is away." in chat.prompt("Which teammate could use this?")
