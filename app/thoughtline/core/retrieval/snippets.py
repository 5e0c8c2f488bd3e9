"""Picks the short part of a text that shows why it matched a query."""

import itertools
from collections import Counter, deque
from collections.abc import Collection, Iterator

from thoughtline.core import analysis, text

CHARS = 160
LEAD_CHARS = 30
MATCHES_CONSIDERED = 200


def matches(content: str, terms: Collection[str]) -> Iterator[tuple[int, int, str]]:
    """The start, end and matching term of each word that matches one of `terms`."""
    for start, end, found in analysis.located(content):
        if term := next((term for term in found if term in terms), None):
            yield start, end, term


def around(content: str, terms: Collection[str]) -> str:
    """The stretch with the most different terms, on one line."""
    start = densest(content, terms) if terms and len(content) > CHARS else 0
    if start <= LEAD_CHARS:
        return text.line(content, CHARS)
    lead = content[start - LEAD_CHARS : start]
    whole_words = lead.partition(" ")[2] if " " in lead else lead
    return text.ELLIPSIS + text.line(whole_words + content[start : start + 4 * CHARS], CHARS - 1)


def densest(content: str, terms: Collection[str]) -> int:
    """Where the stretch with the most different terms starts."""
    window: deque[tuple[int, str]] = deque()
    counts: Counter[str] = Counter()
    best, best_start = 0, 0
    for start, end, term in itertools.islice(matches(content, terms), MATCHES_CONSIDERED):
        window.append((start, term))
        counts[term] += 1
        while len(window) > 1 and end - window[0][0] > CHARS - LEAD_CHARS:
            counts -= Counter([window.popleft()[1]])
        if len(counts) > best:
            best, best_start = len(counts), window[0][0]
        if best == len(terms):
            break
    return best_start
