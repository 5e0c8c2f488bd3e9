"""Adds what tells the chats of one token apart."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("chains", sa.Column("has_reconnected", sa.Boolean, nullable=True))
    op.add_column("chains", sa.Column("sent_number", sa.BigInteger, nullable=True))
    op.add_column("chains", sa.Column("was_resumed", sa.Boolean, nullable=True))
    op.add_column("chains", sa.Column("rivals", sa.Text, nullable=True))
