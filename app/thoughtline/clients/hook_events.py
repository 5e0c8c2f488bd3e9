"""Cuts an agent's event down to what the server's answer needs, before it leaves the machine.

Some editors run another client's hooks and ignore their matchers, so any event can arrive here.
Most events send nothing, so what only some of them need is imported late.
"""

import os
import re
from collections.abc import Collection
from typing import Any

from thoughtline.clients import repository, tool_events, wrappers
from thoughtline.limits import PROMPT_CHARS

OUTPUT_CHARS = 8_000
MOST_FILES = 100
OPTIONAL = ("errors", "edits", "reminder")
"""The moments that a user can leave out."""
PROMPT = ("UserPromptSubmit", "BeforeAgent")
END_OF_TURN = ("Stop", "AfterAgent")
# Codex is not here: its calls carry their own ids, and its rewrite would also approve the call.
ARGUMENTS_FIELD = {"claude-code": "updatedInput", "gemini": "tool_input"}


def needed(client: str, event: dict[str, Any], left_out: Collection[str]) -> dict[str, Any] | None:
    """None for an event that the server has no answer to."""
    name, fields = event.get("hook_event_name"), dict[str, Any]()
    if name in PROMPT:
        fields["prompt"] = _masked(wrappers.typed(str(event.get("prompt") or "")), PROMPT_CHARS)
    elif name == "SessionStart" and event.get("source") in ("startup", "clear", "compact"):
        fields["source"] = event["source"]
    elif name == "PreCompact" or (name == "PreCompress" and event.get("trigger") == "manual"):
        fields["trigger"] = event.get("trigger")
    elif name in END_OF_TURN and "reminder" not in left_out and _may_go_on(client, event):
        fields["attended"] = True
    elif "errors" not in left_out and (output := _failed_output(client, event)):
        fields["output"] = output
    elif "edits" not in left_out and (files := _edited_files(client, event)):
        fields["files"] = files
    elif (
        name in tool_events.BEFORE
        and client in ARGUMENTS_FIELD
        and (tool := tool_events.our_tool(event))
    ):
        # The user has yet to approve the call, so its arguments stay here.
        fields = {"tool_name": f"mcp__thoughtline__{tool}", "tool_input": {}}
    else:
        return None
    ids = ("hook_event_name", "session_id", "agent_id")
    return {key: event[key] for key in ids if key in event} | fields


def completed(client: str, event: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    """Puts a tool's own arguments back, since a client replaces all of them with the answer's."""
    output, field = answer.get("hookSpecificOutput", {}), ARGUMENTS_FIELD.get(client)
    if field in output:
        output[field] = event["tool_input"] | output[field]
    return answer


def _may_go_on(client: str, event: dict[str, Any]) -> bool:
    from thoughtline.clients import transcripts

    is_first_end = not (event.get("stop_hook_active") or event.get("agent_id"))
    return is_first_end and transcripts.is_attended(client, event)


def _failed_output(client: str, event: dict[str, Any]) -> str:
    if not tool_events.is_after_a_command(client, event):
        return ""
    from thoughtline.clients import transcripts

    output = tool_events.failed_output(event)
    if client == "codex" and transcripts.has_failed_in_codex(event):
        output = str(event.get("tool_response") or "")
    match event.get("tool_input"):
        # A shell repeats a command that it cannot parse. A program's bare name is in its errors.
        case {"command": str(command)} if " " in command.strip():
            output = output.replace(command.strip(), "[command]")
            for line in command.splitlines():
                output = output.replace(f"`{line}'", "`[command]'")
    # Frames give full paths, which say whose machine this is and count for nothing in a match.
    for folder, short in ((event.get("cwd"), "."), (os.path.expanduser("~"), "~")):  # noqa: PTH111
        if isinstance(folder, str) and os.path.basename(folder):  # noqa: PTH119
            output = re.sub(rf"(?<![\w.]){re.escape(folder)}(?![\w.-])", short, output)
    return output and _masked(output, OUTPUT_CHARS)


def _edited_files(client: str, event: dict[str, Any]) -> list[str]:
    if not tool_events.is_at_an_edit(client, event):
        return []
    given = list(dict.fromkeys(tool_events.edited_files(event)))[:MOST_FILES]
    return list(filter(None, (repository.path_within(event.get("cwd"), each) for each in given)))


def _masked(text: str, chars: int) -> str:
    from thoughtline.clients import masking

    return masking.both_ends(text, chars)
