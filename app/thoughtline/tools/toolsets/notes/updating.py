"""`update_session`: a session's title, project, privacy and mark."""

from typing import NotRequired

from pydantic import Field

from thoughtline.core.upkeep import updates
from thoughtline.limits import MAX_REASON_CHARS, MAX_TITLE_CHARS
from thoughtline.models import MarkChoice, without_none
from thoughtline.tools.calling import fields
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import Arguments
from thoughtline.tools.toolsets import labels


class UpdateArguments(Arguments):
    session_id: fields.SessionId
    title: str | None = Field(None, max_length=MAX_TITLE_CHARS)
    project: fields.Name | None = None
    private: bool | None = None
    mark: MarkChoice | None = None
    reason: str = Field("", max_length=MAX_REASON_CHARS)
    duplicate_of: fields.SessionId | None = None


class UpdateResult(labels.Fields):
    session_id: str
    title: str
    status: str
    version: int
    changed: bool
    project: NotRequired[str | None]


@tool(
    "Rename, refile, hide or share a session. After using its finding, mark whether it held.",
    title="Update a session",
    effect=Effect.ADDS,
    idempotent=True,
)
async def update_session(context: Context, args: UpdateArguments) -> Reply[UpdateResult]:
    update = updates.Update(**args.model_dump(exclude={"session_id"}))
    async with context.db.heavy_call(context.caller.workspace_id):
        session, changed, warnings = await updates.apply(
            context.db, context.caller, args.session_id, update
        )
    data: UpdateResult = {
        "session_id": session.id,
        "title": session.title,
        "status": session.status,
        "version": session.version,
        "changed": changed,
        "private": False,
        "project": session.project,
        **labels.fields(session, None),
    }
    return Reply(without_none(data), warnings=warnings)
