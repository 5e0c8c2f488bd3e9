import dataclasses
import json
import re
import runpy

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from tests.tools import calls
from tests.tools.calls import add, at_once, create, finalize, note, pages, search
from thoughtline.core.accounts import audit
from thoughtline.db import schema, tables, writes
from thoughtline.models import Role


def listed(member, **filters):
    return [a for page in pages(member, "list_actions", **filters) for a in page["actions"]]


def said(member, **filters):
    return [action["content"] for action in listed(member, **filters)]


def finalized(member, *next_actions):
    """The session's id, and those of its outcome's actions."""
    session = create(member)
    finalize(member, session, outcome="Add an index.", next_actions=list(next_actions))
    return session, [action["id"] for action in listed(member, session_id=session)]


def test_notes_and_outcomes_are_listed_while_they_stand(ana, ben):
    first = create(ana, project="billing")
    note(ana, first, "Rotate the key.", "next_action", assignee="BEN")
    done = note(ana, first, "Read the log.", "next_action")
    note(ana, first, "It is clean.", resolves_step_id=done)
    note(ana, first, "On a dead end.", "next_action", branch_id="b", branch_from_step_id=done)
    calls.merge(ana, "b", sessionId=first, outcome="abandoned", conclusion="No.")
    finalize(ana, first, next_actions=["rotate the key"])
    second, _ = finalized(ana, "Tell support.", "Watch the graph.")

    assert said(ben) == ["Tell support.", "Watch the graph.", "Rotate the key."]
    assert said(ben, assignee="me") == said(ben, project="Billing") == ["Rotate the key."]
    assert said(ben, unassigned=True) == ["Tell support.", "Watch the graph."]
    calls.reopen(ana, second, "It came back.")
    assert said(ben) == ["Rotate the key."]


def test_pages_of_any_size_neither_skip_nor_repeat(ana):
    note(ana, create(ana), "Oldest.", "next_action")
    finalized(ana, "A.", "B.", "C.")
    note(ana, create(ana), "Between.", "next_action")
    finalized(ana, *(f"Point {n}." for n in range(11)))
    whole = [*(f"Point {n}." for n in range(11)), "Between.", "A.", "B.", "C.", "Oldest."]
    for limit in (1, 3, 11):
        assert said(ana, limit=limit) == whole
        found = pages(ana, "search_thoughts", kind="next_action", limit=limit)
        assert [hit["snippet"] for page in found for hit in page["thoughts"]] == whole


def test_of_those_who_take_an_action_at_once_one_wins(team, ana):
    rivals = [team.join(name) for name in ("ben", "cy", "di")]
    _, ids = finalized(ana, "One.", "Two.")
    ids.append(note(ana, create(ana), "Three.", "next_action"))

    tries = [(m, "take_action", {"action_id": action}) for action in ids for m in rivals]
    results = at_once(*tries)

    won = [r.structured_content for r in results if not r.is_error]
    assert [each["action_id"] for each in won] == ids
    assert all("CONFLICT" in calls.texts(r)[0] for r in results if r.is_error)
    holders = {action["id"]: action["assignee"] for action in listed(ana)}
    assert holders == {each["action_id"]: each["assignee"] for each in won}


def test_who_may_take_and_release_and_what_is_recorded(team, ana, ben):
    cy, reader = team.join("cy"), team.join("rae", role="reader")
    session = create(ana)
    action = note(ana, session, "Rotate the key.", "next_action")

    assert reader.fails("take_action", action_id=action).startswith("FORBIDDEN")
    assert ben.call("take_action", action_id=action) == ben.call("take_action", action_id=action)
    assert '"ben" has' in cy.fails("take_action", action_id=action)
    assert cy.fails("take_action", action_id=action, release=True).startswith("FORBIDDEN")
    assert "ben has it" in calls.brief(cy, session)
    ana.call("take_action", action_id=action, release=True)
    assert cy.call("take_action", action_id=action)["assignee"] == "cy"
    revised = note(ana, session, "Rotate both keys.", "next_action", supersedes_step_id=action)
    assert said(cy, assignee="cy") == ["Rotate both keys."]
    assert "superseded" in ben.fails("take_action", action_id=action)
    note(cy, session, "Rotated.", resolves_step_id=revised)
    assert "is resolved" in ben.fails("take_action", action_id=revised)

    admin = dataclasses.replace(team.caller("ana"), role=Role.ADMIN)
    events = team.run(lambda db: audit.latest(db, admin))
    assert [(e.actor, e.action) for e in reversed(events) if e.action.startswith("step.")] == [
        ("ben", "step.take"),
        ("ana", "step.release"),
        ("cy", "step.take"),
        ("cy", "step.resolve"),
    ]


