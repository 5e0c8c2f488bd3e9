"""Judges how close sessions are to a text, by meaning and by words.

No score tells the right session from its neighbours in every workspace. So a sure match must also
lead the crowd: the score that the next ten reach by sharing a field or a style.
"""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from enum import IntEnum
from functools import cached_property

from thoughtline.core import analysis, subjects
from thoughtline.core.derived import bm25, postings
from thoughtline.core.derived.matrix import NEAREST, Similarities
from thoughtline.core.retrieval.queries import is_telling

CROWD_RANK = 10

# On the scale of a cosine, to which shared words add by their rarity.
LISTED = 0.25
BEST_LISTED = 0.33
NEAR = 0.40
LIKELY = 0.45
LIKELY_LEAD = 0.17
SURE = 0.54
SURE_LEAD = 0.27
PER_RARE_WORD = 0.015
PER_RARE_WORD_LISTED = 0.01
# Later in a chain there are many chances to be wrong, and the caller has less need to hear.
LATER_THOUGHT_PENALTY = 0.08

# By words alone, in units of what a text of that length shares by chance.
NEAR_LEAD_BY_WORDS = 0.85
SURE_LEAD_BY_WORDS = 1.15
# Texts share fewer words than this by accident.
TELLING_WORDS = 3


class Grade(IntEnum):
    FAR = 0
    LISTED = 1
    """Worth its title to someone who has asked."""
    NEAR = 2
    LIKELY = 3
    """It stands out enough for a hint that nobody asked for."""
    SURE = 4


class Closeness:
    """Sessions are named by search key. One that has no vector is judged by words alone."""

    def __init__(
        self,
        query: str,
        words: bm25.Scores,
        alike: Similarities | None,
        *,
        without: Set[int],
        is_opening: bool,
    ) -> None:
        self._query, self._words, self._alike = query, words, alike
        self._penalty = 0 if is_opening else LATER_THOUGHT_PENALTY
        self._whole = sum(words.weights.values())
        # A longer text shares more by chance, as the square root of the part that was read.
        length = (self._whole + TELLING_WORDS * words.rarest) * words.share_read
        self._chance = math.sqrt(length * words.rarest) or math.inf
        self._documents = bm25.best_of_sessions(words.best_first(), NEAREST)
        self._by_words = {
            key: words.by_document[number]
            for key, number in self._documents.items()
            if key not in without
        }
        self._by_meaning = {
            key: cosine + PER_RARE_WORD * self._by_words.get(key, 0) / words.rarest
            for key in {*self._by_words, *(alike.nearest if alike else ())} - without
            if alike and (cosine := alike.of(key)) is not None
        }

    def scores(self, least: Grade) -> dict[int, float]:
        """The best, best first. Empty if none would have that grade even without a crowd."""
        keys = self._by_words.keys() | self._by_meaning.keys()
        if not any(self._grade(key, 0, 0) >= least and self._is_in_reach(key) for key in keys):
            return {}
        # A list has room for what words find and meaning misses.
        extra = PER_RARE_WORD_LISTED * (least is Grade.LISTED) / self._words.rarest
        scores = ((self._score(key) + extra * self._by_words.get(key, 0), key) for key in keys)
        return {key: score for score, key in sorted(scores, reverse=True)}

    def best_by_words(self, count: int) -> list[int]:
        return list(self._by_words)[:count]

    def mentions(self, key: int, names: Iterable[str]) -> bool:
        """A term too common for its postings to be read counts as there."""
        words = self._words
        return all(
            postings.may_mention(words.entries[term], key)
            if term in words.entries
            else words.weights.get(term, 0) < words.rarest
            for name in names
            for term in analysis.query_terms(name)
        )

    def grades(
        self, keys: Iterable[int], *, apart_from: Set[int] = frozenset()
    ) -> dict[int, Grade]:
        """`apart_from` are no part of the crowd."""
        crowds = _crowd(self._by_meaning, apart_from), _crowd(self._by_words, apart_from)
        return {key: self._grade(key, *crowds) for key in keys}

    def version(self, key: int) -> int:
        """The version of the session's step that has most of the words, or 0."""
        return postings.split(self._documents.get(key, key))[1]

    def _is_in_reach(self, key: int) -> bool:
        """Any text has a nearest session, which does not make that one worth listing."""
        is_alike = self._by_meaning.get(key, BEST_LISTED) >= BEST_LISTED
        return is_alike or self._grade_by_words(key, 0) >= Grade.NEAR

    def _score(self, key: int) -> float:
        if key in self._by_meaning:
            return self._by_meaning[key]
        # Like a cosine, this is about 1 when a title and a step both repeat the text.
        return self._by_words[key] / self._whole / (1 + bm25.TITLE_WEIGHT)

    def _grade(self, key: int, crowd_by_meaning: float, crowd_by_words: float) -> Grade:
        score = self._by_meaning.get(key)
        if score is None:
            return self._grade_by_words(key, crowd_by_words)
        lead, score = score - crowd_by_meaning, score - self._penalty
        stands_out = score >= SURE and lead >= SURE_LEAD
        # Later in a chain, remarks on how the work is going resemble each other.
        if stands_out and (not self._penalty or any(map(is_telling, self._shared(key)))):
            return Grade.SURE
        # A neighbour often shares a rare word, so that earns no hint.
        is_alike = self._alike and (self._alike.of(key) or 0) >= LIKELY + self._penalty
        if is_alike and lead >= LIKELY_LEAD and self._is_specific:
            return Grade.LIKELY
        if score >= NEAR:
            return Grade.NEAR
        # A vector holds only a session's start and its answer, so words find what lies between.
        if (by_words := self._grade_by_words(key, crowd_by_words)) is Grade.SURE:
            return Grade.NEAR
        return Grade.LISTED if score >= LISTED or by_words > Grade.LISTED else Grade.FAR

    def _grade_by_words(self, key: int, crowd: float) -> Grade:
        if not (score := self._by_words.get(key, 0)):
            return Grade.FAR
        lead, terms = (score - crowd) / self._chance, self._shared(key)
        asked, shared = len(self._asked), subjects.count_words(self._asked, among=terms)
        # A problem that the team has met often is its own crowd.
        if asked > TELLING_WORDS and score >= self._whole and terms == self._words.weights.keys():
            return Grade.SURE
        if lead >= SURE_LEAD_BY_WORDS and shared >= min(max(asked / 2, 2), TELLING_WORDS):
            return Grade.SURE
        if shared < min(asked, 2):
            return Grade.FAR
        if lead < NEAR_LEAD_BY_WORDS or self._penalty:
            return Grade.LISTED
        return Grade.LIKELY if shared >= TELLING_WORDS and self._is_specific else Grade.NEAR

    def _shared(self, key: int) -> set[str]:
        entries = self._words.entries
        return {term for term in entries if postings.may_mention(entries[term], key)}

    @cached_property
    def _is_specific(self) -> bool:
        return sum(is_telling(word[-1]) for word in self._asked) >= TELLING_WORDS

    @cached_property
    def _asked(self) -> list[Sequence[str]]:
        return subjects.terms_by_word(self._query)


def _crowd(scores: Mapping[int, float], apart_from: Set[int]) -> float:
    ranked = sorted((score for key, score in scores.items() if key not in apart_from), reverse=True)
    return ranked[CROWD_RANK] if len(ranked) > CROWD_RANK else 0.0
