"""The stylesheet, the script and the icon, at addresses that change when they do."""

import functools
import hashlib
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

_FOLDER = Path(__file__).parent / "static"
_FILES = StaticFiles(directory=_FOLDER)
# Starlette would ask the system, and some Windows machines call a script plain text.
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def path(name: str) -> str:
    return f"/static/{name}?v={_version(name)}"


async def serve(request: Request) -> Response:
    name = request.path_params["name"]
    try:
        response = await _FILES.get_response(name, request.scope)
        response.headers["Content-Type"] = _MEDIA_TYPES[Path(name).suffix]
    except (HTTPException, KeyError):
        return Response(status_code=404)
    response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


@functools.cache
def _version(name: str) -> str:
    return hashlib.sha256((_FOLDER / name).read_bytes()).hexdigest()[:10]
