"""One-time links that make someone a member, in place of a token that is passed on by hand."""

from datetime import timedelta

from thoughtline.core.accounts import grants, handover, members, tokens
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.db import Tx, reads, tables, writes
from thoughtline.errors import InvalidInput
from thoughtline.models import Caller, Role, now

PREFIX = "tl_invite_"
LIFETIME = timedelta(days=7)


@writes
def create(
    tx: Tx, caller: Caller, member: str, role: Role, *, same_person: bool = False
) -> tuple[Grant, str]:
    """The invitation and its code."""
    caller.require(Role.ADMIN)
    member, kind = members.checked_name("member", member), GrantKind.INVITATION
    code = PREFIX + grants.new_secret()
    columns = {"hash": grants.hashed_invitation(code), "expires_at": now() + LIFETIME}
    if not same_person:
        handover.check(tx, caller, member, kind)
    return grants.add(tx, caller, "invitation.create", member, role, kind, **columns), code


def _find(tx: Tx, code: str) -> Grant:
    match grants.select(tx, hash=grants.hashed_invitation(code)):
        case [invitation] if invitation.status == "active":
            return invitation
    raise _unusable()


find = reads(_find)


def use(tx: Tx, invitation: Grant) -> None:
    members.lock(tx, invitation.workspace_id)
    unused = tables.tokens.update().filter_by(id=invitation.id, revoked_at=None)
    if not tx.run(unused.values(revoked_at=now(), last_used_at=now())):
        raise _unusable()
    grants.record(tx, invitation.caller, "invitation.accept", invitation)


@writes
def trade_for_token(tx: Tx, code: str) -> tuple[Grant, str]:
    """Without an identity provider, a token is what lets the new member sign in again."""
    use(tx, invited := _find(tx, code))
    secret = tokens.PREFIX + grants.new_secret()
    by, kind, digest = invited.caller, GrantKind.TOKEN, grants.hashed(secret)
    return grants.add(tx, by, "token.create", by.member, by.role, kind, hash=digest), secret


def _unusable() -> InvalidInput:
    return InvalidInput(
        "this invitation has been used, has expired or was withdrawn, or its link was cut short. "
        "Ask for a new one."
    )
