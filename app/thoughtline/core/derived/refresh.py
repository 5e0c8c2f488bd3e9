"""Brings cards up to date with their sessions' logs."""

import asyncio
import dataclasses
import logging
from collections.abc import AsyncIterator, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from thoughtline.core import findings, ids
from thoughtline.core.derived import cards, reset, segments, vectors
from thoughtline.core.derived.model import Model
from thoughtline.core.derived.service import Meaning
from thoughtline.core.log import sessions, visibility
from thoughtline.db import Change, Database, Tx, database, one_of, reads, statements, tables, writes
from thoughtline.models import JsonObject, Session, Step

log = logging.getLogger(__name__)

AT_ONCE = 8
EXPIRED_AT_ONCE = 5_000

_SESSIONS, _CARDS = tables.sessions.c, tables.cards.c
_thread = ThreadPoolExecutor(1, "cards")

_MODEL = sa.bindparam("model", type_=sa.Text)
_IS_BEHIND = sa.or_(
    _CARDS.version.is_distinct_from(_SESSIONS.version),
    _MODEL.is_not(None) & _CARDS.model.is_distinct_from(_MODEL),
).label("is_behind")
_CHOSEN = (
    sa.select(*sessions.COLUMNS, _IS_BEHIND, *_CARDS["model", "digest", "vector"])
    .select_from(cards.WITH_SESSIONS)
    .where(_SESSIONS.workspace_id == sa.bindparam("workspace_id"), one_of(_SESSIONS.id, "ids"))
)


class _Behind(NamedTuple):
    session: Session
    log: list[Step]
    heard: list[findings.Heard]
    model: str | None
    digest: str | None
    vector: bytes | None


async def refresh(
    db: Database, meaning: Meaning, workspace_id: int, session_ids: Collection[str]
) -> None:
    """Does nothing for a card that is up to date, so any process may call it for any session."""
    model = await meaning.model()
    behind, gone = await _read(db, model, workspace_id, session_ids)
    for session_id in gone:
        meaning.forget(workspace_id, session_id)
    if behind:
        making = _thread.submit(lambda: [_card(workspace_id, model, each) for each in behind])
        await _store(db, workspace_id, await asyncio.wrap_future(making))


async def catch_up(
    db: Database, meaning: Meaning, workspace_id: int
) -> AsyncIterator[tuple[int, int]]:
    """Refreshes a whole workspace, latest first. Yields how many are done, and of how many."""
    await segments.catch_up(db, workspace_id)
    due = [each for _, each in await behind(db, await meaning.model(), workspace_id)]
    for start in range(0, len(due), AT_ONCE):
        await refresh(db, meaning, workspace_id, due[start : start + AT_ONCE])
        yield min(start + AT_ONCE, len(due)), len(due)


@reads
def behind(tx: Tx, model: Model | None, workspace_id: int | None = None) -> list[tuple[int, str]]:
    """The workspace and id of each session whose card is out of date, latest first."""
    query = sa.select(_SESSIONS.workspace_id, _SESSIONS.id).select_from(cards.WITH_SESSIONS)
    if workspace_id:
        query = query.where(_SESSIONS.workspace_id == workspace_id)
    query = query.where(_IS_BEHIND).order_by(_SESSIONS.updated_at.desc())
    return [(row[0], row[1]) for row in tx.rows(query, {"model": model and model.fingerprint})]


@reads
def _read(
    tx: Tx, model: Model | None, workspace_id: int, session_ids: Collection[str]
) -> tuple[list[_Behind], set[str]]:
    """Also returns the ids of those that are gone."""
    params = {"workspace_id": workspace_id, "ids": list(session_ids)}
    rows = tx.compiled_rows(_CHOSEN, params | {"model": model and model.fingerprint})
    due = [(sessions.from_row(row), row[-3:]) for row in rows if row[-4]]
    everyone, wanted = visibility.whole_workspace(workspace_id), [each[0] for each in due]
    logs = findings.logs(tx, everyone, wanted, with_dead_ends=True)
    heard = findings.heard(tx, everyone, (session.id for session in wanted))
    found = [_Behind(each, logs[each.id], heard[each.id], *made) for each, made in due]
    return found, set(session_ids) - {row[0] for row in rows}


