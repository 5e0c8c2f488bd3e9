"""The web application: every route, and what runs beside them."""

import contextlib
from collections.abc import AsyncIterator, Iterator

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import BaseRoute, Route

from thoughtline.core import links
from thoughtline.core.accounts.streams import Streams
from thoughtline.core.accounts.token_cache import TokenCache
from thoughtline.core.derived import job
from thoughtline.core.derived.service import Meaning
from thoughtline.core.upkeep import housekeeping
from thoughtline.db import database, engine, schema
from thoughtline.oauth import discovery
from thoughtline.oauth import endpoints as oauth
from thoughtline.oauth.documents import Documents
from thoughtline.rate_limit import RateLimit
from thoughtline.settings import Settings
from thoughtline.tools import protocol
from thoughtline.tools.resources.subscriptions import Subscriptions
from thoughtline.transport import addresses, error_responses, health, hooks, metrics, observation
from thoughtline.transport.admission import Admission, bearer
from thoughtline.transport.sse import Sse
from thoughtline.transport.streamable import Streamable
from thoughtline.web import routes as pages
from thoughtline.web.site import Site

# Steps of single sign-on and of invitations, from everyone together.
SIGN_INS_A_MINUTE = 600


def create_app(settings: Settings) -> Starlette:
    """Handlers find the settings, the database and all else that they share on `app.state`."""
    db = engine.create(settings)
    meaning = Meaning(settings.embedding_model)
    token_cache = TokenCache(db, settings)
    streams = Streams(token_cache, settings.max_streams)
    server = protocol.create(Subscriptions(db.feed, streams), observation.tool_call)
    streamable = Streamable(server, streams)
    sse = Sse(db, server, streams)
    known_addresses, rate = addresses.Addresses(settings), RateLimit(settings.rate_limit)
    # Pages have a separate rate limit, so that browsing never uses up a token's MCP calls.
    site = Site(
        token_cache=token_cache,
        bearer=bearer,
        refusal=error_responses.build,
        wait=RateLimit(settings.rate_limit).wait,
    )

    # Hooks have a separate rate limit, because one runs before each MCP call.
    hook = Admission(hooks.serve, token_cache, known_addresses, RateLimit(settings.rate_limit))

    def client_routes(under: str, *, offers_oauth: bool) -> Iterator[Route]:
        """Also with a trailing slash, because clients lose their token or body in a redirect."""
        challenge = discovery.challenge if offers_oauth else None
        endpoints = {"/mcp": streamable.serve, "/sse": sse.open, "/messages": sse.post}
        for end in ("", "/"):
            for path, endpoint in endpoints.items():
                guarded = Admission(endpoint, token_cache, known_addresses, rate, challenge)
                yield Route(under + path + end, guarded, middleware=_cors(settings))
            yield Route(under + "/hooks/{client}" + end, hook, methods=["POST"])

    routes: list[BaseRoute] = [
        *client_routes("", offers_oauth=settings.oauth),
        *client_routes(links.BEARER_PATH, offers_oauth=False),
        Route("/healthz", health.alive),
        Route("/readyz", health.Readiness(db).page),
        Route("/metrics", metrics.page),
        *oauth.routes(settings),
        *pages.build(site, settings),
    ]

    @contextlib.asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(db.close)
            await schema.migrate(db)
            background = database.in_background(
                token_cache.run_forever(),
                token_cache.record_uses_forever(),
                sse.collect_forever(),
                sse.claim_forever(),
                job.run_forever(db, meaning),
                housekeeping.run_forever(db),
            )
            await stack.enter_async_context(background)
            await stack.enter_async_context(db.following_changes())
            await stack.enter_async_context(streamable.running())
            yield

    middleware = [
        Middleware(observation.RequestLogMiddleware),
        Middleware(addresses.AddressMiddleware, settings),
    ]
    app = Starlette(
        routes=routes,
        middleware=middleware,
        exception_handlers={404: site.not_found},
        lifespan=lifespan,
    )
    app.state.settings, app.state.db, app.state.meaning = settings, db, meaning
    app.state.token_cache, app.state.streams = token_cache, streams
    app.state.documents, app.state.sign_in_rate = Documents(), RateLimit(SIGN_INS_A_MINUTE)
    return app


def _cors(settings: Settings) -> list[Middleware]:
    """CORS for the MCP routes only. It answers a preflight before the token is checked."""
    if not settings.cors_origins:
        return []
    allowed = Middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["Mcp-Session-Id", "Retry-After", "WWW-Authenticate", "X-Request-Id"],
    )
    return [allowed]
