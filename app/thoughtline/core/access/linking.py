"""Makes a person the member that a token or an invitation is for, and undoes it."""

from dataclasses import dataclass

from thoughtline.core import text
from thoughtline.core.access import admission, merging
from thoughtline.core.accounts import admission_rules, bars, grants, handover, invitations, members
from thoughtline.core.accounts.admission_rules import Rule
from thoughtline.core.accounts.bars import Bar, BarKind
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.core.accounts.handover import Holder
from thoughtline.core.accounts.people import Person
from thoughtline.db import Tx, reads, writes
from thoughtline.db.tables import tokens
from thoughtline.errors import Conflict, Forbidden
from thoughtline.models import Caller, Role


@dataclass(frozen=True, slots=True)
class Link:
    proof: Grant
    """The token or the invitation."""
    rule: Rule | None
    """The rule that admits the person anyway."""
    merged: Holder | None
    """The member that the person is so far, who becomes one with the member of `proof`."""

    @property
    def follows_rule(self) -> bool:
        """An account outlives its token, so one that expires cannot be what admits the person."""
        return self.proof.kind is GrantKind.TOKEN and self.proof.expires_at is not None

    @property
    def role(self) -> Role:
        return self.rule.role if self.rule and self.follows_rule else self.proof.role


def _plan(tx: Tx, person: Person, caller: Caller) -> Link:
    proof = grants.of_caller(tx, caller)
    if proof.kind is not GrantKind.INVITATION and not proof.is_from_an_admin:
        raise Forbidden(
            "to link an account, sign in with a token that an admin made for you, or ask for an "
            "invitation."
        )
    _check_bars(person, proof, bars.against(tx, proof.workspace_id, person))
    known = grants.select(tx, workspace_id=proof.workspace_id)
    live = [each for each in known if not (each.has_ended or each.parent_id)]
    account = next((each for each in live if each.person == person.key), None)
    rule = admission_rules.admitting(tx, person.domain, person.groups).get(proof.workspace_id)
    link = Link(proof, rule, _merged(tx, account, proof, live) if account else None)
    if proof.kind is GrantKind.TOKEN:
        _check_token(person, link, account, live)
    return link


preview = reads(_plan)


@writes
def link(tx: Tx, person: Person, caller: Caller) -> admission.SignIn:
    """The caller's grant is the token or the invitation."""
    tx.lock(admission_rules.LOCK)
    members.lock(tx, caller.workspace_id)
    plan = _plan(tx, person, caller)
    member = plan.proof.caller
    if plan.proof.kind is GrantKind.INVITATION:
        invitations.use(tx, plan.proof)
        for bar in bars.in_force(tx, member.workspace_id):
            is_theirs = bar.covers(person.key, person.name)
            if is_theirs or (bar.kind is BarKind.NAME and bar.name == member.member):
                bars.remove(tx, member, bar.kind, bar.value, bar.name)
    if plan.merged:
        merging.merge(tx, plan.merged.name, member)
    admission.put(tx, person, member, plan.rule if plan.follows_rule else None, "account.link")
    signed_in = admission.admit(tx, person, first_id=member.workspace_id)
    signed_in.notices.insert(0, f"You can now sign in as {member.member} with {person.name}.")
    return signed_in


@writes
def unlink(tx: Tx, caller: Caller, account_id: str) -> Grant:
    """Ends the caller's account, and forgets whose it was, so that it is no bar."""
    tx.lock(admission_rules.LOCK)
    ours = {"workspace_id": caller.workspace_id}
    own = grants.select(tx, **ours, member=caller.member)
    account = next((each for each in own if each.id == account_id), None)
    if not (account and may_unlink(grants.of_caller(tx, caller), account, own)):
        raise Forbidden(
            "you can unlink your own account while you also have a token that an admin made. "
            "Otherwise ask an admin to revoke it and invite you again."
        )
    grants.end(tx, caller, tokens.c.id == account.id, "account.unlink")
    tx.run(tokens.update().filter_by(**ours, person=account.person).values(person=None))
    return account


def may_unlink(used: Grant, account: Grant, own: list[Grant]) -> bool:
    """Only with another way in, and not with a token that was made for a script."""
    has_token = any(each.is_from_an_admin and each.status == "active" for each in own)
    is_live = account.kind is GrantKind.ACCOUNT and not account.has_ended
    return is_live and has_token and not used.parent_id


def _check_bars(person: Person, proof: Grant, barring: list[Bar]) -> None:
    """Only an invitation that an admin has made since, for the one who is barred, outranks it."""
    if not barring:
        return
    names = {person.name, *(bar.name for bar in barring)}
    is_later = all(bar.created_at < proof.created_at for bar in barring)
    if not (proof.kind is GrantKind.INVITATION and proof.member in names and is_later):
        raise Forbidden(
            f"an admin has ended the access of {person.name} to {text.quoted(proof.workspace)}. "
            f"Ask one to lift that bar, or for a new invitation as {text.quoted(barring[0].name)}."
        )


def _merged(tx: Tx, account: Grant, proof: Grant, live: list[Grant]) -> Holder | None:
    """Only a member who is nothing but this account, under its address, can be merged away."""
    if account.member == proof.member:
        return None
    is_alone = all(each is account for each in live if each.member == account.member)
    if not (is_alone and (account.rule or account.member == account.name)):
        raise Conflict(
            f"{account.name} is the member {text.quoted(account.member)} of "
            f"{text.quoted(proof.workspace)} already, and this {proof.kind} is for "
            f"{text.quoted(proof.member)}. Use another account. Or sign in, and unlink this one "
            f"on your account page. The {proof.kind} can still be used."
        )
    return handover.holder(tx, account.workspace_id, account.member)


def _check_token(person: Person, link: Link, account: Grant | None, live: list[Grant]) -> None:
    name = text.quoted(link.proof.member)
    for other in live:
        is_linked = other.member == link.proof.member and other.person and other.status == "active"
        # A rule must not replace the role that an admin chose for the person's own account.
        if is_linked and (other is not account or (link.follows_rule and not other.rule)):
            raise Conflict(f"{name} is linked to {other.name} already. Unlink that account first.")
    if link.follows_rule and not link.rule:
        raise Forbidden(
            "an account would outlast the token that you signed in with, and no rule of this "
            f"workspace admits {person.name}. Ask an admin to invite {name}."
        )
