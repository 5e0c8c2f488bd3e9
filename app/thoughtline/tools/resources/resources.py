"""Serves steps, sessions, handoffs, knowledge and exports as MCP resources."""

import asyncio
from urllib.parse import unquote

from thoughtline.core import findings, links, projects, text
from thoughtline.core.knowledge import knowledge, matchers, triggers
from thoughtline.core.log import reading
from thoughtline.core.retrieval import listing
from thoughtline.core.transfer import exports
from thoughtline.core.views import answers, documents, handoffs
from thoughtline.core.writing import legacy
from thoughtline.db import reads
from thoughtline.errors import NotFound
from thoughtline.formats import media_types
from thoughtline.formats.writers import markdown
from thoughtline.models import MAIN, JsonObject, Step, iso, without_empty
from thoughtline.tools.calling import results
from thoughtline.tools.calling.registry import Context
from thoughtline.tools.toolsets import labels

SUGGESTIONS = 20
ANSWER_BYTES = 1_000

_SESSION = f"{links.SCHEME}sessions/{{id}}"
_HANDOFF = f"{links.SCHEME}handoffs/{{name}}"
_KNOWLEDGE = f"{links.SCHEME}knowledge/{{key}}"
_EXPORT = f"{links.SCHEME}exports/{{name}}"

TEMPLATES: list[JsonObject] = [
    {"uriTemplate": template, "name": name, "description": description, "mimeType": mime_type}
    for template, name, description, mime_type in (
        (f"{links.STEP_SCHEME}{{id}}", "step", "One thought or note, whole", media_types.JSON),
        (_SESSION, "session", "A whole session as it stands", media_types.MARKDOWN),
        (_HANDOFF, "handoff", "A session as it stood when it was handed off", media_types.MARKDOWN),
        (_KNOWLEDGE, "knowledge", "One knowledge entry", media_types.JSON),
        (_EXPORT, "export", "A file that export_session made", media_types.JSON),
    )
]


async def read(context: Context, uri: str) -> tuple[str, str]:
    """The media type and the content of a resource."""
    db, caller = context.db, context.caller
    if uri.startswith(links.STEP_SCHEME):
        step_id = _name(uri.removeprefix(links.STEP_SCHEME).rstrip("/"))
        session, step = await reading.step(db, caller, step_id)
        found = await findings.of_sessions(
            db, caller, [session], at_versions={session.id: step.version}
        )
        return media_types.JSON, results.compact(_record(found[session.id], step))
    path, _, project = uri.removeprefix(links.SCHEME).partition(links.PROJECT_QUERY)
    collection, _, name = path.partition("/")
    match collection if uri.startswith(links.SCHEME) else None, _name(name):
        case "sessions", name:
            session_id = await legacy.resolve(db, caller, name)
            async with db.heavy_call(caller.workspace_id):
                transcript = await documents.transcript(db, caller, session_id)
                return media_types.MARKDOWN, await asyncio.to_thread(markdown.document, transcript)
        case "handoffs", name:
            async with db.heavy_call(caller.workspace_id):
                handoff, view = await handoffs.view(db, caller, name)
                document = await asyncio.to_thread(markdown.document, view, handoff=handoff)
                return media_types.MARKDOWN, document
        case "exports", name:
            export = await exports.get(db, caller, name)
            return media_types.of_export(export.content), export.content
        case "knowledge", key:
            return media_types.JSON, results.compact(await _knowledge(context, key, _name(project)))
    known = ", ".join(template["uriTemplate"] for template in TEMPLATES)
    raise NotFound(f"{text.quoted(text.storable(uri))} is not a resource. The forms are {known}.")


def _name(segment: str) -> str:
    return text.storable(unquote(segment))


def _record(finding: findings.Finding, step: Step) -> JsonObject:
    session = finding.session
    when_set = {
        "branchFromThought": step.parent_id,
        "branchId": None if step.branch == MAIN else step.branch,
        "thoughtNumber": step.number,
        "supersedes": step.supersedes_id,
        "supersededBy": step.superseded_by,
        "resolves": step.resolves_id,
        "resolvedBy": step.resolved_by,
        "outdatedBy": step.outdated_by,
        "deadEnd": step.branch in session.dead_ends(),
        "sources": step.sources,
        "details": step.details,
        "source": session.source and str(session.source),
        "mark": session.mark and session.mark.kind,
        "reason": session.mark and session.mark.reason,
        "replacedBy": session.mark and session.mark.replaced_by,
    }
    return {
        "id": step.id,
        "content": step.content,
        "isRebellion": step.is_rebellion,
        "challengesAssumption": step.challenges_assumption,
        "timestamp": int(step.created_at.timestamp() * 1000),
        "kind": step.kind.value,
        "author": step.author,
        "sessionId": session.id,
        "title": session.title,
        **without_empty(when_set),
        **(labels.answer(finding, ANSWER_BYTES) if answers.goes_with(finding, step) else {}),
    }


async def _knowledge(context: Context, key: str, named_project: str) -> JsonObject:
    project = projects.scope(named_project, context.caller.current_project)
    entries = await matchers.entries(context.db, context.caller, project)
    if not key:
        values = {entry.key: entry.value for entry in entries}
        return await reads(knowledge.with_marks_listed)(context.db, context.caller, values, entries)
    named = [entry for entry in entries if entry.key == key]
    if not (found := await knowledge.with_origins(context.db, context.caller, named)):
        raise await asyncio.to_thread(knowledge.unknown, key, project, entries)
    (entry,) = found
    shown = {
        name: getattr(entry, name) for name in ("key", "value", "keywords", "project", "step_id")
    }
    return shown | {
        "version": entry.version,
        "author": entry.author,
        "updated_at": iso(entry.created_at),
        **triggers.warning(entry),
    }


async def complete(context: Context, template: str, value: str) -> list[str]:
    db, caller, typed = context.db, context.caller, text.storable(value)[:500]
    if template == _SESSION:
        return [session.id for session in await listing.suggested(db, caller, typed, SUGGESTIONS)]
    if template == _HANDOFF:
        found = await handoffs.page(db, caller, starting=typed, limit=SUGGESTIONS)
        return [handoff.name for handoff in found]
    if template == _KNOWLEDGE:
        entries = await matchers.entries(db, caller, caller.current_project)
        return [entry.key for entry in entries if entry.key.startswith(typed)]
    return []
