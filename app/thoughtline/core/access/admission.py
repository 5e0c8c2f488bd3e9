"""Which workspaces someone gets into when they sign in at the provider, and as which member.

An account is a grant. It is found by issuer and subject, never by an address or a name.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from thoughtline.core.access import merging
from thoughtline.core.accounts import admission_rules, bars, grants, members
from thoughtline.core.accounts.admission_rules import Rule
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.core.accounts.people import Person
from thoughtline.db import Change, Tx, writes
from thoughtline.db.tables import tokens
from thoughtline.models import Caller, Role, now


@dataclass(slots=True)
class SignIn:
    accounts: list[Grant] = field(default_factory=list)
    """The person's active accounts, beginning with the one to open."""
    offers: list[str] = field(default_factory=list)
    """Workspaces that admit the person, once they have said that they hold no token there."""
    notices: list[str] = field(default_factory=list)


def admit(tx: Tx, person: Person, *, is_new: bool = False, first_id: int = 0) -> SignIn:
    """`is_new` takes up the offers. `first_id` is that of the workspace to open."""
    tx.lock(admission_rules.LOCK)
    rules, signed_in = admission_rules.admitting(tx, person.domain, person.groups), SignIn()
    for account in grants.select(tx, person=person.key, revoked_at=None):
        _recheck(tx, person, account, rules.pop(account.workspace_id, None))
    for workspace_id in sorted(rules):
        _admit_by(tx, person, rules[workspace_id], signed_in, is_new)
    known = grants.select(tx, person=person.key)
    active = [account for account in known if account.status == "active"]
    active.sort(key=lambda each: (bool(each.last_used_at), each.last_used_at), reverse=True)
    signed_in.accounts = sorted(active, key=lambda each: each.workspace_id != first_id)
    if not (active or signed_in.notices):
        ended = {each.workspace for each in known if each.revoked_at and not each.lifted_at}
        signed_in.notices += map(_was_ended, sorted(ended))
    for account in active:
        signed_in.notices += _reclaim(tx, account, known)
    signed_in.notices += _unknown_claims(tx, person, active)
    return signed_in


sign_in = writes(admit)


def put(tx: Tx, person: Person, member: Caller, rule: Rule | None, action: str) -> None:
    """Makes the person this member. With a `rule`, the account follows the rules from now on."""
    role = rule.role if rule else member.role
    if own := grants.select(
        tx, workspace_id=member.workspace_id, person=person.key, revoked_at=None
    ):
        _renew(tx, person, own[0], role, rule)
    else:
        grants.add(
            tx, member, action, member.member, role, GrantKind.ACCOUNT, **_columns(person, rule)
        )


def _admit_by(tx: Tx, person: Person, rule: Rule, signed_in: SignIn, is_new: bool) -> None:
    members.lock(tx, rule.workspace_id)
    known = grants.select(tx, workspace_id=rule.workspace_id)
    former = _former_name(person, known)
    if bars.against(tx, rule.workspace_id, person):
        signed_in.notices.append(_was_ended(rule.workspace))
    elif not former and bars.resembles_a_leaver(tx, rule.workspace_id, person):
        signed_in.notices.append(
            f"No rule admits you to {rule.workspace}, because someone with a name like yours had "
            "their access ended. If you have a token, sign in with it and link your account. "
            "Otherwise ask an admin for an invitation."
        )
    elif not former and members.is_taken(tx, rule.workspace_id, person.name):
        signed_in.notices.append(
            f"{rule.workspace} has a member {person.name} already. If that is you, sign in "
            "with your token and link your account, or ask an admin for an invitation."
        )
    elif former or is_new or not _has_token_members(known):
        member = Caller(rule.workspace_id, rule.workspace, former or person.name, rule.role, "")
        put(tx, person, member, rule, "account.admit")
    else:
        signed_in.offers.append(rule.workspace)


def _former_name(person: Person, known: list[Grant]) -> str | None:
    """Who they were before a bar that has been lifted, unless that member has been used since."""
    theirs = [
        account
        for account in known
        if account.person == person.key and not any(_outlasts(each, account) for each in known)
    ]
    return max(theirs, key=lambda each: each.created_at).member if theirs else None


def _outlasts(grant: Grant, account: Grant) -> bool:
    """Whether the member still has the grant, or was given it after losing the account."""
    is_later = account.revoked_at is not None and grant.created_at > account.revoked_at
    was_given = is_later and grant.kind is not GrantKind.INVITATION
    return grant.member == account.member and (was_given or not grant.has_ended)


def _has_token_members(known: list[Grant]) -> bool:
    active = [each for each in known if each.status == "active"]
    linked = {each.member for each in active if each.kind is GrantKind.ACCOUNT}
    return any(each.is_from_an_admin and each.member not in linked for each in active)


def _recheck(tx: Tx, person: Person, account: Grant, rule: Rule | None) -> None:
    """An account that a rule admitted follows the rules. An invited one keeps its role."""
    barring = bars.against(tx, account.workspace_id, person)
    # An account that is younger than a bar was invited in spite of it.
    if any(bar.created_at > account.created_at for bar in barring):
        grants.end(tx, account.caller, tokens.c.id == account.id)
    elif account.rule is None:
        _renew(tx, person, account, account.role, None)
    elif account.status == "active" and admission_rules.claim_of(account.rule) in person.unknown:
        # Nothing was said of what admitted them, so they keep the time that they have left.
        return
    elif rule:
        _renew(tx, person, account, rule.role, rule)
    else:
        tx.run(tokens.update().filter_by(id=account.id).values(recheck_at=now()))
        tx.announce(Change(account.workspace_id, "tokens"))


def _reclaim(tx: Tx, account: Grant, known: list[Grant]) -> Iterator[str]:
    """Linking once left behind the member that a rule had made of the person, with their work."""
    for left in known:
        is_elsewhere = left.workspace_id != account.workspace_id or left.member == account.member
        if is_elsewhere or not left.rule or left.lifted_at or left.name != left.member:
            continue
        members.lock(tx, account.workspace_id)
        roots = grants.select(
            tx, workspace_id=left.workspace_id, member=left.member, parent_id=None
        )
        if [each.id for each in roots] == [left.id]:
            merging.merge(tx, left.member, account.caller)
            yield f"What you wrote in {account.workspace} as {left.member} is yours again."


def _unknown_claims(tx: Tx, person: Person, active: list[Grant]) -> list[str]:
    """Why a rule could not be checked, where it may have changed what the person gets."""
    settled = {each.workspace_id for each in active if not each.rule}
    inside = {each.workspace_id for each in active}
    asked = {
        rule.claim
        for rule in admission_rules.on_claims(tx, person.unknown)
        if not active or rule.workspace_id in inside - settled
    }
    return [f"No rule for a {claim} could be checked: {person.unknown[claim]}" for claim in asked]


def _renew(tx: Tx, person: Person, account: Grant, role: Role, rule: Rule | None) -> None:
    this = tokens.c.id == account.id
    tx.run(tokens.update().where(this).values(role=role.value, **_columns(person, rule)))
    tx.announce(Change(account.workspace_id, "tokens"))
    if role is not account.role:
        grants.record(tx, account.caller, "account.role", *grants.select(tx, this))


def _columns(person: Person, rule: Rule | None) -> dict[str, object]:
    return {
        "person": person.key,
        "name": person.name,
        "rule": rule and rule.name,
        "recheck_at": person.recheck_at,
    }


def _was_ended(workspace: str) -> str:
    return f"An admin has ended your access to {workspace}. Only an admin can let you back in."
