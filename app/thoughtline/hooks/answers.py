"""Decides what an event calls for, and puts that in the form that its client reads."""

from thoughtline.clients import hook_events, wrappers
from thoughtline.core import conversations
from thoughtline.core.retrieval import prompts
from thoughtline.hooks import notices
from thoughtline.hooks.events import Client, Event
from thoughtline.models import Caller, JsonObject, without_none
from thoughtline.tools.calling import origin
from thoughtline.tools.calling.registry import Context


def with_origin(caller: Caller, client: Client, event: Event) -> JsonObject:
    """The answer before a tool, which needs no stored data."""
    arguments = event.our_arguments
    if arguments is None or client not in hook_events.ARGUMENTS_FIELD:
        return {}
    added = {
        origin.CONVERSATION: event.conversation_id(client),
        origin.REPOSITORY: caller.current_project,
    }
    return _output(event, {hook_events.ARGUMENTS_FIELD[client]: arguments | without_none(added)})


async def with_context(
    context: Context, client: Client, event: Event, deadline: float
) -> JsonObject:
    """The answer to any other event."""
    caller = conversations.within(context.caller, event.conversation_id(client), None)
    notice = await _notice(context.of(caller), event, deadline)
    return _output(event, {"additionalContext": wrappers.escaped(notice)}) if notice else {}


async def _notice(context: Context, event: Event, deadline: float) -> str:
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
    return ""


def _output(event: Event, fields: JsonObject) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": event.hook_event_name, **fields}}
