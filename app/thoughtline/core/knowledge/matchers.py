"""Keeps each workspace's knowledge in memory, and up to date.

A unit of work never builds an index: on SQLite that would hold up every writer. It is put off until
the index is ready, which is built once, on a thread, for all the calls that wait.
"""

import asyncio
import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pydantic_core
import sqlalchemy as sa

from thoughtline.core.knowledge import knowledge
from thoughtline.core.knowledge.matcher import Analysed, Index, Matcher
from thoughtline.db import Database, NotReady, Tx, reads, tables
from thoughtline.models import Caller, Knowledge

CACHED_BYTES = 100_000_000
BYTES_PER_ENTRY = 2_500

_STORED = tables.knowledge.c
_PLAIN = ("project", "key", "version", "deleted", "author", "created_at")
# The JSON stays text, because most rows are only compared with what was read before.
_LATEST = sa.select(
    *_STORED[_PLAIN],
    _STORED.step_id.is_not(None),
    *(sa.cast(column, sa.Text) for column in _STORED["value", "keywords"]),
).where(
    _STORED.workspace_id == sa.bindparam("workspace_id", type_=sa.BigInteger),
    _STORED.latest,
    # A project's deletion hides what another spelling of the project has for the key.
    ~_STORED.deleted | (_STORED.project != ""),
)
_EMPTY = Index([])


@dataclass(slots=True)
class _Cached:
    built: tuple[int, Index] | None = None
    """The knowledge's version, and its index."""
    by_row: dict[int, Analysed] = field(default_factory=dict)
    """By the hash of the whole row, because redaction rewrites a version in place."""
    size: int = 0
    used_at: float = 0
    building: asyncio.Lock = field(default_factory=asyncio.Lock)


def at_version(tx: Tx, caller: Caller, project: str | None, version: int) -> Matcher:
    """Runs no statement. `version` is what the unit has read as the workspace's."""
    if not version:
        return Matcher(_EMPTY, project)
    cached = tx.cache.get(_Cached, {}).get(caller.workspace_id)
    built = cached and cached.built
    # An index made during this call will do, or a stream of edits could put it off for ever.
    if not built or (built[0] != version and _Cached not in tx.prepared):
        raise NotReady(_Cached, functools.partial(_refresh, caller=caller))
    cached.used_at = time.monotonic()
    return Matcher(built[1], project)


def current(tx: Tx, caller: Caller, project: str | None) -> Matcher:
    return at_version(tx, caller, project, knowledge.version(tx, caller))


get = reads(current)


async def entries(db: Database, caller: Caller, project: str | None) -> list[Knowledge]:
    """Like `knowledge.list_effective`, but from memory, and with no `step_id`."""
    return (await get(db, caller, project)).entries()


async def _refresh(db: Database, caller: Caller) -> None:
    every: dict[int, _Cached] = db.cache.setdefault(_Cached, {})
    cached = every.setdefault(caller.workspace_id, _Cached())
    async with cached.building:
        version = await reads(knowledge.version)(db, caller)
        if not cached.built or cached.built[0] != version:
            rows = await _latest_rows(db, caller.workspace_id)
            cached.by_row, index, cached.size = await asyncio.to_thread(_build, rows, cached.by_row)
            cached.built = version, index
    cached.used_at = time.monotonic()
    every[caller.workspace_id] = cached
    _evict(every)


@reads
def _latest_rows(tx: Tx, workspace_id: int) -> list[Sequence[Any]]:
    return tx.compiled_rows(_LATEST, {"workspace_id": workspace_id})


def _build(
    rows: list[Sequence[Any]], earlier: dict[int, Analysed]
) -> tuple[dict[int, Analysed], Index, int]:
    hashed = {hash(tuple(row)): row for row in rows}
    by_row = {key: earlier.get(key) or Analysed(_entry(row)) for key, row in hashed.items()}
    size = sum(BYTES_PER_ENTRY + len(value) + len(keywords) for *_, value, keywords in rows)
    return by_row, Index(by_row.values()), size + BYTES_PER_ENTRY


def _entry(row: Sequence[Any]) -> Knowledge:
    *plain, is_promoted, value, keywords = row
    fields = dict(zip(_PLAIN, plain, strict=True))
    fields["is_promoted"] = bool(is_promoted)
    fields["project"] = fields["project"] or None
    parse = pydantic_core.from_json
    return Knowledge(**fields, value=parse(value), keywords=parse(keywords), step_id=None)


def _evict(every: dict[int, _Cached]) -> None:
    """The least recently used go first. The latest stays, however large it is."""
    excess = sum(cached.size for cached in every.values()) - CACHED_BYTES
    for workspace_id in sorted(every, key=lambda each: every[each].used_at)[:-1]:
        if excess > 0 and not every[workspace_id].building.locked():
            excess -= every.pop(workspace_id).size
