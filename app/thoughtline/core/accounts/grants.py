"""Grants: each is one member's access to one workspace, in one role.

A grant that a member made with another grant never outranks or outlasts it.
"""

import dataclasses
import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.core.accounts import audit, members
from thoughtline.db import Change, Row, Tx, one_of, reads
from thoughtline.db.tables import oauth_secrets, tokens, workspaces
from thoughtline.errors import Forbidden, LimitExceeded, NotFound, Unauthorized
from thoughtline.models import Caller, Role, now
from thoughtline.settings import Settings

ID_CHARS = 8
MOST_PER_MEMBER = 200
TO_GET_AN_ADMIN = (
    "Only someone with access to the server can then make one, with the command "
    "“thoughtline token create --role admin”."
)

_ROWS = (
    sa.select(tokens, workspaces.c.name.label("workspace"))
    .where(tokens.c.workspace_id == workspaces.c.id)
    .order_by(tokens.c.member, tokens.c.created_at)
)


class GrantKind(StrEnum):
    TOKEN = "token"
    CLIENT = "client"
    """An OAuth client that the member approved."""
    ACCOUNT = "account"
    """The member's account at the identity provider."""
    INVITATION = "invitation"


@dataclass(frozen=True, slots=True, kw_only=True)
class Grant:
    """A grant as it takes effect, narrowed by the one that it was made with. It has no secret."""

    id: str
    workspace_id: int
    workspace: str
    member: str
    role: Role
    kind: GrantKind
    name: str | None
    parent_id: str | None
    person: str | None
    """An account's issuer and subject."""
    rule: str | None
    """The admission rule that an account depends on."""
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    lifted_at: datetime | None
    recheck_at: datetime | None
    """From then on the grant is paused, until its member signs in at the provider again."""
    last_used_at: datetime | None

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "used" if self.kind is GrantKind.INVITATION and self.last_used_at else "revoked"
        if self.expires_at and self.expires_at <= now():
            return "expired"
        return "paused" if self.recheck_at and self.recheck_at <= now() else "active"

    def turned_off(self, settings: Settings) -> str | None:
        """The way in that the grant depends on, if these settings turn it off."""
        if self.kind is GrantKind.CLIENT and not settings.oauth:
            return "OAuth"
        # Only an account, and what was made with one, has a time to be checked again.
        return "single sign-on" if self.recheck_at and not settings.oidc_issuer else None

    def status_under(self, settings: Settings) -> str:
        """The status to show. A grant is `off` until its way in is turned on again."""
        return "off" if self.turned_off(settings) and not self.has_ended else self.status

    @property
    def has_ended(self) -> bool:
        return self.status in ("revoked", "expired", "used")

    @property
    def is_from_an_admin(self) -> bool:
        """Whether it is a token that depends on no other grant."""
        return self.kind is GrantKind.TOKEN and not self.parent_id

    @property
    def described(self) -> str:
        name = f" {text.quoted(self.name)}" if self.name else ""
        return f"{self.id}, the {self.role} {self.kind}{name} of {self.member} in {self.workspace}"

    @property
    def caller(self) -> Caller:
        return Caller(self.workspace_id, self.workspace, self.member, self.role, self.id)


def new_secret() -> str:
    return secrets.token_hex(24)


def hashed(secret: str) -> str:
    """A secret is 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def hashed_invitation(code: str) -> str:
    """Differs from the hash of a token, so that no release can take the code for one."""
    return hashed(f"invitation {code}")


def select(tx: Tx, /, *which: sa.ColumnElement[bool], **columns: object) -> list[Grant]:
    equal = (tokens.c[name] == value for name, value in columns.items())
    found = [_of_row(row) for row in tx.rows(_ROWS.where(*which, *equal))]
    parent_ids = {grant.parent_id for grant in found if grant.parent_id}
    if not parent_ids:
        return found
    parents = {each.id: each for each in select(tx, one_of(tokens.c.id, parent_ids))}
    return [_within(each, parents[each.parent_id]) if each.parent_id else each for each in found]


def _of_row(row: Row) -> Grant:
    values = {field.name: getattr(row, field.name) for field in dataclasses.fields(Grant)}
    values |= {"role": Role(row.role), "kind": GrantKind(row.kind)}
    return Grant(**values)


def _within(grant: Grant, parent: Grant) -> Grant:
    def earlier(*times: datetime | None) -> datetime | None:
        return min(filter(None, times), default=None)

    return dataclasses.replace(
        grant,
        role=grant.role if parent.role.covers(grant.role) else parent.role,
        expires_at=earlier(grant.expires_at, parent.expires_at),
        revoked_at=earlier(grant.revoked_at, parent.revoked_at),
        recheck_at=parent.recheck_at,
    )


def of_caller(tx: Tx, caller: Caller) -> Grant:
    """The caller's grant as it stands now, which a cached `Caller` may lag behind."""
    match select(tx, id=caller.grant_id):
        case [grant] if grant.status == "active":
            return grant
    raise Unauthorized("your access has ended, so nothing was done.")


