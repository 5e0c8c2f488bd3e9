"""The pages that show a session and a handoff."""

import asyncio
import contextlib
from typing import Any

from starlette.responses import Response

from thoughtline.core import findings, links
from thoughtline.core.log import sessions
from thoughtline.core.retrieval import ranker, reach
from thoughtline.core.views import brief as briefs
from thoughtline.core.views import handoffs, step_pages
from thoughtline.db import reads
from thoughtline.formats.writers import markdown
from thoughtline.models import Session
from thoughtline.web import graph
from thoughtline.web.forms import MAX_NUMBER
from thoughtline.web.pages import downloads
from thoughtline.web.visit import Visit

ANSWERS_RECALLED = 3


async def session(visit: Visit) -> Response:
    db, caller, in_full = visit.db, visit.caller, visit.wants_all
    session_id = (await visit.session()).id
    async with db.heavy_call(caller.workspace_id) if in_full else contextlib.nullcontext():
        brief, step_page = await step_pages.with_brief(
            db, caller, session_id, _page_request(visit), in_full=in_full
        )
        recalls = await reach.links(db, caller, session_id, in_full=in_full)
    path = links.session_path(session_id)
    return await _log_page(
        visit,
        "session.html",
        path,
        step_page,
        brief,
        recalls=recalls,
        recalled=await findings.of_sessions(db, caller, recalls.told_of[:ANSWERS_RECALLED]),
    )


async def original(visit: Visit, session: Session) -> Session | None:
    """The session that its mark names: the one that it duplicates, or that replaces it."""
    original_id = session.mark and (session.mark.duplicate_of or session.mark.replaced_by)
    return await reads(sessions.find)(visit.db, visit.caller, original_id) if original_id else None


async def handoff(visit: Visit) -> Response:
    """A browser gets the page, and any other client the Markdown."""
    as_file = visit.choice("format", ["markdown"]) or not visit.wants_html
    async with visit.db.heavy_call(visit.caller.workspace_id):
        snapshot, transcript = await handoffs.view(visit.db, visit.caller, visit.path_param("name"))
        if as_file:
            document = await asyncio.to_thread(markdown.document, transcript, handoff=snapshot)
            return downloads.attachment(snapshot.name, document)
        brief = await asyncio.to_thread(briefs.of_transcript, transcript)
    path = links.handoff_path(snapshot.name)
    visit.way_back = visit.url(path)
    step_page = step_pages.of_transcript(transcript, _page_request(visit))
    now = await sessions.get(visit.db, visit.caller, snapshot.session_id)
    at_outcome = {now.id: now.version} if now.outcome_id else None
    present = await findings.of_sessions(visit.db, visit.caller, [now], at_versions=at_outcome)
    return await _log_page(
        visit, "handoff.html", path, step_page, brief, handoff=snapshot, present=present[now.id]
    )


async def _log_page(
    visit: Visit,
    template: str,
    path: str,
    step_page: step_pages.StepPage,
    brief: briefs.Brief,
    **values: Any,
) -> Response:
    db, caller, query = visit.db, visit.caller, visit.query("q")
    visit.notices += step_page.warnings
    return await visit.page(
        template,
        path=path,
        session=brief.session,
        mark=brief.session.mark or step_page.session.mark,
        original=await original(visit, brief.session),
        step_page=step_page,
        brief=brief,
        graph=graph.draw(step_page),
        ordinals=await visit.ordinals([*step_page.known.values(), *brief.steps]),
        terms=await ranker.terms_of(db, caller, query) if query else (),
        **values,
    )


def _page_request(visit: Visit) -> step_pages.PageRequest:
    first = MAX_NUMBER if visit.query("from") == "latest" else visit.number("from") or 1
    return step_pages.PageRequest(
        first - 1, visit.query("step") or None, visit.number("size"), visit.query("branch") or None
    )
