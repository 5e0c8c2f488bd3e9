"""The rules that an admin sets for a whole workspace."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from thoughtline.core.accounts import audit
from thoughtline.db import Tx, reads, writes
from thoughtline.db.tables import workspaces
from thoughtline.models import Caller, Role, Secrets


@dataclass(frozen=True, slots=True)
class Policy:
    """Each field is a column of `workspaces`."""

    secrets: Secrets = "mask"
    prune: str = "off"
    """The age at which sessions are deleted, such as `90d`."""
    prune_empty: bool = False


COLUMNS = [workspaces.c[field.name] for field in dataclasses.fields(Policy)]


def read(tx: Tx, workspace_id: int) -> Policy:
    row = tx.row(sa.select(*COLUMNS).where(workspaces.c.id == workspace_id))
    return Policy(**row._asdict()) if row else Policy()


get = reads(read)


@writes
def change(tx: Tx, /, caller: Caller, **changes: Any) -> Policy:
    """Takes fields of `Policy`. Those that are left out stay as they are."""
    caller.require(Role.ADMIN)
    before = read(tx, caller.workspace_id)
    for name, value in changes.items():
        if value != getattr(before, name):
            tx.run(workspaces.update().filter_by(id=caller.workspace_id).values({name: value}))
            audit.record(tx, caller, "workspace.set", f"{name}: {value}")
    return dataclasses.replace(before, **changes)
