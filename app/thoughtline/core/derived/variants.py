"""Query expansion: the other terms that a query's word may be written as in a workspace.

The index holds whole words with English stems. Abbreviations, longer names, parts of a hash and
other languages' inflections are found from the query's side, so the index needs no rebuilding.
"""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import analysis
from thoughtline.core.derived import queue, segments
from thoughtline.core.log import visibility
from thoughtline.db import Tx
from thoughtline.db.tables import search_postings
from thoughtline.models import Caller

Variants = dict[str, dict[str, float]]
"""For each query term, its variants, each with the share of an exact match that it scores."""

SAME_MEANING = 0.7
SAME_START = 0.3
# In a query of more words, only hashes, versions, non-ASCII words and abbreviations are expanded.
SHORT_QUERY_WORDS = 6
WORDS_LOOKED_UP = 12
ROWS_SCANNED = 2_000
VARIANTS_PER_WORD = 16
SHORTEST_PREFIX = 4
SHORTEST_HASH = 7
LONGEST_ENDING = 3
# An ASCII word may be English, where `header` is no form of `head`, so it must share more.
SHARED_BY_ASCII_FORMS = 5

# Each listed word means the word before the colon.
ABBREVIATIONS = {
    "auth": "authentication authorization authn authz",
    "certificate": "cert",
    "config": "configuration cfg conf",
    "database": "db",
    "dependency": "deps",
    "directory": "dir",
    "documentation": "docs",
    "environment": "env",
    "javascript": "js",
    "kubernetes": "k8s kube",
    "mongodb": "mongo",
    "postgres": "postgresql pg",
    "repository": "repo",
    "typescript": "ts",
}

# Snowball's stemmers, by the first word of the Unicode names of a script's letters.
_LANGUAGES = {
    "LATIN": "german french spanish portuguese italian dutch swedish",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
}
_HASH = re.compile(rf"[0-9a-f]{{{SHORTEST_HASH},}}")
_NAME_WITH_VERSION = re.compile(r"\b([a-z]{2,})(\d+(?:\.\d+)+)", re.IGNORECASE)
_LAST_CHARACTER = "\U0010ffff"


class _Scan(NamedTuple):
    """A range of the workspace's terms, in which to look for one term's variants."""

    term: str
    low: str
    high: str
    share_of: Callable[[str], float]
    """0 for a term that is no variant."""


def _abbreviated() -> dict[str, set[str]]:
    others: dict[str, set[str]] = defaultdict(set)
    for head, words in ABBREVIATIONS.items():
        for term in analysis.terms(words):
            others[term].update(analysis.terms(head))
            others[analysis.terms(head)[0]].add(term)
    return dict(others)


_ABBREVIATED = _abbreviated()
_INDEXED = (
    sa.select(search_postings.c.term)
    .where(segments.IN_SEARCHED)
    .where(search_postings.c.term >= sa.bindparam("low"))
    .where(search_postings.c.term <= sa.bindparam("high"))
    .limit(sa.literal_column(str(ROWS_SCANNED)))
)


def for_query(tx: Tx, caller: Caller, query: str, recent: Sequence[queue.Queued]) -> Variants:
    """The variants of `analysis.query_terms(query)`, in the index or in `recent`."""
    words = {
        word.lower(): terms[-1]
        for word in analysis.words(query)
        if not analysis.is_unspaced(word) and (terms := analysis.of_word(word))
    }
    expanded = [w for w in words if len(words) <= SHORT_QUERY_WORDS or _is_special(w)]
    # Hashes and versions go first, and then the longest words, which say the most.
    expanded.sort(key=lambda word: (word.isascii(), len(word)), reverse=True)
    del expanded[WORDS_LOOKED_UP:]

    found: Variants = defaultdict(dict)
    for term, variant in _known_in_advance(query, {word: words[word] for word in expanded}):
        found[term][variant] = SAME_MEANING
    scans = [scan for word in expanded if (scan := _scan(word, words[word]))]
    ours = visibility.params(caller)
    queued = set[str]().union(*(each.counts for each in recent if scans))
    for term, low, high, share_of in scans:
        stored = {other for other in queued if low <= other <= high}
        stored.update(tx.values(_INDEXED, ours | {"low": low, "high": high}))
        shares = {other: share for other in stored - {term} if (share := share_of(other))}
        closest = sorted(shares, key=lambda other: (-shares[other], len(other), other))
        found[term] = {other: shares[other] for other in closest[:VARIANTS_PER_WORD]} | found[term]
    return {term: shares for term, shares in found.items() if shares}


