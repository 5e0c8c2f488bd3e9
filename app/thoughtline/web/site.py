"""The checks on every page request (workspace, sign-in, rate, role, CSRF) and the error pages."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import urlencode, urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from thoughtline import errors
from thoughtline.core import text
from thoughtline.core.accounts import sign_ins
from thoughtline.core.accounts.screening import Screen
from thoughtline.core.accounts.token_cache import TokenCache
from thoughtline.models import Caller, Role
from thoughtline.web import cookies, forms, repeats
from thoughtline.web.visit import Visit

Handler: TypeAlias = Callable[[Visit], Awaitable[Response]]

SIGN_IN = "/sign-in"
DOWNLOAD = "/download"

_ASK = "Sign in if you have another way in, or ask that workspace's admin to invite you."
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; form-action 'self'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True, slots=True)
class PageRoute:
    path: str
    show: Handler
    submit: Handler | None = None
    """Handles a POST. If it fails, `show` answers, with the error and what was typed."""
    role: Role | None = Role.READER
    """The least role that may open the page. None needs no sign-in."""
    takes_file: bool = False
    verbatim: tuple[str, ...] = ()
    """The fields that are not screened for credentials, because they are not stored."""
    for_programs: bool = False
    """A client that does not ask for HTML is refused in JSON, not sent to sign in."""
    is_download: bool = False
    """A download leaves the last page on screen, so signing in for one leads to a page first."""
    leads_elsewhere: bool = False
    """Its form redirects to another site, which Chrome refuses under `form-action`."""
    outlives_sign_in: bool = False
    """Its form is taken from any tab of ours, though another has since signed in or out.

    Any stranger may send such a form, so the site keeps no record of it in `repeats`.
    """


@dataclass(frozen=True, slots=True, kw_only=True)
class Site:
    """The functions are passed in from `transport`, so that pages and MCP routes agree."""

    token_cache: TokenCache
    bearer: Callable[[Mapping[bytes, bytes]], str]
    refusal: Callable[[errors.ThoughtlineError], Response]
    wait: Callable[[str], float]
    """Takes one request from a token's allowance, or returns the seconds until there is one."""

    def route(self, page: PageRoute) -> Route:
        async def serve(request: Request) -> Response:
            return await self._serve(page, request)

        return Route(page.path, serve, methods=["GET", "POST"] if page.submit else ["GET"])

    async def not_found(self, request: Request, _: Exception) -> Response:
        """For an address that no route has. A browser gets what it would for an unknown id."""
        if request.method == "GET" and Visit(request, "").wants_html:
            return await self._serve(PageRoute("", _nothing), request)
        return PlainTextResponse("Not Found", 404)

    async def _serve(self, page: PageRoute, request: Request) -> Response:
        visit = Visit(request, cookies.read(request))
        try:
            response = await self._answer(page, visit)
        except errors.ThoughtlineError as error:
            response = await self._refuse(page, visit, _safe_to_show(visit, error))
        except ClientDisconnect:
            response = Response(status_code=400)
        if page.leads_elsewhere:
            response.headers["Content-Security-Policy"] = _POLICY
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def _answer(self, page: PageRoute, visit: Visit) -> Response:
        request = visit.request
        if page.submit and request.method == "POST":
            response = await self._take(page, page.submit, visit)
            if visit.notices and _is_redirect(response):
                cookies.write_notices(response, visit.prefix, visit.notices)
            return response
        await self._admit(page, visit)
        # A live page that fetches itself again must not use up another page's notices.
        visit.notices = cookies.read_notices(request) if visit.wants_html else []
        response = await page.show(visit)
        if visit.notices and visit.wants_html:
            cookies.write_notices(response, visit.prefix, [])
        return response

    async def _take(self, page: PageRoute, submit: Handler, visit: Visit) -> Response:
        request = visit.request
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise errors.Forbidden("that form was sent from another site, so nothing was done.")
        # Text is read before the checks, so that an error page can show it again. A file is read
        # after a first round of them, so that a stranger cannot upload one.
        if page.takes_file:
            await self._admit(page, visit)
        visit.form = await forms.read(request, with_file=page.takes_file)
        try:
            await self._admit(page, visit)
        except (errors.Unauthorized, errors.Forbidden):
            # The form may have ended its sender's access, who may still be told so, but no more.
            if (first := await repeats.first_result(visit)) and _is_redirect(first):
                return first
            raise
        try:
            is_current = cookies.is_valid_csrf(visit.secret, visit.form.typed.get("csrf", ""))
            if not (is_current or (page.outlives_sign_in and _comes_from_our_page(request))):
                raise errors.Forbidden(
                    "the form was out of date, so nothing was done. Send it again."
                )
            if page.outlives_sign_in:
                return await _submit(page, submit, visit)
            if page.role is None:
                self._count("strangers")
            return await repeats.once(visit, lambda: _submit(page, submit, visit))
        except errors.ThoughtlineError as error:
            visit.error = _safe_to_show(visit, error)
            return _with_status_of(await page.show(visit), self.refusal(error))

    async def _admit(self, page: PageRoute, visit: Visit) -> None:
        if page.role is None:
            return
        caller = visit.signed_in = await self._identify(visit)
        self._count(caller.grant_id)
        caller.require(page.role)

    def _count(self, sender: str) -> None:
        if seconds := self.wait(sender):
            raise errors.RateLimited(
                f"that was too many requests. Try again in {math.ceil(seconds)} s."
            )

    async def _identify(self, visit: Visit) -> Caller:
        """A request that names a workspace is answered in that one, or not at all.

        The cookie comes first, because a proxy may add an Authorization header of its own.
        """
        named = visit.form.typed.get("workspace") or visit.query("workspace")
        if held := await sign_ins.find(visit.db, visit.secret) if visit.secret else []:
            wanted = named or held[0].workspace
            visit.others = [g for g in held if g.workspace != wanted and g.status == "active"]
            for grant in (each for each in held if each.workspace == wanted):
                try:
                    return await self.token_cache.authenticate_grant(grant.id)
                except errors.Unauthorized as error:
                    ended = f"your access is {grant.status}. {_ASK}"
                    why = ended if grant.has_ended else error.message
                    raise _signed_out_of(wanted, visit, why) from None
            raise _signed_out_of(wanted, visit, f"it is not signed in there. {_ASK}")
        if visit.request.method == "POST":
            raise errors.Unauthorized("you are no longer signed in, so nothing was done.")
        token = self.bearer(dict(visit.request.scope["headers"]))
        caller = await self.token_cache.authenticate(token)
        if named not in ("", caller.workspace):
            raise errors.NotFound(f"the token is not one of the workspace {text.quoted(named)}.")
        return caller

    async def _refuse(
        self, page: PageRoute, visit: Visit, error: errors.ThoughtlineError
    ) -> Response:
        request, refusal = visit.request, self.refusal(error)
        if not visit.wants_html and (page.for_programs or "authorization" in request.headers):
            return refusal
        # A browser that holds another workspace is told why this one does not open.
        if isinstance(error, errors.Unauthorized) and request.method != "POST" and not visit.others:
            wanted = visit.here
            if page.is_download:
                wanted = f"{DOWNLOAD}?{urlencode({'next': wanted})}"
            return visit.go_to(SIGN_IN, next=wanted if wanted != "/" else None)
        visit.error = error
        return _with_status_of(await visit.page("error.html", status=refusal.status_code), refusal)


