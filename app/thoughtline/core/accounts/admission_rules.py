"""Rules that admit whoever the identity provider places in a domain or a group."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit, grants, members
from thoughtline.core.accounts.grants import Grant
from thoughtline.db import Change, Tx, one_of, reads, writes
from thoughtline.db.tables import admission_rules, tokens, workspaces
from thoughtline.errors import Conflict, InvalidInput, NotFound
from thoughtline.models import Caller, Role, now

LOCK = "admission"
"""Held by sign-ins and changes of rules, so that nobody gets in by a rule that is being removed."""

_DOMAIN = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+")
_RULES = (
    sa.select(workspaces.c.id, workspaces.c.name, *admission_rules.c["claim", "value", "role"])
    .join_from(admission_rules, workspaces)
    .order_by(*admission_rules.primary_key)
)


class Claim(StrEnum):
    DOMAIN = "domain"
    GROUP = "group"


@dataclass(frozen=True, slots=True)
class Rule:
    workspace_id: int
    workspace: str
    claim: Claim
    value: str
    role: Role

    @property
    def name(self) -> str:
        return _name(self.claim, self.value)

    @property
    def audited(self) -> str:
        return f"{self.name} ({self.role})"


class RuleExists(Conflict):
    """Each front end adds how to say that the role is to change."""


@reads
def list_rules(tx: Tx, caller: Caller) -> list[Rule]:
    caller.require(Role.ADMIN)
    return of_workspace(tx, caller.workspace_id)


def of_workspace(tx: Tx, workspace_id: int) -> list[Rule]:
    return _select(tx, workspaces.c.id == workspace_id)


def on_claims(tx: Tx, claims: Collection[Claim]) -> list[Rule]:
    return _select(tx, one_of(admission_rules.c.claim, [claim.value for claim in claims]))


def claim_of(name: str) -> Claim:
    return Claim(name.partition(" ")[0])


@writes
def put(
    tx: Tx, caller: Caller, claim: Claim, value: str, role: Role, *, may_change: bool = False
) -> str:
    """Adds a rule, or changes its role, and says which it did."""
    caller.require(Role.ADMIN)
    rule = Rule(caller.workspace_id, caller.workspace, claim, _checked(claim, value), role)
    tx.lock(LOCK)
    said = f"The {rule.name} is admitted to {rule.workspace}, as {role}."
    for old in (each for each in of_workspace(tx, caller.workspace_id) if each.name == rule.name):
        if old == rule:
            return f"Nothing changed. {said}"
        effect = _check_change(tx, old)
        if not may_change:
            raise RuleExists(
                f"the {old.name} is admitted to {text.quoted(old.workspace)} already, as "
                f"{old.role}. Making that {role} {effect}"
            )
        said = f"{said.removesuffix('.')}, and no longer as {old.role}. That {effect}"
    _set(tx, caller, rule)
    return said


def _set(tx: Tx, caller: Caller, rule: Rule) -> None:
    _delete(tx, caller, rule.claim, rule.value)
    row = {"workspace_id": caller.workspace_id, "claim": rule.claim.value, "value": rule.value}
    tx.run(admission_rules.insert().values(**row, role=rule.role.value, created_at=now()))
    audit.record(tx, caller, "rule.set", rule.audited)


def _check_change(tx: Tx, rule: Rule) -> str:
    """Returns what a change of the rule's role does to those whom it admitted."""
    known = grants.select(tx, workspace_id=rule.workspace_id)
    if is_last_admin(rule, known):
        raise Conflict(
            f"every admin of {text.quoted(rule.workspace)} came in by the {rule.name}, so changing "
            "its role would leave none. Invite someone as an admin first."
        )
    admitted = [each.member for each in known if each.rule == rule.name and not each.has_ended]
    if not admitted:
        return "affects nobody who has signed in so far."
    return (
        f"pauses {text.listed(admitted)}, with their clients and tokens, until they sign in again."
    )


def is_last_admin(rule: Rule, known: Sequence[Grant]) -> bool:
    admitted = [each for each in known if each.rule == rule.name and not each.has_ended]
    others = grants.admins(known) - grants.with_dependants(admitted, known)
    return rule.role is Role.ADMIN and bool(admitted) and not others


@writes
def remove(tx: Tx, caller: Caller, claim: Claim, value: str) -> str:
    """Says what it did."""
    caller.require(Role.ADMIN)
    value = _checked(claim, value)
    tx.lock(LOCK)
    had_admin = _has_admin(tx, caller)
    if not _delete(tx, caller, claim, value):
        raise NotFound(f"this workspace has no rule for the {claim} {text.quoted(value)}.")
    audit.record(tx, caller, "rule.remove", _name(claim, value))
    said = f"The {claim} {value} is no longer admitted to {caller.workspace}."
    if had_admin and not _has_admin(tx, caller):
        said += f" That leaves it with no admin. {grants.TO_GET_AN_ADMIN}"
    return said


def replay(tx: Tx, by: Caller, event: audit.Event) -> bool:
    """For a restore: does an event again if it removed a rule, or lowered its role."""
    for rule in of_workspace(tx, by.workspace_id):
        if (event.action, event.subject) == ("rule.remove", rule.name):
            _delete(tx, by, rule.claim, rule.value)
            audit.record(tx, by, event.action, event.subject)
            return True
        for lower in (replace(rule, role=role) for role in Role if not role.covers(rule.role)):
            if (event.action, event.subject) == ("rule.set", lower.audited):
                _set(tx, by, lower)
                return True
    return False


def _has_admin(tx: Tx, caller: Caller) -> bool:
    return bool(grants.admins(grants.select(tx, workspace_id=caller.workspace_id)))


def admitting(tx: Tx, domain: str | None, groups: Collection[str]) -> dict[int, Rule]:
    """By workspace, the rule that gives the highest role to someone with these claims."""
    claim, value = admission_rules.c.claim, admission_rules.c.value
    # Keycloak writes a group as a path, or without the slash, as its mapper is set.
    spellings = {start + group.removeprefix("/") for group in groups for start in ("", "/")}
    by_domain = (claim == Claim.DOMAIN.value) & (value == domain)
    fitting = _select(tx, by_domain | (claim == Claim.GROUP.value) & one_of(value, spellings))
    fitting.sort(key=lambda rule: list(Role).index(rule.role))
    return {rule.workspace_id: rule for rule in fitting}


def _select(tx: Tx, which: sa.ColumnElement[bool]) -> list[Rule]:
    rows = tx.rows(_RULES.where(which))
    return [Rule(row.id, row.name, Claim(row.claim), row.value, Role(row.role)) for row in rows]


def _delete(tx: Tx, caller: Caller, claim: Claim, value: str) -> bool:
    """Pauses those whom the rule admitted, since only a new sign-in shows what else admits them."""
    here = {"workspace_id": caller.workspace_id}
    if tx.run(tokens.update().filter_by(**here, rule=_name(claim, value)).values(recheck_at=now())):
        tx.announce(Change(caller.workspace_id, "tokens"))
    return tx.run(admission_rules.delete().filter_by(**here, claim=claim.value, value=value)) > 0


def _name(claim: Claim, value: str) -> str:
    return f"{claim} {value}"


def _checked(claim: Claim, value: str) -> str:
    value = members.checked_name(claim, value)
    if claim is Claim.GROUP:
        return value
    if not _DOMAIN.fullmatch(domain := value.lower().removeprefix("@")):
        raise InvalidInput(
            f"{text.quoted(value)} is not a domain. Give what follows the @ in an address, such "
            "as example.com. Each subdomain needs a rule of its own."
        )
    return domain
