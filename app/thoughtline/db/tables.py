"""The schema. A test fails when it and the migrations in alembic/ disagree.

Every table of stored work leads with `workspace_id`, so no query can reach a row without it.
"""

from typing import Any

import sqlalchemy as sa

from thoughtline.db.columns import Json, Name, Serial, Time

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(referred_table_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
    }
)


def _column(name: str, type_: Any, *, key: bool = False) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, primary_key=key, autoincrement=False)


def _optional(name: str, type_: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=True)


def _with_default(name: str, type_: Any, default: str) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, server_default=sa.text(default))


def _flag(name: str) -> sa.Column[Any]:
    return _with_default(name, sa.Boolean, "false")


def _serial_table(name: str, *items: sa.schema.SchemaItem, **options: Any) -> sa.Table:
    return sa.Table(name, metadata, sa.Column("id", Serial, primary_key=True), *items, **options)


def _owned_by(table: str, **columns: str) -> sa.ForeignKeyConstraint:
    targets = [f"{table}.{target}" for target in columns.values()]
    return sa.ForeignKeyConstraint(list(columns), targets, ondelete="CASCADE")


def _of_workspace() -> sa.ForeignKeyConstraint:
    return _owned_by("workspaces", workspace_id="id")


def _of_session() -> sa.ForeignKeyConstraint:
    return _owned_by("sessions", workspace_id="workspace_id", session_id="id")


def _private_to() -> sa.Column[Any]:
    """The only member who may see the row. NULL is everyone in the workspace."""
    return _optional("private_to", Name)


def _workspace_table(name: str, *items: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(name, metadata, _column("workspace_id", sa.BigInteger, key=True), *items)


def _partial_index(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where))


workspaces = _serial_table(
    "workspaces",
    _column("name", Name),
    # Rises with every edit of knowledge. Each write reads it, to validate the cached matcher.
    _column("knowledge_version", sa.BigInteger),
    # The admins' choices: see core/accounts/policies.py.
    _with_default("secrets", sa.Text, "'mask'"),
    _with_default("prune", sa.Text, "'off'"),
    _flag("prune_empty"),
    _column("created_at", Time),
    sa.UniqueConstraint("name"),
    sqlite_autoincrement=True,
)

members = _workspace_table(
    "members",
    _column("name", Name, key=True),
    # The session that this member's calls mean by the id `legacy`.
    _optional("legacy_session_id", Name),
    _column("created_at", Time),
    _of_workspace(),
)

# Grants of every kind: see core/accounts/grants.py.
tokens = sa.Table(
    "tokens",
    metadata,
    _column("id", Name, key=True),
    _column("workspace_id", sa.BigInteger),
    _column("member", Name),
    _column("role", sa.Text),
    _column("hash", Name),
    _column("created_at", Time),
    _optional("expires_at", Time),
    _optional("revoked_at", Time),
    _optional("last_used_at", Time),
    _with_default("kind", sa.Text, "'token'"),
    _optional("name", sa.Text),
    _optional("parent_id", Name),
    # For an OAuth client.
    _optional("client_id", sa.Text),
    _optional("audience", sa.Text),
    # For an account at the identity provider.
    _optional("person", Name),
    _optional("rule", sa.Text),
    _optional("recheck_at", Time),
    # When a revoked grant stopped being a bar: see core/accounts/bars.py.
    _optional("lifted_at", Time),
    sa.UniqueConstraint("hash"),
    sa.Index("tokens_by_person", "person"),
    _owned_by("members", workspace_id="workspace_id", member="name"),
)

admission_rules = _workspace_table(
    "admission_rules",
    _column("claim", Name, key=True),
    _column("value", Name, key=True),
    _column("role", sa.Text),
    _column("created_at", Time),
    _of_workspace(),
)

bars = _serial_table(
    "bars",
    # NULL is the whole server.
    _optional("workspace_id", sa.BigInteger),
    _column("kind", sa.Text),
    _column("value", Name),
    _column("name", Name),
    _column("created_at", Time),
    _of_workspace(),
)

