"""Sends a browser to the identity provider, takes it back, and asks before making it a member.

Each attempt has a cookie of its own, so that several tabs can sign in, through any replica.
"""

import base64
import contextlib
import secrets
from datetime import timedelta
from typing import Any

import pydantic
from starlette.responses import Response

from thoughtline.core.access import admission, linking
from thoughtline.core.accounts import grants, invitations, people
from thoughtline.core.accounts.people import Person
from thoughtline.errors import Conflict, Forbidden, InvalidInput, ServerUnreachable
from thoughtline.models import Caller
from thoughtline.oauth.provider import CALLBACK_PATH, Provider
from thoughtline.web import cookies
from thoughtline.web.pages import joining, signing_in
from thoughtline.web.visit import Visit, own_path, redirect

QUESTION_PATH = f"{CALLBACK_PATH}/confirm"
ATTEMPT_LIFETIME = timedelta(minutes=30)
MAX_COOKIE_CHARS = 4_000

_COOKIE = "thoughtline-sso-"


class Attempt(pydantic.BaseModel):
    state: str = pydantic.Field(default_factory=lambda: secrets.token_hex(16))
    nonce: str = pydantic.Field(default_factory=grants.new_secret)
    verifier: str = pydantic.Field(default_factory=grants.new_secret)
    secret: str = pydantic.Field(default_factory=grants.new_secret)
    """Under it the server remembers who came back, which the cookie could not be trusted with."""
    next: str
    invitation: str = ""
    linking: str = ""
    """The id of the browser's grant whose member is to be linked."""
    offers: list[str] = []

    @property
    def is_for_a_member(self) -> bool:
        return bool(self.invitation or self.linking)


async def form(visit: Visit) -> Response:
    """Shown when the provider cannot be reached, with the invitation if there was one."""
    return await (joining.form if visit.query("code") else signing_in.form)(visit)


async def begin(visit: Visit) -> Response:
    if code := visit.query("code"):
        signing_in.check_rate(visit)
        await invitations.find(visit.db, code)
    attempt = Attempt(next=visit.next, invitation=code, linking=visit.query("link"))
    return await _leave(visit, attempt, choose=bool(visit.query("another")))


async def begin_link(visit: Visit) -> Response:
    back = visit.url("/account").removeprefix(visit.prefix)
    return await _leave(visit, Attempt(next=back, linking=visit.caller.grant_id), choose=True)


async def _leave(visit: Visit, attempt: Attempt, *, choose: bool) -> Response:
    address = await _provider(visit).sign_in_url(
        state=attempt.state, nonce=attempt.nonce, verifier=attempt.verifier, choose=choose
    )
    return _keeping(visit, attempt, redirect(address))


async def finish(visit: Visit) -> Response:
    if (attempt := _attempt(visit)) is None:
        return await _too_late(visit)
    try:
        person = await _provider(visit).person(
            visit.request.query_params, nonce=attempt.nonce, verifier=attempt.verifier
        )
    except (Forbidden, ServerUnreachable) as error:
        return await _failed(visit, attempt, error)
    if attempt.is_for_a_member:
        return await _ask(visit, attempt, person)
    return await _go_on(visit, attempt, person, await admission.sign_in(visit.db, person))


async def question(visit: Visit) -> Response:
    signing_in.check_rate(visit)
    attempt = _attempt(visit)
    person = await people.remembered(visit.db, attempt.secret) if attempt else None
    if not (attempt and person):
        return await _too_late(visit, attempt)
    if not attempt.is_for_a_member:
        held = await signing_in.held(visit)
        tokens = [g for g in held if g.is_from_an_admin and g.workspace in attempt.offers]
        return await _page(visit, attempt, "newcomer.html", person=person, held=held, tokens=tokens)
    try:
        link = await linking.preview(visit.db, person, await _member(visit, attempt))
    except (Conflict, Forbidden, InvalidInput) as error:
        return await _failed(visit, attempt, error)
    return await _page(visit, attempt, "link.html", person=person, link=link)


