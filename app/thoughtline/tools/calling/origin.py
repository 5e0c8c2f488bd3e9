"""Reads which conversation and repository a call comes from, as clients and hooks report them."""

from collections.abc import Mapping

from thoughtline.core import conversations
from thoughtline.models import Caller, JsonObject

CONVERSATION = "conversationId"
REPOSITORY = "repository"
# Gemini CLI adds this one to every tool, for its own scheduler.
_FOR_THE_CLIENT = "wait_for_previous"
_OF_EVERY_TOOL = frozenset({CONVERSATION, "conversation_id", REPOSITORY, _FOR_THE_CLIENT})


def of_meta(caller: Caller, meta: Mapping[str, object]) -> Caller:
    """Codex's `sessionId` is that of the root agent, so only `threadId` tells sub-agents apart."""
    conversation = _text(meta.get("threadId")) or _text(meta.get("vscode.conversationId"))
    root = _text(meta.get("sessionId"))
    return conversations.within(caller, conversation, _codex_repository(meta), root)


def of_arguments(caller: Caller, arguments: JsonObject) -> tuple[Caller, JsonObject]:
    """Also returns the arguments that are left for the tool."""
    if _OF_EVERY_TOOL.isdisjoint(arguments):
        return caller, arguments
    conversation = _text(arguments.get(CONVERSATION)) or _text(arguments.get("conversation_id"))
    rest = {name: value for name, value in arguments.items() if name not in _OF_EVERY_TOOL}
    # A hook names a sub-agent as its chat, a slash, and its own id.
    root = conversation and conversation.partition("/")[0]
    return conversations.within(caller, conversation, _text(arguments.get(REPOSITORY)), root), rest


def _codex_repository(meta: Mapping[str, object]) -> str | None:
    match meta.get("x-codex-turn-metadata"):
        case {"workspaces": dict(workspaces)} if workspaces:
            match next(iter(workspaces.items())):
                case _, {"associated_remote_urls": {"origin": str(remote)}}:
                    return remote
                case folder, _:
                    return _text(folder)
    return None


def _text(value: object) -> str | None:
    return str(value).strip() if value and type(value) in (str, int) else None