# What the identity provider said of someone who has yet to answer a question of ours.
arrivals = sa.Table(
    "arrivals",
    metadata,
    _column("hash", Name, key=True),
    _column("person", sa.Text),
    _column("expires_at", Time),
)

oauth_clients = sa.Table(
    "oauth_clients",
    metadata,
    _column("id", Name, key=True),
    _column("name", sa.Text),
    _column("redirect_uris", Json),
    _optional("secret_hash", Name),
    _column("expires_at", Time),
)

# Codes, access tokens and refresh tokens.
oauth_secrets = sa.Table(
    "oauth_secrets",
    metadata,
    _column("hash", Name, key=True),
    _column("token_id", Name),
    _column("kind", sa.Text),
    _column("expires_at", Time),
    _optional("used_at", Time),
    # What a code was asked for with.
    _optional("challenge", sa.Text),
    _optional("redirect_uri", sa.Text),
    # For a refresh token that was just replaced: see core/access/exchanges.py.
    _optional("salt", sa.Text),
    sa.Index("oauth_secrets_by_token", "token_id", "expires_at"),
    _owned_by("tokens", token_id="id"),
)

# Browsers that are signed in. As with tokens, only a hash of the secret is kept.
sign_ins = sa.Table(
    "sign_ins",
    metadata,
    _column("hash", Name, key=True),
    _column("token_id", Name),
    _column("expires_at", Time),
    # The grants of the other workspaces that the browser can switch to.
    _optional("other_ids", Json),
    sa.Index("sign_ins_by_token", "token_id", "expires_at"),
    _owned_by("tokens", token_id="id"),
)

# Forms that have acted, so that none acts twice: see web/repeats.py.
sent_forms = sa.Table(
    "sent_forms",
    metadata,
    _column("id", Name, key=True),
    _optional("result", sa.LargeBinary),
    _column("created_at", Time),
)

# No foreign key, because the record of a workspace's deletion must outlive the workspace.
audit = _serial_table(
    "audit",
    _column("workspace_id", sa.BigInteger),
    _column("workspace", sa.Text),
    _column("actor", sa.Text),
    _column("action", sa.Text),
    _column("subject", sa.Text),
    _column("created_at", Time),
    _private_to(),
    sa.Index("audit_by_workspace", "workspace_id", "id"),
)

sessions = _workspace_table(
    "sessions",
    _column("id", Name, key=True),
    _column("title", sa.Text),
    # Case-folded in Python, because the two databases fold differently.
    _column("folded_title", sa.Text),
    _column("search_key", sa.BigInteger),
    _optional("project", Name),
    _column("author", Name),
    _column("owner", Name),
    _column("status", sa.Text),
    _column("version", sa.Integer),
    _column("step_count", sa.Integer),
    _column("thought_count", sa.Integer),
    _optional("outcome_id", Name),
    # Every write needs all of a session's branches, so they are kept in its row.
    _column("branches", Json),
    _column("sketches", sa.LargeBinary),
    _column("created_at", Time),
    _column("updated_at", Time),
    _private_to(),
    _optional("mark", Json),
    _optional("source", Json),
    # That of `source`, for queries.
    _optional("collection", Name),
    sa.UniqueConstraint("search_key", "workspace_id"),
    _partial_index(
        "private_sessions", "workspace_id", "id", "private_to", where="private_to IS NOT NULL"
    ),
    sa.Index("sessions_by_activity", "workspace_id", "updated_at", "id"),
    _of_workspace(),
)

