"""A worker's connections to Postgres.

SQLAlchemy's pool lets a new call overtake waiting ones, and fails a call when Postgres refuses one
more connection. This one serves calls in order, and then makes do with the connections it has.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import sqlalchemy as sa

from thoughtline.db.postgres_connector import NoRoom
from thoughtline.db.postgres_tx import Driver
from thoughtline.errors import StorageBusy

log = logging.getLogger(__name__)

WAIT_SECONDS = 5
IDLE_SECONDS = 60
# After a refusal: how long the pool stays small, or how soon it asks again if it has nothing.
SHRUNK_SECONDS = 10
ASK_AGAIN_SECONDS = 0.25


@dataclass(eq=False, slots=True)
class Held:
    connection: sa.Connection
    driver: Driver
    idle_since: float = 0


class Pool:
    def __init__(self, size: int, connect: Callable[[], Awaitable[Held]]) -> None:
        self._connect = connect
        self._turns = asyncio.Semaphore(size)
        self._open: set[Held] = set()
        self._idle: list[Held] = []
        self._shrunk_size, self._shrunk_until = size, 0.0

    async def take(self) -> Held:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + WAIT_SECONDS
        while True:
            await self._wait_for_turn(deadline)
            try:
                if held := self._reused() or await self._opened():
                    return held
            except BaseException:
                self._turns.release()
                raise
            # Hold back this permit until we may reconnect.
            rest = self._shrunk_until - time.monotonic() if self._open else ASK_AGAIN_SECONDS
            loop.call_later(rest, self._turns.release)

    def give_back(self, held: Held) -> None:
        is_surplus = len(self._open) > self._shrunk_size and self._is_shrunk()
        if is_surplus or held.driver.is_closed() or held.driver.is_in_transaction():
            self._close(held)
        else:
            held.idle_since = time.monotonic()
            self._idle.append(held)
        self._turns.release()

    def shrink(self, refusal: NoRoom) -> None:
        """One connection is given up, so that a replica or a command that has none can get one."""
        if self._is_shrunk():
            return
        self._shrunk_size = max(1, len(self._open) - 1)
        self._shrunk_until = time.monotonic() + SHRUNK_SECONDS
        log.warning(
            "Postgres refused a connection: %s. Calls wait for those that this process has. "
            "Raise the limit, or lower THOUGHTLINE_POOL_SIZE.",
            refusal.__cause__,
        )

    def close_unused(self) -> None:
        """Leaves other processes what an earlier burst took."""
        while len(self._idle) > 1 and self._idle[0].idle_since < time.monotonic() - IDLE_SECONDS:
            self._close(self._idle.pop(0))

    def terminate(self) -> None:
        """Closes every connection, which fails the calls in flight."""
        while self._idle:
            self._close(self._idle.pop())
        for held in self._open:
            held.driver.terminate()

    async def _wait_for_turn(self, deadline: float) -> None:
        try:
            async with asyncio.timeout_at(deadline):
                await self._turns.acquire()
        except TimeoutError:
            if self._is_shrunk():
                raise NoRoom from None
            raise StorageBusy("every database connection is in use. Retry in a moment.") from None

    def _reused(self) -> Held | None:
        while self._idle:
            if not (held := self._idle.pop()).driver.is_closed():
                return held
            self._close(held)
        return None

    async def _opened(self) -> Held | None:
        if len(self._open) >= self._shrunk_size and self._is_shrunk():
            return None
        try:
            self._open.add(held := await self._connect())
        except NoRoom as error:
            self.shrink(error)
            return None
        return held

    def _is_shrunk(self) -> bool:
        return time.monotonic() < self._shrunk_until

    def _close(self, held: Held) -> None:
        self._open.remove(held)
        held.driver.terminate()
        held.connection.invalidate()
        held.connection.close()
