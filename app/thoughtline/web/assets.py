"""The stylesheet, the script and the icon, at addresses that change when they do."""

import functools
import hashlib
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

_FOLDER = Path(__file__).parent / "static"
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _Asset(NamedTuple):
    content: bytes
    media_type: str

    @property
    def version(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:10]


@functools.cache
def _assets() -> dict[str, _Asset]:
    return {
        file.name: _Asset(file.read_bytes(), media_type)
        for suffix, media_type in _MEDIA_TYPES.items()
        for file in _FOLDER.glob(f"*{suffix}")
    }


@functools.cache
def path(name: str) -> str:
    return f"/static/{name}?v={_assets()[name].version}"


async def serve(request: Request) -> Response:
    asset = _assets().get(request.path_params["name"])
    if asset is None:
        return Response(status_code=404)
    # During an upgrade, a replica may be asked for another release's file.
    is_current = request.query_params.get("v") == asset.version
    headers = {
        "Cache-Control": "public, max-age=31536000, immutable" if is_current else "no-cache",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(asset.content, headers=headers, media_type=asset.media_type)
