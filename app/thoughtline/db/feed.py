"""Tells every process on a database that something changed. It never carries the change itself."""

import asyncio
import json
import logging
import secrets
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, NamedTuple

from thoughtline.errors import StorageError

log = logging.getLogger(__name__)

# NOTIFY takes a database-wide lock, so a busy process announces in batches.
BATCH_SECONDS = 0.1
# NOTIFY carries under 8,000 bytes. A batch may pass this size by one change, and still fits.
PAYLOAD_BYTES = 4_000


class Change(NamedTuple):
    workspace_id: int
    topic: Literal[
        "session", "listing", "finding", "recalls", "knowledge", "tokens", "inbox", "everything"
    ]
    """`listing` comes with `session` when one is made, deleted, closed, reopened or handed off.

    `finding` comes with it when its answer may have changed.
    """
    name: str = ""
    private_to: str | None = None
    """The only member who may hear of it."""

    def is_for(self, member: str) -> bool:
        return self.private_to in (None, member)


# Delivered when announcements may have been missed: listeners check all that they follow.
EVERYTHING = Change(0, "everything")
NO_CHANGES = json.dumps(["", []])
"""A payload that announces nothing."""

Listener = Callable[[Change], None]


class Feed:
    def __init__(self, broadcast: Callable[[str], Awaitable[None]]) -> None:
        self._broadcast = broadcast
        self._origin = secrets.token_hex(6)
        self._listeners: list[Listener] = []
        self._unsent: set[Change] = set()
        self._has_unsent = asyncio.Event()
        self._sending = asyncio.Lock()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` on the event loop for every change. Returns an unsubscribe function."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def publish(self, changes: Iterable[Change]) -> None:
        """Deliver here at once, and to other processes with the next batch."""
        for change in changes:
            self._unsent.add(change)
            self._has_unsent.set()
            self.deliver(change)

    def was_made_here(self, change: Change) -> bool:
        """For a listener: whether this process published the change that it is being told of."""
        return change in self._unsent

    def deliver(self, change: Change) -> None:
        for listener in tuple(self._listeners):
            try:
                listener(change)
            except Exception:
                log.exception("a change listener failed")

    def receive(self, payload: str) -> None:
        origin, changes = json.loads(payload)
        if origin != self._origin:
            for change in changes:
                self.deliver(Change(*change))

    async def flush(self) -> None:
        """Send the current batch now. What cannot be sent waits for the next one."""
        # With the lock, a process that is closing also waits for a batch that is on its way.
        async with self._sending:
            self._has_unsent.clear()
            while batch := self._take_batch():
                try:
                    await self._broadcast(json.dumps([self._origin, batch]))
                except StorageError:
                    self._unsent.update(batch)
                    self._has_unsent.set()
                    return

    async def send_probe(self, changes: Iterable[Change]) -> None:
        """This process hears of `changes` only through the database, which tests the way there."""
        await self._broadcast(json.dumps(["", list(changes)]))

    async def send_forever(self) -> None:
        while True:
            await self._has_unsent.wait()
            await asyncio.shield(self.flush())
            await asyncio.sleep(BATCH_SECONDS)

    def _take_batch(self) -> list[Change]:
        batch: list[Change] = []
        size = 0
        while self._unsent and size < PAYLOAD_BYTES:
            batch.append(self._unsent.pop())
            size += len(json.dumps(batch[-1])) + 2
        return batch
