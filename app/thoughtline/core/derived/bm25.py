"""BM25 over a caller's part of the index, with a session's title counting for each of its steps."""

import functools
import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import sqlalchemy as sa

from thoughtline.core.derived import postings, queue, segments, variants
from thoughtline.core.log import visibility
from thoughtline.db import Tx, one_of
from thoughtline.db.columns import Joined
from thoughtline.db.tables import search_postings, search_segments
from thoughtline.models import Caller

K1 = 1.2
B = 0.75
TITLE_WEIGHT = 1.5
TYPICAL_TITLE_TERMS = 8
# Smooths IDF: in a small workspace, a few uses would otherwise make any word look common.
PRIOR_DOCUMENTS = 200
MAX_QUERY_TERMS = 200
POSTINGS_ADDED_IN_PLACE = 20_000


@dataclass(frozen=True, slots=True)
class Scores:
    by_document: dict[int, float]
    weights: dict[str, float]
    """Each query term's weight, which is about the score of one occurrence."""
    entries: dict[str, bytes]
    """The postings that were read for each query term, with those of its variants."""
    share_read: float
    """The share of the query's weight that was read. The other terms were too common."""
    rarest: float
    """The weight of a term that only one document has."""
    terms: set[str]
    """The query's terms and their variants."""
    is_queue_cut: bool
    """The queue was too long to read, so its earlier documents have no score."""

    def best_first(self, leading: int | None = None) -> list[int]:
        """Document numbers by score: all, or at least the top `leading`, which is much quicker."""
        scores = self.by_document
        if leading and leading < len(scores):
            least = heapq.nlargest(leading, scores.values())[-1]
            scores = {number: score for number, score in scores.items() if score >= least}
        return sorted(scores, key=scores.__getitem__, reverse=True)


def best_of_sessions(ranked: Iterable[int], limit: int) -> dict[int, int]:
    """The best document of each of the best sessions, by search key."""
    best: dict[int, int] = {}
    for number in ranked:
        best.setdefault(number & postings.KEY_MASK, number)
        if len(best) == limit:
            break
    return best


def without_redundant_titles(numbers: Iterable[int]) -> list[int]:
    """Drops the title of each session that also has a matching step, which ranks higher."""
    ranked = list(numbers)
    represented = {number & postings.KEY_MASK for number in ranked if number > postings.KEY_MASK}
    return [number for number in ranked if number not in represented]


def _lookup() -> sa.CompoundSelect[str | None, int, str | None]:
    in_ours, lists = segments.IN_SEARCHED, search_postings.c
    frequency = sa.func.sum(lists.documents)
    is_variant = one_of(lists.term, "variants")
    so_far = sa.func.sum(frequency).over(partition_by=is_variant, order_by=[frequency, lists.term])
    place = sa.func.row_number().over(order_by=[is_variant, frequency, lists.term])
    counts = sa.select(
        lists.term, frequency.label("own"), so_far.label("so_far"), place.label("place")
    )
    counted = counts.where(in_ours, one_of(lists.term, "terms")).group_by(lists.term).subquery().c
    # The rarest terms say the most, so they are the ones whose postings are read.
    within = counted.so_far <= sa.bindparam("budget", type_=sa.Integer)
    joined = sa.select(Joined(lists.entries))
    of_term = joined.where(in_ours, lists.term == counted.term).scalar_subquery()
    entries = sa.case((within | (counted.place == sa.literal_column("1")), of_term))
    return sa.union_all(
        sa.select(counted.term, counted.own, entries),
        sa.select(
            sa.literal_column("' totals'"),
            sa.func.sum(search_segments.c.documents),
            sa.cast(sa.func.sum(search_segments.c.length), sa.Text),
        ).where(segments.SEARCHED),
    )


_LOOKUP = _lookup()


