"""Checks the Host and Origin headers, and works out a request's base URL."""

import fnmatch
import functools
import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from thoughtline.core import text
from thoughtline.errors import Forbidden, InvalidSetting
from thoughtline.settings import Settings
from thoughtline.transport import error_responses

# Probes and scrapers use whatever host name the platform gave the process.
ANY_HOST_PATHS = ("/healthz", "/readyz", "/metrics")
# OAuth's endpoints and consent page, and the steps of single sign-on.
_SIGN_IN_PATHS = ("/oauth/", "/sign-in/", "/account/link")

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")
_PREFIX = re.compile(r"(?:/[\w~-][\w.~-]*)+", re.ASCII)
_USE_HTTPS = (
    "Put the server behind a proxy that speaks TLS and set THOUGHTLINE_PUBLIC_URL to its https "
    "address"
)


class Addresses:
    def __init__(self, settings: Settings) -> None:
        public = urlsplit(settings.public_url or "")
        self._public_origin = f"{public.scheme}://{public.netloc}".lower()
        self._origins = settings.cors_origins
        named = [_name(host) or host for host in (*settings.allowed_hosts, public.hostname) if host]
        # With no name configured, a server on a public interface has to accept any Host.
        self._patterns = named or ([] if _is_loopback(settings.host) else ["*"])
        self.answers_to = functools.lru_cache(maxsize=64)(self._answers_to)

    def _answers_to(self, host: str) -> bool:
        """IP addresses are always allowed, because DNS rebinding needs a host name."""
        name = _name(host)
        if name is None:
            return False
        if _is_loopback(name) or _is_numeric(name):
            return True
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self._patterns)

    def check_origin(self, headers: Mapping[bytes, bytes]) -> None:
        origin = headers.get(b"origin", b"").decode("latin-1").lower()
        if not origin or origin == self._public_origin or {origin, "*"} & set(self._origins):
            return
        scheme, _, host = origin.partition("://")
        # Desktop clients built on a browser engine send a scheme of their own. No site can.
        is_an_app = bool(host) and scheme not in ("http", "https")
        is_own = host.encode("latin-1") == headers.get(b"host", b"").lower()
        if not (is_an_app or is_own or _is_loopback(_name(host) or "")):
            raise Forbidden(
                f"pages from the Origin {text.quoted(origin)} may not call this server. "
                "To allow them, add it to THOUGHTLINE_CORS_ORIGINS."
            )


class AddressMiddleware:
    """Checks `Host`, and sets `root_path` and `request.state.base_url`.

    A proxy may strip its path prefix or pass it on: both come out the same.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._addresses = Addresses(settings)
        self._public_url = settings.public_url
        self._needs_https = _SIGN_IN_PATHS if settings.signs_in else ()
        self._public_prefix = unquote(urlsplit(settings.public_url or "").path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"").decode("latin-1")
        prefix = self._public_prefix if self._public_url else _forwarded_prefix(headers)
        path = scope["path"]
        if prefix and (path == prefix or path.startswith(prefix + "/")):
            path = path.removeprefix(prefix) or "/"
        if not (self._addresses.answers_to(host) or path in ANY_HOST_PATHS):
            error = Forbidden(
                f"this server does not answer to the Host {text.quoted(host)}. Set "
                "THOUGHTLINE_PUBLIC_URL to its address, or add it to THOUGHTLINE_ALLOWED_HOSTS."
            )
            refusal = await error_responses.for_request(error, Request(scope, receive), status=421)
            return await refusal(scope, receive, send)
        if headers.get(b"x-forwarded-proto", b"").startswith(b"https"):
            scope["scheme"] = "https"
        scope["root_path"], scope["path"] = prefix, prefix + path
        base_url = self._public_url or f"{scope['scheme']}://{host}{prefix}"
        scope["state"]["base_url"] = base_url
        if path.startswith(self._needs_https) and is_unencrypted(base_url):
            advice = f"signing in at {base_url} would send tokens unencrypted. {_USE_HTTPS}."
            return await error_responses.build(Forbidden(advice))(scope, receive, send)
        return await self._app(scope, receive, send)


def check_public_url(settings: Settings) -> None:
    """With none set, `AddressMiddleware` checks the address of each request instead."""
    if settings.signs_in and is_unencrypted(settings.public_url or ""):
        raise InvalidSetting(
            f"THOUGHTLINE_PUBLIC_URL is {settings.public_url}, where OAuth and single sign-on "
            f"would send tokens unencrypted. {_USE_HTTPS}, or unset THOUGHTLINE_OAUTH and the "
            "THOUGHTLINE_OIDC_ settings."
        )


def is_unencrypted(url: str) -> bool:
    """Whether requests to it cross a network as plain HTTP."""
    scheme, _, rest = url.lower().partition("://")
    return scheme == "http" and not _is_loopback(_name(rest.partition("/")[0]) or "")


def _forwarded_prefix(headers: Mapping[bytes, bytes]) -> str:
    prefix = headers.get(b"x-forwarded-prefix", b"").decode("latin-1").rstrip("/")
    return prefix if prefix and _PREFIX.fullmatch(prefix) else ""


def _name(host: str) -> str | None:
    parts = _HOST.fullmatch(host.lower())
    return parts[1] or parts[2] if parts else None


@functools.lru_cache(maxsize=64)
def _is_numeric(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _is_loopback(name: str) -> bool:
    if _is_numeric(name):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost" or name.endswith(".localhost")
