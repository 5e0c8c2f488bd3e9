"""Round trips decide speed on Postgres, so their number is pinned."""

import pytest

from thoughtline.tools import catalog
from thoughtline.tools.registry import Context


@pytest.fixture
def call(postgres, server_on):
    with server_on(postgres).team() as team:
        caller = team.caller("ana")

        def call_in_this_process(tool, **arguments):
            return team.run(lambda db: catalog.call(Context(db, caller), tool, arguments)).data

        yield call_in_this_process


def think(call, number, **extra):
    counters = {"thoughtNumber": number, "totalThoughts": 200, "nextThoughtNeeded": True}
    return call("sequentialthinking", thought=f"Database finding {number}.", **counters, **extra)


def test_an_ordinary_write_costs_two_statements_at_any_length(call, statements):
    call("set_knowledge", entries=[{"key": f"database.fact{n}", "value": n} for n in range(1_000)])
    session = think(call, 1)["sessionId"]

    for number in range(2, 60, 2):
        with statements() as sent:
            assert think(call, number)["knowledge"]
            assert len(sent) == 2
            think(call, number + 1, sessionId=session)
            assert len(sent) == 4
            call("add_step", session_id=session, content="A note.", request_id=str(number))
            assert len(sent) == 6


def test_reading_costs_the_same_few_statements_at_any_length(call, statements):
    session = call("create_session", title="Long")["session_id"]

    def costs():
        counts = []
        for tool, arguments in [
            ("sequentialthinking_resume", {"sessionId": session}),
            ("read_session", {"session_id": session}),
            ("read_session", {"session_id": session, "view": "steps"}),
        ]:
            with statements() as sent:
                call(tool, **arguments)
            counts.append(len(sent))
        return counts

    call("add_step", session_id=session, content="First.")
    short = costs()
    for n in range(90):
        kind = ["decision", "risk", "note"][n % 3]
        call(
            "add_step", session_id=session, content=f"Step {n}", kind=kind, parent_step_id="main:1"
        )

    assert costs() == short
    assert max(short) <= 8
