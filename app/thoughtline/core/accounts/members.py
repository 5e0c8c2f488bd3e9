"""The people and bots of a workspace, who are known by name."""

import re
import unicodedata

import sqlalchemy as sa

from thoughtline import credentials
from thoughtline.db import Tx, reads
from thoughtline.db.tables import members, sessions
from thoughtline.errors import InvalidInput
from thoughtline.models import IMPORTED, Caller, Role, now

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


def is_address(name: str) -> bool:
    user, _, domain = name.rpartition("@")
    return bool(user and domain) and " " not in name


def stem(name: str) -> str:
    """What a name and an address of one person often share, as in Ana Ruiz and ana.ruiz@a.com."""
    return "".join(_words(name))


def are_alike(one: str, other: str) -> bool:
    """Whether two names or addresses could be one person's, as Ana Ruiz, ana and aruiz@a.com."""
    return stem(one) in _short_forms(other) or stem(other) in _short_forms(one)


def _short_forms(name: str) -> set[str]:
    words = _words(name)
    first, last = words[0], words[-1]
    pairs = [(first, last), (first[:1], last), (first, last[:1])] if len(words) > 1 else []
    joined = (form for one, other in pairs for form in (one + other, other + one))
    return {stem(name), *(word for word in words if len(word) > 1), *joined}


def _words(name: str) -> list[str]:
    user = unicodedata.normalize("NFKD", name.rpartition("@")[0] or name).casefold()
    plain = "".join(char for char in user if not unicodedata.combining(char))
    return re.findall(r"[^\W_]+", plain) or [user]


def checked_name(noun: str, name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise InvalidInput(
            f"a {noun}'s name has 1 to {MAX_NAME_CHARS} printable characters, on one line."
        )
    if name.casefold().endswith(IMPORTED):
        raise InvalidInput(f"a {noun}'s name cannot end in{IMPORTED}, which marks old authors.")
    if found := credentials.find(name):
        raise InvalidInput(f"that {noun}'s name is a credential ({found[0].kind}). Give a name.")
    return name
