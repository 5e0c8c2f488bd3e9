"""Exports are named documents in a workspace. A name looks like a path, but is never a file."""

import posixpath
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.core.log import reading, sessions
from thoughtline.core.log.visibility import visible
from thoughtline.core.views import handoffs
from thoughtline.db import Tx, reads, snapshots, writes
from thoughtline.db.tables import exports
from thoughtline.errors import Conflict, InvalidInput, NotFound, PathOutsideExports
from thoughtline.models import Caller, Handoff, Role, Transcript, now

MAX_NAME_CHARS = 255

_OUTSIDE_EXPORTS = re.compile(r"/|~/|[A-Za-z]:/|\.\.(?:/|$)")
# A name that another member's private export holds is stored with this and a random id after it.
# No name that a caller gives has such a character.
_SUFFIX = "\n"


@dataclass(frozen=True, slots=True)
class Export:
    name: str
    session_id: str
    content: str
    author: str
    created_at: datetime


def name_of(file_path: str) -> str:
    name = posixpath.normpath(file_path.strip().replace("\\", "/"))
    if _OUTSIDE_EXPORTS.match(name):
        raise PathOutsideExports(
            "file_path names an export stored in the workspace, not a file on any machine. Use "
            "a relative name such as notes/bug.json. To import a local file, send its content."
        )
    if name == "." or len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise InvalidInput(
            f"file_path has 1 to {MAX_NAME_CHARS} printable characters.", fields="file_path"
        )
    return name


@snapshots
def session_with_handoffs(
    tx: Tx, caller: Caller, session_id: str
) -> tuple[Transcript, list[Handoff]]:
    session = sessions.resolve(tx, caller, session_id)
    transcript = Transcript(session, reading.all_steps(tx, caller, session))
    return transcript, list(handoffs.load(tx, caller, session_id=session.id))


@writes
def save(
    tx: Tx, caller: Caller, name: str, session_id: str, content: str, *, overwrite: bool = False
) -> bool:
    """Returns whether an earlier export of this name was replaced."""
    caller.require(Role.WRITER)
    tx.lock(f"export {caller.workspace_id} {name}")
    sessions.locked(tx, caller, session_id)
    earlier = tx.row(_named(caller, name, exports.c.name, exports.c.session_id))
    if earlier and earlier.session_id != session_id and not overwrite:
        raise Conflict(
            f"the export {text.quoted(name)} holds another session, {earlier.session_id}. "
            "Choose another file_path, or send overwrite: true."
        )
    ours = {"workspace_id": caller.workspace_id}
    if earlier:
        tx.run(exports.delete().filter_by(**ours, name=earlier.name))
    if tx.row(sa.select(exports.c.name).filter_by(**ours, name=name)):
        name += _SUFFIX + ids.step_id()
    row = {"name": name, "content": content, "author": caller.member, "created_at": now()}
    tx.run(exports.insert(), row | ours | {"session_id": session_id})
    return earlier is not None


@reads
def get(tx: Tx, caller: Caller, name: str) -> Export:
    name = text.storable(name)
    columns = exports.c["session_id", "content", "author", "created_at"]
    if row := tx.row(_named(caller, name, *columns)):
        return Export(name, *row)
    ours = sa.select(exports.c.name).where(visible(exports, caller))
    latest = tx.values(ours.order_by(exports.c.created_at.desc()).limit(200))
    near = text.nearest(name, dict.fromkeys(each.partition(_SUFFIX)[0] for each in latest))
    hint = f"Did you mean {text.listed(near)}? " if near else ""
    raise NotFound(
        f"this workspace has no export {text.quoted(name)}. {hint}"
        "To import a file from your own machine, send its text as content."
    )


def _named(
    caller: Caller, name: str, *columns: sa.ColumnElement[Any]
) -> sa.Select[*tuple[Any, ...]]:
    """Where sharing a session has left two exports of one name, each author keeps their own."""
    with_any_suffix = (exports.c.name >= name) & (exports.c.name < f"{name}{_SUFFIX}~")
    query = sa.select(*columns).where(visible(exports, caller), with_any_suffix)
    return query.order_by(exports.c.author != caller.member, exports.c.name).limit(1)
