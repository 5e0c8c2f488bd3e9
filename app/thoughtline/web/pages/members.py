"""Members, their tokens and clients, and who may become one."""

import functools
from collections.abc import Awaitable, Callable

from starlette.responses import Response

from thoughtline.clients.configurations import Target
from thoughtline.core import links
from thoughtline.core.access import leaving
from thoughtline.core.accounts import (
    admission_rules,
    bars,
    grants,
    handover,
    invitations,
    members,
    tokens,
)
from thoughtline.core.accounts.admission_rules import Claim
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.errors import Conflict, InvalidInput
from thoughtline.models import Role
from thoughtline.web.revoking import Revoking
from thoughtline.web.visit import Visit


async def connect(visit: Visit, *, is_empty: bool = False) -> Response:
    target = Target(f"{visit.base_url}/mcp", signs_in=visit.settings.oauth)
    return await visit.page("connect.html", target=target, is_empty=is_empty)


async def listed(visit: Visit) -> Response:
    known = await grants.list_all(visit.db, visit.caller)
    # Clients and invitations come and go, so the ones that have ended would bury the rest.
    passing = GrantKind.CLIENT, GrantKind.INVITATION
    shown = [each for each in known if not (each.has_ended and each.kind in passing)]
    return await visit.page(
        "members.html",
        members=await members.list_names(visit.db, visit.caller),
        rules=await admission_rules.list_rules(visit.db, visit.caller),
        barred=await bars.list_all(visit.db, [visit.caller]),
        grants=sorted(shown, key=lambda grant: grant.has_ended),
        first_of={each.member: each for each in reversed(shown) if not each.has_ended},
        revoking=Revoking(visit.caller, known),
    )


async def create_token(visit: Visit) -> Response:
    typed, role = visit.form.typed, visit.form.choice("role", Role.WRITER)
    expires_at = tokens.parse_expiry(typed.get("expires", ""), visit.zone)
    create = functools.partial(tokens.create, role=role, expires_at=expires_at)
    return await _give(visit, create, functools.partial(show_token, back="/members"))


async def show_token(visit: Visit, token: Grant, secret: str, back: str) -> Response:
    """The secret is kept nowhere that the server can read, so there is no redirect."""
    target = Target(links.token_url(visit.base_url, oauth=visit.settings.oauth), secret)
    return await visit.page("token.html", token=token, target=target, back=back)


async def invite(visit: Visit) -> Response:
    role = visit.form.choice("role", Role.WRITER)
    if tokens.parse_expiry(visit.form.typed.get("expires", ""), visit.zone):
        raise InvalidInput(
            "an invitation gives access that does not expire. Clear Expires, or create a token."
        )
    return await _give(visit, functools.partial(invitations.create, role=role), _show_invitation)


async def _show_invitation(visit: Visit, invitation: Grant, code: str) -> Response:
    link = visit.base_url + links.invitation_path(code)
    return await visit.page("invitation.html", invitation=invitation, link=link)


async def _give(
    visit: Visit,
    create: Callable[..., Awaitable[tuple[Grant, str]]],
    show: Callable[[Visit, Grant, str], Awaitable[Response]],
) -> Response:
    db, caller, member = visit.db, visit.caller, visit.form.typed.get("member", "")
    notice = await handover.notice(db, caller, member)
    try:
        made = await create(db, caller, member, same_person=visit.is_confirmed)
    except handover.NameTaken as taken:
        question = f"Is this for the same {member.strip()}?"
        return await _ask(visit, taken, question, "It is the same person")
    if notice:
        visit.notices.append(notice)
    return await show(visit, *made)


async def _ask(visit: Visit, conflict: Conflict, question: str, action: str) -> Response:
    effect = conflict.message[:1].upper() + conflict.message[1:]
    return await visit.ask(
        "choice.html", question=question, effect=effect, action=action, back="/members"
    )


async def revoke_token(visit: Visit) -> Response:
    await leaving.revoke(visit.db, visit.caller, visit.form.typed.get("token_id", ""))
    return visit.go_to("/members")


async def put_rule(visit: Visit) -> Response:
    form = visit.form
    claim, role = form.choice("claim", Claim.DOMAIN), form.choice("admitted_as", Role.WRITER)
    value = form.typed.get("value", "")
    try:
        said = await admission_rules.put(
            visit.db, visit.caller, claim, value, role, may_change=visit.is_confirmed
        )
    except admission_rules.RuleExists as exists:
        return await _ask(visit, exists, "Change that rule's role?", f"Change it to {role}")
    return visit.go_to("/members", said)


async def remove_rule(visit: Visit) -> Response:
    claim, value = visit.form.choice("claim", Claim.DOMAIN), visit.form.typed.get("value", "")
    said = await admission_rules.remove(visit.db, visit.caller, claim, value)
    return visit.go_to("/members", said)
