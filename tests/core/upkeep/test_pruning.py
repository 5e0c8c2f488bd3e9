import asyncio
import json
from datetime import timedelta

import pytest

from tests.harness import index_check, teams, traces, waiting
from tests.tools import calls
from thoughtline.core.accounts import audit
from thoughtline.core.upkeep import ages, prune_selection, pruning
from thoughtline.db import tables
from thoughtline.models import now


@pytest.fixture
def root(team):
    return team.join("root", role="admin", toolsets="all")


def age(team, *session_ids, days=100):
    these = tables.sessions.update().where(tables.sessions.c.id.in_(session_ids))
    team.server.sql(these.values(updated_at=now() - timedelta(days=days)))


def left(member):
    return {each["id"] for each in member.call("list_sessions")["sessions"]}


def ids(listed):
    return {each["session_id"] for each in listed}


def prune(root, **options):
    arguments = {"older_than": "90d"} | options
    confirm = root.call("prune_sessions", **arguments)["confirm"]
    return root.call("prune_sessions", **arguments, confirm=confirm)


def events(team, action):
    recorded = team.run(lambda db: audit.latest(db, team.operator))
    return [(event.actor, event.subject) for event in recorded if event.action == action]


def test_old_sessions_go_with_all_that_they_have_once_confirmed(team, rivals, root, ana):
    old = calls.solve(ana, "The marzipan is late.", "The cause is the van.")
    calls.exported(ana, old)
    young, private = calls.create(ana), calls.create(ana, private=True)
    theirs = calls.create(rival := rivals.join("ana"))
    age(team, old, private, theirs)
    age(team, young, days=89)

    preview = root.call("prune_sessions", older_than="90d")
    assert preview["message"] == "Would delete 1 session with 2 steps."
    assert ids(preview["sessions"]) == {old} <= left(ana)
    assert ana.again(toolsets="all").fails("prune_sessions", older_than="1d").startswith("FORBID")
    assert prune(root)["message"] == "Deleted 1 session with 2 steps."

    assert (left(ana), left(rival)) == ({young, private}, {theirs})
    assert traces.columns_with(team, "marzipan") == {"audit.subject"}
    assert index_check.faults_of(team) == []
    assert [(who, what.split()[0]) for who, what in events(team, "session.prune")] == [
        ("root", old)
    ]


def test_empty_spares_each_kind_of_finding(team, root):
    answered = calls.solve(root, "Checkout is slow.", "The cause is the cache.")
    ruled_out = calls.chain(root, "Mail is late.", "That rules out the provider.")["sessionId"]
    planned = calls.solve(root, "Uploads hang.", "The pool is tiny.", "I'll enlarge the pool.")
    decided, reopened, confirmed, noted, blank = (calls.create(root) for _ in range(5))
    calls.note(root, decided, "Use a queue.", "decision")
    calls.finalize(root, reopened, outcome="Done.")
    calls.reopen(root, reopened, "It is back.")
    calls.update(root, confirmed, mark="confirmed")
    calls.note(root, noted, "Let me look.")
    age(team, *left(root))

    assert ids(prune(root, empty=True, force=True)["sessions"]) == {noted, blank}
    assert left(root) == {answered, ruled_out, planned, decided, reopened, confirmed}


def test_what_is_still_in_use_stays_unless_forced(team, root):
    marked, resumed, handed, cited, open_, original, duplicate = (
        calls.create(root) for _ in range(7)
    )
    calls.update(root, marked, mark="confirmed")
    root.call("sequentialthinking_resume", sessionId=resumed)
    root.call("sequentialthinking_handoff", sessionId=handed)
    root.call("set_knowledge", key="oven", step_id=calls.note(root, cited, "It takes an hour."))
    calls.finalize(root, open_, outcome="Done.", next_actions=["Tell the baker."])
    calls.update(root, duplicate, duplicate_of=original)
    age(team, *left(root) - {duplicate})

    preview = root.call("prune_sessions", older_than="90d")
    assert {each["session_id"]: each["kept_for"] for each in preview["kept"]} == {
        marked: "recently marked",
        resumed: "recently resumed",
        handed: "recently handed off",
        cited: "cited by knowledge",
        open_: "has open next actions",
        original: "the original of a duplicate",
    }
    assert "confirm" not in preview
    assert prune(root, force=True)["deleted_count"] == 6
    assert left(root) == {duplicate}


