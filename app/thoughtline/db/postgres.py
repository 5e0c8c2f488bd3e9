"""Postgres, through asyncpg."""

import asyncio
import contextlib
import functools
import hashlib
import logging
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import await_, greenlet_spawn

from thoughtline.db.database import Database, Mode
from thoughtline.db.feed import EVERYTHING
from thoughtline.db.transaction import Bound, LostRace, Params, Tx
from thoughtline.errors import InvalidSetting, StorageBusy, StorageError, StorageUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")
Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

CHANNEL = "thoughtline"
CONNECT_SECONDS = 3
POOL_WAIT_SECONDS = 5
STATEMENT_SECONDS = 30
PING_EVERY_SECONDS = 1
PING_SECONDS = 2

# Hosted databases put these in their URLs for libpq. asyncpg would send them to the server.
LIBPQ_ONLY = {"channel_binding", "connect_timeout", "gssencmode"}

ISOLATION = {Mode.SNAPSHOT: "REPEATABLE READ", Mode.WRITE: "READ COMMITTED"}
DRIVER_ERRORS = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)
# SQLSTATE prefixes: a broken connection or a shutdown; a deadlock, a lock timeout or a cancel.
GONE_STATES = ("08", "57P")
BUSY_STATES = ("40", "55P03", "57014")


class PostgresTx(Tx):
    is_transaction = False

    def _fetch(self, sql: str, arguments: list[Any]) -> Sequence[Any]:
        if self.is_transaction:
            # SQLAlchemy sends BEGIN with its first statement, so it has to see them all.
            result = self.connection.exec_driver_sql(sql, tuple(arguments))
            return result.all() if result.returns_rows else []
        driver: Any = self.connection.connection.driver_connection
        if driver.is_closed():
            # Then the pool's other connections are likely dead too, which SQLAlchemy sees to.
            self.value(sa.select(1))
        try:
            return await_(driver.fetch(sql, *arguments))  # type: ignore[no-any-return]
        except asyncpg.IntegrityConstraintViolationError as error:
            raise sa.exc.IntegrityError(None, None, error) from error
        except BaseException as error:
            # After a cancellation or a timeout the statement may still be running.
            if driver.is_closed() or not isinstance(error, asyncpg.PostgresError):
                self.connection.invalidate()
            raise

    def _write_together(self, writes: Sequence[Bound]) -> None:
        statement = _as_one_statement(tuple(write.statement for write in writes))
        params = {name: value for write in writes for name, value in write.params.items()}
        self.repeatable = False
        self.quick_rows(statement, params)

    def aside(self, work: Callable[[], T]) -> T:
        return await_(asyncio.to_thread(work))

    def hold(self, lock: Bound) -> None:
        if not self.contended:
            raise LostRace(lock)
        self.rows(*lock)

    def insert_many(self, table: sa.Table, rows: Sequence[Params]) -> None:
        if not rows:
            return
        # SQLAlchemy sends BEGIN with its first statement, and COPY goes around it.
        self.value(sa.select(1))
        driver: Any = self.connection.connection.driver_connection
        records = self._driver_rows(table, rows)
        try:
            await_(driver.copy_records_to_table(table.name, records=records, columns=list(rows[0])))
        except asyncpg.IntegrityConstraintViolationError as error:
            raise sa.exc.IntegrityError(None, None, error) from error

    def lock(self, name: str, *, wait: bool = True) -> bool:
        digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
        key = sa.literal(int.from_bytes(digest, signed=True), sa.BigInteger)
        if not wait:
            return bool(self.value(sa.select(sa.func.pg_try_advisory_xact_lock(key))))
        self.value(sa.select(sa.func.pg_advisory_xact_lock(key)))
        return True

    def await_writers(self) -> None:
        began = self.value(sa.select(sa.func.clock_timestamp()))
        for _ in range(25):
            if not self.value(_APPENDS_UNDER_WAY, {"began": began}):
                return
            await_(asyncio.sleep(0.002))


_APPENDS_UNDER_WAY = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    " AND xact_start < :began AND query LIKE 'WITH write_0 %'"
)


@functools.cache
def _as_one_statement(statements: tuple[Any, ...]) -> sa.Executable:
    """Postgres runs the main statement before its CTEs, so the first write takes the first lock."""
    first, *rest = statements
    combined: sa.Executable = first.add_cte(*(s.cte(f"write_{i}") for i, s in enumerate(rest)))
    return combined


