"""Titles, projects and marks, and what a mark does to recall."""

import json

import pytest

from tests.harness import index_check
from tests.tools import calls
from tests.tools.calls import create, search, solve, think, told, update, warned
from thoughtline.core import links

PROBLEM = "Invoices lose their VAT line after a refund."
ANSWER = "The cause is a stale tax cache."


def recalled(member, query=PROBLEM):
    return member.call("recall", query=query)


def test_a_new_title_replaces_the_old_one_everywhere(team, ana, ben):
    session = create(ana, "Marzipan shortage")
    calls.finalize(ana, session, outcome="Order more.")
    reply = update(ben, session, title=" Almond shortage ", project="Bakery")

    assert (reply["title"], reply["project"]) == ("Almond shortage", "bakery")
    assert reply["version"] == calls.version(ana, session)
    assert (search(ana, "marzipan"), len(search(ana, "almond", project="bakery"))) == ([], 1)
    assert len(ana.call("list_sessions", search="ALMOND")["sessions"]) == 1
    assert team.run(lambda db: index_check.faults(db, team.operator.workspace_id)) == []
    assert "shortage" not in team.cli("audit", "-w", team.name).stdout
    assert update(ben, session, title="Almond shortage") == reply | {"changed": False}
    assert "project" not in update(ben, session, project="*")


def test_any_writer_marks_a_finalized_session_and_every_reader_is_told(team, ana, ben):
    session = solve(ana, PROBLEM, ANSWER)
    version = calls.finalize(ana, session, outcome=ANSWER)["version"]
    reply = update(ben, session, mark="wrong", reason="It came back.")
    mark = {"mark": "wrong", "reason": "It came back.", "marked_by": "ben"}
    mark["marked_at"] = reply["marked_at"]

    assert reply["version"] == version
    assert mark.items() <= ana.call("read_session", session_id=session).items()
    assert mark.items() <= ana.call("list_sessions")["sessions"][0].items()
    assert {hit["mark"] for hit in search(ana, "refund")} == {"wrong"}
    documents = [calls.brief(ana, session), calls.resource(ana, links.session_uri(session))]
    for document in [*documents, calls.exported(ana, session, "decision")]:
        assert f"wrong by ben on {reply['marked_at'][:10]}: It came back." in document

    assert update(ben, session, mark="wrong", reason="It came back.")["changed"] is False
    assert "It came back." in warned(cleared := update(ana, session, mark="none"))
    assert "mark" not in cleared


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"title": "  "}, "title is blank"),
        ({"mark": "great"}, "confirmed"),
        ({"reason": "Because."}, "goes with a mark"),
        ({"mark": "duplicate"}, "duplicate_of"),
        ({"mark": "wrong", "duplicate_of": "{other}"}, "duplicate_of"),
        ({"duplicate_of": "{own}"}, "itself"),
        ({"duplicate_of": "{copy}"}, "itself"),
        ({"duplicate_of": "{private}"}, "private session"),
        ({"duplicate_of": "absent"}, "UNKNOWN_SESSION"),
    ],
)
def test_a_refused_update_names_its_cause_and_changes_nothing(solo, changes, cause):
    ids = {
        name: create(solo, name, private=name == "private")
        for name in ("own", "other", "copy", "private")
    }
    update(solo, ids["copy"], duplicate_of=ids["own"])
    before = update(solo, ids["own"])
    sent = {"title": "New", "project": "new"} | {k: v.format(**ids) for k, v in changes.items()}

    assert cause in solo.fails("update_session", session_id=ids["own"], **sent)
    assert update(solo, ids["own"]) == before


def test_sharing_a_duplicate_does_not_name_its_private_original(solo):
    original, copy = create(solo, private=True), create(solo, private=True)
    update(solo, copy, duplicate_of=original)

    assert "Share that one first" in solo.fails("update_session", session_id=copy, private=False)
    assert update(solo, copy, private=False, mark="none")["private"] is False


def test_recall_puts_a_confirmed_finding_first_and_a_wrong_one_last(ana, ben):
    for number in range(3):
        solve(ana, PROBLEM, f"The cause is cache {number}.")
    first, second, third = told(recalled(ben))
    update(ben, third, mark="confirmed")
    update(ben, first, mark="wrong", reason="Clearing it changed nothing.")
    related = recalled(ben)["related"]

    assert [(each["sessionId"], each.get("mark"), each.get("reason")) for each in related] == [
        (third, "confirmed", None),
        (second, None, None),
        (first, "wrong", "Clearing it changed nothing."),
    ]


def test_a_confirmed_finding_is_told_among_many_like_it(solo):
    alike = [solve(solo, PROBLEM, f"The cause is cache {number}.") for number in range(9)]
    untold = next(each for each in alike if each not in told(recalled(solo)))
    update(solo, untold, mark="confirmed")
    assert told(recalled(solo))[0] == untold


@pytest.mark.parametrize("query", [PROBLEM, "Is the VAT refund form due in March, or later?"])
def test_an_outdated_finding_never_comes_without_its_mark(solo, query):
    session = solve(solo, PROBLEM, ANSWER)
    assert "reason" in warned(update(solo, session, mark="outdated"))
    reply = recalled(solo, query)
    (entry,) = reply["related"] + reply.get("maybeRelated", [])

    assert ("maybeRelated" in reply) == (query != PROBLEM)
    assert (entry["mark"], entry["reason"]) == ("outdated", "No reason given.")


def test_recall_answers_for_duplicates_with_their_original_once(team, ana, ben):
    original = solve(ana, "Credit notes drop the tax row.", ANSWER)
    between, copy = (think(team.join(name), PROBLEM)["sessionId"] for name in ("cy", "dee"))
    update(ben, copy, duplicate_of=between)
    update(ben, between, mark="duplicate", duplicate_of=original)

    (entry,) = think(ben, PROBLEM)["related"]
    assert (entry["sessionId"], entry["latest"]) == (original, ANSWER)
    assert original not in told(think(ana, PROBLEM, 3, sessionId=original))

    update(ana, original, private=True)
    assert between in told(recalled(ben))
    assert original not in json.dumps(recalled(ben))


def test_the_command_changes_each_and_lists_and_shows_it(sqlite_team, command):
    session = create(sqlite_team.join("ana"), "Old", project="web")
    settings = {"url": sqlite_team.server.url, "token": sqlite_team.token("ana")}
    changes = ["--title", "New", "--project", "", "--private", "--mark", "wrong", "--reason", "No."]

    assert "New (private, marked wrong)" in command("update", session, *changes, **settings).stderr
    assert "private, wrong" in command("sessions", **settings).stdout
    assert "Marked wrong by ana" in command("show", session, **settings).stdout
    assert "can now read" in command("update", session, "--share", **settings).stderr
    assert command("update", session, **settings).stderr.startswith("INVALID_INPUT")
