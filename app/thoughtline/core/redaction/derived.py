"""Renews what is derived from a session's text, once some of that text has been redacted."""

from thoughtline.core.index import reset
from thoughtline.core.redaction import quoted_titles
from thoughtline.core.redaction.quoted_titles import Edits
from thoughtline.core.sessions import chains, retries, sessions, sketches, visibility
from thoughtline.db import Tx, tables
from thoughtline.models import Session


def renew(tx: Tx, workspace_id: int, before: Session, edits: Edits) -> Session:
    """`before` is the locked session as it was. Returns it as it now is."""
    reader = visibility.whole_workspace(workspace_id)
    session = sessions.resolve(tx, reader, before.id)
    if edits or session != before:
        session.title = tx.in_thread(
            lambda: quoted_titles.renewed(before.title, session.title, edits)
        )
        sketches.reload(tx, reader, session)
        # A writer that read the old row now loses its race, and cannot put the old names back.
        session.version += 1
        sessions.update(tx, reader, session, "title", "folded_title", "sketches", "version")
        reset.reset(tx, workspace_id, [before], [old for old, _ in edits])
        _forget_digests(tx, workspace_id, before, session, edits)
    sessions.announce(tx, workspace_id, session, relisted=True)
    return session


def _forget_digests(
    tx: Tx, workspace_id: int, before: Session, after: Session, edits: Edits
) -> None:
    """With the rest of a text known, its digest would let anyone test guesses of a password."""
    its = {"workspace_id": workspace_id, "session_id": after.id}
    chains.forget_digests(tx, workspace_id, after.id)
    tx.run(tables.told.update().filter_by(**its), {"call": ""})
    versions = {old.version for old, _ in edits}
    if (before.title, before.project) != (after.title, after.project):
        versions.add(0)
    retries.forget_digests(tx, workspace_id, after, versions)
