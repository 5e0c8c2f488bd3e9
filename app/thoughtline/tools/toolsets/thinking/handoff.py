"""The tools that hand a session off and resume one."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field

from thoughtline.core import links, text
from thoughtline.core.views import answers, handoffs, resuming, summaries
from thoughtline.formats import media_types
from thoughtline.formats.writers import briefing
from thoughtline.models import MAIN, Position, Role, Session, without_none
from thoughtline.tools.calling import results
from thoughtline.tools.calling.fields import SessionId
from thoughtline.tools.calling.registry import Context, Effect, Link, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, CamelArguments
from thoughtline.tools.toolsets.thinking import footer

SUMMARY_HEADING = "SEQUENTIAL ANALYSIS:"
NOT_MOVED = "You have not moved. Go on in your own session, with its sessionId."
SMALLEST_BRIEF_BYTES = 1_500
SMALLEST_LINE_BYTES = 60


class HandoffArguments(CamelArguments):
    note: str = Field("", max_length=10_000, description="What the next reader should know")
    format: Literal["document", "summary"] = "document"
    session_id: SessionId | None = None


class _Counts(TypedDict, total=False):
    stepCount: int
    thoughtCount: int
    mainCount: int
    branchCount: int


class HandoffResult(TypedDict):
    sessionId: str


class _Snapshot(HandoffResult, _Counts):
    filename: str
    uri: str
    url: NotRequired[str | None]
    version: int
    continueFrom: str
    message: str


class _Summary(HandoffResult, total=False):
    summary: str
    extracted: bool
    basis: str
    source: str
    mark: str


@tool(
    "Save a named snapshot of the session for a teammate or a later chat. With format summary it "
    "saves nothing and returns 2-4 sentences for a report.",
    title="Hand off a session",
    effect=Effect.ADDS,
)
async def sequentialthinking_handoff(
    context: Context, args: HandoffArguments
) -> Reply[HandoffResult]:
    if args.format == "summary":
        return await _summary(context, args)
    handoff, session, warnings = await handoffs.create(
        context.db, context.caller, args.session_id, note=args.note
    )
    uri = links.handoff_uri(handoff.name)
    who = "The session is private, so only you" if session.private_to else "Anyone in the workspace"
    data: _Snapshot = {
        "filename": handoff.name,
        "uri": uri,
        "url": context.url(links.handoff_path(handoff.name)),
        "sessionId": session.id,
        "version": handoff.version,
        **_counts(session),
        "continueFrom": str(handoff.position),
        "message": f"{who} can continue from {footer.label(handoff.position)} by "
        "calling sequentialthinking_resume with this filename.",
    }
    data = without_none(data)
    lines = [
        f"Handoff generated: {handoff.name}",
        *([f"Page: {data['url']}"] if "url" in data else []),
        f"Resource: {uri}",
        f"Session {session.id} at version {handoff.version}: {_counted(session)}.",
        data["message"],
    ]
    link = Link(uri, handoff.name, media_types.MARKDOWN, "The whole session as it stands now")
    return Reply(data, prose="\n".join(lines), links=[link], warnings=warnings)


async def _summary(context: Context, args: HandoffArguments) -> Reply[_Summary]:
    summary = await summaries.of_session(context.db, context.caller, args.session_id)
    written = f"{SUMMARY_HEADING}\n{' '.join(summary.sentences)}"
    finding, session = summary.finding, summary.finding.session
    data = _Summary(sessionId=session.id, summary=written, extracted=summary.extracted)
    facts = [f"sessionId: {session.id}"]
    if finding.answer:
        data["basis"] = finding.basis
        facts.append(answers.basis(finding))
    if session.source:
        data["source"] = text.line(str(session.source), 200)
        facts.append(f"Imported from {data['source']}")
    if session.mark:
        data["mark"] = session.mark.kind
    unsaved = ["A summary saves nothing, so the note was not kept."] if args.note else []
    ending = "\n".join(["---", *facts, "---"])
    return Reply(data, prose=written, footer=ending, warnings=summary.warnings + unsaved)


class ResumeArguments(CamelArguments):
    filename: str | None = Field(None, max_length=2_000, description="A handoff's name")
    session_id: SessionId | None = None
    query: str | None = Field(None, max_length=10_000, description="Words about the problem")
    read_only: bool = Field(False, description="Just read it, and stay in your own session")
    max_bytes: Annotated[int, UNLISTED] = Field(
        6_000, ge=3_000, le=50_000, description="The most that the reply may take"
    )


class ResumeResult(footer.Fields, _Counts):
    title: str
    status: str
    version: int
    brief: str
    concluded: NotRequired[bool | None]
    basis: NotRequired[str | None]
    readOnly: NotRequired[bool | None]
    message: NotRequired[str | None]
    author: NotRequired[str]
    handoff: NotRequired[str | None]
    url: NotRequired[str | None]


@tool(
    "Pick up your own or a teammate's session. Returns a brief and where to continue. Give one "
    "argument, or none for your latest.",
    title="Resume a session",
    # Resuming stores only the caller's own position, so a reader may call it too.
    effect=Effect.ADDS,
    idempotent=True,
    role=Role.READER,
)
async def sequentialthinking_resume(context: Context, args: ResumeArguments) -> Reply[ResumeResult]:
    brief, position = await resuming.resume(
        context.db,
        context.meaning,
        context.caller,
        resuming.Wanted(args.filename, args.session_id, args.query),
        latest=args.max_bytes // SMALLEST_LINE_BYTES,
        read_only=args.read_only,
    )
    session = brief.session
    data: ResumeResult = {
        **footer.fields(session, position),
        "title": text.line_of_bytes(session.title, 200),
        "author": session.author,
        "status": session.status,
        "concluded": brief.finding.is_concluded or None,
        "basis": brief.finding.basis if brief.finding.answer else None,
        "readOnly": args.read_only or None,
        "message": NOT_MOVED if args.read_only else None,
        "version": session.version,
        **_counts(session),
        "handoff": brief.handoff.name if brief.handoff else None,
        "url": context.url(links.session_path(session.id)),
        "brief": "",
    }
    data = without_none(data)
    heading = _heading(data, session, position)
    ending = f"---\n{NOT_MOVED}\n---" if args.read_only else footer.write(session, position)
    around = max(len(results.compact(data).encode()), len(f"{heading}{ending}".encode())) + 20
    data["brief"] = briefing.write(brief, max(args.max_bytes - around, SMALLEST_BRIEF_BYTES))
    return Reply(data, prose=f"{heading}\n{data['brief']}", footer=ending)


def _heading(data: ResumeResult, session: Session, position: Position) -> str:
    last = footer.label(Position(position.branch, position.number - 1))
    source = f" from {data['handoff']}" if "handoff" in data else ""
    author = text.quoted(session.author, 40)
    verb = "Read" if "readOnly" in data else "Resumed"
    is_concluded = "concluded" in data and session.status == "active"
    status = "active, concluded" if is_concluded else session.status
    lines = [
        f"{verb} sessionId {session.id}{source}, at {last}.",
        f"Started by {author}; {status}, version {session.version}; {_counted(session)}.",
        *([f"Page: {data['url']}"] if "url" in data else []),
    ]
    return "\n".join(lines)


def _counts(session: Session) -> _Counts:
    return {
        "stepCount": session.step_count,
        "thoughtCount": session.thought_count,
        "mainCount": session.branches[MAIN].length,
        "branchCount": len(session.side_branches),
    }


def _counted(session: Session) -> str:
    return (
        f"{text.counted(session.step_count, 'step')} "
        f"({text.counted(session.thought_count, 'thought')}), "
        f"{session.branches[MAIN].length:,} on main, "
        f"{text.counted(len(session.side_branches), 'branch', 'branches')}"
    )
