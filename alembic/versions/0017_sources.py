"""Records where an imported session came from."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("sessions", sa.Column("source", sa.Text, nullable=True))
    op.add_column("sessions", sa.Column("collection", name, nullable=True))
