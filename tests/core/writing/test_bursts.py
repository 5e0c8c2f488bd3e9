"""Thoughts that a model sends in one turn, which arrive at once and in any order.

The calls are made in this process and the clock of the wait stands still, so that a slow machine
cannot make a thought come too late.
"""

import asyncio
import itertools
from datetime import timedelta

import pytest

from tests.harness import databases, servers
from tests.tools.calls import at_once, contents, solve, think, thought
from thoughtline.core.writing import bursts
from thoughtline.db import tables
from thoughtline.models import now
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context

ORDERS = list(itertools.permutations([1, 2, 3]))
SUBJECTS = ["cart", "feed", "login", "export", "map", "inbox"]


def texts_on(subject):
    return {1: f"The {subject} is slow.", 2: f"Profile the {subject}.", 3: f"Cache the {subject}."}


@pytest.fixture
def burst(team, monkeypatch):
    """Sends each thought once the one before it is stored or waiting. Returns their one session."""
    caller, url, should_wait = team.caller("ana"), team.server.database_url, bursts.should_wait

    async def send(order, said, replicas, **extra):
        began, waiting, calls = now(), asyncio.Event(), []

        def noting_waits(call, choice):
            if waits := should_wait(call, choice):
                loop.call_soon_threadsafe(waiting.set)
            return waits

        loop = asyncio.get_running_loop()
        monkeypatch.setattr(bursts, "now", lambda: began)
        monkeypatch.setattr(bursts, "should_wait", noting_waits)
        async with databases.connect(url) as one, databases.connect(url) as other:
            for db, number in zip(itertools.cycle([one, other][:replicas]), order):
                arguments = thought(said[number], number, 3, number < 3, **extra)
                sending = catalog.call(Context(db, caller), "sequentialthinking", arguments)
                waiting.clear()
                calls.append(asyncio.create_task(sending))
                calls[-1].add_done_callback(lambda _: waiting.set())
                await waiting.wait()
            replies = await asyncio.gather(*calls)
        (session,) = {reply.data["sessionId"] for reply in replies}
        return session

    def run(order, said, replicas=1, **extra):
        return asyncio.run(asyncio.wait_for(send(order, said, replicas, **extra), 60))

    return run


@pytest.mark.parametrize("replicas", [1, 2])
def test_they_make_one_session_in_order(ana, burst, replicas):
    for order, subject in zip(ORDERS, SUBJECTS, strict=True):
        think(ana, f"Is the {subject}s' colour right? Yes.", 1, 1, False)
        said = texts_on(subject)
        assert contents(ana, burst(order, said, replicas)) == list(said.values())


def test_with_a_session_id_they_keep_their_order(ana, burst):
    said = texts_on("cart")
    session = think(ana, said[1], 1, 3)["sessionId"]

    assert contents(ana, burst([3, 2], said, sessionId=session)) == list(said.values())


@pytest.mark.parametrize("sign", ["overtaken", "idle", "another total"])
def test_they_pass_by_a_chain_that_was_abandoned(team, ana, burst, sign):
    think(ana, "Why do emails bounce?", 1, 5 if sign == "another total" else 3)
    if sign == "overtaken":
        solve(ana, "Invoices round wrongly.", "The ledger rounds invoices twice.")
    if sign == "idle":
        ours = tables.chains.update().filter_by(workspace_id=team.operator.workspace_id)
        team.server.sql(ours.values(used_at=now() - timedelta(minutes=10)))
    said = texts_on("cart")

    assert contents(ana, burst([2, 3, 1], said)) == list(said.values())


def test_a_thought_that_follows_another_writers_does_not_wait(ana, ben, burst):
    session = think(ana, "The cart is slow.", 1, 3)["sessionId"]
    think(ben, "Profile the cart.", 2, 3, sessionId=session)

    assert burst([3], texts_on("cart"), sessionId=session) == session


def test_a_thought_is_stored_though_the_one_before_it_never_comes(ana):
    session = think(ana, "The cart is slow.")["sessionId"]

    assert think(ana, "Cache the cart.", 3)["sessionId"] == session


@pytest.mark.slow
def test_a_pipe_keeps_the_order_of_thoughts_that_are_sent_at_once(team):
    settings = {"database_url": team.server.database_url, "workspace": team.name}
    ana, said = team.attach(servers.on_stdio("stdio", **settings)), texts_on("cart")
    think(ana, "Why do emails bounce?", 1, 3)
    calls = [(ana, "sequentialthinking", thought(text, n, 3, n < 3)) for n, text in said.items()]
    (session,) = {result.structured_content["sessionId"] for result in at_once(*calls)}

    assert contents(ana, session) == list(said.values())
