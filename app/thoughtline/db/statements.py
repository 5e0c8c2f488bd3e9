"""Single-row writes. Their parameters have prefixes, so that several can share one statement."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from thoughtline.db.transaction import Bound, Params


class Template(NamedTuple):
    """A statement whose parameters all start with `prefix`. Call it with their values."""

    prefix: str
    statement: sa.Executable

    def __call__(self, values: Params) -> Bound:
        prefix = self.prefix
        return Bound(self.statement, {f"{prefix}_{key}": value for key, value in values.items()})


def parameters(prefix: str, columns: Iterable[sa.Column[Any]]) -> dict[str, Any]:
    return {c.name: sa.bindparam(f"{prefix}_{c.name}", type_=c.type) for c in columns}


def insert_one(table: sa.Table, prefix: str) -> Template:
    columns = [column for column in table.c if column is not table.autoincrement_column]
    return Template(prefix, table.insert().inline().values(parameters(prefix, columns)))


def upsert_one(table: sa.Table, prefix: str) -> Template:
    """SQLite spells `ON CONFLICT` as Postgres does, so the Postgres construct serves both."""
    insert = postgresql.insert(table).inline().values(parameters(prefix, table.c))
    updates = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    return Template(prefix, insert.on_conflict_do_update(None, table.primary_key, None, updates))