def _is_special(word: str) -> bool:
    return not word.isascii() or "." in word or bool(_HASH.fullmatch(word))


def _known_in_advance(query: str, words: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Pairs of a term and a variant that need no look at the workspace."""
    for term in _ABBREVIATED.keys() & analysis.query_terms(query):
        yield from ((term, other) for other in _ABBREVIATED[term])
    for word, term in words.items():
        if _HASH.fullmatch(word) and not word.isdigit():
            for length in range(SHORTEST_HASH, min(len(word), analysis.MAX_TERM_CHARS)):
                yield term, analysis.of_word(word[:length])[-1]
    # Python3.11 has the terms python3 and 11, where "Python 3.11" has python and 3.11.
    for match in _NAME_WITH_VERSION.finditer(query) if words else ():
        joined, apart = analysis.terms(match[0].lower()), analysis.terms(f"{match[1]} {match[2]}")
        yield from ((joined[0], apart[0]), (joined[-1], apart[-1]))


def _scan(word: str, term: str) -> _Scan | None:
    if "." in term:
        return _starting(term, f"{term}.", lambda _: SAME_MEANING)
    if _HASH.fullmatch(word) and not word.isalpha():
        # The word and not its term, since stemming drops a hash's last `e` or `ed`.
        return _starting(term, word, lambda other: 0 if other.isdigit() else SAME_MEANING)
    if term.isdigit() or len(term) < 2:
        return None
    if term in _ABBREVIATED or (word.isascii() and len(term) < SHORTEST_PREFIX):
        # Only a number may follow, as in utf8: `auth` is not the start of `author`.
        return _Scan(term, f"{term}0", f"{term}:", functools.partial(_as_prefix, term))
    stems = _foreign_stems(word)
    shortest = SHARED_BY_ASCII_FORMS if word.isascii() else SHORTEST_PREFIX - 1
    shared = min(map(len, [term, *stems.values()]))

    def share_of(other: str) -> float:
        is_inflection = len(other) >= shortest and any(
            other.startswith(stem)
            and (
                analysis.snowball(language, other) == stem
                # The index drops accents, without which a stemmer may not know an ending.
                or (not word.isascii() and len(other) - len(stem) <= LONGEST_ENDING < len(stem))
            )
            for language, stem in stems.items()
        )
        return SAME_MEANING if is_inflection else _as_prefix(term, other)

    return _starting(term, term[: max(shared, shortest)], share_of)


def _starting(term: str, prefix: str, share_of: Callable[[str], float]) -> _Scan:
    return _Scan(term, prefix, prefix + _LAST_CHARACTER, share_of)


def _as_prefix(term: str, other: str) -> float:
    if not other.startswith(term):
        return 0
    if other[len(term) :].isdigit():
        # A number may follow a name, as in python3, but port8080 is not port80.
        return 0 if term[-1].isdigit() else SAME_MEANING
    # In software, "authorize" is unrelated to "author".
    return SAME_START if len(term) >= SHORTEST_PREFIX and other != "authoriz" else 0


def _foreign_stems(word: str) -> dict[str, str]:
    """The word's stem in each language of its script, without accents as in the index."""
    script = unicodedata.name(word[0], "").partition(" ")[0]
    languages = _LANGUAGES.get(script, "").split()
    return {language: analysis.fold(analysis.snowball(language, word)) for language in languages}
