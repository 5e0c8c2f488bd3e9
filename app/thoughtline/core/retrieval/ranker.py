"""Ranks sessions and steps against a query. How they are shown is up to its callers."""

import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import analysis, ids
from thoughtline.core.derived import bm25, postings, segments
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.log import sessions, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.retrieval import filters, fusion
from thoughtline.core.retrieval.filters import Filter
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.models import Caller, Session, Step

POSTINGS_READ = 20_000
# A filter may leave few of the best matches, so more of them are ranked.
POSTINGS_READ_WHEN_FILTERED = 150_000
LISTED_BY_A_NARROW_FILTER = 10_000
CHECKED_AT_ONCE = 500
# How many of a query's words may be a session's id, or a name such as C#.
NAMES_CHECKED = 8

_POSSIBLE_ID = re.compile(r"[\w-]{8,64}|^[\w-]+$", re.ASCII)
_NAME_WITH_SYMBOLS = re.compile(r"\b[a-z]+(?:\+\+|#)(?![a-z])", re.ASCII)

_SESSIONS, _STEPS = tables.sessions.c, tables.steps.c
_BOTH = tables.steps.join(tables.sessions)
_OWNER = tables.sessions.alias()
_DOCUMENT = _SESSIONS.search_key + sa.cast(_STEPS.version, sa.BigInteger) * (1 << postings.KEY_BITS)
_DOCUMENTS = sa.select(_DOCUMENT).select_from(_BOTH)


class Ranking(NamedTuple):
    scores: dict[int, float]
    """By document number, best first."""
    is_complete: bool
    terms: set[str]
    """The query's terms and their variants, to show why a text matched."""


class Match(NamedTuple):
    session: Session
    step: Step | None
    """None when the match is the session's title."""
    score: float


def rank(
    tx: Tx,
    caller: Caller,
    query: str,
    alike: Similarities | None,
    wanted: Filter,
    *,
    needed: int | None,
) -> Ranking:
    """With `needed`, ranking may stop after about that many matches, which is quicker."""
    filtered = wanted != Filter()
    budget = POSTINGS_READ_WHEN_FILTERED if filtered else POSTINGS_READ
    scores = bm25.score(tx, caller, analysis.query_terms(query), budget=budget, query=query)
    if scores.is_queue_cut:
        segments.require_short_queue(tx, caller.workspace_id)
    _promote_names_with_symbols(tx, caller, query, scores)
    if alike:
        fuse = functools.partial(fusion.fuse, scores, alike, adds_sessions=not wanted.session_id)
        scores = dataclasses.replace(scores, by_document=tx.in_thread(fuse))
    _promote_sessions_by_id(tx, caller, query, scores.by_document)
    if filtered:
        ranked = _filtered(tx, caller, wanted, scores, needed or len(scores.by_document))
    else:
        ranked = bm25.without_redundant_titles(scores.best_first(needed))
    is_complete = needed is None or len(scores.by_document) <= needed
    by_document = {number: scores.by_document[number] for number in ranked}
    return Ranking(by_document, is_complete, scores.terms)


@reads
def terms_of(tx: Tx, caller: Caller, query: str) -> set[str]:
    """The `terms` that ranking `query` would give."""
    return bm25.score(tx, caller, analysis.query_terms(query), budget=0, query=query).terms


def best_sessions(
    tx: Tx, caller: Caller, query: str, alike: Similarities | None, limit: int
) -> list[Match]:
    """The best match of each of the best sessions."""
    scores = rank(tx, caller, query, alike, Filter(), needed=None).scores
    return load(tx, caller, {n: scores[n] for n in bm25.best_of_sessions(scores, limit).values()})


def load(tx: Tx, caller: Caller, scores: Mapping[int, float]) -> list[Match]:
    """In the order given, without the documents that are gone or that the caller may not see."""
    if not scores:
        return []
    owners = sessions.by_search_key(tx, caller, {number & postings.KEY_MASK for number in scores})
    query: sa.Select[*tuple[Any, ...]] = sa.select(*steps.COLUMNS, _DOCUMENT).select_from(_BOTH)
    rows = tx.rows(query.where(visible(tables.steps, caller), *_among(caller, list(scores))))
    found = {row[-1]: steps.from_row(row) for row in rows}
    return [
        Match(owners[key], found.get(number), score)
        for number, score in scores.items()
        if (key := number & postings.KEY_MASK) in owners and (number in found or number == key)
    ]


