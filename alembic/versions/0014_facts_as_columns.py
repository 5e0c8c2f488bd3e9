"""Gives the facts that queries find steps by a column each, and fills in what old rows lack."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")
# Inside a JSON string a quote is escaped, so these can match only a key.
FLAGS = {
    "ends_chain": ['"next":false'],
    "has_summary": ['"summary":'],
    "is_edit": ['"is_edit":true'],
    "is_lateral": ['"technique":'],
    "lists_actions": ['"next_actions":["'],
    "has_assignee": ['"assignee":', '"assignees":'],
}


def upgrade() -> None:
    op.drop_table("schema_compatibility")
    _flags()
    _require("tokens", "kind", sa.Text, sa.text("'token'"))
    _require("workspaces", "secrets", sa.Text, sa.text("'mask'"))
    _require("workspaces", "prune", sa.Text, sa.text("'off'"))
    _require("workspaces", "prune_empty", sa.Boolean, sa.text("false"))
    _retry_keys()


def _flags() -> None:
    op.drop_index("endings_by_time", "steps")
    for name in FLAGS:
        op.add_column(
            "steps", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        )
    steps = sa.table("steps", sa.column("details", sa.Text), *map(sa.column, FLAGS))
    tests = {name: sa.or_(*map(steps.c.details.contains, keys)) for name, keys in FLAGS.items()}
    op.execute(steps.update().where(sa.or_(*tests.values())).values(tests))
    where, columns = sa.text("ends_chain"), ["workspace_id", "created_at"]
    op.create_index("endings_by_time", "steps", columns, postgresql_where=where, sqlite_where=where)


def _require(table: str, name: str, kind: type, default: sa.TextClause) -> None:
    """By a new column: SQLite would copy the table, and delete every row that refers to it."""
    op.execute(f"ALTER TABLE {table} RENAME COLUMN {name} TO optional")
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    op.execute(f"UPDATE {table} SET {name} = optional WHERE optional IS NOT NULL")
    op.execute(f"ALTER TABLE {table} DROP COLUMN optional")


def _retry_keys() -> None:
    now = datetime.now(UTC).isoformat(timespec="microseconds").replace(":", "\\:")
    op.execute(f"UPDATE retry_keys SET created_at = '{now}' WHERE created_at IS NULL")
    with op.batch_alter_table("retry_keys") as table:
        table.alter_column("created_at", existing_type=TIME, nullable=False)
    # These digests were of other input. With none, any call with the key counts as its retry.
    op.execute("UPDATE retry_keys SET digest = '' WHERE scope LIKE 'create %'")
