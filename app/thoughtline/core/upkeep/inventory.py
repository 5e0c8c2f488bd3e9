"""The columns that hold what members wrote, and how a text in each is rewritten.

tests/core/upkeep/test_inventory.py accounts for every other column, so none can be forgotten.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import pydantic_core
import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.db import tables
from thoughtline.models import JsonObject

Replace: TypeAlias = Callable[[str], str]

WRITTEN = {
    "sessions": "title project branches mark source collection",
    "steps": "branch content sources details",
    "chains": "connection track",
    "retry_keys": "key result knowledge_refs",
    "handoffs": "name track note branches knowledge knowledge_refs",
    "exports": "name content",
    "knowledge": "project key value keywords",
    "uploads": "id content",
    "audit": "subject",
}
"""What members wrote, and copies of it. These are searched and rewritten."""

TABLES = [tables.metadata.tables[name] for name in WRITTEN]

_COLUMNS = {table: columns.split() for table, columns in WRITTEN.items()}
# In a JSON record, ids and these keys hold no member's text. Any other key's value is rewritten.
_NOT_WRITTEN_KEYS = frozenset(
    """
    id duplicate_of replaced_by kind status format author created_at provenance stage technique
    direction assignee assignees resolvers resolves_action as_of
    """.split()  # noqa: SIM905
)
# Under these, JSON is no record of ours, so its keys and numbers are a member's text too.
_FREE_FORM_KEYS = ("value", "knowledge")


def rewritten(table: sa.Table, row: JsonObject, replace: Replace) -> JsonObject:
    """The columns of `row` that `replace` changes, with their new values."""
    changes = {}
    for name in _COLUMNS[table.name]:
        if old := row[name]:
            if table is tables.exports and name == "content" and old.startswith("{"):
                new = in_archive(old, lambda archive: _in_record(archive, replace))
            else:
                new = _in_field(name, old, replace)
            if new != old:
                changes[name] = new
    return changes


def in_archive(content: str, edit: Callable[[Any], Any]) -> str:
    """Edits a JSON export as a value, so that it can still be imported."""
    archive = pydantic_core.from_json(content)
    edited = edit(archive)
    return content if edited == archive else pydantic_core.to_json(edited, indent=1).decode()


def names(table: sa.Table, row: JsonObject) -> list[str]:
    """The texts of `row` that identify something, and so must stay distinct when rewritten."""
    if table is tables.sessions:
        return [branch["name"] for branch in row["branches"]]
    return [row[name] for name in _COLUMNS[table.name] if table.c[name].primary_key]


def _in_record(value: Any, replace: Replace) -> Any:
    if isinstance(value, str):
        return replace(value)
    if isinstance(value, list):
        return [_in_record(item, replace) for item in value]
    if isinstance(value, dict):
        return {k: v if _is_not_written(k) else _in_field(k, v, replace) for k, v in value.items()}
    return value


def _is_not_written(key: str) -> bool:
    return key in _NOT_WRITTEN_KEYS or (key.endswith(("_id", "_ids")) and key != "branch_id")


def _in_field(key: str, value: Any, replace: Replace) -> Any:
    # A handoff's knowledge is an object of values, and a reply's is a list of records.
    is_free_form = key == "value" or (key in _FREE_FORM_KEYS and isinstance(value, dict))
    return (_in_free_form if is_free_form else _in_record)(value, replace)


def _in_free_form(value: Any, replace: Replace) -> Any:
    if isinstance(value, list):
        return [_in_free_form(item, replace) for item in value]
    if isinstance(value, dict):
        keys = text.renamed(value, replace)
        return {keys.get(key, key): _in_free_form(item, replace) for key, item in value.items()}
    if type(value) in (str, int, float) and (new := replace(str(value))) != str(value):
        return new
    return value
