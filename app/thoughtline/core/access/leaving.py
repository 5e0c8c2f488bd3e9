"""Ends a person's access, under each name and account that they have, and says what remains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import admission_rules, bars, grants, members
from thoughtline.core.accounts.admission_rules import Claim, Rule
from thoughtline.core.accounts.bars import SERVER, Bar, BarKind, Barred
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.db import Tx, one_of, reads, writes
from thoughtline.db.tables import audit, tokens
from thoughtline.errors import Forbidden, InvalidInput, NotFound
from thoughtline.models import Caller, Role, now


@dataclass(frozen=True, slots=True)
class Request:
    places: Sequence[Caller]
    """Where access is to end. The first is the member's workspace, or the whole server."""
    elsewhere: Sequence[Caller]
    """The caller's other workspaces, which are only reported on."""
    member: str | None
    addresses: Sequence[str]


@dataclass(slots=True)
class Departure:
    ended: list[Grant] = field(default_factory=list)
    barred: list[Barred] = field(default_factory=list)
    remains: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Leaver:
    name: str
    addresses: set[str]
    members: set[tuple[int, str]] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)

    def holds(self, grant: Grant) -> bool:
        return (grant.workspace_id, grant.member) in self.members

    def names_in(self, workspace_id: int) -> list[str]:
        return sorted(name for where, name in self.members if where == workspace_id)


@reads
def preview(tx: Tx, request: Request) -> Departure:
    return _plan(tx, request)[0]


@writes
def end(tx: Tx, request: Request) -> Departure:
    tx.lock(admission_rules.LOCK)
    places = {place.workspace_id: place for place in request.places}
    for workspace_id in sorted(places):
        # A grant that is being added for them is waited for, and revoked too.
        members.lock(tx, workspace_id)
    departure, leaver, barring = _plan(tx, request)
    for workspace_id, place in places.items():
        if names := leaver.names_in(workspace_id):
            grants.end(tx, place, one_of(tokens.c.member, names))
    for bar in barring:
        bars.add(tx, places[bar.workspace_id], bar.kind, bar.value, bar.name)
    return departure


@writes
def revoke(tx: Tx, caller: Caller, grant_id: str) -> None:
    """One grant. An account's bar is recorded, since a backup from before it would imply none."""
    tx.lock(admission_rules.LOCK)
    this = tokens.c.id == text.storable(grant_id)
    if not (found := grants.select(tx, this, workspace_id=caller.workspace_id)):
        raise NotFound("there is no such token in this workspace.")
    if not grants.may_revoke(caller, found[0]):
        raise Forbidden("only an admin may revoke that.")
    for grant in grants.end(tx, caller, this):
        if grant.person:
            bars.add(tx, caller, BarKind.ACCOUNT, grant.person, grant.member)


@writes
def follow_account(tx: Tx, server: Caller, revoked: Grant) -> list[Grant]:
    """The person's other accounts. With none, they are barred on the whole server."""
    tx.lock(admission_rules.LOCK)
    theirs = grants.select(tx, person=revoked.person) if revoked.person else []
    others = [each for each in theirs if not each.has_ended]
    if revoked.person and not others:
        bars.add(tx, server, BarKind.ACCOUNT, revoked.person, revoked.member)
    return others


def _plan(tx: Tx, request: Request) -> tuple[Departure, _Leaver, list[Bar]]:
    seen = [*request.places, *request.elsewhere]
    for caller in seen:
        caller.require(Role.ADMIN)
    known = grants.select(tx, one_of(tokens.c.workspace_id, [each.workspace_id for each in seen]))
    leaver, covered = _identify(tx, request, known), [each.workspace_id for each in request.places]
    live = [grant for grant in known if not grant.has_ended]
    ended = [grant for grant in live if leaver.holds(grant) and grant.workspace_id in covered]
    # A bar on the whole server is not shown to the admins of a workspace that they were never in.
    homes = [each for each in covered if SERVER not in covered or leaver.names_in(each)]
    barring = [
        Bar(where, kind, value, next(iter(leaver.names_in(where)), leaver.name), now())
        for where in ([SERVER] if SERVER in covered else []) + homes
        for kind, value in _marks(leaver)
    ]
    remains = [
        line
        for caller in seen
        if caller.workspace_id != SERVER
        for line in _remains(tx, caller, leaver, live, caller.workspace_id in covered)
    ]
    return Departure(ended, bars.shown(tx, request.places, barring), remains), leaver, barring


def _identify(tx: Tx, request: Request, known: Sequence[Grant]) -> _Leaver:
    """From a name or an address to accounts, and from those to the members that they are."""
    addresses = [bars.checked_address(each) for each in request.addresses]
    accounts = _accounts_by_member(known)
    if request.member is not None:
        name = members.checked_name("member", request.member)
        leaver = _Leaver(name, set(addresses), _of_that_name(tx, request, name, accounts))
    elif addresses:
        leaver = _Leaver(addresses[0], set(addresses))
    else:
        raise InvalidInput("give a member or an address.")
    for grant in known:
        if grant.member.casefold() in addresses:
            leaver.members.add((grant.workspace_id, grant.member))
        if grant.person and (grant.name or "").casefold() in addresses:
            leaver.keys.add(grant.person)
    while more := [
        member
        for member, keys in accounts.items()
        if (member in leaver.members or keys & leaver.keys)
        and not (member in leaver.members and keys <= leaver.keys)
    ]:
        leaver.members.update(more)
        leaver.keys.update(*(accounts[member] for member in more))
    leaver.addresses |= _own_addresses(leaver, known)
    return leaver


