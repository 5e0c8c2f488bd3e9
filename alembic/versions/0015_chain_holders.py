"""Records which chain started its session. A chain's holder need not be a token."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("chains", sa.Column("has_started", sa.Boolean, nullable=True))
    op.execute("ALTER TABLE chains RENAME COLUMN token_id TO holder")
