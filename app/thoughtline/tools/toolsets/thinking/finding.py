"""The tool that records how a piece of work turned out."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import BeforeValidator, Field

from thoughtline import limits
from thoughtline.core import findings, text
from thoughtline.core.upkeep import updates
from thoughtline.core.writing import recording
from thoughtline.errors import UnknownSession
from thoughtline.models import Session, without_none
from thoughtline.tools.calling.fields import SessionId
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, CamelArguments

_Text = Annotated[str, Field(max_length=limits.MAX_FINDING_CHARS)]
_Point = Annotated[str, Field(max_length=limits.MAX_REASON_CHARS)]


class FindingArguments(CamelArguments):
    problem: _Text = Field(description="The symptom, with the exact error")
    answer: _Text = Field(description="The cause and the fix")
    # A bare true or false does not say how.
    checked: Annotated[_Text, BeforeValidator(lambda v: "" if isinstance(v, bool) else v)] = Field(
        "", description="How you saw it hold; omit if untested"
    )
    ruled_out: list[_Point] = Field([], max_length=limits.MAX_FINDING_POINTS)
    files: list[_Point] = Field(
        [], max_length=limits.MAX_FINDING_POINTS, description="Paths from the repository's root"
    )
    replaces: SessionId | None = Field(None, description="Id of a session that this corrects")
    session_id: SessionId | None = None
    private: Annotated[bool | None, UNLISTED] = Field(
        None, description="True keeps it from teammates"
    )


class FindingResult(TypedDict):
    sessionId: str
    stepId: str
    title: str
    basis: str
    replaced: NotRequired[str | None]
    private: NotRequired[bool | None]


@tool(
    "Record how a piece of work turned out, once you have tried it and before you answer the "
    "user. Teammates with the same problem are told this, so make it stand alone. "
    "Skip trivial work.",
    title="Record a finding",
    effect=Effect.ADDS,
    idempotent=True,
    meta={"anthropic/alwaysLoad": True},
)
async def record_finding(context: Context, args: FindingArguments) -> Reply[FindingResult]:
    report = recording.Report(
        problem=args.problem,
        answer=args.answer,
        checked=args.checked,
        ruled_out=args.ruled_out,
        files=args.files,
    )
    session, step, warnings = await recording.record(
        context.db,
        context.meaning,
        context.caller,
        report,
        session_id=args.session_id,
        replaces=args.replaces,
        private=args.private,
    )
    replaced = None
    if args.replaces and args.replaces != session.id:
        replaced = await _replace(context, args.replaces, session, warnings)
    data: FindingResult = {
        "sessionId": session.id,
        "stepId": step.id,
        "title": text.line_of_bytes(session.title, 120),
        "basis": findings.basis_of(step),
        "replaced": replaced,
        "private": bool(session.private_to) or None,
    }
    return Reply(without_none(data), warnings=warnings)


async def _replace(context: Context, old_id: str, new: Session, warnings: list[str]) -> str | None:
    """The finding is stored by now, so a wrong id must not look like a failure."""
    marking = updates.Update(mark="outdated", replaced_by=new.id)
    try:
        warnings += (await updates.apply(context.db, context.caller, old_id, marking)).warnings
    except UnknownSession:
        warnings.append(f"There is no session {text.quoted(old_id)}, so none was marked outdated.")
        return None
    return old_id
