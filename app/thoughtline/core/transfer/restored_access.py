"""Ends again the access that was ended after a backup was made, and says what came back.

The audit record outlives a workspace, so the database that it was deleted from still knows.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from thoughtline.core.accounts import admission_rules, bars, grants
from thoughtline.core.accounts.audit import Event
from thoughtline.core.accounts.grants import GrantKind
from thoughtline.db import Row, Tx, one_of, tables
from thoughtline.db.tables import tokens
from thoughtline.models import Caller, Role

ACTOR = "restore"
# The audit record of a deleted workspace is restored under an id that no workspace has.
NO_WORKSPACE = 0

_CREATE, _UNLINK = "workspace.create", "account.unlink"
_END_A_GRANT = ("token.revoke", "client.replay", "invitation.accept", _UNLINK)
_CHANGE_A_BAR = (bars.ADD, bars.LIFT)
_CHANGE_A_RULE = ("rule.set", "rule.remove")


@dataclass(frozen=True, slots=True)
class Access:
    workspace: str
    kept: list[str]
    """The later changes that were made again, as the audit record has them."""
    members: list[str]
    """Who can get in."""
    rules: list[str]


def settle(tx: Tx, restored: dict[int, str], made_at: datetime) -> list[Access]:
    """`restored` has the name of each restored workspace, by its new id."""
    tx.lock(admission_rules.LOCK)
    actions = [_CREATE, *_END_A_GRANT, *_CHANGE_A_BAR, *_CHANGE_A_RULE]
    record = tables.audit.select().where(one_of(tables.audit.c.action, actions))
    events = tx.rows(record.order_by(*tables.audit.c["created_at", "id"]))
    _drop_lifted_server_bars(tx, events)
    return [
        _settle(tx, Caller(workspace_id, name, ACTOR, Role.ADMIN, ""), events, made_at)
        for workspace_id, name in restored.items()
    ]


def _settle(tx: Tx, by: Caller, events: Sequence[Row], made_at: datetime) -> Access:
    later = _later(tx, by, events, made_at)
    kept = [f"{event.action} {event.subject}" for event in later if _replay(tx, by, event)]
    ended = grants.end(tx, by, _barred_since(tx, by.workspace_id, made_at))
    kept += [f"token.revoke {each.id} ({each.member})" for each in ended]
    live = [each for each in grants.select(tx, workspace_id=by.workspace_id) if not each.has_ended]
    # A backup has no client's secrets.
    members = {each.member for each in live if each.kind is not GrantKind.CLIENT}
    rules = [rule.name for rule in admission_rules.of_workspace(tx, by.workspace_id)]
    return Access(by.workspace, kept, sorted(members), rules)


def _barred_since(tx: Tx, workspace_id: int, made_at: datetime) -> sa.ColumnElement[bool]:
    """What a bar on the whole server would have ended, had the workspace been there."""
    new = [bar for bar in bars.in_force(tx, bars.SERVER) if bar.created_at > made_at]
    # Ending a person's access bars an address or a name. Revoking an account bars only that.
    whole = [bar for bar in new if bar.kind is not bars.BarKind.ACCOUNT]
    leavers = {bar.name for bar in whole}
    keys = {bar.value for bar in new if bar not in whole}
    left_keys = {bar.value for bar in new if bar.name in leavers}
    for each in grants.select(tx, workspace_id=workspace_id):
        address = each.name if each.person and each.name else each.member
        is_theirs = each.person in left_keys or any(bar.covers("", address) for bar in whole)
        if is_theirs and not each.has_ended:
            leavers.add(each.member)
    return one_of(tokens.c.member, leavers) | one_of(tokens.c.person, keys)


def _later(tx: Tx, by: Caller, events: Sequence[Row], made_at: datetime) -> Iterator[Event]:
    """What happened since in any copy of the workspace. Copies share the moment of its creation."""
    unrevoked = sa.select(tokens.c.id).filter_by(workspace_id=by.workspace_id, revoked_at=None)
    grant_ids = set(tx.values(unrevoked))
    creations = [row for row in events if row.action == _CREATE]
    own = {row.created_at for row in creations if row.workspace_id == by.workspace_id}
    copies = {_place(row) for row in creations if row.created_at in own}
    for row in events:
        if row.action in _END_A_GRANT:
            is_news = row.subject.partition(" ")[0] in grant_ids
        else:
            is_news = row.action != _CREATE and row.created_at > made_at and _place(row) in copies
        if is_news:
            yield Event(row.id, row.workspace, row.actor, row.action, row.subject, row.created_at)


def _place(row: Row) -> int | str:
    place: int | str = row.workspace if row.workspace_id == NO_WORKSPACE else row.workspace_id
    return place


def _replay(tx: Tx, by: Caller, event: Event) -> bool:
    """Returns whether there was anything to do."""
    if event.action in _CHANGE_A_BAR:
        bars.replay(tx, by, event)
        return True
    if event.action in _CHANGE_A_RULE:
        return admission_rules.replay(tx, by, event)
    grant = tokens.c.id == event.subject.partition(" ")[0]
    if event.action != _UNLINK:
        return bool(grants.end(tx, by, grant))
    ended = grants.end(tx, by, grant, _UNLINK)
    # A revoked account would bar its person.
    tx.run(tokens.update().where(grant).values(person=None))
    return bool(ended)


def _drop_lifted_server_bars(tx: Tx, events: Sequence[Row]) -> None:
    """A bar on the whole server comes with any backup, and would act on other workspaces too."""
    on_server = tables.bars.delete().filter_by(workspace_id=None)
    for row in events:
        if row.action == bars.LIFT and not row.workspace:
            kind, value, *_ = shlex.split(row.subject)
            earlier = on_server.where(tables.bars.c.created_at < row.created_at)
            tx.run(earlier.filter_by(kind=kind, value=value))
