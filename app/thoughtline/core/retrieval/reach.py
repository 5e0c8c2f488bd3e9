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


class Telling(NamedTuple):
    time: datetime
    is_sure: bool
    """Otherwise it was named only as perhaps related."""


class Reach(NamedTuple):
    session: Session
    readers: dict[str, Telling]
    """By member: the first time, and whether it was ever told as sure."""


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
    query = sa.select(
        *_TOLD["earlier_id", "reader", "is_sure", "created_at"], author.scalar_subquery()
    ).where(
        visible(tables.told, caller),
        _TOLD.earlier_id.is_not(None),
        _TOLD.created_at.between(since, until),
    )
    readers: dict[str, dict[str, Telling]] = defaultdict(dict)
    for session_id, reader, is_sure, time, writer in tx.rows(query.order_by(_TOLD.created_at)):
        # A caller on the database itself has no token, and is most likely the session's author.
        if member := members.get(reader.partition(" ")[0], writer):
            first = readers[session_id].get(member, Telling(time, is_sure))
            readers[session_id][member] = Telling(first.time, first.is_sure or is_sure)
    found = sessions.by_ids(tx, caller, readers)
    reached = [Reach(found[key], each) for key, each in readers.items() if key in found]
    return sorted(reached, key=lambda each: -len(each.readers))
