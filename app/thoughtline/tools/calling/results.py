"""The one place where replies and errors become MCP tool results."""

import logging
import traceback
from typing import Any

import pydantic_core

from thoughtline.clients import wrappers
from thoughtline.errors import ThoughtlineError
from thoughtline.models import JsonObject
from thoughtline.tools.calling.registry import Reply

log = logging.getLogger(__name__)

# Revisions are dates, so they compare as text.
FIRST_REVISION_WITH_LINKS = "2025-06-18"


def failure(error: ThoughtlineError) -> JsonObject:
    """A tool result with `isError`, because clients hide protocol errors from the model."""
    return {"content": [_text(str(error))], "isError": True}


def public_error(error: Exception) -> ThoughtlineError:
    if isinstance(error, ThoughtlineError):
        return error
    # Log only the stack, because the exception's message could quote stored text or SQL.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("unexpected %s\n%s", type(error).__name__, frames)
    return ThoughtlineError("the server failed unexpectedly, and logged why. Retry the call.")


def compact(value: object) -> str:
    return pydantic_core.to_json(value).decode()


def success(reply: Reply[Any], revision: str, *, is_exact: bool) -> JsonObject:
    """With `is_exact`, the data keeps a client's tags, and the text has them escaped."""
    data = reply.structured
    said = compact(data)
    has_tags = (defused := wrappers.defused(said)) != said
    if has_tags and not is_exact:
        data = pydantic_core.from_json(defused)
    if reply.prose is not None:
        said = "\n".join([reply.prose, *(f"Warning: {w}" for w in reply.warnings)])
    content = [_text(wrappers.escaped(said) if has_tags and is_exact else said)]
    if reply.footer:
        content.append(_text(reply.footer))
    if reply.links and revision >= FIRST_REVISION_WITH_LINKS:
        links = [{"type": "resource_link", **link.as_json()} for link in reply.links]
        content = links + content if reply.links_first else content + links
    return {"content": content, "structuredContent": data, "isError": False}


def _text(text: str) -> JsonObject:
    """Stored text must not pass for the client's own words."""
    return {"type": "text", "text": wrappers.defused(text)}
