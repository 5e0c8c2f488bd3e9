"""Records which answer a session was told, and which session a card only repeats."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("told", sa.Column("answer_id", name, nullable=True))
    op.add_column("cards", sa.Column("original_key", sa.BigInteger, nullable=True))
    op.execute("UPDATE cards SET version = NULL, finding = NULL")
