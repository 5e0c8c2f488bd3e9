"""Chats that share a token and send no `sessionId`."""

import pytest

from tests.harness import raw
from tests.tools.calls import branch, chain, contents, create, merge, solve, think, thought, warned


def with_meta(member, meta, text, number):
    arguments = {"thought": text, "thoughtNumber": number, "totalThoughts": 9}
    arguments["nextThoughtNeeded"] = True
    result = member.run(lambda client: client.call_tool("sequentialthinking", arguments, meta=meta))
    return result.structured_content


@pytest.mark.parametrize(
    "meta_of",
    [
        lambda chat: {"threadId": chat, "sessionId": "the root agent"},
        lambda chat: {"vscode.conversationId": chat},
    ],
)
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_clients_own_ids_keep_identical_chats_apart(sqlite_team, meta_of, mode):
    member = sqlite_team.join("ana", mode=mode)
    found = {"parent": set(), "sub-agent": set()}
    for number, text in enumerate(["Checkout times out.", "The pool is small."], 1):
        for chat, sessions in found.items():
            reply = with_meta(member, meta_of(chat), text, number)
            assert "warnings" not in reply
            sessions.add(reply["sessionId"])

    assert [len(sessions) for sessions in found.values()] == [1, 1]
    assert found["parent"] != found["sub-agent"]


@pytest.mark.slow
def test_a_conversation_keeps_its_session_however_many_others_there_are(ana):
    own = think(ana, "Alpha.", conversationId="own")["sessionId"]
    for other in range(105):
        think(ana, "Hm.", conversationId=str(other))

    reply = think(ana.again(), "Beta.", 2, conversationId="own")
    assert (reply["sessionId"], warned(reply)) == (own, "")


def test_no_call_crosses_between_a_known_conversation_and_any_other(ana):
    known = think(ana, "Checkout times out.", conversationId="a")["sessionId"]
    branch(ana, "pool", conversationId="a")

    assert think(ana, "Checkout times out at night.", 2, conversationId="b")["sessionId"] != known
    assert think(ana, "Checkout times out at noon.", 2)["sessionId"] != known
    assert branch(ana, "locks", conversationId="c")["sessionId"] != known
    assert "UNKNOWN_BRANCH" in ana.fails("sequentialthinking_merge", branchName="pool")
    assert merge(ana, "pool", conversationId="a")["sessionId"] == known


def test_a_handoff_of_another_conversations_session_says_so(solo):
    session = think(solo, "Checkout times out.", conversationId="a")["sessionId"]
    reply = solo.call("sequentialthinking_handoff", conversationId="b")

    assert reply["sessionId"] == session
    assert "Checkout times out" in warned(reply)


@pytest.mark.parametrize(("own_total", "is_close"), [(4, True), (5, False)])
def test_the_subject_outweighs_the_total_of_an_abandoned_chain(solo, own_total, is_close):
    checkout = think(solo, "Why does checkout time out?", 1, 5)["sessionId"]
    avatars = think(solo, "How should we store avatars?", 1, own_total)["sessionId"]
    reply = think(solo, "Avatars can go in S3, which needs one more step.", 2, 5)

    assert (reply["sessionId"], checkout in warned(reply)) == (avatars, is_close)


def test_a_chain_that_was_abandoned_does_not_cast_doubt_on_later_ones(ana):
    chain(ana, "Why does checkout time out?", "Hm.")
    solve(ana, "Invoices round wrongly.", "The ledger rounds invoices twice.")

    for said in (["Alpha.", "Beta.", "Gamma."], ["Delta.", "Epsilon.", "Zeta."]):
        replies = [think(ana, text, n, more=n < 3) for n, text in enumerate(said, 1)]
        assert not any(map(warned, replies))
        assert contents(ana, replies[0]["sessionId"]) == said