class Postgres(Database):
    storage = "shared_plaintext_postgres"

    def __init__(self, url: str, *, pool_size: int, patient: bool) -> None:
        super().__init__()
        self._dsn, self.name = _parse(url)
        self._statement_seconds = None if patient else STATEMENT_SECONDS
        self._working: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._has_connected = self._is_silent = False
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect_for_work,
            isolation_level="AUTOCOMMIT",
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=POOL_WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    async def _connect(self) -> Connection:
        try:
            connection = await asyncpg.connect(
                self._dsn,
                timeout=CONNECT_SECONDS,
                command_timeout=self._statement_seconds,
                server_settings={"application_name": "thoughtline"},
            )
        except asyncpg.ClientConfigurationError as error:
            raise InvalidSetting(f"THOUGHTLINE_DATABASE_URL is not usable: {error}") from error
        except DRIVER_ERRORS as error:
            # At the start the operator is reading. Later it is callers, who need no address.
            cause = f"{self.name}: {str(error) or 'no answer'}"
            shown = "the database" if self._has_connected else cause
            raise _unavailable(f"cannot connect to {shown}") from error
        self._has_connected = True
        return connection

    async def _connect_for_work(self) -> Connection:
        if self._is_silent:
            raise _unavailable("the database is not answering")
        connection = await self._connect()
        self._working.add(connection)
        return connection

    async def _run(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        with _as_storage_errors():
            return await greenlet_spawn(self._run_reconnecting, mode, work)

    def _run_reconnecting(self, mode: Mode, work: Callable[[Tx], T], retry: bool = True) -> T:
        with self._engine.sync_engine.connect() as connection:
            tx = PostgresTx(connection, self._cache)
            try:
                return _transact(tx, mode, work)
            except (sa.exc.DBAPIError, *DRIVER_ERRORS) as error:
                # Finding a dead connection this way spares every call a ping.
                is_dead = connection.invalidated and not isinstance(error, TimeoutError)
                if not (retry and is_dead and tx.repeatable):
                    raise
        return self._run_reconnecting(mode, work, retry=False)

    async def _broadcast(self, payload: str) -> None:
        await self._run(Mode.READ, lambda tx: tx.quick_rows(_NOTIFY, {"payload": payload}))

    async def _listen_forever(self) -> None:
        """The listener also notices a database that has gone silent, so that calls need not."""
        was_reachable = True
        while True:
            try:
                connection = await self._connect()
            except StorageError as error:
                if was_reachable:
                    log.warning("cannot connect to %s: %r", self.name, error.__cause__)
                was_reachable, self._is_silent = False, isinstance(error.__cause__, TimeoutError)
                for stuck in list(self._working) if self._is_silent else ():
                    stuck.terminate()
            else:
                was_reachable, self._is_silent = True, False
                with contextlib.suppress(*DRIVER_ERRORS):
                    await self._listen(connection)
            await asyncio.sleep(0.25)

    async def _listen(self, connection: Connection) -> None:
        closed = asyncio.Event()
        try:
            connection.add_termination_listener(lambda _: closed.set())
            async with asyncio.timeout(PING_SECONDS):
                await connection.add_listener(CHANNEL, lambda *event: self.feed.receive(event[-1]))
            self.feed.deliver(EVERYTHING)
            while not closed.is_set():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(closed.wait(), PING_EVERY_SECONDS)
                # A connection that the network dropped looks just like a quiet one.
                await connection.execute("SELECT 1", timeout=PING_SECONDS)
        finally:
            connection.terminate()

    async def _disconnect(self) -> None:
        await self._engine.dispose()


_NOTIFY = sa.select(sa.func.pg_notify(CHANNEL, sa.bindparam("payload", type_=sa.Text)))


def _transact(tx: PostgresTx, mode: Mode, work: Callable[[Tx], T]) -> T:
    if mode not in ISOLATION:
        return work(tx)
    tx.is_transaction = True
    tx.connection.execution_options(isolation_level=ISOLATION[mode])
    with tx.connection.begin():
        result = work(tx)
        tx.repeatable = False
    return result


@contextlib.contextmanager
def _as_storage_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise StorageBusy("every database connection is in use. Retry in a moment.") from error
    except (sa.exc.DBAPIError, ConnectionError, TimeoutError, *DRIVER_ERRORS[1:]) as error:
        state = getattr(getattr(error, "orig", error), "sqlstate", None)
        if not state or state.startswith(GONE_STATES):
            raise _unavailable("the connection to the database was lost") from error
        if state.startswith(BUSY_STATES):
            raise StorageBusy("the database is busy. Nothing was stored; retry.") from error
        # The driver's message can quote stored text, so only the code is passed on.
        log.error("a statement failed with SQLSTATE %s", state)
        raise StorageError(
            f"the database refused the operation (SQLSTATE {state}). Nothing was stored. "
            "An operator can find the cause in its log, or with `thoughtline doctor`."
        ) from error


def _unavailable(cause: str) -> StorageUnavailable:
    return StorageUnavailable(f"{cause}. Retry in a few seconds.")


def _parse(url: str) -> tuple[str, str]:
    """The URL as asyncpg takes it, and a name for it without the password."""
    try:
        parts = urlsplit(url)
        if "," not in parts.netloc:
            _ = parts.port
    except ValueError as error:
        raise InvalidSetting(
            "THOUGHTLINE_DATABASE_URL has a bad host or port. Write it as "
            "postgresql://user:password@host:5432/name, and percent-encode the password."
        ) from error
    query = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] not in LIBPQ_ONLY])
    address = parts.netloc.rpartition("@")[2]
    return f"postgresql://{parts.netloc}{parts.path}?{query}", f"Postgres at {address}{parts.path}"