def test_a_wrong_assignee_or_id_is_explained(sqlite_team):
    ana, _ = sqlite_team.join("ana"), sqlite_team.token("benjamin")
    session, (action,) = finalized(ana, "One.")
    step = {"session_id": create(ana), "content": "Do it."}

    assert '"benjamin"' in ana.fails("add_step", **step, kind="next_action", assignee="ben")
    assert "Set kind to next_action" in ana.fails("add_step", **step, assignee="me")
    assert "not a step of this session" in ana.fails("add_step", **step, resolves_step_id=action)
    for wrong in (action[:-1] + "2", action[:-2], session, "."):
        assert ana.fails("take_action", action_id=wrong).startswith("NOT_FOUND")


def test_a_finalized_session_takes_only_what_resolves_an_action(ana, ben):
    session = create(ana)
    noted = note(ana, session, "Rotate the key.", "next_action")
    risk = note(ana, session, "It may lock.", "risk")
    finalize(ana, session, outcome="Add an index.", next_actions=["Tell support.", "Watch it."])
    point = listed(ana)[0]["id"]
    on = {"session_id": session, "content": "Done."}

    for refused in (
        {},
        {"resolves_step_id": risk},
        {"resolves_step_id": noted, "supersedes_step_id": risk},
        {"resolves_step_id": noted, "branch_id": "new", "branch_from_step_id": risk},
    ):
        assert ben.fails("add_step", **on, **refused).startswith("SESSION_FINALIZED")
    add(ben, session, "Rotated.", resolves_step_id=noted)
    both = at_once(*[(m, "add_step", on | {"resolves_step_id": point}) for m in (ana, ben)])

    assert sorted(result.is_error for result in both) == [False, True]
    assert said(ana) == ["Watch it."]
    assert calls.steps(ana, session)[-1]["resolves_id"] == point
    assert ana.call("read_session", session_id=session)["status"] == "finalized"
    assert "Tell support." not in calls.brief(ana, session)
    handoff = calls.resource(ana, ana.call("sequentialthinking_handoff", sessionId=session)["uri"])
    assert "## Outcome" in handoff
    assert "Tell support. (resolved)" in handoff


def test_an_archive_keeps_who_has_an_action_and_what_is_resolved(ana, rivals):
    session, (first, second, third) = finalized(ana, "One.", "Two.", "Three.")
    ana.call("take_action", action_id=second)
    add(ana, session, "Done.", resolves_step_id=first)
    rex = rivals.join("rex")

    rex.call("import_session", content=calls.exported(ana, session))
    assert listed(rex) == listed(ana)
    add(ana, session, "Done too.", resolves_step_id=third)
    archive = calls.exported(ana, session)
    rex.call("import_session", content=archive)
    assert [(a["content"], a["assignee"]) for a in listed(rex)] == [("Two.", "ana")]

    copy = json.loads(archive)
    copy["sessions"][0]["id"] = "copy"
    rex.call("import_session", content=json.dumps(copy))
    assert said(rex, session_id="copy") == ["Two."]


def test_search_finds_an_outcomes_actions_as_actions(ana):
    _, (_, second) = finalized(ana, "Tell support.", "Rotate the signing key.")
    ana.call("take_action", action_id=second)

    (hit,) = search(ana, "rotating keys", kind="next_action")
    assert (hit["id"], hit["kind"], hit["assignee"]) == (second, "next_action", "ana")
    assert calls.resource(ana, hit["uri"])["content"] == "Rotate the signing key."
    assert search(ana, "index", kind="next_action") == []


