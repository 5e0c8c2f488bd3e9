"""Caches token look-ups, so that a call needs no query to authenticate.

A background job checks all cached tokens together. The change feed reports a revocation at once,
and `TRUST_SECONDS` bounds the delay if the feed is silent.
"""

import asyncio
import contextlib
import functools
import math
import time
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from thoughtline.core.accounts import grants, tokens
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.db import Change, Database, Tx, one_of, reads, tables, writes
from thoughtline.errors import StorageError, StorageUnavailable, Unauthorized
from thoughtline.models import Caller, now
from thoughtline.settings import Settings

T = TypeVar("T")

RECHECK_SECONDS = 2.0
TRUST_SECONDS = 4.5
LOOKUP_SECONDS = 3.0
IDLE_SECONDS = 60.0
"""A token unused for this long is not rechecked until it is used again."""
LAST_USE_SECONDS = 60.0

_ADVICE = "Ask a workspace admin for a new one, or make one with `thoughtline token create`."
_UNKNOWN = f"the token is unknown to this server. Check that it was copied whole. {_ADVICE}"
_STALE = "the access token has expired, or is unknown. Refresh it, or sign in again."
_PAUSED = (
    "your access is paused until you sign in again with your company account. "
    "Open this server in a browser."
)


class Unverified(StorageUnavailable):
    """The token was good when last checked, and the database cannot say whether it still is."""

    def __init__(self, message: str, caller: Caller) -> None:
        super().__init__(message)
        self.caller = caller


class _Secret(NamedTuple):
    grant_id: str
    expires_at: datetime | None = None


@dataclass(slots=True)
class _Entry:
    grant: Grant
    caller: Caller
    checked: float = -math.inf
    used: float = -math.inf
    use_recorded: float = -math.inf
    watchers: set[Callable[[], None]] = field(default_factory=set)

    def end_streams(self) -> None:
        while self.watchers:
            self.watchers.pop()()


