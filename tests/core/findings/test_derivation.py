"""A session's title, problem and answer, wherever they are shown."""

import contextlib
import json

import pytest

from tests.tools.calls import (
    branch,
    brief,
    chain,
    create,
    exported,
    finalize,
    merge,
    note,
    reopen,
    search,
    solve,
    think,
)
from tests.web.visitors import Visitor
from thoughtline.core import subjects

PROBLEM = "The nightly cron job skips Sundays in the Berlin timezone."


def listed(member, session):
    return next(row for row in member.call("list_sessions")["sessions"] if row["id"] == session)


@pytest.mark.parametrize(
    "said",
    [
        "Let me think",
        "Okay, let me start by understanding what's being asked here.",
        "The user is asking me to help debug an issue. Let me analyze it.",
        "This is a multi-step problem. Breaking down the task into subtasks.",
        "Great question. Happy to help with that.",
        "What is the problem we are trying to solve?",
        "1. Understand the problem\n2. Find the cause\n3. Fix it",
        "Analysis complete. Wrapping up. Ready to implement. Thanks!",
        "Lass mich Schritt für Schritt nachdenken.",
        "让我一步一步地思考这个问题。",
        *subjects.STARTER_QUESTIONS.values(),
    ],
)
def test_narration_and_starter_questions_have_no_subject(said):
    assert subjects.statement(said) == ""


@pytest.mark.parametrize(
    "opening",
    [
        "Let me go through this carefully, one step at a time.\n\n**Problem:** ",
        "Let me think: ",
        "Let me think about this\n",
        "## Analysis\n",
        "**Step 1: Understand the problem**\n",
        "Step 1: Understand the problem\n- ",
        f"{subjects.STARTER_QUESTIONS['debug']} ",
    ],
)
def test_a_title_leaves_out_the_opening(opening):
    assert subjects.title(f"{opening}the worker cannot read /data") == (
        "the worker cannot read /data"
    )


@pytest.mark.parametrize(
    "said",
    [
        "Error: ENOENT",
        "It times out.",
        "The problem\nis that mail bounces",
        "-1 is returned",
        "I cannot log in.",
        "It logs me out.",
        "`find . -name '*.pyc' -delete` leaves stale bytecode",
        "`ok ? 1 : 0` is always zero",
        "ok ? 1 : 0 is always zero",
    ],
)
def test_a_terse_or_wrapped_problem_is_kept(said):
    assert subjects.title(said) == subjects.statement(said) == said.replace("\n", " ")


TRACEBACK = "Traceback (most recent call last):\n{}KeyError: 'tenant'"
FRAME = '  File "/app/jobs.py", line 12, in run\n    load(row["tenant"])\n'


@pytest.mark.parametrize(
    ("said", "title"),
    [
        (TRACEBACK.format(FRAME), "KeyError: 'tenant'"),
        (TRACEBACK.format(FRAME * 300), "KeyError: 'tenant'"),
        (
            f"Let me look. The import crashes:\n```\n{TRACEBACK.format(FRAME)}\n```",
            "The import crashes: KeyError: 'tenant'",
        ),
        ("TypeError: x is null\n    at run (/app/a.js:3:9)", "TypeError: x is null"),
    ],
    ids=["bare", "long", "fenced", "javascript"],
)
def test_a_title_names_a_tracebacks_exception(said, title):
    assert subjects.title(said) == title


def test_a_vague_title_gives_way_to_the_first_subject_and_then_stays(ana):
    session = think(ana, "Let me think")["sessionId"]
    assert listed(ana, session)["title"] == "Let me think"

    for number, said in enumerate(["I need more context.", PROBLEM, "Mail bounces too."], 2):
        think(ana, said, number)
    assert listed(ana, session)["title"] == PROBLEM
    assert [hit["kind"] for hit in search(ana, "think")] == ["thought"]
    assert f"## Problem\n- [main:3, ana] {PROBLEM}" in brief(ana, session)


