"""A member's own clients and tokens."""

from starlette.responses import Response

from thoughtline.core.access import leaving, linking
from thoughtline.core.accounts import grants, tokens
from thoughtline.core.accounts.grants import GrantKind
from thoughtline.models import Role
from thoughtline.web.pages import members
from thoughtline.web.revoking import Revoking
from thoughtline.web.site import SIGN_IN
from thoughtline.web.visit import Visit


async def shown(visit: Visit) -> Response:
    caller = visit.caller
    # An admin is told if revoking would leave the workspace without one, which takes all grants.
    known = await (grants.list_all if caller.role is Role.ADMIN else grants.list_own)(
        visit.db, caller
    )
    own = [each for each in known if each.member == caller.member and not each.has_ended]
    # An account at an earlier provider stays paused, and must not keep the new one from a link.
    is_linked = any(each.kind is GrantKind.ACCOUNT and each.status == "active" for each in own)
    used = [each for each in own if each.id == caller.grant_id]
    return await visit.page(
        "account.html",
        grants=own,
        revoking=Revoking(caller, known),
        may_link=any(each.is_from_an_admin for each in used) and not is_linked,
        may_unlink=[each for each in own for by in used if linking.may_unlink(by, each, own)],
        came_by_rule=any(each.rule and each.name == each.member for each in used),
    )


async def create_token(visit: Visit) -> Response:
    typed = visit.form.typed
    token, secret = await tokens.create_own(
        visit.db,
        visit.caller,
        typed.get("name", ""),
        visit.form.choice("role", Role.READER),
        tokens.parse_expiry(typed.get("expires", ""), visit.zone),
    )
    return await members.show_token(visit, token, secret, "/account")


async def revoke(visit: Visit) -> Response:
    await leaving.revoke(visit.db, visit.caller, visit.form.typed.get("token_id", ""))
    return visit.go_to("/account")


async def unlink(visit: Visit) -> Response:
    if not visit.is_confirmed:
        return await visit.ask(
            "choice.html",
            question="Unlink your company account?",
            effect="The clients and tokens that were made with it end. You sign in with your token "
            "again, and can then link any account.",
            action="Unlink",
            back="/account",
        )
    account = await linking.unlink(visit.db, visit.caller, visit.form.typed.get("token_id", ""))
    visit.notices.append(f"{account.name} is no longer linked to {account.member}.")
    if account.id != visit.caller.grant_id:
        return visit.go_to("/account")
    visit.notices.append("Sign in with your token, and you can link another account.")
    return visit.go_to(SIGN_IN, next=visit.url("/account").removeprefix(visit.prefix))
