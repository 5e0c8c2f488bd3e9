"""The one record of what a reader has been told, so that replies and hooks tell each thing once.

A reader is a chain's holder. What a reply tells is recorded with the session that the reply was
about, and what a hook tells with `NO_SESSION`.
"""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from thoughtline.core import ids
from thoughtline.core.log.visibility import visible
from thoughtline.db import Bound, Tx, one_of, writes
from thoughtline.db.columns import Joined
from thoughtline.db.tables import sessions, told
from thoughtline.models import Caller, JsonObject, Knowledge, now

NO_SESSION = ""
COMPACTION = "compaction"
"""The item of a conversation that has been compacted, and has not had its brief since."""
BLANK: JsonObject = {"earlier_version": 0, "is_sure": True, "is_forgotten": False, "call": ""}

_TOLD = told.c
_digest = functools.lru_cache(maxsize=4_096)(ids.digest)
_ALIKE = "workspace_id", "session_id", "reader", "is_forgotten", "created_at"
_KNOWN = (
    sa.select(_TOLD.item, _TOLD.is_sure)
    .where(
        _TOLD.workspace_id == sa.bindparam("workspace_id"),
        one_of(_TOLD.session_id, "session_ids"),
        _TOLD.reader == sa.bindparam("reader"),
        one_of(_TOLD.item, "items"),
        ~_TOLD.is_forgotten,
    )
    .order_by(_TOLD.is_sure)
)
_FORGET = (
    told.update()
    .where(_TOLD.workspace_id == sa.bindparam("its_workspace_id"))
    .where(one_of(_TOLD.session_id, "its_session_ids"), _TOLD.reader == sa.bindparam("its_reader"))
    .values(is_forgotten=sa.true())
)


def shown(chains: sa.FromClause) -> sa.ScalarSelect[str]:
    """The knowledge that a row of `chains` has been told, so that a write needs no further read."""
    return (
        sa.select(Joined(_TOLD.item + " " + _TOLD.call + ","))
        .where(*(_TOLD[name] == chains.c[name] for name in ("workspace_id", "session_id")))
        .where(_TOLD.reader == chains.c.holder, _TOLD.earlier_id.is_(None), ~_TOLD.is_forgotten)
        .scalar_subquery()
    )


def is_new(item: str, already: str, call: str) -> bool:
    """A retry of a call is told the same, since the first reply may never have arrived."""
    return item not in already or f"{item} {call}" in already


def knowledge_item(entry: Knowledge) -> str:
    """A session's item is its id."""
    return _digest(entry.project, entry.key, entry.version)


def row(caller: Caller, session_id: str, what: Knowledge | str, *, call: str = "") -> JsonObject:
    """`what` is an entry, an earlier session's id, or `COMPACTION`."""
    is_session = isinstance(what, str) and what != COMPACTION
    return BLANK | {
        "workspace_id": caller.workspace_id,
        "session_id": session_id,
        "reader": caller.chain_holder,
        "item": what if isinstance(what, str) else knowledge_item(what),
        "earlier_id": what if is_session else None,
        "answer_id": None,
        "call": call,
        "created_at": now(),
    }


def record(rows: Sequence[JsonObject]) -> list[Bound]:
    """The write for one reply, if it tells anything, for `commit_together`."""
    params = {
        _parameter(name, at): value for at, each in enumerate(rows) for name, value in each.items()
    }
    return [Bound(_upsert(len(rows)), params)] if rows else []


@functools.cache
def _parameter(column: str, at: int) -> str:
    return f"told_{column}" if column in _ALIKE else f"told{at}_{column}"


@functools.cache
def _upsert(count: int) -> sa.Executable:
    bind = functools.cache(lambda name, kind: sa.bindparam(name, type_=kind))
    rows = [{c.name: bind(_parameter(c.name, at), c.type) for c in _TOLD} for at in range(count)]
    insert = postgresql.insert(told).inline().values(rows)
    return insert.on_conflict_do_update(index_elements=told.primary_key, set_=_told_again(insert))


def _told_again(insert: postgresql.Insert) -> JsonObject:
    """A session keeps the time when it first reached its reader, which digests go by."""
    new = insert.excluded
    time = sa.case((_TOLD.earlier_id.is_(None), new.created_at), else_=_TOLD.created_at)
    return {c.name: new[c.name] for c in _TOLD if not c.primary_key} | {"created_at": time}


def known(
    tx: Tx, caller: Caller, session_ids: Iterable[str], items: Collection[str]
) -> dict[str, bool]:
    """Those of `items` that the caller has been told in these sessions, and whether in full."""
    ours = {"workspace_id": caller.workspace_id, "reader": caller.chain_holder}
    params = ours | {"session_ids": list(session_ids), "items": list(items)}
    return {row[0]: row[1] for row in tx.compiled_rows(_KNOWN, params)} if items else {}


def tells_more(item: str, is_sure: bool, already: Mapping[str, bool]) -> bool:
    """A line about a session does not stand in for its whole entry."""
    return item not in already or (is_sure and not already[item])


def by_hooks(tx: Tx, caller: Caller, items: Collection[str]) -> set[str]:
    """Those of `items` that a hook has told in full."""
    found = known(tx, caller, [NO_SESSION], items) if caller.conversation else {}
    return {item for item, is_sure in found.items() if is_sure}


def add(tx: Tx, rows: Collection[JsonObject]) -> set[str]:
    """Returns the items that are new, so that only one of two hooks that run at once tells each."""
    insert = postgresql.insert(told).values(sorted(rows, key=lambda each: each["item"]))
    is_due = _TOLD.is_forgotten | (insert.excluded.is_sure & ~_TOLD.is_sure)
    upsert = insert.on_conflict_do_update(None, told.primary_key, None, _told_again(insert), is_due)
    return set(tx.values(upsert.returning(_TOLD.item)))


@writes
def claim(tx: Tx, caller: Caller, rows: Sequence[JsonObject]) -> set[str]:
    """Like `add`, for what a hook has found."""
    rows = still_visible(tx, caller, rows)
    return add(tx, rows) if rows else set()


def still_visible(tx: Tx, caller: Caller, rows: Sequence[JsonObject]) -> list[JsonObject]:
    """Less those whose session has been deleted or hidden since it was found."""
    named = one_of(sessions.c.id, [each["earlier_id"] for each in rows if each["earlier_id"]])
    query = sa.select(sessions.c.id).where(visible(sessions, caller), named)
    left = {None, *tx.values(query.with_for_update(read=True, key_share=True))}
    return [each for each in rows if each["earlier_id"] in left]


def forget(caller: Caller, session_ids: Iterable[str]) -> Bound:
    """The write that lets the caller be told again all that it was told in these sessions."""
    params = {"its_workspace_id": caller.workspace_id, "its_reader": caller.chain_holder}
    return Bound(_FORGET, params | {"its_session_ids": list(session_ids)})


@writes
def remove(tx: Tx, caller: Caller, item: str) -> bool:
    """False if another hook got there first."""
    key = {"session_id": NO_SESSION, "reader": caller.chain_holder, "item": item}
    ours = told.delete().filter_by(workspace_id=caller.workspace_id, is_forgotten=False)
    return tx.run(ours.filter_by(**key)) > 0
