"""Where an outcome repeats a next action's note and only one of them is resolved, resolves both."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

OUTCOMES = sa.text("""
    SELECT s.workspace_id, s.id AS session_id, o.id, o.details
    FROM sessions s JOIN steps o ON o.workspace_id = s.workspace_id AND o.id = s.outcome_id
    WHERE o.details LIKE '%"next_actions"\\:["%'
""")
# These are the notes that an outcome's actions were listed as. An open one comes last, and counts.
NOTES = sa.text("""
    SELECT id, content, resolved_by, details FROM steps
    WHERE workspace_id = :workspace_id AND session_id = :session_id AND kind = 'next_action'
        AND superseded_by IS NULL AND branch = 'main'
    ORDER BY resolved_by IS NULL, version
""")


def plain(content: str) -> str:
    return " ".join(content.casefold().split()).rstrip(".")


def store(workspace_id: int, step_id: str, column: str, value: str) -> None:
    update = f"UPDATE steps SET {column} = :value WHERE workspace_id = :ours AND id = :id"
    op.get_bind().execute(sa.text(update), {"value": value, "ours": workspace_id, "id": step_id})


def upgrade() -> None:
    for outcome in op.get_bind().execute(OUTCOMES).all():
        ours, details = outcome.workspace_id, json.loads(outcome.details)
        found = op.get_bind().execute(NOTES, outcome._asdict())
        notes = {plain(note.content): note for note in found}
        points = details["completion"]["next_actions"]
        for at, point in enumerate(points):
            if (note := notes.get(plain(point))) is None:
                continue
            resolvers = details.setdefault("resolvers", [""] * len(points))
            assignees = details.setdefault("assignees", [""] * len(points))
            if resolvers[at] and not note.resolved_by:
                store(ours, resolvers[at], "resolves_id", note.id)
                store(ours, note.id, "resolved_by", resolvers[at])
            resolvers[at] = resolvers[at] or note.resolved_by or ""
            assignees[at] = json.loads(note.details).get("assignee") or assignees[at]
        if details != json.loads(outcome.details):
            compact = json.dumps(details, ensure_ascii=False, separators=(",", ":"))
            store(ours, outcome.id, "details", compact)