@pytest.mark.parametrize("title", [None, "Cron trouble"])
def test_revising_the_first_thought_revises_only_an_automatic_title(ana, title):
    given = {"sessionId": create(ana, title)} if title else {}
    session = chain(ana, PROBLEM, "The crontab looks normal.", **given)["sessionId"]
    for number, day in enumerate(["Mondays", "Fridays"], 3):
        think(ana, f"The cron job skips {day}.", number, isRevision=True, revisesThought=1)
        assert listed(ana, session)["title"] == (title or f"The cron job skips {day}.")

    think(ana, "The crontab has a typo.", 5, isRevision=True, revisesThought=2)
    assert listed(ana, session)["title"] == (title or "The cron job skips Fridays.")


def test_a_note_that_resolves_an_action_is_no_problem_statement(solo):
    session = create(solo, "Key rotation")
    action = note(solo, session, "Rotate the signing key.", "next_action")
    note(solo, session, "Rotated on both hosts.", resolves_step_id=action)
    finalize(solo, session, outcome="The key is new.")

    assert "Rotated" not in brief(solo, session).split("## ")[1]
    assert "## Context\n\n> Rotated" not in exported(solo, session, "decision")


@pytest.mark.parametrize("title", ["Debugging", "Let me think", "Slow report"])
def test_a_title_that_a_caller_set_stays(solo, title):
    session = create(solo, title)
    chain(solo, "Let me see.", PROBLEM, sessionId=session)
    assert listed(solo, session)["title"] == title


@pytest.mark.parametrize("source", ["outcome", "summary", "decision", "thought"])
def test_every_view_gives_the_same_answer_in_order_of_precedence(team, ana, source):
    sources = ["thought", "decision", "summary", "outcome"]
    given = sources[: sources.index(source) + 1]
    said = {name: f"Schedule it in UTC, says the {name}." for name in given}
    session = chain(ana, "Let me think", PROBLEM, "Restarting crond did not help.")["sessionId"]
    if "decision" in said:
        note(ana, session, said["decision"], "decision")
    summary = {"summary": said["summary"]} if "summary" in said else {}
    think(ana, said["thought"], 4, more=False, sessionId=session, **summary)
    if "outcome" in said:
        finalize(ana, session, outcome=said["outcome"])
    answer, row = said[source], listed(ana, session)

    assert (row["answer"], row["concluded"]) == (answer, True)
    assert row["status"] == ("finalized" if source == "outcome" else "active")
    assert answer in ana.call("recall", query=PROBLEM)["related"][0].values()
    assert answer in brief(ana, session).split("## ")[2]
    record = exported(ana, session, "decision")
    heading = "Excerpt" if source == "thought" else "Decision"
    assert f"## Context\n\n> {PROBLEM}\n\n## {heading}\n\n> {answer}" in record
    assert "## Rejected\n\n- Restarting crond did not help." in record
    with contextlib.closing(Visitor(team.server)) as browser:
        browser.sign_in(ana.token)
        rows, page, verdicts = map(browser.read, ["/", f"/sessions/{session}", "/decisions"])
    label = {"thought": "Excerpt", "summary": "Answer"}.get(source, source.capitalize())
    assert (answer in rows, f"{label} {answer}" in page, answer in verdicts) == (True, True, True)
    assert ("Concluded" in rows, "Concluded" in page) == (source != "outcome",) * 2
    assert (said["thought"] in verdicts) == (source in ("thought", "decision"))


def test_an_empty_outcome_gives_way_to_the_summary(solo):
    session = solve(solo, PROBLEM, "That settles it.", summary="Schedule it in UTC.")
    finalize(solo, session)

    assert listed(solo, session)["answer"] == "Schedule it in UTC."
    assert "## Decision\n\n> Schedule it in UTC." in exported(solo, session, "decision")


