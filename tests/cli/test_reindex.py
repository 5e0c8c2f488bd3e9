"""`thoughtline reindex`, on damaged data and beside a server that goes on writing."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from tests.harness import index_check, waiting
from tests.tools import calls
from thoughtline.core.index import postings, staging
from thoughtline.core.transfer import reindex
from thoughtline.db import tables
from thoughtline.db.database import Mode


def faults(team):
    return team.run(lambda db: index_check.faults(db, team.operator.workspace_id))


def write(team, *statements):
    team.run(lambda db: db.run(Mode.WRITE, lambda tx: [tx.run(each) for each in statements]))


def rows(team, table):
    ours = table.select().filter_by(workspace_id=team.operator.workspace_id).order_by(table.c.id)
    return team.run(lambda db: db.run(Mode.READ, lambda tx: tx.rows(ours)))


def found(member, query):
    return [hit["sessionId"] for hit in member.call("search_thoughts", query=query)["thoughts"]]


def delete(member, session):
    expected = calls.version(member, session)
    member.call("delete_session", session_id=session, expected_version=expected)


def rebuild(team, meanwhile):
    """Calls `meanwhile` once every session is staged, and before the indexes are swapped."""

    def report(done, total):
        if done == total:
            meanwhile()

    async def on_its_own_loop():
        async with team.server.connect() as db:
            await reindex.rebuild(db, team.operator.workspace_id, report)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, on_its_own_loop()).result()


def test_it_restores_what_is_derived_and_keeps_to_its_workspace(team, ana, rivals):
    session = calls.chain(ana, "The loaves burn in oven 2.", "The timer drifts.")["sessionId"]
    calls.think(ana, "The thermostat sticks.", 3, isRevision=True, revisesThought=2)
    ana.call("generate_unreasonable_thought", problem="Burnt loaves", sessionId=session)
    calls.create(rivals.join("eve"))
    before = rows(team, tables.sessions), rows(team, tables.steps)
    theirs = rows(rivals, tables.search_queue)
    ours = {"workspace_id": team.operator.workspace_id}
    write(
        team,
        tables.search_queue.update().filter_by(**ours).values(terms="rubbish"),
        tables.search_queue.insert().values(**ours, document=7, terms="ghost"),
        tables.sessions.update().filter_by(**ours).values(sketches=b""),
        tables.steps.update().filter_by(**ours).values(superseded_by=None),
    )
    left_by_a_kill = postings.invert([(7, ["ghost"])], None)
    team.run(lambda db: staging.stage(db, team.operator.workspace_id, left_by_a_kill))
    assert found(ana, "thermostat") == []

    for _ in range(2):
        done = team.cli("reindex", "--workspace", team.name)
        assert (faults(team), found(ana, "thermostat")) == ([], [session])
    assert done.stdout == ""
    assert f"{team.name}: indexed the words of 1 of 1 session." in done.stderr
    assert "No vectors were made, because THOUGHTLINE_EMBEDDING_MODEL is none" in done.stderr
    assert (rows(team, tables.sessions), rows(team, tables.steps)) == before
    assert rows(rivals, tables.search_queue) == theirs
    assert team.run(staging.leftovers) == []


def test_it_names_an_unknown_workspace_and_accepts_an_empty_database(command):
    assert "Reindexed 0 workspaces." in command("reindex").stderr
    unknown = command("reindex", "--workspace", "nowhere")
    assert (unknown.returncode, "nowhere" in unknown.stderr) == (1, True)


@pytest.mark.parametrize("attempts", [1, reindex.SWAP_ATTEMPTS])
def test_what_changes_before_the_swap_is_indexed_once(team, ana, monkeypatch, attempts):
    monkeypatch.setattr(reindex, "BATCH_CHARS", 1)
    monkeypatch.setattr(reindex, "SWAP_ATTEMPTS", attempts)
    retitled = calls.think(ana, "Let me think about this.")["sessionId"]
    grows, goes = calls.create(ana, "Damp flour"), calls.create(ana, "Stale yeast")

    def meanwhile():
        assert found(ana, "yeast") == [goes]
        calls.note(ana, grows, "The van's roof leaks.")
        delete(ana, goes)
        calls.think(ana, "The mixer trips the fuse at speed 3.", 2, sessionId=retitled)
        calls.create(ana, "Late deliveries")

    rebuild(team, meanwhile)
    assert faults(team) == []
    assert [found(ana, word) for word in ("roof", "yeast", "mixer")] == [[grows], [], [retitled]]
    assert team.run(staging.leftovers) == []


def test_many_new_steps_are_staged_before_the_swap(team, ana, monkeypatch):
    monkeypatch.setattr(reindex, "SWAPPED_STEPS", 2)
    grows = calls.create(ana, "Damp flour")

    def meanwhile():
        calls.note(ana, grows, "The van's roof leaks.")
        calls.chain(ana, "The loaves burn in oven 2.", "The timer drifts.")
        # This is how the swap would index them itself, while writers wait.
        monkeypatch.delattr(reindex, "_unstaged")

    rebuild(team, meanwhile)
    assert (faults(team), found(ana, "roof"), team.run(staging.leftovers)) == ([], [grows], [])


def test_a_segment_is_staged_in_parts_and_one_that_lost_a_part_is_not_used(team, ana, monkeypatch):
    monkeypatch.setattr(staging, "TERMS_AT_ONCE", 2)
    calls.create(ana, "Damp flour spoils every batch")
    insert, sizes = staging._insert, []

    async def insert_and_lose_the_first(db, some):
        await insert(db, some)
        sizes.append(len(some))
        if len(sizes) == 1:
            await staging.discard(db, some[0]["segment_id"])

    monkeypatch.setattr(staging, "_insert", insert_and_lose_the_first)
    rebuild(team, lambda: None)
    assert sizes == [2, 2, 1] * 2
    assert (faults(team), team.run(staging.leftovers)) == ([], [])


def test_two_at_once_leave_one_whole_index(team, ana):
    calls.chain(ana, "The loaves burn in oven 2.", "The timer drifts.")
    rebuild(team, lambda: team.cli("reindex", "--workspace", team.name))
    assert (faults(team), team.run(staging.leftovers)) == ([], [])


def test_an_interrupted_one_leaves_the_old_index(team, ana):
    calls.create(ana)
    with pytest.raises(ZeroDivisionError):
        rebuild(team, lambda: 1 / 0)
    assert (faults(team), team.run(staging.leftovers)) == ([], [])


@pytest.mark.slow
def test_writers_and_searches_go_on_beside_it(team, ana, ben):
    kept, is_over = calls.create(ana, "Damp flour"), threading.Event()

    def work(member):
        for number in itertools.count():
            session = calls.create(member, f"Batch {number}")
            calls.note(member, session, f"Tray {number} is burnt.")
            calls.note(member, kept, f"Sack {number} is wet.")
            assert found(member, "flour") == [kept]
            if number % 3 == 0:
                delete(member, session)
            if is_over.is_set():
                return

    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(work, member) for member in (ana, ben)]
        try:
            waiting.until(lambda: calls.version(ana, kept) > 10)
            for _ in range(2):
                team.cli("reindex", "--workspace", team.name)
        finally:
            is_over.set()
    assert [writer.result() for writer in writers] == [None, None]
    assert faults(team) == []


def test_it_makes_every_vector_again(team, ana, default_model):
    calls.chain(ana, "The loaves burn in oven 2.", "The thermostat sticks.")
    done = team.cli("reindex", "--workspace", team.name, embedding_model=default_model)
    assert f"{team.name}: embedded 1 of 1 session." in done.stderr
    (made,) = rows(team, tables.session_vectors)
    write(team, sa.update(tables.session_vectors).filter_by(id=made.id).values(vector=b""))
    team.cli("reindex", "--workspace", team.name, embedding_model=default_model)
    assert [row.vector for row in rows(team, tables.session_vectors)] == [made.vector] != [b""]
