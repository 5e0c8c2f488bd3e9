"""Reads an event as Claude Code, Codex or Gemini CLI sends it."""

import codecs
import ntpath
import re
from enum import StrEnum

import pydantic

from thoughtline.clients import hook_events, tool_events
from thoughtline.core import json_values, paths, text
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

# Agents and editors keep a repository's worktrees in a folder that is within it or named after it.
_WORKTREES = re.compile(r"(?:(?P<named>/\.[\w-]+/|/?\.)|[/_-])worktrees/")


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
    tool_response: object = None
    error: object = None
    is_interrupt: bool | None = None
    stop_hook_active: bool | None = None
    # The `hook` command works these out on the user's machine.
    output: str | None = None
    files: list[str] = pydantic.Field([], max_length=hook_events.MOST_FILES)
    attended: bool = False

    def conversation_id(self, client: Client) -> str:
        if self.agent_id and client is not Client.CODEX:
            return f"{self.session_id}/{self.agent_id}"
        # Codex's ids must stay as they are, to equal the `threadId` that comes with its calls.
        return self.agent_id or self.session_id

    @property
    def folder(self) -> str | None:
        """The working folder, unless it is one that says nothing about the project."""
        path = (self.cwd or "").replace("\\", "/")
        if worktrees := _WORKTREES.search(path):
            path = path[: worktrees.start()] if worktrees.lastgroup else ""
        return None if _HOME_OR_TEMP.fullmatch(path) else path

    @property
    def our_arguments(self) -> JsonObject | None:
        """None unless the tool is ours."""
        is_ours = tool_events.our_tool(dict(self)) in catalog.BY_NAME
        return self.tool_input if is_ours and isinstance(self.tool_input, dict) else None

    def failed_output(self, client: Client) -> str:
        is_whole = tool_events.is_after_a_command(client, dict(self))
        return tool_events.failed_output(dict(self)) if is_whole else self.output or ""

    def edited_files(self, client: Client, project: str | None) -> list[str]:
        """From the repository's root."""
        given = self.files
        if tool_events.is_at_an_edit(client, dict(self)):
            named = tool_events.edited_files(dict(self))[: hook_events.MOST_FILES]
            # Unlike posixpath, this knows a full path on any system.
            given = [ntpath.join(self.cwd or "", path) for path in named]
        return list(filter(None, (paths.within_repository(path, project) for path in given)))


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
