"""Adds the salt from which a refresh token's successor is derived."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("oauth_secrets", sa.Column("salt", sa.Text, nullable=True))
