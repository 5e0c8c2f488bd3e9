"""Calls tools for a command: on the server at THOUGHTLINE_URL or of a login, else in-process."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from thoughtline import errors
from thoughtline.cli import target, terminal
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.models import Caller, JsonObject

if TYPE_CHECKING:
    from thoughtline.core.derived.service import Meaning
    from thoughtline.db import Database

T = TypeVar("T")

PAGE_SIZE = 100
RATE_LIMIT_PAUSE_SECONDS = 2
MAX_RATE_LIMIT_PAUSES = 35
EMBEDDING_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Tools:
    send: Callable[[str, JsonObject], Awaitable[JsonObject]]
    is_remote: bool

    async def call(self, tool: str, /, **arguments: Any) -> Any:
        """The tool's result. A caller annotates it with that tool's result type."""
        given = {name: value for name, value in arguments.items() if value is not None}
        # A shell can pass bytes that are not text, which no request could carry.
        texts = {name: text.storable(v) for name, v in given.items() if type(v) is str}
        return await self.send(tool, given | texts)

    async def items(self, tool: str, key: str, /, **arguments: Any) -> AsyncIterator[Any]:
        """Yields the items under `key` from every page of a paged tool."""
        while True:
            page = await self.call(tool, **arguments)
            for item in page[key]:
                yield item
            if not page.get("cursor"):
                return
            arguments["cursor"] = page["cursor"]


def run(
    work: Callable[[Tools], Coroutine[Any, Any, T]],
    use: Use = Use.CHANGE,
    *,
    searches: bool = False,
    workspace: str | None = None,
) -> T:
    """Without a server, only work that `searches` loads the embedding model.

    Work in a named `workspace` is done on the database, even if there is a server.
    """
    chosen = target.settings_for()
    if chosen.url and not workspace:
        result = asyncio.run(_on_server(work, chosen.url, chosen.token))
        target.note_server(chosen.url, use)
        return result
    with target.database(use) as local:
        caller = local.caller(workspace, creates=use is Use.ADD)
        return local.loop.run(work(_in_process(local, caller, searches)))


def call(
    tool: str, use: Use = Use.CHANGE, /, workspace: str | None = None, **arguments: Any
) -> Any:
    return run(lambda tools: tools.call(tool, **arguments), use, workspace=workspace)


def first(limit: int, tool: str, key: str, **arguments: Any) -> list[Any]:
    """The first `limit` items that a paged tool lists under `key`."""

    async def collect(tools: Tools) -> list[Any]:
        found: list[Any] = []
        async for item in tools.items(tool, key, limit=min(limit, PAGE_SIZE), **arguments):
            if len(found) == limit:
                terminal.inform(f"There are more than these {limit}. Raise --limit to see them.")
                break
            found.append(item)
        return found

    return run(
        collect, Use.READ, searches=tool == "search_thoughts" and bool(arguments.get("query"))
    )


def change(tool: str, as_json: bool, use: Use = Use.CHANGE, /, **arguments: Any) -> Any:
    """Calls a tool that writes, and prints its warnings."""
    result = call(tool, use, **arguments)
    if as_json:
        terminal.print_json(result)
    terminal.inform(*result.get("warnings", ()))
    return result


def _in_process(local: target.Local, caller: Caller, searches: bool) -> Tools:
    from thoughtline.core.derived.service import OFF, Meaning
    from thoughtline.tools import catalog
    from thoughtline.tools.calling import registry

    db, chosen = local.db, local.settings
    meaning = Meaning(chosen.embedding_model if searches else OFF)
    if searches:
        local.run(_catch_up, meaning, caller.workspace_id)
    toolsets = frozenset(registry.TOOLSETS)
    context = registry.Context(db, caller, toolsets, public_url=chosen.public_url, meaning=meaning)

    async def send(tool: str, arguments: JsonObject) -> JsonObject:
        return (await catalog.call(context, tool, arguments)).structured

    return Tools(send, is_remote=False)


async def _catch_up(db: "Database", meaning: "Meaning", workspace_id: int) -> None:
    """There may be no server to refresh the cards. The latest sessions come first."""
    from thoughtline.core.derived import refresh

    deadline = time.monotonic() + EMBEDDING_SECONDS
    # A search can do without, so a database that is busy or full does not fail it.
    with contextlib.suppress(errors.StorageError):
        async for done, total in refresh.catch_up(db, meaning, workspace_id):
            if done < total and time.monotonic() > deadline:
                terminal.inform(
                    f"Only words are searched in {text.counted(total - done, 'older session')}. "
                    "`thoughtline reindex` makes the missing vectors."
                )
                return


async def _on_server(work: Callable[[Tools], Awaitable[T]], url: str, token: str | None) -> T:
    import httpx2
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    from thoughtline import bridge

    async def send(tool: str, arguments: JsonObject, pauses: int = 0) -> JsonObject:
        try:
            result: Any = await client.call_tool(tool, arguments)
        except mcp.MCPError as refusal:
            error = errors.from_wire(refusal.message)
            if not isinstance(error, errors.RateLimited) or pauses == MAX_RATE_LIMIT_PAUSES:
                raise error from None
            await asyncio.sleep(RATE_LIMIT_PAUSE_SECONDS)
            return await send(tool, arguments, pauses + 1)
        if result.is_error:
            raise errors.from_wire(result.content[0].text)
        return dict(result.structured_content)

    remote = bridge.Remote(url, token)
    # The address may be one that a client uses, with only some of the tools turned on.
    url = str(httpx2.URL(remote.url).copy_set_param("toolsets", "all"))
    transport = streamable_http_client(url, http_client=remote, max_sse_event_size=None)
    try:
        async with remote, mcp.Client(transport) as client:
            return await work(Tools(send, is_remote=True))
    except (BaseExceptionGroup, mcp.MCPError) as raised:
        cause: BaseException = raised
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        raise (
            errors.from_wire(cause.message) if isinstance(cause, mcp.MCPError) else cause
        ) from None
