"""Judges whether a finding concludes a session's work, by their words and their meaning.

In doubt it does not. A spare session costs little, and a wrong answer costs a teammate's time.
"""

import difflib
from collections.abc import Mapping, Set
from typing import NamedTuple

from thoughtline.core import subjects
from thoughtline.core.findings import Finding

MOST_WORDS = 0.75
HALF_THE_WORDS = 0.5
MANY_WORDS = 0.3
# Texts on like subjects share fewer terms than this by accident.
TELLING_TERMS = 3
# Work that says more than this shares some term with its own finding.
TERMS_OF_A_SUBJECT = 8
COSINE_WITH_TERMS = 0.45
COSINE_ALONE = 0.6
# A name such as `test_login`, or a word of Chinese, is several terms.
TERMS_OF_A_NAME = 3
TERMS_ALIGNED = 100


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
    # The same words but for a name are the same symptom in another place. It may only be a word
    # put differently, but then the answer has to do with the work.
    is_supported = len((said - asked) & (used - posed)) > bool(work.recorded)
    if not is_supported and _swaps_a_name(work.problem_text or work.title, problem, used, said):
        return Likeness(False, False, len(said & used), cosine)
    less, more = sorted([_share(asked, posed), _share(posed, asked) * (len(posed) > 1)])
    # A thought says more than a finding does, but of two findings neither should say much more.
    is_restated = more >= MOST_WORDS and (less > HALF_THE_WORDS or not work.recorded)
    # A plan names many things in passing, so the finding must touch the problem too.
    is_close = len(said & posed) >= min(2, len(posed)) and _share(said, used) >= MANY_WORDS
    is_likely = (
        is_restated
        or _share(asked, used) >= MOST_WORDS
        or ((is_close or cosine >= COSINE_WITH_TERMS) and len(said & used) >= TELLING_TERMS)
        or cosine >= COSINE_ALONE
        # A chain of nothing but narration has no other problem.
        or not used
    )
    return Likeness(is_restated, is_likely, len(said & used), cosine)


def _swaps_a_name(posed: str, asked: str, used: Set[str], said: Set[str]) -> bool:
    """Whether `asked` is a run of the words of `posed`, but for a name that neither side shares."""
    # Words of narration count here, since "orders" or "users" may be the name.
    before, after = (subjects.all_terms(each)[:TERMS_ALIGNED] for each in (posed, asked))
    edits = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    changes = [(before[a:b], after[c:d]) for how, a, b, c, d in edits if how != "equal" and c < d]
    if len(changes) != 1:
        return False
    ((old, new),) = changes
    # At either end, `posed` may go on for much longer.
    if new[-1] == after[-1]:
        old = old[: len(new)]
    elif new[0] == after[0] and not all(map(subjects.is_narration, old)):
        old = old[-len(new) :]
    is_a_name = len(old) - 1 <= len(new) <= TERMS_OF_A_NAME and 2 * len(new) < len(after)
    is_narration = all(map(subjects.is_narration, old + new))
    return is_a_name and not (is_narration or set(old) <= said or set(new) <= used)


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
    said = _terms(*(step.content for step in named.steps))
    has_a_subject = named.own_basis != "excerpt" or len(said) > TERMS_OF_A_SUBJECT
    is_foreign = has_a_subject and not likeness.shared and likeness.cosine < COSINE_WITH_TERMS
    return not likeness.is_likely and bool(named.recorded or is_foreign)


def _terms(*texts: str) -> set[str]:
    return {term for each in texts for term in subjects.terms(each)}


def _share(terms: Set[str], among: Set[str]) -> float:
    return len(terms & among) / len(terms) if terms else 0
