"""A commit reaches the disk, and is announced even if its caller gives up meanwhile."""

import asyncio
import contextlib
import time

import pytest
import sqlalchemy as sa

from tests.harness import databases, waiting
from thoughtline.db import tables
from thoughtline.db.database import Mode
from thoughtline.db.feed import Change
from thoughtline.models import now

CHANGE = Change(1, "session", "abandoned")


def write(tx, name="ours"):
    tx.run(tables.workspaces.insert().values(name=name, knowledge_version=0, created_at=now()))
    tx.announce(CHANGE._replace(name=name))


def stored(tx):
    return set(tx.values(sa.select(tables.workspaces.c.name)))


def test_a_cancelled_append_is_still_announced(database):
    url = database.create()

    async def cancel_midway():
        loop, heard = asyncio.get_running_loop(), asyncio.Queue()

        def append(tx):
            loop.call_soon_threadsafe(appending.cancel)
            tx.value(sa.select(1))
            tx.announce(CHANGE)

        async with databases.connect(url) as db:
            db.feed.subscribe(heard.put_nowait)
            appending = asyncio.create_task(db.run(Mode.APPEND, append))
            with pytest.raises(asyncio.CancelledError):
                await appending
            return await asyncio.wait_for(heard.get(), waiting.DEADLINE_SECONDS)

    assert asyncio.run(cancel_midway()) == CHANGE


def test_a_write_that_is_cancelled_as_it_commits_is_announced_if_it_is_stored(database):
    url = database.create()

    async def cancel_each(names):
        loop, heard = asyncio.get_running_loop(), set()

        async def cancel(name, delay):
            def work(tx):
                write(tx, name)
                loop.call_soon_threadsafe(loop.call_later, delay, writing.cancel)

            writing = asyncio.create_task(db.run(Mode.WRITE, work))
            with contextlib.suppress(asyncio.CancelledError):
                await writing

        async with databases.connect(url) as db:
            db.feed.subscribe(lambda change: heard.add(change.name))
            # The cancellations fall before, during and after the commits.
            for at, name in enumerate(names):
                await cancel(name, at**3 / 100_000)
        async with databases.connect(url) as db:
            return heard, await db.run(Mode.READ, stored)

    heard, committed = asyncio.run(cancel_each([f"write {n}" for n in range(20)]))
    assert heard == committed != set()


def test_a_write_that_is_cancelled_earlier_is_neither_stored_nor_announced(database):
    url = database.create()

    async def cancel_midway():
        loop, heard = asyncio.get_running_loop(), []

        def work(tx):
            write(tx)
            loop.call_soon_threadsafe(writing.cancel)
            deadline = time.monotonic() + waiting.DEADLINE_SECONDS
            while not writing.done() and time.monotonic() < deadline:
                tx.value(sa.select(1))

        async with databases.connect(url) as db:
            db.feed.subscribe(heard.append)
            writing = asyncio.create_task(db.run(Mode.WRITE, work))
            with pytest.raises(asyncio.CancelledError):
                await writing
            return heard, await db.run(Mode.WRITE, stored)

    assert asyncio.run(cancel_midway()) == ([], set())


def test_sqlite_syncs_each_commit_through_to_the_disk(tmp_path):
    def settings(tx):
        return [tx.value(sa.text(f"PRAGMA {name}")) for name in ("synchronous", "fullfsync")]

    async def of_the_writer():
        async with databases.connect(f"sqlite:///{tmp_path}/synced.db") as db:
            return await db.run(Mode.WRITE, settings)

    assert asyncio.run(of_the_writer()) == [2, 1]
