"""The one call for whatever edits, hides or removes text. It need know no more of derived data."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from thoughtline.core.derived import documents, postings, queue, removal, segments
from thoughtline.db import Change, Tx, one_of, tables
from thoughtline.models import Session, Step


def reset(
    tx: Tx, workspace_id: int, sessions: Sequence[Session], steps: Sequence[Step] = ()
) -> None:
    """Forgets all that was derived from these sessions' titles and these steps, and their cards.

    Call it after the change, with both as they were before. The sessions are locked, and their
    versions rise in this transaction. What is left of them is found by its words at once.
    """
    session_ids = [session.id for session in sessions]
    _reset_postings(tx, workspace_id, sessions, steps)
    queue.add(tx, workspace_id, session_ids, [step.id for step in steps])

    lock_cards(tx, workspace_id)
    its = tables.cards.delete().filter_by(workspace_id=workspace_id)
    its = its.where(one_of(tables.cards.c.session_id, session_ids))
    # An empty card with a new id has every process drop its copy of the vector.
    if blank := tx.rows(its.returning(*tables.cards.c["workspace_id", "session_id", "search_key"])):
        tx.insert_many(tables.cards, [row._asdict() for row in blank])
    for session in sessions:
        tx.announce(Change(workspace_id, "finding", session.id, session.private_to))


def lock_all(tx: Tx, workspace_id: int) -> None:
    """Waits for whoever is indexing the workspace, and keeps others from starting."""
    segments.lock(tx, workspace_id)
    lock_cards(tx, workspace_id)


def lock_cards(tx: Tx, workspace_id: int) -> None:
    """With this lock, a workspace's cards commit in the order of their ids."""
    tx.lock(f"cards {workspace_id}")


def _reset_postings(
    tx: Tx, workspace_id: int, sessions: Sequence[Session], steps: Sequence[Step]
) -> None:
    segments.lock(tx, workspace_id)
    versions = defaultdict(set, {session.id: {postings.TITLE} for session in sessions})
    for step in steps:
        versions[step.session_id].add(step.version)
    queued = queue.drop(tx, workspace_id, versions)
    ours = sa.select(*tables.search_segments.c["id", "is_replaced"])
    holders = tx.pairs(ours.filter_by(workspace_id=workspace_id))
    if any(holders.values()):
        # During a rebuild, what is queued is in an old segment too.
        queued.clear()

    def stored() -> dict[int, Sequence[str]]:
        titles = (documents.of_title(s) for s in sessions if (s.id, postings.TITLE) not in queued)
        written = (documents.of_step(s) for s in steps if (s.session_id, s.version) not in queued)
        return {number: terms for number, terms in (*titles, *written) if terms}

    if holders and (terms := tx.in_thread(stored) if steps else stored()):
        removal.remove(tx, list(holders), terms)
