from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.formats import files
from tests.formats.files import HANDOFF_NAME, Branches, pretty, staged, uid
from tests.harness import waiting
from thoughtline.core.transfer import imports
from thoughtline.limits import MAX_NUMBER

FORMATS = files.every_text_format()
COUNTS = [8, 5, 4, 4, 5, 5]


def steps_of(member, session_id):
    page = {"view": "steps", "limit": 100, "max_chars": 50_000}
    return member.call("read_session", session_id=session_id, **page)["steps"]


def contents(member, session_id):
    return [step["content"] for step in steps_of(member, session_id) if step["content"]]


def listed(member):
    return member.call("list_sessions")["sessions"]


def test_every_format_is_imported_once_in_each_workspace(team, rivals):
    for member in (team.join("ana"), rivals.join("rex")):
        first = [member.call("import_session", content=text) for text in FORMATS.values()]
        assert [(r["format"], r["record_count"]) for r in first] == [
            *zip(FORMATS, COUNTS, strict=True)
        ]
        # The store and its export hold the same thoughts.
        assert [result["added_count"] for result in first] == [8, 5, 4, 0, 5, 5]
        before = listed(member)
        again = [member.call("import_session", content=text) for text in FORMATS.values()]
        assert {r["message"] for r in again} == {"Nothing to add: the workspace has it already."}
        assert listed(member) == before


PROBLEMS = files.two_problems()
HISTORIES = {
    "export": pretty(files.staged_export(PROBLEMS)),
    "store": files.staged_store(PROBLEMS),
    "no ids": pretty({"thoughts": [thought | {"id": ""} for thought in PROBLEMS]}),
}


@pytest.mark.parametrize("whole_first", [False, True])
@pytest.mark.parametrize("history", HISTORIES.values(), ids=list(HISTORIES))
def test_split_makes_a_session_of_each_problem_once(ana, history, whole_first):
    if whole_first:
        whole = ana.call("import_session", content=history, split=False)
        assert (
            whole["session_count"],
            ana.call("import_session", content=history)["added_count"],
        ) == (1, 0)
    result = ana.call("import_session", content=history, split=whole_first or None)
    invoices, mail = (session["session_id"] for session in result["sessions"])

    said = [thought["thought"] for thought in PROBLEMS]
    assert (contents(ana, invoices), contents(ana, mail)) == (said[:4], said[4:])
    assert [session["title"] for session in result["sessions"]] == [said[0], said[4]]
    first, revision, fork = steps_of(ana, mail)
    assert (revision["supersedes_id"], fork["branch_id"]) == (first["id"], "decimals")
    branches = ana.call("read_session", session_id=mail, view="steps")["branches"]
    assert branches[-1]["branch_from_step_id"] == revision["id"]
    kept = [repair for repair in result["repairs"] if "is still there" in repair]
    assert [whole["session_id"] in repair for repair in kept] == [True] * whole_first

    before = listed(ana)
    assert len(before) == 2 + whole_first
    for split in (True, False, None):
        assert ana.call("import_session", content=history, split=split)["added_count"] == 0
    assert listed(ana) == before


def test_split_extends_the_last_problem_and_leaves_other_files_whole(solo):
    solo.call("import_session", content=HISTORIES["store"], split=True)
    later = [*PROBLEMS, staged(2, "The relay is down."), staged(1, "Logs are loud.")]
    result = solo.call("import_session", content=files.staged_store(later), split=True)
    assert [(s["is_new"], s["added_count"]) for s in result["sessions"]] == [
        *((False, 0), (False, 1), (True, 1))
    ]
    resent = files.staged_store([staged(1, "Sent twice."), staged(1, "Sent twice.", id="again")])
    too_long = files.staged_store([staged(1, "long " * 50_000)])
    for content in (resent, too_long, FORMATS["branches-handoff"], FORMATS["notes-archive"]):
        assert solo.call("import_session", content=content, split=True)["session_count"] == 1


@pytest.mark.parametrize("stored", [PROBLEMS[:2], PROBLEMS[:5]], ids=["one", "two"])
def test_a_history_that_is_stored_whole_gets_new_sessions_only_for_new_problems(ana, stored):
    whole = ana.call("import_session", content=files.staged_store(stored), split=False)
    later = [*PROBLEMS, staged(1, "Logs are loud.")]
    result = ana.call("import_session", content=files.staged_store(later))
    assert result["session_id"] == whole["session_id"]
    held = [contents(ana, each["session_id"]) for each in result["sessions"]]
    said = [thought["thought"] for thought in later]
    assert held == ([said[:4], said[4:7]] if len(stored) == 2 else [said[:7]]) + [said[7:]]
    for split in (None, False):
        again = ana.call("import_session", content=files.staged_store(later), split=split)
        assert (again["added_count"], len(listed(ana))) == (0, len(held))


