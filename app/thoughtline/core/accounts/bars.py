"""Bars: whom no rule admits, and who cannot link an account.

A bar is set on one workspace, or by an operator on the whole server. A revoked grant is a bar too,
so that no way of revoking, in any release or backup, leaves a way back in.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import admission_rules, audit, grants, members
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.core.accounts.people import Person
from thoughtline.db import Tx, one_of, reads, writes
from thoughtline.db.tables import bars, tokens
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.models import Caller, Role, now

ADD, LIFT = "bar.add", "bar.lift"
"""The audited actions. Those on the whole server are recorded under the id `SERVER`."""
SERVER = 0
STILL_BARRED = (
    "They are still barred on the whole server. Invite them, or have its operator run "
    "“thoughtline admit lift” with no workspace."
)


class BarKind(StrEnum):
    ACCOUNT = "account"
    """An issuer and a subject."""
    ADDRESS = "address"
    NAME = "name"
    """Anyone named like a member who left with no known account or address. It stops only rules."""


@dataclass(frozen=True, slots=True)
class Bar:
    workspace_id: int
    kind: BarKind
    value: str
    name: str
    """The member whom it keeps out, or the address of someone who never was one."""
    created_at: datetime

    def covers(self, key: str, address: str) -> bool:
        """A name is only a likeness, so a bar on one covers nobody for certain."""
        theirs = (BarKind.ACCOUNT, key), (BarKind.ADDRESS, address.casefold())
        return (self.kind, self.value) in theirs


@dataclass(frozen=True, slots=True)
class Barred:
    """The bars on one name in one place, as they are shown."""

    workspace: str | None
    """None is the whole server."""
    name: str
    covers: list[str]
    created_at: datetime


def whole_server(actor: str) -> Caller:
    """An operator who acts on every workspace, later ones too."""
    return Caller(SERVER, "", actor, Role.ADMIN, grant_id="")


def checked_address(address: str) -> str:
    address = members.checked_name("barred person", address)
    if not members.is_address(address):
        raise InvalidInput(
            f"{text.quoted(address)} is not an address. Give one such as ana@example.com."
        )
    return address.casefold()


def in_force(tx: Tx, workspace_id: int) -> list[Bar]:
    rows = tx.rows(bars.select().where(_of(workspace_id)).order_by(bars.c.created_at))
    found = [Bar(workspace_id, BarKind(r.kind), r.value, r.name, r.created_at) for r in rows]
    known = grants.select(tx, workspace_id=workspace_id, parent_id=None)
    implied = _implied(known, identified={bar.name for bar in found})
    return list({(bar.kind, bar.value): bar for bar in (*implied, *found)}.values())


def _implied(known: Sequence[Grant], identified: set[str]) -> Iterator[Bar]:
    live = [each for each in known if not each.has_ended and each.kind is not GrantKind.INVITATION]
    present = {each.person for each in live}
    # Revoking a token that is named by an address must not put out the account that has it.
    in_use = {(each.name or "").casefold() for each in live if each.person}
    identified = identified | {each.member for each in (*live, *(g for g in known if g.person))}
    for grant in known:
        if not grant.revoked_at or grant.lifted_at:
            continue
        if grant.person and grant.person not in present:
            kind, value = BarKind.ACCOUNT, grant.person
        elif grant.kind is GrantKind.TOKEN and grant.member not in identified:
            kind, value = on_name(grant.member)
        else:
            continue
        if not (kind is BarKind.ADDRESS and value in in_use):
            yield Bar(grant.workspace_id, kind, value, grant.member, grant.revoked_at)


def on_name(member: str) -> tuple[BarKind, str]:
    if members.is_address(member):
        return BarKind.ADDRESS, member.casefold()
    return BarKind.NAME, members.stem(member)


def is_set_on(tx: Tx, workspace_id: int, member: str) -> bool:
    """Whether an admin put the member out, and did not just revoke a token of theirs."""
    return tx.row(bars.select().where(_of(workspace_id), bars.c.name == member)) is not None


def against(tx: Tx, workspace_id: int, person: Person) -> list[Bar]:
    """The bars that keep this account out of a workspace."""
    return [bar for bar in _reaching(tx, workspace_id) if bar.covers(person.key, person.name)]


def resembles_a_leaver(tx: Tx, workspace_id: int, person: Person) -> bool:
    left = (bar.name for bar in _reaching(tx, workspace_id) if bar.kind is BarKind.NAME)
    theirs = person.name, *person.other_names
    return any(members.are_alike(name, own) for name in left for own in theirs)


def _reaching(tx: Tx, workspace_id: int) -> list[Bar]:
    return in_force(tx, workspace_id) + in_force(tx, SERVER)


def add(tx: Tx, by: Caller, kind: BarKind, value: str, name: str) -> None:
    """Setting a bar again renews its date, so that it outranks an invitation made meanwhile."""
    tx.run(bars.delete().where(_of(by.workspace_id)).filter_by(kind=kind.value, value=value))
    row = {"kind": kind.value, "value": value, "name": name, "created_at": now()}
    tx.run(bars.insert().values(**row, workspace_id=by.workspace_id or None))
    audit.record(tx, by, ADD, _subject(kind, value, name))


def remove(tx: Tx, by: Caller, kind: BarKind, value: str, name: str) -> None:
    tx.run(bars.delete().where(_of(by.workspace_id)).filter_by(kind=kind.value, value=value))
    theirs = (tokens.c.person == value) | (tokens.c.member == name) & tokens.c.person.is_(None)
    revoked = tokens.c.workspace_id == by.workspace_id, tokens.c.revoked_at.is_not(None)
    tx.run(tokens.update().where(theirs, *revoked).values(lifted_at=now()))
    audit.record(tx, by, LIFT, _subject(kind, value, name))


def replay(tx: Tx, by: Caller, event: audit.Event) -> None:
    """Does again what an event of `ADD` or `LIFT` recorded, as a restore must."""
    kind, value, _, name = shlex.split(event.subject)
    (add if event.action == ADD else remove)(tx, by, BarKind(kind), value, name)


def _subject(kind: BarKind, value: str, name: str) -> str:
    return shlex.join([kind, value, "of", name])


@writes
def lift(tx: Tx, places: Sequence[Caller], who: str) -> tuple[list[Barred], bool]:
    """Lifts all bars on a name or an address, and those on the same person under other names.

    Returns what was lifted, and whether a bar on the whole server still keeps them out.
    """
    who = members.checked_name("barred person", who)
    tx.lock(admission_rules.LOCK)
    found = _in_places(tx, places)
    addressed = {key for key, name in _addresses(tx, found).items() if name == who.casefold()}
    values = {bar.value for bar in found if bar.name == who} | addressed | {who.casefold()}
    named = {(bar.workspace_id, bar.name) for bar in found if bar.value in values}
    lifted = [bar for bar in found if (bar.workspace_id, bar.name) in named]
    if not lifted:
        raise NotFound(f"there is no bar on {text.quoted(who)} to lift here.")
    by_id = {caller.workspace_id: caller for caller in places}
    for bar in lifted:
        remove(tx, by_id[bar.workspace_id], bar.kind, bar.value, bar.name)
    still = {bar.value for bar in in_force(tx, SERVER)} & {bar.value for bar in lifted}
    return shown(tx, places, lifted), bool(still)


@reads
def list_all(tx: Tx, places: Sequence[Caller]) -> list[Barred]:
    return shown(tx, places, _in_places(tx, places))


def shown(tx: Tx, places: Sequence[Caller], found: Sequence[Bar]) -> list[Barred]:
    workspaces = {caller.workspace_id: caller.workspace or None for caller in places}
    addresses, by_name = _addresses(tx, found), dict[tuple[int, str], Barred]()
    for bar in found:
        what = {
            BarKind.ACCOUNT: f"the account {addresses.get(bar.value, bar.value)}",
            BarKind.ADDRESS: f"the address {bar.value}",
            BarKind.NAME: f"newcomers with a name or an address like {text.quoted(bar.name)}",
        }
        new = Barred(workspaces[bar.workspace_id], bar.name, [], bar.created_at)
        by_name.setdefault((bar.workspace_id, bar.name), new).covers.append(what[bar.kind])
    return [by_name[key] for key in sorted(by_name)]


def _in_places(tx: Tx, places: Iterable[Caller]) -> list[Bar]:
    found = []
    for caller in dict.fromkeys(places):
        caller.require(Role.ADMIN)
        found += in_force(tx, caller.workspace_id)
    return found


def _addresses(tx: Tx, found: Iterable[Bar]) -> dict[str, str]:
    """What the provider last called each barred account."""
    barred = one_of(tokens.c.person, [bar.value for bar in found])
    names = tx.pairs(sa.select(tokens.c.person, tokens.c.name).where(barred))
    return {key: name.casefold() for key, name in names.items()}


def _of(workspace_id: int) -> sa.ColumnElement[bool]:
    return bars.c.workspace_id == (workspace_id or None)
