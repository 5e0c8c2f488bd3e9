"""Reads through what a workspace has stored, a page at a time and holding no lock.

The search is made here and not in SQL, so the text never reaches the database or its log.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa

from thoughtline.core.log import sessions
from thoughtline.core.upkeep import inventory
from thoughtline.db import Database, Tx, reads, tables
from thoughtline.models import Caller, JsonObject

ROWS_AT_ONCE = 500
DOCUMENTS_AT_ONCE = 5

Check: TypeAlias = Callable[[sa.Table, JsonObject], Collection[str]]
"""Says what it finds in a row, such as the columns that hold a text. Nothing is no hit."""

_NOUNS = {name: name.removesuffix("s") for name in inventory.WRITTEN}
_NOUNS |= {"knowledge": "knowledge entry", "retry_keys": "retry key", "audit": "audit event"}
_NAMING_COLUMNS = ("title", "key", "name", "action", "member")


class Hit(NamedTuple):
    table: sa.Table
    key: tuple[Any, ...]
    found: tuple[str, ...]
    name: str
    session_id: str | None
    step_id: str | None
    private_to: str | None


@dataclass(frozen=True, slots=True)
class Place:
    """A hit as it is shown."""

    kind: str
    name: str
    found: tuple[str, ...]
    session_id: str | None
    step_id: str | None
    session_title: str = ""


async def hits(
    db: Database,
    workspace_id: int,
    check: Check,
    among: Iterable[sa.Table] = inventory.TABLES,
    **filters: str,
) -> list[Hit]:
    """It reads private sessions too, so show a caller only what `places` makes of the result."""
    found: list[Hit] = []
    for table in among:
        ours = table.select().filter_by(workspace_id=workspace_id, **filters)
        last = None
        while True:
            page, last = await _page(db, table, ours, last, check)
            found += page
            if last is None:
                break
    return found


@reads
def _page(
    tx: Tx, table: sa.Table, query: sa.Select[Any], after: tuple[Any, ...] | None, check: Check
) -> tuple[list[Hit], tuple[Any, ...] | None]:
    """Also returns the key to go on after, if there may be more."""
    size = DOCUMENTS_AT_ONCE if table in (tables.exports, tables.uploads) else ROWS_AT_ONCE
    if after:
        query = query.where(sa.tuple_(*table.primary_key) > after)
    result = tx.connection.execute(query.order_by(*table.primary_key).limit(size))
    columns = list(result.keys())
    rows = [dict(zip(columns, row, strict=True)) for row in result]
    found = tx.in_thread(lambda: [_hit(table, r, what) for r in rows if (what := check(table, r))])
    return found, key_of(table, rows[-1]) if len(rows) == size else None


def key_of(table: sa.Table, row: JsonObject) -> tuple[Any, ...]:
    return tuple(row[column.name] for column in table.primary_key)


def _hit(table: sa.Table, row: JsonObject, found: Collection[str]) -> Hit:
    session_id, step_id = row.get("session_id"), None
    name = next((row[column] for column in _NAMING_COLUMNS if column in row), "")
    if table is tables.sessions:
        session_id = row["id"]
    elif table is tables.steps:
        step_id = row["id"]
        name = row["kind"] if row["number"] is None else f"{row['branch']}:{row['number']}"
    elif table is tables.retry_keys:
        session_id = row["result"].get("session_id")
    elif table is tables.knowledge:
        project = f" ({row['project']})" if row["project"] else ""
        name += f"{project}, version {row['version']}"
    key, private_to = key_of(table, row), row.get("private_to")
    return Hit(table, key, tuple(found), name, session_id, step_id, private_to)


@reads
def places(tx: Tx, caller: Caller, found: Sequence[Hit], hide: inventory.Replace) -> list[Place]:
    """The hits that the caller may know of. `hide` takes what was looked for out of their names."""
    seen = sessions.by_ids(tx, caller, {hit.session_id for hit in found if hit.session_id})

    def shown() -> list[Place]:
        titles = {None: ""} | {session.id: hide(session.title) for session in seen.values()}
        return [
            Place(
                _NOUNS[h.table.name],
                hide(h.name),
                h.found,
                h.session_id,
                h.step_id,
                titles[h.session_id],
            )
            for h in found
            if h.private_to in (None, caller.member) and h.session_id in titles
        ]

    return tx.in_thread(shown)