def test_our_archive_is_split_only_when_asked_and_then_stays_private(team, rivals):
    ana, rex = team.join("ana", private=1), rivals.join("rex")
    result = ana.call("import_session", content=HISTORIES["store"], session_id="legacy")
    name = ana.call("export_session", session_id=result["sessions"][0]["session_id"])["uri"]
    archive = ana.run(lambda client: client.read_resource(name)).contents[0].text
    assert rex.call("import_session", content=archive, dry_run=True)["session_count"] == 1
    assert rex.call("import_session", content=archive, split=True)["session_count"] == 2
    assert listed(rivals.join("roy")) == []


def test_new_sessions_from_a_file_that_is_private_here_are_private(team):
    ana = team.join("ana", private=1)
    ana.call("import_session", content=HISTORIES["store"], split=False)
    sharing = ana.again()
    later = files.staged_store([*PROBLEMS, staged(1, "Logs are loud.")])
    edited = HISTORIES["store"].replace("Try decimals", "Try integers")
    for content, split in ((later, None), (edited, False), (later, True)):
        assert sharing.call("import_session", content=content, split=split)["added_count"]
    assert listed(team.join("ben")) == []


@pytest.mark.parametrize("kind", ["branches-handoff", "notes-jsonl", "unconventional-thoughts"])
@pytest.mark.parametrize("private", [False, True])
def test_importing_again_does_not_undo_a_move(team, kind, private):
    ana, ben = team.join("ana", toolsets="all"), team.join("ben")
    source = ana.call("import_session", content=FORMATS[kind])["session_id"]
    target = ana.call("create_session", title="Elsewhere", private=private)["session_id"]
    move = {"session_id": source, "to_session_id": target}
    moved = next(
        step
        for step in reversed(steps_of(ana, source))
        if not ana.result("move_step", step_id=step["id"], **move).is_error
    )
    before = listed(ana)
    for member in (ana, ben):
        again = member.call("import_session", content=FORMATS[kind])
        assert (again["added_count"], "1 step that had been moved" in str(again)) == (0, True)
    assert (listed(ana), contents(ana, target)) == (before, [moved["content"]])
    delete(ana, target)
    assert ana.call("import_session", content=FORMATS[kind])["added_count"] == 0


def delete(member, session_id):
    version = next(each["version"] for each in listed(member) if each["id"] == session_id)
    member.call("delete_session", session_id=session_id, expected_version=version)


def test_a_moved_step_stays_out_of_a_later_file_and_of_a_session_that_comes_back(team):
    ana, notes = team.join("ana", toolsets="all"), files.upload_notes()
    source = ana.call("import_session", content=pretty(files.notes_archive(notes[:2])))[
        "session_id"
    ]
    target = ana.call("create_session", title="Scanner")["session_id"]
    ana.call("move_step", session_id=source, step_id=uid("guess"), to_session_id=target)
    later = pretty(files.notes_archive(completion={"evidence_step_ids": [uid("guess")]}))
    assert ana.call("import_session", content=later)["added_count"] == 3
    delete(ana, source)
    assert ana.call("import_session", content=later)["added_count"] == 4
    assert uid("guess") not in str(ana.call("read_session", session_id=source))
    assert ana.call("search_thoughts", query="virus")["count"] == 1


def test_a_problem_that_was_moved_out_of_a_history_does_not_come_in_as_a_part(team):
    ana = team.join("ana", toolsets="all")
    history = files.staged_store([staged(1, "Mail is late."), staged(1, "Logs are loud.")])
    source = ana.call("import_session", content=history, split=False)["session_id"]
    target = ana.call("create_session", title="Logs")["session_id"]
    ana.call("move_step", session_id=source, step_id=uid("Logs are loud."), to_session_id=target)
    assert (ana.call("import_session", content=history)["added_count"], len(listed(ana))) == (0, 2)
    assert ana.call("import_session", content=history, split=True)["session_count"] == 1


