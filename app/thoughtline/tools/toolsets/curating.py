"""The `curating` toolset: repairs that a person asks for. It is off by default."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import Field

from thoughtline.core.upkeep import ages, moves, prune_selection, pruning, renaming
from thoughtline.models import iso, without_none
from thoughtline.tools.calling import fields
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, Arguments


class RenameArguments(Arguments):
    project: fields.Name
    to: fields.Name = Field(description="Its new name, or the project to merge it into")


class RenameResult(TypedDict):
    project: str
    merged: bool
    session_count: int
    entry_count: int
    message: str


@tool(
    "Rename a project, with its sessions and knowledge, when the user asks for that. If the new "
    "name is in use the two are merged, which cannot be undone.",
    title="Rename or merge a project",
    effect=Effect.DESTROYS,
)
async def rename_project(context: Context, args: RenameArguments) -> Reply[RenameResult]:
    async with context.db.heavy_call(context.caller.workspace_id):
        renamed = await renaming.rename(context.db, context.caller, args.project, args.to)
    return Reply(
        {
            "project": renamed.project,
            "merged": renamed.is_merge,
            "session_count": renamed.sessions,
            "entry_count": renamed.entries,
            "message": renamed.message,
        }
    )


class MoveArguments(Arguments):
    session_id: fields.SessionId = Field(description="Where the step is now")
    step_id: fields.StepReference = Field(description="Its id, or a label such as main:5")
    to_session_id: fields.SessionId


class MoveResult(TypedDict):
    step_id: str
    session_id: str
    label: str


@tool(
    "Move a thought or note that was filed in the wrong session to the end of the right one.",
    title="Move a step",
    effect=Effect.ADDS,
)
async def move_step(context: Context, args: MoveArguments) -> Reply[MoveResult]:
    step, warnings = await moves.move(
        context.db, context.caller, args.session_id, args.step_id, args.to_session_id
    )
    data = MoveResult(step_id=step.id, session_id=step.session_id, label=step.label)
    return Reply(data, warnings=warnings)


class PruneArguments(Arguments):
    older_than: str = Field(
        max_length=100, description="Time since the last step, such as 90d or 0s, or a date"
    )
    source: fields.Name | None = Field(
        None, description="Only what was imported from it, such as git:shop"
    )
    empty: bool = Field(False, description="Only sessions with no finding")
    force: bool = Field(False, description="Also those that a preview keeps as still in use")
    confirm: str | None = Field(
        None, max_length=100, description="From the last result, once the user has agreed"
    )
    dry_run: Annotated[bool, UNLISTED] = Field(False, description="Preview, even with confirm")
    limit: Annotated[int, UNLISTED] = Field(
        20, ge=1, le=10_000, description="The most sessions to list"
    )


class OldSession(TypedDict):
    session_id: str
    title: str
    author: str
    step_count: int
    updated_at: str
    kept_for: NotRequired[str | None]


class PruneResult(TypedDict):
    message: str
    deleted_count: int
    due_count: int
    kept_count: int
    sessions: list[OldSession]
    kept: list[OldSession]
    confirm: NotRequired[str]


@tool(
    "List the old sessions that a clear-out would delete. Called again with confirm, it deletes "
    "them for good, and returns a new confirm while some are left. It takes an admin, except "
    "for one's own imports from a source.",
    title="Prune old sessions",
    effect=Effect.DESTROYS,
)
async def prune_sessions(context: Context, args: PruneArguments) -> Reply[PruneResult]:
    before = ages.cutoff(args.older_than)
    criteria = prune_selection.Criteria(before, args.empty, args.force, args.source)
    if args.confirm and not args.dry_run:
        report = await pruning.prune(context.db, context.caller, criteria, args.confirm)
        listed = report.deleted
    else:
        report = await pruning.preview(context.db, context.caller, criteria)
        listed = report.due
    data = PruneResult(
        message=report.message,
        deleted_count=len(report.deleted),
        due_count=len(report.due),
        kept_count=len(report.kept),
        sessions=list(map(_old_session, listed[: args.limit])),
        kept=list(map(_old_session, report.kept[: args.limit])),
    )
    if report.due:
        data["confirm"] = report.confirmation
    return Reply(data)


def _old_session(old: prune_selection.Old) -> OldSession:
    shown = OldSession(
        session_id=old.id,
        title=old.title,
        author=old.author,
        step_count=old.step_count,
        updated_at=iso(old.updated_at),
        kept_for=old.kept_for,
    )
    return without_none(shown)
