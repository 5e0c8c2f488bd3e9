"""Deletes the rows that are only of use for a while. To make a table expire, add it to `RULES`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core.accounts import sent_forms
from thoughtline.core.transfer import uploads
from thoughtline.db import Database, Row, Tx, database, reads, tables, writes
from thoughtline.db.columns import with_key
from thoughtline.models import now


class Rule(NamedTuple):
    """A row is deleted once `kept_for` has passed since the time in `column`."""

    column: sa.Column[datetime]
    kept_for: timedelta = timedelta(0)
    rows_at_once: int = 200
    unless: sa.ColumnElement[bool] = sa.false()


RULES = (
    Rule(tables.retry_keys.c.created_at, timedelta(days=30)),
    Rule(tables.chains.c.used_at, timedelta(days=90)),
    # Pages and digests show for good whom a session has reached.
    Rule(
        tables.told.c.created_at, timedelta(days=30), unless=tables.told.c.earlier_id.is_not(None)
    ),
    Rule(tables.uploads.c.created_at, uploads.KEPT_FOR, rows_at_once=4),
    Rule(tables.sent_forms.c.created_at, sent_forms.KEPT_FOR),
    Rule(tables.sign_ins.c.expires_at),
    Rule(tables.arrivals.c.expires_at),
    Rule(tables.oauth_secrets.c.expires_at),
    Rule(tables.oauth_clients.c.expires_at),
)


async def sweep(db: Database) -> None:
    for rule in RULES:
        is_due = (rule.column < now() - rule.kept_for) & ~rule.unless
        # The table is searched in reads, so writers neither wait for that nor pay for an index.
        keys: Sequence[Row] = ()
        while keys := await _next_keys(db, rule, is_due, keys[-1] if keys else None):
            async with database.giving_way():
                await _delete(db, rule.column.table, keys, is_due)


@reads
def _next_keys(
    tx: Tx, rule: Rule, is_due: sa.ColumnElement[bool], after: Row | None
) -> Sequence[Row]:
    key = list(rule.column.table.primary_key)
    query = sa.select(*key).where(is_due).order_by(*key).limit(rule.rows_at_once)
    return tx.rows(query.where(sa.tuple_(*key) > tuple(after)) if after else query)


@writes
def _delete(tx: Tx, table: sa.Table, keys: Sequence[Row], is_due: sa.ColumnElement[bool]) -> None:
    """Skips a row that was used meanwhile, or that a writer or another replica has locked."""
    names = [f"its_{column.name}" for column in table.primary_key]
    this = with_key(table, map(sa.bindparam, names))
    unlocked = table.select().where(this, is_due).with_for_update(skip_locked=True)
    each = table.delete().where(this, unlocked.correlate(None).exists())
    tx.connection.execute(each, [dict(zip(names, key, strict=True)) for key in keys])