def score(tx: Tx, caller: Caller, terms: Sequence[str], *, budget: int, query: str = "") -> Scores:
    """Reads the rarest term's postings, and those of the next rarest that fit in `budget`.

    The variants of `query` have a second budget of that size, and stand in for missing terms.
    """
    # The queue is read first, because a flush moves documents from it into the segments.
    recent, is_cut = queue.searched(tx, caller)
    expanded = variants.for_query(tx, caller, query, recent)
    asked = dict(list(Counter(terms).items())[:MAX_QUERY_TERMS])
    shares = {term: expanded.get(term, {}) for term in asked}
    others = set().union(*shares.values()) - asked.keys()
    params = visibility.params(caller) | {
        "terms": [*asked, *others],
        "variants": list(others),
        "budget": budget,
    }
    found = {term: (int(n or 0), text or "") for term, n, text in tx.compiled_rows(_LOOKUP, params)}
    indexed, indexed_length = found.pop(" totals")
    unread = {term for term, (_, text) in found.items() if not text}

    total = indexed + sum(bool(each.length) for each in recent)
    average = (int(indexed_length or 0) + sum(each.length for each in recent)) / (total or 1)
    frequencies = Counter({term: frequency for term, (frequency, _) in found.items()})
    read = {term: postings.from_text(text) for term, (_, text) in found.items() if text}
    for term, tail in _from_queue(recent, (asked.keys() | others) - unread).items():
        frequencies[term] += postings.count(tail)
        read[term] = read.get(term, b"") + tail

    def weight(term: str, frequency: int) -> float:
        return _saturated_tf(asked[term], 1) * _idf(frequency, total)

    weights = {term: weight(term, frequencies[term]) for term in asked}
    lists = {}
    for term in (term for term in asked if term not in unread):
        # A variant is as common as it and its term together, so a rare one cannot outweigh it.
        weighted = [
            (share * weight(term, frequencies[term] + frequencies[other]), read[other])
            for other, share in shares[term].items()
            if other in others and other in read
        ]
        weighted += [(weights[term], read[term])] if term in read else []
        if weighted:
            lists[term] = sorted(weighted, reverse=True)
    entries = {term: b"".join(packed for _, packed in each) for term, each in lists.items()}
    share_read = 1 - sum(weights.get(term, 0) for term in unread) / (sum(weights.values()) or 1)
    adding = functools.partial(_add_up, lists, average)
    is_slow = sum(map(postings.count, entries.values())) > POSTINGS_ADDED_IN_PLACE
    by_document = tx.in_thread(adding) if is_slow else adding()
    return Scores(
        by_document, weights, entries, share_read, _idf(1, total), {*asked, *others}, is_cut
    )


def _from_queue(recent: Iterable[queue.Queued], wanted: set[str]) -> dict[str, bytes]:
    entries: dict[str, bytes] = defaultdict(bytes)
    for number, counts, length, _, _ in recent:
        for term in wanted & counts.keys():
            entries[term] += postings.pack(number, postings.shape(counts[term], length))
    return entries


def _add_up(lists: Mapping[str, list[tuple[float, bytes]]], average: float) -> dict[int, float]:
    if not lists:
        return {}
    runs = [(term, *each) for term, weighted in enumerate(lists.values()) for each in weighted]
    terms, weights, packed = zip(*runs, strict=True)
    found = np.frombuffer(b"".join(packed), postings.DTYPE)
    run = np.repeat(np.arange(len(runs)), list(map(postings.count, packed)))
    numbers, at = np.unique(found["number"], return_inverse=True)
    # A document counts once for a term: by its best variant, and though a rebuild has it twice.
    _, once = np.unique(at * len(lists) + np.array(terms)[run], return_index=True)
    shapes, is_step = found["shape"][once], found["number"][once] > postings.KEY_MASK
    each = np.where(is_step, _in_step(round(average))[shapes], _IN_TITLE[shapes])
    scores = np.bincount(at[once], np.array(weights)[run[once]] * each)
    keys = numbers & postings.KEY_MASK
    title = numbers.searchsorted(keys)
    scores += np.where((numbers[title] == keys) & (numbers != keys), scores[title], 0)
    return dict(zip(numbers.tolist(), scores.tolist(), strict=True))


@functools.lru_cache(maxsize=64)
def _in_step(average: int) -> npt.NDArray[np.float64]:
    """What each shape of posting scores, where documents have `average` terms."""
    average = max(average, 1)
    return np.array([_saturated_tf(count, length / average) for count, length in postings.SHAPES])


def _saturated_tf(count: int, relative_length: float) -> float:
    return count * (K1 + 1) / (count + K1 * (1 - B + B * relative_length))


def _idf(frequency: int, total: int) -> float:
    frequency = max(frequency, 1)
    return math.log(1 + (total + PRIOR_DOCUMENTS - frequency + 0.5) / (frequency + 0.5))


_IN_TITLE = TITLE_WEIGHT * _in_step(TYPICAL_TITLE_TERMS)
