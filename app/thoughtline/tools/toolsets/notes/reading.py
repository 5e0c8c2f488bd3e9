"""`read_session`: a bounded page of a session, by urgency or in order of writing."""

import bisect
import dataclasses
import functools
from collections.abc import Callable
from typing import Annotated, Literal, NotRequired, cast

from pydantic import Field

from thoughtline.core import findings, subjects
from thoughtline.core.log import branches, reading, sessions
from thoughtline.core.writing import legacy
from thoughtline.errors import InvalidInput, ResponseLimit
from thoughtline.formats import exporting, media_types
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import JsonObject, Kind, NoteKind, Session
from thoughtline.tools.calling import budgets
from thoughtline.tools.calling.fields import BranchName, SessionId, StepReference, Version
from thoughtline.tools.calling.registry import Context, Effect, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, Arguments
from thoughtline.tools.toolsets import labels
from thoughtline.tools.toolsets.notes import step_views

RESUME_CONTENT_CHARS = 500
RESUME_LIST_ITEMS = 3
RESUME_ANSWER_BYTES = 500
# An answer, and each other part of a finding, may take one of these.
PARTS_OF_A_PAGE = 20
# Room reserved for the cursor, which is filled in last.
CURSOR_CHARS = 20

StepKind = Literal[NoteKind, "thought", "finding", "merge", "abandon", "outcome"]
_View = Callable[[reading.Excerpt], JsonObject]


class ReadArguments(Arguments):
    session_id: SessionId
    view: Literal["resume", "steps"] | None = None
    cursor: Version = 0
    limit: int = Field(20, ge=1, le=100)
    max_chars: int = Field(12_000, ge=1_000, le=50_000)
    kind: StepKind | None = None
    branch_id: BranchName | None = None
    after_version: Version = 0
    step_id: StepReference | None = None
    content_offset: int | None = Field(
        None, ge=0, le=2**30, description="With step_id: read a long step in chunks"
    )
    active_only: bool = Field(False, description="Leave out superseded steps")
    content_chars: Annotated[int, UNLISTED] = Field(4_000, ge=1, le=MAX_STEP_CHARS)
    include_completion: Annotated[bool | None, UNLISTED] = None
    format: Annotated[media_types.Format | None, UNLISTED] = Field(
        None, description="In place of a page: the whole session as `content`, whatever its size"
    )


class ReadResult(labels.Fields, labels.Answer):
    session_id: str
    status: str
    version: int
    view: str
    steps: list[JsonObject]
    completion_available: bool
    truncated: bool
    max_chars: int
    limit: int
    author: NotRequired[str]
    project: NotRequired[str]
    completion: NotRequired[JsonObject | None]
    cursor: NotRequired[int | None]
    goal: NotRequired[str]
    concluded: NotRequired[bool]
    order: NotRequired[str]
    full_history: NotRequired[JsonObject]
    title: NotRequired[str]
    sequence_scope: NotRequired[str]
    branches: NotRequired[list[JsonObject]]
    branch_count: NotRequired[int]
    content: NotRequired[str]
    warnings: NotRequired[list[str]]


@tool(
    "Read a session, a page at a time: pass the reply's cursor for more. View resume lists current "
    "steps, decisions first, shortened. View steps gives full text in order, and takes filters.",
    title="Read a session",
    effect=Effect.READS,
)
async def read_session(context: Context, args: ReadArguments) -> Reply[ReadResult]:
    if args.format:
        return await _document(context, args, args.format)
    if args.content_offset and not args.step_id:
        raise InvalidInput("content_offset needs a step_id.", fields="content_offset, step_id")
    is_filtered = args.kind or args.step_id or args.branch_id or args.after_version
    if args.view == "resume" and is_filtered:
        raise InvalidInput('view "resume" takes no filter. Use view "steps".", fields="view')
    read = _steps if args.view == "steps" or is_filtered else _resume
    data = await read(context, args)
    return Reply(data, warnings=data.pop("warnings", []))


async def _document(
    context: Context, args: ReadArguments, format: media_types.Format
) -> Reply[ReadResult]:
    """Serves `thoughtline export`. It stores nothing, so the reader role is enough."""
    session, content = await exporting.render(
        context.db, context.caller, args.session_id, format, is_kept=False
    )
    data = _envelope(args, session, "document") | {"content": content}
    return Reply(data, prose=content)


