"""Searches a workspace: by rank when there is a query, and otherwise newest first."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import analysis, cursors, ids
from thoughtline.core.derived import cards, documents, postings
from thoughtline.core.derived.cards import Card
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.derived.service import Meaning
from thoughtline.core.findings import marks
from thoughtline.core.log import actions, history, sessions, steps
from thoughtline.core.retrieval import filters, fusion, listing, ranker, snippets
from thoughtline.core.retrieval.filters import Filter
from thoughtline.db import Database, Tx, reads, tables
from thoughtline.models import Caller, Kind, Session, Step

RANKED_AT_FIRST = 500
MAX_PAGES = 1_000

_STEPS = tables.steps.c
_BOTH = tables.steps.join(tables.sessions)


class Hit(NamedTuple):
    session: Session
    step: Step | None
    """None when only the title matched, or the session as a whole did by meaning."""
    snippet: str
    card: Card | None
    """For a hit on the session as a whole, and for its answer beside its opening or a result."""


class HitPage(NamedTuple):
    hits: list[Hit]
    cursor: str | None
    terms: Collection[str] = ()
    """The terms to highlight."""


async def search(
    db: Database,
    caller: Caller,
    query: str,
    wanted: Filter,
    *,
    cursor: str | None,
    limit: int,
    meaning: Meaning,
) -> HitPage:
    async with db.heavy_call(caller.workspace_id):
        if query.strip():
            alike = await fusion.similarities(db, meaning, caller, query)
            return await _ranked(db, caller, query, alike, wanted, cursor, limit)
        return await _newest(db, caller, wanted, cursor, limit)


async def best_sessions(
    db: Database, caller: Caller, query: str, *, limit: int, meaning: Meaning
) -> list[Session]:
    """Like `search`, but each session counts once, by its best match."""
    async with db.heavy_call(caller.workspace_id):
        if query.strip():
            alike = await fusion.similarities(db, meaning, caller, query)
            matches = await reads(ranker.best_sessions)(db, caller, query, alike, limit)
            found = [match.session for match in matches]
        else:
            found = await reads(listing.latest)(db, caller, listing.Filter(), limit)
        return list((await reads(marks.applied)(db, caller, found)).values())


@reads
def _newest(tx: Tx, caller: Caller, wanted: Filter, cursor: str | None, limit: int) -> HitPage:
    found, following = newest_steps(tx, caller, wanted, cursor, limit)
    owners = sessions.by_ids(tx, caller, (step.session_id for step in found))
    owned = [(owners[step.session_id], step) for step in found if step.session_id in owners]
    return HitPage(_hits(tx, caller, owned, ()), following)


def newest_steps(
    tx: Tx, caller: Caller, wanted: Filter, cursor: str | None, limit: int
) -> tuple[list[Step], str | None]:
    """With their content cut. Also returns the next cursor."""
    query = sa.select(*steps.clipped(2 * snippets.CHARS)).select_from(_BOTH)
    query = query.where(*filters.on_steps(tx, caller, wanted), _STEPS.kind != Kind.REOPEN)
    if not (wanted.session_id or wanted.author):
        query = query.where(history.by_a_member(_STEPS.author))
    if cursor:
        query = query.where(steps.older_than(cursor))
    # One row may be the outcome that the last page ended with, and give nothing more.
    query = query.order_by(_STEPS.created_at.desc(), _STEPS.id.desc()).limit(limit + 2)
    rows = steps.fetch(tx, query)
    if wanted.kind is Kind.NEXT_ACTION:
        last_id = cursors.decode(cursor, 1)[1] if cursor else ""
        listed = (action for entry in rows for action in actions.listed_by(entry))
        rows = actions.after(listed, last_id)
    found, more = rows[:limit], len(rows) > limit
    return found, cursors.encode([found[-1].created_at], found[-1].id) if more else None


@reads
def _ranked(
    tx: Tx,
    caller: Caller,
    query: str,
    alike: Similarities | None,
    wanted: Filter,
    cursor: str | None,
    limit: int,
) -> HitPage:
    sizes = [*_earlier_pages(cursor), limit]
    for needed in (max(4 * sum(sizes), RANKED_AT_FIRST), None):
        scores, is_complete, terms = ranker.rank(tx, caller, query, alike, wanted, needed=needed)
        pages = list(_pages(list(scores), sizes))
        has_more = len(scores) > sum(map(len, pages))
        # A thin page may mean that one long session filled the leading matches, so rank them all.
        if is_complete or (has_more and all(map(_is_full_and_varied, pages, sizes))):
            break
    matches = ranker.load(tx, caller, {n: scores[n] for n in pages[-1]})
    found: list[tuple[Session, Step | None]] = []
    for session, step, _ in matches:
        if step and step.kind is Kind.OUTCOME and wanted.kind is Kind.NEXT_ACTION:
            found += [(session, action) for action in _best_action(step, terms)]
        else:
            found.append((session, step))
    following = _next_cursor(sizes) if has_more else None
    return HitPage(_hits(tx, caller, found, terms), following, terms)


def _hits(
    tx: Tx, caller: Caller, found: Sequence[tuple[Session, Step | None]], terms: Collection[str]
) -> list[Hit]:
    """Of a session with several problems, the best hit chooses the card."""
    owners = marks.applied(tx, caller, (session for session, _ in found))
    versions = {
        ids.search_key(session.id): step.version if step else 0
        for session, step in reversed(found)
        if step is None or step.version == 1 or step.states_a_finding
    }
    by_id = {session.id: card for session, card in cards.load(tx, caller, versions).values()}

    def hit(session: Session, step: Step | None) -> Hit:
        session, card = owners[session.id], by_id.get(session.id)
        is_told = card and _goes_with(card, step)
        card = replace(card, basis=card.basis_under(session.mark)) if card and is_told else None
        return Hit(session, step, snippets.around(_shown(session, step, card, terms), terms), card)

    return list(itertools.starmap(hit, found))


def _goes_with(card: Card, step: Step | None) -> bool:
    if step is None:
        return True
    return card.is_answered and (step.version == 1 or step.is_a_claim or step.id == card.answer_id)


def _shown(session: Session, step: Step | None, card: Card | None, terms: Collection[str]) -> str:
    if step is None:
        # A session that was found by meaning has no matching text, so it is shown by its answer.
        is_by_meaning = set(terms).isdisjoint(analysis.terms(session.title))
        return card.said if card and card.is_answered and is_by_meaning else session.title
    # A finding's other parts are shown beside its answer.
    is_enough = step.content and (not terms or step.kind is Kind.FINDING)
    return step.content if is_enough else documents.searched_text(step)


def _best_action(outcome: Step, terms: Collection[str]) -> list[Step]:
    """Empty if the outcome matched only by its other parts."""

    def shared(action: Step) -> int:
        return sum(term in terms for term in set(analysis.terms(action.content)))

    best = max(actions.listed_by(outcome), key=shared, default=None)
    return [best] if best and shared(best) else []


def _pages(ranked: list[int], sizes: list[int]) -> Iterator[list[int]]:
    for size in sizes:
        yield (page := _spread(ranked, size))
        shown = set(page)
        ranked = [number for number in ranked if number not in shown]


def _is_full_and_varied(page: list[int], size: int) -> bool:
    session_keys = {number & postings.KEY_MASK for number in page}
    return len(page) == size and len(session_keys) >= min(size, 2)


def _spread(numbers: Sequence[int], limit: int) -> list[int]:
    """The best `limit`. A session gets half of them at most, unless no other has a match."""
    key = postings.KEY_MASK
    if all(number & key == numbers[0] & key for number in numbers):
        return list(numbers[:limit])
    taken: Counter[int] = Counter()
    page: list[int] = []
    for number in numbers:
        taken[number & key] += 1
        if taken[number & key] <= max(1, limit // 2):
            page.append(number)
            if len(page) == limit:
                break
    return page


def _earlier_pages(cursor: str | None) -> list[int]:
    """A ranked cursor holds the sizes of the pages so far, as runs: `10x3` is three of ten."""
    try:
        runs = [tuple(map(int, run.split("x"))) for run in cursor.split("-")] if cursor else []
        if sum(times for _, times in runs) > MAX_PAGES or any(size < 1 for size, _ in runs):
            raise cursors.invalid()
        return [size for size, times in runs for _ in range(times)]
    except ValueError:
        raise cursors.invalid() from None


def _next_cursor(sizes: list[int]) -> str | None:
    runs = (f"{size}x{len(list(run))}" for size, run in itertools.groupby(sizes))
    return "-".join(runs) if len(sizes) <= MAX_PAGES else None
