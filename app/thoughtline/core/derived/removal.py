"""Takes documents out of the segments, so that none of their words stay behind."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import sqlalchemy as sa

from thoughtline.core.derived import postings
from thoughtline.db import Tx, one_of
from thoughtline.db.tables import search_postings, search_segments

# Few enough that the postings of common terms fit in memory.
TERMS_AT_ONCE = 100

_Dropped: TypeAlias = dict[int, dict[int, int]]
"""By segment, the shape of a posting of each document that was in it."""


def remove(tx: Tx, holders: list[int], stored: Mapping[int, Sequence[str]]) -> None:
    """One term of a document finds which of `holders` have it, so the others are hardly read."""
    dropped: _Dropped = defaultdict(dict)
    probes = {max(terms, key=len) for terms in stored.values()}
    _drop(tx, holders, probes, stored, dropped)
    if set().union(*dropped.values()) == stored.keys():
        holders = list(dropped)
    _drop(tx, holders, set().union(*stored.values()) - probes, stored, dropped)
    for segment_id, shapes in dropped.items():
        count = search_segments.c.documents - len(shapes)
        length = search_segments.c.length - sum(postings.SHAPES[s][1] for s in shapes.values())
        update = search_segments.update().filter_by(id=segment_id)
        tx.run(update.values(documents=count, length=length))


def _drop(
    tx: Tx, segment_ids: list[int], terms: set[str], numbers: Collection[int], dropped: _Dropped
) -> None:
    """Takes the documents out of these terms' lists, and adds them to `dropped`."""
    in_order, unwanted = sorted(terms), np.array(sorted(numbers), dtype=np.uint64)
    lists = sa.select(*search_postings.c["segment_id", "term", "entries"])
    lists = lists.where(one_of(search_postings.c.segment_id, segment_ids))
    for start in range(0, len(in_order), TERMS_AT_ONCE):
        these = one_of(search_postings.c.term, in_order[start : start + TERMS_AT_ONCE])
        shortened: dict[int, dict[str, bytes]] = defaultdict(dict)
        for segment_id, term, encoded in tx.rows(lists.where(these)):
            entries = np.frombuffer(postings.from_text(encoded), postings.DTYPE)
            nearest = unwanted.take(unwanted.searchsorted(entries["number"]), mode="clip")
            if (goes := nearest == entries["number"]).any():
                dropped[segment_id].update(entries[goes].tolist())
                shortened[segment_id][term] = entries[~goes].tobytes()
        for segment_id, by_term in shortened.items():
            _replace(tx, segment_id, by_term)


def _replace(tx: Tx, segment_id: int, by_term: Mapping[str, bytes]) -> None:
    stale = search_postings.delete().filter_by(segment_id=segment_id)
    tx.run(stale.where(one_of(search_postings.c.term, by_term)))
    rows = [postings.to_row(segment_id, term, kept) for term, kept in by_term.items() if kept]
    tx.insert_many(search_postings, rows)
