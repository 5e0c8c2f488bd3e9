"""Stored things as MCP resources."""

from thoughtline.errors import NotFound
from thoughtline.models import JsonObject
from thoughtline.tools.registry import Context

TEMPLATES: list[JsonObject] = []


async def page(context: Context, cursor: str | None) -> JsonObject:
    return {"resources": []}


async def read(context: Context, uri: str) -> JsonObject:
    raise NotFound("there is no such resource.")


async def complete(context: Context, template: str, value: str) -> list[str]:
    return []
