"""The index answers alike whether its documents are queued, in segments or merged."""

import random

import pytest
import sqlalchemy as sa
from anyio import from_thread, to_thread

from tests.harness import databases, index_check, waiting
from tests.tools import calls
from thoughtline.core.accounts import accounts
from thoughtline.core.derived import job, queue, refresh, segments
from thoughtline.core.derived.service import Meaning
from thoughtline.core.retrieval import hits, ranker
from thoughtline.core.retrieval.filters import Filter
from thoughtline.core.writing import lifecycle, notes
from thoughtline.db import tables
from thoughtline.db.database import Mode, in_background

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron"]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def url(database):
    return database.create()


@pytest.fixture
async def db(url):
    """With no server on it, so that no job runs but the test's."""
    async with databases.connect(url) as opened:
        yield opened


async def found(db, caller, query, **filters):
    ids, cursor = [], None
    while True:
        page = await hits.search(
            db, caller, query, Filter(**filters), cursor=cursor, limit=100, meaning=Meaning()
        )
        ids += [hit.step.id for hit in page.hits]
        if not (cursor := page.cursor):
            return sorted(ids)


async def count(db, table):
    return await db.run(
        Mode.READ, lambda tx: tx.value(sa.select(sa.func.count()).select_from(table))
    )


@pytest.mark.anyio
async def test_flushing_merging_and_deleting_keep_the_index_true(db, monkeypatch):
    monkeypatch.setattr(segments, "QUEUE_DOCUMENTS", 8)
    monkeypatch.setattr(ranker, "CHECKED_AT_ONCE", 10)
    caller = await accounts.create_workspace(db, "index", "ana")
    chance, written = random.Random(7), {}
    sessions = [
        (await lifecycle.create(db, caller, f"Case {n}"))[0]["session_id"] for n in range(3)
    ]
    for n in range(170):
        session, words = chance.choice(sessions), chance.choices(WORDS, k=4)
        receipt, _ = await notes.add(db, caller, session, notes.Note(content=" ".join(words)))
        written[receipt["step_id"]] = session, words
        if n % 9 == 8:
            await segments.catch_up(db, caller.workspace_id)

    async def check():
        assert await index_check.faults(db, caller.workspace_id) == []
        for word in WORDS[:3]:
            having = {id_: session for id_, (session, words) in written.items() if word in words}
            assert await found(db, caller, word) == sorted(having)
            for listed in (1, 10_000):
                monkeypatch.setattr(ranker, "LISTED_BY_A_NARROW_FILTER", listed)
                in_last = [id_ for id_, session in having.items() if session == sessions[-1]]
                assert await found(db, caller, word, session_id=sessions[-1]) == sorted(in_last)

    assert 1 < await count(db, tables.search_segments) < 7
    assert await count(db, tables.search_queue) > 0
    await check()
    for session in sessions:
        if written:
            await check()
        length = sum(owner == session for owner, _ in written.values())
        await lifecycle.delete(db, caller, session, expected_version=length)
        written = {id_: made for id_, made in written.items() if made[0] != session}

    assert await count(db, tables.search_postings) == await count(db, tables.search_queue) == 0


@pytest.mark.anyio
async def test_a_missing_entry_is_noticed(db):
    caller = await accounts.create_workspace(db, "index", "ana")
    session = (await lifecycle.create(db, caller, "Case"))[0]["session_id"]
    await db.run(Mode.WRITE, lambda tx: tx.run(tables.search_queue.delete()))

    assert await index_check.faults(db, caller.workspace_id) == [
        f"the title of session {session} is indexed wrongly or not at all"
    ]


def test_a_thought_is_stored_and_answered_when_recall_fails(postgres, start_server):
    server = start_server(postgres.create())
    ana = server.team().join("ana")
    databases.query(server.database_url, "DROP TABLE search_postings")

    reply = calls.think(ana, "Checkout times out.")
    assert calls.contents(ana, reply["sessionId"]) == ["Checkout times out."]
    assert "SELECT" not in ana.fails("search_thoughts", query="checkout")


def test_long_thoughts_push_no_earlier_one_out_of_a_search(ana):
    session = calls.think(ana, "The oven burns the loaves.")["sessionId"]
    ana.team.wait_for_vectors()
    calls.think(ana, "The thermostat sticks.", 2)
    for number in range(3, 9):
        calls.think(ana, f"Reading {number}: " + "hot " * 24_000, number)

    assert [hit["sessionId"] for hit in calls.search(ana, "thermostat")] == [session]


@pytest.mark.anyio
async def test_the_job_finishes_an_interrupted_rebuild_though_no_card_is_behind(db, monkeypatch):
    monkeypatch.setattr(segments, "QUEUE_DOCUMENTS", 8)
    monkeypatch.setattr(queue, "_TAKEN", queue._latest(5, queue.TAKEN_CHARS))
    caller = await accounts.create_workspace(db, "index", "ana")
    for n in range(20):
        await lifecycle.create(db, caller, f"Case {n}")
    async for _ in refresh.catch_up(db, Meaning(), caller.workspace_id):
        pass
    await segments._queue_everything(db, caller.workspace_id)

    def is_sound():
        return not from_thread.run(index_check.faults, db, caller.workspace_id)

    async with in_background(job.run_forever(db, Meaning())):
        await to_thread.run_sync(waiting.until, is_sound)
