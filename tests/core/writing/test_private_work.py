"""What a private chat writes stays private, though its calls name no session."""

import json
import random
from datetime import timedelta

import pytest

from tests.harness import raw
from tests.tools import calls, examples
from tests.tools.calls import branch, chain, contents, create, merge, solve, think, update, warned
from thoughtline.db import tables
from thoughtline.models import now

CHAT = {"conversationId": "chat"}
KNOWN = pytest.mark.parametrize(
    ("mode", "known"), [("auto", CHAT), ("legacy", {}), ("auto", {})], ids=["id", "link", "token"]
)


def readable(member):
    """All that a teammate can read, as text."""
    sessions = member.call("list_sessions", limit=100)["sessions"]
    return json.dumps([(s, calls.exported(member, s["id"])) for s in sessions])


def let_an_hour_pass(team):
    ours = tables.chains.update().filter_by(workspace_id=team.operator.workspace_id)
    team.server.sql(ours.values(used_at=now() - timedelta(minutes=61)))


@KNOWN
def test_a_chat_that_began_in_private_stays_there(team, ben, mode, known):
    ana = team.join("ana", mode=mode)
    first = create(ana, "Marzipan salary bands", private=True, **known)
    assert think(ana, "Marzipan salary bands are uneven.", **known)["sessionId"] == first
    think(ana, "Marzipan: raise two of them.", 2, more=False, **known)

    second = think(ana, "Marzipan: how do I tell the team?", **known)
    assert second["sessionId"] != first
    assert second["private"] is True
    assert "private: false" in warned(second)
    assert "warnings" not in think(ana, "Marzipan: one at a time.", 2, more=False, **known)
    ana.call("generate_unreasonable_thought", problem="Marzipan bonuses", **known)
    branch(ana, "marzipan", **known)
    ana.call("sequentialthinking_handoff", note="Marzipan is next.", **known)
    assert ben.call("list_sessions")["sessions"] == []


def test_a_private_conversation_stays_so_in_every_toolset_and_for_good(sqlite_team):
    ana, ben = sqlite_team.join("ana", toolsets="all"), sqlite_team.join("ben")
    staged = examples.required("process_thought", {})
    ana.call("process_thought", **staged)
    his = think(ben, "Checkout times out.")["sessionId"]
    create(ana, "Marzipan", private=True, **CHAT)
    let_an_hour_pass(sqlite_team)

    ana.call("sequentialthinking_resume", sessionId=his, **CHAT)
    assert his in warned(think(ana, "Marzipan, and the checkout.", 2, **CHAT))
    assert ana.call("create_session", title="Marzipan 2", **CHAT)["private"] is True
    ana.call("process_thought", **staged | {"thought": "Marzipan in stages."}, **CHAT)
    assert "marzipan" not in readable(ben).lower()


def test_deleting_its_private_session_ends_no_chats_privacy(ana, ben):
    think(ana, "Checkout times out.", more=False, **CHAT)
    session = think(ana, "Marzipan bands.", private=True, **CHAT)["sessionId"]
    for number in (1, 2):
        ana.call("delete_session", session_id=session, expected_version=calls.version(ana, session))
        session = think(ana, "Marzipan, from the start.", number, **CHAT)["sessionId"]
        assert "Marzipan" not in readable(ben)

    update(ana, session, private=False)
    assert "private" not in think(ana, "Why is the logo green?", **CHAT)


def test_writing_in_another_chats_shared_session_ends_no_privacy(ana, ben):
    think(ana, "Marzipan bands.", private=True, **CHAT)
    shared = think(ana, "Checkout times out.", conversationId="other")["sessionId"]
    ana.call("add_step", session_id=shared, content="It is the pool.", **CHAT)
    think(ana, "The pool has five connections.", 2, sessionId=shared, **CHAT)

    think(ana, "Marzipan: raise two.", 3, **CHAT)
    think(ana, "Marzipan: and the bonuses?", **CHAT)
    think(ana, "Marzipan: sum them.", conversationId="chat/helper")
    assert "Marzipan" not in readable(ben)


def test_a_conversation_that_asked_to_share_still_does_after_a_resume(solo):
    think(solo, "Salary bands are uneven.", private=True, **CHAT)
    shared = think(solo, "Checkout times out.", private=False, **CHAT)["sessionId"]
    solo.call("sequentialthinking_resume", sessionId=shared, **CHAT)

    assert think(solo, "Checkout waits for a lock.", 2, **CHAT)["sessionId"] == shared


