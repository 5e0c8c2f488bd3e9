"""Chooses the session for a thought that has no `sessionId`. It runs no query and never fails."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from enum import Enum, auto
from typing import NamedTuple

from thoughtline.core.recording import affinity
from thoughtline.core.recording.calls import Call, Thought
from thoughtline.core.sessions import chains, word_samples
from thoughtline.core.sessions.chains import SessionChain

FRESH_FOR = timedelta(hours=1)
RETRIED_WITHIN = timedelta(minutes=10)
OPENING_RETRIED_WITHIN = timedelta(minutes=1)
SHARED_WORDS_NEEDED = 2

# These are in the units of `affinity.score`.
CLEAR_LEAD = 2.0
OTHER_NUMBER = -5.0
OTHER_CONNECTION = -5.0


class Reason(Enum):
    ID_GIVEN = auto()
    RETRY = auto()
    OPENING = auto()
    MATCHED = auto()
    UNEXPECTED_NUMBER = auto()
    NO_CANDIDATE = auto()


class Choice(NamedTuple):
    reason: Reason
    target: SessionChain | None = None
    """None starts a session."""
    others: Sequence[SessionChain] = ()
    """The sessions that fitted too, best first."""
    rivals: Sequence[SessionChain] = ()
    """Those of `others` that fitted nearly as well, or that an earlier guess has left in doubt."""
    passed_over: SessionChain | None = None
    """The shared session that the thought was kept out of, because it may be private."""


def choose(call: Call, recent: Sequence[SessionChain]) -> Choice:
    """`recent` holds the caller's chains, latest first."""
    thought, latest = call.thought, chains.latest_of(recent, call.connection)
    if latest is None:
        return Choice(Reason.OPENING if thought.is_opening else Reason.NO_CANDIDATE)
    continuable = [
        target
        for target in recent
        if target.session.status == "active"
        and (not target.chain.finished or target.chain.rivals or target in (latest, recent[0]))
    ]
    candidates = _with_named_branch(thought, continuable)
    expecting = _expecting(thought, candidates)
    if retried := next(
        (c for c in (latest, *recent) if _is_retry(call, c, latest, expecting)), None
    ):
        return Choice(Reason.RETRY, retried, _may_say_the_same(call, retried, expecting))
    if thought.is_opening and not _repeats_zero(call, latest):
        return _for_opening(call, latest, candidates)
    if expecting:
        return _best(call, expecting, candidates)
    # A chain that has ended is continued only by a thought that says where it belongs.
    has_ended = latest.chain.finished and latest.chain.total and not thought.number
    if latest.session.status != "active" or (has_ended and thought.is_plain):
        return Choice(Reason.NO_CANDIDATE)
    default = latest if latest in candidates else candidates[0]
    return _best(call, [default], candidates)._replace(reason=Reason.UNEXPECTED_NUMBER)


def _preferring(
    among: Sequence[SessionChain], test: Callable[[SessionChain], bool]
) -> list[SessionChain]:
    return list(filter(test, among)) or list(among)


def _with_named_branch(thought: Thought, among: Sequence[SessionChain]) -> list[SessionChain]:
    return _preferring(among, lambda target: thought.existing_branch in target.session.branches)


def _expecting(thought: Thought, candidates: Sequence[SessionChain]) -> list[SessionChain]:
    exact = [target for target in candidates if _is_next(thought, target)]
    return exact or [target for target in candidates if _could_go_back(thought, target)]


def _is_next(thought: Thought, target: SessionChain) -> bool:
    named = target.session.branches.get(thought.branch_id or thought.track or "")
    if named and thought.number == named.last_number + 1:
        return True
    return thought.number in (target.chain.next_number, target.chain.next_on_track)


def _could_go_back(thought: Thought, target: SessionChain) -> bool:
    """A new branch may count from 1 or from its fork, and a revision may reuse its number."""
    reached = max(target.chain.next_number, target.chain.next_on_track) - 1
    if (fork := thought.branch_from) and thought.named_branch:
        return fork <= reached and thought.number in (1, fork, fork + 1)
    return thought.revises is not None and thought.number == thought.revises <= reached


def _is_here(call: Call, target: SessionChain) -> bool:
    return target.chain.connection == call.connection