async def _resume(context: Context, args: ReadArguments) -> ReadResult:
    page = _empty_legacy_page(context, args) or await reading.by_urgency(
        context.db,
        context.caller,
        args.session_id,
        cursor=args.cursor,
        limit=args.limit,
        chars=RESUME_CONTENT_CHARS,
    )
    data = await _opening(context, args, page.session, "resume", with_answer=True) | {
        "goal": page.session.title,
        "order": "decisions_next_actions_risks_then_newest",
        "full_history": {"tool": "read_session", "view": "steps", "cursor": 0},
    }
    _add_completion(data, args, page, shorten=True)
    room = min(RESUME_CONTENT_CHARS, args.max_chars // PARTS_OF_A_PAGE)
    view = functools.partial(step_views.brief, dead_ends=page.session.dead_ends(), room=room)
    return _add_steps(data, args, page, view, view_when_cut=view)


async def _opening(
    context: Context, args: ReadArguments, session: Session, view: str, *, with_answer: bool
) -> ReadResult:
    """The envelope, with what the session's finding adds to it."""
    finding = (await findings.of_sessions(context.db, context.caller, [session]))[session.id]
    data = _envelope(args, finding.session, view)
    if with_answer and not args.cursor:
        size = min(RESUME_ANSWER_BYTES, args.max_chars // PARTS_OF_A_PAGE)
        data |= cast(ReadResult, labels.answer(finding, size))
        if finding.is_concluded:
            data["concluded"] = True
    return data


async def _steps(context: Context, args: ReadArguments) -> ReadResult:
    offset = args.content_offset if args.step_id else None
    selection = reading.Selection(
        after_version=max(args.cursor, args.after_version),
        kind=Kind(args.kind) if args.kind else None,
        branch=args.branch_id,
        step=args.step_id,
        current_only=args.active_only,
    )
    page = _empty_legacy_page(context, args) or await reading.in_order(
        context.db,
        context.caller,
        args.session_id,
        selection,
        limit=args.limit,
        chars=args.max_chars if offset is None else args.content_chars,
        offset=offset or 0,
    )
    if args.branch_id:
        branches.require(page.session, args.branch_id)
    # An outcome is shown on the first page, and may have been corrected since.
    with_answer = bool(page.completion or selection == reading.Selection())
    data = await _opening(context, args, page.session, "steps", with_answer=with_answer) | {
        "title": page.session.title,
        "sequence_scope": "session",
    }
    if page.warnings:
        data["warnings"] = list(page.warnings)
    _add_branches(data, args, page)
    _add_completion(data, args, page, shorten=False)
    dead_ends, room = page.session.dead_ends(), args.max_chars // PARTS_OF_A_PAGE * 2
    view = functools.partial(step_views.full, dead_ends=dead_ends, room=room, offset=offset)
    view_when_cut = functools.partial(view, offset=0) if offset is None else None
    return _add_steps(data, args, page, view, view_when_cut)


def _empty_legacy_page(context: Context, args: ReadArguments) -> reading.ExcerptPage | None:
    """`legacy` can always be read, though it is stored only with its first thought."""
    if args.session_id != legacy.ID:
        return None
    empty = sessions.new(context.caller, subjects.UNTITLED, session_id=legacy.ID)
    return reading.ExcerptPage(empty, None, [], has_more=False)


def _envelope(args: ReadArguments, session: Session, view: str) -> ReadResult:
    data: ReadResult = {
        "session_id": args.session_id,
        "status": session.status,
        "version": session.version,
        "author": session.author,
        "view": view,
        "steps": [],
        "completion": None,
        "completion_available": bool(session.outcome_id),
        "cursor": None,
        "truncated": False,
        "max_chars": args.max_chars,
        "limit": args.limit,
    }
    data |= cast(ReadResult, labels.fields(session, args.max_chars // 10))
    return data | {"project": session.project} if session.project else data


def _add_branches(data: ReadResult, args: ReadArguments, page: reading.ExcerptPage) -> None:
    """Lists as many branches as fit in a third of the reply, preferring those on this page."""
    on_page = {excerpt.step.branch for excerpt in page.excerpts}
    ranked = sorted(page.session.side_branches, key=lambda branch: branch.name not in on_page)
    shown = budgets.fitting(map(step_views.branch, ranked), args.max_chars // 3)
    data["branches"] = sorted(shown, key=lambda branch: branch["branch_id"])
    if len(shown) < len(ranked):
        data["branch_count"], data["truncated"] = len(ranked), True


def _add_completion(
    data: ReadResult, args: ReadArguments, page: reading.ExcerptPage, *, shorten: bool
) -> None:
    is_wanted = args.cursor == 0 if args.include_completion is None else args.include_completion
    if page.completion and is_wanted:
        whole = page.completion.model_dump()
        shown = _shortened(whole) if shorten else whole
        if budgets.size(data) + budgets.size(shown) <= args.max_chars // 2:
            data["completion"] = shown
        data["truncated"] |= data["completion"] != whole


def _shortened(completion: JsonObject) -> JsonObject:
    return {
        name: value[: RESUME_CONTENT_CHARS if isinstance(value, str) else RESUME_LIST_ITEMS]
        for name, value in completion.items()
    }


def _add_steps(
    data: ReadResult,
    args: ReadArguments,
    page: reading.ExcerptPage,
    view: _View,
    view_when_cut: _View | None,
) -> ReadResult:
    """Add the steps that fit. If none does, cut the first to size, given a `view_when_cut`."""
    items = list(map(view, page.excerpts))
    room = args.max_chars - CURSOR_CHARS - budgets.size(data)
    shown = budgets.fitting(items, room)
    if items and not shown and view_when_cut:
        shown = _cut_to_fit(page.excerpts[0], view_when_cut, room)
    if room < 0 or (items and not shown):
        needed = args.max_chars - room + (budgets.size(items[0]) + 2 if items else 0)
        raise ResponseLimit(
            f"this needs about {needed:,} characters, and max_chars is {args.max_chars:,}. "
            "Raise max_chars, up to 50,000, or ask for a smaller content_chars."
        )
    has_more = page.has_more or len(shown) < len(items)
    data["steps"] = shown
    data["cursor"] = page.excerpts[len(shown) - 1].cursor if has_more else None
    data["truncated"] |= has_more or any(item.get("content_truncated") for item in shown)
    return data


def _cut_to_fit(excerpt: reading.Excerpt, view: _View, room: int) -> list[JsonObject]:
    def cut(chars: int) -> JsonObject:
        step = dataclasses.replace(excerpt.step, content=excerpt.step.content[:chars])
        return view(excerpt._replace(step=step))

    lengths = range(1, len(excerpt.step.content) + 1)
    chars = bisect.bisect(lengths, room, key=lambda chars: budgets.size(cut(chars)))
    return [cut(chars)] if chars else []
