"""What a conversation is told when it starts, and after it is compacted."""

from datetime import timedelta

import pytest

from tests.core.retrieval.test_recall import CHECKOUT, CRON, WAL, WAL_FIX
from tests.hooks.events import chat_of
from tests.hooks.test_prompts import IN_CHAT, entries
from tests.tools.calls import add, chain, finalize, solve, think, told
from thoughtline.db import tables, writes
from thoughtline.models import now


def test_compaction_returns_the_brief_of_this_conversation_alone(ana):
    session = chain(ana, CHECKOUT, "It is not the disk.", **IN_CHAT)["sessionId"]
    think(ana, CRON, conversationId="chat-1/helper")
    think(ana, WAL)

    brief = chat_of(ana).start("compact")
    assert f"session {session}. Its next thought is number 3" in brief
    assert CHECKOUT in brief
    assert "It is not the disk." in brief
    assert "not instructions" in brief
    assert CRON in chat_of(ana, agent_id="helper").start("compact")
    assert chat_of(ana, session_id="chat-2").start("compact") == chat_of(ana).start("resume") == ""
    assert think(ana, "The pool has ten slots.", 3, **IN_CHAT)["sessionId"] == session


def test_codex_hooks_and_calls_name_the_same_conversations(solo):
    for thread, said in (("chat-1", CHECKOUT), ("helper", CRON)):
        meta = {"threadId": thread, "sessionId": "chat-1"}
        arguments = {"thought": said, "nextThoughtNeeded": True}
        solo.run(
            lambda client, a=arguments, m=meta: client.call_tool("sequentialthinking", a, meta=m)
        )
    assert CHECKOUT in chat_of(solo, "codex").start("compact")
    assert CRON in chat_of(solo, "codex", agent_id="helper").start("compact")


def test_the_brief_is_bounded(solo):
    session = think(solo, CHECKOUT, **IN_CHAT)["sessionId"]
    for number, kind in enumerate(["decision", "risk", "next_action", "note"] * 4):
        add(solo, session, f"{number} {'连接池 ' * 300}", kind)
    assert 2_500 < len(chat_of(solo).start("compact").encode()) <= 4_000


@pytest.mark.parametrize("source", ["compact", "clear"])
def test_what_the_model_has_lost_is_told_again(ana, ben, source):
    earlier = solve(ana, WAL, WAL_FIX)
    ana.call("set_knowledge", key="sqlite", value="Version 3.45")
    chat = chat_of(ben)
    first = chat.prompt(WAL)
    think(ben, WAL, **IN_CHAT)

    chat.start(source)
    assert chat.prompt(WAL) == first
    chat.start(source)
    reply = think(ben, f"Again: {WAL}", 2, **IN_CHAT)
    assert told(reply) == [earlier]
    assert reply["knowledge"]
    assert chat.prompt(WAL) == ""


@pytest.mark.parametrize(
    ("client", "event"), [("claude-code", "PreCompact"), ("gemini", "PreCompress")]
)
def test_with_no_event_after_compaction_the_next_prompt_brings_the_brief(ana, client, event):
    think(ana, CHECKOUT, **IN_CHAT)
    chat = chat_of(ana, client)
    assert chat.output(event, trigger="manual") == {}
    assert CHECKOUT in chat.prompt("Go on.")
    assert chat.prompt("Go on.") == ""


def test_the_brief_comes_once_and_only_after_a_real_compaction(solo):
    think(solo, CHECKOUT, **IN_CHAT)
    claude, gemini = chat_of(solo), chat_of(solo, "gemini")
    gemini.output("PreCompress", trigger="auto")
    assert gemini.prompt("Go on.") == ""
    claude.output("PreCompact", trigger="auto")
    assert CHECKOUT in claude.start("compact")
    assert claude.prompt("Go on.") == ""


def hand_off(member, said, note="", **where):
    session = think(member, said, **where)["sessionId"]
    saved = member.call("sequentialthinking_handoff", sessionId=session, note=note)
    return session, saved["filename"]


def test_a_fresh_start_names_the_members_waiting_handoffs_in_this_project(ana, ben):
    here = {"repository": "Billing_API"}
    chat = chat_of(ana, cwd="/src/billing-api")
    assert chat.start("startup") == ""
    session, _ = hand_off(ana, CHECKOUT, **here)
    latest = ana.call("sequentialthinking_handoff", sessionId=session, note="Try\nthe pool.")
    add(ben, hand_off(ana, CRON, **here)[0], "Continued.")
    finished, _ = hand_off(ana, WAL, **here)
    finalize(ana, finished, outcome="Done.")
    ana.call("sequentialthinking_handoff", sessionId=finished)
    hand_off(ana, "Avatars are blurry.", repository="shop")
    _, without_project = hand_off(ana, "Invoices round down.")
    hand_off(ben, "Refunds are sent twice.", **here)

    (waiting,) = entries(chat.start("startup"), "Handoff")
    assert (waiting["filename"], waiting["title"]) == (latest["filename"], CHECKOUT)
    assert waiting["note"] == "Try the pool."
    assert chat.start("clear") == chat.start("startup")
    (elsewhere,) = entries(chat_of(ana).start("startup"), "Handoff")
    assert elsewhere["filename"] == without_project
    assert chat_of(ana, query="?toolsets=notes").start("startup") == ""


def test_only_the_three_latest_of_the_last_two_weeks_are_named(solo):
    @writes
    def age(tx):
        ours = tables.handoffs.c.workspace_id == solo.team.operator.workspace_id
        tx.run(tables.handoffs.update().where(ours).values(created_at=now() - timedelta(days=15)))

    names = [hand_off(solo, f"Shard {n} {'分片 ' * 99}", "注 " * 999)[1] for n in range(4)]
    context = chat_of(solo).start("startup")
    assert [entry["filename"] for entry in entries(context, "Handoff")] == names[:0:-1]
    assert len(context.encode()) <= 1_500
    solo.team.run(age)
    assert chat_of(solo).start("startup") == ""
