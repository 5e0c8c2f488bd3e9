"""Turns text into terms. The index holds its output, so a change here needs a rebuilt index."""

import functools
import itertools
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence

MAX_TERM_CHARS = 48
_SHORT_WORD_CHARS = 24
_SHORT_TEXT_CHARS = 2_000

# Scripts that put no spaces between words: Thai, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0e7f\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# About one word of such a run: a loan word in katakana, five Thai letters, or two characters.
_UNSPACED_WORD = re.compile("[\u30a1-\u30ff]+|[\u0e00-\u0e7f]{1,5}|.[^\u30a1-\u30ff]?")
# Indic vowel signs and combining accents are parts of a word, though not of `\w`.
_LETTER = f"(?:[^\\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
_WORD = re.compile(rf"[vV]?\d+(?:\.\d+)+|[{_UNSPACED}]+|{_LETTER}+(?:['’][a-z]{{1,2}}\b)?")
_ASCII_WORD = re.compile(r"[vV]?\d+(?:\.\d+)+|\w+(?:'[a-z]{1,2}\b)?", re.ASCII)
_WORD_PARTS = re.compile(
    r"_+|(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
)
_ACCENTS = re.compile("[\u0300-\u036f]")

_STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by
    can cannot could did do does doing each for from further had has have having he her here him
    his how i if in into is it its itself just let may me might more most must my no nor not now of
    on once only or other our own same shall she should so some still such than that the their them
    then there these they this those through to too until us very was we were what when where
    whether which while who whom why will with would yet you your
    """.split()  # noqa: SIM905
)


if sys.version_info < (3, 15):
    import Stemmer

    # Without its cache a stemmer keeps no state between calls, so threads can share it.
    _stemmer = functools.cache(lambda language: Stemmer.Stemmer(language, 0))
else:
    from snowballstemmer import stemmer as _stemmer


def terms(text: str) -> tuple[str, ...]:
    """The text's terms in order, with repeats. Cached, because one write needs them repeatedly."""
    return _of_short_text(text) if len(text) <= _SHORT_TEXT_CHARS else _of_long_text(text)


def _of_text(text: str) -> tuple[str, ...]:
    found = words(text)
    look_up = _of_short_word if max(map(len, found), default=0) <= _SHORT_WORD_CHARS else of_word
    return tuple(itertools.chain.from_iterable(map(look_up, found)))


# A call analyses the same text several times. The cache has room for the texts and sentences of
# many concurrent calls, so that they do not evict each other's.
_of_short_text = functools.lru_cache(maxsize=512)(_of_text)
_of_long_text = functools.lru_cache(maxsize=8)(_of_text)


def query_terms(text: str) -> list[str]:
    """Like `terms`, but one Han character is looked for only where it stands alone."""
    if text.isascii():
        return list(terms(text))
    return list(itertools.chain.from_iterable(query_terms_by_word(text)))


def query_terms_by_word(text: str) -> Iterator[Sequence[str]]:
    """One word can give several terms, as SQLite gives sq, lite and sqlite."""
    for word in words(text):
        if len(word) > 1 and _UNSPACED_RUN.match(word):
            for match in _UNSPACED_WORD.finditer(word):
                yield _pairs(word[match.start() : match.end() + 1])
        else:
            yield of_word(word)


def parts(text: str) -> list[str]:
    """Like `query_terms`, but a name such as key_endpoints gives only its parts."""
    found: list[str] = []
    for word in words(text):
        # PostgreSQL and GitHub are words, where connectionTimeout is two.
        whole = word[0].isupper() and "_" not in word and not _UNSPACED_RUN.match(word)
        found += of_word(word)[-1:] if whole else query_terms(_WORD_PARTS.sub(" ", word))
    return found


def located(text: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Where each word of `text` starts and ends, and its terms."""
    for match in _WORD.finditer(text):
        word = unicodedata.normalize("NFKC", match[0])
        if len(word) > 1 and _UNSPACED_RUN.match(word):
            for at, pair in enumerate(_pairs(word), match.start()):
                yield at, at + 2, (pair, *pair)
        else:
            yield match.start(), match.end(), of_word(word)


def words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def is_unspaced(word: str) -> bool:
    return _UNSPACED_RUN.match(word) is not None


def of_word(word: str) -> tuple[str, ...]:
    return _of_short_word(word) if len(word) <= _SHORT_WORD_CHARS else _of_word(word)


def _of_word(word: str) -> tuple[str, ...]:
    if word.isascii() and word.isalpha() and word.islower():
        return () if word in _STOP_WORDS else (_stem(word)[:MAX_TERM_CHARS],)
    if _UNSPACED_RUN.match(word):
        return (*word, *_pairs(word))
    if "." in word:
        return (word.lstrip("vV")[:MAX_TERM_CHARS],)
    if word.endswith(("n't", "n’t")):
        return ()
    parts = [part for part in _WORD_PARTS.split(re.split("['’]", word)[0]) if part]
    # A name such as getUserById is found by its parts, and better by the whole of it.
    spellings = parts if len(parts) < 2 else [*parts, "".join(parts)]
    kept = (word for word in map(fold, spellings) if word and word not in _STOP_WORDS)
    return tuple(_stem(word)[:MAX_TERM_CHARS] for word in kept)


_of_short_word = functools.lru_cache(maxsize=16_384)(_of_word)


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def fold(word: str) -> str:
    if word.isascii():
        return word.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))


def _stem(word: str) -> str:
    # Snowball would stem "authorize" to "author", which in software is unrelated.
    if word.startswith(("authoriz", "authoris")):
        return "authoriz"
    return snowball("english", word)


def snowball(language: str, word: str) -> str:
    stem: str = _stemmer(language).stemWord(word)
    return stem
