"""Single-row writes, compiled once and named so that several can share one statement."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from thoughtline.db.transaction import Bound, Params


class _Upsert(sa.Insert):
    """Both databases spell this alike, but SQLAlchemy has only a construct for each."""

    inherit_cache = True


@compiles(_Upsert)
def _compile_upsert(upsert: _Upsert, compiler: SQLCompiler, **options: Any) -> str:
    quote = compiler.preparer.quote
    keys = ", ".join(quote(column.name) for column in upsert.table.primary_key)
    others = [quote(column.name) for column in upsert.table.c if not column.primary_key]
    updates = ", ".join(f"{name} = excluded.{name}" for name in others)
    insert = compiler.visit_insert(upsert, **options)  # type: ignore[no-untyped-call]
    return f"{insert} ON CONFLICT ({keys}) DO UPDATE SET {updates}"


class Template:
    """A statement whose parameters all start with `prefix`. Call it with their values."""

    def __init__(self, prefix: str, statement: sa.Executable) -> None:
        self._prefix = prefix
        self._statement = statement

    def __call__(self, values: Params) -> Bound:
        prefix = self._prefix
        return Bound(self._statement, {f"{prefix}_{key}": value for key, value in values.items()})


def parameters(prefix: str, columns: Iterable[sa.Column[Any]]) -> dict[str, Any]:
    return {c.name: sa.bindparam(f"{prefix}_{c.name}", type_=c.type) for c in columns}


def insert_one(table: sa.Table, prefix: str) -> Template:
    columns = [column for column in table.c if column is not table.autoincrement_column]
    return Template(prefix, table.insert().inline().values(parameters(prefix, columns)))


def upsert_one(table: sa.Table, prefix: str) -> Template:
    return Template(prefix, _Upsert(table).inline().values(parameters(prefix, table.c)))
