"""A mark says whether a session's finding held. A duplicate's mark names its original."""

from collections.abc import Iterator

import sqlalchemy as sa

from thoughtline.core.log import sessions
from thoughtline.db import Tx, tables
from thoughtline.models import Caller, Session

# No mark is stored as NULL, or as JSON's null.
IS_MARKED = sa.cast(tables.sessions.c.mark, sa.Text) != "null"


def originals(tx: Tx, caller: Caller, session: Session) -> Iterator[Session]:
    """The session's original, then that one's, for as long as the caller can see them."""
    seen = {session.id}
    while session.mark and session.mark.duplicate_of and session.mark.duplicate_of not in seen:
        if (found := sessions.find(tx, caller, session.mark.duplicate_of)) is None:
            return
        seen.add(found.id)
        yield (session := found)
