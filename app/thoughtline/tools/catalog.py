"""Every tool, in the order in which clients list them."""

from typing import Any

from thoughtline.core import text
from thoughtline.errors import InvalidInput
from thoughtline.models import JsonObject
from thoughtline.tools.calling.registry import DEFAULT_TOOLSETS, TOOLSETS, Context, Reply, Tool
from thoughtline.tools.toolsets import curating, lateral, research, stages
from thoughtline.tools.toolsets.follow_up import actions, digest
from thoughtline.tools.toolsets.knowledge import knowledge, recall, search
from thoughtline.tools.toolsets.notes import notes, reading, redacting, transfer, updating
from thoughtline.tools.toolsets.thinking import finding, handoff, thoughts

TOOLS: tuple[Tool, ...] = (
    thoughts.sequentialthinking,
    finding.record_finding,
    thoughts.sequentialthinking_branch,
    thoughts.sequentialthinking_merge,
    handoff.sequentialthinking_handoff,
    handoff.sequentialthinking_resume,
    notes.create_session,
    notes.add_step,
    notes.list_sessions,
    reading.read_session,
    notes.finalize_session,
    notes.reopen_session,
    updating.update_session,
    notes.delete_session,
    redacting.redact,
    transfer.export_session,
    transfer.import_session,
    actions.list_actions,
    actions.take_action,
    digest.read_digest,
    search.search_thoughts,
    recall.recall,
    knowledge.get_knowledge,
    knowledge.set_knowledge,
    knowledge.delete_knowledge,
    lateral.generate_unreasonable_thought,
    lateral.branch_thought,
    stages.process_thought,
    stages.generate_summary,
    stages.clear_history,
    curating.rename_project,
    curating.move_step,
    curating.prune_sessions,
    research.search,
    research.fetch,
)
BY_NAME = {tool.name: tool for tool in TOOLS}
EXACT = (reading.read_session.name, knowledge.get_knowledge.name)
"""These give stored text to the letter, for a caller who will copy or edit it."""


def parse_toolsets(names: str) -> frozenset[str]:
    """Parses the `toolsets` option: comma-separated names, including `default` and `all`."""
    groups = {name: {name} for name in TOOLSETS} | {"default": DEFAULT_TOOLSETS, "all": TOOLSETS}
    groups["notes"] = {"notes", "follow_up"}
    asked = names.lower().replace(",", " ").split() or ["default"]
    if unknown := [name for name in asked if name not in groups]:
        raise InvalidInput(
            f"toolsets has no {text.listed(unknown)}. Choose from {', '.join(groups)}."
        )
    return frozenset(toolset for name in asked for toolset in groups[name])


def offered(context: Context) -> list[Tool]:
    role = context.caller.role
    return [tool for tool in TOOLS if tool.toolset in context.toolsets and role.covers(tool.role)]


async def call(context: Context, name: str, arguments: JsonObject) -> Reply[Any]:
    """Every transport and command calls tools through here. Raises a `ThoughtlineError`."""
    tool = BY_NAME.get(name)
    if tool is None:
        names = [tool.name for tool in offered(context)]
        known = ", ".join(text.nearest(name, names) or names)
        raise InvalidInput(f"there is no tool {text.quoted(text.storable(name))}. Try {known}.")
    is_unlisted = tool.toolset == "follow_up" and "notes" in context.toolsets
    if tool.toolset not in context.toolsets and not is_unlisted:
        raise InvalidInput(
            f"{name} belongs to the toolset {tool.toolset}, which is off here. "
            f"Add toolsets=default,{tool.toolset} to the server's URL."
        )
    return await tool.call(context, arguments)