def _is_retry(
    call: Call, target: SessionChain, latest: SessionChain, expecting: Sequence[SessionChain]
) -> bool:
    chain, age = target.chain, call.time - target.chain.used_at
    if chain.digest != call.digest:
        return False
    if call.thought.is_opening:
        # Chats that follow one script open alike, and a spare session does less harm than one
        # that two chats share.
        is_in_time = call.is_conversation_known or age < OPENING_RETRIED_WITHIN
        return is_in_time and _is_here(call, target) and not call.is_new_sender
    opened_alike = (c for c in expecting if c.session.title == target.session.title)
    if call.is_new_sender and any(c is not target and not c.chain.finished for c in opened_alike):
        return False
    if target is latest and _is_here(call, target):
        return True
    # Another chat may well end on the same words, such as "Done."
    return (target is latest or age < RETRIED_WITHIN) and not any(
        (chain.finished and other.session.created_at > chain.used_at)
        or (_is_here(call, other) and not _is_here(call, target))
        for other in expecting
    )


def _may_say_the_same(
    call: Call, retried: SessionChain, expecting: Sequence[SessionChain]
) -> list[SessionChain]:
    """What looks like a retry may be another chat's thought, in the same words."""
    if call.thought.is_opening:
        return []
    near = [c for c in expecting if _is_here(call, c) or not _is_here(call, retried)]
    return [other for other in near if other is not retried and not other.chain.finished]


def _repeats_zero(call: Call, latest: SessionChain) -> bool:
    """A caller that sends 0 every time is not counting."""
    is_zero_again = call.thought.number == latest.chain.sent_number == 0
    return is_zero_again and _is_here(call, latest) and not latest.chain.finished


def _for_opening(call: Call, latest: SessionChain, candidates: Sequence[SessionChain]) -> Choice:
    """Thought 1 starts a session, unless its own conversation has made room for it."""

    def is_same_chat(target: SessionChain) -> bool:
        session, chain, _ = target
        if word_samples.count_shared_words(session, call.thought.text) >= SHARED_WORDS_NEEDED:
            return True
        if chain.was_resumed:
            # People resume to read, and then turn to something else in a new chat.
            return call.is_conversation_known and target is latest
        if not (_is_here(call, target) or chain.has_reconnected):
            return False
        return target is latest or not chain.fresh

    just_used = [c for c in candidates if call.time - c.chain.used_at < FRESH_FOR]
    waiting = [target for target in just_used if _awaits_thought_one(call.thought, target)]
    if own := list(filter(is_same_chat, waiting)):
        return _best(call, own, own)
    is_open_here = latest.chain.fresh or (
        latest.chain.sent_number == 0 and not latest.chain.finished
    )
    may_be_meant = latest in waiting or (is_open_here and _is_here(call, latest))
    return Choice(Reason.OPENING, None, [latest] if may_be_meant and latest in just_used else [])


def _awaits_thought_one(thought: Thought, target: SessionChain) -> bool:
    session, chain, _ = target
    if chain.fresh:
        return not session.branches[chain.track].length
    return thought.number == 1 and chain.sent_number == 0 and chain.length == 1


def _best(call: Call, expecting: Sequence[SessionChain], among: Sequence[SessionChain]) -> Choice:
    """Any of `among` can win, because callers skip numbers and an earlier guess may be wrong."""
    if len(among) == 1:
        return Choice(Reason.MATCHED, among[0])
    here = [c for c in among if _is_here(call, c) and (c in expecting or not c.chain.finished)]
    is_expected_here = any(target in expecting for target in here)
    nearest_here = max((affinity.of_subject(call, target) for target in here), default=0)

    def could_be_this_chat(target: SessionChain) -> bool:
        if not here or target in here or target.chain.has_reconnected:
            return True
        return target in expecting and affinity.of_subject(call, target) > nearest_here

    def score(target: SessionChain) -> float:
        return (
            affinity.score(call, target)
            + OTHER_NUMBER * (target not in expecting)
            + OTHER_CONNECTION * bool(here and target not in here)
        )

    ranked = sorted(filter(could_be_this_chat, among), key=score, reverse=True)
    # Words do not outweigh both the number and the connection of a client that keeps one.
    best = next(c for c in ranked if c in here or c.chain.has_reconnected or not is_expected_here)
    rest = [other for other in ranked if other is not best]
    rivals = [c for c in rest if score(best) - score(c) < CLEAR_LEAD or _are_rivals(best, c)]
    if best not in expecting:
        return Choice(
            Reason.UNEXPECTED_NUMBER,
            best,
            rivals + [c for c in expecting if c not in rivals],
            rivals,
        )
    return Choice(Reason.MATCHED, best, [c for c in rest if c in expecting or c in rivals], rivals)


def _are_rivals(one: SessionChain, other: SessionChain) -> bool:
    return one.session.id in (other.chain.rivals or ()) or other.session.id in (
        one.chain.rivals or ()
    )