@pytest.mark.parametrize(
    ("thoughts", "answer"),
    [
        (["The cause is daylight saving.", "The logs agree.", "That settles it."], 0),
        (["Schedule it in UTC.", "Analysis complete."], 0),
        (["The cause is the crontab.", "No, use UTC for the schedule."], 1),
        (["Schedule it in UTC.", "Restarting crond did not help.", "Done."], 0),
        (["Could it be daylight saving?"], None),
        (["It is not crond: the clock jumps."], 0),
        (["Done."], None),
    ],
)
def test_the_answer_of_a_chain_is_its_last_thought_that_says_something(solo, thoughts, answer):
    row = listed(solo, solve(solo, PROBLEM, *thoughts))
    assert (row.get("answer"), row["concluded"]) == (
        answer if answer is None else thoughts[answer],
        True,
    )


def test_an_open_chain_or_a_withdrawn_decision_is_no_answer(solo):
    session = chain(solo, PROBLEM, "The cause is daylight saving.")["sessionId"]
    first = note(solo, session, "Skip Sundays on purpose.", "decision")
    note(solo, session, "Sundays are needed after all.", supersedes_step_id=first)
    branch(solo, "systemd")
    note(solo, session, "Use a timer.", "decision", branch_id="systemd")
    merge(solo, "systemd", outcome="abandoned", conclusion="The host has no systemd.")

    assert {"answer", "concluded"}.isdisjoint(listed(solo, session))
    assert "finalize_session" in solo.fails("export_session", session_id=session, format="decision")


def test_a_chain_that_goes_on_or_is_reopened_is_no_longer_concluded(solo):
    session = solve(solo, PROBLEM, "Schedule it in UTC.")
    assert solo.call("sequentialthinking_resume")["concluded"]
    think(solo, "Mondays are skipped too.", 3)
    assert "concluded" not in listed(solo, session)

    think(solo, "Use anacron.", 4, more=False)
    finalize(solo, session)
    reopen(solo, session, "It skipped again.")
    assert {"answer", "concluded"}.isdisjoint(listed(solo, session))
    assert "## Answer" not in brief(solo, session)


def test_a_teammate_who_counts_from_one_again_answers_the_same_problem(ana, ben):
    session = chain(ana, PROBLEM, "The crontab looks normal.")["sessionId"]
    ben.call("sequentialthinking_resume", sessionId=session)
    think(ben, "Daylight saving removes an hour.", 1, sessionId=session)
    think(ben, "Schedule it in UTC.", 2, more=False)
    assert listed(ana, session)["answer"] == "Schedule it in UTC."

    finalize(ana, session, outcome="Moved to UTC.")
    reopen(ana, session, "It skipped again.")
    think(ben, "Leap seconds confuse anacron.", more=False, summary="Smear.", sessionId=session)
    assert listed(ana, session)["answer"] == "Smear."


def test_another_problem_in_a_concluded_session_keeps_its_answer_to_itself(solo):
    session = solve(solo, PROBLEM, "Schedule it in UTC.")
    think(solo, "Thumbnails are blurry on retina screens.", sessionId=session)
    think(solo, "Render them at double density.", 2, more=False, sessionId=session)

    assert listed(solo, session)["answer"] == "Schedule it in UTC."


@pytest.mark.parametrize(("count", "at"), [(21, 3), (60, 30), (150, 3)])
def test_the_brief_fills_its_budget_and_keeps_what_concludes_or_rules_out(solo, count, at):
    cause, dead_end = "The root cause is daylight saving.", "Restarting crond did not help."
    padding = "The gauge shows a flat line all through the night, as on other hosts. " * 3
    said = [PROBLEM, *(f"Host {n}00 is next. {padding}" for n in range(1, count))]
    said[at - 1], said[at + 1] = cause, dead_end
    thoughts = [{"thought": each, "thoughtNumber": n} for n, each in enumerate(said, 1)]
    session = solo.call("import_session", content=json.dumps({"thoughts": thoughts}))["session_id"]

    short, usual, long = (brief(solo, session, maxBytes=size) for size in (3_000, 6_000, 50_000))
    for shown in (short, usual, long):
        assert shown.index(dead_end) < shown.index(cause) < shown.index(f"Host {count - 1}00")
    assert 2_000 < len(short) < 3_000 < 4_400 < len(usual) < 6_000
    assert long.count(padding.strip()) == count - 3
