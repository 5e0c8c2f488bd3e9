"""Adds a workspace's rules. Those that exist have none: they warn of secrets, and do not prune."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("secrets", sa.Text, nullable=True))
    op.add_column("workspaces", sa.Column("prune", sa.Text, nullable=True))
    op.add_column("workspaces", sa.Column("prune_empty", sa.Boolean, nullable=True))
