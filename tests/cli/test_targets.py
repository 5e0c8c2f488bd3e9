"""Which database or server a command works on, and what it says of that."""

import json
import shutil
from pathlib import Path

import pytest

from thoughtline.clients import logins

READS = [
    *("sessions", "show a", "search a", "digest", "export", "actions list", "audit"),
    *("knowledge list", "knowledge export", "workspace list", "workspace set default"),
    *("token list", "admit list", "backup a.gz", "redact --scan"),
    "prune --older-than 9d --dry-run",
]
CHANGES = [
    *("update a --title b", "move a b c", "project rename a b", "actions add a b"),
    *("knowledge delete a", "token revoke a", "workspace delete a --yes", "redact --vacuum"),
    *("admit remove --group a", "prune --older-than 9d --yes"),
]
OPERATORS_ADDITIONS = [
    *("invite cat", "admit add --group a", "token create -m cat", "workspace create a"),
    *("migrate", "reindex"),
]


@pytest.fixture
def run(command, tmp_path, monkeypatch):
    """Runs a command for someone who has set nothing."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    return lambda line, **options: command(*line.split(), **{"data_dir": None, **options})


@pytest.fixture
def local(tmp_path):
    return tmp_path / "thoughtline/thoughtline.db"


@pytest.fixture
def login(run, sqlite_team):
    logins.put(sqlite_team.server.base_url, sqlite_team.token("ana", role="admin"))
    return sqlite_team.server.base_url


@pytest.mark.parametrize("line", READS + CHANGES)
def test_what_needs_stored_work_creates_no_database(run, local, line):
    done = run(line)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"NOT_FOUND: there is no database yet (SQLite at {local})")
    assert "thoughtline login" in done.stderr
    assert not local.parent.exists()


def test_doctor_and_dry_runs_work_before_there_is_a_database(run, local, tmp_path):
    (tmp_path / "facts.json").write_text('{"database": "Postgres 15"}')
    assert "is not there" in run("doctor").stdout
    assert "1 added" in run("knowledge import facts.json --dry-run").stdout
    shutil.copy(Path(__file__).parents[1] / "releases/0.2.0/archive.json", tmp_path)
    assert json.loads(run("import archive.json --dry-run --json").stdout)[0]["status"] == "success"
    assert not local.parent.exists()


def test_a_read_makes_neither_tables_nor_a_workspace(database, run, tmp_path):
    url = database.create()
    (tmp_path / "facts.json").write_text('{"database": "Postgres 15"}')
    assert "no database yet" in run("sessions", database_url=url).stderr
    assert "Created a new database" in run("migrate", database_url=url).stderr
    for line in ("sessions", "admit list"):
        assert 'no workspace "default"' in run(line, database_url=url).stderr
    assert "1 added" in run("knowledge import facts.json --dry-run", database_url=url).stdout
    assert json.loads(run("workspace list --json", database_url=url).stdout) == []


@pytest.mark.parametrize("line", [*OPERATORS_ADDITIONS, "knowledge set a b"])
def test_an_addition_says_that_it_made_a_database(run, local, line):
    done = run(line)
    assert done.returncode == 0
    assert done.stderr.endswith(f"Created a new database, SQLite at {local}.\n")


def test_a_write_says_where_on_stderr_once_and_a_read_says_nothing(run, local):
    run("knowledge set a b")
    where = f"Used SQLite at {local}.\n"
    made = run("token create -m cat")
    assert (made.stdout[:3], made.stdout.count("\n"), made.stderr) == ("tl_", 1, where)
    assert run("workspace set default --secrets warn").stderr == where
    assert run("knowledge list").stderr == run("workspace set default").stderr == ""
    failed = run("token revoke a").stderr
    assert (failed[:9], failed.count("\n"), failed.endswith(where)) == ("NOT_FOUND", 1, True)


def test_work_goes_to_the_server_of_a_login_and_a_write_says_so(run, local, login):
    done = run("knowledge set a b --json")
    assert json.loads(done.stdout)["version"] == 1
    assert done.stderr.endswith(f"Used the server at {login}/mcp.\n")
    assert run("knowledge list").stderr == ""
    assert run("redact --scan").returncode == 0
    assert not local.exists()


@pytest.mark.parametrize("line", [*OPERATORS_ADDITIONS, "demo", "token list", "redact -w a --scan"])
def test_no_database_is_started_by_mistake_beside_a_server(run, local, login, line):
    for url in (None, "https://ana:hunter2@think.example/mcp?project=a"):
        done = run(line, url=url)
        assert (done.returncode, done.stdout) == (1, "")
        server = "https://think.example/mcp" if url else login
        assert f"not on the server at {server}, and there is none here" in done.stderr
    assert not local.exists()


def test_a_database_that_is_named_or_exists_is_used_despite_a_login(run, local, login):
    assert run("knowledge set a b", member="ana").returncode == 1
    assert run("token create -m cat", data_dir=local.parent).returncode == 0
    done = run("workspace set default --secrets warn")
    assert done.returncode == 0
    assert done.stderr == f"Working on SQLite at {local}, not on the server at {login}.\n"


def test_a_folder_cannot_choose_where_the_token_goes(run, sqlite_team, tmp_path):
    token, url = sqlite_team.token("ana"), f"{sqlite_team.server.base_url}/mcp"
    (tmp_path / ".env").write_text(f"THOUGHTLINE_URL={url}\n")
    for line in ("sessions", "setup codex"):
        assert "so it was not sent" in run(line, token=token).stderr
    assert run("sessions", token=token, url=url).returncode == 0

    (tmp_path / ".env").write_text(f"THOUGHTLINE_URL={url}\nTHOUGHTLINE_TOKEN={token}\n")
    assert run("sessions").returncode == 0
