"""Makes a session private, or shares it, with all that is derived from it."""

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.curating import traces
from thoughtline.core.index import reset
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

    reset.reset(tx, workspace_id, [session], list(reading.in_batches(tx, caller, session)))

    audit.follow_privacy(tx, caller, session)
    audit.record_on(tx, caller, "session.private" if private else "session.share", session)
    if not private:
        return ["Everyone in the workspace can now read this session.", *traces.remove(tx, caller)]
    others = sorted(_authors(tx, caller, session) - {session.owner})
    shut_out = f"It has steps by {text.listed(others)}, who can no longer see it."
    return [shut_out] * bool(others) + traces.remove(tx, caller)


def _authors(tx: Tx, caller: Caller, session: Session) -> set[str]:
    query = sa.select(tables.steps.c.author).distinct().where(steps.OF_SESSION)
    return set(tx.values(query, sessions.key(caller, session.id)))
