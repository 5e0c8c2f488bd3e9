"""Chooses the session for a thought that has no `sessionId`, and words the warning of a guess.

It runs no query and never fails. `benchmarks/filing.py` measures how often it is wrong.
"""

from collections.abc import Sequence
from datetime import timedelta
from enum import Enum, auto
from typing import NamedTuple

from thoughtline.core import text
from thoughtline.core.log import chains, private_work, sketches
from thoughtline.core.log.chains import SessionChain
from thoughtline.core.writing.calls import Call, Thought
from thoughtline.models import Caller

FRESH_FOR = timedelta(hours=1)
RETRIED_WITHIN = timedelta(minutes=10)
OPENING_RETRIED_WITHIN = timedelta(minutes=1)
SHARED_WORDS_NEEDED = 2
MOST_RIVALS = 5
TITLE_CHARS = 40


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
    rivals: Sequence[SessionChain] = ()
    """The sessions that may have been meant instead, best first."""
    tied: Sequence[SessionChain] = ()
    """The sessions that only meaning can tell apart, if there are several."""
    passed_over: SessionChain | None = None
    """The shared session that the thought was kept out of, because it may be private."""


def choose(caller: Caller, call: Call, recent: Sequence[SessionChain]) -> Choice:
    """The best of `recent`, or the best private one if the thought could belong to such a one."""
    thought, choice = call.thought, _choose_among(call, recent)
    shared = choice.target
    if shared is None or shared.session.private_to or call.private is False:
        return choice
    if call.private:
        private = [target for target in recent if target.session.private_to]
    elif choice.reason is Reason.RETRY:
        return choice
    else:
        number = 1 if thought.is_opening else thought.number if thought.is_plain else None
        private = private_work.claimants(
            caller, recent, shared, number=number, branch=thought.existing_branch
        ) or [rival for rival in choice.rivals if rival.session.private_to]
    if not (private or call.private):
        return choice
    return _choose_among(call, private)._replace(passed_over=shared)


def _choose_among(call: Call, recent: Sequence[SessionChain]) -> Choice:
    thought, latest = call.thought, chains.latest_of(recent, call.client)
    if latest is None:
        return Choice(Reason.OPENING if thought.is_opening else Reason.NO_CANDIDATE)
    continuable = [
        each
        for each in recent
        if each.session.status == "active"
        and (not each.chain.finished or each.chain.rivals or each in (latest, recent[0]))
    ]
    with_branch = [c for c in continuable if thought.existing_branch in c.session.branches]
    candidates = with_branch or continuable
    expecting = [each for each in candidates if is_next(thought, each)] or [
        each for each in candidates if _could_go_back(thought, each)
    ]
    for each in (latest, *recent):
        if each.chain.digest == call.digest and (retry := _as_retry(call, each, latest, expecting)):
            return retry
    # A caller that sends 0 every time is not counting.
    is_zero_again = thought.number == latest.chain.sent_number == 0 and not latest.chain.finished
    if thought.is_opening and not (is_zero_again and _is_here(call, latest)):
        return _for_opening(call, latest, candidates)
    # A chain that has ended is continued only by a thought that says where it belongs.
    has_ended = latest.chain.finished and latest.chain.total and not thought.number
    if not expecting and (latest.session.status != "active" or (has_ended and thought.is_plain)):
        return Choice(Reason.NO_CANDIDATE)
    return _best(call, candidates, expecting)


def is_next(thought: Thought, target: SessionChain) -> bool:
    named = target.session.branches.get(thought.branch_id or thought.track or "")
    is_next_there = named is not None and thought.number == named.last_number + 1
    return is_next_there or target.chain.expects(thought.number)


def _could_go_back(thought: Thought, target: SessionChain) -> bool:
    """A new branch may count from 1 or from its fork, and a revision may reuse its number."""
    reached = max(target.chain.next_number, target.chain.next_on_track) - 1
    if (fork := thought.branch_from) and thought.named_branch:
        return fork <= reached and thought.number in (1, fork, fork + 1)
    return thought.revises is not None and thought.number == thought.revises <= reached