def _card(workspace_id: int, model: Model | None, stored: _Behind) -> JsonObject:
    session = stored.session
    finding = findings.traced(findings.derive(session, stored.log), stored.heard)
    # Of a session with several problems, the finding depends on what matched.
    card = None if finding.has_other_problems else dataclasses.asdict(cards.from_finding(finding))
    fingerprint, digest, vector = _vector(model, stored, finding)
    return {
        "workspace_id": workspace_id,
        "session_id": session.id,
        "search_key": ids.search_key(session.id),
        "version": session.version,
        "finding": card,
        "is_answered": finding.answer is not None,
        "original_key": ids.search_key(finding.original.id) if finding.original else None,
        "model": fingerprint,
        "digest": digest,
        "vector": vector,
    }


def _vector(
    model: Model | None, stored: _Behind, finding: findings.Finding
) -> tuple[str | None, str | None, bytes | None]:
    """With its model and digest. A process with no model keeps another's, if that still fits."""
    if fingerprint := model.fingerprint if model else stored.model:
        texts = vectors.texts_of(finding)
        digest = ids.digest(fingerprint, *texts)
        if digest == stored.digest:
            return fingerprint, digest, stored.vector
        if model:
            try:
                return fingerprint, digest, vectors.compute(model, texts)
            except Exception as error:
                # The session goes by its words, so that it cannot hold up the others.
                cause = type(error).__name__
                log.warning("embedding session %s failed with %s", stored.session.id, cause)
                return fingerprint, None, None
    return None, None, None


def _upsert() -> statements.Template:
    """A card gets a new id, by which every process notices its vector."""
    given = statements.parameters("card", (c for c in tables.cards.c if c is not _CARDS.id))
    # A session that has been changed or deleted since it was read keeps out text that is gone.
    is_unchanged = sa.exists().where(
        _SESSIONS.workspace_id == given["workspace_id"],
        _SESSIONS.id == given["session_id"],
        _SESSIONS.version == given["version"],
    )
    values: sa.Select[*tuple[Any, ...]] = sa.select(*given.values()).where(is_unchanged)
    insert = postgresql.insert(tables.cards).inline().from_select(list(given), values)
    key = _CARDS.workspace_id, _CARDS.session_id
    updates = {c.name: insert.excluded[c.name] for c in tables.cards.c}
    # A process with no model must not replace the card that one with a model has just made.
    is_better = _CARDS.version.is_distinct_from(insert.excluded.version)
    is_better |= insert.excluded.model.is_not(None)
    upsert = insert.on_conflict_do_update(None, key, set_=updates, where=is_better)
    return statements.Template("card", upsert)


_UPSERT = _upsert()


@writes
def _store(tx: Tx, workspace_id: int, made: Sequence[JsonObject]) -> None:
    reset.lock_cards(tx, workspace_id)
    for card in made:
        tx.compiled_rows(*_UPSERT(card))


async def start_over(db: Database, workspace_id: int, *, keeps_vectors: bool = False) -> None:
    """Rebuilds the postings, and has every card made again. The old ones serve until then."""
    await segments.rebuild(db, workspace_id)
    last_id: int | None = 0
    while last_id is not None:
        async with database.giving_way():
            last_id = await _expire_after(db, workspace_id, last_id, keeps_vectors)


@writes
def _expire_after(tx: Tx, workspace_id: int, last_id: int, keeps_vectors: bool) -> int | None:
    reset.lock_cards(tx, workspace_id)
    later = sa.select(_CARDS.id).filter_by(workspace_id=workspace_id).where(_CARDS.id > last_id)
    row_ids = tx.values(later.order_by(_CARDS.id).limit(EXPIRED_AT_ONCE))
    these = tables.cards.update().where(one_of(_CARDS.id, row_ids))
    tx.run(these.values(version=None, digest=_CARDS.digest if keeps_vectors else None))
    # A command's changes are sent when it ends, so servers make only the cards that it has left.
    tx.announce(Change(workspace_id, "everything"))
    return max(row_ids, default=None)
