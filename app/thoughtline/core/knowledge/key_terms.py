"""What triggers a knowledge entry: the stems of its key and keywords, and their synonyms."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from thoughtline.core import analysis
from thoughtline.core.derived import variants
from thoughtline.core.knowledge import everyday_words
from thoughtline.models import Knowledge

NAME_WEIGHT = 1.0
KEYWORD_WEIGHT = 1.2

Terms: TypeAlias = tuple[str, ...]
"""Distinct and sorted. A set would take four times the memory."""

_HAN = re.compile("([\u3400-\u9fff]+)")


def _stems(words: str) -> frozenset[str]:
    return frozenset(analysis.terms(words))


def _stems_of(table: dict[str, str]) -> dict[str, str]:
    return {
        stem: analysis.terms(head)[0] for head, words in table.items() for stem in _stems(words)
    }


_FILLER = _stems(
    "common custom data default detail fact general info information issue item key knowledge "
    "known list main misc name new note old problem project thing tip type use value"
)
# Words too general to trigger an entry without another part of its key.
_ATTRIBUTES = _stems(
    "address command count date format host level limit location mode number order owner path "
    "policy port rate size status step time url version"
)
GENERAL = _ATTRIBUTES | everyday_words.TERMS
# Each listed word is read as the word before the colon, in keys and in text alike.
_SYNONYMS = _stems_of(variants.ABBREVIATIONS) | _stems_of(
    {"auth": "login logon signin", "endpoint": "api route"}
)
# Each listed word triggers its category, but not the other words in that category.
_CATEGORIES = _stems_of(
    {
        "auth": "oauth oidc sso jwt saml clerk",
        "cache": "redis memcached",
        "database": "postgres postgresql mysql mariadb sqlite sql mongodb",
        "deployment": "rollout",
        "framework": "fastapi django flask",
        "queue": "kafka rabbitmq sqs",
    }
)


@dataclass(frozen=True, eq=False, slots=True)
class Trigger:
    entry: Knowledge
    terms: Terms
    weight: float
    words: tuple[Terms, ...] = ()
    """The terms of each word of a key's name, for a match by only some of its words."""


def of_entry(entry: Knowledge) -> tuple[tuple[Trigger, ...], tuple[Terms, ...]]:
    """Its triggers, and its groups: the prefixes of its key, such as `db` in `db.port`."""
    parts = entry.key.split(".")
    *groups, name = [_key_terms(part) - _FILLER for part in parts]
    if groups and len(name) == 1 and name <= _ATTRIBUTES:
        name |= groups[-1]
    words = tuple(_packed(word) for word in _words(parts[-1]) if word <= name)
    keywords = (_packed(_key_terms(keyword, keep_numbers=True)) for keyword in entry.keywords)
    triggers = (
        Trigger(entry, _packed(name), NAME_WEIGHT, words),
        *(Trigger(entry, terms, KEYWORD_WEIGHT) for terms in keywords),
    )
    return triggers, tuple(map(_packed, groups))


def of_text(said: str) -> set[str]:
    found = set(analysis.terms(said))
    found.update([_SYNONYMS[term] for term in found & _SYNONYMS.keys()])
    found.update([_CATEGORIES[term] for term in found & _CATEGORIES.keys()])
    return found


def _packed(terms: Iterable[str]) -> Terms:
    return tuple(sorted(terms))


def _words(phrase: str) -> Iterator[frozenset[str]]:
    """In a script without spaces a term is a pair of characters, which may straddle two words."""
    for word in analysis.words(phrase):
        if not analysis.is_unspaced(word):
            yield from (frozenset([term]) for term in _key_terms(word))
            continue
        for run in filter(None, _HAN.split(word)):
            # Most Chinese words have two characters, so a run's first and last two are words.
            ends = {run[:2], run[-2:]} if _HAN.match(run) else {run}
            yield from map(_key_terms, ends)


def _key_terms(phrase: str, *, keep_numbers: bool = False) -> frozenset[str]:
    terms = {_SYNONYMS.get(term, term) for term in analysis.parts(phrase)}
    return frozenset(term for term in terms if keep_numbers or not term.isdigit())
