"""What the workspace worked out in a period, to read and to copy."""

import sys

from starlette.responses import Response

from thoughtline.core.views import digest
from thoughtline.formats import media_types
from thoughtline.formats.writers import digest as writer
from thoughtline.web.visit import Visit

ITEMS_PER_SECTION = 25


async def shown(visit: Visit) -> Response:
    """A browser gets the page, and any other client the Markdown."""
    period = digest.Period.parse(visit.query("since"), visit.query("until"), visit.zone)
    limit = sys.maxsize if visit.wants_all else ITEMS_PER_SECTION
    found = await digest.gather(visit.db, visit.caller, period, visit.project, limit=limit)
    markdown = writer.document(found, visit.base_url)
    if visit.choice("format", ["markdown"]) or not visit.wants_html:
        return Response(markdown, media_type=media_types.MARKDOWN)
    return await visit.page(
        "digest.html",
        digest=found,
        markdown=markdown,
        writer=writer,
        projects=await visit.project_names(),
    )
