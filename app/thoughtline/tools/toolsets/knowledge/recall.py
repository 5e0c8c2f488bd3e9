"""`recall`, of the `knowledge` toolset."""

from typing import cast

from pydantic import Field

from thoughtline.core import failures, subjects
from thoughtline.core.retrieval import recall as recalling
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import JsonObject
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import CamelArguments
from thoughtline.tools.toolsets import related


class RecallArguments(CamelArguments):
    query: str = Field(min_length=1, max_length=MAX_STEP_CHARS, description="The problem")


class RecallResult(related.Fields, total=False):
    candidates: list[JsonObject]


@tool(
    "Ask whether the team has met a problem before. Returns the answers and dead ends of up to "
    "three sessions, and the next nearest as `candidates`: read any whose title fits. Give an "
    "error whole, or name a file. Stores nothing.",
    title="Recall earlier work",
    effect=Effect.READS,
)
async def recall(context: Context, args: RecallArguments) -> Reply[RecallResult]:
    found = await recalling.by_query(context.db, context.meaning, context.caller, args.query)
    project = context.caller.current_project
    data = cast(RecallResult, {"related": [], **related.fields(found, project)})
    if candidates := related.candidates(found, project):
        data["candidates"] = candidates
    has_subject = found or subjects.statement(failures.essence(args.query))
    vague = ["The query names no subject. Say what is wrong, or what is to be built."]
    return Reply(data, warnings=[] if has_subject else vague)
