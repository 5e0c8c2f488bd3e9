"""Exporting a session, and importing one from any server that this one replaces."""

import dataclasses
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

import pydantic_core
from pydantic import BeforeValidator, Field

from thoughtline.core import links, projects, text
from thoughtline.core.log import private_work
from thoughtline.core.transfer import exports, uploads
from thoughtline.core.writing import legacy
from thoughtline.db import reads
from thoughtline.errors import InvalidInput
from thoughtline.formats import exporting, media_types
from thoughtline.models import without_none
from thoughtline.tools.calling.legacy_id import NOTICE
from thoughtline.tools.calling.registry import Context, Effect, Link, Reply, tool
from thoughtline.tools.calling.schemas import UNLISTED, Arguments

if TYPE_CHECKING:
    from thoughtline.formats.importing import Imported, Report

SESSIONS_LISTED = 20
MOST_KEYS_LISTED = 200
MAX_PARTS = 1_000


class ExportArguments(Arguments):
    session_id: str = legacy.ID
    file_path: str | None = Field(None, description="A name in the workspace, not a local path")
    format: media_types.Format = "json"
    overwrite: Annotated[bool, UNLISTED] = Field(
        False, description="Take the name even if it holds another session's export"
    )


class _TransferResult(TypedDict):
    status: str
    message: str
    record_count: int
    deprecation_notice: NotRequired[str | None]


class ExportResult(_TransferResult):
    session_id: str
    file_path: NotRequired[str]
    format: NotRequired[str]
    uri: NotRequired[str]
    url: NotRequired[str]


@tool(
    "Save a session as a document in the workspace and get its download link. json is lossless "
    "and can be imported; decision makes a decision record of a concluded session.",
    title="Export a session",
    effect=Effect.ADDS,
    idempotent=True,
)
async def export_session(context: Context, args: ExportArguments) -> Reply[ExportResult]:
    db, caller = context.db, context.caller
    name = exports.name_of(args.file_path) if args.file_path else None
    is_legacy = args.session_id == legacy.ID
    session_id = (await legacy.ensure(db, caller)).id if is_legacy else args.session_id
    session, content = await exporting.render(db, caller, session_id, args.format)
    name = name or session_id + media_types.SUFFIXES[args.format]
    replaced = await exports.save(db, caller, name, session_id, content, overwrite=args.overwrite)
    count = session.step_count
    data: ExportResult = {
        "deprecation_notice": None,
        "session_id": session_id,
        "status": "success",
        "message": f"Exported {text.counted(count, 'step')} as {text.quoted(name, 255)}.",
        "record_count": count,
        "file_path": name,
        "format": args.format,
        "uri": links.export_uri(name),
    }
    if url := context.url(links.export_path(name)):
        data["url"] = url
    link = Link(data["uri"], name, media_types.of_export(content), "The export")
    warnings = ["It took the place of an earlier export of that name."] if replaced else []
    return Reply(data, links=[link], warnings=warnings)


def _as_text(content: Any) -> Any:
    """Some clients parse an argument that looks like JSON before they send it."""
    is_parsed = isinstance(content, dict | list)
    return pydantic_core.to_json(content, indent=1).decode() if is_parsed else content


class ImportArguments(Arguments):
    content: Annotated[str | None, BeforeValidator(_as_text)] = Field(
        None, description="The file's whole text"
    )
    file_path: str | None = Field(
        None, description="With content, the file's name. Alone, a stored export"
    )
    session_id: Annotated[str | None, UNLISTED] = Field(
        None, description="Only this session of the file, or `legacy` to go on in a staged history"
    )
    project: Annotated[str | None, UNLISTED] = Field(
        None, description="For new sessions that have none, and for knowledge"
    )
    dry_run: Annotated[bool, UNLISTED] = Field(False, description="Report, and store nothing")
    split: Annotated[bool | None, UNLISTED] = Field(
        None,
        description="A session for each problem of a staged history. Default: for each new one",
    )
    bring_back: Annotated[bool, UNLISTED] = Field(
        False, description="Also what was deleted here, even if it may hold a redacted text"
    )
    upload: Annotated[str, UNLISTED] = Field(
        "", max_length=64, description="For a file sent in parts: an id of your choice"
    )
    part: Annotated[int, UNLISTED] = Field(
        1, ge=1, le=MAX_PARTS, description="Which part `content` is. The last starts the import"
    )
    parts: Annotated[int, UNLISTED] = Field(1, ge=1, le=MAX_PARTS, description="How many there are")


