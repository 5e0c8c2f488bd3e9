"""Puts the rows of a backup into a database, in bounded memory. It is for operators only."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import members
from thoughtline.core.derived import queue, segments
from thoughtline.core.transfer import backup, old_rows, restored_access
from thoughtline.db import Change, Database, Tx, one_of, tables, writes
from thoughtline.db.tables import tokens, workspaces
from thoughtline.errors import Conflict, InvalidInput
from thoughtline.models import JsonObject

BATCH_CHARS = 1_000_000
ROW_CHARS = 150


class Restored(NamedTuple):
    summary: backup.Summary
    made_at: datetime
    access: list[restored_access.Access]


Records: TypeAlias = Callable[[], Iterable[backup.Record]]


async def add(
    db: Database,
    records: Records,
    made_at: datetime,
    revision: str,
    *,
    only: str | None,
    rename: str | None,
) -> Restored:
    """Adds workspaces beside those that are there, all or none, and never to an existing one."""
    restored, workspace_ids = await _add(db, records, made_at, revision, only, rename)
    for workspace_id in workspace_ids:
        await segments.catch_up(db, workspace_id)
    return restored


@writes
def _add(
    tx: Tx, records: Records, made_at: datetime, revision: str, only: str | None, rename: str | None
) -> tuple[Restored, list[int]]:
    tx.lock("workspaces")
    summary = backup.Summary()
    new_ids: dict[int, int] = {}
    names: list[str] = []
    try:
        for table, rows in _batches(records(), revision):
            if table is workspaces:
                names += [row["name"] for row in rows]
                new_ids |= _add_workspaces(tx, rows, only, rename, summary)
            elif kept := _with_new_ids(table, rows, new_ids, orphans=only is None):
                if table is tokens:
                    _refuse_known_tokens(tx, kept)
                tx.insert_many(table, kept)
                summary.rows[table.name] += len(kept)
    except (sa.exc.IntegrityError, KeyError, TypeError, ValueError) as error:
        raise InvalidInput(
            "the backup's rows do not fit together, so it was changed after it was made. "
            "Nothing was restored. Use another copy."
        ) from error
    if only is not None and not new_ids:
        raise backup.no_workspace(only, names, "the backup")
    old_rows.finish(tx, revision, new_ids.values())
    for workspace_id in new_ids.values():
        queue.add(tx, workspace_id)
        tx.announce(Change(workspace_id, "tokens"))
        tx.announce(Change(workspace_id, "everything"))
    restored = dict(zip(new_ids.values(), summary.workspaces, strict=True))
    return Restored(summary, made_at, restored_access.settle(tx, restored, made_at)), list(restored)


def _batches(
    records: Iterable[backup.Record], revision: str
) -> Iterator[tuple[sa.Table, list[JsonObject]]]:
    known = {table.name: table for table in backup.kept_tables()}
    table, names, parsers = workspaces, list[str](), dict[str, Callable[[Any], Any]]()
    rows: list[JsonObject] = []
    chars, given = 0, table.name
    for record in records:
        if rows and (chars >= BATCH_CHARS or isinstance(record, backup.Columns)):
            yield table, rows
            rows, chars = [], 0
        if isinstance(record, backup.Columns):
            given, names = record.table, record.columns
            table = known[old_rows.RENAMED_TABLES.get(given, given)]
            parsers = {c.name: parse for c in table.c if c.name in names and (parse := _parser(c))}
            continue
        row = dict(zip(names, record, strict=True))
        for name, parse in parsers.items():
            if row[name] is not None:
                row[name] = parse(row[name])
        rows += filter(None, [old_rows.upgraded(revision, given, row)])
        chars += len(row.get("content", "")) + ROW_CHARS
    if rows:
        yield table, rows


def _parser(column: sa.Column[Any]) -> Callable[[Any], Any] | None:
    """The function that reads a value back from text, for the types that JSON lacks."""
    if isinstance(column.type, sa.DateTime):
        return datetime.fromisoformat
    return bytes.fromhex if isinstance(column.type, sa.LargeBinary) else None


def _add_workspaces(
    tx: Tx, rows: list[JsonObject], only: str | None, rename: str | None, summary: backup.Summary
) -> dict[int, int]:
    """Returns each restored workspace's new id, by its id in the backup."""
    chosen = [row for row in rows if only in (None, row["name"])]
    if rename is not None and len(chosen) > 1:
        names = text.listed(row["name"] for row in chosen)
        raise InvalidInput(f"--as names one workspace. Choose from {names} with --workspace.")
    new_ids = {}
    for row in chosen:
        name = row["name"] if rename is None else members.checked_name("workspace", rename)
        if tx.row(workspaces.select().where(workspaces.c.name == name)):
            raise Conflict(
                f"there is a workspace {text.quoted(name)} already, and a restore never "
                "overwrites. Nothing was restored. Give the restored one another name with --as, "
                "or delete the existing one."
            )
        values = {key: value for key, value in row.items() if key != "id"} | {"name": name}
        new_ids[row["id"]] = tx.value(workspaces.insert().values(values).returning(workspaces.c.id))
        summary.workspaces.append(name)
        summary.rows[workspaces.name] += 1
    return new_ids


def _with_new_ids(
    table: sa.Table, rows: list[JsonObject], new_ids: dict[int, int], *, orphans: bool
) -> list[JsonObject]:
    fallback = restored_access.NO_WORKSPACE if orphans and table is tables.audit else None
    serial = table.autoincrement_column
    # A bar on the whole server has no workspace.
    wanted = {None, *new_ids}
    rows = [row for row in rows if row["workspace_id"] in wanted or fallback is not None]
    for row in rows:
        row["workspace_id"] = new_ids.get(row["workspace_id"], fallback)
        if serial is not None:
            del row[serial.name]
    return rows


def _refuse_known_tokens(tx: Tx, rows: list[JsonObject]) -> None:
    if tx.row(tokens.select().where(one_of(tokens.c.hash, (row["hash"] for row in rows)))):
        raise Conflict(
            "this database has tokens of the backup already, and a token opens only one "
            "workspace. Nothing was restored. Restore into another database, or delete the "
            "workspace that has them."
        )