def test_imported_work_is_found_and_its_old_ids_resolve(team):
    ana = team.join("ana", project="Shop")
    ana.call("import_session", content=pretty(files.notes_archive()))
    ana.call("import_session", content=FORMATS["unconventional-thoughts"])
    (hit,) = ana.call("search_thoughts", query="scanner", project="shop")["thoughts"]
    assert (hit["id"], hit["sessionId"], hit["superseded"]) == (uid("guess"), uid("uploads"), True)
    added = ana.call(
        "add_step", session_id=uid("uploads"), content="Done", parent_step_id=uid("fix")
    )
    assert (added["position"], added["version"]) == (5, 6)
    assert ana.call("branch_thought", thoughtId="thought_1741080600003", direction="opposite")
    resource = ana.run(lambda client: client.read_resource("thought://thought_1741080600002"))
    assert "only stand-ups" in resource.contents[0].text


def test_the_importer_owns_it_and_deleting_it_leaves_no_trace(team):
    ana, ben = team.join("ana"), team.join("ben")
    ana.call("import_session", content=FORMATS["notes-archive"])
    session = {"session_id": uid("uploads"), "expected_version": 6}
    assert ben.fails("delete_session", **session).startswith("FORBIDDEN")
    ana.call("delete_session", **session)
    assert ana.call("search_thoughts", query="proxy")["count"] == 0
    assert ben.call("import_session", content=FORMATS["notes-archive"])["added_count"] == 5


def test_a_handoff_is_resumed_by_its_old_filename(team):
    ana, ben = team.join("ana"), team.join("ben")
    handoff = files.mail_queue().handoff(knowledge={"password": "hunter2"})
    result = ana.call("import_session", content=handoff, file_path="C:\\notes\\mail.md")
    for name in (HANDOFF_NAME, "mail.md"):
        resumed = ben.call("sequentialthinking_resume", filename=name)
        assert (resumed["sessionId"], resumed["continueFrom"]) == (result["session_id"], "main:8")
        assert "queue of their own" in resumed["brief"]
    assert "may hold secrets" in result["repairs"][0]
    assert ana.call("get_knowledge")["count"] == 0
    copy = ana.call("import_session", content=handoff, file_path="mail copy.txt")
    assert copy["message"].startswith("Nothing to add")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_successive_handoffs_make_one_session_in_either_order(team, order):
    ana, server = team.join("ana"), files.mail_queue()
    early = server.handoff()
    server.think("Resets were fine.", isRevision=True, revisesThought=1).merge("dns")
    late = server.branch("next").think("Add an alert.").handoff("2025-03-05T08:00:00.000Z")
    results = [ana.call("import_session", content=(early, late)[which]) for which in order]
    assert sum(result["added_count"] for result in results) == 10
    (session,) = listed(ana)
    assert steps_of(ana, session["id"])[0]["superseded"]
    assert ana.call("search_thoughts", query="alert")["count"] == 1
    view = ana.run(lambda client: client.read_resource(f"thoughtline://handoffs/{HANDOFF_NAME}"))
    assert "dns (open)" in view.contents[0].text
    assert "Add an alert" not in view.contents[0].text


def test_investigations_that_only_start_alike_stay_apart(team):
    ana = team.join("ana")
    texts = [Branches().think("Let me think.").think(topic).handoff() for topic in ("DNS", "Disk")]
    one, other, again = (ana.call("import_session", content=text) for text in [*texts, texts[1]])
    assert contents(ana, one["session_id"]) == ["Let me think.", "DNS"]
    assert contents(ana, other["session_id"]) == ["Let me think.", "Disk"]
    assert (again["session_id"], again["added_count"]) == (other["session_id"], 0)
    (name,) = other["sessions"][0]["handoffs"]
    assert ana.call("sequentialthinking_resume", filename=name)["sessionId"] == other["session_id"]


def test_a_later_snapshot_joins_work_that_was_done_here_since(team):
    ana, session_id = team.join("ana"), uid("uploads")
    ana.call("import_session", content=pretty(files.notes_archive(files.upload_notes()[:3])))
    ours = ana.call("add_step", session_id=session_id, content="Ours", supersedes_step_id="main:2")
    assert ana.call("import_session", content=FORMATS["notes-archive"])["added_count"] == 2
    steps = {step["id"]: step for step in steps_of(ana, session_id)}
    assert steps[uid("guess")]["superseded_by"] == ours["step_id"]
    assert steps[ours["step_id"]]["superseded_by"] == uid("fix")
    assert steps[uid("fix")]["position"] == 5
    assert listed(ana)[0]["status"] == "finalized"


