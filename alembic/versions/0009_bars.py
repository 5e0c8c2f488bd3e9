"""Adds bars, and sign-ins that wait for an answer."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    op.add_column("tokens", sa.Column("lifted_at", TIME, nullable=True))
    op.create_table(
        "bars",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("workspace_id", sa.BigInteger, nullable=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("value", NAME, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="bars_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="bars_workspaces_fk", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "arrivals",
        sa.Column("hash", NAME, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("hash", name="arrivals_pk"),
    )
    # Someone whose every account was revoked must not come back by the rule of another workspace,
    # unless only members revoked them, who have a say in their own workspace alone.
    op.execute(
        "INSERT INTO bars (kind, value, name, created_at) "
        "SELECT 'account', person, min(member), max(revoked_at) FROM tokens LEFT JOIN ("
        "  SELECT DISTINCT substr(subject, 1, 8) AS revoked_id FROM audit JOIN members"
        "  ON members.workspace_id = audit.workspace_id AND members.name = audit.actor"
        "  WHERE action = 'token.revoke'"
        ") AS by_members ON revoked_id = tokens.id WHERE person IS NOT NULL "
        "GROUP BY person HAVING count(revoked_at) = count(*) AND count(revoked_id) < count(*)"
    )