def _accounts_by_member(known: Sequence[Grant]) -> dict[tuple[int, str], set[str]]:
    """A revoked account counts only while neither it nor its member has a later one."""
    live = [each for each in known if each.person and not each.has_ended]
    later = {(each.workspace_id, who) for each in live for who in (each.member, each.person)}
    found: dict[tuple[int, str], set[str]] = {}
    for each in known:
        is_replaced = later & {(each.workspace_id, each.member), (each.workspace_id, each.person)}
        if each.person and not (each.has_ended and is_replaced):
            found.setdefault((each.workspace_id, each.member), set()).add(each.person)
    return found


def _of_that_name(
    tx: Tx, request: Request, name: str, accounts: dict[tuple[int, str], set[str]]
) -> set[tuple[int, str]]:
    """A namesake in another workspace is the same person, unless their accounts say otherwise."""
    home = request.places[0]
    seen = (each.workspace_id for each in (*request.places, *request.elsewhere))
    found = {(where, name) for where in seen if name in members.names(tx, where)}
    if not (found if home.workspace_id == SERVER else (home.workspace_id, name) in found):
        where = f" in {text.quoted(home.workspace)}" if home.workspace else ""
        raise NotFound(
            f"there is no member {text.quoted(name)}{where}. `thoughtline token list` shows their "
            "names, and `thoughtline admit bar` takes any address."
        )
    own = accounts.get((home.workspace_id, name))
    return {each for each in found if not own or own & accounts.get(each, own)}


def _own_addresses(leaver: _Leaver, known: Sequence[Grant]) -> set[str]:
    """Not one that somebody else signs in with, since a provider may let anyone claim it."""
    names = {name for _, name in leaver.members}
    names |= {each.name for each in known if each.name and each.person in leaver.keys}
    others = (each for each in known if each.person and not (each.has_ended or leaver.holds(each)))
    in_use = {(each.name or "").casefold() for each in others}
    return {name.casefold() for name in names if members.is_address(name)} - in_use


def _marks(leaver: _Leaver) -> list[tuple[BarKind, str]]:
    known = [(BarKind.ACCOUNT, key) for key in sorted(leaver.keys)]
    known += [(BarKind.ADDRESS, address) for address in sorted(leaver.addresses)]
    return known or [(BarKind.NAME, members.stem(leaver.name))]


def _remains(
    tx: Tx, caller: Caller, leaver: _Leaver, live: Sequence[Grant], is_covered: bool
) -> Iterator[str]:
    workspace, here = caller.workspace, [g for g in live if g.workspace_id == caller.workspace_id]
    theirs = [grant for grant in here if leaver.holds(grant)]
    others = [grant for grant in here if not leaver.holds(grant)]
    rules = admission_rules.of_workspace(tx, caller.workspace_id)
    named = f"{workspace} ({', '.join(rule.name for rule in rules)})"
    if not is_covered:
        yield from (f"{grant.described} still works." for grant in theirs)
        if rules and not any(grant.kind is GrantKind.ACCOUNT for grant in theirs):
            yield f"Nothing is barred in {named}, so a rule there may admit them."
    elif rules and not _is_known_to(rules, leaver):
        yield (
            f"Their address is not known, so a rule of {named} may admit them under one that is "
            "not barred. Bar their company address."
        )
    alike = (
        grant.member
        for grant in others
        for own in (leaver.name, *leaver.addresses)
        if not grant.parent_id
        and any(members.are_alike(own, name) for name in (grant.member, grant.name) if name)
    )
    for member in sorted(set(alike)):
        yield f"{member} is another member, and keeps access to {workspace}."
    made = _made_by(tx, caller.workspace_id, leaver.names_in(caller.workspace_id))
    yield from (
        f"{each.described}, which they made, still works." for each in others if each.id in made
    )
    for rule in (rule for rule in rules if rule.audited in made):
        yield f"The rule for the {rule.name} in {workspace}, which they set, still admits people."
    if is_covered and grants.admins(theirs) and not grants.admins(others):
        yield f"{workspace} is left with no admin. {grants.TO_GET_AN_ADMIN}"


def _is_known_to(rules: Sequence[Rule], leaver: _Leaver) -> bool:
    """An address at another domain may be a personal one, and they may have a company one too."""
    domains = {rule.value for rule in rules if rule.claim is Claim.DOMAIN}
    theirs = {address.rpartition("@")[2] for address in leaver.addresses}
    return bool(domains & theirs if domains else leaver.keys or theirs)


def _made_by(tx: Tx, workspace_id: int, names: Sequence[str]) -> set[str]:
    """The ids of the grants, and the rules, that they gave others as an admin."""
    theirs = audit.c.workspace_id == workspace_id, one_of(audit.c.actor, names)
    giving = one_of(audit.c.action, ["token.create", "invitation.create", "rule.set"])
    subjects = tx.values(sa.select(audit.c.subject).where(*theirs, giving)) if names else []
    return {*subjects, *(subject.partition(" ")[0] for subject in subjects)}
