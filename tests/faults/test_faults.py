"""Faults strike while clients write. `scripts/faults` runs each of them many times."""

import contextlib
import functools
import sys
from datetime import timedelta

import asyncpg
import psutil
import pytest
import sqlalchemy as sa

from tests.faults.writers import Writers
from tests.harness import databases, servers, waiting
from tests.web.visitors import long_archive
from thoughtline.core.writing import erasure
from thoughtline.db import tables
from thoughtline.models import now

pytestmark = pytest.mark.slow


@pytest.fixture
def rounds(request):
    return range(request.config.getoption("fault_rounds"))


@pytest.fixture(params=["postgres", pytest.param("sqlite", marks=pytest.mark.thorough)])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start_server(start_server, default_model):
    """With the model, so that each fault also strikes recall and the making of vectors."""
    return functools.partial(start_server, embedding_model=default_model)


def test_killing_a_worker_or_the_whole_server_loses_nothing(database, start_server, rounds):
    server = start_server(database.create(), workers=2)
    with Writers(server.team()) as writers:
        for _ in rounds:
            # The one that has been there longest is the one with connections.
            min(server.workers(), key=psutil.Process.create_time).kill()
            writers.carry_on()
            server.kill()
            server.start()
            writers.carry_on()
    assert writers.failures["no answer"]


def test_a_prune_that_is_killed_halfway_is_finished_and_spares_the_rest(
    database, start_server, rounds
):
    server = start_server(database.create())
    team, length = server.team(), 4 * erasure.STEPS_AT_ONCE
    sessions, steps = tables.sessions, tables.steps
    team.cli("workspace", "set", team.name, "--prune", "90d")

    def restart_and_await_fewer_steps(session_id, than):
        """A server prunes soon after it starts."""
        server.kill()
        server.start()
        count = sa.select(sa.func.count()).where(steps.c.session_id == session_id)
        waiting.until(lambda: server.sql(count)[0][0] < than, "the prune", seconds=120)

    with Writers(team) as writers:
        for _ in rounds:
            with team.join("importer") as importer:
                old = importer.call("import_session", content=long_archive(length))["session_id"]
            aged = {"updated_at": now() - timedelta(days=100)}
            server.sql(sessions.update().filter_by(id=old).values(aged))
            restart_and_await_fewer_steps(old, than=length)
            restart_and_await_fewer_steps(old, than=1)
            writers.carry_on()


def test_killing_postgres_loses_nothing(start_server, rounds):
    with databases.Postgres(durable=True) as postgres, start_server(postgres.create()) as server:
        with Writers(server.team()) as writers:
            for _ in rounds:
                postgres.kill()
                writers.await_failure("STORAGE_UNAVAILABLE")
                postgres.start()
                writers.carry_on()
        assert set(writers.failures) == {"STORAGE_UNAVAILABLE"}


def test_dropped_database_connections_lose_nothing(postgres, start_server, rounds):
    drop = (
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    server = start_server(postgres.create())
    with server.team() as team, Writers(team) as writers:
        for _ in range(10 * len(rounds)):
            assert databases.query(server.database_url, drop)
            writers.carry_on(2)
    assert "no answer" not in writers.failures


def test_an_exhausted_pool_refuses_calls_until_it_drains(postgres, start_server, rounds):
    server = start_server(postgres.create(), pool_size=2)

    @contextlib.asynccontextmanager
    async def blocking_writes():
        connection = await asyncpg.connect(server.database_url)
        await connection.execute("BEGIN; LOCK TABLE steps IN EXCLUSIVE MODE")
        yield
        await connection.close()

    with Writers(server.team()) as writers:
        for _ in rounds:
            with server.portal.wrap_async_context_manager(blocking_writes()):
                writers.await_failure("STORAGE_BUSY")
                assert server.http.get("/healthz").is_success
            writers.carry_on()
    assert "no answer" not in writers.failures


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process's files")
def test_a_full_disk_refuses_writes_and_still_serves_reads(sqlite, start_server, rounds):
    server = start_server(sqlite.create())
    team, process = server.team(), psutil.Process(server.process.pid)
    reader = team.join("reader", "reader")
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    with Writers(team) as writers:
        for _ in rounds:
            # From here the kernel fails every write of the server's, to its log too.
            process.rlimit(psutil.RLIMIT_FSIZE, (1, usual[1]))
            writers.await_failure("STORAGE_UNAVAILABLE")
            assert reader.call("search_thoughts", query="finding")["thoughts"]
            process.rlimit(psutil.RLIMIT_FSIZE, usual)
            writers.carry_on()
    assert set(writers.failures) == {"STORAGE_UNAVAILABLE"}


def test_replicas_migrate_together_and_then_share_the_writers(database, default_model, rounds):
    for _ in rounds:
        url = database.create()
        with contextlib.ExitStack() as stack:
            idle = [servers.Server(url, embedding_model=default_model) for _ in "abc"]
            replicas = [stack.enter_context(each.start(wait=False)) for each in idle]
            tokens = [replica.wait_until_ready().first_token for replica in replicas]
            assert len(list(filter(None, tokens))) == 1
            with Writers(replicas[0].team(), [replica.port for replica in replicas]) as writers:
                writers.carry_on()
            assert not writers.failures
