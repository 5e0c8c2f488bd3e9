"""The people and bots of a workspace, who are known by name."""

from collections.abc import Iterable

import sqlalchemy as sa

from thoughtline.core import credentials, text
from thoughtline.db import Tx, reads
from thoughtline.db.tables import members, sessions, workspaces
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.models import Caller, Role, now

MAX_NAME_CHARS = 100


def names(tx: Tx, workspace_id: int) -> list[str]:
    query = sa.select(members.c.name).filter_by(workspace_id=workspace_id)
    return tx.values(query.order_by(members.c.name))


def is_taken(tx: Tx, workspace_id: int, name: str) -> bool:
    """Someone who works on the database directly owns sessions without being a member."""
    owners = sa.select(sessions.c.owner).filter_by(workspace_id=workspace_id).distinct()
    return name.casefold() in map(str.casefold, (*names(tx, workspace_id), *tx.values(owners)))


@reads
def list_names(tx: Tx, caller: Caller) -> list[str]:
    caller.require(Role.ADMIN)
    return names(tx, caller.workspace_id)


def lock(tx: Tx, workspace_id: int) -> None:
    """Held by whoever adds a member or a grant, or ends all of a member's grants."""
    tx.lock(f"members of {workspace_id}")


def ensure(tx: Tx, workspace_id: int, name: str) -> None:
    lock(tx, workspace_id)
    if not tx.row(members.select().filter_by(workspace_id=workspace_id, name=name)):
        tx.run(members.insert().values(workspace_id=workspace_id, name=name, created_at=now()))


@reads
def locate(tx: Tx, member: str) -> list[str]:
    """The names of the workspaces that have such a member. For operators."""
    member = checked_name("member", member)
    query = sa.select(workspaces.c.name).where(members.c.workspace_id == workspaces.c.id)
    found = tx.values(query.where(members.c.name == member).order_by(workspaces.c.name))
    if not found:
        raise NotFound(
            f"there is no member {text.quoted(member)}. `thoughtline token list` shows their names."
        )
    return found


def is_address(name: str) -> bool:
    user, _, domain = name.rpartition("@")
    return bool(user and domain) and " " not in name


def stem(name: str) -> str:
    """What a name and an address of one person often share, as in Ana Ruiz and ana.ruiz@a.com."""
    user = name.rpartition("@")[0] or name
    return "".join(filter(str.isalnum, user.casefold())) or user


def namesakes(name: str, known: Iterable[str]) -> list[str]:
    """The names in `known` that differ from `name` only in case."""
    return sorted({each for each in known if each != name and each.casefold() == name.casefold()})


@reads
def name_warning(tx: Tx, caller: Caller, member: str) -> str | None:
    """Call this before adding a member, whose name may be a slip for that of another."""
    caller.require(Role.ADMIN)
    member, known = checked_name("member", member), names(tx, caller.workspace_id)
    if member in known or not (others := namesakes(member, known)):
        return None
    return (
        f"{text.quoted(member)} is a new member, whose name differs from {text.listed(others)} "
        "only in case. They do not share private sessions or next actions. If you meant the same "
        "person, revoke this and start again with the earlier name."
    )


def checked_name(noun: str, name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise InvalidInput(
            f"a {noun}'s name has 1 to {MAX_NAME_CHARS} printable characters, on one line."
        )
    if found := credentials.find(name):
        raise InvalidInput(f"that {noun}'s name is a credential ({found[0].kind}). Give a name.")
    return name
