"""When recall runs and what it tells, by words. `tests/core/derived` adds the model."""

import asyncio
import json
import math
from datetime import UTC, datetime

import pytest
from prometheus_client import REGISTRY

from tests.formats import files
from tests.tools.calls import (
    add,
    branch,
    brief,
    chain,
    contents,
    create,
    finalize,
    merge,
    note,
    record,
    reopen,
    solve,
    think,
    thought,
    told,
    update,
)
from thoughtline.core.log import told as told_log
from thoughtline.core.retrieval import recall
from thoughtline.core.writing import lifecycle
from thoughtline.db import tables
from thoughtline.hooks import notices
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context

SKIPPED = "thoughtline_recalls_total", {"result": "skipped"}
WAL = "Why does the SQLite WAL file not shrink after a checkpoint?"
WAL_FIX = "The cause is an idle reader that pins an old snapshot, so close it and truncate."
CRON = "The nightly cron job skips Sundays in the Berlin timezone."
CRON_FIX = "The fix is to schedule it in UTC."
CHECKOUT = "Checkout requests time out under load because the connection pool is exhausted."


def test_a_first_thought_recalls_what_a_teammate_found_and_ruled_out(ana, ben):
    earlier = think(ana, CHECKOUT)["sessionId"]
    branch(ana, "disk")
    merge(ana, "disk", outcome="abandoned", conclusion="The disk is idle.")
    finalize(ana, earlier, outcome="Connections leaked in the retry handler.")
    chain(ana, "Thumbnails are blurry on retina screens.")

    reply = think(ben, "Under heavy load the checkout times out. Is the pool too small?")
    (related,) = reply["related"]
    assert (related["sessionId"], related["author"], len(related["when"])) == (earlier, "ana", 10)
    assert related["outcome"] == "Connections leaked in the retry handler."
    assert related["deadEnds"] == "disk: The disk is idle."
    assert "related" not in think(ben, CHECKOUT, 2)


def test_creating_a_session_recalls_at_most_three(ana):
    for size in range(14):
        made = ana.call("create_session", title=CHECKOUT)
        note(ana, made["session_id"], f"Raise the pool to {size}.", "decision")

    newest = [f"Raise the pool to {size}." for size in (12, 11, 10)]
    assert [related["decision"] for related in made["related"]] == newest


def test_recall_is_silent_when_nothing_is_close(ana, ben):
    think(ana, CHECKOUT)
    think(ana, "Why does the email service return duplicate messages?")
    for said in (
        "Why does the image service return blurry thumbnails for portrait photos?",
        "Plan the office move: desks, parking and the swimming pool.",
        "Time",
        "",
    ):
        assert "related" not in think(ben, said), said


@pytest.fixture
def asker(sqlite_team):
    """A teammate of `solo`."""
    return sqlite_team.join("ben")


@pytest.mark.parametrize("name", ["SQLite", "getOrderTotal", "max_wal_size", "データベース"])
def test_one_word_is_no_sure_match_however_many_parts_it_has(solo, asker, name):
    earlier = solve(solo, f"Why does {name} grow after a checkpoint?", WAL_FIX)

    for said in (f"Rename {name}.", f"Write a tutorial on {name} for beginners."):
        assert "related" not in think(asker, said), said
    assert think(asker, f"{name} grows at each checkpoint.")["related"][0]["sessionId"] == earlier


def test_it_waits_for_the_subject_and_tells_the_answer_and_the_dead_ends(ana, ben):
    dead_end = "Running VACUUM did not help."
    earlier = solve(ana, "Let me think", WAL, dead_end, WAL_FIX, "That settles it.")

    assert told(think(ben, "Let me think")) == []
    assert told(think(ben, "I need to understand the problem first.", 2)) == []
    (related,) = think(ben, f"The user asks: {WAL}", 3)["related"]
    assert related == {
        "sessionId": earlier,
        "title": WAL,
        "author": "ana",
        "when": related["when"],
        "status": "active",
        "concluded": True,
        "basis": "excerpt",
        "latest": WAL_FIX,
        "deadEnds": dead_end,
    }


def test_a_note_recalls_in_its_own_spelling_and_its_retry_is_told_the_same(ana, ben):
    earlier = solve(ana, WAL, "It is not the page size.", WAL_FIX)
    session = create(ben, "Investigation")

    first, again = (add(ben, session, WAL, request_id="once") for _ in range(2))
    assert first == again
    assert (told(first), first["related"][0]["dead_ends"]) == (
        [earlier],
        "It is not the page size.",
    )
    assert told(add(ben, session, WAL)) == []


