"""The MCP server that every transport runs: the SDK's protocol handling over our catalog."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.caching import CacheableMethod, CacheHint
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from starlette.requests import Request

import thoughtline
from thoughtline import tracing
from thoughtline.core import cursors
from thoughtline.errors import InvalidInput, NotFound, StorageError
from thoughtline.models import JsonObject
from thoughtline.tools import catalog, spans
from thoughtline.tools.calling import origin, results
from thoughtline.tools.calling.registry import Context
from thoughtline.tools.resources import prompts, resource_list, resources
from thoughtline.tools.resources.subscriptions import Subscriptions

MAX_COMPLETIONS = 100
REVISIONS = sorted((*HANDSHAKE_PROTOCOL_VERSIONS, *MODERN_PROTOCOL_VERSIONS), reverse=True)
SCOPE_KEY = "thoughtline.visit"

_FIVE_MINUTES = CacheHint(ttl_ms=300_000)
_CACHE_HINTS: dict[CacheableMethod, CacheHint] = {
    "tools/list": _FIVE_MINUTES,
    "prompts/list": _FIVE_MINUTES,
    "resources/templates/list": _FIVE_MINUTES,
    "resources/list": CacheHint(ttl_ms=0),
    "resources/read": CacheHint(ttl_ms=0),
}

_Request: TypeAlias = ServerRequestContext[Any, Any]
_Handler: TypeAlias = Callable[[_Request, Any], Awaitable[Any]]


@dataclass(slots=True)
class MessageContext:
    """Per-message state. A transport passes it as the SDK's request, or in the ASGI scope."""

    context: Context
    request_id: str
    outage: StorageError | None = None
    """Set when a storage failure prevented checking the token. Stored data is then off limits."""
    observed: bool = False


Observer: TypeAlias = Callable[[MessageContext, str, str, float], None]
"""Called after each tool call with its context, tool, `ok` or error code, and duration."""


def create(subscriptions: Subscriptions, observe: Observer) -> Server[Any]:
    async def call_tool(request: _Request, params: types.CallToolRequestParams) -> JsonObject:
        incoming, began = _message_context(request), time.perf_counter()
        try:
            reply = await catalog.call(_context(request), params.name, params.arguments or {})
            is_exact = params.name in catalog.EXACT
            result = results.success(reply, request.protocol_version, is_exact=is_exact)
            outcome = "ok"
        except Exception as raised:
            error = results.public_error(raised)
            result, outcome = results.failure(error), error.code
        tool = params.name if params.name in catalog.BY_NAME else "unknown"
        observe(incoming, tool, outcome, time.perf_counter() - began)
        return result

    async def listen(request: _Request, params: types.SubscriptionsListenRequestParams) -> Any:
        return await subscriptions.listen(_context(request).caller, request, params)

    async def discover(request: _Request, params: object) -> types.DiscoverResult:
        """The SDK's own answer leaves out the revisions that have a handshake."""
        return types.DiscoverResult(
            supported_versions=REVISIONS,
            capabilities=server.get_capabilities(protocol_version=request.protocol_version),
            instructions=server.instructions,
        )

    server: Server[Any] = Server(
        "thoughtline",
        title="Thoughtline",
        version=thoughtline.__version__,
        instructions=prompts.INSTRUCTIONS,
        cache_hints=_CACHE_HINTS,
        # No tool takes arguments in headers. Without this the SDK lists the tools on each call.
        get_tool_input_schema=lambda name: None,
        on_call_tool=_mapping_errors(call_tool),
        on_list_tools=_mapping_errors(_list_tools),
        on_list_prompts=_mapping_errors(_list_prompts),
        on_get_prompt=_mapping_errors(_get_prompt),
        on_list_resources=_mapping_errors(_list_resources),
        on_list_resource_templates=_mapping_errors(_list_templates),
        on_read_resource=_mapping_errors(_read_resource),
        on_completion=_mapping_errors(_complete),
        on_subscriptions_listen=_mapping_errors(listen),
    )
    server.add_request_handler("server/discover", types.RequestParams, discover)
    # The SDK's default middleware is tracing, which slows every call even with no exporter.
    server.middleware = list(map(spans.without_text, server.middleware)) if tracing.is_on() else []
    return server


def _message_context(request: _Request) -> MessageContext:
    carrier = request.request
    incoming = carrier.scope[SCOPE_KEY] if isinstance(carrier, Request) else carrier
    assert isinstance(incoming, MessageContext)
    return incoming


def _context(request: _Request) -> Context:
    incoming = _message_context(request)
    if incoming.outage:
        raise incoming.outage
    context = incoming.context
    return context.of(origin.of_meta(context.caller, request.meta)) if request.meta else context


def _mapping_errors(handler: _Handler) -> _Handler:
    async def handle(request: _Request, params: Any) -> Any:
        try:
            # Every list is one page, so no cursor is valid.
            if isinstance(params, types.PaginatedRequestParams) and params.cursor:
                raise cursors.invalid()
            result = await handler(request, params)
        except MCPError:
            raise
        except Exception as raised:
            error = results.public_error(raised)
            callers_fault = isinstance(error, NotFound | InvalidInput)
            code = types.INVALID_PARAMS if callers_fault else types.INTERNAL_ERROR
            data = {"uri": params.uri} if hasattr(params, "uri") else None
            raise MCPError(code, str(error), data) from None
        # The SDK requires `resultType` in a dict, and strips it for older protocol revisions.
        return {"resultType": "complete", **result} if isinstance(result, dict) else result

    return handle


async def _list_tools(request: _Request, params: types.PaginatedRequestParams) -> JsonObject:
    return {"tools": [tool.listing for tool in catalog.offered(_message_context(request).context)]}


async def _list_prompts(request: _Request, params: types.PaginatedRequestParams) -> JsonObject:
    return {"prompts": prompts.LISTING}


async def _get_prompt(request: _Request, params: types.GetPromptRequestParams) -> JsonObject:
    return await prompts.get(_context(request), params.name, params.arguments or {})


async def _list_resources(request: _Request, params: types.PaginatedRequestParams) -> JsonObject:
    return {"resources": await resource_list.latest(_context(request))}


async def _list_templates(request: _Request, params: types.PaginatedRequestParams) -> JsonObject:
    return {"resourceTemplates": resources.TEMPLATES}


async def _read_resource(request: _Request, params: types.ReadResourceRequestParams) -> JsonObject:
    mime_type, content = await resources.read(_context(request), params.uri)
    return {"contents": [{"uri": params.uri, "mimeType": mime_type, "text": content}]}


async def _complete(request: _Request, params: types.CompleteRequestParams) -> JsonObject:
    context, argument = _context(request), params.argument
    if isinstance(params.ref, types.PromptReference):
        values = await prompts.complete(context, params.ref.name, argument.name, argument.value)
    else:
        values = await resources.complete(context, params.ref.uri, argument.value)
    more = len(values) > MAX_COMPLETIONS
    return {"completion": {"values": values[:MAX_COMPLETIONS], "hasMore": more}}
