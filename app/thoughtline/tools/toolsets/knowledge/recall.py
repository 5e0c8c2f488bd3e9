"""`recall`, of the `knowledge` toolset."""

from pydantic import Field

from thoughtline.core import subjects
from thoughtline.core.retrieval import recall as recalling
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import CamelArguments
from thoughtline.tools.toolsets import related


class RecallArguments(CamelArguments):
    query: str = Field(min_length=1, max_length=MAX_STEP_CHARS, description="The problem")


@tool(
    "Ask whether the team has met a problem before. Returns the answers and dead ends of up to "
    "three sessions. Stores nothing.",
    title="Recall earlier work",
    effect=Effect.READS,
)
async def recall(context: Context, args: RecallArguments) -> Reply[related.Fields]:
    found = await recalling.by_query(context.db, context.meaning, context.caller, args.query)
    data: related.Fields = {"related": [], **related.fields(found, context.caller.current_project)}
    vague = ["The query names no subject. Say what is wrong, or what is to be built."]
    return Reply(data, warnings=[] if subjects.statement(args.query) else vague)