def _promote_names_with_symbols(tx: Tx, caller: Caller, query: str, scores: bm25.Scores) -> None:
    """The index has `c` for both C# and C++, so the leading matches' text tells them apart."""
    names = sorted(set(_NAME_WITH_SYMBOLS.findall(query.lower())))[:NAMES_CHECKED]
    if not names or not (leading := scores.best_first(CHECKED_AT_ONCE)[:CHECKED_AT_ONCE]):
        return
    keys = {number & postings.KEY_MASK for number in leading}
    of_titles = sa.select(_SESSIONS.search_key).where(
        visible(tables.sessions, caller), one_of(_SESSIONS.search_key, keys)
    )
    of_steps = _DOCUMENTS.where(visible(tables.steps, caller), *_among(caller, leading))
    for name in names:
        having = set(tx.values(of_titles.where(_SESSIONS.folded_title.contains(name))))
        having.update(tx.values(of_steps.where(_STEPS.content.icontains(name))))
        weight = sum(scores.weights.get(term, 0) for term in analysis.terms(name))
        # The name counts for its share of the query: tenfold when it is all of it.
        factor = 1 / (1 - 0.9 * weight / sum(scores.weights.values()))
        for number in leading:
            if number in having or number & postings.KEY_MASK in having:
                scores.by_document[number] *= factor


def _promote_sessions_by_id(tx: Tx, caller: Caller, query: str, scores: dict[int, float]) -> None:
    """Puts a session whose id is in the query first. Ids are not in the index."""
    words = _POSSIBLE_ID.findall(query.strip())[:NAMES_CHECKED]
    for key in map(ids.search_key, sessions.by_ids(tx, caller, words) if words else ()):
        lead = 2 * max(scores.values(), default=1.0)
        scores.setdefault(key, 0.0)
        scores.update({n: s + lead for n, s in scores.items() if n & postings.KEY_MASK == key})


def _filtered(
    tx: Tx, caller: Caller, wanted: Filter, scores: bm25.Scores, needed: int
) -> list[int]:
    """The matches that pass the filter, best first: all of them, or at least `needed`."""
    ranked = scores.best_first()
    of_steps = _DOCUMENTS.where(*filters.on_steps(tx, caller, wanted))
    passing = _filtered_titles(tx, caller, wanted, ranked)
    if len(ranked) > CHECKED_AT_ONCE:
        listed = tx.values(of_steps.limit(LISTED_BY_A_NARROW_FILTER))
        if len(listed) < LISTED_BY_A_NARROW_FILTER:
            passing.update(listed)
            return bm25.without_redundant_titles(n for n in ranked if n in passing)
    found: list[int] = []
    for start in range(0, len(ranked), CHECKED_AT_ONCE):
        batch = ranked[start : start + CHECKED_AT_ONCE]
        passing.update(tx.values(of_steps.where(*_among(caller, batch))))
        found += (number for number in batch if number in passing)
        if len(found) > needed:
            break
    return bm25.without_redundant_titles(found)


def _filtered_titles(tx: Tx, caller: Caller, wanted: Filter, ranked: Sequence[int]) -> set[int]:
    about_steps = (wanted.kind, wanted.branch, wanted.is_rebellion, wanted.challenges_assumption)
    keys = [key for key, version in map(postings.split, ranked) if version == postings.TITLE]
    if not keys or any(value is not None for value in about_steps):
        return set()
    conditions = filters.on_table(tx, caller, wanted, tables.sessions)
    query = sa.select(_SESSIONS.search_key).where(one_of(_SESSIONS.search_key, keys))
    return set(tx.values(query.where(*conditions)))


def _among(caller: Caller, numbers: Sequence[int]) -> list[sa.ColumnElement[bool]]:
    """Selects steps by document number. The first two conditions are for the primary key."""
    keys, versions = zip(*map(postings.split, numbers), strict=True)
    owners = sa.select(_OWNER.c.id).where(visible(_OWNER, caller))
    return [
        _STEPS.session_id.in_(owners.where(one_of(_OWNER.c.search_key, set(keys)))),
        one_of(_STEPS.version, set(versions)),
        one_of(_DOCUMENT, numbers),
    ]