def test_a_retried_thought_or_creation_is_told_the_same(ana, ben):
    solve(ana, WAL, WAL_FIX)

    assert think(ben, WAL)["related"] == think(ben, WAL)["related"]
    first, again = (ben.call("create_session", title=WAL, request_id="once") for _ in range(2))
    assert first["related"] == again["related"]


def test_it_runs_again_when_the_subject_moves_or_a_branch_opens(solo, asker):
    wal, cron = solve(solo, WAL, WAL_FIX), solve(solo, CRON, CRON_FIX)

    assert told(think(asker, CHECKOUT)) == []
    assert told(think(asker, WAL, 2)) == [wal]
    forked = think(asker, f"{CHECKOUT} {CRON}", 3, branchFromThought=1, branchId="timing")
    assert told(forked) == [cron]
    think(asker, "Reports arrive a day late.")
    assert told(branch(asker, "nightly-cron-job-skips-sundays-berlin-timezone")) == [cron]


def test_a_session_is_named_once_to_a_chain_and_again_after_a_resume(team, ana, ben):
    earlier = solve(ana, WAL, WAL_FIX)
    ana.call("set_knowledge", key="sqlite", value="Version 3.45")
    first = think(ben, WAL)
    session = first["sessionId"]
    forked = think(ben, WAL, 2, branchFromThought=1, branchId="again")
    assert (told(first), told(forked), "knowledge" in forked) == ([earlier], [], False)

    assert told(think(team.join("cy"), WAL, 2, sessionId=session)) == [earlier]
    new_chat = ben.again()
    new_chat.call("sequentialthinking_resume", sessionId=session)
    resumed = think(new_chat, f"Back to it. {WAL}", 3)
    assert (told(resumed), resumed["knowledge"]) == ([earlier], first["knowledge"])


def test_a_recall_that_stalls_is_given_up_and_counted(team, ana, ben, monkeypatch):
    solve(ana, WAL, WAL_FIX)
    monkeypatch.setattr(recall, "TIMEOUT_SECONDS", 0)
    caller, late = team.caller("ben"), REGISTRY.get_sample_value(*SKIPPED) or 0

    reply = team.run(
        lambda db: catalog.call(Context(db, caller), "sequentialthinking", thought(WAL))
    ).data
    assert (told(reply), REGISTRY.get_sample_value(*SKIPPED) - late) == ([], 1)
    assert contents(ben, reply["sessionId"]) == [WAL]


def test_a_busy_workspace_skips_no_recall_and_holds_up_no_other(team, ana, rivals):
    hers, his = solve(ana, WAL, WAL_FIX), solve(rivals.join("rex"), WAL, WAL_FIX)
    callers = [team.caller("ana", conversation=str(number)) for number in range(12)]
    neighbour = rivals.caller("eve")

    async def run(db):
        async def ask(caller):
            reply = await catalog.call(Context(db, caller), "sequentialthinking", thought(WAL))
            return told(reply.data)[0]

        turn = db.turn("recall", team.operator.workspace_id)
        async with turn, turn:
            waiting = asyncio.gather(*map(ask, callers))
            assert await ask(neighbour) == his
            assert not waiting.done()
        assert await waiting == [hers] * 12

    team.run(run)


@pytest.mark.parametrize("ends", [False, True], ids=["left open", "ended"])
def test_those_who_only_ask_never_crowd_out_the_answer(solo, asker, ends):
    earlier = solve(solo, "Why does the SQLite WAL file not shrink?", WAL_FIX)
    askings = [
        "Why does the SQLite WAL file not shrink at all?",
        "The SQLite WAL file does not shrink.",
        "Why is the SQLite WAL file not shrinking?",
        "SQLite: the WAL file never shrinks",
        "The user wants to know why the SQLite WAL file does not shrink.",
    ]
    for day in range(3):
        for asking in askings:
            reply = think(asker, asking + " " * day, more=not ends)
            assert [entry["sessionId"] for entry in reply["related"]] == [earlier], asking
            assert len(told(reply)) <= (1 if ends else 2)


def test_a_teammate_at_work_is_worth_a_line_even_if_they_began_later(sqlite_team, solo, asker):
    think(asker, "Let me think")
    earlier = solve(sqlite_team.join("cy"), WAL, WAL_FIX)
    later = think(solo, WAL)["sessionId"]

    reply = think(asker, WAL, 2)
    assert told(reply) == [earlier, later]
    assert reply["maybeRelated"] == [
        {"sessionId": later, "title": WAL, "basis": "excerpt", "inProgress": True, "author": "ana"}
    ]
    theirs = tables.sessions.c.id.in_([later, reply["sessionId"]])
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    sqlite_team.server.sql(tables.sessions.update().where(theirs).values(updated_at=long_ago))
    assert told(asker.call("recall", query=WAL)) == [earlier]


