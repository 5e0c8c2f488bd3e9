"""What the tenancy tests cannot generate: sharing, and the side doors of a private session."""

import json

import pytest

from tests.formats import files
from tests.harness import index_check, raw
from tests.tools import calls, examples
from tests.tools.calls import create, note, search, solve, think, told, update, warned
from thoughtline.core import links
from thoughtline.core.accounts import audit
from thoughtline.core.derived import bm25, segments
from thoughtline.core.derived.service import Meaning
from thoughtline.core.upkeep import housekeeping, traces
from thoughtline.db import reads, tables
from thoughtline.formats import backup

PROBLEM = "Invoices lose their VAT line after a refund."
ANSWER = "The cause is the marzipan cache."


def listed(member):
    return [each["id"] for each in member.call("list_sessions")["sessions"]]


def record(team, member):
    events = team.run(lambda db: audit.latest(db, team.caller(member, role=team.operator.role)))
    return [(e.action, e.subject) for e in reversed(events) if e.action.startswith("session.")]


def test_only_its_owner_has_a_session_until_it_is_shared(team, ana, ben):
    session = solve(ana, PROBLEM, ANSWER)

    def reach(member):
        found = {hit["sessionId"] for hit in search(member, "marzipan")}
        return listed(member), list(found), told(member.call("recall", query=PROBLEM))

    for private in (True, False, True):
        assert update(ana, session, private=private)["private"] is private
        assert reach(ana.again()) == reach(team.join("ana")) == ([session],) * 3
        assert reach(ben) == ([] if private else [session],) * 3
        assert team.run(lambda db: index_check.faults(db, team.operator.workspace_id)) == []


def test_its_owner_is_told_that_it_is_private(solo):
    made = solo.call("create_session", title="Salary bands", private=True, request_id="once")
    session = made["session_id"]

    assert made["private"] is solo.call("read_session", session_id=session)["private"] is True
    assert solo.call("list_sessions")["sessions"][0]["private"] is True
    assert search(solo, "salary")[0]["private"] is True
    assert "private" in calls.brief(solo, session)
    assert "only you" in calls.texts(solo.result("sequentialthinking_handoff"))[0]
    again = solo.fails("create_session", title="Salary bands", request_id="once")
    assert again.startswith("IDEMPOTENCY_CONFLICT")


def test_nobody_else_can_hide_a_session_and_its_owner_is_told_whom_it_shuts_out(team, ana, ben):
    session = think(ana, PROBLEM)["sessionId"]
    think(ben, "Perhaps rounding.", 2, sessionId=session)
    lead = team.join("lead", role="admin")

    assert lead.fails("update_session", session_id=session, private=True).startswith("FORBIDDEN")
    assert update(ben, session, private=False)["changed"] is False
    assert "ben" in warned(update(ana, session, private=True))
    onward = think(ben, "Or the cache.", 3)
    assert onward["sessionId"] != session
    assert session not in json.dumps(onward)


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_private_connection_never_strays_into_a_shared_session(sqlite_team, transport):
    shared = sqlite_team.join("ana", toolsets="all")
    staged = examples.required("process_thought", {})
    shared.call("process_thought", **staged)
    session = think(shared, PROBLEM)["sessionId"]
    ben = sqlite_team.join("ben")
    before = search(ben)

    for tool, arguments in [
        ("sequentialthinking_handoff", {"note": "Mine."}),
        ("generate_unreasonable_thought", {"problem": PROBLEM}),
        ("sequentialthinking", calls.thought("My next step.", 2)),
        ("sequentialthinking_branch", {"branchName": "mine"}),
        ("process_thought", staged | {"thought": "Mine."}),
        ("create_session", {"title": "Mine", "private": False}),
        ("import_session", {"content": files.every_text_format()["branches-handoff"]}),
    ]:
        shared.again(private="true", toolsets="all", transport=transport).call(tool, **arguments)
        assert search(ben) == before, tool
    assert len(listed(ben)) == 2
    assert "Mine" not in calls.brief(ben, session)
    named = calls.add(shared.again(private="true"), session, "On purpose.")
    assert "shared" in warned(named)