def test_a_file_that_fails_anywhere_stores_nothing(team):
    ana = team.join("ana")
    root = files.lateral(1, "old root")
    session_id = ana.call("import_session", content=pretty(root))["session_id"]
    ana.call("finalize_session", session_id=session_id, completion={}, expected_version=1)
    later = root | files.lateral(0, "new root") | files.lateral(2, "child", parent=1)
    assert ana.fails("import_session", content=pretty(later)).startswith("SESSION_FINALIZED")
    assert ana.fails("import_session", content=pretty(later)[:-9]).startswith("INVALID_INPUT: line")
    assert [session["id"] for session in listed(ana)] == [session_id]


def test_a_session_that_counted_past_the_highest_number_can_be_imported_again(sqlite_team):
    ana = sqlite_team.join("ana")
    session_id = ana.call("sequentialthinking", thought="a", thoughtNumber=MAX_NUMBER)["sessionId"]
    ana.call("sequentialthinking", thought="b", sessionId=session_id)
    ana.call("sequentialthinking_handoff")
    name = ana.call("export_session", session_id=session_id)["file_path"]
    assert ana.call("import_session", file_path=name)["record_count"] == 2


def test_a_dry_run_reports_and_stores_nothing(sqlite_team):
    ana = sqlite_team.join("ana")
    for kind in ("notes-jsonl", "branches-config"):
        result = ana.call("import_session", content=FORMATS[kind], dry_run=True)
        assert result["message"].startswith("Would add")
    assert (listed(ana), ana.call("get_knowledge")["count"]) == ([], 0)


def test_a_config_never_replaces_knowledge(team):
    ana = team.join("ana")
    ana.call("set_knowledge", key="database", value="Postgres")
    result = ana.call("import_session", content=files.CONFIG)
    stored = {entry["key"]: entry["value"] for entry in ana.call("get_knowledge")["entries"]}
    assert stored == files.CONFIG_ENTRIES | {"database": "Postgres"}
    assert 'Kept the stored values of "database"' in result["repairs"][0]


def test_simultaneous_imports_of_overlapping_files_add_each_thought_once(team):
    history = [staged(number, f"thought {number}") for number in range(1, 41)]
    members = {size: team.join(f"member{size}") for size in (10, 20, 30, 40)}

    def send(size):
        return members[size].call("import_session", content=files.staged_store(history[:size]))

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(send, members))
    assert sum(result["added_count"] for result in results) == 40
    assert contents(members[10], results[0]["session_id"]) == [t["thought"] for t in history]


def test_a_file_may_come_in_parts_but_only_its_senders(team):
    ana, ben, text = team.join("ana"), team.join("ben"), FORMATS["notes-archive"]
    first, last = (
        {"upload": "u", "part": part, "parts": 2, "content": piece}
        for part, piece in enumerate((text[:99], text[99:]), 1)
    )
    assert ana.call("import_session", **first)["status"] == "incomplete"
    assert ben.fails("import_session", **last).startswith("NOT_FOUND")
    assert ana.call("import_session", **last)["added_count"] == 5


def test_a_session_id_must_be_the_files_own(sqlite_team):
    ana, archive = sqlite_team.join("ana"), FORMATS["notes-archive"]
    assert uid("uploads") in ana.fails("import_session", content=archive, session_id=uid("other"))
    assert "Fields: content, file_path" in ana.fails("import_session")


@pytest.mark.slow
def test_sqlite_lets_others_write_during_a_large_import(sqlite_team):
    count = 3 * imports.ROWS_PER_WRITE // 100
    when = {"created_at": files.at(0)}
    note = {"kind": "note", "content": "Slow.", **when}
    sessions = [
        {"id": f"s{n}", "title": "Disk", **when}
        | {"steps": [{"id": f"s{n}-{i}", **note} for i in range(99)]}
        for n in range(count)
    ]
    archive = pretty({"format": "thoughtline-archive", "sessions": sessions})
    ana, ben = sqlite_team.join("ana"), sqlite_team.join("ben")
    last = {"format": "thoughtline-archive", "sessions": sessions[-1:]}
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(ana.call, "import_session", content=archive)
        waiting.until(lambda: listed(ben), "the first sessions", seconds=60)
        # This makes the plan stale, so the rest of the file is planned again.
        assert ben.call("import_session", content=pretty(last))["added_count"] == 99
    result = importing.result()
    assert (result["session_count"], result["added_count"]) == (count, 99 * (count - 1))
