"""The long-lived responses that one process holds open, and the reasons to end them."""

import asyncio
import collections
import contextlib
from collections.abc import Callable, Iterator

from thoughtline.core.accounts.token_cache import TokenCache
from thoughtline.errors import RateLimited
from thoughtline.models import Caller


class Streams:
    def __init__(self, token_cache: TokenCache | None, most_per_token: int) -> None:
        """`token_cache` is None over stdio, which has no tokens."""
        self._token_cache = token_cache
        self._most = most_per_token
        self._counts: collections.Counter[str] = collections.Counter()
        self._ends: set[Callable[[], None]] = set()
        self.closing = False

    def check_room(self, caller: Caller) -> None:
        if self._most and self._counts[caller.grant_id] >= self._most:
            raise RateLimited(
                f"a token may hold {self._most} open streams. Close one, or raise "
                "THOUGHTLINE_MAX_STREAMS on the server."
            )

    @contextlib.contextmanager
    def hold(self, caller: Caller, end: Callable[[], None]) -> Iterator[None]:
        """Counts a stream, and calls `end` if its token stops being valid or the server stops."""
        self.check_room(caller)
        self._counts[caller.grant_id] += 1
        self._ends.add(end)
        unwatch = self._token_cache.watch(caller.grant_id, end) if self._token_cache else None
        if self.closing:
            asyncio.get_running_loop().call_soon(end)
        try:
            yield
        finally:
            self._counts[caller.grant_id] -= 1
            self._ends.discard(end)
            if unwatch:
                unwatch()

    def close(self) -> None:
        self.closing = True
        for end in tuple(self._ends):
            end()
