"""The `notes` toolset: sessions with explicit ids, and typed steps in them."""

from typing import Annotated, Literal, NotRequired, TypedDict, cast

from pydantic import AfterValidator, Field

from thoughtline.core import findings, projects
from thoughtline.core.log import outcomes
from thoughtline.core.retrieval import listing
from thoughtline.core.writing import lifecycle, notes
from thoughtline.limits import MAX_SOURCES, MAX_TITLE_CHARS
from thoughtline.models import MAIN, Kind, NoteKind, SessionStatus, Source, iso, without_none
from thoughtline.tools.calling import budgets, fields, results
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, Arguments
from thoughtline.tools.toolsets import labels, related

LIST_CHARS = 12_000
LISTED_ANSWER_BYTES = 160
DELETION_SCOPE = "session_with_handoffs_exports_and_search_entries_but_not_backups"


def _at_most(chars: int) -> AfterValidator:
    def check(value: object) -> object:
        if len(results.compact(value)) > chars:
            raise ValueError(f"should be at most {chars:,} characters as JSON")
        return value

    return AfterValidator(check)


class CreateArguments(Arguments):
    title: str = Field(min_length=1, max_length=MAX_TITLE_CHARS, description="The problem")
    project: fields.Name | None = None
    private: bool = Field(False, description="Hide it from teammates")
    request_id: fields.RequestId | None = None
    mode: Annotated[Literal["freeform"], UNLISTED] = "freeform"


class CreateResult(lifecycle.Receipt, related.Fields, total=False):
    storage: str
    retention: str
    deletion_scope: str


@tool(
    "Start a shared record of an investigation, to fill with add_step. The reply lists related "
    "earlier sessions, if there are any.",
    title="Start a session",
    effect=Effect.ADDS,
)
async def create_session(context: Context, args: CreateArguments) -> Reply[CreateResult]:
    receipt, to_recall = await lifecycle.create(
        context.db,
        context.caller,
        args.title,
        project=projects.scope(args.project, context.caller.current_project),
        private=args.sent("private"),
        request_id=args.request_id,
    )
    data: CreateResult = {
        **receipt,
        "storage": context.db.storage,
        "retention": "until_explicit_deletion",
        "deletion_scope": DELETION_SCOPE,
        **await related.told(context, to_recall, snake_case=True),
    }
    warnings = data.pop("warnings", [])
    return Reply(without_none(data), warnings=warnings)


class SourceArguments(Arguments):
    uri: str = Field(min_length=1, max_length=2_000)
    locator: str = Field("", max_length=500)
    excerpt: str = Field("", max_length=2_000)
    provenance: Annotated[Literal["caller_supplied_unverified"], UNLISTED] = (
        "caller_supplied_unverified"
    )


class AddArguments(Arguments):
    session_id: fields.SessionId
    content: fields.StepText
    kind: NoteKind = "note"
    branch_id: fields.BranchName = Field(MAIN, description="Default: main")
    branch_from_step_id: fields.StepReference | None = Field(
        None, description="Starts a new branch_id"
    )
    parent_step_id: fields.StepReference | None = Field(None, description="What it derives from")
    supersedes_step_id: fields.StepReference | None = Field(None, description="What it corrects")
    resolves_step_id: fields.StepReference | None = Field(
        None, description="Next action or risk it closes"
    )
    assignee: fields.Name | None = Field(None, description="Of a next_action")
    sources: Annotated[list[SourceArguments], _at_most(30_000)] = Field([], max_length=MAX_SOURCES)
    request_id: fields.RequestId | None = Field(None, description="Unique; makes a retry safe")


class AddResult(notes.Receipt, related.Fields):
    pass


@tool(
    "Append a typed note to a session: what you saw, assumed, decided or must do next. Nothing is "
    "overwritten; correct a step by superseding it. A step id may also be a label such as main:5.",
    title="Add a note",
    effect=Effect.ADDS,
)
async def add_step(context: Context, args: AddArguments) -> Reply[AddResult]:
    note = notes.Note(
        content=args.content,
        kind=Kind(args.kind) if args.sent("kind") else None,
        branch=args.sent("branch_id"),
        parent=args.parent_step_id,
        supersedes=args.supersedes_step_id,
        resolves=args.resolves_step_id,
        branch_from=args.branch_from_step_id,
        sources=[cast(Source, source.model_dump()) for source in args.sources] or None,
    )
    receipt, to_recall = await notes.add(
        context.db, context.caller, args.session_id, note, args.request_id, assignee=args.assignee
    )
    data = cast(AddResult, {**receipt, **await related.told(context, to_recall, snake_case=True)})
    return Reply(data, warnings=data.pop("warnings", []))


