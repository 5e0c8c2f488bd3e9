"""Postgres connections, kept whole between calls.

SQLAlchemy's own pool wraps and unwraps one for each use, which costs as much as a statement.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias, TypeVar

import asyncpg
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import greenlet_spawn

from thoughtline.errors import StorageBusy

T = TypeVar("T")
Driver: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

WAIT_SECONDS = 5


class Lent(NamedTuple):
    connection: sa.Connection
    driver: Driver
    """The same connection, for what SQLAlchemy would only slow down."""


class Pool:
    def __init__(self, connect: Callable[[], Awaitable[Driver]], size: int) -> None:
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=connect,
            isolation_level="AUTOCOMMIT",
            poolclass=sa.NullPool,
            hide_parameters=True,
        ).sync_engine
        self._room = asyncio.Semaphore(size)
        self._open: set[Lent] = set()
        self._idle: list[Lent] = []

    async def run(self, work: Callable[[Lent], T]) -> T:
        """`work` runs in a greenlet, which yields to the event loop at each statement."""
        await (self._await_room() if self._room.locked() else self._room.acquire())
        try:
            return await greenlet_spawn(self._lend, work)
        finally:
            self._room.release()

    def cut_off(self) -> None:
        """Fail whatever is waiting for an answer."""
        for lent in self._open:
            lent.driver.terminate()

    async def close(self) -> None:
        while self._idle:
            self._open.remove(lent := self._idle.pop())
            await greenlet_spawn(lent.connection.close)
        self.cut_off()

    async def _await_room(self) -> None:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._room.acquire()
        except TimeoutError:
            raise StorageBusy("every database connection is in use. Retry in a moment.") from None

    def _lend(self, work: Callable[[Lent], T]) -> T:
        lent = self._take()
        try:
            return work(lent)
        except (TimeoutError, asyncio.CancelledError):
            # Its statement may still be running.
            lent.driver.terminate()
            raise
        finally:
            if lent.driver.is_closed() or lent.driver.is_in_transaction():
                self._discard(lent)
            else:
                self._idle.append(lent)

    def _take(self) -> Lent:
        while self._idle:
            if not (lent := self._idle.pop()).driver.is_closed():
                return lent
            self._discard(lent)
        connection = self._engine.connect()
        driver = connection.connection.driver_connection
        assert isinstance(driver, asyncpg.Connection)
        self._open.add(lent := Lent(connection, driver))
        return lent

    def _discard(self, lent: Lent) -> None:
        self._open.remove(lent)
        lent.driver.terminate()
        lent.connection.invalidate()
        lent.connection.close()
