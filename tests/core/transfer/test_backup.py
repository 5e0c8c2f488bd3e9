import asyncio
import gzip
import hashlib
import json
import re
import subprocess
import threading
from pathlib import Path

import pytest

from tests.formats import files
from tests.formats.files import HANDOFF_NAME, uid
from tests.harness import databases, index_check, servers, waiting
from thoughtline.cli import terminal
from thoughtline.core.accounts import accounts, bars
from thoughtline.core.derived import segments
from thoughtline.core.transfer import backup as rows
from thoughtline.core.upkeep import workspace_deletion
from thoughtline.db import reads, tables, writes
from thoughtline.errors import Conflict, InvalidInput, NotFound, UnsupportedSchema
from thoughtline.formats import backup, importing

RETRIED = {"title": "Retried", "request_id": "once"}


def fill(ana):
    for text in files.every_text_format().values():
        ana.call("import_session", content=text)
    ana.call("sequentialthinking", thought="Live 日本語", thoughtNumber=1, totalThoughts=3)
    for _ in range(2):
        ana.call("create_session", title="Nightly Kafka consumer lags on the orders topic")
    ana.call("set_knowledge", key="database", value={"big": 2**70})
    ana.call("export_session", session_id=uid("uploads"), file_path="kept.json")
    return ana.call("create_session", **RETRIED)["session_id"]


def tables_of(path):
    """Without the numbers that each database gives out for itself."""
    found = {}
    for record in backup.records(path):
        if isinstance(record, rows.Columns):
            heading, table = record, found.setdefault(record.table, [])
            is_numbered = record.table in ("workspaces", "audit", "bars")
            own = {"workspace_id"} | ({"id"} if is_numbered else set())
        # Each server has bars of its own on the whole of it, from other tests.
        elif heading.table != "bars" or record[heading.columns.index("workspace_id")]:
            table.append(
                {k: v for k, v in zip(heading.columns, record, strict=True) if k not in own}
            )
    for token in found["tokens"]:
        del token["last_used_at"]
    return found


def on(url, work):
    async def run():
        async with databases.connect(url) as db:
            return await work(db)

    return asyncio.run(run())


def test_a_workspace_moves_to_the_other_database_with_every_row(
    database, team, rivals, sqlite, postgres, server_on, tmp_path
):
    target = server_on(postgres if database.kind == "sqlite" else sqlite)
    ana, there, back = team.join("ana"), tmp_path / "there.gz", tmp_path / "back.gz"
    retried = fill(ana)
    team.cli("admit", "add", "--group", team.name)
    team.run(lambda db: writes(bars.add)(db, team.operator, *bars.on_name("a@b.example"), "ann"))
    rivals.join("rex").call("create_session", title="Not in this backup")
    team.cli("backup", there, "--workspace", team.name)
    assert json.loads(target.cli("restore", there, "--json").stdout)["workspaces"] == [team.name]

    target.run(lambda db: backup.save(db, back, workspace=team.name))
    assert tables_of(back) == tables_of(there)
    assert [name for name, table in tables_of(there).items() if not table] == []
    assert there.stat().st_mode & 0o077 == 0
    moved = team.connect(ana.token, base_url=target.base_url)
    assert moved.call("create_session", **RETRIED)["session_id"] == retried
    assert moved.call("search_thoughts", query="scanner")["thoughts"][0]["id"] == uid("guess")
    assert moved.call("sequentialthinking_resume", filename=HANDOFF_NAME)["thoughtCount"] == 8


