"""Adds private sessions, and the marks that say whether a finding held."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for table in ("sessions", "search_queue", "search_segments", "audit"):
        op.add_column(table, sa.Column("private_to", NAME, nullable=True))
    op.add_column("sessions", sa.Column("mark", sa.Text, nullable=True))
    is_private = sa.text("private_to IS NOT NULL")
    op.create_index(
        "private_sessions",
        "sessions",
        ["workspace_id", "id", "private_to"],
        postgresql_where=is_private,
        sqlite_where=is_private,
    )