async def answer(visit: Visit) -> Response:
    attempt, typed = _attempt(visit), visit.form.typed
    person = await people.remembered(visit.db, attempt.secret) if attempt else None
    if not (attempt and person):
        return await _too_late(visit, attempt)
    # The page that was answered may be an earlier one of this attempt, reached with Back.
    if typed.get("answer") == "link" and attempt.is_for_a_member:
        signed_in = await linking.link(visit.db, person, await _member(visit, attempt))
    elif typed.get("answer") == "join":
        signed_in = await admission.sign_in(visit.db, person, is_new=True)
    elif "token_id" in typed:
        attempt.linking = typed["token_id"]
        return await _ask(visit, attempt, person)
    else:
        token = await signing_in.typed_token(visit)
        await linking.preview(visit.db, person, token.caller)
        attempt.linking = token.id
        return await signing_in.enter(visit, [token], await _ask(visit, attempt, person))
    return await _go_on(visit, attempt, person, signed_in)


async def _member(visit: Visit, attempt: Attempt) -> Caller:
    if attempt.invitation:
        return (await invitations.find(visit.db, attempt.invitation)).caller
    for grant in await signing_in.held(visit):
        if grant.id == attempt.linking:
            return grant.caller
    raise Forbidden("this browser signed out or in meanwhile, so no account was linked.")


async def _ask(visit: Visit, attempt: Attempt, person: Person) -> Response:
    await people.remember(visit.db, attempt.secret, person)
    return _keeping(visit, attempt, visit.go_to(QUESTION_PATH, state=attempt.state))


async def _go_on(
    visit: Visit, attempt: Attempt, person: Person, signed_in: admission.SignIn
) -> Response:
    visit.notices = []
    if signed_in.offers:
        attempt.invitation, attempt.linking, attempt.offers = "", "", signed_in.offers
        response = await _ask(visit, attempt, person)
    else:
        await people.forget(visit.db, attempt.secret)
        if signed_in.accounts:
            response = visit.go_to(own_path(attempt.next))
        else:
            visit.notices = signed_in.notices
            response = await _page(visit, attempt, "no_access.html", status_code=403, person=person)
        _put_cookie(visit, response, attempt.state, "")
    if signed_in.accounts or signed_in.offers:
        cookies.write_notices(response, visit.prefix, signed_in.notices)
    if signed_in.accounts:
        await signing_in.enter(visit, signed_in.accounts, response)
    return response


async def _failed(
    visit: Visit, attempt: Attempt, error: Conflict | Forbidden | InvalidInput | ServerUnreachable
) -> Response:
    visit.error = error
    status_code = 503 if isinstance(error, ServerUnreachable) else 403
    return await _page(visit, attempt, "no_access.html", status_code=status_code)


async def _too_late(visit: Visit, attempt: Attempt | None = None) -> Response:
    """Most often someone has pressed Back after signing in."""
    if attempt:
        return await _failed(visit, attempt, Forbidden("that took too long, so nothing was done."))
    if await signing_in.held(visit):
        # The second click of a double click can come with the new cookie, and so is out of date.
        visit.error = None
        visit.notices.append("That sign-in is over, and nothing has changed since.")
        return await signing_in.form(visit)
    visit.error = Forbidden(
        "that sign-in was not begun in this browser, is over, or took too long. Sign in again, "
        "or open your invitation again."
    )
    return await signing_in.form(visit, 403)


async def _page(visit: Visit, attempt: Attempt, template: str, **values: Any) -> Response:
    """Each of these pages can begin the attempt again, with all that it was for."""
    wanted = {"next": own_path(attempt.next), "code": attempt.invitation, "link": attempt.linking}
    return await signing_in.page_with_cookie(
        visit, template, wanted=wanted, offers=attempt.offers, **values
    )


def _attempt(visit: Visit) -> Attempt | None:
    with contextlib.suppress(KeyError, ValueError):
        kept = visit.request.cookies[_COOKIE + visit.query("state")]
        attempt = Attempt.model_validate_json(base64.urlsafe_b64decode(kept))
        return attempt.model_copy(update={"state": visit.query("state")})
    return None


def _keeping(visit: Visit, attempt: Attempt, response: Response) -> Response:
    kept = base64.urlsafe_b64encode(attempt.model_dump_json(exclude={"state"}).encode()).decode()
    if len(kept) > MAX_COOKIE_CHARS:
        raise InvalidInput(
            "that link is too long to follow from here. Sign in, then open it again."
        )
    _put_cookie(visit, response, attempt.state, kept)
    return response


def _put_cookie(visit: Visit, response: Response, state: str, value: str) -> None:
    path = visit.prefix + CALLBACK_PATH
    cookies.put(visit.request, response, _COOKIE + state, value, path, ATTEMPT_LIFETIME)


def _provider(visit: Visit) -> Provider:
    signing_in.check_rate(visit)
    return Provider(visit.settings, visit.base_url)