async def _submit(page: PageRoute, submit: Handler, visit: Visit) -> Response:
    form, screen = visit.form, Screen()
    if caller := visit.signed_in:
        stored = {name: value for name, value in form.typed.items() if name not in page.verbatim}
        masked, file_name = await asyncio.to_thread(screen.masked, (stored, form.file_name))
        if await screen.settle(visit.db, caller):
            form.typed, form.file_name = form.typed | masked, file_name
    visit.notices += screen.warnings
    response = await submit(visit)
    if caller:
        session_id = visit.request.path_params.get("session_id")
        await screen.record(visit.db, caller, f"the form at {page.path}", session_id)
    return response


def _is_redirect(response: Response) -> bool:
    return "location" in response.headers


def _signed_out_of(workspace: str, visit: Visit, why: str) -> errors.Unauthorized:
    effect = ", so nothing was done" if visit.request.method == "POST" else ""
    return errors.Unauthorized(
        f"this browser has no access to the workspace {text.quoted(workspace)}{effect}: {why}"
    )


def _comes_from_our_page(request: Request) -> bool:
    """Browsers send `Origin` with every form, and no page can change it."""
    ours = request.headers.get("host"), urlsplit(request.state.base_url).netloc
    return request.headers.get("origin", "").partition("://")[2] in filter(None, ours)


def _safe_to_show(visit: Visit, error: errors.ThoughtlineError) -> errors.ThoughtlineError:
    """A storage error may name the database's address, which is not for strangers."""
    if isinstance(error, errors.StorageError) and visit.signed_in is None:
        return errors.StorageUnavailable("the database is not answering. Retry in a few seconds.")
    return error


async def _nothing(visit: Visit) -> Response:
    raise errors.NotFound("there is nothing at this address.")


def _with_status_of(page: Response, refusal: Response) -> Response:
    page.status_code = refusal.status_code
    for name in ("WWW-Authenticate", "Retry-After"):
        if name in refusal.headers:
            page.headers[name] = refusal.headers[name]
    return page