def test_the_actions_of_a_private_session_are_its_owners_alone(team, ana, ben):
    session = create(ana, private=True)
    assert "share" in calls.warned(add(ana, session, "Ask.", "next_action", assignee="ben"))
    finalize(ana, session, next_actions=["Sign."])

    assert said(ana) == ["Sign.", "Ask."]
    assert listed(ben) == listed(ben, assignee="me") == search(ben, kind="next_action") == []
    for action in listed(ana):
        assert ben.fails("take_action", action_id=action["id"]).startswith("NOT_FOUND")
    admin = dataclasses.replace(team.caller("ben"), role=Role.ADMIN)
    assert session not in str(team.run(lambda db: audit.latest(db, admin)))


@pytest.mark.parametrize("branch", ["main", "side"])
@pytest.mark.parametrize("through", ["note", "outcome"])
def test_an_action_that_the_outcome_repeats_is_one_action(ana, ben, through, branch):
    def as_shown(member, session):
        found = member.call("search_thoughts", kind="next_action", session_id=session)["thoughts"]
        return [
            (each.get("assignee"), each.get("resolved", False))
            for each in found
            if "key" in each["snippet"]
        ]

    session = create(ana)
    done = note(ana, session, "Read the log.", "next_action")
    note(ana, session, "It is clean.", resolves_step_id=done)
    fork = {"branch_id": branch, "branch_from_step_id": done} if branch != "main" else {}
    noted = note(ana, session, "Rotate the key.", "next_action", **fork)
    finalize(ana, session, next_actions=["Tell support.", "rotate the key", "Read the log."])
    assert said(ben) == ["Tell support.", "Rotate the key."]
    action = noted if through == "note" else listed(ben)[0]["id"].replace(".1", ".2")

    ben.call("take_action", action_id=action)
    assert as_shown(ben, session) == [("ben", False)] * 2
    note(ben, session, "Rotated.", resolves_step_id=action)
    assert as_shown(ben, session) == [("ben", True)] * 2
    assert said(ben) == ["Tell support."]
    brief = ben.call("sequentialthinking_resume", sessionId=session)["brief"]
    assert re.findall("Next: .*", brief) == ["Next: Tell support."]


def resolved(member, session):
    found = member.call("search_thoughts", kind="next_action", session_id=session)["thoughts"]
    return [each.get("resolved", False) for each in found]


def test_a_repeated_action_is_resolved_in_both_places_after_an_import(ana, rivals):
    session, rex = create(ana), rivals.join("rex")
    noted = note(ana, session, "Rotate the key.", "next_action")
    finalize(ana, session, next_actions=["Rotate the key."])
    rex.call("import_session", content=calls.exported(ana, session))
    note(ana, session, "Rotated.", resolves_step_id=noted)
    rex.call("import_session", content=calls.exported(ana, session))
    assert resolved(rex, session) == [True, True]


def test_the_upgrade_joins_repeated_actions_that_were_resolved_apart(team, ana):
    session = create(ana)
    first, second = (note(ana, session, f"Draft {n}.", "next_action") for n in (1, 2))
    finalize(ana, session, next_actions=["One.", "Two."])
    note(ana, session, "Done.", resolves_step_id=first)
    note(ana, session, "Done too.", resolves_step_id=listed(ana)[1]["id"])
    for step, content in ((first, "One."), (second, "two")):
        team.server.sql(tables.steps.update().filter_by(id=step).values(content=content))
    assert resolved(ana, session).count(True) == 2

    def upgrade(tx):
        (migration,) = schema.MIGRATIONS.glob("versions/*_repeated_actions.py")
        with Operations.context(MigrationContext.configure(tx.connection)):
            runpy.run_path(str(migration))["upgrade"]()

    team.run(writes(upgrade))
    assert (resolved(ana, session), listed(ana)) == ([True] * 4, [])
