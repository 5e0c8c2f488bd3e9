"""Lets any tool be given the session id `legacy`: see `core.writing.legacy`."""

from typing import TypeVar

from thoughtline.core.writing import legacy
from thoughtline.db import Database
from thoughtline.errors import InvalidInput
from thoughtline.models import Caller, JsonObject
from thoughtline.tools.calling.schemas import Arguments

A = TypeVar("A", bound=Arguments)

NOTICE = "The staged tools are kept for older clients. Prefer sequentialthinking or add_step."

_USE_INSTEAD = {"add_step": "process_thought", "delete_session": "clear_history"}
# Arguments that may hold `legacy`, where not just `session_id`. An import handles the id itself.
_ARGUMENTS = {
    "sequentialthinking_resume": ("session_id", "filename", "query"),
    "import_session": (),
    "update_session": ("session_id", "duplicate_of"),
    "record_finding": ("session_id", "replaces"),
    "move_step": ("session_id", "to_session_id"),
}


async def resolved(db: Database, caller: Caller, tool: str, args: A) -> A:
    """`args` itself, unless they name the legacy session: then a copy with its real id."""
    for name in _ARGUMENTS.get(tool, ("session_id",)):
        if getattr(args, name, None) != legacy.ID:
            continue
        if instead := _USE_INSTEAD.get(tool):
            raise InvalidInput(f"the legacy session belongs to the stages toolset. Use {instead}.")
        args = args.model_copy(update={name: await legacy.resolve(db, caller, legacy.ID)})
    return args


def echo(result: JsonObject) -> None:
    """The `notes` tools answer with the id as it was given, like the server that they replace."""
    echoed = {"session_id": legacy.ID, "deprecation_notice": NOTICE}
    result.update({name: value for name, value in echoed.items() if name in result})