def test_the_index_is_rebuilt_in_parts_with_progress_and_private_words_apart(
    sqlite_team, database, command, monkeypatch
):
    fill(sqlite_team.join("ana"))
    sqlite_team.join("ben", private="true").call("create_session", title="Salary review")
    monkeypatch.setattr(terminal, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(backup, "_BUFFER_BYTES", 1_000)
    source, url = sqlite_team.server.database_url, database.create()

    saved = command("backup", "all.gz", "--workspace", sqlite_team.name, database_url=source)
    assert re.search(r"Wrote \d+ of \d+ rows\.", saved.stderr)
    restored = command("restore", "all.gz", database_url=url)
    assert re.search(r"Verified (\S+) of \1 bytes\.", restored.stderr)
    assert re.search(r"Read (\d+) of \1 lines\.\nRestored", restored.stderr)
    assert on(url, lambda db: index_check.faults(db, 1)) == []
    on(url, lambda db: segments.flush(db, 1))
    holders = tables.search_segments.join(
        tables.search_postings, tables.search_postings.c.segment_id == tables.search_segments.c.id
    ).select()
    found = on(url, reads(lambda tx: tx.rows(holders)))
    assert {row.private_to for row in found if row.term == "salari"} == {"ben"}


def test_a_backup_is_one_moment_while_writes_go_on(team):
    ana = team.join("ana")
    session_id = ana.call("create_session", title="Busy")["session_id"]

    def write_in_between(record):
        if isinstance(record, rows.Columns) and record.table == "steps":
            ana.call("add_step", session_id=session_id, content="Meanwhile")
        seen.append(record)

    seen = []
    on(team.server.database_url, lambda db: rows.snapshot(db, team.name, write_in_between))
    assert ana.call("read_session", session_id=session_id)["version"] == 1
    assert "Meanwhile" not in str(seen)


@pytest.fixture
def two_workspaces(sqlite, tmp_path):
    async def make(db):
        for name in ("gone", "one", "two"):
            caller = await accounts.create_workspace(db, name, "ana")
            await importing.import_file(db, caller, files.mail_queue().handoff())
        await workspace_deletion.delete(db, await accounts.operator(db, "gone", "ana"))
        await backup.save(db, tmp_path / "all.gz")

    on(sqlite.create(), make)
    return tmp_path / "all.gz"


def with_a_step_twice(plain):
    lines = plain.splitlines(keepends=True)[:-1]
    body = b"".join(line * (1 + (b"stale MX" in line)) for line in lines)
    return body + b'{"sha256":"%s"}\n' % hashlib.sha256(body).hexdigest().encode()


def test_a_restore_is_all_or_nothing_and_never_overwrites(database, two_workspaces, tmp_path):
    whole = two_workspaces.read_bytes()
    plain = gzip.decompress(whole)
    faults = [
        (whole[:-20], InvalidInput, "cut off"),
        (plain.rpartition(b'{"sha256"')[0], InvalidInput, "cut off"),
        (plain.replace(b"Password", b"Passport"), InvalidInput, "checksum"),
        (whole[:40] + b"\0" * 40 + whole[80:], InvalidInput, "damaged|not a Thoughtline backup"),
        (files.staged_store().encode(), InvalidInput, "not a Thoughtline backup"),
        (plain.replace(b'"schema":"', b'"schema":"9'), UnsupportedSchema, "newer"),
        (with_a_step_twice(plain), InvalidInput, "do not fit"),
    ]

    async def attempts(db):
        for data, error, message in faults:
            (tmp_path / "bad").write_bytes(data)
            with pytest.raises(error, match=message):
                await backup.load(db, tmp_path / "bad")
        with pytest.raises(NotFound, match='"one", "two"'):
            await backup.load(db, two_workspaces, workspace="three")
        await accounts.create_workspace(db, "two", "ben")
        with pytest.raises(Conflict, match="never overwrites"):
            await backup.load(db, two_workspaces)
        assert [w.name for w in await accounts.list_workspaces(db)] == ["two"]
        await backup.load(db, two_workspaces, workspace="two", rename="copy")
        return {w.name: w.sessions for w in await accounts.list_workspaces(db)}

    assert on(database.create(), attempts) == {"copy": 1, "two": 0}


def test_a_restore_that_is_interrupted_restores_nothing(database, two_workspaces):
    url, is_interrupted = database.create(), threading.Event()

    async def interrupt(db):
        def cancel():
            restoring.cancel()
            loop.call_soon(is_interrupted.set)

        def report(_):
            loop.call_soon_threadsafe(cancel)
            if database.kind == "sqlite":
                assert is_interrupted.wait(waiting.DEADLINE_SECONDS)

        loop = asyncio.get_running_loop()
        restoring = asyncio.create_task(backup.load(db, two_workspaces, report=report))
        with pytest.raises(asyncio.CancelledError):
            await restoring

    on(url, interrupt)
    assert on(url, reads(lambda tx: tx.rows(tables.workspaces.select()))) == []


def test_the_commands_refuse_a_cut_file_and_a_taken_name_in_one_line(two_workspaces):
    cut = two_workspaces.with_name("cut.gz")
    cut.write_bytes(two_workspaces.read_bytes()[:500])
    servers.cli("migrate", data_dir=cut.parent)
    for command, code in (("restore", "INVALID_INPUT"), ("backup", "CONFLICT")):
        done = servers.cli(command, cut, check=False, data_dir=cut.parent)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert done.stderr.startswith(code)
    assert len(cut.read_bytes()) == 500


def test_a_backup_can_be_piped_from_one_database_into_another(sqlite, two_workspaces):
    def run(command, url, data=b""):
        variables = servers.environment(database_url=url)
        arguments = [*servers.COMMAND, command, "-"]
        return subprocess.run(arguments, env=variables, input=data, capture_output=True, check=True)

    url = sqlite.create()
    restored = run("restore", url, two_workspaces.read_bytes())
    assert restored.stderr.startswith(b'Restored "one", "two": 2 sessions')
    assert gzip.decompress(run("backup", url).stdout).count(b"Perhaps a stale MX") == 2


def test_the_wrong_database_does_not_replace_a_good_backup(two_workspaces):
    good = two_workspaces.read_bytes()
    wrong = {"data_dir": two_workspaces.parent / "other", "url": "http://127.0.0.1"}
    servers.cli("migrate", **wrong)
    done = servers.cli("backup", two_workspaces, "--overwrite", check=False, **wrong)
    assert "not on the server" in done.stderr
    assert "NOT_FOUND: the database has no workspace" in done.stderr
    assert two_workspaces.read_bytes() == good


def test_an_unpacked_backup_may_have_been_saved_on_windows(tmp_path):
    packed = Path(__file__).parents[2] / "releases" / "0.1.0" / "backup.gz"
    unpacked = gzip.decompress(packed.read_bytes()).decode()
    (tmp_path / "copy").write_text(unpacked + "\n", "utf-8-sig", newline="\r\n")
    assert list(backup.records(tmp_path / "copy")) == list(backup.records(packed))


def test_every_table_of_stored_work_is_backed_up():
    """A new table belongs either here or in `LEFT_OUT`."""
    assert {table.name for table in rows.kept_tables()} == {
        *("workspaces", "members", "tokens", "audit", "sessions", "steps", "chains"),
        *("retry_keys", "handoffs", "exports", "knowledge", "told", "admission_rules"),
        "bars",
    }
