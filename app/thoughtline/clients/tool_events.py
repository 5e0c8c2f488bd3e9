"""Reads an event about a tool: whether it is ours, how a command failed, which files are edited."""

import re
from typing import Any

BEFORE = ("PreToolUse", "BeforeTool")
AFTER = ("PostToolUse", "PostToolUseFailure", "AfterTool")
# Gemini takes no context before a tool. The others also show it only with the tool's result.
AT_AN_EDIT = ("PreToolUse", "AfterTool")
SHELLS = {
    "claude-code": ("Bash", "PowerShell"),
    "codex": ("Bash",),
    "gemini": ("run_shell_command",),
}
EDITORS = {
    "claude-code": ("Edit", "MultiEdit", "NotebookEdit", "Write"),
    "codex": ("apply_patch",),
    "gemini": ("replace", "write_file"),
}

_OUR_TOOL = r"mcp__?(?:plugin_thoughtline_)?(?:sequential[-_]thinking|thoughtline)__?(?P<tool>\w+)"
_FILE_IN_A_PATCH = r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"
# These lines follow the output, and the first of them is there only if the command failed.
_GEMINI_FAILED = (
    r"\n(?:Exit Code: -?\d+|Signal: \w+)"
    r"(?:\n(?:Signal|Background PIDs|Process Group PGID): .*){0,3}(?:\n</untrusted_context>)?\s*\Z"
)


def our_tool(event: dict[str, Any]) -> str | None:
    """The tool's own name, if the server has our key. Other servers have tools of those names."""
    match event.get("mcp_context"):
        case {"server_name": server, "tool_name": tool}:
            name = f"mcp_{server}_{tool}"
        case _:
            name = str(event.get("tool_name"))
    found = re.fullmatch(_OUR_TOOL, name)
    return found["tool"] if found else None


def is_after_a_command(client: str, event: dict[str, Any]) -> bool:
    return event.get("hook_event_name") in AFTER and event.get("tool_name") in SHELLS[client]


def is_at_an_edit(client: str, event: dict[str, Any]) -> bool:
    return event.get("hook_event_name") in AT_AN_EDIT and event.get("tool_name") in EDITORS[client]


def failed_output(event: dict[str, Any]) -> str:
    """What a command printed, if the event says that it ran and failed. Codex's never says."""
    match event:
        case {"is_interrupt": True}:
            pass
        case {"error": str(said)} if status := re.match(r"Exit code -?\d+\s*", said):
            return said[status.end() :]
        case {"tool_response": {"llmContent": str(said)}} if end := re.search(_GEMINI_FAILED, said):
            return said[: end.start()].partition("Output: ")[2].removeprefix("(empty)")
    return ""


def edited_files(event: dict[str, Any]) -> list[str]:
    """As the model wrote them: full paths, or paths from the working folder."""
    match event.get("tool_input"):
        case {"file_path": str(path)} | {"notebook_path": str(path)}:
            return [path]
        case {"command": str(patch)}:
            return [path.strip() for path in re.findall(_FILE_IN_A_PATCH, patch)]
    return []
