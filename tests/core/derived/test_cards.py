"""Recall reads cards, which are made in the background, and never tells from an old one."""

import sqlalchemy as sa

from tests.harness import waiting
from tests.tools.calls import create, note, search, solve, think, told
from thoughtline.core.derived import job
from thoughtline.db import tables

PROBLEM = "Invoices to the Lisbon office are rounded down by one cent."


def cards(team):
    ours = sa.select(*tables.cards.c["version", "finding"])
    return team.server.sql(ours.filter_by(workspace_id=team.operator.workspace_id))


def answer_told(member):
    return str(member.call("recall", query=PROBLEM)["related"])


def test_what_is_told_is_never_older_than_the_session(team, ana, ben):
    session = create(ana, PROBLEM)
    first = note(ana, session, "Round each line.", "decision")
    team.wait_for_vectors()
    assert "Round each line." in str(cards(team))
    assert "Round each line." in answer_told(ben)

    note(ana, session, "Round the total only.", "decision", supersedes_step_id=first)

    assert "Round the total only." in answer_told(ben)
    team.wait_for_vectors()
    assert "Round each line." not in str(cards(team))


def test_the_middle_of_a_chain_makes_no_card_and_is_found_at_once(sqlite_team, solo):
    session = think(solo, PROBLEM)["sessionId"]
    sqlite_team.wait_for_vectors()
    opening = cards(sqlite_team)

    think(solo, "The Lisbon invoices come from the ledger's exporter.", 2)

    assert [hit["sessionId"] for hit in search(solo, "exporter")] == [session]
    assert "exporter" in answer_told(sqlite_team.join("ben"))
    assert cards(sqlite_team) == opening


def test_a_stated_answer_is_recalled_by_meaning_before_its_session_goes_quiet(model_team):
    ana, ben = model_team.join("ana"), model_team.join("ben")
    session = think(ana, "Why does the nightly job fail?")["sessionId"]
    model_team.wait_for_vectors()
    asking = "Docker process dies from exhausted RAM"
    assert told(ben.call("recall", query=asking)) == []

    summary = "The container is killed because it runs out of memory."
    think(ana, "That is why the nightly job fails.", 2, summary=summary)

    sooner = job.QUIET_SECONDS["session"] - 1
    waiting.until(lambda: told(ben.call("recall", query=asking)) == [session], seconds=sooner)


def test_a_card_that_a_crash_left_behind_is_made_at_the_next_start(database, start_server):
    server = start_server(database.create())
    with server.team() as team:
        solve(team.join("ana"), PROBLEM, "Round the total only.")
        server.kill()
        server.sql(tables.cards.delete())
        server.start()

        waiting.until(lambda: "Round the total only." in str(cards(team)), "the card")
