"""Adds the record of the forms that browsers have sent."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "sent_forms",
        sa.Column("id", NAME, nullable=False),
        sa.Column("result", sa.LargeBinary),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="sent_forms_pk"),
    )
