"""Postgres, through asyncpg."""

import asyncio
import contextlib
import hashlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.util import await_, greenlet_spawn

from thoughtline.db import announcements, postgres_url, tables
from thoughtline.db.database import Database, Mode, in_background
from thoughtline.db.feed import EVERYTHING
from thoughtline.db.postgres_connector import DRIVER_ERRORS, Connector, NoRoom, unavailable
from thoughtline.db.postgres_pool import Held, Pool
from thoughtline.db.postgres_tx import Driver, PostgresTx
from thoughtline.db.transaction import Tx
from thoughtline.errors import StorageBusy, StorageError

log = logging.getLogger(__name__)

T = TypeVar("T")

CHANNEL = "thoughtline"
STATEMENT_SECONDS = 30
PING_EVERY_SECONDS = 1
PING_SECONDS = 2

ISOLATION: dict[Mode, Any] = {Mode.SNAPSHOT: "repeatable_read", Mode.WRITE: "read_committed"}
# SQLSTATE prefixes: a broken connection or a shutdown; a deadlock, a lock timeout or a cancel.
GONE_STATES = ("08", "57P")
BUSY_STATES = ("40", "55P03", "57014")
# The failures that only an operator can mend.
SET_UP_FAULTS = {
    "25006": "it is read-only",
    "26000": "a pooler lost a prepared statement, so its URL needs pgbouncer=true",
    "42P05": "a pooler mixed up prepared statements, so its URL needs pgbouncer=true",
    "42501": "Thoughtline's role lacks a privilege",
    "53100": "its disk is full",
}


class _DeadConnection(ConnectionError):
    """The connection broke before any commit. Retrying then saves a ping before every call."""


