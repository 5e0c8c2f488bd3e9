"""The routes at which a client registers, gets tokens and gives them up. They need no token."""

import asyncio
import base64
import math
from collections.abc import Awaitable, Callable
from typing import TypeAlias
from urllib.parse import unquote_plus

from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from thoughtline.core import text
from thoughtline.core.access import exchanges, registrations
from thoughtline.errors import OAuthRefusal, RateLimited, StorageError, Unauthorized
from thoughtline.models import now, without_none
from thoughtline.oauth import authorization, client_metadata, discovery, documents
from thoughtline.rate_limit import RateLimit
from thoughtline.settings import Settings

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]

REGISTRATIONS_A_MINUTE = 120
REFUSALS_A_MINUTE = 600
REVOCATIONS_A_MINUTE = 600
BODY_SECONDS = 10
RETRY_SECONDS = 5

# No cookie counts here, so a client that runs in any web page may call these routes.
_ANY_ORIGIN = Middleware(
    CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"]
)


def routes(settings: Settings) -> list[Route]:
    cors = [_ANY_ORIGIN] if settings.oauth else []
    looked_at = [
        Route(path, discovery.document, methods=["GET", "POST", "OPTIONS"], middleware=cors)
        for path in discovery.PATHS
    ]
    # Only refusals count against token requests, so that strangers cannot keep clients out.
    refusals = RateLimit(REFUSALS_A_MINUTE)

    def route(path: str, handler: Handler) -> Route:
        async def serve(request: Request) -> Response:
            response = await _answer(handler, request, refusals)
            response.headers["Cache-Control"] = "no-store"
            return response

        return Route(path, serve, methods=["POST", "OPTIONS"], middleware=[_ANY_ORIGIN])

    # A token can be given up while OAuth is off, or it would work again once OAuth is back on.
    revoke = route("/oauth/revoke", _limited(_revoke, REVOCATIONS_A_MINUTE))
    if not settings.oauth:
        return [*looked_at, revoke]
    register = route("/oauth/register", _limited(_register, REGISTRATIONS_A_MINUTE))
    return [*looked_at, register, route("/oauth/token", _token), revoke]


def _limited(handler: Handler, per_minute: int) -> Handler:
    rate = RateLimit(per_minute)

    async def limited(request: Request) -> Response:
        if wait := rate.wait():
            return _try_later(429, "too many clients are asking for this.", wait)
        return await handler(request)

    return limited


async def _answer(handler: Handler, request: Request, refusals: RateLimit) -> Response:
    try:
        return await handler(request)
    except OAuthRefusal as refusal:
        if wait := refusals.wait():
            return _try_later(429, "too many requests are being refused.", wait)
        if refusal.reason == "invalid_client":
            challenge = {"WWW-Authenticate": 'Basic realm="thoughtline"'}
            return JSONResponse(refusal.fields_for_client, 401, challenge)
        return JSONResponse(refusal.fields_for_client, 400)
    except Unauthorized as error:
        return JSONResponse(OAuthRefusal("invalid_grant", error.message).fields_for_client, 400)
    except RateLimited as error:
        return _try_later(429, error.message, RETRY_SECONDS)
    except StorageError:
        # A client throws its tokens away at `invalid_grant`, so an outage must not look like one.
        return _try_later(503, "the database is not answering.", RETRY_SECONDS)
    except (ClientDisconnect, TimeoutError):
        return Response(status_code=408)


def _try_later(status: int, cause: str, seconds: float) -> Response:
    body = {"error": "temporarily_unavailable", "error_description": cause}
    return JSONResponse(body, status, {"Retry-After": str(math.ceil(seconds))})


async def _register(request: Request) -> Response:
    metadata = client_metadata.parse(await _body(request))
    method = metadata.token_endpoint_auth_method
    method = method if method in discovery.AUTH_METHODS else "none"
    client, secret = await registrations.register(
        request.app.state.db, metadata.name, metadata.redirect_uris, with_secret=method != "none"
    )
    registered = {
        "client_id": client.id,
        "client_id_issued_at": int(now().timestamp()),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "scope": discovery.SCOPE,
    }
    if secret:
        registered |= {"client_secret": secret, "client_secret_expires_at": 0}
    return JSONResponse(registered, 201)


async def _token(request: Request) -> Response:
    form, app = await _form(request), request.app.state
    client_id = await _client_id(request, form)
    discovery.check_resources(form.getlist("resource"), request.state.base_url)
    match _required(form, "grant_type"):
        case "authorization_code":
            code, verifier = _required(form, "code"), _required(form, "code_verifier")
            redirect_uri = form.get("redirect_uri") or None
            issued = await exchanges.redeem(app.db, client_id, code, verifier, redirect_uri)
        case "refresh_token":
            token = _required(form, "refresh_token")
            issued = await exchanges.refresh(app.db, client_id, token, app.settings.public_url)
            # A client whose new token is refused would refresh for ever, and never sign in again.
            await app.token_cache.authenticate_grant(issued.grant_id)
        case _:
            raise OAuthRefusal(
                "unsupported_grant_type", "the grant_type is authorization_code or refresh_token."
            )
    reply = {
        "access_token": issued.access_token,
        "expires_in": issued.expires_in,
        "refresh_token": issued.refresh_token,
    }
    return JSONResponse(without_none(reply) | {"token_type": "Bearer", "scope": discovery.SCOPE})


async def _revoke(request: Request) -> Response:
    """As RFC 7009 asks, a token that is unknown is answered like one that was revoked."""
    form = await _form(request)
    client_id = await _client_id(request, form)
    await exchanges.revoke(request.app.state.db, client_id, _required(form, "token"))
    return JSONResponse({})


async def _client_id(request: Request, form: QueryParams) -> str:
    """The client that is calling, once it has shown its secret, if it has one."""
    client_id, secret = _login(request, form)
    client_id = text.storable(client_id)
    if documents.is_document_url(client_id):
        return client_id
    client = await registrations.find(request.app.state.db, client_id)
    if client is None or not client.is_proved_by(secret):
        raise OAuthRefusal(
            "invalid_client", "the client is unknown, or its secret is wrong. Register again."
        )
    return client_id


def _login(request: Request, form: QueryParams) -> tuple[str, str]:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return form.get("client_id", ""), form.get("client_secret", "")
    try:
        client_id, _, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        raise OAuthRefusal("invalid_client", "the Authorization header is malformed.") from None
    return unquote_plus(client_id), unquote_plus(secret)


async def _form(request: Request) -> QueryParams:
    form = QueryParams(await _body(request))
    authorization.check_not_repeated(form.multi_items())
    return form


async def _body(request: Request) -> bytes:
    body = b""
    async with asyncio.timeout(BODY_SECONDS):
        async for chunk in request.stream():
            if len(body := body + chunk) > client_metadata.MAX_BYTES:
                limit = f"the request is over {client_metadata.MAX_BYTES} bytes."
                raise OAuthRefusal("invalid_request", limit)
    return body


def _required(form: QueryParams, name: str) -> str:
    if value := form.get(name):
        return value
    raise OAuthRefusal("invalid_request", f"{name} is missing from the URL-encoded form.")
