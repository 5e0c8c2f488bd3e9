"""Cuts an agent's event down to what the server's answer needs, before it leaves the machine.

Some editors run another client's hooks and ignore their matchers, so any event can arrive here.
"""

import re
from typing import Any

from thoughtline.clients import wrappers
from thoughtline.limits import PROMPT_CHARS

BEFORE_A_TOOL = ("PreToolUse", "BeforeTool")
# Codex is not here: its calls carry their own ids, and its rewrite would also approve the call.
ARGUMENTS_FIELD = {"claude-code": "updatedInput", "gemini": "tool_input"}

_OUR_TOOL = re.compile(
    r"mcp__?(?:plugin_thoughtline_)?(?:sequential[-_]thinking|thoughtline)__?(?P<tool>\w+)"
)


def our_tool(event: dict[str, Any]) -> str | None:
    """The tool's own name, if the server has our key. Other servers have tools of those names."""
    match event.get("mcp_context"):
        case {"server_name": server, "tool_name": tool}:
            name = f"mcp_{server}_{tool}"
        case _:
            name = str(event.get("tool_name"))
    found = _OUR_TOOL.fullmatch(name)
    return found["tool"] if found else None


def needed(client: str, event: dict[str, Any]) -> dict[str, Any] | None:
    """None for an event that the server has no answer to."""
    name, fields = event.get("hook_event_name"), dict[str, Any]()
    if name in ("UserPromptSubmit", "BeforeAgent"):
        fields["prompt"] = wrappers.typed(str(event.get("prompt") or "")).strip()[:PROMPT_CHARS]
    elif name in BEFORE_A_TOOL and client in ARGUMENTS_FIELD and (tool := our_tool(event)):
        # The user has yet to approve the call, so its arguments stay here.
        fields = {"tool_name": f"mcp__thoughtline__{tool}", "tool_input": {}}
    elif name == "SessionStart" and event.get("source") in ("startup", "clear", "compact"):
        fields["source"] = event["source"]
    elif name == "PreCompress" and event.get("trigger") == "manual":
        fields["trigger"] = "manual"
    elif name != "PreCompact":
        return None
    ids = ("hook_event_name", "session_id", "agent_id")
    return {key: event[key] for key in ids if key in event} | fields


def completed(client: str, event: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    """Puts a tool's own arguments back, since a client replaces all of them with the answer's."""
    output, field = answer.get("hookSpecificOutput", {}), ARGUMENTS_FIELD.get(client)
    if field in output:
        output[field] = event["tool_input"] | output[field]
    return answer
