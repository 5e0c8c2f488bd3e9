"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "workspaces",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("knowledge_version", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="workspaces_pk"),
        sa.UniqueConstraint("name", name="workspaces_name_key"),
        sqlite_autoincrement=True,
    )

    op.create_table(
        "members",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("legacy_session_id", NAME, nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "name", name="members_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="members_workspaces_fk", ondelete="CASCADE"
        ),
    )

    op.create_table(
        "tokens",
        sa.Column("id", NAME, nullable=False),
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("member", NAME, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("hash", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("expires_at", TIME, nullable=True),
        sa.Column("revoked_at", TIME, nullable=True),
        sa.Column("last_used_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name="tokens_pk"),
        sa.UniqueConstraint("hash", name="tokens_hash_key"),
        sa.ForeignKeyConstraint(
            ["workspace_id", "member"],
            ["members.workspace_id", "members.name"],
            name="tokens_members_fk",
            ondelete="CASCADE",
        ),
    )

    op.create_table(
        "sign_ins",
        sa.Column("hash", NAME, nullable=False),
        sa.Column("token_id", NAME, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("hash", name="sign_ins_pk"),
        sa.ForeignKeyConstraint(
            ["token_id"], ["tokens.id"], name="sign_ins_tokens_fk", ondelete="CASCADE"
        ),
    )
    op.create_index("sign_ins_by_token", "sign_ins", ["token_id", "expires_at"])

    op.create_table(
        "audit",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="audit_pk"),
    )
    op.create_index("audit_by_workspace", "audit", ["workspace_id", "id"])

    op.create_table(
        "sessions",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("id", NAME, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("folded_title", sa.Text, nullable=False),
        sa.Column("search_key", sa.BigInteger, nullable=False),
        sa.Column("project", NAME, nullable=True),
        sa.Column("author", NAME, nullable=False),
        sa.Column("owner", NAME, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("step_count", sa.Integer, nullable=False),
        sa.Column("thought_count", sa.Integer, nullable=False),
        sa.Column("outcome_id", NAME, nullable=True),
        sa.Column("branches", sa.Text, nullable=False),
        sa.Column("sketches", sa.LargeBinary, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "id", name="sessions_pk"),
        sa.UniqueConstraint(
            "search_key", "workspace_id", name="sessions_search_key_workspace_id_key"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="sessions_workspaces_fk", ondelete="CASCADE"
        ),
    )
    op.create_index("sessions_by_activity", "sessions", ["workspace_id", "updated_at", "id"])

    op.create_table(
        "steps",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("session_id", NAME, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("id", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("branch", NAME, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=True),
        sa.Column("parent_id", NAME, nullable=True),
        sa.Column("supersedes_id", NAME, nullable=True),
        sa.Column("resolves_id", NAME, nullable=True),
        sa.Column("basis_id", NAME, nullable=True),
        sa.Column("superseded_by", NAME, nullable=True),
        sa.Column("resolved_by", NAME, nullable=True),
        sa.Column("outdated_by", NAME, nullable=True),
        sa.Column("is_rebellion", sa.Boolean, nullable=False),
        sa.Column("challenges_assumption", sa.Boolean, nullable=False),
        sa.Column("author", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("sources", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "session_id", "version", name="steps_pk"),
        sa.UniqueConstraint("id", "workspace_id", name="steps_id_workspace_id_key"),
        sa.ForeignKeyConstraint(
            ["workspace_id", "session_id"],
            ["sessions.workspace_id", "sessions.id"],
            name="steps_sessions_fk",
            ondelete="CASCADE",
        ),
    )
    op.create_index(
        "notes_by_session",
        "steps",
        ["workspace_id", "session_id", "kind", "version"],
        postgresql_where=sa.text("kind <> 'thought'"),
        sqlite_where=sa.text("kind <> 'thought'"),
    )
    op.create_index(
        "notes_by_time",
        "steps",
        ["workspace_id", "kind", "created_at"],
        postgresql_where=sa.text("kind <> 'thought'"),
        sqlite_where=sa.text("kind <> 'thought'"),
    )
    op.create_index(
        "steps_by_basis",
        "steps",
        ["basis_id", "workspace_id"],
        postgresql_where=sa.text("basis_id IS NOT NULL"),
        sqlite_where=sa.text("basis_id IS NOT NULL"),
    )
    op.create_index("steps_by_time", "steps", ["workspace_id", "created_at", "id"])

    op.create_table(
        "chains",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("session_id", NAME, nullable=False),
        sa.Column("token_id", NAME, nullable=False),
        sa.Column("connection", NAME, nullable=True),
        sa.Column("track", sa.Text, nullable=False),
        sa.Column("next_on_track", sa.BigInteger, nullable=False),
        sa.Column("next_number", sa.BigInteger, nullable=False),
        sa.Column("total", sa.BigInteger, nullable=False),
        sa.Column("length", sa.Integer, nullable=False),
        sa.Column("budget", sa.BigInteger, nullable=True),
        sa.Column("repeats", sa.Integer, nullable=False),
        sa.Column("finished", sa.Boolean, nullable=False),
        sa.Column("fresh", sa.Boolean, nullable=False),
        sa.Column("digest", NAME, nullable=True),
        sa.Column("guess_digest", NAME, nullable=True),
        sa.Column("guess", sa.Text, nullable=False),
        sa.Column("shown", sa.Text, nullable=False),
        sa.Column("used_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "session_id", "token_id", name="chains_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id", "session_id"],
            ["sessions.workspace_id", "sessions.id"],
            name="chains_sessions_fk",
            ondelete="CASCADE",
        ),
    )
    op.create_index(
        "chains_by_guess",
        "chains",
        ["guess_digest"],
        postgresql_where=sa.text("guess_digest IS NOT NULL"),
        sqlite_where=sa.text("guess_digest IS NOT NULL"),
    )
    op.create_index("chains_by_use", "chains", ["token_id", "finished", "used_at"])

    op.create_table(
        "retry_keys",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("scope", NAME, nullable=False),
        sa.Column("key", NAME, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("result", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "scope", "key", name="retry_keys_pk"),
    )

    op.create_table(
        "handoffs",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("session_id", NAME, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("track", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("branches", sa.Text, nullable=False),
        sa.Column("knowledge", sa.Text, nullable=False),
        sa.Column("author", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "name", name="handoffs_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id", "session_id"],
            ["sessions.workspace_id", "sessions.id"],
            name="handoffs_sessions_fk",
            ondelete="CASCADE",
        ),
    )
    op.create_index("handoffs_by_session", "handoffs", ["workspace_id", "session_id", "version"])

    op.create_table(
        "exports",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("session_id", NAME, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("author", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "name", name="exports_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id", "session_id"],
            ["sessions.workspace_id", "sessions.id"],
            name="exports_sessions_fk",
            ondelete="CASCADE",
        ),
    )
    op.create_index("exports_by_session", "exports", ["workspace_id", "session_id"])

    op.create_table(
        "uploads",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("member", NAME, nullable=False),
        sa.Column("id", NAME, nullable=False),
        sa.Column("part", sa.Integer, nullable=False),
        sa.Column("chars", sa.Integer, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "member", "id", "part", name="uploads_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="uploads_workspaces_fk", ondelete="CASCADE"
        ),
    )

    op.create_table(
        "knowledge",
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("project", NAME, nullable=False),
        sa.Column("key", NAME, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("latest", sa.Boolean, nullable=False),
        sa.Column("deleted", sa.Boolean, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("keywords", sa.Text, nullable=False),
        sa.Column("step_id", NAME, nullable=True),
        sa.Column("author", NAME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "project", "key", "version", name="knowledge_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="knowledge_workspaces_fk", ondelete="CASCADE"
        ),
    )

    op.create_table(
        "search_queue",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("document", sa.BigInteger, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="search_queue_pk"),
    )
    op.create_index("search_queue_by_workspace", "search_queue", ["workspace_id", "id"])

    op.create_table(
        "search_segments",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("workspace_id", sa.BigInteger, nullable=False),
        sa.Column("documents", sa.BigInteger, nullable=False),
        sa.Column("length", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="search_segments_pk"),
        sa.ForeignKeyConstraint(
            ["workspace_id"],
            ["workspaces.id"],
            name="search_segments_workspaces_fk",
            ondelete="CASCADE",
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("search_segments_by_workspace", "search_segments", ["workspace_id"])

    op.create_table(
        "search_postings",
        sa.Column("segment_id", sa.BigInteger, nullable=False),
        sa.Column("term", NAME, nullable=False),
        sa.Column("documents", sa.Integer, nullable=False),
        sa.Column("entries", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("segment_id", "term", name="search_postings_pk"),
    )

    op.create_table(
        "announcements",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="announcements_pk"),
        sqlite_autoincrement=True,
    )

    op.create_table(
        "sse_streams",
        sa.Column("id", NAME, nullable=False),
        sa.Column("token_id", NAME, nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="sse_streams_pk"),
        sa.ForeignKeyConstraint(
            ["token_id"], ["tokens.id"], name="sse_streams_tokens_fk", ondelete="CASCADE"
        ),
    )

    op.create_table(
        "sse_inbox",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("stream_id", NAME, nullable=False),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="sse_inbox_pk"),
        sa.ForeignKeyConstraint(
            ["stream_id"], ["sse_streams.id"], name="sse_inbox_sse_streams_fk", ondelete="CASCADE"
        ),
    )
