"""Tells an open page that its session changed. The page then asks for itself again.

The stream carries nothing that is stored, and holds no database connection.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from thoughtline.core.accounts.streams import Streams
from thoughtline.core.log import sessions
from thoughtline.db import Change
from thoughtline.db.feed import EVERYTHING
from thoughtline.event_stream import EventStream
from thoughtline.models import Caller
from thoughtline.web.visit import Visit

# However busy a session is, each open page reloads at most once in this time.
PAUSE_SECONDS = 1
# A script cannot see a stream's comments, so live.js tells a frozen server by the lack of these.
HEARTBEAT_SECONDS = 4


async def events(visit: Visit) -> Response:
    if visit.request.method == "HEAD":
        return Response(status_code=405, headers={"Allow": "GET"})
    streams: Streams = visit.request.app.state.streams
    watch = _Watch(visit.caller, await visit.session_id())
    with contextlib.ExitStack() as held:
        held.enter_context(streams.hold(visit.caller, watch.end))
        # Subscribe before reading the version, so that no write can fall between the two.
        held.callback(visit.db.feed.subscribe(watch.hear))
        session = await sessions.get(visit.db, visit.caller, await visit.session_id())
        return _Stream(watch.events(session.version), held.pop_all())


class _Watch:
    def __init__(self, caller: Caller, session_id: str) -> None:
        self._awaited = {EVERYTHING} | {
            Change(caller.workspace_id, topic, session_id, private_to)
            for topic in ("session", "recalls")
            for private_to in (None, caller.member)
        }
        self._woken = asyncio.Event()
        self._ended = False

    def hear(self, change: Change) -> None:
        if change in self._awaited:
            self._woken.set()

    def end(self) -> None:
        self._ended = True
        self._woken.set()

    async def events(self, version: int) -> AsyncIterator[dict[str, str]]:
        yield {"event": "version", "data": str(version)}
        while True:
            try:
                await asyncio.wait_for(self._woken.wait(), HEARTBEAT_SECONDS)
            except TimeoutError:
                yield {"event": "heartbeat", "data": "alive"}
                continue
            if self._ended:
                return
            self._woken.clear()
            yield {"event": "change", "data": "session"}
            await asyncio.sleep(PAUSE_SECONDS)


class _Stream(EventStream):
    """Releases `held` at the end. The generator cannot, because it may never be started."""

    def __init__(self, events: AsyncIterator[dict[str, str]], held: contextlib.ExitStack) -> None:
        super().__init__(events)
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._held:
            await super().__call__(scope, receive, send)
