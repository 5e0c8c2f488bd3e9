"""Samples of the words of a session's first and latest thoughts, small enough for its row.

With them, a write can match a thought to a session, and detect a repeat, without reading any
step. A sample is the lowest hashes of a thought's terms.
"""

import functools
import re
import string
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from thoughtline.core import analysis, subjects
from thoughtline.core.log import sessions, steps
from thoughtline.db import Tx, tables
from thoughtline.models import Caller, Kind, Position, Session, Step

SAMPLE_SIZE = 40
THOUGHTS_KEPT = 16
REPEAT_SIMILARITY = 0.75
# Below this many terms, a single different word is a different thought.
FEW_TERMS = 6

# The branch's index, the thought's number, its specifics, and the size of the sample that follows.
_HEADER = struct.Struct("<HQHB")
_LETTERS = frozenset(string.ascii_lowercase)
_NEGATING_WORDS = """
    no not never cannot none nothing nobody neither nor without
    nicht nichts nie niemals kein keine keinem keinen keiner keines ohne niet geen nooit
    ne pas jamais aucun aucune sans nunca ningún ninguna não nenhum nenhuma non mai nessun nessuna
    inte ikke ingen aldrig ei nem nu není nejsou değil değildir yok tidak bukan không chưa
    не нет ни ні немає никогда нельзя без δεν μην لا ليس ليست لم لن نیست לא אין 안
""".split()  # noqa: SIM905
# Negations that are part of a word, or in a script where `\b` does not find a word's end.
_NEGATING_PARTS = (
    r"n['’]t\b|\bn['’](?=\w)|m[ıiuü]yor|नहीं|ไม่|[않없못]|아[니닙닌]"
    r"|[不没沒无無未]|非(?!常)|な(?:い|く|かっ)|ません"
)
_NEGATION = re.compile(rf"\b(?:{'|'.join(_NEGATING_WORDS)})\b|{_NEGATING_PARTS}")
# Ignored when thoughts are compared, because they do not change what a thought says.
_HEDGES = frozenset(
    analysis.terms(
        "actually apparently believe certainly clearly definitely guess hmm indeed likely maybe "
        "obviously perhaps possibly probably really seems surely suspect think well"
    )
)


class Repeat(NamedTuple):
    of: Position
    has_new_subject: bool
    """The thought says the same about something new to the session, as a checklist does."""


class Words(NamedTuple):
    hashes: frozenset[int]
    specifics: int
    """A hash of the text's figures, lone letters and negations, which a repeat must share."""
    narration: frozenset[int]
    """Those of `hashes` that any thought might have, whatever its subject."""


def words(text: str) -> Words:
    terms = set(analysis.terms(text)) - _HEDGES or {text.strip().casefold()}
    specifics = sorted(term for term in terms if not term.isalpha() or term in _LETTERS)
    negations = len(_NEGATION.findall(text.lower()))
    narration = frozenset(map(short_hash, filter(subjects.is_narration, terms)))
    hashes = frozenset(map(short_hash, terms))
    return Words(hashes, short_hash(f"{negations} {specifics}"), narration)


def short_hash(term: str) -> int:
    return zlib.crc32(term.encode()) & 0xFFFF


def remember(session: Session, step: Step, said: Words) -> None:
    sample = sorted(said.hashes)[:SAMPLE_SIZE]
    branch = list(session.branches).index(step.branch)
    header = _HEADER.pack(branch, step.number or 0, said.specifics, len(sample))
    records = [*_records(session.sketches), header + struct.pack(f"<{len(sample)}H", *sample)]
    if len(records) > THOUGHTS_KEPT:
        # The first thought stays: it states the problem.
        del records[1]
    session.sketches = b"".join(records)


def rebuild(session: Session, log: Iterable[Step]) -> None:
    """Lateral steps are left out, as they are when they are written."""
    thoughts = [s for s in log if s.kind is Kind.THOUGHT and "technique" not in s.details]
    session.sketches = b""
    for step in thoughts[:1] + thoughts[1:][-THOUGHTS_KEPT:]:
        remember(session, step, words(step.content))


def reload(tx: Tx, caller: Caller, session: Session) -> None:
    """Like `rebuild`, from the stored log, of which it reads only the ends."""
    version, key = tables.steps.c.version, sessions.key(caller, session.id)
    thoughts = steps.IN_SESSION.where(tables.steps.c.kind == Kind.THOUGHT)
    first = steps.fetch(tx, thoughts.order_by(version).limit(1), key)
    last = steps.fetch(tx, thoughts.order_by(version.desc()).limit(THOUGHTS_KEPT), key)
    ends = first + [step for step in reversed(last) if step not in first]
    tx.in_thread(lambda: rebuild(session, ends))


def count_shared(session: Session, said: Words) -> int:
    """How many of these terms, other than narration, the session has used."""
    return len(_session_hashes(session) & (said.hashes - said.narration))


def count_shared_words(session: Session, said: str) -> int:
    """Slower than `count_shared`, but a name such as SQLite counts once, not for each part."""
    used, by_word = _session_hashes(session), subjects.terms_by_word(said)
    shared = {term for word in by_word for term in word if short_hash(term) in used}
    return subjects.count_words(by_word, among=shared)


def _session_hashes(session: Session) -> frozenset[int]:
    return _hashes_in(session.title, session.sketches)


@functools.lru_cache(maxsize=16)
def _hashes_in(title: str, sketches: bytes) -> frozenset[int]:
    of_title = frozenset(map(short_hash, analysis.terms(title)))
    return of_title.union(*map(_sample, _records(sketches)))


def find_repeat(session: Session, said: Words, *, ignoring: int | None = None) -> Repeat | None:
    """The earliest sampled thought that says nearly the same, other than number `ignoring`."""
    sample = set(sorted(said.hashes)[:SAMPLE_SIZE])
    for record in _records(session.sketches):
        branch, number, specifics, _ = _HEADER.unpack_from(record)
        if (
            specifics == said.specifics
            and number != ignoring
            and _alike(sample, set(_sample(record)))
        ):
            replaces_a_word = not said.hashes.issuperset(_sample(record))
            is_new = replaces_a_word and not sample <= _session_hashes(session)
            return Repeat(Position(list(session.branches)[branch], number), is_new)
    return None


def _alike(one: set[int], other: set[int]) -> bool:
    both = one & other
    if len(both) < FEW_TERMS and not (one <= other or other <= one):
        return False
    # Estimates Jaccard similarity from the lowest hashes of the union (bottom-k MinHash).
    union = sorted(one | other)[:SAMPLE_SIZE]
    return len(both.intersection(union)) >= REPEAT_SIMILARITY * len(union)


def _records(packed: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(packed):
        end = start + _HEADER.size + 2 * packed[start + _HEADER.size - 1]
        yield packed[start:end]
        start = end


def _sample(record: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{record[_HEADER.size - 1]}H", record, _HEADER.size)
