"""An invitation's page. Opening it uses nothing up, since chat programs open the links they see."""

from starlette.responses import Response

from thoughtline.core.accounts import invitations, sign_ins
from thoughtline.errors import Forbidden, InvalidInput
from thoughtline.web import cookies
from thoughtline.web.pages import members, signing_in
from thoughtline.web.visit import Visit


async def form(visit: Visit) -> Response:
    signing_in.check_rate(visit)
    try:
        invitation = await invitations.find(visit.db, visit.query("code"))
    except InvalidInput:
        if not await signing_in.held(visit):
            raise
        # Most often someone has pressed Back after accepting it.
        visit.notices.append(
            "That invitation has been used, or no longer works. If you have not accepted it "
            "yourself, ask for a new one."
        )
        return await signing_in.form(visit)
    return await signing_in.page_with_cookie(visit, "join.html", invitation=invitation)


async def take_token(visit: Visit) -> Response:
    signing_in.check_rate(visit)
    if visit.settings.oidc_issuer:
        # A token would go on working after the provider has ended its holder's access.
        raise Forbidden("accept this invitation with your company account.")
    token, secret = await invitations.trade_for_token(visit.db, visit.query("code"))
    visit.secret = await sign_ins.begin(visit.db, [token], visit.secret)
    visit.signed_in = token.caller
    response = await members.show_token(visit, token, secret, "/")
    cookies.write(visit.request, response, visit.prefix, visit.secret)
    return response
