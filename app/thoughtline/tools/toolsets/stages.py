"""The tools of mcp-sequential-thinking that file thoughts under five stages."""

import asyncio
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field

from thoughtline.core import text
from thoughtline.core.views import stage_analysis, stage_summary
from thoughtline.core.writing import legacy, stages
from thoughtline.errors import InvalidInput
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import JsonObject, Step, iso
from thoughtline.tools.calling.legacy_id import NOTICE
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import Arguments
from thoughtline.tools.toolsets import related

_Number = Annotated[int, Field(ge=1, le=10**9)]
_Tags = Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=20)]
_Statements = Annotated[list[Annotated[str, Field(max_length=1_000)]], Field(max_length=20)]


class StagedArguments(Arguments):
    thought: str = Field(max_length=MAX_STEP_CHARS)
    total_thoughts: _Number = Field(description="How many you expect")
    next_thought_needed: bool
    stage: Literal["Problem Definition", "Research", "Analysis", "Synthesis", "Conclusion"]
    thought_number: _Number | None = Field(None, description="Leave out for the next one")
    tags: _Tags = Field(default_factory=list)
    axioms_used: _Statements = Field(default_factory=list)
    assumptions_challenged: _Statements = Field(default_factory=list)
    is_revision: bool | None = None
    revises_thought_number: _Number | None = None
    branch_from_thought: _Number | None = Field(None, description="A thought of the main line")
    branch_id: str | None = Field(
        None, pattern=r"^[A-Za-z0-9_-]{1,64}$", description="Send with branch_from_thought"
    )


class StagedResult(related.Fields):
    current_thought: JsonObject
    analysis: JsonObject
    context: JsonObject
    warnings: list[str]
    deprecation_notice: NotRequired[str]


@tool(
    "Record a thought under one of five stages, in your own session `legacy`. Returns similar "
    "earlier thoughts and your progress.",
    title="Record a staged thought",
    effect=Effect.ADDS,
)
async def process_thought(context: Context, args: StagedArguments) -> Reply[StagedResult]:
    async with context.db.heavy_call(context.caller.workspace_id):
        history, warnings, to_recall = await stages.record(
            context.db, context.caller, _staged(args)
        )
        step = history[-1]
        analysis = await asyncio.to_thread(stage_analysis.of_thought, step, history)
    data: StagedResult = {
        "deprecation_notice": NOTICE,
        "current_thought": _current(step),
        "analysis": analysis,
        "context": {"thought_history_length": len(history), "current_stage": args.stage},
        "warnings": [],
        **await related.told(context, to_recall, snake_case=True),
    }
    return Reply(data, warnings=[*stage_analysis.transitions([step], history), *warnings])


def _staged(args: StagedArguments) -> stages.StagedThought:
    revises = None if args.is_revision is False else args.revises_thought_number
    if not args.thought.strip():
        raise InvalidInput("thought is blank.", fields="thought")
    if args.is_revision and revises is None:
        raise InvalidInput(
            "is_revision needs the number to revise.", fields="revises_thought_number"
        )
    if revises and args.branch_from_thought:
        raise InvalidInput("a thought revises or branches, not both.", fields="branch_from_thought")
    if args.branch_id and not args.branch_from_thought:
        raise InvalidInput("branch_id needs the branch's fork point.", fields="branch_from_thought")
    return stages.StagedThought(
        text=args.thought,
        number=args.thought_number,
        total=args.total_thoughts,
        more=args.next_thought_needed,
        revises=revises,
        branch_from=args.branch_from_thought,
        branch_id=args.branch_id,
        details={
            "stage": args.stage,
            "tags": args.tags,
            "axioms_used": args.axioms_used,
            "assumptions_challenged": args.assumptions_challenged,
        },
    )


def _current(step: Step) -> JsonObject:
    return {
        "step_id": step.id,
        "session_id": legacy.ID,
        "stored_session_id": step.session_id,
        "thought_number": step.number,
        "total_thoughts": step.details["total"],
        "next_thought_needed": step.details["next"],
        "stage": step.details["stage"],
        "tags": step.details.get("tags", []),
        "timestamp": iso(step.created_at),
    }


class SummaryArguments(Arguments):
    max_chars: int = Field(12_000, ge=1_000, le=50_000)


class SummaryResult(stage_summary.Summary):
    has_thoughts: bool
    total_recorded: int
    deprecation_notice: NotRequired[str]
    max_chars: NotRequired[int]
    full_history_tool: NotRequired[str]
    session_id: NotRequired[str]
    message: NotRequired[str | None]


@tool(
    "Sum up your staged thoughts: excerpts by stage, branches, revisions and tags.",
    title="Sum up staged thoughts",
    effect=Effect.READS,
)
async def generate_summary(context: Context, args: SummaryArguments) -> Reply[SummaryResult]:
    async with context.db.heavy_call(context.caller.workspace_id):
        history = await stages.history(context.db, context.caller)
        return Reply(await asyncio.to_thread(_summary, history, args.max_chars))


def _summary(history: list[Step], max_chars: int) -> SummaryResult:
    data: SummaryResult = {
        "deprecation_notice": NOTICE,
        "total_recorded": len(history),
        "truncated": False,
        "max_chars": max_chars,
        "full_history_tool": "read_session",
        "session_id": legacy.ID,
        "has_thoughts": bool(history),
        "message": None if history else "There are no staged thoughts yet.",
        "content": None,
        "structure": None,
    }
    if history:
        data["content"], data["structure"] = stage_summary.of_history(history)
        stage_summary.shorten(data, max_chars)
    return data


class ClearResult(TypedDict):
    status: str
    message: str
    cleared_count: int
    deprecation_notice: NotRequired[str]
    previous_session_id: NotRequired[str | None]


@tool(
    "Start a fresh history of staged thoughts. The old one stays, as an ordinary session.",
    title="Start a fresh staged history",
    effect=Effect.ADDS,
    idempotent=True,
)
async def clear_history(context: Context, args: Arguments) -> Reply[ClearResult]:
    left = await legacy.start_afresh(context.db, context.caller)
    count = left.step_count if left else 0
    kept = f" Session {left.id} keeps the {text.counted(count, 'earlier step')}." if left else ""
    data: ClearResult = {
        "deprecation_notice": NOTICE,
        "status": "success",
        "message": f"Your history is empty now.{kept}",
        "cleared_count": count,
        "previous_session_id": left.id if left else None,
    }
    return Reply(data)
