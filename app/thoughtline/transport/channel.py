"""The message queues between an SSE or stdio connection and the SDK's server loop."""

import contextlib
import math
from collections.abc import AsyncIterator

import anyio
import mcp_types as types
from mcp.shared.message import ServerMessageMetadata, SessionMessage

from thoughtline import wire
from thoughtline.tools.protocol import MessageContext


class Channel:
    """The SDK reads from `incoming` and writes to `outgoing`."""

    def __init__(self) -> None:
        self._requests, self.incoming = anyio.create_memory_object_stream[
            SessionMessage | Exception
        ](math.inf)
        self.outgoing, self._replies = anyio.create_memory_object_stream[SessionMessage]()
        self.unanswered = wire.Unanswered()

    def close(self) -> None:
        for stream in (self._requests, self.incoming, self.outgoing, self._replies):
            stream.close()

    def submit(self, message: types.JSONRPCMessage, incoming: MessageContext) -> None:
        self.unanswered.sent(message)
        metadata = ServerMessageMetadata(request_context=incoming)
        with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._requests.send_nowait(SessionMessage(message, metadata))

    async def replies(self) -> AsyncIterator[bytes]:
        async for reply in self._replies:
            yield wire.dump(reply.message)
            self.unanswered.received(reply.message)