class Postgres(Database):
    storage = "shared_plaintext_postgres"

    def __init__(self, url: str, *, pool_size: int, long_running: bool) -> None:
        super().__init__()
        address = postgres_url.parse(url)
        self.name, self.caveats = address.name, address.caveats
        self._channel = _channel(address.schema)
        self._connector = Connector(address, None if long_running else STATEMENT_SECONDS)
        self._pool = Pool(min(pool_size, address.most_connections or pool_size), self._hold)
        self._is_silent = False
        self._engine = sa.create_engine(
            "postgresql+asyncpg://",
            creator=self._adapted_connection,
            isolation_level="AUTOCOMMIT",
            poolclass=sa.NullPool,
            hide_parameters=True,
        )

    @property
    def is_polling(self) -> bool:
        return bool(self._connector.has_pooler)

    def _adapted_connection(self) -> Any:
        if self._is_silent:
            raise unavailable("the database is not answering")
        driver = await_(self._connector.connect())
        return self._engine.dialect.loaded_dbapi.connect(
            async_creator_fn=lambda: asyncio.sleep(0, driver),
            prepared_statement_cache_size=0 if self._connector.has_pooler else 100,
        )

    async def _hold(self) -> Held:
        connection = await greenlet_spawn(self._engine.connect)
        driver: Any = connection.connection.driver_connection
        return Held(connection, driver)

    async def _run(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        try:
            try:
                return await self._attempt(mode, work)
            except _DeadConnection:
                return await self._attempt(mode, work)
        except (sa.exc.DBAPIError, ConnectionError, TimeoutError, *DRIVER_ERRORS[1:]) as error:
            raise _as_storage_error(error) from error

    async def _attempt(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        held = await self._pool.take()
        try:
            tx = PostgresTx(held.connection, self.cache)
            if mode in ISOLATION:
                return await greenlet_spawn(_transact, tx, mode, work)
            return await greenlet_spawn(work, tx)
        except (TimeoutError, asyncio.CancelledError):
            # The statement may still be running, so the connection cannot be used again.
            held.driver.terminate()
            raise
        except (sa.exc.DBAPIError, *DRIVER_ERRORS) as error:
            if held.driver.is_closed() and tx.repeatable:
                raise _DeadConnection from error
            raise
        finally:
            self._pool.give_back(held)

    async def erase_traces(self, *, thoroughly: bool = False) -> list[str]:
        await announcements.erase(self)
        if thoroughly:
            return ["Only SQLite's file is rewritten. On Postgres, run VACUUM FULL as its owner."]
        return []

    async def _broadcast(self, payload: str) -> None:
        """Some processes may listen while others poll, so both kinds are told."""
        sent = {"channel": self._channel, "payload": payload}
        ((_, is_polled),) = await self._run(Mode.READ, lambda tx: tx.compiled_rows(_NOTIFY, sent))
        if is_polled:
            await announcements.add(self, payload)

    async def _listen_forever(self) -> None:
        """Receives changes, and fails the calls in flight if the database stops answering."""
        was_reachable = True
        async with in_background(self._poll_behind_a_pooler()):
            while True:
                try:
                    connection = await self._connector.connect()
                except NoRoom as error:
                    self._is_silent = False
                    self._pool.shrink(error)
                    await asyncio.sleep(PING_EVERY_SECONDS)
                except StorageError as error:
                    if was_reachable:
                        log.warning("cannot connect to %s: %r", self.name, error.__cause__)
                    was_reachable = False
                    self._is_silent = isinstance(error.__cause__, TimeoutError)
                    if self._is_silent:
                        self._pool.terminate()
                else:
                    was_reachable, self._is_silent = True, False
                    with contextlib.suppress(*DRIVER_ERRORS):
                        await self._listen(connection)
                await asyncio.sleep(0.25)

    async def _poll_behind_a_pooler(self) -> None:
        """A pooler in transaction mode passes no notification on."""
        await self._connector.has_connected.wait()
        if self.is_polling:
            await announcements.poll_forever(self)

    async def _listen(self, connection: Driver) -> None:
        closed = asyncio.Event()
        try:
            connection.add_termination_listener(lambda _: closed.set())
            if not self.is_polling:
                async with asyncio.timeout(PING_SECONDS):
                    await connection.add_listener(
                        self._channel, lambda *event: self.feed.receive(str(event[-1]))
                    )
                self.feed.deliver(EVERYTHING)
            while not closed.is_set():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(closed.wait(), PING_EVERY_SECONDS)
                # A connection that the network dropped looks just like a quiet one.
                await connection.execute("SELECT 1", timeout=PING_SECONDS)
                self._pool.close_unused()
        finally:
            connection.terminate()

    async def _disconnect(self) -> None:
        self._pool.terminate()


_NOTIFY = sa.select(
    sa.func.pg_notify(
        sa.bindparam("channel", type_=sa.Text), sa.bindparam("payload", type_=sa.Text)
    ),
    sa.exists(tables.announcements.select()),
)


def _channel(schema: str | None) -> str:
    """A channel spans the database, which may hold another Thoughtline in another schema."""
    if schema in (None, "public"):
        return CHANNEL
    return f"{CHANNEL}_{hashlib.blake2b(str(schema).encode(), digest_size=8).hexdigest()}"


def _transact(tx: PostgresTx, mode: Mode, work: Callable[[Tx], T]) -> T:
    transaction = tx.driver.transaction(isolation=ISOLATION[mode])
    await_(transaction.start())
    try:
        result = work(tx)
    except Exception as error:
        if not (tx.driver.is_closed() or isinstance(error, TimeoutError)):
            await_(transaction.rollback())
        raise
    tx.repeatable = False
    await_(transaction.commit())
    return result


def _as_storage_error(error: Exception) -> StorageError:
    state = getattr(getattr(error, "orig", error), "sqlstate", None)
    if not state or state.startswith(GONE_STATES):
        return unavailable("the connection to the database was lost")
    if state.startswith(BUSY_STATES):
        return StorageBusy("the database is busy. Nothing was stored; retry.")
    # The driver's message can quote stored text, so only the code is passed on.
    cause = f"SQLSTATE {state}" + (f": {SET_UP_FAULTS[state]}" if state in SET_UP_FAULTS else "")
    log.error("a statement failed with %s", cause)
    return StorageError(
        f"the database refused the operation ({cause}). Nothing was stored. "
        "An operator can find the cause in its log, or with `thoughtline doctor`."
    )
