"""`thoughtline redact` and `knowledge delete --purge`, as they are typed."""

import gzip
import json
import os
import pty
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness import fakes, servers
from tests.tools import calls
from thoughtline.db import sqlite


@pytest.fixture
def secret(command):
    """It is in a knowledge entry of the default workspace."""
    text = fakes.password()
    command("knowledge", "set", "login", f"Use {text}.")
    return text


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.glob("*.db*"))


def test_without_yes_it_shows_where_and_changes_nothing(command, secret):
    refused = command("redact", "--workspace", "default", input=secret)
    assert (refused.returncode, "add --yes" in refused.stderr) == (1, True)
    assert "login, version 1" in refused.stdout
    assert not json.loads(command("redact", "--dry-run", "--json", input=secret).stdout)["changed"]
    assert secret in command("knowledge", "list").stdout

    assert command("redact", "-y", input=f"\ufeff{secret}\r\n").returncode == 0
    assert "Use [redacted]." in command("knowledge", "list").stdout


@pytest.mark.slow
def test_in_a_terminal_it_asks_although_the_text_is_piped(command, secret, tmp_path):
    for answer, status in [(b"\n", 1), (b"y\n", 0)]:
        keyboard, screen = pty.openpty()
        os.write(keyboard, answer)
        ended = subprocess.run(
            [*servers.COMMAND, "redact"],
            input=secret.encode(),
            stdout=screen,
            stderr=screen,
            env=servers.environment(data_dir=tmp_path),
            start_new_session=True,
            # The first terminal that a new session opens becomes its own.
            preexec_fn=lambda screen=screen: os.close(os.open(os.ttyname(screen), os.O_RDWR)),
            timeout=60,
        )
        assert (ended.returncode, b"[y/N]" in os.read(keyboard, 10_000)) == (status, True)
        assert (secret in command("knowledge", "list").stdout) == bool(status)
        os.close(keyboard)
        os.close(screen)


def test_bad_input_is_named(command, secret):
    assert "at least 4" in command("redact", "--yes", input="\n").stderr
    assert "no workspace" in command("redact", "-w", "nowhere", "--yes", input=secret).stderr
    assert "goes with --step" in command("redact", "--whole", "--yes").stderr


def test_scan_goes_through_every_workspace(command):
    for name in ("one", "two"):
        command("workspace", "create", name)
    command("workspace", "set", "two", "--secrets", "warn")
    command("knowledge", "set", "ci", fakes.github_token(), workspace="two")
    lines = command("redact", "--scan").stdout.splitlines()

    assert lines[:2] == ["Workspace one:", "Workspace two:"]
    assert lines[-1].split()[-5:] == ["GitHub", "token", "ci,", "version", "1"]


def test_an_author_redacts_and_purges_on_a_server(command, sqlite_team, solo):
    remote = {"url": f"{sqlite_team.server.base_url}/mcp", "token": solo.token}
    session = calls.create(solo)
    steps = [calls.note(solo, session, "The login is swordfish.") for _ in range(2)]
    solo.call("set_knowledge", key="login", value="swordfish")
    command("redact", "--step", steps[0], "--yes", input="swordfish", **remote)
    command("redact", "--step", steps[1], "--whole", "--yes", **remote)

    assert calls.contents(solo, session) == ["The login is [redacted].", "[redacted]"]
    assert "FORBIDDEN" in command("redact", "--yes", input="swordfish", **remote).stderr
    assert "Purged login" in command("knowledge", "delete", "login", "--purge", **remote).stderr


def test_a_large_file_is_rewritten_only_when_asked(command, secret, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "VACUUMED_BYTES", 0)
    with closing(sqlite3.connect(next(tmp_path.glob("*.db")))) as careless:
        careless.execute("PRAGMA secure_delete = OFF")
        careless.execute("CREATE TABLE old AS SELECT ?", [secret * 5_000])
        careless.execute("DROP TABLE old")
    assert "redact --vacuum" in command("redact", "--yes", input=secret).stderr
    assert secret.encode() in stored(tmp_path)

    assert command("redact", "--vacuum").returncode == 0
    assert secret.encode() not in stored(tmp_path)


def test_a_long_read_is_reported_and_not_waited_for(command, secret, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "CHECKPOINT_ATTEMPTS", 1)
    with closing(sqlite3.connect(next(tmp_path.glob("*.db")))) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM knowledge").fetchall()
        assert "A long read" in command("redact", "--yes", input=secret).stderr


def test_the_copies_that_the_first_release_made_are_reached(command, tmp_path):
    recorded = Path(__file__).parents[1] / "releases/0.1.0/sqlite.db.gz"
    (path := tmp_path / "old.db").write_bytes(gzip.decompress(recorded.read_bytes()))
    settings = {"database_url": f"sqlite:///{path}"}
    workspace = json.loads(command("workspace", "list", "--json", **settings).stdout)[0]["name"]
    serial = str(2**70)

    assert "mask" in command("workspace", "set", workspace, **settings).stdout
    assert "handoff" in command("redact", "-w", workspace, "-y", input=serial, **settings).stdout
    assert serial.encode() not in stored(tmp_path)
    command("knowledge", "delete", "oven", "--purge", workspace=workspace, **settings)
    assert b"fuel" not in stored(tmp_path)
