"""Judges whether a finding concludes a session's work, by their words and their meaning.

In doubt it does not. A spare session costs little, and a wrong answer costs a teammate's time.
"""

from collections.abc import Mapping, Set
from typing import NamedTuple

from thoughtline.core import subjects
from thoughtline.core.findings import Finding

MOST_WORDS = 0.75
MANY_WORDS = 0.3
# Texts on like subjects share fewer terms than this by accident.
TELLING_TERMS = 3
COSINE_WITH_TERMS = 0.45
COSINE_ALONE = 0.6


class Likeness(NamedTuple):
    is_restated: bool
    """It states the session's problem in nearly the same words."""
    is_likely: bool
    shared: int
    cosine: float


def story(work: Finding) -> str:
    """The text whose meaning a finding is compared with."""
    return " ".join(map(subjects.gist, (work.problem_text or work.title, work.answer_text)))


def measure(problem: str, answer: str, work: Finding, cosine: float) -> Likeness:
    asked, said = _terms(problem), _terms(problem, answer)
    posed = _terms(work.problem_text) or _terms(work.title)
    used = posed | _terms(work.title, work.answer_text, *(step.content for step in work.steps))
    is_restated = max(_share(asked, posed), _share(posed, asked) * (len(posed) > 1)) >= MOST_WORDS
    is_close = _share(said, used) >= MANY_WORDS or cosine >= COSINE_WITH_TERMS
    is_likely = (
        is_restated
        or _share(asked, used) >= MOST_WORDS
        or (is_close and len(said & used) >= TELLING_TERMS)
        or cosine >= COSINE_ALONE
        # A chain of nothing but narration has no other problem.
        or not used
    )
    return Likeness(is_restated, is_likely, len(said & used), cosine)


def best(work: Mapping[str, Finding], likeness: Mapping[str, Likeness]) -> str | None:
    """Among the caller's own sessions. One that has a finding would lose it, so it needs more."""
    fitting = (
        key
        for key, each in likeness.items()
        if (each.is_restated if work[key].recorded else each.is_likely)
    )
    return max(fitting, key=likeness.__getitem__, default=None)


def is_taken(named: Finding, likeness: Likeness) -> bool:
    """A session that the caller names gets the finding, unless it plainly answers another."""
    is_stated = named.own_basis != "excerpt"
    return not likeness.is_likely and bool(named.recorded or (is_stated and not likeness.shared))


def _terms(*texts: str) -> set[str]:
    return {term for each in texts for term in subjects.terms(each)}


def _share(terms: Set[str], among: Set[str]) -> float:
    return len(terms & among) / len(terms) if terms else 0
