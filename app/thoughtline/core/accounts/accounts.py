"""Workspaces, and the operator's access to them."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.core.accounts import audit, bars, grants, tokens
from thoughtline.core.accounts.members import checked_name
from thoughtline.db import Tx, reads, tables, writes
from thoughtline.db.tables import members, workspaces
from thoughtline.errors import Conflict, NotFound
from thoughtline.models import Caller, Role, now

DEFAULT_WORKSPACE = "default"
FIRST_MEMBER = "admin"


@dataclass(frozen=True, slots=True)
class Workspace:
    name: str
    created_at: datetime
    members: int
    sessions: int


@writes
def local_caller(tx: Tx, workspace: str, member: str) -> Caller:
    """An admin `Caller` for direct database access. Creates the default workspace if need be."""
    if workspace == DEFAULT_WORKSPACE:
        tx.lock("workspaces")
        if _workspace_id(tx, workspace) is None:
            return _create_workspace(tx, workspace, member)
    return _operator(tx, workspace, member)


@writes
def set_up(tx: Tx, actor: str) -> str | None:
    """On a new database, creates the default workspace and an admin, and returns the secret."""
    tx.lock("workspaces")
    names = tx.values(sa.select(workspaces.c.name).limit(2))
    if names not in ([], [DEFAULT_WORKSPACE]) or tx.row(tables.tokens.select().limit(1)):
        return None
    caller = (_operator if names else _create_workspace)(tx, DEFAULT_WORKSPACE, actor)
    return tokens.add(tx, caller, FIRST_MEMBER, Role.ADMIN)[1]


@reads
def list_workspaces(tx: Tx) -> list[Workspace]:
    sessions = tables.sessions.c
    counts = [
        sa.select(sa.func.count()).where(*counted).scalar_subquery()
        for counted in (
            [members.c.workspace_id == workspaces.c.id],
            [sessions.workspace_id == workspaces.c.id, sessions.private_to.is_(None)],
        )
    ]
    query = sa.select(workspaces.c.name, workspaces.c.created_at, *counts)
    return [Workspace(*row) for row in tx.rows(query.order_by(workspaces.c.name))]


def _create_workspace(tx: Tx, name: str, actor: str) -> Caller:
    """Returns the new workspace's operator."""
    tx.lock("workspaces")
    name = checked_name("workspace", name)
    if _workspace_id(tx, name) is not None:
        raise Conflict(f"there is a workspace {text.quoted(name)} already. Choose another name.")
    row = {"name": name, "knowledge_version": 0, "created_at": now()}
    tx.run(workspaces.insert(), row)
    caller = _operator(tx, name, actor)
    audit.record(tx, caller, "workspace.create", name)
    return caller


create_workspace = writes(_create_workspace)


def _operator(tx: Tx, workspace: str, member: str) -> Caller:
    """An admin `Caller` in an existing workspace, for someone with direct database access."""
    workspace, member = checked_name("workspace", workspace), checked_name("member", member)
    found = _workspace_id(tx, workspace)
    if found is None:
        names = tx.values(sa.select(workspaces.c.name).order_by(workspaces.c.name))
        known = f"Choose from {text.listed(names)}, or make" if names else "Make"
        raise NotFound(
            f"there is no workspace {text.quoted(workspace)}. "
            f"{known} it with `thoughtline workspace create`."
        )
    # The same for every run, so that a chain of thoughts outlives the process that began it.
    grant_id = f"local-{ids.derived(found, member, chars=grants.ID_CHARS)}"
    return Caller(found, workspace, member, Role.ADMIN, grant_id)


operator = reads(_operator)


@reads
def reach(tx: Tx, workspace: str | None, member: str) -> tuple[list[Caller], list[Caller]]:
    """An operator in one workspace, or on the whole server and in each. Then in those left out."""
    names = tx.values(sa.select(workspaces.c.name).order_by(workspaces.c.name))
    every = [_operator(tx, name, member) for name in names]
    if workspace is None:
        return [bars.whole_server(member), *every], []
    chosen = _operator(tx, workspace, member)
    return [chosen], [each for each in every if each != chosen]


def _workspace_id(tx: Tx, name: str) -> int | None:
    found: int | None = tx.value(sa.select(workspaces.c.id).where(workspaces.c.name == name))
    return found
