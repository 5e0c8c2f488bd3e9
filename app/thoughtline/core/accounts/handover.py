"""What goes with a member's name to whoever is given access under it."""

from dataclasses import dataclass

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import bars, grants, members
from thoughtline.core.accounts.grants import GrantKind
from thoughtline.db import Tx, reads
from thoughtline.db.tables import sessions
from thoughtline.errors import Conflict
from thoughtline.models import Caller, Role


class NameTaken(Conflict):
    """Each front end adds how to say that it is the same person."""


@dataclass(frozen=True, slots=True)
class Holder:
    name: str
    has_access: bool
    was_removed: bool
    private_sessions: int
    shared_sessions: int

    @property
    def belongings(self) -> str:
        counts = {"private session": self.private_sessions, "shared session": self.shared_sessions}
        owned = [f"their {text.counted(count, noun)}" for noun, count in counts.items() if count]
        return ", ".join([*owned, "their next actions and anything else that they wrote"])


def holder(tx: Tx, workspace_id: int, name: str) -> Holder | None:
    """None if the name is free. An invitation that nobody accepted leaves it so."""
    theirs = grants.select(tx, workspace_id=workspace_id, member=name)
    held = [each for each in theirs if not (each.kind is GrantKind.INVITATION and each.has_ended)]
    counts = sa.select(sa.func.count(), sa.func.count(sessions.c.private_to))
    ((total, private),) = tx.rows(counts.filter_by(workspace_id=workspace_id, owner=name))
    if not (held or total):
        return None
    has_access = any(g.status == "active" and g.kind is not GrantKind.INVITATION for g in held)
    was_removed = bars.is_set_on(tx, workspace_id, name)
    return Holder(name, has_access, was_removed, private, total - private)


def check(tx: Tx, caller: Caller, name: str, kind: GrantKind) -> None:
    """Refuses a name that is taken. Tokens can be added and renewed, but not for a leaver."""
    members.lock(tx, caller.workspace_id)
    if (taken := holder(tx, caller.workspace_id, name)) is None:
        return
    has_left = not taken.has_access and (taken.was_removed or taken.private_sessions > 0)
    if kind is GrantKind.INVITATION or (has_left and name != caller.member):
        state = "who has access" if taken.has_access else "who has no access now"
        raise NameTaken(
            f"{text.quoted(name)} is a member of {text.quoted(caller.workspace)} already, {state}. "
            f"Whoever gets this {kind} becomes that member, with {taken.belongings}. "
            "Give a new colleague another name."
        )


@reads
def notice(tx: Tx, caller: Caller, name: str) -> str | None:
    """Call this before giving access under a name, which may be a slip for that of another."""
    caller.require(Role.ADMIN)
    name, known = members.checked_name("member", name), members.names(tx, caller.workspace_id)
    taken = holder(tx, caller.workspace_id, name)
    if taken and (taken.private_sessions or (taken.shared_sessions and not taken.has_access)):
        return f"{text.quoted(name)} is an existing member. This comes with {taken.belongings}."
    others = [each for each in known if each.casefold() == name.casefold()]
    if name in known or not others:
        return None
    return (
        f"{text.quoted(name)} is a new member, whose name differs from {text.listed(others)} "
        "only in case. They do not share private sessions or next actions. If you meant the same "
        "person, revoke this and start again with the earlier name."
    )
