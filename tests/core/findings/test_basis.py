"""What an answer rests on, and that nothing newer is kept from whoever is told it."""

import json

import pytest

from tests.tools.calls import (
    chain,
    finalize,
    note,
    recalled,
    record,
    solve,
    think,
    told,
    update,
    warned,
)

COOKIES = "The gateway drops the login cookies after a redirect."
BLAME = "The cookies lack SameSite=None."
CORRECTION = "The test still fails, so I was wrong. The real cause is `dict(r.headers)`."
PORT = "Which port does the vendor's SFTP server listen on?"


def only(member, query):
    (entry,) = recalled(member, query)
    return entry


def test_a_teammates_confirmation_checks_the_answer_that_they_saw(ana, ben):
    session = solve(ana, COOKIES, BLAME)
    assert only(ben, COOKIES)["basis"] == "excerpt"

    record(ana, COOKIES, BLAME)
    update(ana, session, mark="confirmed")
    assert only(ben, COOKIES)["basis"] == "stated"

    update(ben, session, mark="confirmed")
    assert only(ben, COOKIES)["basis"] == "checked"

    record(ana, COOKIES, "The proxy strips them.")
    assert (only(ben, COOKIES)["basis"], only(ben, COOKIES).get("mark")) == ("stated", None)


@pytest.mark.parametrize(
    ("way", "field", "basis"),
    [("open", "later", "stated"), ("ended", "latest", "excerpt"), ("note", "decision", "stated")],
)
def test_a_summary_is_never_told_without_its_correction(solo, way, field, basis):
    session = solve(solo, COOKIES, "That is all.", summary=BLAME)
    if way == "note":
        note(solo, session, CORRECTION, "decision")
    else:
        think(solo, CORRECTION, 3, more=way == "open")

    entry = only(solo, COOKIES)
    assert ("`dict(r.headers)`" in entry[field], entry["basis"]) == (True, basis)


def test_a_doubt_with_no_subject_is_told_though_a_plan_follows(solo):
    record(solo, COOKIES, BLAME, checked="The test passes.")
    session = only(solo, COOKIES)["sessionId"]
    think(solo, "That was wrong.", 2, sessionId=session)
    think(solo, "Let me look again.", 3, sessionId=session)

    entry = only(solo, COOKIES)
    assert (entry["outcome"], entry["later"]) == (BLAME, "That was wrong. … Let me look again.")


def test_the_end_of_a_chain_overtakes_an_early_decision_but_a_sign_off_does_not(solo):
    session = chain(solo, COOKIES)["sessionId"]
    note(solo, session, "Reproduce on staging first.", "decision")
    think(solo, "Done.", 2, more=False)
    assert only(solo, COOKIES)["decision"] == "Reproduce on staging first."

    think(solo, "The root cause is the proxy's header limit.", 3, more=False, sessionId=session)
    entry = only(solo, COOKIES)
    assert entry["latest"] == "The root cause is the proxy's header limit."
    assert (entry["basis"], entry["earlier"]) == ("excerpt", "Reproduce on staging first.")
    assert "decision" not in entry


def test_a_terse_outcome_does_not_hide_the_finding(solo):
    finalize(solo, record(solo, COOKIES, BLAME, files=["a.py"])["sessionId"], outcome="Shipped.")
    entry = only(solo, COOKIES)
    assert (entry["outcome"], entry["earlier"], entry["files"]) == ("Shipped.", BLAME, ["a.py"])


@pytest.mark.parametrize("repeats", [3, pytest.param(14, marks=pytest.mark.slow)])
def test_sessions_that_repeat_an_answer_count_as_one_with_it(team, ana, ben, repeats):
    first = solve(ana, PORT, "The vendor's SFTP server listens on port 22.")
    for count in range(repeats):
        chat = {"conversationId": str(count)}
        assert told(think(ben, PORT, **chat)) == [first]
        echo = think(ben, "A teammate found that the port is 22.", 2, more=False, **chat)
        team.wait_for_vectors()
    second = record(ana, PORT, "It is port 40022.", replaces=first)["sessionId"]

    entries = recalled(team.join("cy"), PORT)
    assert [(each["sessionId"], each.get("mark")) for each in entries] == [
        (second, None),
        (first, "outdated"),
    ]
    listed = {row["id"]: row for row in ana.call("list_sessions", limit=50)["sessions"]}
    assert listed[echo["sessionId"]]["mark"] == "outdated"
    assert first in listed[echo["sessionId"]]["reason"]


@pytest.mark.parametrize("answer", ["Port 22 is refused. It is 40022.", "It is port 2222."])
def test_a_session_that_found_otherwise_is_no_repeat_and_leads_as_the_newer(ana, ben, answer):
    first = solve(ana, PORT, "The vendor's SFTP server listens on port 22.")
    second = solve(ben, PORT, answer)
    update(ben, first, mark="wrong")

    assert [(e["sessionId"], e.get("mark")) for e in recalled(ana, PORT)] == [
        (second, None),
        (first, "wrong"),
    ]


def test_a_repeat_does_not_give_away_a_source_that_is_now_private(ana, ben):
    first = solve(ana, PORT, "The vendor's SFTP server listens on port 22.")
    echo = solve(ben, PORT, "It is port 22.")
    update(ana, first, mark="wrong", reason="Zanzibar", private=True)

    assert told(ben.call("recall", query=PORT)) == [echo]
    assert "Zanzibar" not in json.dumps(ben.call("list_sessions"))


def test_among_sure_matches_the_better_founded_and_then_the_newer_leads(team):
    members = [team.join(name) for name in ("ana", "ben", "cy")]
    checked = record(members[0], PORT, "It is 40022.", checked="Logged in.")["sessionId"]
    older = record(members[1], PORT, "It is 22.")["sessionId"]
    newer = record(members[2], PORT, "It is 2222.")["sessionId"]

    assert told(members[0].call("recall", query=PORT)) == [checked, newer, older]


def test_an_empty_session_brings_the_answer_that_it_was_told_of(ana, ben):
    answered = solve(ana, f"{PORT} Uploads are refused.", "It listens on 40022.")
    think(ben, f"{PORT} The nightly ledger transfer to Acme hangs.")

    assert (
        told(ana.call("recall", query="The nightly ledger transfer to Acme hangs"))[0] == answered
    )


def test_a_moved_last_thought_leaves_the_answer_that_is_there(solo):
    target = solve(solo, COOKIES, BLAME)
    stray = solve(solo, PORT, "The vendor uses 40022.", summary="Use 40022.")
    curator = solo.again(toolsets="curating")

    reply = curator.call("move_step", session_id=stray, step_id="main:2", to_session_id=target)

    assert "keeps its answer" in warned(reply)
    assert only(solo, COOKIES)["latest"] == BLAME
