"""Runs units of work. A unit is a plain function of a `Tx`, written once for both databases.

Its decorator says what it needs, and turns it into a coroutine function of a `Database`:

    @reads
    def title(tx: Tx, caller: Caller, session_id: str) -> str: ...

    await title(db, caller, session_id)

On SQLite a whole unit runs in one hop to a thread. On Postgres it runs on the event loop, in a
greenlet that yields at each statement. A unit may be run again, so it has no other effects.
"""

import asyncio
import contextlib
import functools
import logging
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from enum import Enum, auto
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from thoughtline.db.feed import Feed
from thoughtline.db.transaction import Bound, LostRace, NotReady, Tx
from thoughtline.errors import StorageBusy

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

MAX_RACES = 8
TURNS_PER_WORKSPACE = 2
LONGEST_PAUSE_SECONDS = 0.12


class Mode(Enum):
    READ = auto()
    SNAPSHOT = auto()
    APPEND = auto()
    WRITE = auto()


class Database(ABC):
    name: str
    """The database's address, for messages. It holds no password."""
    storage: str
    """The kind of store, as tool replies name it."""
    has_one_writer = False
    """Whether a long write holds up every other, in any workspace."""
    caveats: Sequence[str] = ()
    """What an operator should know, such as an option of the URL that is not honoured."""

    def __init__(self) -> None:
        self.feed = Feed(self._broadcast)
        self.cache: dict[Any, Any] = {}
        self._turns: weakref.WeakValueDictionary[tuple[str, int], asyncio.Semaphore]
        self._turns = weakref.WeakValueDictionary()
        self._writing: set[asyncio.Task[Any]] = set()

    @property
    def is_missing(self) -> bool:
        """Whether connecting would create it."""
        return False

    async def run(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        if mode is Mode.APPEND:
            return await asyncio.shield(self._started(self._run_until_won(mode, work)))
        if mode is Mode.WRITE:
            return await self._write(work)
        return await self._run_until_won(mode, work)

    def _started(self, write: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A write may commit after its caller is cancelled, and must still be announced."""
        task = asyncio.create_task(write)
        self._writing.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._writing.discard(task)
        if not task.cancelled():
            task.exception()  # Otherwise asyncio logs a refusal that no caller waited for.

    async def _write(self, work: Callable[[Tx], T]) -> T:
        """Cancelling rolls it back, unless it has begun to commit."""
        # The commit and the cancellation may be on two threads. Whichever takes this first wins.
        decision = threading.Lock()

        def up_to_the_commit(tx: Tx) -> T:
            result = work(tx)
            if not decision.acquire(blocking=False):
                raise asyncio.CancelledError
            return result

        task = self._started(self._run_until_won(Mode.WRITE, up_to_the_commit))
        try:
            return await asyncio.shield(task)
        finally:
            if decision.acquire(blocking=False):
                task.cancel()

    async def _run_until_won(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        def attempt(lock: Bound | None, tx: Tx) -> tuple[T, Tx]:
            if lock:
                tx.contended = True
                tx.rows(*lock)
            tx.prepared = prepared
            return work(tx), tx

        lock = None
        prepared: tuple[object, ...] = ()
        for _ in range(MAX_RACES):
            try:
                result, tx = await self._run(mode, functools.partial(attempt, lock))
            except LostRace as race:
                mode, lock = Mode.WRITE, race.lock
            except NotReady as missing:
                await missing.prepare(self)
                prepared += (missing.what,)
            else:
                self.feed.publish(tx.changes)
                return result
        raise StorageBusy("other writers kept getting there first. Nothing was stored; retry.")

    def heavy_call(self, workspace_id: int) -> asyncio.Semaphore:
        """Hold this around heavy work, so that one workspace cannot take every connection."""
        return self.turn("heavy", workspace_id)

    def turn(self, work: str, workspace_id: int) -> asyncio.Semaphore:
        """A workspace's calls queue for a few turns of their own, and so cannot starve another."""
        return self._turns.setdefault((work, workspace_id), asyncio.Semaphore(TURNS_PER_WORKSPACE))

    async def ping(self) -> None:
        await self.run(Mode.READ, lambda tx: tx.value(sa.select(1)))

    @contextlib.asynccontextmanager
    async def following_changes(self) -> AsyncIterator[None]:
        """Send and receive the change feed. Outside this block, changes are sent at `close`."""
        async with in_background(self.feed.send_forever(), self._listen_forever()):
            yield

    async def close(self) -> None:
        await asyncio.gather(*self._writing, return_exceptions=True)
        await self.feed.flush()
        await self._disconnect()

    @property
    @abstractmethod
    def is_polling(self) -> bool:
        """Whether changes are polled for. It is known once the database has answered."""

    @abstractmethod
    async def erase_traces(self, *, thoroughly: bool = False) -> list[str]:
        """Clears deleted text out of the database's own files. Returns what is left to do."""

    @abstractmethod
    async def _run(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        """Run `work` once, and turn the driver's failures into a `StorageError`."""

    @abstractmethod
    async def _broadcast(self, payload: str) -> None: ...

    @abstractmethod
    async def _listen_forever(self) -> None: ...

    @abstractmethod
    async def _disconnect(self) -> None: ...


@contextlib.asynccontextmanager
async def in_background(*jobs: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run endless `jobs` for the length of a block. Unlike a task group, it wraps no error."""
    tasks = [asyncio.create_task(job) for job in jobs]
    for task in tasks:
        task.add_done_callback(_log_failure)
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@contextlib.asynccontextmanager
async def giving_way() -> AsyncIterator[None]:
    """For one write of a long series: afterwards it pauses, so that other writers get their turn.

    SQLite does not queue writers. One that waits polls for the lock, ever less often, and would
    miss a gap that is shorter than both its wait and 0.1 s.
    """
    began = time.monotonic()
    yield
    await asyncio.sleep(min(time.monotonic() - began, LONGEST_PAUSE_SECONDS))


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and task.exception():
        log.error("a background job stopped", exc_info=task.exception())


class _Unit:
    def __init__(self, mode: Mode) -> None:
        self._mode = mode

    def __call__(
        self, work: Callable[Concatenate[Tx, P], T]
    ) -> Callable[Concatenate[Database, P], Coroutine[Any, Any, T]]:
        @functools.wraps(work)
        async def run(db: Database, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await db.run(self._mode, lambda tx: work(tx, *args, **kwargs))

        return run


reads = _Unit(Mode.READ)
"""Statements that need not agree with each other. No round trip goes to BEGIN or COMMIT."""

snapshots = _Unit(Mode.SNAPSHOT)
"""Reads that all see the same snapshot."""

appends = _Unit(Mode.APPEND)
"""Reads, then one `commit_together`. It takes a lock only after losing a race."""

writes = _Unit(Mode.WRITE)
"""A transaction."""
