"""Column types and expressions that behave alike on both databases."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import pydantic_core
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

# Compared byte by byte, as SQLite does: faster than a locale's rules, and the same order.
Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
# SQLite numbers rows by itself only for a column that is spelled INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Json(sa.TypeDecorator[Any]):
    """JSON kept as text, so that key order and big numbers come back as they went in."""

    impl = sa.Text
    cache_ok = True
    should_evaluate_none = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return pydantic_core.to_json(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else pydantic_core.from_json(value)


class _TextTime(sa.TypeDecorator[datetime]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else value.astimezone(UTC).isoformat(timespec="microseconds")

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else datetime.fromisoformat(value)


Time = sa.DateTime(timezone=True).with_variant(_TextTime(), "sqlite")


class _OneOf(FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf, "postgresql")
def _one_of_array(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} = ANY({values})"


@compiles(_OneOf, "sqlite")
def _one_of_json(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


def one_of(column: sa.ColumnElement[Any], values: Iterable[Any] | str) -> sa.ColumnElement[bool]:
    """`IN`, with the list as one parameter: one prepared statement serves any length.

    A string names a parameter whose list is given when the statement runs.
    """
    item: TypeEngine[Any] = sa.BigInteger() if isinstance(column.type, sa.Integer) else sa.Text()
    list_type = postgresql.ARRAY(item).with_variant(Json(), "sqlite")
    if isinstance(values, str):
        return _OneOf(column, sa.bindparam(values, type_=list_type))
    return _OneOf(column, sa.literal(list(values), list_type))


class Joined(FunctionElement[str]):
    """The texts of a group, end to end. SQLAlchemy's own cannot be compiled in advance."""

    type = sa.Text()
    inherit_cache = True


@compiles(Joined)
def _joined(element: Joined, compiler: SQLCompiler, **options: Any) -> str:
    name = "group_concat" if compiler.dialect.name == "sqlite" else "string_agg"
    return f"{name}({compiler.process(element.clauses, **options)}, '')"


def with_key(table: sa.Table, key: Iterable[object]) -> sa.ColumnElement[bool]:
    return sa.and_(*(column == value for column, value in zip(table.primary_key, key, strict=True)))


def same_name(column: sa.ColumnElement[str], name: str) -> sa.ColumnElement[bool]:
    """Equal but for the case of ASCII letters, which is all that both databases fold."""
    return sa.or_(column == name, sa.func.lower(column) == name.lower())


def opaque_limit(rows: int) -> sa.ScalarSelect[int]:
    """Postgres's planner takes this for a tenth of the rows, and so prefers an index to a scan."""
    return sa.select(sa.literal_column(str(rows), sa.Integer)).scalar_subquery()


def opaque_parameter(name: str, kind: TypeEngine[Any]) -> sa.ScalarSelect[Any]:
    """A parameter whose value the planner cannot see, so that Postgres plans only once."""
    return sa.select(sa.bindparam(name, type_=kind)).scalar_subquery()
