"""The tools for knowledge entries: lasting facts, shown when a thought mentions them."""

import asyncio
import bisect
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, TypedDict, cast

from pydantic import Field, model_validator

from thoughtline.core import links, projects, text
from thoughtline.core.knowledge import knowledge, matchers, triggers
from thoughtline.core.knowledge.knowledge import Edit
from thoughtline.core.log import labels, sessions
from thoughtline.core.transfer import previously_deleted, redacted_entries
from thoughtline.core.upkeep import purging
from thoughtline.errors import InvalidInput
from thoughtline.formats import media_types
from thoughtline.models import Knowledge, iso, without_empty
from thoughtline.tools.calling import budgets
from thoughtline.tools.calling.fields import Cursor, ExpectedVersion, Name, SessionId, StepReference
from thoughtline.tools.calling.registry import Context, Effect, Link, Reply, tool
from thoughtline.tools.calling.schemas import SHOWN_REQUIRED, UNLISTED, Arguments

PAGE_CHARS = 12_000
LISTED_VALUE_BYTES = 1_000
HISTORY_SHOWN = 20
HISTORY_STAYS = (
    "Its history stays, where teammates can read its values. "
    "To remove that for good, call again with purge: true."
)

_PROJECT = 'Default: this connection\'s; "*" for the whole team'


class GetArguments(Arguments):
    key: Name | None = Field(None, description="A key or a dotted prefix")
    query: str | None = Field(None, max_length=10_000)
    project: Name | None = None
    history: bool = Field(False, description="With key: earlier versions too")
    cursor: Cursor | None = None
    whole_values: Annotated[bool, UNLISTED] = Field(False, description="Shorten no value in a list")


class Entry(TypedDict, total=False):
    key: str
    value: Any
    truncated: bool
    keywords: list[str]
    project: str | None
    step_id: str | None
    deleted: bool
    mark: str
    reason: str
    replaced_by: str
    version: int
    author: str
    updated_at: str


class GetResult(TypedDict):
    count: int
    entries: list[Entry]
    total: NotRequired[int]
    cursor: NotRequired[str | None]
    history: NotRequired[list[Entry]]


@tool(
    "Read the team's lasting facts about the project: all, by key, or those that fit a query.",
    title="Read knowledge",
    effect=Effect.READS,
)
async def get_knowledge(context: Context, args: GetArguments) -> Reply[GetResult]:
    db, caller = context.db, context.caller
    project = projects.scope(args.project, caller.current_project)
    matcher = await matchers.get(db, caller, project)
    if args.key:
        return await _by_key(context, args, args.key.strip(), project, matcher.entries())
    if args.query:
        async with db.heavy_call(caller.workspace_id):
            found = await asyncio.to_thread(matcher.search, args.query)
        best = await knowledge.with_origins(db, caller, found[:20])
        shown = budgets.fitting((_entry(entry, LISTED_VALUE_BYTES) for entry in best), PAGE_CHARS)
        return Reply({"count": len(shown), "total": len(found), "entries": shown, "cursor": None})
    return Reply(await _page(context, matcher.entries(), args))


async def _by_key(
    context: Context, args: GetArguments, key: str, project: str | None, entries: list[Knowledge]
) -> Reply[GetResult]:
    found = [entry for entry in entries if entry.key == key or entry.key.startswith(f"{key}.")]
    exact = found[0] if found and found[0].key == key else None
    data = await _page(context, found, args, whole=key)
    if args.history:
        scope = exact.project if exact else project
        versions = await knowledge.history(
            context.db, context.caller, key, scope, limit=HISTORY_SHOWN
        )
        data["history"] = [_entry(version, LISTED_VALUE_BYTES) for version in versions]
    if not (found or data.get("history")):
        raise await asyncio.to_thread(knowledge.unknown, key, project, entries)
    return Reply(data)


