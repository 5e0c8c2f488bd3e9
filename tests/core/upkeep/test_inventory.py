"""Redaction accounts for every column, so a new one cannot be forgotten."""

import sqlalchemy as sa

from thoughtline.core.upkeep import inventory
from thoughtline.db import tables


def test_every_column_that_can_hold_text_is_in_the_inventory_once():
    groups = inventory.WRITTEN, inventory.DERIVED, inventory.IN_TRANSIT, inventory.NOT_WRITTEN
    listed = [
        f"{table}.{column}"
        for group in groups
        for table, columns in group.items()
        for column in columns.split()
    ]
    existing = [
        str(column)
        for table in tables.metadata.sorted_tables
        for column in table.c
        if not isinstance(column.type, sa.Integer | sa.Boolean | sa.DateTime)
    ]
    assert sorted(listed) == sorted(existing), "Say what it holds in core/upkeep/inventory.py."