def test_a_reopened_session_says_why_and_gives_no_answer_until_it_concludes(ana, ben):
    session = solve(ana, WAL, WAL_FIX, summary="Close the reader.")
    finalize(ana, session, outcome="Closed the reader.")
    reopen(ana, session, "It grew again on Monday.")

    (related,) = ben.call("recall", query=WAL)["related"]
    assert related["reopened"] == "It grew again on Monday."
    assert {"outcome", "concluded"}.isdisjoint(related)
    assert "answer" not in ben.call("list_sessions")["sessions"][0]
    think(ana, "The backup tool holds a lock too.", 3, more=False, sessionId=session)
    (related,) = ben.call("recall", query=WAL)["related"]
    assert (related["latest"], "reopened" in related) == (
        "The backup tool holds a lock too.",
        False,
    )


def test_an_unanswered_provocation_is_no_finding(solo, asker):
    made = solo.call("generate_unreasonable_thought", problem=WAL)
    assert told(asker.call("recall", query=WAL)) == []

    answer = "Drop the journal and write whole files."
    solo.call(
        "generate_unreasonable_thought",
        problem=WAL,
        previousThoughtId=made["thoughtId"],
        content=answer,
    )
    (related,) = asker.call("recall", query=WAL)["related"]
    assert (related["title"], related["latest"]) == (WAL, answer)


def test_the_project_is_told_when_it_differs(sqlite_team):
    solve(sqlite_team.join("ana", project="shop"), WAL, WAL_FIX)

    for project, shown in [("shop", None), ("Shop", None), ("blog", "shop"), ("", "shop")]:
        ben = sqlite_team.join("ben", project=project)
        for reply in (ben.call("recall", query=WAL), think(ben, WAL, more=False)):
            assert reply["related"][0].get("project") == shown, project


def test_an_answer_of_500_bytes_is_told_whole(solo, asker):
    answer = ("Close the idle reader. " * 22)[:499] + "."
    for _ in range(3):
        solve(solo, WAL, *["Running VACUUM did not help. " * 9] * 2, "Done.", summary=answer)
        solve(solo, "Let me think", "Done.")

    assert think(asker, WAL)["related"][0]["latest"] == answer


@pytest.mark.parametrize("filler", ["wide ", '"\\\x01', "語😀"], ids=ascii)
@pytest.mark.parametrize("mark", [None, "outdated"])
def test_at_most_three_sessions_and_2000_bytes_whatever_they_hold(sqlite_team, asker, filler, mark):
    long = filler * 400
    writer = sqlite_team.join("語" * 40, project="語" * 100)
    for _ in range(4):
        session = create(writer, f"{WAL} {long}"[:500])
        note(writer, session, WAL)
        note(writer, session, f"Truncate it. {long}", "decision")
        for number in range(3):
            think(writer, f"Idea {number} did not help. {long}", sessionId=session)
        finalize(writer, session, outcome=long)
        reopen(writer, session, long)
        if mark:
            writer.call("update_session", session_id=session, mark=mark, reason=long[:1_000])

    for reply in (think(asker, WAL), asker.call("create_session", title=WAL)):
        fields = {name: reply[name] for name in ("related", "maybeRelated") if name in reply}
        sent = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
        assert (len(told(reply)), max(len(sent), 2_000)) == (3, 2_000)
        assert len(reply["related"][0]["decision"]) > 80


def test_the_recall_tool_tells_a_reader_the_same_and_stores_nothing(team, ana, ben):
    solve(ana, WAL, WAL_FIX)
    reader = team.join("cy", role="reader")

    def stored():
        ours = {"workspace_id": team.operator.workspace_id}
        written = tables.sessions, tables.steps, tables.chains, tables.told
        return [team.server.sql(table.select().filter_by(**ours)) for table in written]

    before = stored()
    first, again = (reader.call("recall", query=WAL) for _ in range(2))
    assert (first, stored()) == (again, before)
    assert first["related"] == think(ben, WAL)["related"]
    assert reader.call("recall", query=CRON) == {"related": []}
    assert "names no subject" in reader.call("recall", query="Let me think")["warnings"][0]


def test_reading_a_related_session_leaves_the_reader_in_their_own(ana, ben):
    earlier = solve(ana, WAL, WAL_FIX)
    own = think(ben, WAL)["sessionId"]

    read = ben.result("sequentialthinking_resume", sessionId=earlier, readOnly=True)
    assert WAL_FIX in read.structured_content["brief"]
    assert "You have not moved" in read.content[-1].text
    assert think(ben, "Try closing the reader.", 2)["sessionId"] == own
    assert ben.call("sequentialthinking_resume")["sessionId"] == own
    assert contents(ana, earlier) == [WAL, WAL_FIX]
    assert "readOnly" in ben.client.instructions