async def _page(
    context: Context, entries: Sequence[Knowledge], args: GetArguments, whole: str | None = None
) -> GetResult:
    """The cursor is the last key, since entries are listed by key."""
    start = bisect.bisect(entries, args.cursor or "", key=lambda entry: entry.key)
    rest = entries[start:]

    def fitting(some: Sequence[Knowledge]) -> list[Entry]:
        return budgets.fitting(map(shown, some), PAGE_CHARS) or list(map(shown, some[:1]))

    def shown(entry: Knowledge) -> Entry:
        is_whole = args.whole_values or entry.key == whole
        return _entry(entry, None if is_whole else LISTED_VALUE_BYTES)

    # Step ids and marks make entries longer, so fewer may fit the second time.
    at_most = rest[: len(fitting(rest))]
    page = fitting(await knowledge.with_origins(context.db, context.caller, at_most))
    cursor = page[-1]["key"] if page and len(page) < len(rest) else None
    return {"count": len(page), "total": len(entries), "entries": page, "cursor": cursor}


def _entry(entry: Knowledge, value_bytes: int | None) -> Entry:
    value, is_cut = (
        triggers.bounded(entry.value, value_bytes) if value_bytes else (entry.value, False)
    )
    optional: Entry = {
        "truncated": is_cut,
        "keywords": entry.keywords,
        "project": entry.project,
        "step_id": entry.step_id,
        "deleted": entry.deleted,
    }
    return {
        "key": entry.key,
        "value": value,
        **without_empty(optional),
        **cast(Entry, triggers.warning(entry)),
        "version": entry.version,
        "author": entry.author,
        "updated_at": iso(entry.created_at),
    }


def _within_limits(entry: Any) -> Any:
    """Checked before the call is screened for credentials, which takes far longer."""
    key = "value" if entry.key is None else entry.key
    knowledge.checked(Edit(key=key, value=entry.value, keywords=entry.keywords))
    return entry


class EntryArguments(Arguments):
    key: Name
    value: Any = None
    keywords: list[str] | None = None

    _checked = model_validator(mode="after")(_within_limits)


class SetArguments(Arguments):
    key: Annotated[Name | None, SHOWN_REQUIRED] = Field(
        None, description="Dotted, such as db.pool_size"
    )
    value: Annotated[Any, SHOWN_REQUIRED] = None
    keywords: list[str] | None = Field(None, description="More words that should bring it up")
    project: Name | None = Field(None, description=_PROJECT)
    step_id: StepReference | None = Field(
        None, description="The step it came from, whose text fills an empty value"
    )
    expected_version: ExpectedVersion | None = Field(
        None, description="Fail if a teammate has changed it"
    )
    session_id: Annotated[SessionId | None, UNLISTED] = Field(
        None, description="The session of a step_id such as main:5"
    )
    entries: Annotated[list[EntryArguments] | None, UNLISTED] = Field(
        None,
        max_length=knowledge.MAX_ENTRIES,
        description="In place of key and value: many entries, all stored or none",
    )

    _checked = model_validator(mode="after")(_within_limits)


class SetResult(Entry, total=False):
    changed: bool
    uri: str


class SetCounts(TypedDict):
    added: int
    updated: int
    unchanged: int


@tool(
    "Save a lasting, verified fact for the whole team, never a secret. It is shown to anyone whose "
    "thought mentions its key or keywords. Earlier values are kept as history.",
    title="Save knowledge",
    effect=Effect.ADDS,
    idempotent=True,
)
async def set_knowledge(context: Context, args: SetArguments) -> Reply[SetResult | SetCounts]:
    project = projects.scope(args.project, context.caller.project)
    if args.entries is not None and args.key is None:
        return await _set_many(context, project, args.entries)
    if args.key is None or args.entries is not None:
        raise InvalidInput("send either key and value, or entries.", fields="key")
    edit, warnings = await _edit(context, args, args.key)
    (saved,) = await knowledge.set_many(context.db, context.caller, project, [edit])
    entry, replaced = saved.entry, saved.replaced
    # On a project's connection, the URI of a workspace-wide entry needs an explicit scope.
    scope = project or (context.caller.current_project and projects.EVERY_PROJECT)
    uri = links.knowledge_uri(entry.key, scope)
    data: SetResult = {**_entry(entry, LISTED_VALUE_BYTES), "changed": saved.changed, "uri": uri}
    warnings[:0] = await _overridden(context, project, [entry.key])
    if replaced and replaced.author != entry.author and args.expected_version is None:
        warnings.append(
            f"This replaced version {replaced.version}, by {text.quoted(replaced.author)}: "
            f"{text.quoted(knowledge.as_text(replaced.value), 200)}. It stays in the history."
        )
    link = Link(uri, entry.key, media_types.JSON, "The knowledge entry")
    return Reply(data, links=[link], warnings=warnings)


