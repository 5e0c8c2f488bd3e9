"""Round trips decide speed on Postgres, so their number is pinned."""

import dataclasses

import pytest
from anyio import from_thread

from tests.harness import databases, waiting
from thoughtline.core.accounts import accounts
from thoughtline.core.derived import job, refresh
from thoughtline.core.derived.service import Meaning
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context


@pytest.fixture
def call(round_trips):
    """Calls a tool. `call.cost` is then the number of statements that Postgres answered."""
    opening = databases.connect(round_trips.url)
    with (
        from_thread.start_blocking_portal() as portal,
        portal.wrap_async_context_manager(opening) as db,
    ):
        context = Context(db, portal.call(accounts.create_workspace, db, "team", "ana"))

        def counted(tool, **arguments):
            before = round_trips.count
            reply = portal.call(catalog.call, counted.context, tool, arguments)
            counted.cost = round_trips.count - before
            return reply.data

        counted.portal, counted.context = portal, context
        yield counted


def think(call, number, subject="Checkout", **extra):
    counters = {"thoughtNumber": number, "totalThoughts": 200, "nextThoughtNeeded": True}
    return call("sequentialthinking", thought=f"{subject} is finding{number}.", **counters | extra)


def test_an_ordinary_write_costs_two_statements_at_any_length(call):
    call("set_knowledge", entries=[{"key": f"finding{n}", "value": n} for n in range(1_000)])
    session = think(call, 1)["sessionId"]

    for number in range(2, 60, 2):
        assert think(call, number)["knowledge"]
        assert call.cost == 2
        think(call, number + 1, sessionId=session)
        assert call.cost == 2
        call("add_step", session_id=session, content="A note.", request_id=str(number))
        assert call.cost == 2


def test_a_thought_with_no_word_in_common_costs_no_more(call):
    think(call, 1)

    for number in range(2, 20):
        think(call, number, subject="Next")
        assert call.cost == 2


def test_a_chain_of_eight_costs_at_most_50_with_recall_and_its_cards(
    call, round_trips, default_model
):
    """The worst case: a caller so slow that no two thoughts share an announcement or a card."""
    call.context = context = dataclasses.replace(call.context, meaning=Meaning(default_model))
    # Its own connection is not counted, so the test can look as often as it likes.
    with call.portal.wrap_async_context_manager(databases.connect(round_trips.upstream)) as other:

        def wait_for_cards():
            waiting.until(lambda: not call.portal.call(refresh.behind, other, None))

        def solve(subject):
            first = think(call, 1, subject)
            wait_for_cards()
            for number in range(2, 9):
                think(call, number, subject, nextThoughtNeeded=number < 8)
                call.portal.call(context.db.feed.flush)
            wait_for_cards()
            return first

        working = call.portal.start_task_soon(job.run_forever, context.db, context.meaning)
        solve("The slow checkout page")
        before = round_trips.count
        assert "related" in solve("Our slow checkout page")
        assert round_trips.count - before <= 50
        working.cancel()


def test_reading_costs_the_same_few_statements_at_any_length(call):
    session = call("create_session", title="Long")["session_id"]

    def costs():
        counts = []
        for tool, arguments in [
            ("sequentialthinking_resume", {"sessionId": session}),
            ("read_session", {"session_id": session}),
            ("read_session", {"session_id": session, "view": "steps"}),
        ]:
            call(tool, **arguments)
            counts.append(call.cost)
        return counts

    call("add_step", session_id=session, content="First.")
    short = costs()
    for n in range(90):
        kind = ["decision", "risk", "note"][n % 3]
        call(
            "add_step", session_id=session, content=f"Step {n}", kind=kind, parent_step_id="main:1"
        )

    assert costs() == short
    assert max(short) <= 10
