"""`resources/list`: the latest sessions, handoffs, knowledge and steps."""

import itertools

from thoughtline.core import links, text
from thoughtline.core.knowledge import matchers
from thoughtline.core.retrieval import hits, listing, snippets
from thoughtline.core.retrieval.filters import Filter
from thoughtline.core.views import handoffs
from thoughtline.db import reads
from thoughtline.formats.media_types import JSON, MARKDOWN
from thoughtline.models import JsonObject
from thoughtline.tools.calling.registry import Context, Link

# Clients fetch every page at each start and each change, so the list is one page.
MOST = 200


async def latest(context: Context) -> list[JsonObject]:
    """The four kinds share the page evenly, and what one does not need goes to the others."""
    kinds = [await of_kind(context) for of_kind in (_sessions, _handoffs, _knowledge, _steps)]
    by_turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*kinds)))
    chosen = set(itertools.islice(by_turns, MOST))
    return [
        link.as_json() | {"name": text.line(link.name, 100)}
        for link in itertools.chain(*kinds)
        if link in chosen
    ]


async def _sessions(context: Context) -> list[Link]:
    page = await listing.page(context.db, context.caller, listing.Filter(), limit=MOST)
    return [
        Link(links.session_uri(s.id), s.title, MARKDOWN, f"Session by {s.author}, {s.status}")
        for s, _ in page.items
    ]


async def _handoffs(context: Context) -> list[Link]:
    found = await handoffs.page(context.db, context.caller, limit=MOST)
    return [
        Link(links.handoff_uri(h.name), h.name, MARKDOWN, f"Handoff by {h.author}") for h in found
    ]


async def _knowledge(context: Context) -> list[Link]:
    caller = context.caller
    entries = await matchers.entries(context.db, caller, caller.current_project)
    newest = sorted(entries, key=lambda entry: entry.created_at, reverse=True)[:MOST]
    return [Link(links.knowledge_uri(e.key), e.key, JSON, "Knowledge entry") for e in newest]


async def _steps(context: Context) -> list[Link]:
    found, _ = await reads(hits.newest_steps)(context.db, context.caller, Filter(), None, MOST)
    return [
        Link(
            links.step_uri(s.id),
            snippets.around(s.content, ()) or s.id,
            JSON,
            f"{s.kind} by {s.author}",
        )
        for s in found
    ]
