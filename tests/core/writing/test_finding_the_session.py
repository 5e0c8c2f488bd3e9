from tests.tools.calls import (
    at_once,
    branch,
    chain,
    contents,
    create,
    note,
    search,
    steps,
    think,
    thought,
    warned,
)

CHATS = [
    ["Invoices round wrongly.", "Invoice totals use floats.", "Round invoices as decimals."],
    ["Thumbnails are blurry.", "The thumbnail gets scaled twice.", "Scale thumbnails once."],
    ["Emails arrive late.", "The email queue stalls.", "Drain the queue of emails."],
]


def session_ids(member):
    return [session["id"] for session in member.call("list_sessions")["sessions"]]


def test_three_interleaved_chats_on_one_token_end_up_in_three_sessions(ana):
    found = [set(), set(), set()]
    for number, order in enumerate([(0, 1, 2), (1, 0, 2), (0, 2, 1)], 1):
        for chat in order:
            reply = think(ana, CHATS[chat][number - 1], number, 3, number < 3)
            assert number == 1 or chat == order[-1] or "also fits" in warned(reply)
            found[chat].add(reply["sessionId"])

    assert [contents(ana, *ids) for ids in found] == CHATS


def test_connections_are_kept_apart_whatever_they_say(team):
    one = team.join("ana", mode="legacy")
    other = one.again()
    first, second = think(one, "Alpha.")["sessionId"], think(other, "Beta.")["sessionId"]

    assert think(one, "Hm.", 2)["sessionId"] == first
    skipped = think(other, "Skipping ahead.", 3)
    assert skipped["sessionId"] == second
    assert "expected 2" in warned(skipped)


def test_projects_keep_chats_apart_where_there_is_no_connection(team):
    shop = team.join("ana", project="Shop")
    blog = shop.again(project="blog")
    first = think(shop, "Alpha.")["sessionId"]
    think(blog, "Beta.")

    assert think(shop, "Hm.", 2)["sessionId"] == first


def test_the_total_breaks_a_tie(ana):
    short = think(ana, "Alpha.", 1, 3)["sessionId"]
    think(ana, "Beta.", 1, 7)

    assert think(ana, "Hm.", 2, 3)["sessionId"] == short


def test_thought_one_joins_a_session_only_straight_after_its_creation(ana):
    session = create(ana)
    assert think(ana, "Straight after.")["sessionId"] == session

    noted = create(ana, "Another")
    note(ana, noted, "Written since.")
    assert think(ana, "A new problem.")["sessionId"] not in (session, noted)


def test_a_chat_keeps_its_new_branch_when_another_chat_cuts_in(ana):
    invoices = think(ana, "Invoices round wrongly.")["sessionId"]
    emails = think(ana, "Emails arrive late.")["sessionId"]
    branch(ana, "floats", sessionId=invoices)
    think(ana, "The queue stalls.", 2, sessionId=emails)

    reply = think(ana, "Do invoices round through floats?", 1)
    assert (reply["sessionId"], reply["track"]) == (invoices, "floats")


def test_a_finished_chain_can_be_continued_only_while_it_is_the_latest(ana):
    done = think(ana, "Alpha.", 1, 1, False)["sessionId"]
    assert think(ana, "One more.", 2, 2, False)["sessionId"] == done

    latest = think(ana, "Beta.")["sessionId"]
    assert think(ana, "And more.", 3)["sessionId"] == latest


def test_with_no_candidate_a_session_is_started(ana):
    reply = think(ana, "Out of nowhere.", 4)

    assert "no session to continue" in warned(reply)
    assert reply["thoughtHistoryLength"] == 1


def test_a_guess_names_the_others_and_is_withdrawn_when_corrected(ana):
    meant, guessed = think(ana, "Alpha.")["sessionId"], think(ana, "Beta.")["sessionId"]
    reply = think(ana, "Zeppelin.", 2)
    assert reply["sessionId"] == guessed
    assert meant in warned(reply)

    assert "withdrawn" in warned(think(ana, "Zeppelin.", 2, sessionId=meant))
    assert contents(ana, meant) == ["Alpha.", "Zeppelin."]
    assert [hit["sessionId"] for hit in search(ana, "zeppelin")] == [meant]
    following = think(ana, "Gamma.", 2)
    assert (following["sessionId"], following["thoughtHistoryLength"]) == (guessed, 2)
    assert [step["position"] for step in steps(ana, guessed)] == [1, 2]


def test_withdrawing_undoes_a_revision_and_a_branch_and_closes_the_gap(ana, ben):
    meant, guessed = think(ana, "Alpha.")["sessionId"], think(ana, "Beta.")["sessionId"]
    think(ana, "Fork.", 2, branchFromThought=1, branchId="b")
    think(ana, "Fork.", 2, branchFromThought=1, branchId="b", sessionId=meant)
    assert ana.call("read_session", session_id=guessed, view="steps")["branches"] == []

    think(ana, "Gamma.", 2, sessionId=guessed)
    assert think(ana, "Wrong.", 7, revisesThought=1)["sessionId"] == guessed
    note(ben, guessed, "Later.")
    think(ana, "Wrong.", 7, revisesThought=1, sessionId=meant)
    shown = [(s["content"], s["position"], s["superseded"]) for s in steps(ana, guessed)]
    assert shown == [("Beta.", 1, False), ("Gamma.", 2, False), ("Later.", 3, False)]


def test_a_session_started_by_mistake_goes_with_its_only_thought(ana, ben):
    meant = think(ben, "Alpha.")["sessionId"]
    think(ana, "Beta.", 2)
    think(ana, "Beta.", 2, sessionId=meant)

    assert session_ids(ana) == [meant]


def test_a_guess_that_others_built_on_stays(ana, ben):
    meant, guessed = think(ana, "Alpha.")["sessionId"], think(ana, "Beta.")["sessionId"]
    think(ana, "Gamma.", 2)
    note(ben, guessed, "Because of that.", parent_step_id="main:2")

    assert "stays" in warned(think(ana, "Gamma.", 2, sessionId=meant))
    assert "Gamma." in contents(ana, guessed)


def test_an_exact_repeat_is_a_retry_even_on_a_new_connection(team):
    ana = team.join("ana", mode="legacy")
    first = chain(ana, "Alpha.", "Beta.")
    again = think(ana.again(), "Beta.", 2)

    assert "stored once" in warned(again)
    assert again == first | {"warnings": again["warnings"]}
    assert contents(ana, first["sessionId"]) == ["Alpha.", "Beta."]


def test_simultaneous_retries_are_stored_once(team):
    ana = team.join("ana", mode="legacy")
    for number, text in enumerate(["Alpha.", "Beta."], 1):
        at_once(*[(ana, "sequentialthinking", thought(text, number))] * 6)

    (session,) = session_ids(ana)
    assert contents(ana, session) == ["Alpha.", "Beta."]


def test_two_phases_may_use_the_very_same_words(ana):
    for _ in range(2):
        think(ana, "Review the change.", 1, 2)
        think(ana, "Done.", 2, 2, False)

    assert [contents(ana, session) for session in session_ids(ana)] == [
        ["Review the change.", "Done."]
    ] * 2
