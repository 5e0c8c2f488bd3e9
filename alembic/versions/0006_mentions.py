"""Adds the record of what hooks have told each conversation."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "mentions",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("chain_owner", NAME, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "chain_owner", "item", name="mentions_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="mentions_workspaces_fk", ondelete="CASCADE"
        ),
    )
