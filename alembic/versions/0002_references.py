"""Adds references to knowledge, the time of a retry key, and which code each schema suits."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "schema_compatibility",
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("oldest_code", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("revision", name="schema_compatibility_pk"),
    )
    for table in ("handoffs", "retry_keys"):
        op.add_column(table, sa.Column("knowledge_refs", sa.Text, nullable=True))
    op.add_column("retry_keys", sa.Column("created_at", TIME, nullable=True))
