"""A mark says whether a session's finding held. A duplicate's mark names its original."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from thoughtline.core.sessions import sessions, visibility
from thoughtline.db import Tx, one_of, tables
from thoughtline.models import Caller, MarkKind, Session

_SESSIONS = tables.sessions.c
IS_A_DUPLICATE = sa.cast(_SESSIONS.mark, sa.Text).contains('"duplicate_of":"')
_MARKS = sa.select(_SESSIONS.search_key, _SESSIONS.mark).where(
    visibility.visible(tables.sessions), one_of(_SESSIONS.search_key, "keys")
)


def among(tx: Tx, caller: Caller, search_keys: Sequence[int]) -> dict[int, MarkKind]:
    stored = tx.compiled_rows(_MARKS, visibility.params(caller) | {"keys": search_keys})
    return {key: mark["kind"] for key, mark in stored if mark}


def originals(tx: Tx, caller: Caller, session: Session) -> Iterator[Session]:
    """The session's original, then that one's, for as long as the caller can see them."""
    seen = {session.id}
    while session.mark and session.mark.duplicate_of and session.mark.duplicate_of not in seen:
        if (found := sessions.find(tx, caller, session.mark.duplicate_of)) is None:
            return
        seen.add(found.id)
        yield (session := found)


def original(tx: Tx, caller: Caller, session: Session) -> Session:
    """The last of `originals`, or the session itself if it has none."""
    return [session, *originals(tx, caller, session)][-1]