steps = _workspace_table(
    "steps",
    _column("session_id", Name, key=True),
    _column("version", sa.Integer, key=True),
    _column("id", Name),
    _column("kind", Name),
    _column("branch", Name),
    _column("position", sa.Integer),
    _optional("number", sa.BigInteger),
    _optional("parent_id", Name),
    _optional("supersedes_id", Name),
    _optional("resolves_id", Name),
    _optional("basis_id", Name),
    _optional("superseded_by", Name),
    _optional("resolved_by", Name),
    _optional("outdated_by", Name),
    _column("is_rebellion", sa.Boolean),
    _column("challenges_assumption", sa.Boolean),
    _column("author", Name),
    _column("created_at", Time),
    _column("content", sa.Text),
    _column("sources", Json),
    _column("details", Json),
    # Facts of `details`: see `flags` in core/log/steps.py.
    _flag("ends_chain"),
    _flag("has_summary"),
    _flag("is_edit"),
    _flag("is_lateral"),
    _flag("lists_actions"),
    _flag("has_assignee"),
    sa.UniqueConstraint("id", "workspace_id"),
    sa.Index("steps_by_time", "workspace_id", "created_at", "id"),
    # Partial, so that an ordinary thought pays for none of these.
    _partial_index(
        "notes_by_session",
        "workspace_id",
        "session_id",
        "kind",
        "version",
        where="kind <> 'thought'",
    ),
    _partial_index(
        "notes_by_time", "workspace_id", "kind", "created_at", where="kind <> 'thought'"
    ),
    _partial_index("endings_by_time", "workspace_id", "created_at", where="ends_chain"),
    _partial_index("steps_by_basis", "basis_id", "workspace_id", where="basis_id IS NOT NULL"),
    _of_session(),
)

# A query can use a partial index only if it has its exact condition.
NOT_A_THOUGHT = steps.c.kind != sa.literal_column("'thought'")
ENDS_A_CHAIN = sa.text("steps.ends_chain")

chains = _workspace_table(
    "chains",
    _column("session_id", Name, key=True),
    # The caller's `chain_holder`.
    _column("holder", Name, key=True),
    _optional("connection", Name),
    _column("track", sa.Text),
    _column("next_on_track", sa.BigInteger),
    _column("next_number", sa.BigInteger),
    _column("total", sa.BigInteger),
    _column("length", sa.Integer),
    _optional("budget", sa.BigInteger),
    _column("repeats", sa.Integer),
    _column("finished", sa.Boolean),
    _column("fresh", sa.Boolean),
    _optional("digest", Name),
    _optional("guess_digest", Name),
    _column("guess", Json),
    _optional("subject_terms", sa.LargeBinary),
    _optional("has_reconnected", sa.Boolean),
    _optional("sent_number", sa.BigInteger),
    _optional("was_resumed", sa.Boolean),
    _optional("has_started", sa.Boolean),
    _optional("rivals", Json),
    _column("used_at", Time),
    sa.Index("chains_by_use", "holder", "finished", "used_at"),
    _partial_index("chains_by_guess", "guess_digest", where="guess_digest IS NOT NULL"),
    _of_session(),
)

# No foreign key, because the retry key of a deletion must outlive the deleted session.
retry_keys = _workspace_table(
    "retry_keys",
    _column("scope", Name, key=True),
    _column("key", Name, key=True),
    _column("digest", sa.Text),
    _column("result", Json),
    # References to the knowledge entries that were shown with the result.
    _optional("knowledge_refs", Json),
    _column("created_at", Time),
)

handoffs = _workspace_table(
    "handoffs",
    _column("name", Name, key=True),
    _column("session_id", Name),
    _column("version", sa.Integer),
    _column("track", sa.Text),
    _column("number", sa.BigInteger),
    _column("note", sa.Text),
    _column("branches", Json),
    # Copied values, only in imported handoffs and those from schema 0001. Others hold references.
    _column("knowledge", Json),
    _optional("knowledge_refs", Json),
    _column("author", Name),
    _column("created_at", Time),
    sa.Index("handoffs_by_session", "workspace_id", "session_id", "version"),
    _of_session(),
)

exports = _workspace_table(
    "exports",
    _column("name", Name, key=True),
    _column("session_id", Name),
    _column("content", sa.Text),
    _column("author", Name),
    _column("created_at", Time),
    sa.Index("exports_by_session", "workspace_id", "session_id"),
    _of_session(),
)

# The parts of a file that is too large for one request, until its last part comes.
uploads = _workspace_table(
    "uploads",
    _column("member", Name, key=True),
    _column("id", Name, key=True),
    _column("part", sa.Integer, key=True),
    _column("chars", sa.Integer),
    _column("created_at", Time),
    _column("content", sa.Text),
    _of_workspace(),
)