def _is_here(call: Call, target: SessionChain) -> bool:
    return target.chain.connection == call.client


def _as_retry(
    call: Call, target: SessionChain, latest: SessionChain, expecting: Sequence[SessionChain]
) -> Choice | None:
    """`target` last got this very call, but another chat may have sent the same words."""
    session, chain, _ = target
    age, is_here = call.time - chain.used_at, _is_here(call, target)
    if call.thought.is_opening:
        # Chats that follow one script open alike, and a spare session does less harm than one
        # that two chats share.
        is_in_time = call.is_conversation_known or age < OPENING_RETRIED_WITHIN
        is_retry = is_in_time and is_here and not call.is_new_sender
        return Choice(Reason.RETRY, target) if is_retry else None
    near = [c for c in expecting if c is not target and (_is_here(call, c) or not is_here)]
    rivals = [other for other in near if not other.chain.finished]
    if call.is_new_sender and any(other.session.title == session.title for other in rivals):
        return None
    # Another chat may well end on the same words, such as "Done."
    is_claimed = any(
        (chain.finished and other.session.created_at > chain.used_at)
        or (_is_here(call, other) and not is_here)
        for other in expecting
    )
    is_in_time = target is latest or (age < RETRIED_WITHIN and not call.is_conversation_known)
    is_retry = (target is latest and is_here) or (is_in_time and not is_claimed)
    return Choice(Reason.RETRY, target, rivals) if is_retry else None


def _for_opening(call: Call, latest: SessionChain, candidates: Sequence[SessionChain]) -> Choice:
    """Thought 1 starts a session, unless its own chat has made room for it."""

    def awaits_it(target: SessionChain) -> bool:
        session, chain, _ = target
        if chain.fresh:
            return not session.branches[chain.track].length
        return call.thought.number == 1 and chain.sent_number == 0 and chain.length == 1

    def is_same_chat(target: SessionChain) -> bool:
        session, chain, _ = target
        if sketches.count_shared_words(session, call.thought.text) >= SHARED_WORDS_NEEDED:
            return True
        if chain.was_resumed:
            # People resume to read, and then turn to something else in a new chat.
            return call.is_conversation_known and target is latest
        is_this_client = _is_here(call, target) or bool(chain.has_reconnected)
        return is_this_client and (target is latest or not chain.fresh)

    just_used = [c for c in candidates if call.time - c.chain.used_at < FRESH_FOR]
    if own := [each for each in just_used if awaits_it(each) and is_same_chat(each)]:
        return _best(call, own, own)
    chain = latest.chain
    is_open = chain.fresh or (chain.sent_number == 0 and not chain.finished)
    may_be_meant = awaits_it(latest) or (is_open and _is_here(call, latest))
    return Choice(Reason.OPENING, None, [latest] if may_be_meant and latest in just_used else [])


