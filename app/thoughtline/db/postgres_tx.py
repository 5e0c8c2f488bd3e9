"""A unit of work on Postgres."""

import asyncio
import functools
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import asyncpg
import sqlalchemy as sa
from sqlalchemy.util import await_

from thoughtline.db.transaction import Bound, LostRace, Params, Tx
from thoughtline.errors import StorageBusy

T = TypeVar("T")
Driver: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

TABLE_LOCK_ATTEMPTS = 120
# The SQLSTATEs of a lock timeout and of a deadlock.
_NOT_LOCKED = ("55P03", "40P01")


class PostgresTx(Tx):
    def __init__(self, connection: sa.Connection, cache: dict[Any, Any]) -> None:
        super().__init__(connection, cache)
        driver = connection.connection.driver_connection
        assert isinstance(driver, asyncpg.Connection)
        self.driver: Driver = driver

    def _fetch(self, sql: str, arguments: list[Any]) -> Sequence[Any]:
        return _checked(self.driver.fetch(sql, *arguments))

    def _write_together(self, writes: Sequence[Bound]) -> None:
        statement = _as_one_statement(tuple(write.statement for write in writes))
        params = {name: value for write in writes for name, value in write.params.items()}
        self.repeatable = False
        self.compiled_rows(statement, params)

    def in_thread(self, work: Callable[[], T]) -> T:
        return await_(asyncio.to_thread(work))

    def require_lock(self, lock: Bound) -> None:
        if not self.contended:
            raise LostRace(lock)
        self.rows(*lock)

    def insert_many(self, table: sa.Table, rows: Sequence[Params]) -> None:
        if rows:
            records, names = self._driver_rows(table, rows), list(rows[0])
            _checked(self.driver.copy_records_to_table(table.name, records=records, columns=names))

    def lock(self, name: str) -> None:
        digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
        key = sa.literal(int.from_bytes(digest, signed=True), sa.BigInteger)
        self.value(sa.select(sa.func.pg_advisory_xact_lock(key)))

    def lock_tables(self, names: Sequence[str]) -> None:
        """It lets go and tries again sooner than Postgres would end one side of a deadlock."""
        listed = ", ".join(map(self.connection.dialect.identifier_preparer.quote, names))
        # Autovacuum gives way only to a lock that waits for longer than `deadlock_timeout`.
        # This weaker lock can wait that long, because it holds up no reader or writer.
        self.run(sa.text("SET LOCAL lock_timeout = '60s'"))
        self.run(sa.text(f"LOCK TABLE {listed} IN SHARE UPDATE EXCLUSIVE MODE"))
        for _ in range(TABLE_LOCK_ATTEMPTS):
            try:
                with self.connection.begin_nested():
                    self.run(sa.text("SET LOCAL lock_timeout = '200ms'"))
                    self.run(sa.text(f"LOCK TABLE {listed}"))
                    self.run(sa.text("SET LOCAL lock_timeout = DEFAULT"))
                return
            except sa.exc.DBAPIError as error:
                if getattr(error.orig, "sqlstate", None) not in _NOT_LOCKED:
                    raise
            await_(asyncio.sleep(0.3))
        raise StorageBusy(
            "a long transaction, such as a backup, is using the tables. Nothing was changed; "
            "retry when it has ended."
        )

    def wait_for_appends(self) -> None:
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


def _checked(statement: Awaitable[T]) -> T:
    try:
        return await_(statement)
    except asyncpg.IntegrityConstraintViolationError as error:
        raise sa.exc.IntegrityError(None, None, error) from error
