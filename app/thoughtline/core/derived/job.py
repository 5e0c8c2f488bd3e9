"""The one background job for derived data. No write waits for it."""

import asyncio
import logging
import math
import random
from collections import OrderedDict, defaultdict
from typing import TypeAlias

from thoughtline.core.derived import languages, refresh, segments
from thoughtline.core.derived.service import Meaning
from thoughtline.db import Change, Database, database
from thoughtline.db.feed import EVERYTHING
from thoughtline.errors import ThoughtlineError

log = logging.getLogger(__name__)

QUIET_SECONDS = {"listing": 0.5, "finding": 0.5, "session": 30}
"""After a change of each topic, how long a session must rest before its card is refreshed.

So a chain's card is made when it starts, when it states something, and when it goes quiet.
"""
# The process that changed a session has this long to refresh it, before the others look too.
HEAD_START_SECONDS = 2
PAUSE_SECONDS = 0.1
RETRY_SECONDS = 5
SHUFFLED_TOGETHER = 256
# A workspace's languages are looked at each time that this many cards have been refreshed.
CARDS_PER_LOOK = 10

Key: TypeAlias = tuple[int, str]
"""A workspace's id and a session's."""


class _Backlog:
    """The sessions to refresh, as the change feed reports them. Each is here once at most."""

    def __init__(self, db: Database) -> None:
        self._feed = db.feed
        self._timers: dict[Key, tuple[float, asyncio.TimerHandle]] = {}
        self._writes: dict[int, int] = defaultdict(int)
        self.ready: dict[int, OrderedDict[str, None]] = defaultdict(OrderedDict)
        """By workspace, the most urgent last. A workspace with none has its queue checked."""
        self.until_look: dict[int, float] = defaultdict(lambda: CARDS_PER_LOOK)
        self.is_everything = False
        self.has_work = asyncio.Event()

    def notice(self, change: Change) -> None:
        if change.topic == "everything":
            self.is_everything = True
            self.has_work.set()
        elif change.topic in QUIET_SECONDS:
            key, is_own = (change.workspace_id, change.name), self._feed.was_made_here(change)
            seconds: float = QUIET_SECONDS[change.topic] + HEAD_START_SECONDS * (not is_own)
            if key in self._timers:
                seconds, earlier = min(seconds, self._timers[key][0]), self._timers[key][1]
                earlier.cancel()
            timer = asyncio.get_running_loop().call_later(seconds, self._make_ready, key, is_own)
            self._timers[key] = seconds, timer
            self._writes[change.workspace_id] += is_own
            if self._writes[change.workspace_id] >= segments.QUEUE_DOCUMENTS:
                del self._writes[change.workspace_id]
                self.wake(change.workspace_id)

    def wake(self, workspace_id: int) -> OrderedDict[str, None]:
        self.has_work.set()
        return self.ready[workspace_id]

    def add(self, workspace_id: int, session_id: str, *, is_urgent: bool) -> None:
        waiting = self.wake(workspace_id)
        if is_urgent or session_id not in waiting:
            waiting[session_id] = None
            waiting.move_to_end(session_id, last=is_urgent)

    def _make_ready(self, key: Key, is_own: bool) -> None:
        del self._timers[key]
        self.add(*key, is_urgent=is_own)


async def run_forever(db: Database, meaning: Meaning) -> None:
    backlog = _Backlog(db)
    backlog.notice(EVERYTHING)

    async def download() -> None:
        if not await meaning.model() and await meaning.downloaded_model():
            backlog.notice(EVERYTHING)

    unsubscribe = db.feed.subscribe(backlog.notice)
    try:
        async with database.in_background(download()):
            while await backlog.has_work.wait():
                await _without_failing(db, meaning, backlog)
                await asyncio.sleep(PAUSE_SECONDS)
    finally:
        unsubscribe()


async def _without_failing(db: Database, meaning: Meaning, backlog: _Backlog) -> None:
    try:
        await _work_off(db, meaning, backlog)
    except Exception as error:
        # The database's outages are logged where they are noticed.
        level = logging.DEBUG if isinstance(error, ThoughtlineError) else logging.WARNING
        log.log(level, "refreshing cards failed with %s, and will retry", type(error).__name__)
        await asyncio.sleep(RETRY_SECONDS)
        backlog.notice(EVERYTHING)


async def _work_off(db: Database, meaning: Meaning, backlog: _Backlog) -> None:
    """Workspaces take turns, a batch at a time, so that a busy one holds up no other."""
    while backlog.is_everything or backlog.ready:
        if backlog.is_everything:
            backlog.is_everything = False
            await _add_all_that_are_behind(db, meaning, backlog)
        for workspace_id, waiting in list(backlog.ready.items()):
            if batch := [waiting.popitem()[0] for _ in range(min(len(waiting), refresh.AT_ONCE))]:
                await refresh.refresh(db, meaning, workspace_id, batch)
                backlog.until_look[workspace_id] -= len(batch)
            if await segments.is_due(db, workspace_id):
                await segments.flush(db, workspace_id)
            elif not waiting:
                del backlog.ready[workspace_id]
                await _look_at_languages(db, meaning, backlog, workspace_id)
    backlog.has_work.clear()


async def _look_at_languages(
    db: Database, meaning: Meaning, backlog: _Backlog, workspace_id: int
) -> None:
    """A process warns of a workspace once."""
    if backlog.until_look[workspace_id] <= 0 and (model := await meaning.model()):
        if advice := await languages.advice(db, model.fingerprint, workspace_id):
            log.warning("%s", *advice)
        backlog.until_look[workspace_id] = math.inf if advice else CARDS_PER_LOOK


async def _add_all_that_are_behind(db: Database, meaning: Meaning, backlog: _Backlog) -> None:
    for workspace_id in await segments.due_workspaces(db):
        backlog.wake(workspace_id)
    behind = await refresh.behind(db, await meaning.model())
    for start in range(0, len(behind), SHUFFLED_TOGETHER):
        some = behind[start : start + SHUFFLED_TOGETHER]
        # Workers share a long backlog. In different orders, they seldom repeat each other's work.
        for key in random.sample(some, len(some)):
            backlog.add(*key, is_urgent=False)
