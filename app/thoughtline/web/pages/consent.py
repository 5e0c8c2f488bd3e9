"""Where a member approves an OAuth client, for one workspace and role."""

from typing import Any

from starlette.responses import Response

from thoughtline.core.access import exchanges
from thoughtline.errors import Forbidden, OAuthRefusal
from thoughtline.models import Caller, Role
from thoughtline.oauth import authorization, client_metadata, documents
from thoughtline.web.visit import Visit, redirect


async def form(visit: Visit) -> Response:
    asked = await authorization.of_request(visit.request, visit.caller)
    values: dict[str, Any] = {
        "client": asked.client,
        "destination": client_metadata.destination(asked.redirect_uri),
    }
    try:
        asked.check()
    except OAuthRefusal as refusal:
        way_back = asked.answer(**refusal.fields_for_client)
        if client_metadata.is_loopback(asked.redirect_uri):
            return redirect(way_back)
        # Anyone can register any address, so sending a browser there unasked would serve phishing.
        visit.error = refusal
        return await visit.page("consent_refused.html", 400, way_back=way_back, **values)
    held = _held(visit)
    return await visit.page(
        "consent.html",
        workspaces={each.grant_id: each.workspace for each in held},
        highest=max((each.role for each in held), key=list(Role).index),
        publisher=documents.publisher(asked.client.id),
        is_local=client_metadata.is_local(asked.redirect_uri),
        lasting_days=exchanges.lasting_days(asked.client),
        **values,
    )


async def answer(visit: Visit) -> Response:
    asked = await authorization.of_request(visit.request, visit.caller)
    asked.check()
    if visit.form.typed.get("answer") != "approve":
        return redirect(asked.answer(error="access_denied", error_description="It was declined."))
    chosen = visit.form.typed.get("token_id", visit.caller.grant_id)
    caller = next((each for each in _held(visit) if each.grant_id == chosen), None)
    if caller is None:
        raise Forbidden("this browser is not signed in to that workspace.")
    code = await exchanges.approve(
        visit.db,
        caller,
        asked.client,
        visit.form.choice("role", Role.READER),
        audience=visit.base_url,
        challenge=asked.challenge,
        redirect_uri=asked.redirect_uri,
    )
    return redirect(asked.answer(code=code))


def _held(visit: Visit) -> list[Caller]:
    return [visit.caller, *(grant.caller for grant in visit.others)]
