"""Sends a browser to the identity provider, and takes it back.

Each attempt has a cookie of its own, so that several tabs can sign in, through any replica.
"""

import base64
import contextlib
import secrets
from datetime import timedelta

import pydantic
from starlette.responses import Response

from thoughtline.core.accounts import grants, invitations, people, sign_ins
from thoughtline.core.accounts.people import Person
from thoughtline.errors import Forbidden, InvalidInput
from thoughtline.oauth.provider import CALLBACK_PATH, Provider
from thoughtline.web import cookies
from thoughtline.web.pages import signing_in
from thoughtline.web.visit import Visit, own_path, redirect

ATTEMPT_LIFETIME = timedelta(minutes=30)
MAX_COOKIE_CHARS = 4_000

_COOKIE = "thoughtline-sso-"


class Attempt(pydantic.BaseModel):
    nonce: str = pydantic.Field(default_factory=grants.new_secret)
    verifier: str = pydantic.Field(default_factory=grants.new_secret)
    next: str
    invitation: str = ""
    linking: str = ""
    """The id of the browser's grant whose member is to be linked."""


async def begin(visit: Visit) -> Response:
    if code := visit.query("code"):
        signing_in.check_rate(visit)
        await invitations.find(visit.db, code)
    return await _leave(visit, Attempt(next=visit.next, invitation=code))


async def begin_link(visit: Visit) -> Response:
    back = visit.url("/account").removeprefix(visit.prefix)
    return await _leave(visit, Attempt(next=back, linking=visit.caller.grant_id))


async def _leave(visit: Visit, attempt: Attempt) -> Response:
    state = secrets.token_hex(16)
    kept = base64.urlsafe_b64encode(attempt.model_dump_json().encode()).decode()
    if len(kept) > MAX_COOKIE_CHARS:
        raise InvalidInput(
            "that link is too long to follow from here. Sign in, then open it again."
        )
    provider = _provider(visit)
    response = redirect(
        await provider.sign_in_url(state=state, nonce=attempt.nonce, verifier=attempt.verifier)
    )
    _keep(visit, response, state, kept)
    return response


async def finish(visit: Visit) -> Response:
    state = visit.query("state")
    attempt = _attempt(visit, state)
    person = await _provider(visit).person(
        visit.request.query_params, nonce=attempt.nonce, verifier=attempt.verifier
    )
    signed_in = await _admit(visit, attempt, person)
    if signed_in.accounts:
        response = await signing_in.enter(visit, signed_in.accounts, own_path(attempt.next))
        cookies.write_notices(response, visit.prefix, signed_in.notices)
    else:
        visit.notices = signed_in.notices
        response = await visit.page("no_access.html", person=person, next=own_path(attempt.next))
        response.status_code = 403
    _keep(visit, response, state, "")
    return response


async def _admit(visit: Visit, attempt: Attempt, person: Person) -> people.SignIn:
    if attempt.invitation:
        return await people.accept_invitation(visit.db, person, attempt.invitation)
    if not attempt.linking:
        return await people.sign_in(visit.db, person)
    if all(grant.id != attempt.linking for grant in await sign_ins.find(visit.db, visit.secret)):
        raise Forbidden("this browser signed out or in meanwhile, so no account was linked.")
    caller = await visit.request.app.state.token_cache.authenticate_grant(attempt.linking)
    return await people.link(visit.db, person, caller)


def _attempt(visit: Visit, state: str) -> Attempt:
    with contextlib.suppress(KeyError, ValueError):
        kept = visit.request.cookies[_COOKIE + state]
        return Attempt.model_validate_json(base64.urlsafe_b64decode(kept))
    raise Forbidden("that sign-in was not begun in this browser, or took too long. Try again.")


def _keep(visit: Visit, response: Response, state: str, value: str) -> None:
    path = visit.prefix + CALLBACK_PATH
    cookies.put(visit.request, response, _COOKIE + state, value, path, ATTEMPT_LIFETIME)


def _provider(visit: Visit) -> Provider:
    signing_in.check_rate(visit)
    return Provider(visit.settings, visit.base_url)