def test_a_confirmation_deletes_nothing_that_its_preview_did_not_list(team, root):
    first, second = calls.create(root), calls.create(root)
    age(team, first)
    confirm = root.call("prune_sessions", older_than="90d")["confirm"]
    age(team, second)

    assert root.fails("prune_sessions", older_than="90d", confirm=confirm).startswith("CONFLICT")
    for made_up in ("yes", "2020-01-01/x"):
        assert "not from a preview" in root.fails(
            "prune_sessions", older_than="9d", confirm=made_up
        )
    assert left(root) == {first, second}


def test_a_long_run_stops_in_time_and_spares_a_session_that_was_just_used(team, root, monkeypatch):
    sessions = [calls.create(root) for _ in range(3)]
    for days, session in zip((103, 102, 101), sessions, strict=True):
        age(team, session, days=days)
    monkeypatch.setattr(pruning, "SESSIONS_AT_ONCE", 1)
    monkeypatch.setattr(pruning, "CALL_SECONDS", 0)
    criteria = prune_selection.Criteria(ages.cutoff("90d"))
    preview = team.run(lambda db: pruning.preview(db, team.operator, criteria))
    part = team.run(lambda db: pruning.prune(db, team.operator, criteria, preview.confirmation))
    assert part.message.endswith("Still to delete: 2 sessions with 0 steps.")

    calls.note(root, sessions[1], "It is back.")
    team.run(lambda db: pruning._delete(db, team.operator, criteria, part.due))
    assert left(root) == {sessions[1]}


@pytest.mark.parametrize("given", ["3m", "90", "-1d", "soon", "2999-01-01", "999999y", "\0"])
def test_an_unclear_age_is_refused(sqlite_team, given):
    root = sqlite_team.join("root", role="admin", toolsets="all")
    assert "is not an age" in root.fails("prune_sessions", older_than=given)


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_command_lists_and_deletes_only_with_yes(sqlite_team, solo, command, is_remote):
    server, old = sqlite_team.server, calls.create(solo, "Old\x1b[2J news")
    age(sqlite_team, old)
    where = {"database_url": server.database_url, "workspace": sqlite_team.name}
    if is_remote:
        where = {"url": server.url, "token": sqlite_team.token("root", "admin")}

    def run(*options):
        return command("prune", "--older-than", "90d", *options, **where)

    listed = run("--dry-run", "--yes")
    assert old in listed.stdout
    assert "\x1b" not in listed.stdout
    assert "add --yes" in run().stderr
    assert left(solo) == {old}
    assert ids(json.loads(run("--yes", "--json").stdout)["sessions"]) == {old}
    assert "Nothing to delete." in run("--yes").stderr


def test_a_standing_rule_is_off_until_set_and_spares_private_sessions(team, ana):
    answered = calls.solve(ana, "Checkout is slow.", "The cause is the cache.")
    empty, private = calls.create(ana), calls.create(ana, private=True)
    age(team, answered, empty, private)

    def after_a_round_with(*options):
        said = team.cli("workspace", "set", team.name, *options).stderr
        team.run(lambda db: asyncio.gather(pruning.apply_rules(db), pruning.apply_rules(db)))
        return left(ana), "The rule will delete 1 session" in said

    assert after_a_round_with() == ({answered, empty, private}, False)
    assert after_a_round_with("--prune", "90d", "--prune-empty") == ({answered, private}, True)
    assert after_a_round_with("--prune", "off", "--prune-all") == ({answered, private}, False)
    assert after_a_round_with("--prune", "12w") == ({private}, True)
    pruned = [(who, what.split()[0]) for who, what in events(team, "session.prune")]
    assert pruned == [("standing rule", each) for each in (answered, empty)]
    assert events(team, "workspace.set")[0][1] == "prune: 12w"
    assert "not an age" in team.cli("workspace", "set", team.name, "--prune=3m", check=False).stderr


@pytest.mark.slow
def test_a_server_applies_the_rule_by_itself(start_server, database):
    server = start_server(database.create())
    with teams.Team(server, "pruned") as team:
        age(team, calls.create(team.join("ana")))
        team.cli("workspace", "set", team.name, "--prune", "90d")
    server.stop()
    server.start()
    waiting.until(lambda: not server.sql(tables.sessions.select()))
