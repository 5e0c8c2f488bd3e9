"""Streamable HTTP: the SDK's stateless transport, adapted to the quirks of real clients."""

import contextlib
import secrets
from collections.abc import AsyncIterator
from typing import Any

import pydantic_core
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import DEFAULT_NEGOTIATED_VERSION
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from thoughtline.core.accounts.streams import Streams
from thoughtline.limits import MAX_REQUEST_BYTES
from thoughtline.tools.protocol import REVISIONS, MessageContext
from thoughtline.transport import admission, batches, metrics, replaying
from thoughtline.transport.transport_pool import TransportPool

_ACCEPT = (b"accept", b"application/json, text/event-stream")
_LISTEN = (b"mcp-method", b"subscriptions/listen")


class Streamable:
    def __init__(self, server: Server[Any], streams: Streams) -> None:
        self._streams = streams
        # The limit is enforced earlier, with a better message. `wire.checked` can triple a body.
        self._sdk = StreamableHTTPSessionManager(
            server, stateless=True, json_response=True, max_request_body_size=3 * MAX_REQUEST_BYTES
        )
        self._pool = TransportPool(server)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sdk.run(), self._pool.running():
            yield

    async def serve(
        self, incoming: MessageContext, scope: Scope, receive: Receive, send: Send
    ) -> None:
        request = Request(scope, receive)
        body = await admission.read_body(request)
        # The SDK requires both types in Accept. Many clients name one or none, yet can read both.
        scope["headers"] = [pair for pair in scope["headers"] if pair[0] != b"accept"] + [_ACCEPT]
        if b'"initialize"' in body and _is_initialize(body):
            send = _adding_connection_id(send)
        revision = request.headers.get("mcp-protocol-version", DEFAULT_NEGOTIATED_VERSION)
        is_post = request.method == "POST"
        if is_post and revision == batches.REVISION and body.lstrip().startswith(b"["):
            response = await batches.answer(body, scope, receive)
            return await response(scope, receive, send)
        receive = replaying.receiving(body, receive)
        if is_post and revision in HANDSHAKE_PROTOCOL_VERSIONS:
            await self._pool.serve(revision, scope, receive, send)
        elif is_post and revision not in REVISIONS:
            response = await self._refusal_of_revision(scope, receive)
            await response(scope, receive, send)
        elif _LISTEN in scope["headers"]:
            self._streams.check_room(incoming.context.caller)
            with metrics.STREAMS.labels("listen").track_inprogress():
                await self._sdk.handle_request(scope, receive, send)
        else:
            await self._sdk.handle_request(scope, receive, send)
        return None

    async def _refusal_of_revision(self, scope: Scope, receive: Receive) -> Response:
        """The SDK names no revision with a handshake, so a client would not fall back on one."""
        status, body = await replaying.answer(self._sdk.handle_request, scope, receive)
        with contextlib.suppress(ValueError):
            match reply := pydantic_core.from_json(body):
                case {"error": {"data": {"supported": list(named)}}}:
                    named[:] = REVISIONS
                    body = pydantic_core.to_json(reply)
        return Response(body, status, media_type="application/json")


def _is_initialize(body: bytes) -> bool:
    with contextlib.suppress(ValueError, AttributeError):
        return bool(pydantic_core.from_json(body).get("method") == "initialize")
    return False


def _adding_connection_id(send: Send) -> Send:
    """Clients echo the id, which tells one token's chats apart. No process needs to remember it."""

    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 200:
            header = (b"mcp-session-id", secrets.token_hex(12).encode())
            message["headers"] = [*message["headers"], header]
        await send(message)

    return send_with_id