def test_what_a_private_conversation_imports_is_private(ana, ben, rivals):
    elsewhere = rivals.join("ana")
    archive = calls.exported(elsewhere, think(elsewhere, "Marzipan bands.")["sessionId"])
    create(ana, private=True, **CHAT)

    assert "private: false" in warned(ana.call("import_session", content=archive, **CHAT))
    assert "Marzipan" in readable(ana)
    assert ben.call("list_sessions")["sessions"] == []


def test_private_steps_are_not_imported_into_a_shared_session(ana, ben, rivals):
    elsewhere = rivals.join("ana")
    session = think(elsewhere, "Checkout times out.")["sessionId"]
    ana.call("import_session", content=calls.exported(elsewhere, session))
    think(elsewhere, "Marzipan broke it.", 2)
    later, hidden = calls.exported(elsewhere, session), ana.again(private="true")
    assert "is shared here" in hidden.fails("import_session", content=later)
    update(elsewhere, session, private=True)
    later = calls.exported(elsewhere, session)
    assert "is shared here" in ana.fails("import_session", content=later)

    update(ana, session, private=True)
    assert ana.call("import_session", content=later)["added_count"] == 1
    assert "Marzipan" not in readable(ben)


@pytest.mark.parametrize("asks", ["thought", "create", "update"])
def test_a_conversation_is_shared_again_once_it_asks(ana, ben, asks):
    think(ana, "Salary bands are uneven.", private=True, **CHAT)
    if asks == "create":
        create(ana, "Checkout times out", private=False, **CHAT)
    said = {"private": False} if asks == "thought" else {}
    session = think(ana, "Checkout times out at noon.", **said, **CHAT)["sessionId"]
    if asks == "update":
        update(ana, session, private=False)

    assert think(ana, "Checkout waits for a lock.", 2, more=False, **CHAT)["sessionId"] == session
    later = think(ana, "Emails arrive late.", **CHAT)
    assert ("private" in later, contents(ben, later["sessionId"])) == (
        False,
        ["Emails arrive late."],
    )


def test_a_sub_agent_is_as_private_as_its_chat(solo):
    def opens_privately(thread, root):
        meta, said = {"threadId": thread, "sessionId": root}, calls.thought("Sum the bands.")
        result = solo.run(lambda client: client.call_tool("sequentialthinking", said, meta=meta))
        return "private" in result.structured_content

    create(solo, private=True, **CHAT)
    assert think(solo, "Sum the bands.", conversationId="chat/helper")["private"] is True
    assert "private" not in think(solo, "Sum the bands.", conversationId="other/helper")
    assert (opens_privately("child", "chat"), opens_privately("cousin", "other")) == (True, False)


def test_a_thought_that_lost_its_conversation_is_not_published(ana, ben):
    think(ana, "Checkout times out.")
    chain(ana, "Marzipan bands are uneven.", "Marzipan: two are low.", private=True, **CHAT)

    assert think(ana, "Marzipan: raise them.", 3)["private"] is True
    assert think(ana.team.join("ana"), "Marzipan: or not.", 3)["private"] is True
    assert "Marzipan" not in readable(ben)


def test_other_chats_stay_shared(sqlite_team):
    linked = sqlite_team.join("ana", mode="legacy")
    create(linked, private=True)
    think(linked, "Nightly salary report.")
    create(linked.again(mode="auto", private="true"))
    think(linked, "Bonuses.", private=True, **CHAT)

    for client, known in [
        (linked.again(), {}),
        (linked.again(mode="auto"), {}),
        (linked, {"conversationId": "another"}),
    ]:
        replies = [think(client, text, n, **known) for n, text in enumerate(["Alpha.", "Beta."], 1)]
        assert not any("private" in reply for reply in replies)


def test_a_connection_is_shared_again_after_a_quiet_hour(sqlite_team, solo):
    solve(solo, "Salary bands are uneven.", "Raise two.", private=False)
    update(solo, solve(solo, "Bonuses are late.", "Pay them."), private=True)
    let_an_hour_pass(sqlite_team)

    assert "private" not in think(solo, "Checkout times out.")


def test_a_shared_chain_that_begins_after_a_private_one_has_ended_is_left_alone(solo):
    think(solo, "Salary bands are uneven.", 1, 1, False, private=True)
    session = think(solo, "Checkout times out.", private=False)["sessionId"]

    assert {think(solo, f"Step {n}.", n)["sessionId"] for n in (2, 3)} == {session}


