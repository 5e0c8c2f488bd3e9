"""Gives the rows of an earlier release's backup the shape that migrations gave its database."""

from thoughtline.models import JsonObject

RENAMED_TABLES = {"recalls": "told"}
DROPPED_COLUMNS = {"chains": ("shown",)}


def upgraded(table: str, row: JsonObject) -> JsonObject | None:
    """`table` is the backup's name for it. None for a row that has no place any more."""
    for name in DROPPED_COLUMNS.get(table, ()):
        row.pop(name, None)
    if table == "recalls":
        state, reader = row.pop("state"), row.pop("token_id")
        told = {"reader": reader, "item": row["earlier_id"], "is_forgotten": state == "forgotten"}
        return row | told if state != "late" else None
    return row
