"""Decides what an event calls for, and puts that in the form that its client reads."""

import time

from thoughtline.clients import hook_events, tool_events, wrappers
from thoughtline.core import conversations
from thoughtline.core.retrieval import prompts
from thoughtline.hooks import notices
from thoughtline.hooks.events import Client, Event
from thoughtline.models import Caller, JsonObject, without_none
from thoughtline.tools.calling import origin
from thoughtline.tools.calling.registry import Context

MOST_FILES_TOLD = 3


def with_origin(caller: Caller, client: Client, event: Event) -> JsonObject:
    """The answer before one of our tools, which needs no stored data."""
    if client not in hook_events.ARGUMENTS_FIELD:
        return {}
    added = {
        origin.CONVERSATION: event.conversation_id(client),
        origin.REPOSITORY: caller.current_project,
    }
    arguments = (event.our_arguments or {}) | without_none(added)
    return _output(event, {hook_events.ARGUMENTS_FIELD[client]: arguments})


async def with_context(
    context: Context, client: Client, event: Event, deadline: float
) -> JsonObject:
    """The answer to any other event."""
    caller = conversations.within(context.caller, event.conversation_id(client), None)
    notice = wrappers.escaped(await _notice(context.of(caller), client, event, deadline))
    if not notice:
        return {}
    # Claude Code goes on after added context, and would show a decision to the user as an error.
    if event.hook_event_name in hook_events.END_OF_TURN and client is not Client.CLAUDE_CODE:
        return {"decision": "block", "reason": notice}
    return _output(event, {"additionalContext": notice})


async def _notice(context: Context, client: Client, event: Event, deadline: float) -> str:
    db, caller = context.db, context.caller
    match event.hook_event_name, event.source or event.trigger:
        case "UserPromptSubmit" | "BeforeAgent", _:
            return await notices.for_prompt(context, wrappers.typed(event.prompt or ""), deadline)
        case "SessionStart", "startup":
            return await notices.of_handoffs(context)
        case "SessionStart", "clear":
            await prompts.start_afresh(db, caller)
            return await notices.of_handoffs(context)
        case "SessionStart", "compact":
            await prompts.start_afresh(db, caller, is_brief_owed=True)
            return await notices.owed_brief(context, deadline)
        # Gemini and HTTP hooks send no event afterwards, so the brief goes with the next prompt.
        # Gemini's automatic trigger fires before every request, whether it compacts or not.
        case ("PreCompact", _) | ("PreCompress", "manual"):
            await prompts.start_afresh(db, caller, is_brief_owed=True)
        case "Stop" | "AfterAgent", _ if event.attended and not event.stop_hook_active:
            return await notices.reminder(context, deadline)
        case name, _ if name in tool_events.AFTER and (output := event.failed_output(client)):
            return await notices.for_error(context, output, deadline)
        case name, _ if name in tool_events.AT_AN_EDIT:
            files = event.edited_files(client, caller.current_project)
            return await _for_files(context, files, deadline)
    return ""


async def _for_files(context: Context, files: list[str], deadline: float) -> str:
    """What is left untold of a large patch can come with a later edit."""
    found: list[str] = []
    for path in files:
        if len(found) == MOST_FILES_TOLD or time.perf_counter() >= deadline:
            break
        found += filter(None, [await notices.for_file(context, path, deadline)])
    return "\n\n".join(found)


def _output(event: Event, fields: JsonObject) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": event.hook_event_name, **fields}}
