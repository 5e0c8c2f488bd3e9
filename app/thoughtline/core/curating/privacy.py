"""Makes a session private, or shares it, with all that is derived from it."""

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.curating import traces
from thoughtline.core.index import documents, postings, removal, segments
from thoughtline.core.meaning import vectors
from thoughtline.core.recall import history
from thoughtline.core.sessions import reading, sessions, steps
from thoughtline.db import Tx, tables
from thoughtline.errors import Forbidden
from thoughtline.models import Caller, Session


def change(tx: Tx, caller: Caller, session: Session, *, private: bool) -> list[str]:
    """Returns warnings. The session is locked, and its version must rise in this transaction."""
    if caller.member != session.owner:
        raise Forbidden(
            f"only its creator, {text.quoted(session.owner)}, can make this session private."
        )
    workspace_id = caller.workspace_id
    # Teammates hear of a session that is being hidden exactly as they would of its deletion.
    sessions.announce(tx, workspace_id, session, relisted=True)
    session.private_to = session.owner if private else None
    sessions.update(tx, caller, session, "private_to")

    indexed = list(documents.of_session(session, reading.in_batches(tx, caller, session)))
    removal.remove(tx, workspace_id, indexed)
    segment = tx.in_thread(lambda: postings.invert(indexed, session.private_to))
    segments.add_segment(tx, workspace_id, segment)
    vectors.republish(tx, workspace_id, session.id)

    audit.follow_privacy(tx, caller, session)
    audit.record_on(tx, caller, "session.private" if private else "session.share", session)
    if not private:
        return ["Everyone in the workspace can now read this session.", *traces.remove(tx, caller)]
    history.drop_late(tx, caller, session)
    others = sorted(_authors(tx, caller, session) - {session.owner})
    shut_out = f"It has steps by {text.listed(others)}, who can no longer see it."
    return [shut_out] * bool(others) + traces.remove(tx, caller)


def _authors(tx: Tx, caller: Caller, session: Session) -> set[str]:
    query = sa.select(tables.steps.c.author).distinct().where(steps.OF_SESSION)
    return set(tx.values(query, sessions.key(caller, session.id)))
