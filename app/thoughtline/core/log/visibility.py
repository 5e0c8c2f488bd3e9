"""Which stored work a caller may see: their workspace's, less the private sessions of others.

Every query on a caller's behalf passes through here. Only backups, checks for an id or a name that
is taken, the renaming of a project, and a `LogWriter`'s update of a session that it has read go
around it. The index and the vectors are kept apart by `private_to`, before they are ranked.
"""

import dataclasses

import sqlalchemy as sa

from thoughtline.db.columns import Name, opaque_parameter
from thoughtline.db.tables import sessions
from thoughtline.models import Caller, JsonObject, Role

_HIDDEN = sessions.alias("hidden")


def visible(table: sa.FromClause, caller: Caller | None = None) -> sa.ColumnElement[bool]:
    """The rows of `table` that the caller may see: sessions, or the rows that belong to one.

    A statement that is built at import has no `caller`, and is run with `params(caller)`.
    """
    ours = _in_workspace(table, caller)
    if "private_to" in table.c:
        return ours & _is_private_to_another(table, caller).is_not(True)
    named = (table.c[name] for name in ("session_id", "earlier_id") if name in table.c)
    return sa.and_(ours, *(~is_hidden(session_id, caller) for session_id in named))


def in_one_session(table: sa.FromClause) -> sa.ColumnElement[bool]:
    """Like `visible` for the session that `sessions.key` names, with one check for all its rows."""
    session_id: sa.BindParameter[str] = sa.bindparam("session_id")
    return _in_workspace(table, None) & (table.c.session_id == session_id) & ~is_hidden(session_id)


def is_hidden(session_id: sa.ColumnElement[str], caller: Caller | None = None) -> sa.Exists:
    """Whether this is another member's private session."""
    its = _in_workspace(_HIDDEN, caller), _HIDDEN.c.id == session_id
    hidden = sa.exists().where(*its, _is_private_to_another(_HIDDEN, caller))
    return hidden.correlate_except(_HIDDEN)


def _in_workspace(table: sa.FromClause, caller: Caller | None) -> sa.ColumnElement[bool]:
    return table.c.workspace_id == (caller.workspace_id if caller else sa.bindparam("workspace_id"))


def _is_private_to_another(table: sa.FromClause, caller: Caller | None) -> sa.ColumnElement[bool]:
    """NULL for a shared row, and for `whole_workspace`, whose viewer is NULL."""
    viewer = sa.literal(_viewer(caller), Name) if caller else opaque_parameter("viewer", Name)
    return table.c.private_to != viewer


def _viewer(caller: Caller) -> str | None:
    return caller.member or None


def params(caller: Caller) -> JsonObject:
    return {"workspace_id": caller.workspace_id, "viewer": _viewer(caller)}


def whole_workspace(workspace_id: int) -> Caller:
    """The reader on whose behalf derived data is built. What it reads must not reach a caller."""
    return Caller(workspace_id=workspace_id, workspace="", member="", role=Role.READER, grant_id="")


def any_teammate(caller: Caller) -> Caller:
    """A reader who sees only what is shared, because no member's name is blank."""
    return dataclasses.replace(caller, member=" ", role=Role.READER)
