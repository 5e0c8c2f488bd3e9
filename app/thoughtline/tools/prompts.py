"""The server's instructions, and its prompts."""

from thoughtline.errors import NotFound
from thoughtline.models import JsonObject
from thoughtline.tools.registry import Context

INSTRUCTIONS = "Thoughtline keeps a team's record of how problems were worked out."
LISTING: list[JsonObject] = []


async def get(context: Context, name: str, arguments: dict[str, str]) -> JsonObject:
    raise NotFound("there is no such prompt.")


async def complete(context: Context, name: str, argument: str, value: str) -> list[str]:
    return []
