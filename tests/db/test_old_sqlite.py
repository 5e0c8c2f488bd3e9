import sqlite3

import pytest


@pytest.mark.parametrize("name", ["doctor", "migrate", "serve", "demo"])
def test_an_old_sqlite_is_refused_with_what_to_do(command, monkeypatch, tmp_path, name):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    done = command(name, port=0)
    said = done.stdout + done.stderr
    assert done.returncode != 0
    assert "SQLite 3.34.1, and the embedded database needs 3.35 or later" in said
    assert "pgbouncer" not in said
    assert list(tmp_path.glob("*.db")) == []
