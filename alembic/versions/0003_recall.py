"""Adds sessions' vectors, and the record of which sessions recall named to which."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def _of_session(column: str, name: str) -> sa.ForeignKeyConstraint:
    targets = ["sessions.workspace_id", "sessions.id"]
    return sa.ForeignKeyConstraint(["workspace_id", column], targets, name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("chains", sa.Column("subject_terms", sa.LargeBinary, nullable=True))

    ends_a_chain = sa.text("""details LIKE '%"next"\\:false%'""")
    op.create_index(
        "endings_by_time",
        "steps",
        ["workspace_id", "created_at"],
        postgresql_where=ends_a_chain,
        sqlite_where=ends_a_chain,
    )

    op.create_table(
        "recalls",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("session_id", NAME, nullable=False),
        sa.Column("token_id", NAME, nullable=False),
        sa.Column("earlier_id", NAME, nullable=False),
        sa.Column("earlier_version", sa.Integer, nullable=False),
        sa.Column("is_sure", sa.Boolean, nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("call", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint(
            "workspace_id", "session_id", "token_id", "earlier_id", name="recalls_pk"
        ),
        _of_session("session_id", "recalls_sessions_fk"),
        _of_session("earlier_id", "recalls_earlier_fk"),
    )
    op.create_index("recalls_by_earlier", "recalls", ["workspace_id", "earlier_id"])

    op.create_table(
        "session_vectors",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("session_id", NAME, nullable=False),
        sa.Column("search_key", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("model", NAME, nullable=False),
        sa.Column("digest", NAME, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="session_vectors_pk"),
        sa.UniqueConstraint(
            "workspace_id", "session_id", name="session_vectors_workspace_id_session_id_key"
        ),
        _of_session("session_id", "session_vectors_sessions_fk"),
        sqlite_autoincrement=True,
    )
    op.create_index("session_vectors_in_order", "session_vectors", ["workspace_id", "id"])