def test_a_deleted_session_is_neither_told_nor_owed(ana, ben):
    earlier = solve(ana, WAL, WAL_FIX)
    assert told(think(ben, WAL)) == [earlier]
    ana.call("delete_session", session_id=earlier, expected_version=2)

    assert told(think(ben, WAL)) == []


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("by_hook", [False, True])
def test_a_session_that_is_deleted_as_it_is_found_takes_no_other_with_it(
    team, monkeypatch, by_hook, count
):
    answers = "Close the idle reader.", "Call wal_checkpoint with TRUNCATE."
    doomed, *others = [
        record(team.join(name), WAL, answer)["sessionId"]
        for name, answer in zip(("ana", "cy")[:count], answers, strict=False)
    ]
    module, name = (told_log, "claim") if by_hook else (recall, "_record")
    noting, caller = getattr(module, name), team.caller("ben", conversation="1")

    async def delete_first(db, *arguments):
        await lifecycle.delete(db, team.operator, doomed, expected_version=1)
        return await noting(db, *arguments)

    async def ask(db):
        if by_hook:
            return await notices.for_prompt(Context(db, caller), WAL, math.inf)
        return (await catalog.call(Context(db, caller), "sequentialthinking", thought(WAL))).data

    monkeypatch.setattr(module, name, delete_first)
    said = str(team.run(ask))
    assert [each for each in (doomed, *others) if each in said] == others


@pytest.mark.parametrize("is_finalized", [False, True])
def test_an_unsplit_history_tells_each_answer_for_its_own_problem_only(solo, asker, is_finalized):
    ended = {"nextThoughtNeeded": False}
    history = [
        *(files.staged(1, WAL), files.staged(2, WAL_FIX, **ended)),
        *(files.staged(1, CHECKOUT), files.staged(2, "Look at the gauges.")),
        *(files.staged(1, CRON), files.staged(2, CRON_FIX, **ended)),
    ]
    content = files.staged_store(history)
    session = solo.call("import_session", content=content, split=False)["session_id"]
    if is_finalized:
        finalize(solo, session, outcome=CRON_FIX)

    for problem, answer in [(WAL, WAL_FIX), (CHECKOUT, "Look at the gauges."), (CRON, CRON_FIX)]:
        (related,) = asker.call("recall", query=problem)["related"]
        assert (related["title"], related.get("outcome") or related["latest"]) == (problem, answer)
        assert related.get("concluded", False) == (problem != CHECKOUT or is_finalized)
    (listed,) = asker.call("list_sessions")["sessions"]
    assert (listed["title"], listed["answer"]) == (WAL, WAL_FIX)
    problem, answer = (CRON, CRON_FIX) if is_finalized else (WAL, WAL_FIX)
    _, stated, answered, *_ = brief(asker, session).split("## ")
    assert (problem in stated, answer in answered) == (True, True)


def test_the_recall_tool_lists_the_next_nearest_that_the_caller_may_see(team):
    ana, ben = team.join("ana", project="shop"), team.join("ben", project="blog")
    made = [
        record(ana, f"The {name} pool is exhausted. {'語' * 90}", name, conversationId=name)
        for name in ("Redis", "LDAP", "SMTP", "gRPC", "thread", "worker", "socket", "proxy", "GPU")
    ]
    update(ana, made[0]["sessionId"], mark="wrong", reason="It was DNS.")
    secret = record(ana, CHECKOUT, "A leak.", private=True)["sessionId"]

    reply = ben.call("recall", query=CHECKOUT)
    listed = {entry["sessionId"]: entry for entry in reply.pop("candidates")}
    assert (reply, listed.keys()) == ({"related": []}, {each["sessionId"] for each in made})
    assert (listed[made[0]["sessionId"]]["mark"], secret in listed) == ("wrong", False)
    assert {entry["project"] for entry in listed.values()} == {"shop"}
    sent = json.dumps([*listed.values()], ensure_ascii=False, separators=(",", ":"))
    assert len(sent.encode()) <= 1_500
    assert told(think(ben, CHECKOUT)) == []
    own = ana.call("recall", query=CHECKOUT)
    assert (told(own)[0], len(told(own)) + len(own["candidates"])) == (secret, 10)


@pytest.mark.parametrize("opening", [CRON, "Fix the Sunday cron."])
def test_a_remark_on_how_the_work_is_going_recalls_nothing(model_team, opening):
    ana, ben = model_team.join("ana"), model_team.join("ben")
    solve(ana, "The test still fails.", "That did not work. Let me re-read the test.", WAL_FIX)
    model_team.wait_for_vectors()

    think(ben, opening)
    assert told(think(ben, "That didn't work. The test still fails. Let me re-read it.", 2)) == []
