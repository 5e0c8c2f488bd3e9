"""Signing in with a token, switching workspace, and signing out."""

import contextlib
from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from thoughtline.core.accounts import grants, invitations, sign_ins, tokens
from thoughtline.core.accounts.grants import Grant
from thoughtline.core.accounts.token_cache import TokenCache
from thoughtline.errors import RateLimited, Unauthorized
from thoughtline.web import cookies, repeats
from thoughtline.web.site import SIGN_IN
from thoughtline.web.visit import Visit


async def form(visit: Visit, status_code: int = 200) -> Response:
    return await page_with_cookie(
        visit, "sign_in.html", status_code=status_code, held=await held(visit)
    )


async def held(visit: Visit) -> list[Grant]:
    """The browser's grants that work, in all of its workspaces."""
    token_cache: TokenCache = visit.request.app.state.token_cache
    working = []
    for grant in await sign_ins.find(visit.db, visit.secret) if visit.secret else []:
        with contextlib.suppress(Unauthorized):
            await token_cache.authenticate_grant(grant.id)
            working.append(grant)
    return working


async def page_with_cookie(visit: Visit, template: str, **values: Any) -> Response:
    """A form needs a cookie for its CSRF token, even before anyone has signed in."""
    is_new = not visit.secret
    visit.secret = visit.secret or grants.new_secret()
    response = await visit.page(template, **values)
    if is_new:
        cookies.write(visit.request, response, visit.prefix, visit.secret)
    return response


def check_rate(visit: Visit) -> None:
    """For the steps of single sign-on and of invitations, which any stranger can ask for."""
    if visit.request.app.state.sign_in_rate.wait():
        raise RateLimited("too many people are signing in. Try again in a minute.")


async def sign_in(visit: Visit) -> Response:
    """A second sending would find the browser's sign-in replaced, and lose its other workspaces."""
    grant = await typed_token(visit)
    return await repeats.once(visit, lambda: enter(visit, [grant], visit.go_to(visit.next)))


async def typed_token(visit: Visit) -> Grant:
    token_cache: TokenCache = visit.request.app.state.token_cache
    typed = visit.form.text("token", "the token", 500, required=True)
    # A token copied from a client's configuration may come with quotes or `Bearer`.
    token = typed.strip().strip("\"'").removeprefix("Bearer ")
    if token.startswith((tokens.ACCESS_PREFIX, invitations.PREFIX)):
        # A client that could sign in could also approve clients and make lasting tokens.
        raise Unauthorized("that is a client's token or an invitation's code. Neither signs in.")
    await token_cache.authenticate(token)
    return await grants.locate(visit.db, token)


async def enter(visit: Visit, proved: Sequence[Grant], response: Response) -> Response:
    secret = await sign_ins.begin(visit.db, proved, visit.secret)
    cookies.write(visit.request, response, visit.prefix, secret)
    return response


async def switch(visit: Visit) -> Response:
    """Its form is one of the workspace that it switches to."""
    await sign_ins.switch(visit.db, visit.secret, visit.caller.grant_id)
    return visit.go_to(visit.next, workspace=visit.workspace)


async def sign_out_form(visit: Visit) -> Response:
    return await visit.page("sign_out.html")


async def sign_out(visit: Visit) -> Response:
    await sign_ins.end(visit.db, visit.secret)
    response = visit.go_to(SIGN_IN)
    cookies.write(visit.request, response, visit.prefix, "")
    return response
