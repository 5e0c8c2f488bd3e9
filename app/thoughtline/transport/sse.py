"""The legacy HTTP+SSE transport, for any number of processes.

The SDK keeps its streams in memory, so a message posted to another replica would be lost. Here
such a message goes through the database to the process that holds the stream.
"""

import asyncio
import contextlib
import dataclasses
import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import anyio
import mcp_types as types
from mcp.server import Server, runner
from mcp.server.connection import Connection
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from thoughtline import wire
from thoughtline.core.accounts import sse_inbox
from thoughtline.core.accounts.streams import Streams
from thoughtline.db import Change, Database
from thoughtline.errors import InvalidInput, StorageError
from thoughtline.event_stream import EventStream
from thoughtline.tools.calling.registry import Context
from thoughtline.tools.protocol import MessageContext
from thoughtline.transport import admission, error_responses, metrics
from thoughtline.transport.channel import Channel

CLAIM_SECONDS = 60
RETRY_SECONDS = 0.5
FINISH_SECONDS = 7
# A client with this many calls outstanding has stopped reading, and its replies would pile up.
MAX_UNANSWERED = 500
FIRST_REVISION = "2024-11-05"

_STREAM_ID = re.compile(rb"(?:^|&)session_id=([0-9a-f]{32})(?:&|$)")


@dataclass(slots=True)
class _Stream:
    context: Context
    channel: Channel
    ending: asyncio.Event

    def submit(
        self, message: types.JSONRPCMessage, request_id: str, outage: StorageError | None = None
    ) -> None:
        if len(self.channel.unanswered) >= MAX_UNANSWERED:
            self.ending.set()
        else:
            self.channel.submit(message, MessageContext(self.context, request_id, outage))

    async def events(self, endpoint: str) -> AsyncIterator[dict[str, str]]:
        yield {"event": "endpoint", "data": endpoint}
        async for reply in self.channel.replies():
            yield {"event": "message", "data": reply.decode()}

    async def close_when_drained(self) -> None:
        await self.ending.wait()
        await self.channel.unanswered.drain(FINISH_SECONDS)
        self.channel.outgoing.close()


class Sse:
    def __init__(self, db: Database, server: Server[Any], streams: Streams) -> None:
        self._db = db
        self._server = server
        self._streams = streams
        self._held: dict[str, _Stream] = {}
        self._with_relayed: set[str] = set()
        self._has_relayed = asyncio.Event()
        db.feed.subscribe(self._on_change)

    async def open(
        self, incoming: MessageContext, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if scope["method"] != "GET":
            return await _only("GET")(scope, receive, send)
        if incoming.outage:
            raise incoming.outage
        stream_id, ending = secrets.token_hex(16), asyncio.Event()
        caller = dataclasses.replace(incoming.context.caller, connection=stream_id)
        with self._streams.hold(caller, ending.set), contextlib.closing(Channel()) as channel:
            await sse_inbox.register(self._db, caller, stream_id)
            stream = self._held[stream_id] = _Stream(incoming.context.of(caller), channel, ending)
            under = quote(scope["path"].rpartition("/sse")[0])
            endpoint = f"{under}/messages?session_id={stream_id}"
            try:
                with metrics.STREAMS.labels("sse").track_inprogress():
                    await self._respond(stream, endpoint, scope, receive, send)
            finally:
                del self._held[stream_id]
                with contextlib.suppress(StorageError):
                    await sse_inbox.unregister(self._db, stream_id)
        return None

    async def post(
        self, incoming: MessageContext, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if scope["method"] != "POST":
            return await _only("POST")(scope, receive, send)
        named = _STREAM_ID.search(scope["query_string"])
        if not named:
            raise sse_inbox.no_such_stream()
        stream_id, caller = named[1].decode(), incoming.context.caller
        body = await admission.read_body(Request(scope, receive))
        message = wire.parse(body)
        if stream := self._held.get(stream_id):
            if stream.context.caller.grant_id != caller.grant_id or stream.ending.is_set():
                raise sse_inbox.no_such_stream()
            stream.submit(message, incoming.request_id, incoming.outage)
        elif incoming.outage:
            raise incoming.outage
        else:
            await sse_inbox.post(
                self._db, caller, sse_inbox.Message(stream_id, incoming.request_id, body)
            )
            await self._db.feed.flush()
        return await Response(status_code=202)(scope, receive, send)

    async def collect_forever(self) -> None:
        """Takes the messages that other processes left in the database for our streams."""
        while True:
            await self._has_relayed.wait()
            self._has_relayed.clear()
            due, self._with_relayed = self._with_relayed, set()
            try:
                messages = await sse_inbox.take(self._db, list(due))
            except StorageError:
                await asyncio.sleep(RETRY_SECONDS)
                self._note_relayed(due)
                continue
            for stream_id, request_id, body in messages:
                if stream := self._held.get(stream_id):
                    stream.submit(wire.parse(body), request_id)

    async def claim_forever(self) -> None:
        """Renews our streams' rows, and ends any stream whose row has expired."""
        while True:
            await asyncio.sleep(CLAIM_SECONDS)
            held = dict(self._held)
            with contextlib.suppress(StorageError):
                for swept in held.keys() - await sse_inbox.claim(self._db, list(held)):
                    held[swept].ending.set()

    def _on_change(self, change: Change) -> None:
        if change.topic == "inbox":
            self._note_relayed({change.name})
        elif change.topic == "everything":
            self._note_relayed(set(self._held))

    def _note_relayed(self, stream_ids: set[str]) -> None:
        if ours := {stream_id for stream_id in stream_ids if stream_id in self._held}:
            self._with_relayed |= ours
            self._has_relayed.set()

    async def _respond(
        self, stream: _Stream, endpoint: str, scope: Scope, receive: Receive, send: Send
    ) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._answer, stream.channel)
            tasks.start_soon(stream.close_when_drained)
            await EventStream(stream.events(endpoint))(scope, receive, send)
            tasks.cancel_scope.cancel()

    async def _answer(self, channel: Channel) -> None:
        dispatcher: JSONRPCDispatcher[Any] = JSONRPCDispatcher(
            channel.incoming, channel.outgoing, inline_methods=frozenset({"initialize"})
        )
        # No handshake is required, because clients skip it when they reopen a dropped stream.
        connection = Connection.from_envelope(FIRST_REVISION, None, None, outbound=dispatcher)
        await runner.serve_connection(
            self._server, dispatcher, connection=connection, lifespan_state=None
        )


def _only(method: str) -> Response:
    error = InvalidInput(f"this route takes only {method}. Streamable HTTP is at /mcp.")
    response = error_responses.build(error, status=405)
    response.headers["Allow"] = method
    return response
