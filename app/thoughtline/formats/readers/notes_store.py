"""The SQLite store of mcp-sequential-thinking 0.7.0. It is only read, and may be in use."""

import contextlib
import json
import shutil
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

import pydantic

from thoughtline.core import text
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.core.writing import legacy
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.formats.parsing import decoding, fields, json_text
from thoughtline.formats.readers import notes_archive, staged_history
from thoughtline.formats.readers.building import ReadContext

VERSION = 1

_TABLES = {"sessions", "branches", "steps", "requests"}
_SESSIONS = """
    SELECT id AS session_id, title, status, created_at, completion FROM sessions ORDER BY rowid
"""
_STEPS = """
    SELECT steps.id, branch_id, position, content, kind, created_at, sources, legacy,
        parent_id AS parent_step_id, supersedes_id AS supersedes_step_id,
        origin_id AS branch_from_step_id
    FROM steps LEFT JOIN branches
        ON branches.session_id = steps.session_id AND branches.id = steps.branch_id
    WHERE steps.session_id = ? ORDER BY steps.rowid
"""
_JSON_COLUMNS = ("completion", "sources", "legacy")


def read(path: Path, context: ReadContext) -> list[Incoming]:
    try:
        with tempfile.TemporaryDirectory() as folder, _opened(path, Path(folder)) as store:
            store.execute("BEGIN")
            _check(store)
            found = [_session(store, row, context) for row in _rows(store, context, _SESSIONS)]
    except sqlite3.Error as error:
        raise _damaged(str(error)) from None
    except pydantic.ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise _damaged(f"{place} has a value of the wrong type") from None
    except (ValueError, TypeError, RecursionError, LimitExceeded):
        raise _damaged("a column that should hold JSON does not") from None
    return [incoming for incoming in found if incoming]


def _opened(path: Path, scratch: Path) -> contextlib.closing[sqlite3.Connection]:
    """A store that is not in use is copied, since SQLite would create files beside it."""
    in_use = path.with_name(f"{path.name}-wal").exists()
    source = path.resolve() if in_use else Path(shutil.copyfile(path, scratch / "store"))
    store = sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True, isolation_level=None)
    store.row_factory = sqlite3.Row
    return contextlib.closing(store)


def _check(store: sqlite3.Connection) -> None:
    names = {row[0] for row in store.execute("SELECT name FROM sqlite_master WHERE type='table'")}
    if not names >= _TABLES:
        advice = " To move a Thoughtline database, use `thoughtline backup` and `restore`."
        raise decoding.Unrecognised(
            "the file is a SQLite database, but not a store of mcp-sequential-thinking 0.7.0."
            + (advice if "workspaces" in names else "")
        )
    if store.execute("PRAGMA user_version").fetchone()[0] != VERSION:
        raise InvalidInput(
            "the store is of a later version than 0.7.0. Export its sessions, and import those."
        )


def _rows(store: sqlite3.Connection, context: ReadContext, query: str, *values: str) -> list[Any]:
    rows = [dict(row) for row in store.execute(query, values)]
    for row in rows:
        row.update({name: json.loads(row[name]) for name in _JSON_COLUMNS if row.get(name)})
    return list(json_text.storable(rows, context.repairs))


def _session(
    store: sqlite3.Connection, row: dict[str, Any], context: ReadContext
) -> Incoming | None:
    steps = _rows(store, context, _STEPS, row["session_id"])
    if row["session_id"] != legacy.ID:
        archive = notes_archive.Archive.model_validate({**row, "steps": steps})
        return notes_archive.incoming(archive, context)
    if not steps:
        return None
    thoughts = [staged_history.Thought.model_validate(step["legacy"]) for step in steps]
    builder = staged_history.build(thoughts, context)
    if row["completion"] is not None:
        notes_archive.finalize(builder, fields.completion(row["completion"]))
    return Incoming(builder.log.transcript())


def _damaged(cause: str) -> InvalidInput:
    return InvalidInput(f"the store is damaged: {text.line(cause, 200)}. Nothing was imported.")
