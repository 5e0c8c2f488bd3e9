"""Splits what is asked into passages that are matched apart, so that none drowns another."""

import re
from typing import NamedTuple

from thoughtline.core import failures, subjects
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.derived.service import QUERY_CHARS, Meaning
from thoughtline.core.knowledge import everyday_words
from thoughtline.db import Database
from thoughtline.models import Caller

ERRORS_ASKED = 3
# In more lines than this, the point is one line among many.
SHORT_TEXT_LINES = 5

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


class Passage(NamedTuple):
    text: str
    alike: Similarities | None
    is_error: bool
    is_guess: bool
    """It may be only a closing remark, so what it matches must stand out."""


class Query(NamedTuple):
    passages: list[Passage]
    errors: list[str]
    typed: str = ""
    """Where files and keys count as named. Frames and long logs name many by the way."""


async def of_text(db: Database, meaning: Meaning, caller: Caller, said: str) -> Query:
    errors, prose = failures.read(said)
    prose = prose if prose or errors else said
    query = await of_parts(db, meaning, caller, errors, prose)
    return query._replace(typed=prose if errors or len(said) > QUERY_CHARS else said)


async def of_parts(
    db: Database, meaning: Meaning, caller: Caller, errors: list[str], prose: str = ""
) -> Query:
    questions, ending = _points(prose)
    asked = [*errors[:ERRORS_ASKED], subjects.gist(prose), questions]
    passages = [
        Passage(
            each, await meaning.similarities(db, caller, each), each in errors, each not in asked
        )
        for each in dict.fromkeys(filter(None, [*asked, ending]))
    ]
    return Query(passages, errors)


def is_telling(term: str) -> bool:
    """Any work has a test that fails, so such words do not say which work this is."""
    is_common = subjects.is_narration(term) or term in everyday_words.TERMS
    return not is_common and (len(term) > 2 or not term.isascii())


def count_telling_words(said: str) -> int:
    return sum(map(is_telling, set(subjects.terms(said))))


def _points(prose: str) -> tuple[str, str]:
    """The gist of a long text's last questions, and of its last sentence."""
    if len(prose) <= QUERY_CHARS and prose.count("\n") < SHORT_TEXT_LINES:
        return "", ""
    sentences = list(filter(None, map(str.strip, _SENTENCE_BREAK.split(prose))))
    questions = [each for each in sentences if each.endswith(("?", "？"))]
    return _gist(questions[-2:]), _gist(sentences[-1:])


def _gist(sentences: list[str]) -> str:
    gist = subjects.gist(" ".join(sentences)[-QUERY_CHARS:])
    return gist if count_telling_words(gist) else ""
