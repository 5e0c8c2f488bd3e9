"""Notices, as a chain is written, when its subject appears or moves. Recall runs then."""

import array
import re
from collections.abc import Sequence
from typing import NamedTuple

from thoughtline.core import failures, subjects
from thoughtline.core.log import sketches
from thoughtline.core.log.chains import Chain
from thoughtline.core.retrieval.queries import is_telling
from thoughtline.models import MAIN, Session, Step

TERMS_KEPT = 128
# Until a chain has used this many terms, what it adds is still the statement of its problem.
OPENING_TERMS = 8
# A short remark, such as "Now run the tests", is no new subject.
FEWEST_NEW_TERMS = 3
STEPS_REPLAYED = 8
MOST_SHARED_BY_A_NEW_SUBJECT = 0.15

_SEPARATORS = re.compile(r"[-_/]+")


class RecallRequest(NamedTuple):
    """What recall needs to know of a call."""

    session: Session
    call: str
    """Identifies the call, so that a retry of it is told the same."""
    query: str = ""
    """The text to recall by. Empty if the subject has not changed."""
    is_opening: bool = False
    is_retry: bool = False


def notice(
    session: Session, chain: Chain, said: str, call: str, branch: str = MAIN
) -> RecallRequest:
    """`said` has just been appended to `branch`. This changes `chain`, so save it afterwards."""
    forks = branch != MAIN and session.branches[branch].length == 1
    known = array.array("H", chain.subject_terms or b"")
    stated = subjects.statement(failures.essence(said))
    terms = {sketches.short_hash(term): term for term in subjects.terms(stated)}
    seen = set(known)
    new = [term for term in terms if term not in seen]
    is_opening = len(known) < OPENING_TERMS
    has_moved = len(terms) - len(new) <= MOST_SHARED_BY_A_NEW_SUBJECT * len(terms)
    telling = sum(is_telling(terms[term]) for term in new)
    is_new = len(new) >= FEWEST_NEW_TERMS and telling > 1 and (is_opening or has_moved)
    is_due = forks or not known or is_new or (telling and failures.read(said).errors)
    # The earliest terms stay, because they state the problem.
    known.extend(new)
    del known[TERMS_KEPT // 4 : -(TERMS_KEPT * 3 // 4)]
    chain.subject_terms = known.tobytes()
    return RecallRequest(session, call, said if terms and is_due else "", is_opening)


def of_history(session: Session, history: Sequence[Step]) -> RecallRequest:
    """For the last of `history`, where the caller keeps no chain."""
    chain = Chain()
    steps = [*history[:-STEPS_REPLAYED][:1], *history[-STEPS_REPLAYED:]]
    return [notice(session, chain, step.content, step.id, step.branch) for step in steps][-1]


def of_fork(session: Session, name: str) -> RecallRequest:
    """A branch's name is short, so it is read in the light of the session's title."""
    said = f"{_SEPARATORS.sub(' ', name)}: {session.title}" if name != MAIN else ""
    return RecallRequest(session, f"fork {name}", subjects.statement(said))


def of_retry(session: Session, call: str) -> RecallRequest:
    return RecallRequest(session, call, is_retry=True)
