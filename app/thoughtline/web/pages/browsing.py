"""The lists across a workspace: sessions, search results, and decisions and dead ends."""

import contextlib

from starlette.responses import Response

from thoughtline.core.retrieval import hits, listing
from thoughtline.core.retrieval.filters import Filter
from thoughtline.core.views import overview
from thoughtline.models import Kind, SessionStatus
from thoughtline.web.pages import members
from thoughtline.web.visit import Visit

SESSIONS_PER_PAGE = 40
HITS_PER_PAGE = 20
VERDICTS_PER_PAGE = 40

_STATUSES: list[SessionStatus] = ["active", "finalized"]
_SEARCHED_KINDS = [kind for kind in Kind if kind is not Kind.REOPEN]


async def sessions(visit: Visit) -> Response:
    db, caller = visit.db, visit.caller
    facets = await overview.facets(db, caller)
    if not facets.authors:
        return await members.connect(visit, is_empty=True)
    if query := visit.query("q").strip():
        return await _search(visit, query, facets)
    author = _as_listed(visit.query("author"), facets.authors)
    wanted = listing.Filter(
        status=visit.choice("status", _STATUSES),
        contributor=author or None,
        project=visit.project,
        source=visit.query("source") or None,
    )
    async with db.heavy_call(caller.workspace_id) if author else contextlib.nullcontext():
        page = await listing.page(db, caller, wanted, cursor=visit.cursor, limit=SESSIONS_PER_PAGE)
    listed = [item.session for item in page.items]
    return await visit.page(
        "sessions.html",
        sessions=listed,
        progress=await overview.progress(db, caller, listed),
        cursor=page.items[-1].cursor if page.has_more else None,
        facets=facets,
    )


def _as_listed(name: str, names: list[str]) -> str:
    """An address may give a name in another case."""
    return name if name in names else {n.lower(): n for n in names}.get(name.lower(), name)


async def _search(visit: Visit, query: str, facets: overview.Facets) -> Response:
    wanted = Filter(
        kind=visit.choice("kind", _SEARCHED_KINDS),
        author=visit.query("author") or None,
        project=visit.project,
    )
    page = await hits.search(
        visit.db,
        visit.caller,
        query,
        wanted,
        cursor=visit.cursor,
        limit=HITS_PER_PAGE,
        meaning=visit.meaning,
    )
    return await visit.page(
        "search.html",
        query=query,
        hits=page.hits,
        ordinals=await visit.ordinals(hit.step for hit in page.hits if hit.step),
        cursor=page.cursor,
        terms=page.terms,
        kinds=_SEARCHED_KINDS,
        facets=facets,
    )


async def decisions(visit: Visit) -> Response:
    kind = visit.choice("kind", overview.VERDICT_KINDS)
    found = await overview.verdicts(
        visit.db,
        visit.caller,
        [kind] if kind else overview.VERDICT_KINDS,
        project=visit.project,
        cursor=visit.cursor,
        limit=VERDICTS_PER_PAGE,
    )
    return await visit.page(
        "decisions.html",
        verdicts=found.items,
        cursor=found.cursor,
        chars=overview.VERDICT_CHARS,
        projects=await visit.project_names(),
    )
