"""Every row of stored work, read out of the database in bounded memory.

These functions are for operators: they reach across workspaces.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.db import Tx, snapshots, tables
from thoughtline.db.tables import workspaces
from thoughtline.errors import NotFound

ROWS_AT_ONCE = 200

# Any table that is not named here is backed up, so a new one cannot be forgotten.
LEFT_OUT = {
    "announcements",
    "arrivals",
    "cards",
    "oauth_clients",
    "oauth_secrets",
    "search_postings",
    "search_queue",
    "search_segments",
    "sent_forms",
    "sign_ins",
    "sse_inbox",
    "sse_streams",
    "uploads",
}


@dataclass(frozen=True)
class Columns:
    """A table's header in a backup. The rows that follow have their values in this order."""

    table: str
    columns: list[str]


Record: TypeAlias = Columns | list[Any]


@dataclass(slots=True)
class Summary:
    workspaces: list[str] = field(default_factory=list)
    rows: Counter[str] = field(default_factory=Counter)


def kept_tables() -> list[sa.Table]:
    """The tables to back up, each after the tables that it refers to."""
    others = [t for t in tables.metadata.sorted_tables if t.name not in {*LEFT_OUT, "workspaces"}]
    return [workspaces, *others]


@snapshots
def snapshot(
    tx: Tx,
    workspace: str | None,
    write: Callable[[Record], None],
    report: Callable[[int, int], None] = lambda *_: None,
) -> Summary:
    """`report` is told how many rows have been written, and of how many."""
    found = {row.name: row.id for row in tx.rows(workspaces.select().order_by(workspaces.c.id))}
    if workspace is not None and workspace not in found:
        raise no_workspace(workspace, found, "the database")
    if not found:
        raise NotFound(
            "the database has no workspace, so nothing was backed up. "
            "Set THOUGHTLINE_DATABASE_URL or THOUGHTLINE_DATA_DIR as the server has it."
        )
    tx.repeatable = False
    summary = Summary(list(found) if workspace is None else [workspace])
    queries = {table: _rows_of(table, found.get(workspace)) for table in kept_tables()}
    counts = (sa.select(sa.func.count()).select_from(q.subquery()) for q in queries.values())
    total = sum(map(tx.value, counts))
    for table, query in queries.items():
        write(Columns(table.name, [column.name for column in table.c]))
        for row in tx.stream(query.order_by(*table.primary_key), ROWS_AT_ONCE):
            write(list(row))
            summary.rows[table.name] += 1
            if summary.rows[table.name] % ROWS_AT_ONCE == 0:
                report(summary.rows.total(), total)
    return summary


def _rows_of(table: sa.Table, workspace_id: int | None) -> sa.Select[*tuple[Any, ...]]:
    if workspace_id is None:
        return table.select()
    owner = table.c.id if table is workspaces else table.c.workspace_id
    its_own = owner == workspace_id
    # A bar on the whole server guards this workspace too.
    return table.select().where(its_own | owner.is_(None) if table is tables.bars else its_own)


def no_workspace(name: str, known: Iterable[str], where: str) -> NotFound:
    names = text.listed(known) or "none"
    return NotFound(f"{where} has no workspace {text.quoted(name)}. It has: {names}.")