class TokenCache:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self._secrets: dict[str, _Secret] = {}
        self._by_id: dict[str, _Entry] = {}
        self._lookups: dict[str, asyncio.Task[Any]] = {}
        self._changes_heard = 0
        self._changed = asyncio.Event()
        db.feed.subscribe(self._on_change)

    async def authenticate(self, secret: str) -> Caller:
        """Raises `Unauthorized`, or a `StorageError` if the token cannot be checked."""
        if not secret.startswith(tokens.PREFIX):
            raise Unauthorized(f"the token is unknown: ours start with {tokens.PREFIX}. {_ADVICE}")
        digest, is_access = grants.hashed(secret), secret.startswith(tokens.ACCESS_PREFIX)
        known = self._secrets.get(digest)
        if known is None:
            audience = self._settings.public_url
            find = functools.partial(_find_secret, self._db, digest, is_access, audience)
            if known := await self._look_up_once(digest, find):
                self._secrets[digest] = known
        if known is None or (known.expires_at and known.expires_at <= now()):
            raise Unauthorized(_STALE if is_access else _UNKNOWN)
        return await self.authenticate_grant(known.grant_id)

    async def authenticate_grant(self, grant_id: str) -> Caller:
        """For a caller who proved their grant in another way, such as a browser sign-in."""
        moment, entry = time.monotonic(), self._by_id.get(grant_id)
        if entry is None or moment - entry.checked > TRUST_SECONDS:
            try:
                found = await self._look_up_once(grant_id, lambda: self._load([grant_id]))
                entry = next(iter(found), None)
            except StorageError as error:
                if entry is None:
                    raise
                if not self._refusal(entry.grant):
                    raise Unverified(error.message, entry.caller) from error
        if entry is None:
            raise Unauthorized(_UNKNOWN)
        if refusal := self._refusal(entry.grant):
            raise Unauthorized(refusal)
        entry.used = moment
        return entry.caller

    def watch(self, grant_id: str, ended: Callable[[], None]) -> Callable[[], None]:
        """Call `ended` when the grant is revoked or expires. Returns a function that unwatches."""
        entry = self._by_id.get(grant_id)
        if entry is None:
            asyncio.get_running_loop().call_soon(ended)
            return lambda: None
        entry.watchers.add(ended)
        return lambda: entry.watchers.discard(ended)

    async def run_forever(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), RECHECK_SECONDS)
            self._changed.clear()
            with contextlib.suppress(StorageError):
                await self._recheck()

    async def record_uses_forever(self) -> None:
        """Runs apart from `run_forever`, so that rechecking never waits for a write."""
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            with contextlib.suppress(StorageError):
                await self._record_uses()

    def _refusal(self, grant: Grant) -> str | None:
        """Turning a way in off revokes nothing, so a replica with wrong settings does no harm."""
        if grant.has_ended:
            since = f"{grant.revoked_at or grant.expires_at:%Y-%m-%d %H:%M} UTC"
            advice = "Sign in again." if grant.kind is GrantKind.CLIENT else _ADVICE
            return f"the token is {grant.status}, since {since}. {advice}"
        if way_in := grant.turned_off(self._settings):
            return f"the token depends on {way_in}, which this server has turned off. {_ADVICE}"
        return _PAUSED if grant.status == "paused" else None

    async def _look_up_once(self, key: str, look_up: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Requests with one token share a lookup, and do not wait long for a frozen database."""
        if key not in self._lookups:
            self._lookups[key] = asyncio.create_task(look_up())
            # Reading the failure keeps asyncio from logging one that nobody waited for.
            self._lookups[key].add_done_callback(
                lambda task: self._lookups.pop(key).cancelled() or task.exception()
            )
        lookup: asyncio.Task[T] = self._lookups[key]
        # The database's error may name its address, so that text is not passed on.
        with contextlib.suppress(StorageError):
            done, _ = await asyncio.wait([lookup], timeout=LOOKUP_SECONDS)
            if done:
                return lookup.result()
        raise StorageUnavailable("the database is not answering. Retry in a few seconds.")

    async def _load(self, grant_ids: Collection[str]) -> list[_Entry]:
        began, heard = time.monotonic(), self._changes_heard
        found = await _select(self._db, one_of(tables.tokens.c.id, grant_ids))
        entries = [self._remember(grant) for grant in found]
        # A change announced meanwhile may be newer than what was read.
        if heard == self._changes_heard:
            for entry in entries:
                entry.checked = began
        return entries

    def _remember(self, grant: Grant) -> _Entry:
        entry = self._by_id.setdefault(grant.id, _Entry(grant, grant.caller))
        # An older read may finish after a newer one, and must not undo a revocation.
        if entry.grant.workspace_id != grant.workspace_id or not entry.grant.revoked_at:
            # A stream goes on in the role that opened it, so a change of role ends it.
            if grant.caller != entry.caller:
                entry.end_streams()
            entry.grant, entry.caller = grant, grant.caller
        return entry

    async def _recheck(self) -> None:
        moment, recently = now(), time.monotonic() - IDLE_SECONDS
        self._secrets = {
            digest: known
            for digest, known in self._secrets.items()
            if known.expires_at is None or known.expires_at > moment
        }
        due = {id_: e for id_, e in self._by_id.items() if e.watchers or e.used > recently}
        found = {entry.grant.id for entry in await self._load(due)} if due else set()
        for grant_id, entry in due.items():
            if grant_id not in found:
                del self._by_id[grant_id]
            if grant_id not in found or entry.grant.status != "active":
                entry.end_streams()

    async def _record_uses(self) -> None:
        due = [e for e in self._by_id.values() if e.used > e.use_recorded + LAST_USE_SECONDS]
        if due:
            await _mark_used(self._db, [entry.grant.id for entry in due])
        for entry in due:
            entry.use_recorded = entry.used

    def _on_change(self, change: Change) -> None:
        if change.topic in ("tokens", "everything"):
            self._changes_heard += 1
            self._changed.set()
            for entry in self._by_id.values():
                if change.workspace_id in (0, entry.caller.workspace_id):
                    entry.checked = -math.inf


_select = reads(grants.select)


@reads
def _find_secret(tx: Tx, digest: str, is_access: bool, audience: str | None) -> _Secret | None:
    """With an `audience`, an access token that was issued for another address is unknown."""
    granted, issued = tables.tokens, tables.oauth_secrets
    if is_access:
        query = sa.select(*issued.c["token_id", "expires_at"]).where(issued.c.hash == digest)
        row = tx.row(query.join(granted).filter_by(audience=audience) if audience else query)
    else:
        row = tx.row(sa.select(granted.c.id).where(granted.c.hash == digest))
    return _Secret(*row) if row else None


@writes
def _mark_used(tx: Tx, token_ids: list[str]) -> None:
    # A locked row is being marked by another process, or revoked: neither is worth a wait.
    table = tables.tokens
    free = sa.select(table.c.id).where(one_of(table.c.id, token_ids))
    free = free.with_for_update(skip_locked=True, key_share=True)
    tx.run(table.update().where(table.c.id.in_(free)).values(last_used_at=now()))