def test_a_conversation_goes_back_to_its_chain_after_a_sub_agent_with_no_name(solo):
    parent = think(solo, "Why do invoices lose their VAT line?", conversationId="a")["sessionId"]
    think(solo, "Which font does the logo use?", conversationId="a")

    reply = think(solo, "VAT is dropped for export.", 2, conversationId="a")
    assert reply["sessionId"] == parent


def test_a_known_conversation_goes_on_with_its_latest_chain(solo):
    checkout = think(solo, "Why does checkout time out?", 1, 5, conversationId="a")["sessionId"]
    latest = think(solo, "Let me look at the logs.", 1, 4, conversationId="a")["sessionId"]
    reply = think(solo, "The logs show a slow checkout.", 2, 5, conversationId="a")

    assert (reply["sessionId"], checkout in warned(reply)) == (latest, True)


def test_a_known_conversation_retries_only_its_last_call(solo):
    chain(solo, "Why does checkout time out?", "Read the logs.", conversationId="a")
    reply = chain(solo, "Why do emails bounce?", "Read the logs.", conversationId="a")

    assert contents(solo, reply["sessionId"]) == ["Why do emails bounce?", "Read the logs."]


def test_a_chat_may_go_on_after_others_have_come_and_gone(ana):
    checkout = chain(ana, "Why does checkout time out?", "Hm.")["sessionId"]
    for subject in ("Invoices", "Avatars"):
        solve(ana, f"{subject} are wrong.", f"{subject} are cached.", f"Reload the {subject}.")

    reply = think(ana, "The pool is small.", 3)
    assert (reply["sessionId"], warned(reply)) == (checkout, "")


def test_meaning_breaks_a_tie_that_words_cannot(model_team):
    ana = model_team.join("ana")
    pictures = think(ana, "Where should we keep profile pictures?")["sessionId"]
    think(ana, "Why is the invoice total off by a cent?")

    assert think(ana, "Avatar images could live in a bucket.", 2)["sessionId"] == pictures


def test_after_a_wrong_guess_both_chats_are_warned_until_they_send_an_id(ana):
    first, second = think(ana, "Alpha.")["sessionId"], think(ana, "Beta.")["sessionId"]
    replies = [think(ana, text, number) for text, number in [("Hm.", 2), ("Oh.", 2), ("Ah.", 3)]]
    replies += [think(ana, "Eh.", 3), think(ana, "Uh.", 4)]

    assert replies[0]["sessionId"] == second
    for reply in replies:
        assert ({first, second} - {reply["sessionId"]}).pop() in warned(reply)

    think(ana, "Settled.", 5, more=False, sessionId=first)
    think(ana, "Carrying on.", 6, sessionId=second)
    assert "warnings" not in think(ana, "Still here.", 7)


def test_a_chat_is_still_warned_after_the_other_has_ended_in_its_session(solo):
    first, second = think(solo, "Alpha.")["sessionId"], think(solo, "Beta.")["sessionId"]
    assert think(solo, "Hm.", 2, more=False)["sessionId"] == second

    reply = think(solo, "Oh.", 2)
    assert (reply["sessionId"], second in warned(reply)) == (first, True)


@pytest.mark.parametrize("known", [{}, {"conversationId": "a"}])
def test_thought_one_after_a_resume_starts_a_session(ana, ben, known):
    hers = think(ana, "Nightly Kafka consumer lags by hours on the orders topic.")["sessionId"]
    ben.call("sequentialthinking_resume", sessionId=hers, **known)
    reply = think(ben, "Design the nightly orders report email.", **known)

    assert reply["sessionId"] != hers
    assert hers in warned(reply)
    assert len(contents(ana, hers)) == 1


def test_a_first_thought_that_was_meant_for_the_resumed_session_can_be_moved_there(ana, ben):
    hers = think(ana, "The consumer lags.")["sessionId"]
    ben.call("sequentialthinking_resume", sessionId=hers)
    think(ben, "Check the partitions.")

    assert "withdrawn" in warned(think(ben, "Check the partitions.", sessionId=hers))
    assert [each["id"] for each in ben.call("list_sessions")["sessions"]] == [hers]


