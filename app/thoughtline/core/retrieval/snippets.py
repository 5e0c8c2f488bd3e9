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
    content = text.flat(content)
    at = densest(content, terms) if terms and len(content) > CHARS else 0
    mask = text.masked(content)
    start = max(at - LEAD_CHARS, 0)
    start = start and (mask.find(" ", start, at) + 1 or start)
    if mask[at : at + 1] == text.INLINE:
        # Code is shown from its start, unless the match would then be out of sight.
        opening = len(mask[:at].rstrip(text.INLINE))
        start = opening if at - opening < CHARS - LEAD_CHARS else start
    else:
        start = at - len(mask[start:at].lstrip(text.INLINE))
    lead = text.ELLIPSIS if start else ""
    return lead + text.cut(content[start:], CHARS - len(lead))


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