class ImportedSession(TypedDict):
    session_id: str
    title: str
    is_new: bool
    record_count: int
    added_count: int
    branch_count: int
    handoffs: NotRequired[list[str] | None]
    url: NotRequired[str | None]


class ImportResult(_TransferResult, total=False):
    session_id: str | None
    format: str
    dry_run: bool
    added_count: int
    session_count: int
    sessions: list[ImportedSession]
    repairs: list[str]
    came_back: list[str]
    left_out: list[str]
    new_count: int
    updated_count: int
    skipped: dict[str, int]


@tool(
    "Import a Thoughtline export or another thinking server's file: handoff Markdown, session "
    "archive, JSON export, JSONL store, thoughts.json or config.json. It only adds what is new.",
    title="Import a file",
    effect=Effect.ADDS,
    idempotent=True,
    verbatim=("content",),
)
async def import_session(context: Context, args: ImportArguments) -> Reply[ImportResult]:
    # Imported late to save memory: most workers never need the file readers.
    from thoughtline.formats import importing

    db, caller = context.db, context.caller
    caller = dataclasses.replace(caller, project=projects.label(args.project) or caller.project)
    session_id = args.session_id
    if args.content is None:
        if args.file_path is None:
            raise InvalidInput(
                "send a file's text as content, or a stored export's name as file_path.",
                fields="content, file_path",
            )
        content = (await exports.get(db, caller, exports.name_of(args.file_path))).content
        session_id = session_id or legacy.ID
    elif args.part < args.parts:
        warnings = await uploads.add_part(db, caller, args.upload, args.part, args.content)
        message = f"Holding part {args.part} of {args.parts}."
        held: ImportResult = {"status": "incomplete", "message": message, "record_count": 0}
        return Reply(held, warnings=warnings)
    elif args.part > 1:
        earlier = await uploads.take(db, caller, args.upload, args.part - 1)
        content = "".join([*earlier, args.content])
    else:
        content = args.content
    inherits = await reads(private_work.is_known)(db, caller)
    report = await importing.import_file(
        db,
        dataclasses.replace(caller, private=caller.private or inherits),
        content,
        name=args.file_path or "",
        session_id=session_id,
        dry_run=args.dry_run,
        split=args.split,
        bring_back=args.bring_back,
    )
    inherited = [private_work.INHERITED] * (inherits and any(s.is_new for s in report.sessions))
    return Reply(_reported(context, report), warnings=report.warnings + inherited)


def _reported(context: Context, report: "Report") -> ImportResult:
    listed = [
        _imported(context, each, report.dry_run) for each in report.sessions[:SESSIONS_LISTED]
    ]
    first = listed[0]["session_id"] if listed else None
    result: ImportResult = {
        "deprecation_notice": NOTICE if report.is_legacy else None,
        "session_id": legacy.ID if report.is_legacy else first,
        "status": "success",
        "message": report.message,
        "record_count": report.records,
        "format": report.format,
        "dry_run": report.dry_run,
        "added_count": report.added,
        "session_count": len(report.sessions),
        "sessions": listed,
        "repairs": report.repairs,
        "new_count": sum(each.is_new for each in report.sessions),
        "updated_count": sum(each.changed and not each.is_new for each in report.sessions),
    }
    if report.skipped:
        result["skipped"] = dict(Counter(report.skipped.values()))
    if report.came_back:
        result["came_back"] = report.came_back[:MOST_KEYS_LISTED]
    if report.left_out:
        result["left_out"] = report.left_out[:MOST_KEYS_LISTED]
    return result


def _imported(context: Context, each: "Imported", dry_run: bool) -> ImportedSession:
    shown: ImportedSession = {
        "session_id": each.session.id,
        "title": each.session.title,
        "is_new": each.is_new,
        "record_count": each.steps,
        "added_count": each.added,
        "branch_count": len(each.session.side_branches),
        "handoffs": each.handoffs[:SESSIONS_LISTED] or None,
        "url": None if dry_run else context.url(links.session_path(each.session.id)),
    }
    return without_none(shown)
