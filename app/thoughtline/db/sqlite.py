"""The embedded SQLite file: one writing thread, and a few that read beside it."""

import asyncio
import collections
import contextlib
import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa

from thoughtline.db import announcements
from thoughtline.db.database import Database, Mode
from thoughtline.db.transaction import Bound, Params, Tx
from thoughtline.errors import InvalidSetting, StorageBusy, StorageError, StorageUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

# The first release with RETURNING.
OLDEST_VERSION = (3, 35)
READERS = 4
LOCK_WAIT_SECONDS = 5
LONG_LOCK_WAIT_SECONDS = 120
CACHE_KIB = 2_000
# A restore inserts random ids, and would otherwise write the same index pages again and again.
LONG_CACHE_KIB = 48_000
APPENDS_PER_COMMIT = 64
# VACUUM holds up every writer, so only a file that takes a fraction of a second gets it unasked.
VACUUMED_BYTES = 32 * 2**20
CHECKPOINT_ATTEMPTS = 25
CHECKPOINT_PAUSE_SECONDS = 0.1

_Append: TypeAlias = tuple[Callable[[Tx], Any], "asyncio.Future[Any]"]


def _driver(connection: sa.Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver


class SqliteTx(Tx):
    """A writer holds the whole file, so there is nothing to lock and nobody to wait for."""

    abandoned: threading.Event | None = None

    def _fetch(self, sql: str, arguments: list[Any]) -> Sequence[Any]:
        try:
            return _driver(self.connection).execute(sql, arguments).fetchall()
        except sqlite3.IntegrityError as error:
            raise sa.exc.IntegrityError(None, None, error) from error

    def _write_together(self, writes: Sequence[Bound]) -> None:
        for write in writes:
            self.compiled_rows(*write)

    def require_lock(self, lock: Bound) -> None:
        pass

    def insert_many(self, table: sa.Table, rows: Sequence[Params]) -> None:
        # Cancelling a task does not stop its thread, which would go on with a long load.
        if self.abandoned and self.abandoned.is_set():
            raise asyncio.CancelledError
        if rows:
            names = ", ".join(f'"{name}"' for name in rows[0])
            marks = ", ".join("?" for _ in rows[0])
            insert = f"INSERT INTO {table.name} ({names}) VALUES ({marks})"
            self.connection.exec_driver_sql(insert, self._driver_rows(table, rows))

    def lock(self, name: str) -> None:
        pass

    def lock_tables(self, names: Sequence[str]) -> None:
        pass

    def wait_for_appends(self) -> None:
        pass


class Sqlite(Database):
    storage = "local_plaintext_sqlite"
    has_one_writer = True

    def __init__(self, path: Path, *, long_running: bool) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise InvalidSetting(
                f"this Python has SQLite {sqlite3.sqlite_version}, and the embedded database needs "
                "3.35 or later. Set THOUGHTLINE_DATABASE_URL to Postgres, or install with a Python "
                "that brings its own SQLite: `uv tool install --managed-python .`"
            )
        super().__init__()
        self.name = f"SQLite at {path}"
        self._path = path
        self._lock_wait = LONG_LOCK_WAIT_SECONDS if long_running else LOCK_WAIT_SECONDS
        self._cache_kib = LONG_CACHE_KIB if long_running else CACHE_KIB
        self._engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.NullPool, hide_parameters=True
        )
        self._writer = ThreadPoolExecutor(1, "sqlite-writer")
        self._readers = ThreadPoolExecutor(READERS, "sqlite-reader")
        self._connections: dict[int, sa.Connection] = {}
        self._appends: collections.deque[_Append] = collections.deque()

    @property
    def is_missing(self) -> bool:
        try:
            return not self._path.exists()
        except OSError:  # Connecting says what is wrong.
            return False

    @property
    def is_polling(self) -> bool:
        return True

    def _connect(self) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # An existing file is not touched: closing any handle drops the process's locks on it.
            if not self._path.exists():
                self._path.touch(mode=0o600)
        except OSError as error:
            raise StorageUnavailable(f"cannot open {self.name}: {error.strerror}.") from error
        connection = sqlite3.connect(
            self._path, timeout=self._lock_wait, isolation_level=None, check_same_thread=False
        )
        try:
            _use_write_ahead_log(connection)
            # FULL syncs the log at each commit: a reply then survives a power cut too.
            connection.execute("PRAGMA synchronous = FULL")
            # On macOS a plain fsync leaves the data in the drive's cache. Others ignore this.
            connection.execute("PRAGMA fullfsync = ON")
            connection.execute(f"PRAGMA cache_size = -{self._cache_kib}")
            connection.execute("PRAGMA foreign_keys = ON")
            # Deleted text is overwritten with zeros, as redaction needs. Builds differ in this.
            connection.execute("PRAGMA secure_delete = ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    async def _run(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        loop = asyncio.get_running_loop()
        try:
            if mode is Mode.APPEND:
                done: asyncio.Future[T] = loop.create_future()
                self._appends.append((work, done))
                self._writer.submit(self._commit_appends)
                return await done
            threads = self._writer if mode is Mode.WRITE else self._readers
            abandoned = threading.Event()
            try:
                return await loop.run_in_executor(threads, self._transact, mode, work, abandoned)
            finally:
                abandoned.set()
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            raise self._storage_error(getattr(error, "orig", error)) from error

    def _transact(
        self, mode: Mode, work: Callable[[Tx], T], abandoned: threading.Event | None = None
    ) -> T:
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = self._engine.connect()
        connection = self._connections[thread]
        with connection.begin():
            driver, writing = _driver(connection), mode in (Mode.APPEND, Mode.WRITE)
            if writing:
                # An append's savepoint journal fits in memory. A large deletion's may not.
                driver.execute(f"PRAGMA temp_store = {'MEMORY' if mode is Mode.APPEND else 'FILE'}")
            driver.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            tx = SqliteTx(connection, self.cache)
            tx.abandoned = abandoned
            return work(tx)

    def _commit_appends(self) -> None:
        """Waiting appends share one commit, and so one fsync. Each is answered after it."""
        waiting = range(min(len(self._appends), APPENDS_PER_COMMIT))
        if not (group := [self._appends.popleft() for _ in waiting]):
            return
        try:
            outcomes = self._transact(
                Mode.APPEND, lambda tx: [_in_savepoint(tx, w) for w, _ in group]
            )
        except Exception as error:
            outcomes = [error] * len(group)
        group[0][1].get_loop().call_soon_threadsafe(_answer, group, outcomes)

    def _storage_error(self, error: Exception) -> StorageError:
        name = getattr(error, "sqlite_errorname", type(error).__name__)
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return StorageBusy("another process holds the database. Nothing was stored; retry.")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StorageUnavailable(
                "the database's disk is full or failing. Nothing was stored. Free space and retry."
            )
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_READONLY")):
            return StorageUnavailable(f"cannot use {self.name}: {error}.")
        log.error("a statement failed with %s", name)
        return StorageError(
            f"the database refused the operation ({name}). Nothing was stored. "
            "An operator can look for the cause with `thoughtline doctor`."
        )

    async def erase_traces(self, *, thoroughly: bool = False) -> list[str]:
        await announcements.erase(self)
        is_vacuumed = await self._maintain(lambda file: _vacuum(file, thoroughly))
        for _ in range(CHECKPOINT_ATTEMPTS):
            if await self._maintain(_empty_log):
                return [] if is_vacuumed else [_NOT_VACUUMED]
            await asyncio.sleep(CHECKPOINT_PAUSE_SECONDS)
        return [_LOG_IN_USE]

    async def _maintain(self, work: Callable[[sqlite3.Connection], bool]) -> bool:
        """Runs `work` outside any transaction. False if it could not be done now."""

        def run() -> bool:
            try:
                with contextlib.closing(self._connect()) as connection:
                    return work(connection)
            except sqlite3.OperationalError:
                return False

        return await asyncio.get_running_loop().run_in_executor(self._writer, run)

    async def _broadcast(self, payload: str) -> None:
        await announcements.add(self, payload)

    async def _listen_forever(self) -> None:
        await announcements.poll_forever(self)

    async def _disconnect(self) -> None:
        for threads in (self._readers, self._writer):
            await asyncio.to_thread(threads.shutdown)
        while self._connections:
            self._connections.popitem()[1].close()


def _in_savepoint(shared: Tx, work: Callable[[Tx], T]) -> T | Exception:
    """Run `work` so that its failure undoes nothing else in the transaction."""
    driver = _driver(shared.connection)
    driver.execute("SAVEPOINT alone")
    try:
        outcome: T | Exception = work(SqliteTx(shared.connection, shared.cache))
    except Exception as error:
        # A full disk ends the whole transaction.
        if not driver.in_transaction:
            raise
        driver.execute("ROLLBACK TO alone")
        outcome = error
    driver.execute("RELEASE alone")
    return outcome


def _answer(group: list[_Append], outcomes: list[Any]) -> None:
    for (_, done), outcome in zip(group, outcomes, strict=True):
        if not done.cancelled():
            (done.set_exception if isinstance(outcome, Exception) else done.set_result)(outcome)


_REMEDY = "An operator can clear that with `thoughtline redact --vacuum`, while writers wait."
_NOT_VACUUMED = f"Unused space in the SQLite file may still hold a stray copy. {_REMEDY}"
_LOG_IN_USE = f"A long read keeps the old text in the SQLite file or its log for now. {_REMEDY}"


def _vacuum(connection: sqlite3.Connection, at_any_size: bool) -> bool:
    """`secure_delete` misses what was deleted without it, and some rows that have been moved."""
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    if is_due := at_any_size or connection.execute(size).fetchone()[0] <= VACUUMED_BYTES:
        connection.execute("VACUUM")
    return bool(is_due)


def _empty_log(connection: sqlite3.Connection) -> bool:
    # Only the second checkpoint holds up writers, so it has little to copy, and does not wait long.
    connection.execute("PRAGMA busy_timeout = 100")
    connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
    is_blocked, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_blocked


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # Switching a new file ignores the busy timeout, so processes that start together take turns.
    for _ in range(100):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            time.sleep(0.05)
    connection.execute("PRAGMA journal_mode = WAL")
