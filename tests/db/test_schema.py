"""Replicas are upgraded one at a time, so old code meets new schemas."""

import asyncio

import pytest
from alembic.script import ScriptDirectory

from tests.harness import databases, raw
from thoughtline.db import schema, tables
from thoughtline.db.database import Mode

LATEST = schema.known_revisions()[-1]


def migrated_by_later_code(database, *oldest_code):
    """A database after one further migration for each of `oldest_code`."""
    url = database.create()

    def stamp(tx):
        for revision, oldest in enumerate(oldest_code, 9001):
            row = {"revision": str(revision), "oldest_code": oldest}
            tx.run(tables.schema_compatibility.insert(), row)
        tx.connection.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{revision}'")
        tx.connection.exec_driver_sql("ALTER TABLE sessions ADD COLUMN mood TEXT")

    async def run():
        async with databases.connect(url) as db:
            await db.run(Mode.WRITE, stamp)

    asyncio.run(run())
    return url


def test_a_server_starts_on_a_newer_schema_that_allows_it(database, start_server, command):
    url = migrated_by_later_code(database, "0001", LATEST)
    server = start_server(url)
    assert "sessionId" in raw.post(server, server.first_token, raw.think()).text
    doctor = command("doctor", database_url=url)
    assert (doctor.returncode, "is newer than this Thoughtline" in doctor.stdout) == (0, True)
    assert "at schema 9002" in command("migrate", database_url=url).stdout
    assert "would leave data out" in command("backup", "all.gz", database_url=url).stderr


@pytest.mark.parametrize("oldest_code", [["9001"], ["9001", LATEST], [LATEST, "9001"]])
def test_any_migration_that_needs_newer_code_refuses_it(database, command, oldest_code):
    done = command("migrate", database_url=migrated_by_later_code(database, *oldest_code))
    assert done.stderr.startswith("UNSUPPORTED_SCHEMA")


def test_the_database_records_what_each_migration_states(server):
    scripts = ScriptDirectory(schema.MIGRATIONS).walk_revisions()
    stated = {each.revision: each.module.oldest_code for each in scripts if each.down_revision}
    query = tables.schema_compatibility.select()
    assert server.run(lambda db: db.run(Mode.READ, lambda tx: tx.pairs(query))) == stated
