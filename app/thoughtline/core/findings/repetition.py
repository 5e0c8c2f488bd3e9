"""Tells whether an answer only repeats another.

A false repeat hides a correction, so in doubt it is none: one word of its own is enough, and so is
a negation that comes or goes, or a change of order. Only an answer that cites its source and gives
the same number or name may have a few words of its own.
"""

import re
from collections.abc import Iterable, Iterator

from thoughtline.core import analysis, conclusions, subjects, text
from thoughtline.core.conclusions import Role

# With these a repeat says where it has its answer from.
_CREDITS = frozenset(
    analysis.terms(
        "teammate team colleague earlier previous prior related session investigation recall"
        " according match agree known per use follow record note already found find say said"
        " confirm conclude decide decision answer root cause problem issue fix solution done"
        " based establish show state indicate report mention tell told user finding result simply"
        " indeed correct standard default usual straightforward"
    )
)
_CITES = re.compile(
    r"\b(?:according to|based on|as \w+ (?:found|noted|said)|already|teammate|colleague"
    r"|(?:earlier|previous|prior|related|past) (?:session|investigation|finding|work))",
    re.IGNORECASE,
)
OWN_WORDS_WHEN_CITING = 3
_COMPLAINTS = frozenset(
    analysis.terms(
        "unlike however although though instead except anymore incorrect mistake false doubt stale"
        " outdated obsolete old change move refuse reject deny block close drop fail break broken"
        " hang timeout down dead disable remove gone unreachable worse slow too also"
    )
)
_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s.,;:`。，]")
_NEEDS_NO_MORE = re.compile(r"\bno (?:need to|further|more)\b[^.,;]*", re.IGNORECASE)
# To add or to drop one of these can reverse a sentence.
_TURNS = frozenset(
    """
    no not t cannot never nor without but yet still than off before after more only wrong
    nicht kein keine não pas не нет 不 没 않 없 ない ません
    """.split()  # noqa: SIM905
)


def repeats(said: str, told: str, asked: str) -> bool:
    """Whether `said` adds nothing to what its author was `told`. Words of `asked` do not count."""
    said, known = _NEEDS_NO_MORE.sub("", said), set(analysis.terms(asked))
    heard = [term for term in analysis.terms(told) if term not in known]
    own = [term for claim in _claims(said) for term in analysis.terms(claim)]
    own = [term for term in own if term not in known and term not in _CREDITS]
    added = set(own).difference(heard)
    own = [term for term in own if term not in added]
    may_add = _CITES.search(said) and not all(map(str.isalpha, own)) and not added & _COMPLAINTS
    if not own or len(added) > OWN_WORDS_WHEN_CITING * bool(may_add):
        return False
    if not _is_in_order(dict.fromkeys(own), heard):
        return False
    # A plan may have words of its own, but not another number or name.
    plain = list(map(text.without_item_mark, text.sentences(said)))
    if not {t for t in subjects.terms(" ".join(plain)) if not t.isalpha()} <= known.union(heard):
        return False
    repeated = (
        each for each in text.sentences(told) if not set(own).isdisjoint(analysis.terms(each))
    )
    return _turns(plain) == _turns(repeated)


def keeps(said: str, stated: str) -> bool:
    """Whether `said` has all the words of `stated`, unreversed, whatever else it adds."""
    has_all = set(subjects.terms(said)).issuperset(subjects.terms(stated))
    return has_all and _turns([said]) == _turns([stated])


def is_same(said: str, stated: str) -> bool:
    """Whether they differ only in case, spacing and the punctuation of prose."""
    return _WORD_OR_SIGN.findall(said.casefold()) == _WORD_OR_SIGN.findall(stated.casefold())


def _claims(said: str) -> Iterator[str]:
    """All but plans and sign-offs. A list is a plan only after words that say so."""
    is_planning = False
    for place, role, _ in conclusions.read(said):
        sentence = said[place].replace("*", "").lstrip("# ")
        if plan := subjects.INTENTION.search(sentence.lower()):
            is_planning = True
            yield sentence[: plan.start()] if role > Role.PLANS else ""
        elif role > Role.PLANS or (role is Role.PLANS and not is_planning):
            yield sentence


def _is_in_order(terms: Iterable[str], among: Iterable[str]) -> bool:
    rest = iter(among)
    return all(term in rest for term in terms)


def _turns(sentences: Iterable[str]) -> set[str]:
    said = " ".join(sentences).lower()
    unspaced = {turn for turn in _TURNS if analysis.is_unspaced(turn) and turn in said}
    return unspaced | _TURNS.intersection(re.findall(r"\w+", said))