@pytest.mark.parametrize("query", ["private", "private=", "private=ture", "privat=true"])
def test_an_unclear_option_is_refused_and_not_taken_for_shared(sqlite_team, query):
    sent = raw.post(sqlite_team.server, sqlite_team.token("ana"), raw.think(), f"/mcp?{query}")
    assert "private" in raw.refusal(sent)


def test_private_words_have_no_part_in_a_teammates_scores(team, ana, ben):
    solve(ben, PROBLEM, "The cause is a stale cache.")
    ours = team.operator.workspace_id

    @reads
    def scores(tx, caller):
        return bm25.score(tx, caller, ["marzi", "cach"], budget=5, query="marzi cache")

    def seen_by(member):
        found = team.run(lambda db: scores(db, team.caller(member)))
        return found.terms, found.weights, found.share_read, found.rarest, set(found.by_document)

    team.run(lambda db: segments.flush(db, ours))
    before = seen_by("ben")
    session = create(ana, private=True)
    for _ in range(segments.MERGED_AT_ONCE):
        note(ana, session, ANSWER + " filler" * 500)
        assert seen_by("ben") == before
        team.run(lambda db: segments.flush(db, ours))
    update(ana, solve(ana, PROBLEM, ANSWER), private=True)
    assert seen_by("ben") == before != seen_by("ana")
    team.run(lambda db: segments.rebuild(db, ours))
    assert seen_by("ben") == before
    assert search(ana, "marzipan")


def test_private_vectors_have_no_part_in_a_teammates_similarities(model_team, default_model):
    ana, ben = model_team.join("ana"), model_team.join("ben")
    solve(ben, "The nightly build is slow.", "The cause is a cold compiler cache.")
    meaning, reworded = Meaning(default_model), "Tax is missing from bills once money is returned"

    def nearest(member):
        model_team.wait_for_vectors()
        caller = model_team.caller(member)
        return model_team.run(lambda db: meaning.similarities(db, caller, reworded)).nearest

    before = nearest("ben")
    session = solve(ana, PROBLEM, ANSWER)
    shared = nearest("ben")
    update(ana, session, private=True)
    assert told(ben.call("recall", query=reworded)) == []
    assert nearest("ben") == pytest.approx(before)
    assert nearest("ana") == pytest.approx(shared)
    assert told(ana.call("recall", query=reworded)) == [session]
    update(ana, session, private=False)
    model_team.wait_for_vectors()
    assert told(ben.call("recall", query=reworded)) == [session]


def test_a_retry_is_not_told_again_of_a_session_that_has_been_hidden(ana, ben):
    session = solve(ana, PROBLEM, ANSWER)
    assert told(think(ben, PROBLEM)) == told(think(ben, PROBLEM)) == [session]
    update(ana, session, private=True)
    assert told(think(ben, PROBLEM)) == []


def test_only_its_owner_hears_of_its_changes_on_any_replica(team, ana, ben, replica):
    hidden, shared = create(ana, private=True), create(ben)
    uris = [links.session_uri(hidden), links.session_uri(shared)]

    def heard(stream):
        return stream.message()["params"]["uri"]

    for server in (team.server, replica):
        with (
            raw.listen(server, ana.token, uris[0]) as own,
            raw.listen(server, ben.token, *uris) as others,
        ):
            note(ana, hidden, "A note.")
            assert heard(own) == uris[0]
            note(ben, shared, "A note.")
            assert heard(others) == uris[1]


def test_a_link_from_knowledge_shows_only_to_those_who_see_its_step(ana, ben):
    session = create(ana, private=True)
    step = note(ana, session, "The pool holds 20.")
    assert "private" in warned(ana.call("set_knowledge", key="pool", step_id=step))

    def link(member):
        found = member.call("get_knowledge", key="pool", history=True)
        (only,) = {each.get("step_id") for each in found["entries"] + found["history"]}
        assert calls.resource(member, links.knowledge_uri("pool"))["step_id"] == only
        return only

    assert (link(ana), link(ben)) == (step, None)
    update(ana, session, private=False)
    assert link(ben) == step


