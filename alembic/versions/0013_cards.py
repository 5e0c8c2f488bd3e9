"""Gives each session one card, and keeps one record of what readers have been told.

Vectors carry over. The server makes the findings in the background.
"""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")
KEY_BITS = 39


def _column(name: str, kind: object) -> sa.Column:
    return sa.Column(name, kind, nullable=False)


def _of_session(table: str, column: str = "session_id") -> sa.ForeignKeyConstraint:
    targets, name = ["sessions.workspace_id", "sessions.id"], f"{table}_sessions_fk"
    return sa.ForeignKeyConstraint(["workspace_id", column], targets, name=name, ondelete="CASCADE")


def _serial_table(name: str, unique: list[str], *columns: sa.Column) -> sa.Table:
    return op.create_table(
        name,
        _column("id", SERIAL),
        _column("workspace_id", sa.BigInteger),
        _column("session_id", NAME),
        *columns,
        sa.PrimaryKeyConstraint("id", name=f"{name}_pk"),
        sa.UniqueConstraint(*unique, name=f"{name}_{'_'.join(unique)}_key"),
        _of_session(name),
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    _cards()
    _queue()
    _told()
    replaced = sa.Column("is_replaced", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("search_segments", replaced)
    # A rebuild that was killed left these.
    op.execute(
        "DELETE FROM search_postings WHERE NOT EXISTS"
        " (SELECT 1 FROM search_segments WHERE search_segments.id = segment_id)"
    )


def _cards() -> None:
    _serial_table(
        "cards",
        ["workspace_id", "session_id"],
        _column("search_key", sa.BigInteger),
        sa.Column("version", sa.Integer),
        sa.Column("finding", sa.Text),
        sa.Column("is_answered", sa.Boolean),
        sa.Column("model", NAME),
        sa.Column("digest", NAME),
        sa.Column("vector", sa.LargeBinary),
    )
    op.create_index("cards_in_order", "cards", ["workspace_id", "id"])
    kept = "workspace_id, session_id, search_key, model, digest, vector"
    op.execute(f"INSERT INTO cards ({kept}) SELECT {kept} FROM session_vectors ORDER BY id")
    op.drop_table("session_vectors")


def _queue() -> None:
    """A row named its document by one number, and held its terms."""
    queued = sa.text(
        f"SELECT q.workspace_id, s.id AS session_id, q.document >> {KEY_BITS} AS version,"
        " max(length(q.terms)) AS chars FROM search_queue q JOIN sessions s"
        f" ON s.workspace_id = q.workspace_id AND s.search_key = q.document & {2**KEY_BITS - 1}"
        " GROUP BY 1, 2, 3"
    )
    rows = [row._asdict() for row in op.get_bind().execute(queued)]
    op.drop_table("search_queue")
    columns = _column("version", sa.Integer), _column("chars", sa.Integer)
    queue = _serial_table("search_queue", ["workspace_id", "session_id", "version"], *columns)
    op.create_index("search_queue_by_workspace", "search_queue", ["workspace_id", "id"])
    op.bulk_insert(queue, rows)


def _told() -> None:
    op.create_table(
        "told",
        _column("workspace_id", sa.BigInteger),
        _column("session_id", NAME),
        _column("reader", NAME),
        _column("item", NAME),
        sa.Column("earlier_id", NAME),
        _column("earlier_version", sa.Integer),
        _column("is_sure", sa.Boolean),
        _column("is_forgotten", sa.Boolean),
        _column("call", NAME),
        _column("created_at", TIME),
        sa.PrimaryKeyConstraint("workspace_id", "session_id", "reader", "item", name="told_pk"),
        _of_session("told", "earlier_id"),
    )
    where = sa.text("earlier_id IS NOT NULL")
    columns = ["workspace_id", "earlier_id"]
    op.create_index("told_by_earlier", "told", columns, postgresql_where=where, sqlite_where=where)
    op.execute(
        "INSERT INTO told SELECT workspace_id, session_id, token_id, earlier_id, earlier_id,"
        " earlier_version, is_sure, state = 'forgotten', call, created_at"
        " FROM recalls WHERE state <> 'late'"
    )
    op.execute(
        "INSERT INTO told SELECT workspace_id, '', chain_owner, item, NULL, 0, true, false, '',"
        " created_at FROM mentions"
    )
    _name_mentioned_sessions()
    op.drop_table("recalls")
    op.drop_table("mentions")
    # It held which knowledge a chain had seen, so each entry can now come once more.
    op.execute("ALTER TABLE chains DROP COLUMN shown")


def _name_mentioned_sessions() -> None:
    """A hook's record held a digest of the session's id."""
    database = op.get_bind()
    mentioned = database.execute(sa.text("SELECT * FROM mentions")).all()
    sessions = database.execute(sa.text("SELECT workspace_id, id FROM sessions"))
    named = {(workspace_id, _digest(each)): each for workspace_id, each in sessions}
    update = sa.text(
        "UPDATE told SET item = :named, earlier_id = :named WHERE workspace_id = :workspace_id"
        " AND session_id = '' AND reader = :chain_owner AND item = :item"
    )
    for row in mentioned:
        if session_id := named.get((row.workspace_id, row.item)):
            database.execute(update, row._asdict() | {"named": session_id})


def _digest(session_id: str) -> str:
    said = json.dumps([session_id], ensure_ascii=False).encode()
    return hashlib.blake2b(said, digest_size=12).hexdigest()
