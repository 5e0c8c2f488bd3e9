"""Tells whether an answer only repeats another.

A false repeat hides a correction, so in doubt it is none: one word of its own is enough, and so is
a negation that comes or goes, or a change of order. No list then needs to know how to disagree.
"""

import re
from collections.abc import Iterable

from thoughtline.core import analysis, conclusions, subjects, text
from thoughtline.core.conclusions import Role

# With these a repeat says where it has its answer from.
_CREDITS = frozenset(
    analysis.terms(
        "teammate team colleague earlier previous prior related session investigation recall"
        " according match agree known per use follow record note"
    )
)
# Searches and subjects pass over these words, but each can reverse a sentence.
_TURNS = frozenset(
    """
    no not t cannot never nor without but yet still however though although instead rather than
    wrong error bug fault off out up down before after more only one two three high small big new
    different missing change changed nicht kein keine não pas не нет 不 没 않 없 ない ません
    """.split()  # noqa: SIM905
)


def repeats(said: str, told: str, asked: str) -> bool:
    """Whether `said` adds nothing to what its author was `told`. Words of `asked` do not count."""
    known = set(analysis.terms(asked))
    heard = [term for term in subjects.terms(told) if term not in known]
    sentences = conclusions.read(said)
    claims = [said[each.place] for each in sentences if each.role > Role.PLANS]
    own = [term for claim in claims for term in subjects.terms(_before_plan(claim))]
    own = [term for term in own if term not in known and (term in heard or term not in _CREDITS)]
    if not own or not _is_in_order(dict.fromkeys(own), heard):
        return False
    # A plan may have words of its own, but not another number or name.
    plain = [text.without_item_mark(said[each.place]) for each in sentences]
    if not {t for t in subjects.terms(" ".join(plain)) if not t.isalpha()} <= known.union(heard):
        return False
    repeated = (
        each for each in text.sentences(told) if not set(own).isdisjoint(subjects.terms(each))
    )
    return _turns(plain) == _turns(repeated)


def _before_plan(claim: str) -> str:
    plan = subjects.INTENTION.search(claim.lower())
    return claim[: plan.start()] if plan else claim


def _is_in_order(terms: Iterable[str], among: Iterable[str]) -> bool:
    rest = iter(among)
    return all(term in rest for term in terms)


def _turns(sentences: Iterable[str]) -> set[str]:
    said = " ".join(sentences).lower()
    unspaced = {turn for turn in _TURNS if analysis.is_unspaced(turn) and turn in said}
    return unspaced | _TURNS.intersection(re.findall(r"\w+", said))