def test_a_private_export_does_not_take_its_name_from_anyone(ana, ben):
    hers, his = create(ana, "Hers", private=True), create(ben, "His")

    def export(member, session):
        return member.call("export_session", session_id=session, file_path="notes.json")

    def stored(member):
        return calls.resource(member, links.export_uri("notes.json"))["sessions"][0]["title"]

    export(ana, hers)
    assert warned(export(ben, his)) == ""
    assert "took the place" in warned(export(ben, his))
    assert (stored(ana), stored(ben)) == ("Hers", "His")
    update(ana, hers, private=False)
    assert (stored(ana), stored(ben)) == ("Hers", "His")


@pytest.mark.parametrize("name", sorted(files.every_text_format().keys() - {"branches-config"}))
def test_importing_a_file_that_someone_holds_privately_tells_nothing(team, rivals, name):
    content = files.every_text_format()[name]
    ana, ben = team.join("ana", private="true"), team.join("ben")
    hers = {each["session_id"] for each in ana.call("import_session", content=content)["sessions"]}
    before = {session: calls.steps(ana, session) for session in hers}

    his, usual = (m.call("import_session", content=content) for m in (ben, rivals.join("ben")))
    assert (his["message"], his["repairs"]) == (usual["message"], usual["repairs"])
    assert hers.isdisjoint(listed(ben))
    for member in (ana, ben):
        assert member.call("import_session", content=content)["added_count"] == 0
    assert {session: calls.steps(ana, session) for session in hers} == before


def test_an_archive_keeps_a_session_private_and_marked(solo, rivals):
    session = solve(solo, PROBLEM, ANSWER)
    marked = update(solo, session, private=True, mark="wrong", reason="It came back.")
    cy, dee = rivals.join("cy"), rivals.join("dee")
    cy.call("import_session", content=calls.exported(solo, session))

    assert (listed(cy), listed(dee)) == ([session], [])
    assert update(cy, session) == marked | {"changed": False}


def test_a_backup_keeps_it_private(team, ana, ben, database, start_server, tmp_path):
    hidden = create(ana, "Marzipan shortage", private=True)
    shared = create(ben, "Marzipan glut")
    team.run(lambda db: backup.save(db, tmp_path / "all.gz", workspace=team.name))
    other = start_server(database.create())
    other.run(lambda db: backup.load(db, tmp_path / "all.gz"))

    for member, expected in ((ana, {hidden, shared}), (ben, {shared})):
        restored = member.again(base_url=other.base_url)
        assert set(listed(restored)) == expected
        assert {hit["sessionId"] for hit in search(restored, "marzipan")} == expected


def test_the_audit_record_has_a_session_only_for_those_who_see_it(team, ana, ben):
    session = create(ana)
    update(ana, session, title="Salary bands")
    update(ana, session, private=True, mark="confirmed")
    events = [("session.rename", session), ("session.private", session)]
    events.append(("session.mark", f"{session} (confirmed)"))
    assert (record(team, "ana"), record(team, "ben")) == (events, [])

    update(ana, session, private=False)
    assert record(team, "ben") == [*events, ("session.share", session)]

    version = update(ana, session, private=True)["version"]
    deletion = {"session_id": session, "expected_version": version, "request_id": "1"}
    assert ana.call("delete_session", **deletion) == ana.call("delete_session", **deletion)
    assert ben.fails("delete_session", **deletion).startswith("UNKNOWN_SESSION")
    assert record(team, "ben") == []
    assert session not in team.cli("audit").stdout
    assert "session.delete" in team.cli("audit", "--private", "-w", team.name).stdout


def test_a_credential_in_a_private_session_leaves_no_event_for_others(team, ana):
    session = create(ana, private=True)
    calls.add(ana, session, "It is at postgres://app:hunter2secret@db/app")

    assert "credential" not in team.cli("audit", "-w", team.name).stdout
    assert "credential" in team.cli("audit", "-w", team.name, "--private").stdout


def test_notes_that_race_with_hiding_are_all_kept_apart(team, ana, ben):
    session = create(ana)
    adding = [
        (ana, "add_step", {"session_id": session, "content": f"Marzipan {n}"}) for n in range(8)
    ]
    hiding = ana, "update_session", {"session_id": session, "private": True}
    results = calls.at_once(*adding[:4], hiding, *adding[4:])

    assert not any(result.is_error for result in results)
    assert len(search(ana, "marzipan")) == 8
    scoring = reads(lambda tx: bm25.score(tx, team.caller("ben"), ["marzipan"], budget=99))
    assert team.run(scoring).by_document == {}