knowledge = _workspace_table(
    "knowledge",
    # Empty for the whole workspace, since a key cannot hold NULL.
    _column("project", Name, key=True),
    _column("key", Name, key=True),
    _column("version", sa.Integer, key=True),
    _column("latest", sa.Boolean),
    _column("deleted", sa.Boolean),
    _column("value", Json),
    _column("keywords", Json),
    _optional("step_id", Name),
    _column("author", Name),
    _column("created_at", Time),
    _of_workspace(),
)

# What replies and hooks have told whom: see core/log/told.py. It has no foreign key to its
# workspace, since most writes would then lock that one row.
told = _workspace_table(
    "told",
    # Empty for what a hook has told, so it has no foreign key.
    _column("session_id", Name, key=True),
    _column("reader", Name, key=True),
    _column("item", Name, key=True),
    # For an item that is a session.
    _optional("earlier_id", Name),
    # The step that held its answer, as a reply told it.
    _optional("answer_id", Name),
    _column("earlier_version", sa.Integer),
    _column("is_sure", sa.Boolean),
    _column("is_forgotten", sa.Boolean),
    _column("call", Name),
    _column("created_at", Time),
    _partial_index("told_by_earlier", "workspace_id", "earlier_id", where="earlier_id IS NOT NULL"),
    _owned_by("sessions", workspace_id="workspace_id", earlier_id="id"),
)

# Derived: see core/derived/cards.py. A card with no version is out of date.
cards = _serial_table(
    "cards",
    _column("workspace_id", sa.BigInteger),
    _column("session_id", Name),
    _column("search_key", sa.BigInteger),
    _optional("version", sa.Integer),
    _optional("finding", Json),
    _optional("is_answered", sa.Boolean),
    # The search key of the session whose answer it only repeats.
    _optional("original_key", sa.BigInteger),
    _optional("model", Name),
    _optional("digest", Name),
    _optional("vector", sa.LargeBinary),
    sa.UniqueConstraint("workspace_id", "session_id"),
    sa.Index("cards_in_order", "workspace_id", "id"),
    _of_session(),
    sqlite_autoincrement=True,
)

# The entries of the log that have yet to be indexed. Version 0 is a session's title.
search_queue = _serial_table(
    "search_queue",
    _column("workspace_id", sa.BigInteger),
    _column("session_id", Name),
    _column("version", sa.Integer),
    _column("chars", sa.Integer),
    sa.UniqueConstraint("workspace_id", "session_id", "version"),
    sa.Index("search_queue_by_workspace", "workspace_id", "id"),
    _of_session(),
    sqlite_autoincrement=True,
)

# The search index: see core/derived/segments.py.
search_segments = _serial_table(
    "search_segments",
    _column("workspace_id", sa.BigInteger),
    _column("documents", sa.BigInteger),
    _column("length", sa.BigInteger),
    _private_to(),
    # A rebuild is under way, and will drop it.
    _flag("is_replaced"),
    sa.Index("search_segments_by_workspace", "workspace_id"),
    _of_workspace(),
    sqlite_autoincrement=True,
)

search_postings = sa.Table(
    "search_postings",
    metadata,
    _column("segment_id", sa.BigInteger, key=True),
    _column("term", Name, key=True),
    _column("documents", sa.Integer),
    _column("entries", sa.Text),
)

# The stand-in for NOTIFY: see db/announcements.py. On Postgres it is empty without a pooler.
announcements = _serial_table(
    "announcements",
    _column("payload", sa.Text),
    sqlite_autoincrement=True,
)

# Legacy SSE streams that are open now, and messages on their way to the process that holds one.
sse_streams = sa.Table(
    "sse_streams",
    metadata,
    _column("id", Name, key=True),
    _column("token_id", Name),
    _column("seen_at", Time),
    _owned_by("tokens", token_id="id"),
)

sse_inbox = _serial_table(
    "sse_inbox",
    _column("stream_id", Name),
    _column("request_id", sa.Text),
    _column("body", sa.LargeBinary),
    _owned_by("sse_streams", stream_id="id"),
)
