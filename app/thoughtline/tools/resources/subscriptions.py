"""`subscriptions/listen`: turns the change feed into notifications for each workspace."""

import asyncio
import collections
from collections.abc import Callable
from typing import Any

import mcp_types
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import (
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
    ServerEvent,
)

from thoughtline.core import links
from thoughtline.core.accounts.streams import Streams
from thoughtline.db import Change
from thoughtline.db.feed import Feed
from thoughtline.errors import LimitExceeded
from thoughtline.models import Caller

MAX_URIS = 1_000
# A client fetches the list again at each change, so changes are sent at most this often.
LIST_CHANGE_SECONDS = 1.0


class _Bus:
    """The events of one stream. The SDK's shared bus cannot keep workspaces apart."""

    def __init__(self, member: str, wanted: mcp_types.SubscriptionFilter) -> None:
        self.member = member
        self.followed: dict[str, list[str]] = collections.defaultdict(list)
        for uri in set(wanted.resource_subscriptions or ()):
            self.followed[uri.partition(links.PROJECT_QUERY)[0]].append(uri)
        self._follows_list = bool(wanted.resources_list_changed)
        self._list_change_due = False
        self._listeners: list[Callable[[ServerEvent], None]] = []

    def subscribe(self, listener: Callable[[ServerEvent], None]) -> Callable[[], None]:
        self._listeners.append(listener)
        return self._listeners.clear

    async def publish(self, event: ServerEvent) -> None:
        self._deliver(event)

    def notify(self, uris: set[str]) -> None:
        for uri in uris & self.followed.keys():
            for spelling in self.followed[uri]:
                self._deliver(ResourceUpdated(spelling))

    def notify_of_list(self) -> None:
        if self._follows_list and not self._list_change_due:
            self._list_change_due = True
            asyncio.get_running_loop().call_later(LIST_CHANGE_SECONDS, self._list_changed)

    def _list_changed(self) -> None:
        self._list_change_due = False
        self._deliver(ResourcesListChanged())

    def _deliver(self, event: ServerEvent) -> None:
        for listener in self._listeners:
            listener(event)


class Subscriptions:
    def __init__(self, feed: Feed, streams: Streams) -> None:
        self._streams = streams
        self._buses: dict[int, set[_Bus]] = collections.defaultdict(set)
        feed.subscribe(self._on_change)

    async def listen(
        self,
        caller: Caller,
        request: ServerRequestContext[Any, Any],
        params: mcp_types.SubscriptionsListenRequestParams,
    ) -> mcp_types.SubscriptionsListenResult:
        if len(set(params.notifications.resource_subscriptions or ())) > MAX_URIS:
            raise LimitExceeded(f"a stream may follow {MAX_URIS:,} resources. Open another.")
        bus = _Bus(caller.member, params.notifications)
        handler = ListenHandler(bus)
        with self._streams.hold(caller, handler.close):
            self._buses[caller.workspace_id].add(bus)
            try:
                return await handler(request, params)
            finally:
                self._buses[caller.workspace_id].discard(bus)

    def _on_change(self, change: Change) -> None:
        if change.topic == "everything":
            for buses in self._buses.values():
                for bus in buses:
                    bus.notify(set(bus.followed))
                    bus.notify_of_list()
        elif self._buses.get(change.workspace_id):
            uris = _uris(change)
            for bus in self._buses[change.workspace_id]:
                if not change.is_for(bus.member):
                    continue
                bus.notify(uris)
                if change.topic in ("listing", "knowledge"):
                    bus.notify_of_list()


def _uris(change: Change) -> set[str]:
    if change.topic == "knowledge":
        return {links.knowledge_uri(change.name), links.knowledge_uri()}
    return {links.session_uri(change.name)} if change.topic == "session" else set()