async def _edit(context: Context, args: SetArguments, key: str) -> tuple[Edit, list[str]]:
    """Also returns warnings."""
    value, step, is_private = args.value, None, context.caller.private
    warnings: list[str] = []
    if args.step_id:
        step = await labels.find_step(
            context.db, context.caller, args.step_id, args.session_id, "step_id", warnings
        )
        value = step.content if value is None else value
        session = await sessions.get(context.db, context.caller, step.session_id)
        is_private = bool(session.private_to)
    edit = Edit(
        key=key,
        value=value,
        keeps_value=value is None,
        keywords=args.keywords,
        step_id=step.id if step else None,
        expected_version=args.expected_version,
    )
    if is_private:
        warnings.append("Knowledge is never private: teammates can read this.")
    return edit, warnings


async def _set_many(
    context: Context, project: str | None, entries: list[EntryArguments]
) -> Reply[SetCounts]:
    edits = [Edit(key=entry.key, value=entry.value, keywords=entry.keywords) for entry in entries]
    redacted = await redacted_entries.among(context.db, context.caller, project, edits)
    edits = [edit for edit in edits if edit.key.strip() not in redacted]
    keys = [edit.key.strip() for edit in edits]
    back = await previously_deleted.of_keys(context.db, context.caller, project, keys)
    saved = await knowledge.set_many(context.db, context.caller, project, edits, is_import=True)
    updated = sum(result.replaced is not None for result in saved)
    unchanged = sum(not result.changed for result in saved) + len(redacted)
    added = len(saved) + len(redacted) - updated - unchanged
    warnings = redacted_entries.remarks(redacted.values())
    warnings += previously_deleted.remarks(back.values(), "key")
    warnings += await _overridden(context, project, keys)
    return Reply({"added": added, "updated": updated, "unchanged": unchanged}, warnings=warnings)


async def _overridden(context: Context, project: str | None, keys: list[str]) -> list[str]:
    """A repository decides what is read but not where an edit goes, so an edit can go unseen."""
    caller = context.caller
    if project or caller.project or not caller.repository:
        return []
    entries = await matchers.entries(context.db, caller, caller.repository)
    own = {entry.key for entry in entries if entry.project}.intersection(keys)
    warning = (
        f"This changed the whole workspace's knowledge, but here the project's own "
        f"{text.listed(sorted(own))} still applies. To change that, send project "
        f"{text.quoted(caller.repository)}."
    )
    return [warning] if own else []


class DeleteEntryArguments(Arguments):
    key: Name
    project: Name | None = None
    expected_version: ExpectedVersion | None = None
    purge: bool = Field(False, description="Its history too, for good")


class DeleteEntryResult(TypedDict):
    key: str
    deleted: bool
    version: int
    project: NotRequired[str]
    purged: NotRequired[bool]
    message: NotRequired[str]


@tool(
    "Remove a fact that no longer holds.",
    title="Delete knowledge",
    effect=Effect.DESTROYS,
    idempotent=True,
)
async def delete_knowledge(
    context: Context, args: DeleteEntryArguments
) -> Reply[DeleteEntryResult]:
    project = projects.scope(args.project, context.caller.project)
    db, caller, version = context.db, context.caller, args.expected_version
    if args.purge:
        last, warnings = await purging.purge(db, caller, args.key, project, version)
        data = DeleteEntryResult(key=last.key, deleted=True, version=last.version, purged=True)
    else:
        last = await knowledge.delete(db, caller, args.key, project, expected_version=version)
        data = DeleteEntryResult(key=last.key, deleted=True, version=last.version)
        data["message"], warnings = HISTORY_STAYS, []
    warnings += await _overridden(context, project, [last.key])
    return Reply(data | {"project": project} if project else data, warnings=warnings)
