"""Downloads of sessions and exports, for a browser or for `curl` with a token."""

import posixpath
import re
from urllib.parse import quote

from starlette.responses import Response

from thoughtline.core.transfer import exports
from thoughtline.formats import exporting, media_types
from thoughtline.web.visit import Visit


async def session(visit: Visit) -> Response:
    format = visit.choice("format", media_types.SUFFIXES) or "markdown"
    session_id = await visit.session_id()
    found, content = await exporting.render(
        visit.db, visit.caller, session_id, format, is_kept=False
    )
    return attachment(found.id + media_types.SUFFIXES[format], content)


async def export(visit: Visit) -> Response:
    stored = await exports.get(visit.db, visit.caller, visit.path_param("name"))
    return attachment(stored.name, stored.content)


async def started(visit: Visit) -> Response:
    response = await visit.page("download.html")
    response.headers["Refresh"] = f"0; url={visit.url(visit.next)}"
    return response


def attachment(name: str, content: str) -> Response:
    media_type = media_types.of_export(content)
    name = posixpath.basename(name)
    plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, headers={"Content-Disposition": disposition}, media_type=media_type)
