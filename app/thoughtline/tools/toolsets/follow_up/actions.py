"""The tools that list and take next actions. `add_step` makes and resolves them."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import Field

from thoughtline.core import projects, text
from thoughtline.core.views import open_actions
from thoughtline.core.writing import assignment
from thoughtline.models import iso, without_none
from thoughtline.tools.calling import budgets, fields
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, Arguments

LIST_CHARS = 12_000
CONTENT_CHARS = 500
TITLE_BYTES = 120


class ListArguments(Arguments):
    assignee: fields.Name | None = Field(None, description="A member, or me")
    project: fields.Name | None = None
    cursor: fields.Cursor | None = None
    unassigned: Annotated[bool, UNLISTED] = Field(False, description="Only those that nobody has")
    session_id: Annotated[fields.SessionId | None, UNLISTED] = None
    action_id: Annotated[fields.StepReference | None, UNLISTED] = None
    limit: Annotated[int, UNLISTED] = Field(20, ge=1, le=100)


class ListedAction(TypedDict):
    id: str
    content: str
    assignee: NotRequired[str | None]
    author: str
    created_at: str
    session_id: str
    title: str
    project: NotRequired[str | None]


class ListResult(TypedDict):
    actions: list[ListedAction]
    cursor: NotRequired[str | None]


@tool(
    "List open next actions. add_step resolves one.",
    title="List open next actions",
    effect=Effect.READS,
)
async def list_actions(context: Context, args: ListArguments) -> Reply[ListResult]:
    wanted = open_actions.Filter(
        project=projects.scope(args.project),
        session_id=args.session_id,
        action_id=args.action_id,
        assignee=args.assignee,
        unassigned=args.unassigned,
    )
    page = await open_actions.page(
        context.db, context.caller, wanted, cursor=args.cursor, limit=args.limit
    )
    shown = budgets.fitting(map(_listed, page.items), LIST_CHARS)
    has_more = page.has_more or len(shown) < len(page.items)
    cursor = page.items[len(shown) - 1].cursor if has_more else None
    return Reply({"actions": shown, "cursor": cursor})


def _listed(action: open_actions.Action) -> ListedAction:
    session, step = action
    listed: ListedAction = {
        "id": step.id,
        "content": text.line(step.content, CONTENT_CHARS),
        "assignee": step.assignee,
        "author": step.author,
        "created_at": iso(step.created_at),
        "session_id": session.id,
        "title": text.line_of_bytes(session.title, TITLE_BYTES),
        "project": session.project,
    }
    return without_none(listed)


class TakeArguments(Arguments):
    action_id: fields.StepReference
    release: bool = False


class TakeResult(TypedDict):
    action_id: str
    session_id: str
    assignee: NotRequired[str | None]


@tool(
    "Claim a next action before you work on it, or release it.",
    title="Take a next action",
    effect=Effect.ADDS,
    idempotent=True,
)
async def take_action(context: Context, args: TakeArguments) -> Reply[TakeResult]:
    change = assignment.release if args.release else assignment.take
    step = await change(context.db, context.caller, args.action_id)
    return Reply({"action_id": step.id, "session_id": step.session_id, "assignee": step.assignee})
