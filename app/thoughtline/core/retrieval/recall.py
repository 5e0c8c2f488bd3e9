"""Runs recall after a write, which it never fails, and names each session once to a chain."""

import asyncio
import logging

import prometheus_client as prometheus
import sqlalchemy as sa

from thoughtline.core import ids, subjects
from thoughtline.core.derived import cards
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.derived.service import Meaning
from thoughtline.core.log import chains, sessions, told
from thoughtline.core.log.visibility import visible
from thoughtline.core.retrieval import selection
from thoughtline.core.retrieval.selection import Related
from thoughtline.core.retrieval.subject_changes import RecallRequest
from thoughtline.db import Change, Database, Tx, appends, reads, tables
from thoughtline.models import Caller

log = logging.getLogger(__name__)

# A reply waits for its recall, which takes milliseconds unless the database has stalled.
TIMEOUT_SECONDS = 5

LOOKUPS = prometheus.Counter(
    "thoughtline_recalls", "Recalls beside a write, by how they ended.", ["result"]
)
LATE = prometheus.Counter("thoughtline_recalls_late", "Recalls that outlasted their reply.")
TOLD = prometheus.Counter(
    "thoughtline_recall_sessions_told", "Earlier sessions named to a chain.", ["certainty"]
)
REACHED = prometheus.Counter(
    "thoughtline_recall_sessions_reached", "Later sessions that were told of an earlier one."
)

_TOLD = tables.told.c
_EARLIER = sa.select(*_TOLD["earlier_id", "earlier_version", "is_sure", "call"]).add_columns(
    (_TOLD.reader == sa.bindparam("holder")) & ~_TOLD.is_forgotten
)
_IN_SESSION = _EARLIER.where(
    visible(tables.told),
    _TOLD.session_id == sa.bindparam("session_id"),
    _TOLD.earlier_id.is_not(None),
).order_by(_TOLD.is_sure.desc(), _TOLD.created_at)


async def by_query(db: Database, meaning: Meaning, caller: Caller, query: str) -> list[Related]:
    """Stores nothing."""
    gist = subjects.gist(query)
    if not gist:
        return []
    async with db.heavy_call(caller.workspace_id):
        alike = await meaning.similarities(db, caller, gist)
        return await reads(selection.choose)(db, caller, gist, alike, caller.current_project)


async def for_reply(
    db: Database, meaning: Meaning, caller: Caller, request: RecallRequest
) -> list[Related]:
    if not (request.query or request.is_retry):
        return []
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), db.turn("recall", caller.workspace_id):
            if request.is_retry:
                return await _told_before(db, caller, request)
            return await _look_up(db, meaning, caller, request)
    except TimeoutError:
        LOOKUPS.labels("skipped").inc()
        LATE.inc()
    except Exception as error:
        LOOKUPS.labels("failed").inc()
        log.warning("recall failed with %s", type(error).__name__)
    return []


async def _look_up(
    db: Database, meaning: Meaning, caller: Caller, request: RecallRequest
) -> list[Related]:
    gist = subjects.gist(request.query)
    alike = await meaning.similarities(db, caller, gist)
    found, hooked, is_first = await _choose_unnamed(db, caller, request, gist, alike)
    if found:
        await _record(db, caller, request, found, hooked)
        REACHED.inc(is_first)
    LOOKUPS.labels("found" if found else "nothing").inc()
    new = [each for each in found if each.session.id not in hooked]
    for each in new:
        TOLD.labels("sure" if each.is_sure else "maybe").inc()
    return new


@reads
def _choose_unnamed(
    tx: Tx, caller: Caller, request: RecallRequest, gist: str, alike: Similarities | None
) -> tuple[list[Related], set[str], bool]:
    """Also which of them a hook has told of, and whether the session has heard of none before."""
    project = request.session.project or caller.current_project
    found = selection.choose(
        tx,
        caller,
        gist,
        alike,
        project,
        own_ids=[request.session.id],
        is_opening=request.is_opening,
    )
    earlier = (
        tx.compiled_rows(_IN_SESSION, chains.params(caller, request.session.id)) if found else []
    )
    named = {session_id for session_id, *_, is_known in earlier if is_known}
    unnamed = {each.session.id: each for each in found if each.session.id not in named}
    return list(unnamed.values()), told.by_hooks(tx, caller, unnamed), not earlier


@appends
def _record(
    tx: Tx, caller: Caller, request: RecallRequest, found: list[Related], hooked: set[str]
) -> None:
    """What a hook has told is not repeated, even to a retry, but it links the two sessions."""
    rows = []
    for earlier, card, is_sure, version in found:
        call = "" if earlier.id in hooked else request.call
        row = told.row(caller, request.session.id, earlier.id, call=call)
        rows.append(
            row | {"is_sure": is_sure, "earlier_version": version, "answer_id": card.answer_id}
        )
        private_to = request.session.private_to or earlier.private_to
        for session_id in (request.session.id, earlier.id):
            tx.announce(Change(caller.workspace_id, "recalls", session_id, private_to))
    tx.commit_together(told.record(rows), lock=sessions.lock(caller, request.session.id))


@reads
def _told_before(tx: Tx, caller: Caller, request: RecallRequest) -> list[Related]:
    """A retry is told the same, since the first reply may never have arrived."""
    rows = tx.compiled_rows(_IN_SESSION, chains.params(caller, request.session.id))
    same = {ids.search_key(row[0]): row for row in rows if row[3] == request.call and row[4]}
    found = cards.load(tx, caller, {key: row[1] for key, row in same.items()})
    return [Related(*found[key], same[key][2], same[key][1]) for key in found][: selection.MOST]
