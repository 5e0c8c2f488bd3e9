"""Adds meaning to a search's word scores. Words win on identifiers, and meaning on paraphrases."""

from thoughtline.core import analysis, subjects
from thoughtline.core.derived import bm25, postings
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.derived.service import Meaning
from thoughtline.core.retrieval import closeness
from thoughtline.db import Database
from thoughtline.models import Caller

FAVOURED_SESSIONS = 50


async def similarities(
    db: Database, meaning: Meaning, caller: Caller, query: str
) -> Similarities | None:
    gist = subjects.gist(query)
    # A single word is a lookup: whoever searches for it wants the texts that have it.
    if not gist or (" " not in gist and not analysis.is_unspaced(gist)):
        return None
    return await meaning.similarities(db, caller, gist)


def fuse(words: bm25.Scores, alike: Similarities, *, adds_sessions: bool) -> dict[int, float]:
    """Scores by document. A session that is near in meaning alone is added by its title."""
    ranked = list(alike.nearest.values())
    ordinary = ranked[FAVOURED_SESSIONS] if len(ranked) > FAVOURED_SESSIONS else 0.0
    bonuses = {key: max(score - ordinary, 0) for key, score in alike.nearest.items()}
    best_bonus, whole = max(bonuses.values(), default=0.0), sum(words.weights.values())

    def fused(number: int, score: float) -> float:
        key, share = number & postings.KEY_MASK, score / whole
        # A session that has no vector yet is taken to be as alike as its words suggest.
        bonus = bonuses.get(key, 0.0) if key in alike.rows else best_bonus * min(share, 1)
        # Squaring keeps a few common words from outweighing meaning.
        return bonus + share**2

    scores = {number: fused(number, score) for number, score in words.by_document.items()}
    for key, score in alike.nearest.items():
        if adds_sessions and score >= closeness.NEAR:
            scores.setdefault(postings.document(key, postings.TITLE), bonuses[key])
    return scores