def test_documents_of_all_sessions_leave_out_the_private_ones(sqlite_team, solo, tmp_path):
    calls.solve(solo, "Checkout is slow.", "The cause is the cache.")
    private = calls.solve(solo, "The marzipan is late.", "The cause is the van.")
    calls.update(solo, private, private=True)

    def export(*options):
        return sqlite_team.cli("export", *options, member="ana")

    assert "Left out 1 private session" in export("--numbered", "-o", tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["0001-checkout-is-slow.md"]
    assert "marzipan" not in export("--format", "markdown").stdout
    assert "marzipan" in export(private, "--format", "markdown").stdout
    archive = export()
    assert "marzipan" in archive.stdout
    assert "includes 1 private session" in archive.stderr


def has_export(member, name):
    return "NOT_FOUND" not in calls.texts(member.result("import_session", file_path=name))[0]


@pytest.mark.parametrize("hidden", ["before", "after"])
def test_a_step_that_moves_into_a_private_session_leaves_teammates_exports(ana, ben, hidden):
    source, target = create(ana), create(ana, "Salary bands", private=hidden == "before")
    note(ana, source, "The report reads every row.")
    ben.call("export_session", session_id=source, file_path="earlier.json")
    step = note(ana, source, "Marzipan earns too little.")
    ben.call("export_session", session_id=source, file_path="later.json")

    reply = ana.again(toolsets="all").call(
        "move_step", session_id=source, step_id=step, to_session_id=target
    )
    if hidden == "after":
        assert has_export(ben, "later.json")
        reply = update(ana, target, private=True)
    assert "later.json" in warned(reply)
    assert (has_export(ben, "earlier.json"), has_export(ben, "later.json")) == (True, False)


def test_a_guess_that_is_withdrawn_leaves_teammates_exports(ana, ben):
    guessed = think(ana, PROBLEM)["sessionId"]
    think(ana, "Marzipan earns too little.", 5)
    ben.call("export_session", session_id=guessed, file_path="copy.json")
    think(ana, "Marzipan earns too little.", 5, sessionId=create(ana, private=True))

    assert not has_export(ben, "copy.json")


def test_no_duplicate_names_an_original_that_has_been_hidden(ana, ben):
    original, hers = create(ana), create(ana, private=True)
    shared, his = create(ben), create(ben, private=True)
    for member, session in [(ana, hers), (ben, shared), (ben, his)]:
        update(member, session, duplicate_of=original)
    saved = ben.call("export_session", session_id=shared, format="markdown")

    warning = warned(update(ana, original, private=True))
    assert (shared in warning, his in warning) == (True, False)
    assert original not in json.dumps([ben.call("list_sessions"), calls.brief(ben, shared)])
    assert original not in calls.resource(ben, saved["uri"])
    assert update(ana, hers)["duplicate_of"] == original


def test_an_import_of_several_sessions_is_recorded_without_the_hidden_one(team, ana, ben, rivals):
    rex = rivals.join("rex")
    archives = [json.loads(calls.exported(rex, create(rex, title))) for title in ("One", "Two")]
    both = archives[0] | {"sessions": [each["sessions"][0] for each in archives]}
    made = ana.call("import_session", content=json.dumps(both))["sessions"]
    hidden, shared = (each["session_id"] for each in made)
    update(ana, hidden, private=True)

    assert record(team, "ben") == [("session.import", shared)]
    assert ("session.import", hidden) in record(team, "ana")


def test_housekeeping_removes_the_traces_that_a_backup_brings(team, ana, ben):
    original, duplicate = create(ana), create(ben)
    update(ben, duplicate, duplicate_of=original)
    team.server.sql(tables.sessions.update().filter_by(id=original).values(private_to="ana"))

    assert traces.remove_everywhere in housekeeping.CHORES
    team.run(traces.remove_everywhere)
    assert original not in json.dumps(ben.call("list_sessions"))
