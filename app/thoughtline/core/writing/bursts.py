"""Keeps thoughts in order when a model sends several in one turn, and they arrive at once."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator
from datetime import timedelta

from thoughtline.core.log import sketches
from thoughtline.core.writing.calls import Call
from thoughtline.core.writing.session_choice import SHARED_WORDS_NEEDED, Choice, Reason, is_next
from thoughtline.models import now

POLL_SECONDS = 0.05
PATIENCE = timedelta(seconds=0.3)
LONGEST_WAIT = timedelta(seconds=2)
IDLE_AFTER = timedelta(minutes=1)

_running: defaultdict[Hashable, set[asyncio.Event]] = defaultdict(set)


@contextlib.contextmanager
def taking_turn(sender: Hashable, number: int) -> Iterator[Callable[[], Awaitable[None]]]:
    """Gives a function that waits for this process's thoughts with the previous number."""

    async def previous_is_stored() -> None:
        for other in list(_running.get((sender, number - 1), ())):
            await other.wait()

    done = asyncio.Event()
    _running[sender, number].add(done)
    try:
        yield previous_is_stored
    finally:
        done.set()
        _running[sender, number].remove(done)
        if not _running[sender, number]:
            del _running[sender, number]


def should_wait(call: Call, choice: Choice) -> bool:
    """The thought before this one may be in another process, or still on its way."""
    # A long burst takes a while to store, so the wait runs from the last thought that came.
    since = max(call.time, choice.target.chain.used_at) if choice.target else call.time
    return _is_ahead(call, choice) and now() < min(since + PATIENCE, call.time + LONGEST_WAIT)


def _is_ahead(call: Call, choice: Choice) -> bool:
    """Whether no chain that is in progress has reached this thought."""
    number = call.thought.number or 0
    if number < 2 or choice.reason is Reason.RETRY:
        return False
    if choice.target is None:
        return True
    session, chain, _ = choice.target
    if choice.reason is Reason.ID_GIVEN:
        reached = max(chain.next_number, session.next_number(chain.track))
        return number > reached and not is_next(call.thought, choice.target)
    if choice.reason is Reason.UNEXPECTED_NUMBER or chain.finished:
        return True
    # The chain that expects it may have been abandoned. One sign of that alone is common.
    signs = (
        chain.is_overtaken or call.time - chain.used_at > IDLE_AFTER,
        chain.total != call.thought.total,
        sketches.count_shared(session, call.words) < SHARED_WORDS_NEEDED,
    )
    return sum(signs) > 1
