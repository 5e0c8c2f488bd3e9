"""What every MCP request passes before its body is read: origin, token, rate and options."""

import dataclasses
import math
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from thoughtline import wire
from thoughtline.core.accounts.token_cache import TokenCache, Unverified
from thoughtline.errors import RateLimited, ThoughtlineError, Unauthorized
from thoughtline.rate_limit import RateLimit
from thoughtline.tools import protocol
from thoughtline.tools.calling.registry import Context
from thoughtline.transport import error_responses, options
from thoughtline.transport.addresses import Addresses

Endpoint: TypeAlias = Callable[[protocol.MessageContext, Scope, Receive, Send], Awaitable[None]]

_CONNECTION_ID = re.compile(rb"[!-~]{1,128}")
_VARIABLE = re.compile(r"\$[{(A-Za-z_]|%\w+%|\{\{")
_HOW = "Send the header `Authorization: Bearer tl_...`."


@dataclasses.dataclass
class Admission:
    """An ASGI app that passes a request on to `endpoint` once it is admitted."""

    endpoint: Endpoint
    token_cache: TokenCache
    addresses: Addresses
    rate: RateLimit
    challenge: Callable[[Request], str] | None = None
    """Words a 401's `WWW-Authenticate` header, at an address that offers OAuth."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        wait = 0.0
        try:
            incoming = scope[protocol.SCOPE_KEY] = await self._admit(scope)
            if wait := self.rate.wait(incoming.context.caller.grant_id):
                raise RateLimited(
                    f"a token may make {self.rate.per_minute:,} calls a minute. Wait a moment, "
                    "or raise THOUGHTLINE_RATE_LIMIT on the server."
                )
            await self.endpoint(incoming, scope, receive, send)
        except ThoughtlineError as error:
            refusal = await error_responses.for_request(error, Request(scope, receive))
            if wait:
                refusal.headers["Retry-After"] = str(math.ceil(wait))
            if self.challenge and isinstance(error, Unauthorized):
                refusal.headers["WWW-Authenticate"] = self.challenge(Request(scope))
            await refusal(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _admit(self, scope: Scope) -> protocol.MessageContext:
        headers = dict(scope["headers"])
        self.addresses.check_origin(headers)
        outage = None
        try:
            who = await self.token_cache.authenticate(bearer(headers))
        except Unverified as error:
            who, outage = error.caller, error
        project, toolsets, max_thoughts, repository, private = options.of_request(
            scope["query_string"], headers
        )
        echoed = _CONNECTION_ID.fullmatch(headers.get(b"mcp-session-id", b""))
        connection = echoed[0].decode() if echoed else None
        # A proxy sends many clients' calls down one socket.
        is_proxied = any(
            name.startswith((b"x-forwarded-", b"forwarded", b"via")) for name in headers
        )
        caller = dataclasses.replace(
            who,
            project=project,
            repository=repository,
            connection=connection,
            socket=None if is_proxied else scope.get("client"),
            private=private,
        )
        state, app = scope["state"], scope["app"].state
        context = Context(app.db, caller, toolsets, max_thoughts, state["base_url"], app.meaning)
        return protocol.MessageContext(context, state["request_id"], outage)


def bearer(headers: Mapping[bytes, bytes]) -> str:
    value = headers.get(b"authorization", b"").decode("latin-1")
    if _VARIABLE.search(value):
        raise Unauthorized(
            "the token is an unexpanded variable: the client sent its name and not its value. "
            "Set the variable where the client starts, or write the token itself."
        )
    match value.split():
        case [scheme, secret] if scheme.lower() == "bearer":
            return secret
        case [] | ["Bearer" | "bearer"]:
            raise Unauthorized(f"the token is missing. {_HOW}")
    raise Unauthorized(f"the Authorization header is malformed. {_HOW}")


async def read_body(request: Request) -> bytes:
    """Reads the body for the SDK, and stops as soon as it is over the size limit."""
    wire.check_size(int(request.headers.get("content-length", 0)))
    parts, size = [], 0
    async for part in request.stream():
        parts.append(part)
        wire.check_size(size := size + len(part))
    body = request.scope[error_responses.BODY_KEY] = b"".join(parts)
    return wire.checked(body)
