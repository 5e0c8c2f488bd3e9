"""A database with few privileges, few connections, or other applications in it."""

import asyncio
import secrets
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

from tests.faults.writers import Writers
from tests.harness import databases, raw, waiting
from thoughtline.db import Change, engine, writes
from thoughtline.db.feed import EVERYTHING
from thoughtline.settings import Settings


def new_role(url, options=""):
    """A role with no privileges, and its URL for the same database."""
    name, parts = f"role_{secrets.token_hex(4)}", urlsplit(url)
    databases.query(url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret' {options}")
    return name, parts._replace(netloc=f"{name}:secret@{parts.netloc.rpartition('@')[2]}").geturl()


def follow_advice(url, message):
    for statement in message.split("`")[1].split(";"):
        databases.query(url, statement)


def opened(url):
    return engine.create(Settings(database_url=url, _env_file=None))


@pytest.mark.parametrize("revoked", ["CREATE", "ALL"])
def test_a_role_that_may_not_create_tables_is_told_what_to_grant(postgres, command, revoked):
    owner = postgres.create()
    databases.query(owner, f"REVOKE {revoked} ON SCHEMA public FROM PUBLIC")
    _, url = new_role(owner)
    doctor = command("doctor", database_url=url)
    assert (doctor.returncode, "may not create tables" in doctor.stdout) == (1, True)
    follow_advice(owner, command("migrate", database_url=url).stderr)
    assert command("migrate", database_url=url).returncode == 0


def test_a_role_that_may_not_use_its_schema_is_told_what_to_grant(postgres, command):
    owner = postgres.create()
    databases.query(owner, "CREATE SCHEMA work")
    url = new_role(owner)[1] + "?schema=work"
    follow_advice(owner, command("migrate", database_url=url).stderr)
    assert command("migrate", database_url=url).returncode == 0


def test_one_role_may_migrate_and_another_serve(postgres, command):
    owner = postgres.create()
    command("migrate", database_url=owner)
    role, url = new_role(owner)
    assert "role lacks a privilege" in command("workspace", "list", database_url=url).stderr
    doctor = command("doctor", database_url=url)
    assert doctor.returncode == 1
    follow_advice(owner, doctor.stdout)
    assert command("doctor", database_url=url).returncode == 0
    assert command("token", "create", "--member", "ana", database_url=url).returncode == 0

    databases.query(owner, f"REVOKE DELETE ON steps FROM {role}")
    assert "lacks privileges on steps." in command("doctor", database_url=url).stdout
    databases.query(owner, "UPDATE alembic_version SET version_num = '0001'")
    assert "Run `thoughtline migrate` as" in command("migrate", database_url=url).stderr


def test_doctor_notices_a_read_only_database(postgres, command):
    url = postgres.create() + "?default_transaction_read_only=on"
    assert "FAIL  database  the database is read-only" in command("doctor", database_url=url).stdout


def test_doctor_notices_an_encoding_that_lacks_characters(postgres, command):
    url = postgres.create("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    assert command("doctor", database_url=url).stdout.count("encoding is LATIN1") == 1


@pytest.mark.parametrize(
    "theirs",
    [
        "alembic_version AS SELECT 'ae1027a6acf' AS version_num",
        "alembic_version AS SELECT '0003' AS version_num",
        "alembic_version (version_num TEXT)",
        "sessions (cookie TEXT)",
    ],
)
def test_another_applications_tables_are_left_alone(database, command, theirs):
    url = database.create()

    async def on_it(work):
        db = opened(url)
        try:
            return await writes(work)(db)
        finally:
            await db.close()

    asyncio.run(on_it(lambda tx: tx.run(sa.text(f"CREATE TABLE {theirs}"))))
    assert "another application's tables" in command("migrate", database_url=url).stderr
    assert command("doctor", database_url=url).returncode == 1
    left = asyncio.run(on_it(lambda tx: sa.inspect(tx.connection).get_table_names()))
    assert left == theirs.split()[:1]


def test_another_applications_view_is_not_taken_for_a_table_of_ours(postgres, command):
    url = postgres.create()
    databases.query(url, "CREATE VIEW sessions AS SELECT 1")
    assert "another application's tables: sessions" in command("doctor", database_url=url).stdout


def test_a_schema_keeps_thoughtline_apart_from_its_neighbours(postgres, command):
    url = postgres.create()
    databases.query(url, "CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num")
    urls = [f"{url}?schema={name}" for name in ("Team%20%22A%22", "b")]
    for each in urls:
        follow_advice(url, command("migrate", database_url=each).stderr)
        assert command("workspace", "create", "team", database_url=each).returncode == 0
    assert command("doctor", database_url=urls[0]).returncode == 0
    assert databases.query(url, "SELECT * FROM alembic_version")[0][0] == "theirs"

    async def first_heard():
        ours, theirs = map(opened, urls)
        heard = asyncio.Queue()
        ours.feed.subscribe(heard.put_nowait)
        async with ours.following_changes(), asyncio.timeout(waiting.DEADLINE_SECONDS):
            assert await heard.get() == EVERYTHING
            await theirs.feed.send_probe([Change(1, "knowledge", "theirs")])
            await ours.feed.send_probe([Change(1, "knowledge", "ours")])
            change = await heard.get()
        await asyncio.gather(ours.close(), theirs.close())
        return change.name

    assert asyncio.run(first_heard()) == "ours"


@pytest.fixture
def limited(postgres):
    """`limited(4)` is the owner's URL for a new database, and that of a role with such a limit."""

    def create(connections):
        owner = postgres.create()
        role, url = new_role(owner, f"CONNECTION LIMIT {connections}")
        databases.query(owner, f"GRANT CREATE ON SCHEMA public TO {role}")
        return owner, url

    return create


@pytest.mark.slow
def test_calls_wait_for_a_connection_under_a_limit_and_leave_room_for_a_command(
    limited, start_server
):
    owner, url = limited(4)
    server = start_server(url)
    server.database_url = owner
    with Writers(server.team()) as writers:
        writers.carry_on()
        assert server.cli("workspace", "list", database_url=url).returncode == 0
    assert not writers.failures
    assert "too many connections for role" in server.log


@pytest.mark.slow
def test_a_replica_that_starts_late_gets_connections_from_a_busy_one(limited, start_server):
    owner, url = limited(5)
    first = start_server(url)
    first.database_url = owner
    team = first.team()
    with Writers(team) as writers:
        second = start_server(url)
        token = first.team().token("ana")
        waiting.until(lambda: "sessionId" in raw.post(second, token, raw.think()).text)
    assert not writers.failures


@pytest.mark.slow
def test_a_command_that_gets_no_connection_says_why(limited, command):
    _, url = limited(0)
    assert "allows no more connections" in command("migrate", database_url=url).stderr
