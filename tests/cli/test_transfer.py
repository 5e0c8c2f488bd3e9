import functools
import json

import pytest

from tests.formats import files
from tests.formats.files import uid
from tests.formats.parsing import test_knowledge_files
from tests.harness import servers
from thoughtline.limits import MAX_REQUEST_BYTES, MAX_STEP_CHARS

FORMATS = files.every_text_format()


@pytest.fixture
def local(command, sqlite_team):
    """Runs a command on the team's database, without the cost of starting a process."""

    def run(*arguments, **options):
        on_database = {"database_url": sqlite_team.server.database_url}
        done = command(*arguments, **on_database, workspace=sqlite_team.name, **options)
        assert done.returncode == 0, done.stderr
        return done

    return run


def remote(team, role="writer"):
    return functools.partial(servers.cli, url=team.server.url, token=team.token("ana", role))


@pytest.fixture(params=["in-process", "remote"])
def run(request, sqlite_team):
    return sqlite_team.cli if request.param == "in-process" else remote(sqlite_team)


def parsed(done):
    return json.loads(done.stdout)


def test_a_folder_is_imported_by_content_and_one_bad_file_stops_no_other(run, tmp_path):
    (tmp_path / ".thoughts").mkdir()
    (tmp_path / ".thoughts/thoughts.json").write_text(FORMATS["unconventional-thoughts"])
    (tmp_path / "broken.json").write_text(FORMATS["notes-archive"][:200])
    (tmp_path / "config.example.json").write_text('{"projectKnowledge": {"database": "yours"}}')
    (tmp_path / "config.json").write_text(FORMATS["branches-config"], encoding="utf-8-sig")
    (tmp_path / "mail.txt").write_text(FORMATS["branches-handoff"], "utf-16", newline="\r\n")
    (tmp_path / "readme.md").write_text("# Not ours")
    files.write_notes_store(tmp_path / "worklog.sqlite3")

    done = run("import", tmp_path, "--json", check=False)
    assert done.returncode == 1
    assert [result.get("added_count", result["status"]) for result in parsed(done)] == [
        *("failed", "skipped", 5, 8, "skipped", 9, 5)
    ]
    assert parsed(done)[0]["error"].startswith("INVALID_INPUT: line 8:")
    assert len(parsed(run("sessions", "--json"))) == 5


def test_the_legacy_session_of_a_store_is_split_unless_it_is_stored_whole(run, tmp_path):
    files.write_notes_store(store := tmp_path / "worklog.sqlite3", files.two_problems())
    assert "Split a history into 2 sessions" in run("import", store, "--dry-run").stdout
    assert "in 2 sessions" in run("import", store, "--no-split").stdout
    assert "Nothing to add" in run("import", store).stdout
    (result,) = parsed(run("import", store, "--split", "--json"))
    assert [session["added_count"] for session in result["sessions"]] == [4, 3, 0]
    assert "is still there" in result["repairs"][-1]


def test_people_see_a_tree_and_stored_text_cannot_drive_their_terminal(sqlite_team, local):
    hostile = "\x1b[2J\x9b31m [bold]wombat[/bold] \u202e"
    server = files.mail_queue().branch(f"x{hostile}").think(hostile)
    server.main[0]["thought"] += hostile
    outputs = [local("import", "-", input=server.handoff()).stdout]
    session_id = sqlite_team.join("ana").call("list_sessions")["sessions"][0]["id"]
    for command in (["show", session_id], ["search", "wombat"], ["sessions"]):
        outputs.append(local(*command).stdout)
    assert not {"\x1b", "\x9b", "\u202e"} & set("".join(outputs))
    assert "[bold]wombat[/bold]" in outputs[2]
    assert outputs[1].split("\n")[4:9] == [
        "main:2 The provider throttles us. (superseded by main:3)",
        "├─ dns (open)",
        "│  dns:1 Perhaps a stale MX record. (rests on superseded main:2)",
        "│  dns:2 The records are fresh.",
        "main:3 The delay is in our own queue. (revises main:2)",
    ]


def test_a_reader_exports_all_sessions_and_another_workspace_takes_them(
    sqlite_team, local, tmp_path
):
    ana, reader = sqlite_team.join("ana"), remote(sqlite_team, "reader")
    for kind in ("branches-handoff", "notes-archive"):
        ana.call("import_session", content=FORMATS[kind])
    with sqlite_team.server.team() as other:
        moved = other.join("rex").call("import_session", content=reader("export").stdout)
    assert (moved["session_count"], moved["added_count"], moved["repairs"]) == (2, 13, [])
    local("export", "--format", "decision", "--output", f"{tmp_path}/records/")
    assert [path.name for path in tmp_path.glob("*/*")] == [f"{uid('uploads')}.decision.md"]


@pytest.mark.slow
def test_a_session_larger_than_a_request_goes_in_and_out(sqlite_team, tmp_path):
    run, count = remote(sqlite_team), MAX_REQUEST_BYTES // MAX_STEP_CHARS + 1
    notes = [files.note(n, f"{n}".ljust(MAX_STEP_CHARS), position=n + 1) for n in range(count)]
    (tmp_path / "in.json").write_text(json.dumps(files.notes_archive(notes)))
    run("import", tmp_path / "in.json")
    (session,) = parsed(run("export", uid("uploads")))["sessions"]
    assert [step["content"] for step in session["steps"]] == [note["content"] for note in notes]


def test_knowledge_goes_in_changes_and_comes_out(sqlite_team, local, tmp_path):
    run, config = remote(sqlite_team), tmp_path / "facts.txt"
    config.write_text(test_knowledge_files.YAML + "  blank: ''\n  unknown: null\n", "utf-16")
    assert parsed(run("knowledge", "import", config, "--json"))["added"] == 7
    local("knowledge", "set", "pool", '{"size": 5}', "--parse", "-k", "connections")
    local("knowledge", "delete", "database")
    exported = run("knowledge", "export").stdout
    expected = files.CONFIG_ENTRIES | {"blank": "", "unknown": None, "pool": {"size": 5}}
    del expected["database"]
    assert test_knowledge_files.entries(exported) == expected
    foreseen = parsed(local("knowledge", "import", config, "--dry-run", "--json"))
    assert (foreseen["added"], foreseen["updated"], foreseen["unchanged"]) == (1, 0, 6)
    assert "MariaDB" not in local("knowledge", "list").stdout


def test_a_servers_refusal_is_one_line(sqlite_team):
    unknown = remote(sqlite_team)("show", "nothing", check=False)
    no_entry = servers.cli("sessions", url=sqlite_team.server.url, token="tl_wrong", check=False)
    for done, code in ((unknown, "UNKNOWN_SESSION"), (no_entry, "UNAUTHORIZED")):
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert done.stderr.startswith(code)
