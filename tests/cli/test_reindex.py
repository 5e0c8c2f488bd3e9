"""`thoughtline reindex`, on damaged data and beside a server that goes on writing."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from tests.harness import index_check, traces, waiting
from tests.tools import calls
from thoughtline.core.derived import bm25, refresh, segments
from thoughtline.db import reads, tables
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


@pytest.fixture
def rebuild(team, monkeypatch):
    """Calls `meanwhile` once all is queued again, while the old segments are still searched."""

    def run(meanwhile):
        catch_up = segments.catch_up

        async def later(db, workspace_id):
            await asyncio.to_thread(meanwhile)
            await segments.flush(db, workspace_id)
            await catch_up(db, workspace_id)

        monkeypatch.setattr(segments, "catch_up", later)
        team.run(lambda db: segments.rebuild(db, team.operator.workspace_id))

    return run


def test_it_restores_what_is_derived_and_keeps_to_its_workspace(team, ana, rivals):
    session = calls.chain(ana, "The loaves burn in oven 2.", "The timer drifts.")["sessionId"]
    calls.think(ana, "The thermostat sticks.", 3, isRevision=True, revisesThought=2)
    ana.call("generate_unreasonable_thought", problem="Burnt loaves", sessionId=session)
    calls.create(rivals.join("eve"))
    before = rows(team, tables.sessions), rows(team, tables.steps)
    theirs = rows(rivals, tables.search_queue)
    ours = {"workspace_id": team.operator.workspace_id}
    team.run(lambda db: segments.flush(db, team.operator.workspace_id))
    its = sa.select(tables.search_segments.c.id).filter_by(**ours)
    lists = tables.search_postings.update().where(tables.search_postings.c.segment_id.in_(its))
    write(
        team,
        lists.values(term="rubbish" + tables.search_postings.c.term),
        tables.sessions.update().filter_by(**ours).values(sketches=b""),
        tables.steps.update().filter_by(**ours).values(superseded_by=None),
    )
    assert found(ana, "thermostat") == []

    for _ in range(2):
        done = team.cli("reindex", "--workspace", team.name)
        assert (faults(team), found(ana, "thermostat")) == ([], [session])
    assert done.stdout == ""
    assert f"{team.name}: refreshed 1 of 1 session." in done.stderr
    assert "No vectors were made, because THOUGHTLINE_EMBEDDING_MODEL is none" in done.stderr
    assert (rows(team, tables.sessions), rows(team, tables.steps)) == before
    assert rows(rivals, tables.search_queue) == theirs


def test_it_names_an_unknown_workspace_and_accepts_an_empty_database(command):
    assert "Reindexed 0 workspaces." in command("reindex").stderr
    unknown = command("reindex", "--workspace", "nowhere")
    assert (unknown.returncode, "nowhere" in unknown.stderr) == (1, True)


def test_what_changes_during_a_rebuild_is_indexed_once(team, ana, rebuild):
    retitled = calls.think(ana, "Let me think about this.")["sessionId"]
    grows, goes = calls.create(ana, "Damp flour"), calls.create(ana, "Stale yeast")
    scoring = reads(lambda tx: bm25.score(tx, team.operator, ["damp"], budget=99))

    def meanwhile():
        assert found(ana, "yeast") == [goes]
        scores = team.run(scoring)
        assert max(scores.by_document.values()) < 2.5 * scores.weights["damp"]
        calls.note(ana, grows, "The van's roof leaks.")
        delete(ana, goes)
        assert traces.columns_with(team, "yeast") == set()
        calls.think(ana, "The mixer trips the fuse at speed 3.", 2, sessionId=retitled)

    rebuild(meanwhile)
    assert faults(team) == []
    assert [found(ana, word) for word in ("roof", "yeast", "mixer")] == [[grows], [], [retitled]]


def test_two_at_once_leave_one_whole_index(team, ana, rebuild):
    calls.chain(ana, "The loaves burn in oven 2.", "The timer drifts.")
    rebuild(lambda: team.cli("reindex", "--workspace", team.name))
    assert faults(team) == []


def test_an_interrupted_one_loses_nothing_and_the_next_finishes_it(team, ana, rebuild):
    session = calls.create(ana, "Damp flour")
    with pytest.raises(ZeroDivisionError):
        rebuild(lambda: 1 / 0)
    assert found(ana, "flour") == [session]
    team.cli("reindex", "--workspace", team.name)
    assert faults(team) == []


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
    assert f"{team.name}: refreshed 1 of 1 session." in done.stderr
    (made,) = rows(team, tables.cards)
    write(team, sa.update(tables.cards).filter_by(id=made.id).values(vector=b""))
    team.cli("reindex", "--workspace", team.name, embedding_model=default_model)
    assert [row.vector for row in rows(team, tables.cards)] == [made.vector] != [b""]


def test_with_no_model_it_keeps_the_vectors_that_servers_have_made(model_team):
    ana = model_team.join("ana")
    session = calls.solve(ana, "Customers are charged twice.", "Send an idempotency key.")
    model_team.wait_for_vectors()
    (made,) = rows(model_team, tables.cards)

    model_team.cli("reindex", "--workspace", model_team.name, embedding_model="none")

    assert [row.vector for row in rows(model_team, tables.cards)] == [made.vector]
    assert found(ana, "Shoppers get billed two times") == [session]


def test_servers_make_the_cards_that_an_interrupted_one_has_left(team, ana):
    calls.create(ana, "Damp flour")
    team.wait_for_vectors()

    async def interrupted(db):
        await refresh.start_over(db, team.operator.workspace_id)
        await db.feed.flush()

    team.run(interrupted)
    team.wait_for_vectors()
