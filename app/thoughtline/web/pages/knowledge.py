"""The knowledge pages: the list, a preview of what a sentence brings up, editing and history."""

import asyncio
import json
from typing import Any

import pydantic_core
from starlette.responses import Response

from thoughtline.core import json_values, projects, text
from thoughtline.core.knowledge import knowledge, triggers
from thoughtline.core.log import reading
from thoughtline.core.retrieval import listing
from thoughtline.core.upkeep import purging
from thoughtline.errors import Conflict, InvalidInput, NotFound
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import Knowledge, Session, Step
from thoughtline.web import forms
from thoughtline.web.visit import Visit

ENTRIES_PER_PAGE = 50
VERSIONS_LISTED = 50


async def entries(visit: Visit) -> Response:
    db, caller = visit.db, visit.caller
    project, said = projects.scope(visit.query("project")), visit.query("say").strip()
    async with db.heavy_call(caller.workspace_id):
        everything = await knowledge.everything(db, caller)
        if visit.choice("show", ["deleted"]):
            found = await knowledge.deletions(db, caller, project)
        else:
            found = await knowledge.list_effective(db, caller, project) if project else everything
        if words := visit.query("q").casefold().split()[: listing.MAX_WORDS]:
            found = await asyncio.to_thread(lambda: [e for e in found if _contains(e, words)])
        brought_up = await triggers.preview(db, caller, project, said) if said else None
    start = (visit.number("cursor") or 1) - 1
    end = start + ENTRIES_PER_PAGE
    scopes = {entry.project for entry in everything if entry.project}
    return await visit.page(
        "knowledge.html",
        entries=await knowledge.marked(db, caller, found[start:end]),
        total=len(found),
        cursor=end + 1 if end < len(found) else None,
        projects=projects.distinct([*scopes, *await visit.project_names()]),
        brought_up=brought_up,
    )


def _contains(entry: Knowledge, words: list[str]) -> bool:
    whole = " ".join([entry.key, *entry.keywords, knowledge.as_text(entry.value)]).casefold()
    return all(word in whole for word in words)


async def entry(visit: Visit) -> Response:
    latest, *earlier = await _history(visit)
    try:
        origin = await _origin(visit, latest.step_id)
    except NotFound:
        origin = None
    return await visit.page("entry.html", entry=latest, earlier=earlier, origin=origin)


async def new_form(visit: Visit) -> Response:
    return await visit.page(
        "entry_form.html",
        entry=None,
        origin=await _origin(visit, visit.query("step")),
        projects=await visit.project_names(),
    )


async def create(visit: Visit) -> Response:
    form = visit.form
    origin = await _origin(visit, visit.query("step"))
    new = knowledge.Edit(
        key=form.text("key", "the key", knowledge.MAX_KEY_CHARS, required=True),
        value=_value(form),
        keywords=_keywords(form),
        step_id=origin[1].id if origin else None,
        expected_version=0,
    )
    taken = f"there is an entry {text.quoted(new.key)} already. Edit it, or choose another key."
    return await _save(visit, projects.scope(form.typed.get("project", "")), new, taken)


async def edit_form(visit: Visit) -> Response:
    return await visit.page("entry_form.html", entry=(await _history(visit))[0], origin=None)


async def edit(visit: Visit) -> Response:
    form, latest = visit.form, (await _history(visit))[0]
    # A keyword may contain a comma, so an unedited keywords field is not split again.
    is_untouched = form.typed.get("keywords") == ", ".join(latest.keywords)
    change = knowledge.Edit(
        key=latest.key,
        value=_value(form),
        keywords=latest.keywords if is_untouched else _keywords(form),
        expected_version=form.version(),
    )
    conflict = (
        "someone changed this entry while you were editing it. "
        "Their version is below. Save again to replace it with yours."
    )
    return await _save(visit, latest.project, change, conflict)


async def delete(visit: Visit) -> Response:
    latest = (await _history(visit))[0]
    try:
        if not latest.deleted:
            seen = visit.form.version()
            await knowledge.delete(
                visit.db, visit.caller, latest.key, latest.project, expected_version=seen
            )
    except Conflict:
        raise Conflict("someone has just changed this entry, so it was not deleted.") from None
    return _to_entry(visit, latest)


async def purge(visit: Visit) -> Response:
    latest = (await _history(visit))[0]
    try:
        _, warnings = await purging.purge(
            visit.db, visit.caller, latest.key, latest.project, visit.form.version()
        )
    except Conflict:
        raise Conflict("someone has just changed this entry, so it was not purged.") from None
    return visit.go_to("/knowledge", "The entry and its history are purged.", *warnings)


async def _save(
    visit: Visit, project: str | None, change: knowledge.Edit, conflict: str
) -> Response:
    try:
        (saved,) = await knowledge.set_many(visit.db, visit.caller, project, [change])
    except Conflict:
        raise Conflict(conflict) from None
    return _to_entry(visit, saved.entry)


def _to_entry(visit: Visit, stored: Knowledge) -> Response:
    return visit.go_to("/knowledge/entry", key=stored.key, project=stored.project)


async def _history(visit: Visit) -> list[Knowledge]:
    key, project = visit.query("key"), projects.scope(visit.query("project"))
    limit = None if visit.wants_all else VERSIONS_LISTED
    if versions := await knowledge.history(visit.db, visit.caller, key, project, limit=limit):
        return versions
    raise NotFound(f"there is no knowledge entry {text.quoted(key)}.")


async def _origin(visit: Visit, step_id: str | None) -> tuple[Session, Step] | None:
    return await reading.step(visit.db, visit.caller, step_id) if step_id else None


def _keywords(form: forms.Form) -> list[str]:
    return form.typed.get("keywords", "").split(",")


def _value(form: forms.Form) -> Any:
    if "is_json" not in form.typed:
        return form.text("value", "the value", MAX_STEP_CHARS, required=True)
    # The value's own limit applies to its compact JSON, not to the form's indented text.
    written = form.text("value", "the value", forms.MAX_TYPED_BYTES, required=True)
    try:
        value = pydantic_core.from_json(written, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"the value is not JSON: {error}.") from None
    try:
        # The parser reads a number such as 1e999 as infinity, which JSON cannot hold.
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise InvalidInput("the value is not JSON: a number is out of range.") from None
    return json_values.storable(value, [])
