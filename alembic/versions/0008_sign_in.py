"""Adds OAuth, single sign-on and invitations."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    for name, kind in {
        "kind": sa.Text,
        "name": sa.Text,
        "parent_id": NAME,
        "client_id": sa.Text,
        "audience": sa.Text,
        "person": NAME,
        "rule": sa.Text,
        "recheck_at": TIME,
    }.items():
        op.add_column("tokens", sa.Column(name, kind, nullable=True))
    op.create_index("tokens_by_person", "tokens", ["person"])
    op.add_column("sign_ins", sa.Column("other_ids", sa.Text, nullable=True))
    op.create_table(
        "admission_rules",
        sa.Column("workspace_id", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("claim", NAME, nullable=False),
        sa.Column("value", NAME, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "claim", "value", name="admission_rules_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id"],
            ["workspaces.id"],
            name="admission_rules_workspaces_fk",
            ondelete="CASCADE",
        ),
    )
    op.create_table(
        "oauth_clients",
        sa.Column("id", NAME, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("redirect_uris", sa.Text, nullable=False),
        sa.Column("secret_hash", NAME, nullable=True),
        sa.Column("expires_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="oauth_clients_pk"),
    )
    op.create_table(
        "oauth_secrets",
        sa.Column("hash", NAME, nullable=False),
        sa.Column("token_id", NAME, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("used_at", TIME, nullable=True),
        sa.Column("challenge", sa.Text, nullable=True),
        sa.Column("redirect_uri", sa.Text, nullable=True),
        sa.PrimaryKeyConstraint("hash", name="oauth_secrets_pk"),
        sa.ForeignKeyConstraint(
            ["token_id"], ["tokens.id"], name="oauth_secrets_tokens_fk", ondelete="CASCADE"
        ),
    )
    op.create_index("oauth_secrets_by_token", "oauth_secrets", ["token_id", "expires_at"])
