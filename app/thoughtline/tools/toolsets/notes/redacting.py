"""Taking a text out of what is stored: one's own step, or for an admin, the whole workspace."""

import dataclasses
from typing import Annotated, TypedDict

from pydantic import Field

from thoughtline.core.log import labels
from thoughtline.core.upkeep import own_step, redaction
from thoughtline.errors import InvalidInput
from thoughtline.models import JsonObject, without_empty
from thoughtline.tools.calling import fields
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import SHOWN_REQUIRED, UNLISTED, Arguments

MAX_PLACES = 10_000


class RedactArguments(Arguments):
    step_id: Annotated[fields.StepReference | None, SHOWN_REQUIRED] = None
    session_id: fields.SessionId | None = None
    text: str | None = Field(None, description="Default: all of it")
    everywhere: Annotated[bool, UNLISTED] = Field(
        False, description="For an admin, in place of step_id: take text out of the whole workspace"
    )
    scan: Annotated[bool, UNLISTED] = Field(
        False, description="For an admin, alone: list where credentials are, and change nothing"
    )
    dry_run: Annotated[bool, UNLISTED] = Field(False, description="List where, and change nothing")
    limit: Annotated[int, UNLISTED] = Field(
        20, ge=1, le=MAX_PLACES, description="The most places to list"
    )


class RedactResult(TypedDict):
    message: str
    changed: bool
    count: int
    places: list[JsonObject]


@tool(
    "Erase a secret or other text from a step of yours, for good.",
    title="Redact text",
    effect=Effect.DESTROYS,
    verbatim=("text",),
)
async def redact(context: Context, args: RedactArguments) -> Reply[RedactResult]:
    report = await _report(context, args)
    changed = not (args.scan or args.dry_run)
    message = f"{'Redacted from' if changed else 'Found in'} {report.summary}."
    listed = [
        without_empty(dataclasses.asdict(place) | {"found": list(place.found)})
        for place in report.places[: args.limit]
    ]
    data = RedactResult(
        message=message if report.places else "Found in nothing that you can see.",
        changed=changed,
        count=len(report.places),
        places=listed,
    )
    return Reply(data, warnings=report.warnings)


async def _report(context: Context, args: RedactArguments) -> redaction.Report:
    db, caller = context.db, context.caller
    match args:
        case RedactArguments(step_id=str(reference), everywhere=False, scan=False):
            # Redaction cannot be undone, so a label that leaves a doubt is refused.
            step = await labels.find_step(db, caller, reference, args.session_id, "step_id", None)
            return await own_step.redact(db, caller, step, args.text, dry_run=args.dry_run)
        case RedactArguments(
            step_id=None, session_id=None, text=str(text), everywhere=True, scan=False
        ):
            return await redaction.everywhere(db, caller, text, dry_run=args.dry_run)
        case RedactArguments(step_id=None, session_id=None, text=None, scan=True):
            return await redaction.find_credentials(db, caller)
    raise InvalidInput(
        "send the step_id of one step, such as main:5. An admin can instead send text with "
        "everywhere: true, or scan: true alone.",
        fields="step_id",
    )
