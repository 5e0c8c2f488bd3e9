"""Picks the words that say how a chain came out, where its author stated no result."""

from collections import deque
from collections.abc import Sequence

from thoughtline.core import conclusions, subjects
from thoughtline.core.conclusions import Role, Sentence

# About what a list and a reply show of an excerpt. Its most telling sentence must end within that.
LIST_CHARS = 160
REPLY_CHARS = 400
DEAD_ENDS_COMPARED = 20


def pick(texts: Sequence[str], *, opens_with_problem: bool) -> tuple[int, str] | None:
    """Which of these thoughts tells most, and its words that do.

    That is the last conclusion that nothing takes back. Without one it is what the chain ends on,
    and if it ends on a plan, the last thought before that which gives a reason.
    """
    found, least = None, Role.STATES
    dead_ends: deque[set[str]] = deque(maxlen=DEAD_ENDS_COMPARED)
    for at, said in reversed(list(enumerate(texts))):
        sentences = conclusions.read(said)
        if at == 0 and opens_with_problem:
            if found:
                break
            least = Role.EXPLAINS if least is Role.STATES else Role.CONCLUDES
        standing = _standing(said, dead_ends)
        role = max((each.role for each in standing), default=Role.NARRATES)
        planned = sum(each.role is Role.PLANS for each in sentences)
        # A remark beside a long plan is part of the plan.
        is_aside = role is Role.STATES and planned > 2 * sum(s.role is role for s in sentences)
        if role is Role.CONCLUDES:
            return at, _passage(said, standing)
        if not found and role >= least and not is_aside:
            found = at, _passage(said, standing)
        if any(each.takes_back for each in sentences):
            break
        least = Role.EXPLAINS if planned else least
    return found


def _not_taken_back(sentences: Sequence[Sentence]) -> Sequence[Sentence]:
    return sentences[max((at for at, s in enumerate(sentences) if s.takes_back), default=0) :]


def _standing(said: str, dead_ends: deque[set[str]]) -> list[Sentence]:
    """The sentences, of which any that later `dead_ends` name tells nothing. Its own are added."""
    standing = list(_not_taken_back(conclusions.read(said)))
    for at, (place, role, _) in reversed(list(enumerate(standing))):
        if role is Role.RULES_OUT:
            dead_ends.append(set(subjects.terms(said[place])))
        elif role >= Role.STATES and dead_ends:
            named = set(subjects.terms(said[place]))
            if any(names(named, each) for each in dead_ends):
                standing[at] = standing[at]._replace(role=Role.NARRATES)
    return standing


def names(terms: set[str], dead_end: set[str]) -> bool:
    return 2 * len(dead_end & terms) >= len(dead_end) > 0


def _passage(said: str, sentences: Sequence[Sentence]) -> str:
    """The most telling sentence, with the statements on both sides of it."""
    first = last = max(range(len(sentences)), key=lambda at: sentences[at].role)
    place, role, _ = sentences[first]
    # A reason, such as "That is why", leans on the sentence before it.
    leans = role is Role.EXPLAINS or said.startswith(("This ", "That"), place.start)
    room = REPLY_CHARS if leans else LIST_CHARS
    while first and sentences[first - 1].role >= Role.RETRACTS:
        if place.stop - sentences[first - 1].place.start > room:
            break
        first, room = first - 1, LIST_CHARS
    while last + 1 < len(sentences) and sentences[last + 1].role >= Role.STATES:
        last += 1
    return said[sentences[first].place.start : sentences[last].place.stop]


def telling(said: str) -> str:
    """`said` from its conclusion, objection or first statement on, if a cut would lose that."""
    best = max(
        _not_taken_back(conclusions.read(said)),
        key=lambda each: (each.role is Role.CONCLUDES, each.objects, each.role),
        default=None,
    )
    # A short opening stays, since it may be an objection in words that we do not know.
    is_lost = best and best.place.start > LIST_CHARS // 4 and best.place.stop > LIST_CHARS
    return said[best.place.start :] if best and is_lost else said


def weight(said: str) -> int:
    """2 for a text that concludes or objects, 1 if it states anything else, and otherwise 0."""
    sentences = conclusions.read(said)
    if any(each.objects or each.role is Role.CONCLUDES for each in sentences):
        return 2
    return any(each.role > Role.PLANS for each in sentences)
