"""The one place where an error becomes an HTTP response."""

import asyncio
import contextlib

from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from thoughtline import errors, wire

RETRY_SECONDS = 2
BODY_SECONDS = 1
SHORT_BODY_BYTES = 2**18
# Where the ASGI scope keeps a body that has been read, because it cannot be read again.
BODY_KEY = "thoughtline.body"

_STATUSES: dict[type[errors.ThoughtlineError], int] = {
    wire.RequestTooLarge: 413,
    errors.InvalidInput: 400,
    errors.InvalidReference: 400,
    errors.Ambiguous: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.RateLimited: 429,
    errors.ServerUnreachable: 502,
    errors.StorageError: 503,
}


def build(
    error: errors.ThoughtlineError, *, status: int | None = None, body: bytes | None = None
) -> Response:
    status = status or next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), 500)
    headers = {}
    if status == 401:
        headers["WWW-Authenticate"] = 'Bearer realm="thoughtline"'
    elif status in (429, 503):
        headers["Retry-After"] = str(RETRY_SECONDS)
    return Response(body or wire.error_reply(error), status, headers, "application/json")


async def for_request(
    error: errors.ThoughtlineError, request: Request, *, status: int | None = None
) -> Response:
    """The refusal of an MCP request, in the form that its protocol revision asks for."""
    if request.headers.get("mcp-protocol-version") not in MODERN_PROTOCOL_VERSIONS:
        return build(error, status=status)
    request_id = wire.request_id(request.scope.get(BODY_KEY) or await _short_body(request))
    return build(error, status=status, body=wire.error_reply(error, request_id, wire.REFUSED))


async def _short_body(request: Request) -> bytes:
    """A refused sender gets little of our time and memory."""
    if 0 < int(request.headers.get("content-length", 0)) <= SHORT_BODY_BYTES:
        with contextlib.suppress(TimeoutError, ClientDisconnect):
            return await asyncio.wait_for(request.body(), BODY_SECONDS)
    return b""
