"""Whom recall has told of what: a session's links, and whose findings reached other members."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core.log import sessions, told
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, reads, tables
from thoughtline.models import Caller, Session, member_key

LINKS_LISTED = 50

_TOLD = tables.told.c


class Links(NamedTuple):
    """Both are latest first."""

    told_of: list[Session]
    reached: list[Session]
    is_cut: bool


class Reach(NamedTuple):
    session: Session
    told: list[str]
    hinted: list[str]
    """Those to whom it was named only as perhaps related."""


@reads
def links(tx: Tx, caller: Caller, session_id: str, *, in_full: bool = False) -> Links:
    most = None if in_full else LINKS_LISTED

    def linked(this: sa.Column[str], other: sa.Column[str]) -> list[Session]:
        its = visible(tables.told, caller), this == session_id, other != told.NO_SESSION
        query = sa.select(other).where(*its).group_by(other)
        latest = query.order_by(sa.func.max(_TOLD.created_at).desc())
        session_ids = tx.values(latest.limit(most and most + 1))
        found = sessions.by_ids(tx, caller, session_ids) if session_ids else {}
        return [found[each] for each in session_ids if each in found]

    later, earlier = _TOLD.session_id, _TOLD.earlier_id
    told_of, reached = linked(later, earlier), linked(earlier, later)
    is_cut = not in_full and max(len(told_of), len(reached)) > LINKS_LISTED
    return Links(told_of[:most], reached[:most], is_cut)


def between(tx: Tx, caller: Caller, since: datetime, until: datetime) -> list[Reach]:
    """The sessions that reached most members come first."""
    tokens = sa.select(tables.tokens.c.id, tables.tokens.c.member)
    members = tx.pairs(tokens.filter_by(workspace_id=caller.workspace_id))
    members |= {member_key(caller.workspace, member): member for member in members.values()}
    later = tables.sessions.c
    author = sa.select(later.author).filter_by(workspace_id=_TOLD.workspace_id, id=_TOLD.session_id)
    query = sa.select(*_TOLD["earlier_id", "reader", "is_sure"], author.scalar_subquery()).where(
        visible(tables.told, caller),
        _TOLD.earlier_id.is_not(None),
        _TOLD.created_at.between(since, until),
    )
    # A caller on the database itself has no token, and is most likely the session's author.
    tellings = {
        (session_id, members.get(reader.partition(" ")[0], author) or "", is_sure)
        for session_id, reader, is_sure, author in tx.rows(query)
    }
    found = sessions.by_ids(tx, caller, {telling[0] for telling in tellings})
    readers: dict[str, dict[str, bool]] = defaultdict(dict)
    for session_id, member, is_sure in sorted(tellings):
        if session_id in found and member not in ("", found[session_id].author):
            readers[session_id][member] = is_sure
    reached = [
        Reach(found[key], [m for m in sure if sure[m]], [m for m in sure if not sure[m]])
        for key, sure in readers.items()
    ]
    return sorted(reached, key=lambda each: (-len(each.told), -len(each.hinted)))