def test_a_resumed_empty_branch_takes_thought_one_only_on_its_subject(sqlite_team, solo):
    hers = think(solo, "The Kafka consumer lags.")["sessionId"]
    branch(solo, "partitions")
    name = solo.call("sequentialthinking_handoff")["filename"]
    ben = sqlite_team.join("ben")

    ben.call("sequentialthinking_resume", filename=name)
    assert think(ben, "Design the welcome email.")["sessionId"] != hers
    ben.call("sequentialthinking_resume", filename=name)
    reply = think(ben, "Does the consumer read every Kafka partition?")
    assert reply["track"] == "partitions"
    assert "starts no session" in warned(reply)


def test_one_name_in_common_is_not_the_subject_of_an_empty_session(sqlite_team, solo):
    hers, ben = create(solo, "The SQLite file keeps growing"), sqlite_team.join("ben")
    ben.call("sequentialthinking_resume", sessionId=hers)

    assert think(ben, "Design backups for SQLite.")["sessionId"] != hers


def test_an_empty_session_is_not_filled_by_another_chat(sqlite_team):
    one = sqlite_team.join("ana", mode="legacy")
    empty = create(one, "Nightly report is slow")
    reply = think(one.again(), "Design the welcome email.")

    assert reply["sessionId"] != empty
    assert empty in warned(reply)
    assert think(one, "Let me think.")["sessionId"] == empty


def test_a_client_that_reconnects_for_each_call_keeps_its_session_and_branch(sqlite_team):
    member = sqlite_team.join("ana", mode="legacy")
    session = think(member.again(), "Alpha.")["sessionId"]
    think(member.again(), "Beta.", 2)
    branch(member.again(), "side")
    reply = think(member.again(), "Gamma.", 1)

    assert (reply["sessionId"], reply["track"]) == (session, "side")


def test_a_chat_follows_its_words_to_a_connection_that_another_chat_uses(sqlite_team):
    before = sqlite_team.join("ana", mode="legacy")
    invoices = chain(before, "Invoices round wrongly.", "The ledger uses floats.")["sessionId"]
    after = before.again()
    think(after, "Emails arrive late.")

    assert think(after, "Keep the invoice ledger in decimals.", 3)["sessionId"] == invoices


@pytest.mark.parametrize("options", [{}, {"project": "shop"}])
def test_two_clients_without_connections_may_open_alike(sqlite_team, options):
    one = sqlite_team.join("ana", **options)
    other = one.again(**options)
    first, second = think(one, "Let me think."), think(other, "Let me think.")

    assert first["sessionId"] != second["sessionId"]
    assert think(other, "Let me think.")["sessionId"] == second["sessionId"]


@pytest.mark.parametrize("opening", ["OK, thinking.", "Start the release checklist: build, tag."])
def test_two_connections_may_open_with_the_same_words(team, opening):
    one = team.join("ana", mode="legacy")
    other = one.again()
    first, second = think(one, opening)["sessionId"], think(other, opening)["sessionId"]

    assert first != second
    assert think(one, opening)["sessionId"] == first
    assert think(other, "Beta.", 2)["sessionId"] == second
    assert contents(one, first) == [opening]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_two_clients_that_follow_one_script_each_get_all_of_it(team, mode):
    one = team.join("ana", mode=mode)
    other, script = one.again(), ["Rotate the signing key.", "Publish the new key.", "Done."]
    found = {
        think(client, text, number, 3, number < 3)["sessionId"]
        for number, text in enumerate(script, 1)
        for client in (one, other)
    }

    assert [contents(one, session) for session in found] == [script, script]