def _best(call: Call, among: Sequence[SessionChain], expecting: Sequence[SessionChain]) -> Choice:
    """`among` is latest first, which settles what the sort key leaves equal."""
    here, own, moved = [each for each in among if _is_here(call, each)], among, []
    if any(each in expecting or not each.chain.finished for each in here):
        # A chat may have moved here from another connection, but only its words can show that.
        own, most = here, max(_shared_words(call, each) for each in here)
        elsewhere = (each for each in expecting if each not in here)
        moved = [c for c in elsewhere if c.chain.has_reconnected or _shared_words(call, c) > most]

    # One conversation works on one chain at a time, unless it has sub-agents with no names.
    has_gone_back = not _shared_words(call, among[0]) and any(
        _shared_words(call, each) for each in expecting
    )

    def key(target: SessionChain) -> tuple[bool, bool, bool, int, float]:
        is_current = call.is_conversation_known and target is among[0] and not has_gone_back
        similarity = (call.similarities or {}).get(target.session.id, 0)
        return target in expecting, target in own, is_current, _signs(call, target), similarity

    best, *rest = sorted([*own, *moved], key=key, reverse=True)
    # Once chats are seen to take turns, no lead is safe. Until then, the others were abandoned.
    take_turns = any(c is not best and c.chain.used_at > best.session.created_at for c in own)

    def is_rival(other: SessionChain) -> bool:
        is_close = (take_turns and other in own) or _signs(call, other) >= _signs(call, best)
        pairs = (best, other), (other, best)
        is_in_doubt = any(a.session.id in (b.chain.rivals or ()) for a, b in pairs)
        return is_in_doubt or (is_close and (other in expecting or best not in expecting))

    reason = Reason.MATCHED if best in expecting else Reason.UNEXPECTED_NUMBER
    equal = [other for other in rest if key(other) == key(best)][:MOST_RIVALS]
    rivals = list(filter(is_rival, rest))[:MOST_RIVALS]
    return Choice(reason, best, rivals, [best, *equal] if equal else [])


def _signs(call: Call, target: SessionChain) -> int:
    """Counts the signs that the thought continues this chain, other than its number."""
    chain, total = target.chain, call.thought.total or 0
    is_running = not (chain.finished or chain.is_overtaken)
    # Estimates of the total mostly stay as they are, and seldom fall.
    of_total = (total >= chain.total) + (total == chain.total)
    return _shared_words(call, target) + of_total + 2 * is_running


def _shared_words(call: Call, target: SessionChain) -> int:
    """Long texts share many words by chance, so it takes twice as many to count one more."""
    return sketches.count_shared(target.session, call.words).bit_length()


def warnings(call: Call, choice: Choice) -> list[str]:
    if choice.passed_over:
        return [private_work.kept_out_of(choice.passed_over.session)]
    if choice.reason is Reason.RETRY and call.thought.is_opening and not call.is_conversation_known:
        return ["If another chat sent this opening too, reword it to get a sessionId of your own."]
    doubt = _doubt(call, choice)
    return [f"{doubt} If that is wrong, repeat the call with the right sessionId."] if doubt else []


def _doubt(call: Call, choice: Choice) -> str | None:
    number = call.thought.number
    rivals = ", ".join(
        f"{rival.session.id} {text.quoted(rival.session.title, TITLE_CHARS)}"
        for rival in choice.rivals[:3]
    )
    if choice.target is None:
        if rivals:
            return f"Thought {number} starts a new session, and does not continue {rivals}."
        is_lost = choice.reason is Reason.NO_CANDIDATE and number
        return "There was no session to continue, so this thought starts one." if is_lost else None
    session, chain, _ = choice.target
    title = text.quoted(session.title, TITLE_CHARS)
    if choice.reason is Reason.UNEXPECTED_NUMBER and number:
        title += f", which expected {chain.next_number}"
    if rivals:
        return f"No sessionId: guessed {title}, but this also fits {rivals}."
    if choice.reason is Reason.UNEXPECTED_NUMBER and number:
        return f"No session expected thought {number}, so it continues {title}."
    if choice.reason is Reason.RETRY:
        return None
    if call.thought.is_opening and not _is_own_opening(call, choice.target):
        return f"No sessionId: thought {number} continues {title}, and starts no session."
    has_ended = choice.reason is Reason.MATCHED and chain.finished and not chain.fresh
    if has_ended and not _shared_words(call, choice.target):
        return f"No sessionId: this continues {title}, whose chain had ended."
    return None


def _is_own_opening(call: Call, target: SessionChain) -> bool:
    """An opening that starts no session may be that of another chat."""
    if target.chain.fresh:
        is_opened_here = _is_here(call, target) and not target.chain.was_resumed
        return is_opened_here or call.is_conversation_known
    is_sure = call.is_conversation_known and call.thought.number == 1
    return is_sure or bool(_shared_words(call, target))
