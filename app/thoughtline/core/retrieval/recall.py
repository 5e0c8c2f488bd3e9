"""Runs recall after a write, which it never fails, and names each session once to a chain."""

import asyncio
import logging

import prometheus_client as prometheus
import sqlalchemy as sa

from thoughtline.core import ids
from thoughtline.core.derived import cards
from thoughtline.core.derived.service import Meaning
from thoughtline.core.log import chains, sessions, told
from thoughtline.core.log.visibility import visible
from thoughtline.core.retrieval import files, queries, selection
from thoughtline.core.retrieval.closeness import Grade
from thoughtline.core.retrieval.queries import Query
from thoughtline.core.retrieval.selection import Asker, Related
from thoughtline.core.retrieval.subject_changes import RecallRequest
from thoughtline.db import Change, Database, Tx, appends, reads, tables
from thoughtline.models import Caller

log = logging.getLogger(__name__)

# A reply waits for its recall, which takes milliseconds unless the database has stalled.
TIMEOUT_SECONDS = 5

LOOKUPS = prometheus.Counter(
    "thoughtline_recalls", "Recalls beside a write, by how they ended.", ["result"]
)
TOLD = prometheus.Counter(
    "thoughtline_recall_sessions_told", "Earlier sessions named to a chain.", ["certainty"]
)
REACHED = prometheus.Counter(
    "thoughtline_recall_sessions_reached", "Later sessions that were told of an earlier one."
)

_TOLD = tables.told.c
_IS_KNOWN = (_TOLD.reader == sa.bindparam("holder")) & ~_TOLD.is_forgotten
_IN_SESSION = (
    sa.select(*_TOLD["earlier_id", "earlier_version", "is_sure", "call"], _IS_KNOWN)
    .where(visible(tables.told), _TOLD.session_id == sa.bindparam("session_id"))
    .where(_TOLD.earlier_id.is_not(None))
    .order_by(_TOLD.is_sure.desc(), _TOLD.created_at)
)


async def by_query(db: Database, meaning: Meaning, caller: Caller, said: str) -> list[Related]:
    """The best, and then the next nearest with the grade `LISTED`. Stores nothing."""
    async with db.heavy_call(caller.workspace_id):
        return await _nearest(db, caller, await queries.of_text(db, meaning, caller, said))


@reads
def _nearest(tx: Tx, caller: Caller, query: Query) -> list[Related]:
    asker = Asker(caller.current_project, least=Grade.LISTED)
    matches = selection.matches(tx, caller, query, asker)
    best = selection.best(matches, asker.project)
    sure = [each for each in best if each.is_sure]
    of_files = files.findings(tx, caller, files.named_in(query.typed))
    found = selection.once([*sure, *of_files, *best])[: selection.MOST]
    rest = (each._replace(grade=Grade.LISTED) for each in [*of_files, *best, *matches])
    return selection.once([*found, *rest])[: selection.MOST_LISTED]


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
    except Exception as error:
        LOOKUPS.labels("failed").inc()
        log.warning("recall failed with %s", type(error).__name__)
    return []


async def _look_up(
    db: Database, meaning: Meaning, caller: Caller, request: RecallRequest
) -> list[Related]:
    query = await queries.of_text(db, meaning, caller, request.query)
    found, hooked, is_first = await _choose_unnamed(db, caller, request, query)
    if found:
        found = await _record(db, caller, request, found, hooked)
        REACHED.inc(is_first)
    LOOKUPS.labels("found" if found else "nothing").inc()
    new = [each for each in found if each.session.id not in hooked]
    for each in new:
        TOLD.labels("sure" if each.is_sure else "maybe").inc()
    return new


@reads
def _choose_unnamed(
    tx: Tx, caller: Caller, request: RecallRequest, query: Query
) -> tuple[list[Related], set[str], bool]:
    """Also which of them a hook has told of, and whether the session has heard of none before."""
    project = request.session.project or caller.current_project
    asker = Asker(project, [request.session.id], request.is_opening)
    found = selection.choose(tx, caller, query, asker)
    params = chains.params(caller, request.session.id)
    earlier = tx.compiled_rows(_IN_SESSION, params) if found else []
    named = {session_id: is_sure for session_id, _, is_sure, _, is_known in earlier if is_known}
    unnamed = {e.session.id: e for e in found if told.tells_more(e.session.id, e.is_sure, named)}
    return list(unnamed.values()), told.by_hooks(tx, caller, unnamed), not earlier


@appends
def _record(
    tx: Tx, caller: Caller, request: RecallRequest, found: list[Related], hooked: set[str]
) -> list[Related]:
    """What a hook has told is not repeated, even to a retry, but it links the two sessions."""
    rows = []
    for each in found:
        earlier = each.session
        call = "" if earlier.id in hooked else request.call
        rows.append(each.told_row(caller, request.session.id, call))
        private_to = request.session.private_to or earlier.private_to
        for session_id in (request.session.id, earlier.id):
            tx.announce(Change(caller.workspace_id, "recalls", session_id, private_to))
    if tx.contended:
        rows = told.still_visible(tx, caller, rows)
    tx.commit_together(told.record(rows), lock=sessions.lock(caller, request.session.id))
    return [each for each in found if any(row["item"] == each.session.id for row in rows)]


@reads
def _told_before(tx: Tx, caller: Caller, request: RecallRequest) -> list[Related]:
    """A retry is told the same, since the first reply may never have arrived."""
    rows = tx.compiled_rows(_IN_SESSION, chains.params(caller, request.session.id))
    same = {
        ids.search_key(session_id): (Grade.SURE if is_sure else Grade.NEAR, version)
        for session_id, version, is_sure, call, is_known in rows
        if is_known and call == request.call
    }
    found = cards.load(tx, caller, {key: version for key, (_, version) in same.items()})
    return [Related(*found[key], *same[key]) for key in found][: selection.MOST]
