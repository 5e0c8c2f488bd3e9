"""Reads an event as Claude Code, Codex or Gemini CLI sends it."""

import codecs
import re
from enum import StrEnum

import pydantic

from thoughtline.clients import hook_events
from thoughtline.core import json_values, text
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.models import JsonObject
from thoughtline.tools import catalog

_HOME_OR_TEMP = re.compile(
    r"""(?ix)
    (?: (?:[a-z]:|/mnt/[a-z]|/[a-z]|/var|/usr|/export)? /(?:home|users) (?:/[^/]+)?
      | (?:/var)? /root
      | .* /(?:te?mp|tmp\.\w+)
      | (?:/private)? /var/folders/[^/]+/[^/]+/T
    ) /*"""
)


class Client(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"

    @classmethod
    def named(cls, name: str) -> "Client":
        if name not in list(cls):
            raise NotFound(f"there are no hooks for {text.quoted(name)}. Use {', '.join(cls)}.")
        return cls(name)


class Event(pydantic.BaseModel):
    """The fields that we use. Each kind of event has only some of them."""

    hook_event_name: str
    session_id: str = pydantic.Field(min_length=1)
    agent_id: str | None = None
    cwd: str | None = None
    source: str | None = None
    trigger: str | None = None
    prompt: str | None = None
    tool_name: str | None = None
    tool_input: object = None
    mcp_context: object = None

    def conversation_id(self, client: Client) -> str:
        if self.agent_id and client is not Client.CODEX:
            return f"{self.session_id}/{self.agent_id}"
        # Codex's ids must stay as they are, to equal the `threadId` that comes with its calls.
        return self.agent_id or self.session_id

    @property
    def folder(self) -> str | None:
        """The working folder, unless it is one that says nothing about the project."""
        path = (self.cwd or "").replace("\\", "/")
        return None if _HOME_OR_TEMP.fullmatch(path) else path

    @property
    def our_arguments(self) -> JsonObject | None:
        """None unless the tool is ours."""
        is_ours = hook_events.our_tool(dict(self)) in catalog.BY_NAME
        return self.tool_input if is_ours and isinstance(self.tool_input, dict) else None


def parse(body: bytes) -> Event:
    try:
        return Event.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except pydantic.ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
        field = ".".join(map(str, error["loc"]))
        cause = f"{field} {json_values.cause(error)}" if field else "it is not a JSON object"
        raise InvalidInput(
            f"the event cannot be read: {cause}. Send the hook's input unchanged, in UTF-8."
        ) from None
