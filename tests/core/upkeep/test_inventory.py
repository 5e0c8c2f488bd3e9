"""Redaction accounts for every column, so a new one cannot be forgotten."""

import sqlalchemy as sa

from thoughtline.core.upkeep import inventory
from thoughtline.db import tables

DERIVED = {
    "sessions": "folded_title sketches",
    "chains": "digest guess_digest guess subject_terms",
    "retry_keys": "digest",
    "told": "call",
    "cards": "finding digest vector",
    "search_postings": "term entries",
}
"""What would give a text away, or confirm a guess of it. `rewriting.py` renews or clears these."""

IN_TRANSIT = {"announcements": "payload", "sse_inbox": "request_id body"}
"""Messages between processes. `Database.erase_traces` or their delivery deletes them."""

NOT_WRITTEN = {
    "workspaces": "name secrets prune",
    "members": "name legacy_session_id",
    "tokens": "id member role hash kind name parent_id client_id audience person rule",
    "sign_ins": "hash token_id other_ids",
    # Both are made with a key that only the browser which sent the form has.
    "sent_forms": "id result",
    "admission_rules": "claim value role",
    "bars": "kind value name",
    "arrivals": "hash person",
    "oauth_clients": "id name redirect_uris secret_hash",
    "oauth_secrets": "hash token_id kind challenge redirect_uri salt",
    "audit": "workspace actor action private_to",
    "sessions": "id author owner status outcome_id private_to",
    "steps": "session_id id kind author parent_id supersedes_id resolves_id basis_id "
    "superseded_by resolved_by outdated_by",
    "chains": "session_id holder rivals",
    "retry_keys": "scope",
    "handoffs": "session_id author",
    "exports": "session_id author",
    "uploads": "member",
    "knowledge": "step_id author",
    "told": "session_id reader item earlier_id answer_id",
    "cards": "session_id model",
    "search_queue": "session_id",
    "search_segments": "private_to",
    "sse_streams": "id token_id",
    "sse_inbox": "stream_id",
}
"""Ids, the names of members, workspaces and grants, and the server's own words. These stay."""


def test_every_column_that_can_hold_text_is_in_the_inventory_once():
    groups = inventory.WRITTEN, DERIVED, IN_TRANSIT, NOT_WRITTEN
    listed = [
        f"{table}.{column}"
        for group in groups
        for table, columns in group.items()
        for column in columns.split()
    ]
    existing = [
        str(column)
        for table in tables.metadata.sorted_tables
        for column in table.c
        if not isinstance(column.type, sa.Integer | sa.Boolean | sa.DateTime)
    ]
    assert sorted(listed) == sorted(existing), "Add it to inventory.WRITTEN, or to a group above."