def add(
    tx: Tx, by: Caller, action: str, member: str, role: Role, kind: GrantKind, **columns: Any
) -> Grant:
    """Adds the member too, if they are new. Without a `hash`, no secret opens the grant."""
    members.ensure(tx, by.workspace_id, member)
    grant_id = ids.derived(new_secret(), chars=ID_CHARS)
    row = {"id": grant_id, "workspace_id": by.workspace_id, "member": member, "created_at": now()}
    row |= {"role": role.value, "kind": kind.value, "hash": hashed(new_secret())}
    tx.run(tokens.insert().values(row | columns))
    (grant,) = select(tx, id=grant_id)
    record(tx, by, action, grant)
    return grant


def derive(
    tx: Tx, caller: Caller, action: str, role: Role, kind: GrantKind, **columns: Any
) -> Grant:
    """A further grant for the caller, which ends with the one that they are using."""
    own = of_caller(tx, caller).role
    if not own.covers(role):
        raise Forbidden(
            f"your role in {text.quoted(caller.workspace)} is {own}, so you cannot give {role}."
        )
    if sum(not each.has_ended for each in _own(tx, caller)) >= MOST_PER_MEMBER:
        raise LimitExceeded(
            f"a member may have {MOST_PER_MEMBER} clients and tokens. Revoke one on your "
            "account page."
        )
    return add(tx, caller, action, caller.member, role, kind, parent_id=caller.grant_id, **columns)


def record(tx: Tx, by: Caller, action: str, grant: Grant) -> None:
    facts = filter(None, (grant.member, grant.role, grant.name))
    audit.record(tx, by, action, f"{grant.id} ({', '.join(facts)})")


def _own(tx: Tx, caller: Caller) -> list[Grant]:
    return select(tx, workspace_id=caller.workspace_id, member=caller.member)


list_own = reads(_own)


@reads
def list_all(tx: Tx, caller: Caller) -> list[Grant]:
    caller.require(Role.ADMIN)
    return select(tx, workspace_id=caller.workspace_id)


@reads
def count_active(tx: Tx, settings: Settings) -> int:
    """Counts across all workspaces, for operators."""
    return sum(grant.status_under(settings) == "active" for grant in select(tx))


@reads
def locate(tx: Tx, id_or_secret: str) -> Grant:
    """For operators: it looks in every workspace, and takes a client's token or an invitation."""
    given = text.storable(id_or_secret).strip()
    grant_id = tx.value(sa.select(oauth_secrets.c.token_id).filter_by(hash=hashed(given))) or given
    by_hash = tokens.c.hash.in_([hashed(given), hashed_invitation(given)])
    for grant in select(tx, (tokens.c.id == grant_id) | by_hash):
        return grant
    raise NotFound("there is no such token. `thoughtline token list` shows their ids.")


def may_revoke(caller: Caller, grant: Grant) -> bool:
    """A member may not revoke their own account, because only an admin could let them back in."""
    is_own = grant.member == caller.member and caller.role.covers(grant.role)
    return caller.role is Role.ADMIN or (is_own and grant.kind is not GrantKind.ACCOUNT)


def with_dependants(ending: Iterable[Grant], among: Sequence[Grant]) -> set[str]:
    """The ids of these grants, and of all that would end with them."""
    found = {grant.id for grant in ending}
    while more := {grant.id for grant in among if grant.parent_id in found} - found:
        found |= more
    return found


def admins(among: Iterable[Grant]) -> set[str]:
    """The ids of the grants with which someone can manage the workspace."""
    signing_in = (each for each in among if each.kind in (GrantKind.TOKEN, GrantKind.ACCOUNT))
    return {each.id for each in signing_in if each.role is Role.ADMIN and each.status == "active"}


def still_open(revoked: Grant, among: Sequence[Grant]) -> str:
    """An account and an admin's token outlast each other, which their revoker may not expect."""
    kinds = {GrantKind.ACCOUNT: "a company account", GrantKind.TOKEN: "a token"}
    if revoked.parent_id or revoked.kind not in kinds:
        return ""
    return " ".join(
        f"{each.member} keeps access as {each.role}, through {kinds[each.kind]} ({each.id})."
        for each in among
        if each.member == revoked.member
        and each.kind in kinds.keys() - {revoked.kind}
        and not (each.has_ended or each.parent_id)
    )


def end(tx: Tx, by: Caller, which: sa.ColumnElement[bool], why: str = "") -> list[Grant]:
    """Revokes grants of the workspace with no check of the role. `why` is the audited action."""
    unrevoked = (
        tokens.update().filter_by(workspace_id=by.workspace_id, revoked_at=None).where(which)
    )
    ended_ids = tx.values(unrevoked.values(revoked_at=now()).returning(tokens.c.id))
    ended = select(tx, one_of(tokens.c.id, ended_ids))
    for grant in ended:
        record(tx, by, why or "token.revoke", grant)
    if ended:
        tx.announce(Change(by.workspace_id, "tokens"))
    return ended
