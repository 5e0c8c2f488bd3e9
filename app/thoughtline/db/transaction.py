"""What a unit of work may ask of the database. Each database fills in the abstract half."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import sqlalchemy as sa

from thoughtline.db import compiled
from thoughtline.db.feed import Change

T = TypeVar("T")

Params: TypeAlias = Mapping[str, Any]
Row: TypeAlias = sa.Row[*tuple[Any, ...]]


class Bound(NamedTuple):
    statement: sa.Executable
    params: Params


class LostRace(Exception):
    """Someone else wrote first. The work is run again, holding `lock`."""

    def __init__(self, lock: Bound) -> None:
        self.lock = lock


class NotReady(Exception):
    """The work needs `what`, which is too slow to make inside it. It runs again after `prepare`."""

    def __init__(self, what: object, prepare: Callable[[Any], Awaitable[None]]) -> None:
        """`prepare` is called with the `Database`."""
        self.what, self.prepare = what, prepare


class Tx(ABC):
    def __init__(self, connection: sa.Connection, cache: dict[Any, Any]) -> None:
        self.connection = connection
        self.cache = cache
        """A process-wide cache. Code that reads an entry must check that it is still current."""
        self.changes: list[Change] = []
        self.repeatable = True
        """False once the work may have committed, or has sent rows somewhere."""
        self.contended = False
        """True when the work is being run again after a `LostRace`."""
        self.prepared: tuple[object, ...] = ()
        """What has been made ready since the work was first tried."""

    def rows(self, statement: sa.Executable, params: Params | None = None) -> Sequence[Row]:
        return self.connection.execute(statement, params).all()

    def row(self, statement: sa.Executable, params: Params | None = None) -> Row | None:
        return self.connection.execute(statement, params).first()

    def value(self, statement: sa.Executable, params: Params | None = None) -> Any:
        return self.connection.scalar(statement, params)

    def values(self, statement: sa.Executable, params: Params | None = None) -> list[Any]:
        return list(self.connection.scalars(statement, params))

    def pairs(self, statement: sa.Executable, params: Params | None = None) -> dict[Any, Any]:
        return {row[0]: row[1] for row in self.rows(statement, params)}

    def compiled_rows(self, statement: sa.Executable, params: Params) -> list[Sequence[Any]]:
        """For a module-level statement that most calls run. Its rows have no column names."""
        ready = compiled.compile_once(statement, self.connection.dialect)
        return [ready.row(row) for row in self._fetch(ready.sql, ready.arguments(params))]

    def run(self, statement: sa.Executable, params: Params | None = None) -> int:
        """Returns the number of rows changed."""
        return self.connection.execute(statement, params).rowcount

    def stream(self, statement: sa.Executable, batch: int = 500) -> Iterator[Row]:
        """Rows in bounded memory. Only in `snapshots` and `writes`: it needs a transaction."""
        self.repeatable = False
        with self.connection.execute(statement, execution_options={"yield_per": batch}) as result:
            for rows in result.partitions():
                yield from rows

    def in_thread(self, work: Callable[[], T]) -> T:
        """Run slow `work` that needs no database, without holding up the event loop."""
        return work()

    def announce(self, change: Change) -> None:
        """Publish `change` once the work has committed."""
        self.changes.append(change)

    def commit_together(self, writes: Sequence[Bound], *, lock: Bound) -> None:
        """Make all of `writes` or none, as the last act of an `appends` function.

        They are module-level statements with distinct parameter names, and none sees another's
        effect. A violated constraint means that what the work read has gone stale.
        """
        try:
            self._write_together(writes)
        except sa.exc.IntegrityError as error:
            raise LostRace(lock) from error

    def _driver_rows(self, table: sa.Table, rows: Sequence[Params]) -> list[tuple[Any, ...]]:
        """Rows as the driver takes them, a column at a time: far cheaper than a row at a time."""
        dialect = self.connection.dialect
        columns = []
        for name in rows[0]:
            column_type = table.c[name].type
            values = [row[name] for row in rows]
            convert = column_type.dialect_impl(dialect).bind_processor(dialect)
            columns.append([convert(value) for value in values] if convert else values)
        return list(zip(*columns, strict=True))

    @abstractmethod
    def _fetch(self, sql: str, arguments: list[Any]) -> Sequence[Any]:
        """Run `sql` on the driver. A violated constraint raises SQLAlchemy's `IntegrityError`."""

    @abstractmethod
    def _write_together(self, writes: Sequence[Bound]) -> None: ...

    @abstractmethod
    def require_lock(self, lock: Bound) -> None:
        """Make an `appends` function a transaction that holds `lock`, rerunning it if need be."""

    @abstractmethod
    def insert_many(self, table: sa.Table, rows: Sequence[Params]) -> None:
        """Bulk-load rows that all have the same keys."""

    @abstractmethod
    def lock(self, name: str) -> None:
        """Hold a database-wide lock until the transaction ends."""

    @abstractmethod
    def lock_tables(self, names: Sequence[str]) -> None:
        """Keep everyone else out of these tables until the transaction ends."""

    @abstractmethod
    def wait_for_appends(self) -> None:
        """Wait briefly for appends that have already started to commit."""
