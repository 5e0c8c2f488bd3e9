"""Where recall shows outside a reply: on a session's page, and in /metrics."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness import teams
from tests.tools import calls

PROBLEM = "Why does the SQLite WAL file <b>not</b> shrink after a checkpoint?"
AGAIN = "The SQLite WAL file does not shrink after a checkpoint."
TOLD_OF, REACHED = "Earlier sessions it was told of", "Later sessions it reached"


def solve(member):
    session = calls.think(member, PROBLEM)["sessionId"]
    calls.think(member, "The cause is a reader that keeps its transaction open.", 2, more=False)
    return session


def ask_again(member):
    reply = calls.think(member, AGAIN)
    assert "related" in reply
    return reply["sessionId"]


def test_each_session_lists_the_other_until_one_is_deleted(team, ana, ben, visitor):
    reader = visitor(team, "cleo", "reader")
    earlier = solve(ana)
    assert "Related sessions" not in reader.read(f"/sessions/{earlier}")
    later = ask_again(ben)

    assert f"{TOLD_OF} {PROBLEM} Excerpt The cause is a reader" in reader.read(f"/sessions/{later}")
    assert f'href="/sessions/{earlier}?' in reader.get(f"/sessions/{later}").text
    assert f"{REACHED} {AGAIN} " in reader.read(f"/sessions/{earlier}")
    assert TOLD_OF not in reader.read(f"/sessions/{earlier}")

    ben.call("delete_session", session_id=later, expected_version=calls.version(ben, later))
    assert "Related sessions" not in reader.read(f"/sessions/{earlier}")


def test_an_open_page_shows_a_session_that_it_has_just_reached(sqlite_team, solo, browse):
    earlier = solve(solo)
    page = browse(f"{sqlite_team.server.base_url}/sessions/{earlier}", solo.token)
    expect(page.locator("#live")).to_have_text("Live")
    ask_again(sqlite_team.join("ben"))
    page.locator("#reached").get_by_role("link", name=AGAIN).click()
    expect(page.locator("#told-of")).to_contain_text(PROBLEM)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_metrics_count_recalls_and_the_sessions_on_both_sides(sqlite, start_server, workers):
    server = start_server(sqlite.create(), metrics_token="scrape", workers=workers)
    team = server.team()
    solve(team.join("ana"))
    ask_again(team.join("ben"))
    scraped = server.http.get("/metrics", headers=teams.bearer("scrape")).text
    counts = dict(re.findall(r"(?m)^thoughtline_(recall\w*_total\S*) (\S+)", scraped))
    assert float(counts.pop('recalls_total{result="nothing"}')) >= 1
    assert counts == {
        'recalls_total{result="found"}': "1.0",
        'recall_sessions_told_total{certainty="sure"}': "1.0",
        "recall_sessions_reached_total": "1.0",
    }