class ListArguments(Arguments):
    search: fields.Name = Field("", description="Words of the title, in any order")
    status: SessionStatus | None = None
    author: fields.Name | None = None
    project: fields.Name | None = None
    source: fields.Name | None = Field(None, description="* for imported history")
    cursor: fields.Cursor | None = None
    limit: int = Field(20, ge=1, le=100)


class ListedSession(labels.Fields, labels.Answer):
    id: str
    title: str
    status: str
    version: int
    created_at: str
    updated_at: str
    author: str
    project: NotRequired[str | None]
    concluded: NotRequired[bool | None]


class ListResult(TypedDict):
    sessions: list[ListedSession]
    limit: int
    max_chars: int
    truncated: bool
    cursor: NotRequired[str | None]


@tool(
    "List the team's sessions, latest activity first.", title="List sessions", effect=Effect.READS
)
async def list_sessions(context: Context, args: ListArguments) -> Reply[ListResult]:
    wanted = listing.Filter(
        words=args.search,
        status=args.status,
        author=args.author,
        source=args.source,
        project=projects.scope(args.project),
    )
    page = await listing.page(
        context.db, context.caller, wanted, cursor=args.cursor, limit=args.limit
    )
    listed = [item.session for item in page.items]
    found = await findings.of_sessions(context.db, context.caller, listed)
    shown = budgets.fitting(map(_listed, found.values()), LIST_CHARS - 200)
    has_more = page.has_more or len(shown) < len(page.items)
    return Reply(
        {
            "sessions": shown,
            "cursor": page.items[len(shown) - 1].cursor if has_more else None,
            "limit": args.limit,
            "max_chars": LIST_CHARS,
            "truncated": has_more,
        }
    )


def _listed(finding: findings.Finding) -> ListedSession:
    session = finding.session
    listed: ListedSession = {
        "id": session.id,
        "title": session.title,
        "status": session.status,
        "version": session.version,
        "created_at": iso(session.created_at),
        "updated_at": iso(session.updated_at),
        "author": session.author,
        "project": session.project,
        "concluded": finding.is_concluded or None,
        **labels.answer(finding, LISTED_ANSWER_BYTES),
        **labels.fields(session),
    }
    return without_none(listed)


class FinalizeArguments(Arguments):
    session_id: fields.SessionId
    completion: Annotated[outcomes.Completion, _at_most(outcomes.MAX_JSON_CHARS)]
    expected_version: fields.Version = Field(description="From read_session or add_step")
    request_id: fields.RequestId | None = None


@tool(
    "Close a session with its outcome. Teammates who meet the same problem are shown it.",
    title="Finalize a session",
    effect=Effect.ADDS,
    idempotent=True,
)
async def finalize_session(context: Context, args: FinalizeArguments) -> Reply[lifecycle.Receipt]:
    receipt = await lifecycle.finalize(
        context.db,
        context.caller,
        args.session_id,
        args.completion,
        expected_version=args.expected_version,
        request_id=args.request_id,
    )
    return Reply(receipt, warnings=receipt.pop("warnings", []))


class ReopenArguments(Arguments):
    session_id: fields.SessionId
    reason: str = Field("", max_length=outcomes.MAX_STATEMENT_CHARS)
    expected_version: Annotated[fields.ExpectedVersion | None, UNLISTED] = None
    request_id: Annotated[fields.RequestId | None, UNLISTED] = None


@tool(
    "Make a finalized session writable again. read_session with kind outcome shows old outcomes.",
    title="Reopen a session",
    effect=Effect.ADDS,
    idempotent=True,
)
async def reopen_session(context: Context, args: ReopenArguments) -> Reply[lifecycle.Receipt]:
    receipt = await lifecycle.reopen(
        context.db,
        context.caller,
        args.session_id,
        reason=args.reason,
        expected_version=args.expected_version,
        request_id=args.request_id,
    )
    return Reply(receipt, warnings=receipt.pop("warnings", []))


class DeleteArguments(Arguments):
    session_id: fields.SessionId
    expected_version: fields.Version
    request_id: fields.RequestId | None = None


class DeleteResult(lifecycle.Deletion):
    scope: str


@tool(
    "Permanently delete a session with its handoffs and exports, when the user asks for that. "
    "Only its creator or an admin can.",
    title="Delete a session",
    effect=Effect.DESTROYS,
    idempotent=True,
)
async def delete_session(context: Context, args: DeleteArguments) -> Reply[DeleteResult]:
    async with context.db.heavy_call(context.caller.workspace_id):
        receipt = await lifecycle.delete(
            context.db,
            context.caller,
            args.session_id,
            expected_version=args.expected_version,
            request_id=args.request_id,
        )
    return Reply({**receipt, "scope": DELETION_SCOPE})
