"""JSON-RPC messages as bytes, before the SDK parses them. The server and the bridge share this."""

import asyncio
import contextlib
import json
import re

import mcp_types as types
import pydantic
import pydantic_core

from thoughtline import json_size
from thoughtline.errors import InvalidInput, LimitExceeded, ThoughtlineError
from thoughtline.limits import MAX_JSON_DEPTH, MAX_PROTOCOL_VALUES, MAX_REQUEST_BYTES

SERVER_ERROR = -32000
# Revision 2026-07-28 asks servers to keep their own codes out of JSON-RPC's reserved range.
REFUSED = -31000
# The message, its params and their arguments do not count against the caller's own nesting.
_MAX_DEPTH = MAX_JSON_DEPTH + 3

_ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE_SURROGATE = re.compile(
    rb"\\u[dD](?:[89abAB][0-9a-fA-F]{2}(?!\\u[dD][c-fC-F])"
    rb"|(?<!\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD])[c-fC-F][0-9a-fA-F]{2})"
)
_ID = rb'"id"\s*:\s*(-?[1-9][0-9]{0,17}|0|"[ !#-\[\]-~]{0,100}")'
_LEADING_ID = re.compile(rb"\s*\{[^{\[]{0,200}?" + _ID)
_TRAILING_ID = re.compile(_ID + rb"[^}\]]{0,200}\}\s*$")


class RequestTooLarge(LimitExceeded):
    pass


class Unanswered:
    """The calls in flight on one connection, so that it can let them finish before it closes."""

    def __init__(self) -> None:
        self._ids: set[object] = set()
        self._changed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._ids)

    def sent(self, message: types.JSONRPCMessage) -> None:
        match message:
            # A subscription is answered only when it ends.
            case types.JSONRPCRequest() if message.method != "subscriptions/listen":
                self._ids.add(message.id)
            case types.JSONRPCNotification(
                method="notifications/cancelled", params={"requestId": str() | int() as cancelled}
            ):
                self._forget(cancelled)

    def received(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self._forget(message.id)

    async def drain(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._ids:
                    self._changed.clear()
                    await self._changed.wait()

    def _forget(self, request_id: object) -> None:
        self._ids.discard(request_id)
        self._changed.set()


def checked(body: bytes) -> bytes:
    """Checks the limits, and returns a body that the SDK can parse. Raises `InvalidInput`."""
    check_size(len(body))
    is_small = json_size.most_values(body) <= MAX_PROTOCOL_VALUES
    is_flat = body.count(b"{") + body.count(b"[") <= _MAX_DEPTH
    values = 0 if is_small and is_flat else _checked_values(body)
    body = _without_lone_surrogates(body) if _ANY_SURROGATE.search(body) else body
    if values > MAX_PROTOCOL_VALUES:
        _check_protocol_values(body)
    return body


def check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise RequestTooLarge(
            f"a request may be {MAX_REQUEST_BYTES // 2**20} MiB long. Send it in smaller parts."
        )


def parse(body: bytes) -> types.JSONRPCMessage:
    try:
        return types.jsonrpc_message_adapter.validate_json(body, by_name=False)
    except pydantic.ValidationError:
        raise InvalidInput("that is not one JSON-RPC message, as JSON in UTF-8.") from None


def dump(message: types.JSONRPCMessage) -> bytes:
    return message.model_dump_json(by_alias=True, exclude_unset=True).encode()


def request_id(body: bytes) -> types.RequestId | None:
    """Finds a request's id without parsing it: clients put the id before or after the params."""
    found = _LEADING_ID.match(body) or _TRAILING_ID.search(body[-400:])
    return json.loads(found[1]) if found else None


def error_reply(
    error: ThoughtlineError, request_id: types.RequestId | None = None, code: int = SERVER_ERROR
) -> bytes:
    """Clients show the message of a JSON-RPC error, whatever the HTTP status that it came with."""
    fault = {"code": code, "message": str(error)}
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "error": fault}).encode()


def _without_lone_surrogates(body: bytes) -> bytes:
    """The SDK's parser refuses a lone surrogate. It becomes NUL, which tools replace and report."""
    # Escaped backslashes are respelled first, so that none is taken for the start of an escape.
    return _LONE_SURROGATE.sub(rb"\\u0000", body.replace(b"\\\\", b"\\u005c"))


def _checked_values(body: bytes) -> int:
    values = 0
    for depth, values, _ in json_size.so_far(body):
        if depth > _MAX_DEPTH:
            raise LimitExceeded(
                f"JSON may be nested {MAX_JSON_DEPTH} levels deep. Flatten the value."
            )
        json_size.check_request(values)
    return values


def _check_protocol_values(body: bytes) -> None:
    """The SDK builds an error for each bad value that it validates: all but a tool's arguments."""
    try:
        parsed = pydantic_core.from_json(body)
    except ValueError:
        raise InvalidInput("that is not JSON in UTF-8.") from None
    values = 0
    for message in parsed if isinstance(parsed, list) else [parsed]:
        match message:
            case {"method": "tools/call", "params": {"arguments": _, **params}} | {
                "params": params
            }:
                sizes = json_size.so_far(pydantic_core.to_json(params))
                values += max((size.values for size in sizes), default=0)
        if values > MAX_PROTOCOL_VALUES:
            raise LimitExceeded(
                f"a request may hold {MAX_PROTOCOL_VALUES:,} JSON values outside a tool's "
                "arguments. Send fewer."
            )