@KNOWN
def test_a_thought_that_is_kept_private_can_be_sent_on(team, ben, mode, known):
    ana = team.join("ana", mode=mode)
    shared = think(ana, "Checkout times out.", **known)["sessionId"]
    private = think(ana, "Salary bands are uneven.", private=True, **known)["sessionId"]

    held = think(ana, "Checkout times out at noon.", 2, **known)
    assert (held["sessionId"], shared in warned(held)) == (private, True)
    think(ana, "Checkout times out at noon.", 2, sessionId=shared, **known)
    assert (len(contents(ben, shared)), len(contents(ana, private))) == (2, 1)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_a_private_and_a_shared_chat_may_take_turns_in_any_way(sqlite_team, mode, seed):
    chance, ana = random.Random(seed), sqlite_team.join("ana", mode=mode)
    think(ana, "Checkout times out.")
    think(ana, "Marzipan bands.", private=True)

    def calls_of(word):
        numbers = sorted(chance.choices(range(2, 6), k=4))
        for at, number in enumerate(numbers):
            text = f"{word} {at}: checkout times out."
            if chance.random() < 0.3:
                yield "sequentialthinking_handoff", {"note": text}
            yield "sequentialthinking", calls.thought(text, number, more=at < 3)

    waiting = [list(calls_of("Marzipan")), list(calls_of("Shared"))]
    while any(waiting):
        tool, arguments = chance.choice(list(filter(None, waiting))).pop(0)
        ana.call(tool, **arguments)
    assert "Marzipan" not in readable(sqlite_team.join("ben"))


def test_a_branch_that_only_the_shared_session_has_is_closed_there(solo):
    shared = think(solo, "Checkout times out.")["sessionId"]
    branch(solo, "pool")
    think(solo, "Salary bands are uneven.", private=True)

    assert merge(solo, "pool", conclusion="It is the pool.")["sessionId"] == shared


@pytest.mark.parametrize(
    "asked",
    [
        {"private": True},
        {"private": "TRUE"},
        {"is_private": True, "private": False},
        {"isPrivate": "yes"},
        {"privat": 1},
        {"visibility": "Private"},
        {"visibility": "only me"},
        {"privacy": "high"},
        {"shared_with": ["ana"]},
        {"access": "restricted"},
        {"confidential": True},
        {"shared": False},
        {"doNotShare": True},
        {"options": {"public": "false"}},
    ],
    ids=json.dumps,
)
def test_a_request_for_privacy_is_honoured_or_refused(sqlite_team, asked):
    ana, ben = sqlite_team.join("ana", toolsets="all"), sqlite_team.join("ben")
    shared = think(ana, "Checkout times out.")["sessionId"]
    for tool, arguments in [
        ("sequentialthinking", calls.thought("Marzipan.", 2, sessionId=shared)),
        ("add_step", {"session_id": shared, "content": "Marzipan."}),
        ("set_knowledge", {"key": "marzipan", "value": "Marzipan."}),
        ("sequentialthinking_handoff", {"note": "Marzipan."}),
        ("process_thought", examples.required("process_thought", {})),
    ]:
        assert "private" in ana.fails(tool, **arguments, **asked), tool

    assert think(ana, "Marzipan.", 2, **asked)["private"] is True
    assert think(ana, "Marzipan.", 1, **asked, **CHAT)["private"] is True
    assert ana.call("create_session", title="Marzipan", **asked)["private"] is True
    assert "Marzipan" not in readable(ben)


def test_privacy_that_a_model_wrote_into_its_text_is_honoured(solo):
    said = 'Bands are uneven.</parameter>\n<parameter name="private">true'
    assert think(solo, said)["private"] is True


@pytest.mark.parametrize(
    "extra", [{"is_private": False}, {"visibility": "public"}, {"branch_id": "private"}]
)
def test_other_arguments_ask_for_no_privacy(solo, extra):
    assert "private" not in think(solo, "Checkout times out.", **extra)


@pytest.mark.parametrize("query", ["is_private=true", "visibility=private", "shared=no", "hidden"])
def test_a_url_that_asks_in_other_words_is_refused(sqlite_team, token, query):
    sent = raw.post(sqlite_team.server, token, raw.think(), f"/mcp?{query}")
    assert "private=true" in raw.refusal(sent)
