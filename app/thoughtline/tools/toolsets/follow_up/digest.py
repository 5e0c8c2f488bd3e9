"""`read_digest`: what the team worked out in a period."""

from typing import Annotated, TypedDict

from pydantic import Field

from thoughtline.core import dates, projects
from thoughtline.core.views import digest
from thoughtline.formats.writers import digest as writer
from thoughtline.models import iso, now
from thoughtline.tools.calling import fields
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, Arguments


class DigestArguments(Arguments):
    since: fields.Name = Field(digest.USUAL_AGE, description="Date or age")
    project: fields.Name | None = None
    until: Annotated[fields.Name | None, UNLISTED] = None
    timezone: fields.TimeZone = None
    limit: Annotated[int, UNLISTED] = Field(8, ge=1, le=100, description="Items in each section")


class DigestResult(TypedDict):
    since: str
    until: str
    digest: str


@tool(
    "What the team concluded, decided and left open lately.",
    title="Read the team's digest",
    effect=Effect.READS,
)
async def read_digest(context: Context, args: DigestArguments) -> Reply[DigestResult]:
    since, until, warnings = dates.span(args.since or digest.USUAL_AGE, args.until, args.timezone)
    period = digest.Period(since or now(), until or now())
    found = await digest.gather(
        context.db, context.caller, period, projects.scope(args.project), limit=args.limit
    )
    written = writer.document(found, context.public_url)
    data = DigestResult(since=iso(period.since), until=iso(period.until), digest=written)
    return Reply(data, prose=written, warnings=warnings)
