"""What speaks against the steps that knowledge entries were promoted from."""

from collections.abc import Collection

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.findings import repetition
from thoughtline.core.findings.marks import applied
from thoughtline.core.log import sessions, visibility
from thoughtline.db import Tx, one_of, tables
from thoughtline.db.tables import steps
from thoughtline.models import Caller, Kind, Mark


def of_steps(tx: Tx, caller: Caller, step_ids: Collection[str]) -> dict[str | None, Mark]:
    """By step id: the warning that its session has or inherits, or else that it was corrected."""
    query = sa.select(*sessions.COLUMNS, steps.c.id).select_from(steps.join(tables.sessions))
    query = query.where(visibility.visible(tables.sessions, caller), one_of(steps.c.id, step_ids))
    owners = {row[-1]: sessions.from_row(row) for row in tx.rows(query)}
    by_id = applied(tx, caller, owners.values())
    marks = {step_id: by_id[session.id].mark for step_id, session in owners.items()}
    warned = {step_id: mark for step_id, mark in marks.items() if mark and mark.is_warning}
    return _corrections(tx, caller, owners.keys() - warned.keys()) | warned


def _corrections(tx: Tx, caller: Caller, step_ids: Collection[str]) -> dict[str | None, Mark]:
    """For steps that a finding has put right, which leaves their session with no warning."""
    if not step_ids:
        return {}
    new = steps.alias("finding").c
    query = (
        sa.select(*steps.c["id", "kind", "content"], *new["content", "details"])
        .add_columns(new.author, new.created_at)
        .where(visibility.visible(steps, caller), one_of(steps.c.id, step_ids))
        .where(new.workspace_id == steps.c.workspace_id, new.session_id == steps.c.session_id)
        .where(new.kind == Kind.FINDING, new.version > steps.c.version)
        .order_by(new.version)
    )
    found: dict[str | None, Mark] = {}
    for key, kind, was, answer, details, author, time in tx.rows(query):
        if repetition.is_same(answer, was):
            found.pop(key, None)
        elif kind == Kind.FINDING or key in found or (details or {}).get("is_correction"):
            reason = f"Its session has since found: {text.line(answer, 300)}"
            found[key] = Mark(kind="outdated", reason=reason, author=author, created_at=time)
    return found