def test_a_proxys_socket_is_not_taken_for_one_client(sqlite_team, token):
    def opened(headers=None):
        reply = raw.post(sqlite_team.server, token, raw.think("Audit the keys."), headers=headers)
        return reply.json()["result"]["structuredContent"]["sessionId"]

    assert opened() == opened()
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    assert opened(proxied) != opened(proxied)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("option", ["project", "repository"])
def test_a_guess_stays_in_its_project(team, mode, option):
    website = team.join("ana", mode=mode, **{option: "website"})
    session = think(website, "The login page is slow.")["sessionId"]
    branch(website, "cache")

    for tool, arguments in [
        ("sequentialthinking", thought("The login page loads twice.", 2)),
        ("sequentialthinking_branch", {"branchName": "native"}),
        ("sequentialthinking_handoff", {"note": "Ship it."}),
        ("generate_unreasonable_thought", {"problem": "The login page is slow."}),
    ]:
        mobile = website.again(**{option: f"mobile {tool}"})
        assert mobile.call(tool, **arguments)["sessionId"] != session, tool
    assert (
        think(website.again(**{option: "Website"}), "Hm.", 1, 9, track="cache")["sessionId"]
        == session
    )


def test_a_client_goes_on_in_another_projects_session_that_it_has_named(team):
    session = think(team.join("ben", project="website"), "The login page is slow.")["sessionId"]
    ana = team.join("ana", project="mobile")
    ana.call("sequentialthinking_resume", sessionId=session)

    assert think(ana, "It loads twice.", 2)["sessionId"] == session


def test_a_session_id_leaves_no_doubt_about_an_opening(sqlite_team):
    one = sqlite_team.join("ana", mode="legacy")

    assert "warnings" not in think(one.again(), "Alpha.", sessionId=create(one))


def test_a_chain_may_count_from_zero(ana):
    think(ana, "An earlier chain, left unfinished.")
    for said in (["Alpha.", "Beta.", "Gamma."], ["Delta.", "Epsilon.", "Zeta."]):
        replies = [think(ana, text, number, 3, number < 2) for number, text in enumerate(said)]
        assert contents(ana, replies[0]["sessionId"]) == said


def test_a_caller_that_always_sends_zero_keeps_one_session(solo):
    replies = [think(solo, text, 0) for text in ("Alpha.", "Beta.", "Gamma.")]

    assert [reply["thoughtNumber"] for reply in replies] == [1, 2, 3]
    assert 'continues "Alpha."' in warned(replies[1])
    assert think(solo, "Another problem.")["sessionId"] != replies[0]["sessionId"]


def test_continuing_a_chain_that_ended_on_another_subject_is_announced(solo):
    think(solo, "Invoices round wrongly.", 1, 1, False)

    assert "had ended" in warned(think(solo, "Scale thumbnails once.", 2))


def test_a_repeated_opening_may_be_another_chats(solo):
    said = "The user wants me to fix the failing test."
    session = think(solo, said)["sessionId"]

    assert "another chat" in warned(think(solo, said))
    assert "another chat" not in warned(think(solo, said, sessionId=session))
    think(solo, said, conversationId="a")
    assert "another chat" not in warned(think(solo, said, conversationId="a"))


def test_a_repeat_names_the_other_chain_that_expected_it(solo):
    both = {think(solo, text)["sessionId"] for text in ("Invoices are wrong.", "Emails are late.")}
    _, again = (think(solo, "Let me look at the code.", 2) for _ in both)

    assert (both - {again["sessionId"]}).pop() in warned(again)


def test_thought_one_says_when_it_joins_or_passes_a_chain_that_counts_from_zero(solo):
    think(solo, "Why does checkout time out?", 0)
    assert "starts no session" in warned(think(solo, "How should we store avatars?"))

    zeros = [think(solo, text, 0) for text in ("Invoices are wrong.", "Emails are late.")]
    assert zeros[-1]["sessionId"] in warned(think(solo, "The ledger uses floats."))
