"""Creating, finding and locking the rows of sessions."""

import dataclasses
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.core.log import visibility
from thoughtline.core.log.visibility import visible
from thoughtline.db import Bound, Change, Tx, one_of, reads
from thoughtline.db.tables import sessions
from thoughtline.errors import Conflict, SessionFinalized, UnknownSession
from thoughtline.models import Branch, Caller, JsonObject, Mark, Session, SessionSource, now

FIELDS = [field.name for field in dataclasses.fields(Session)]
COLUMNS = [sessions.c[name] for name in FIELDS]

BY_KEY = visible(sessions) & (sessions.c.id == sa.bindparam("session_id"))
READ = sa.select(*COLUMNS).where(BY_KEY)
_BY_SEARCH_KEY = sa.select(*COLUMNS, sessions.c.search_key).where(
    visible(sessions), one_of(sessions.c.search_key, "keys")
)
_LOCK = sa.select(sessions.c.id).where(BY_KEY).with_for_update(key_share=True)


def new(
    caller: Caller,
    title: str,
    *,
    project: str | None = None,
    session_id: str | None = None,
    private: bool = False,
) -> Session:
    created_at = now()
    return Session(
        id=session_id or ids.session_id(),
        title=title,
        author=caller.member,
        owner=caller.member,
        project=project or caller.current_project,
        created_at=created_at,
        updated_at=created_at,
        private_to=caller.member if private or caller.private else None,
    )


def from_row(row: Sequence[Any]) -> Session:
    """From a row that starts with `COLUMNS`."""
    values = dict(zip(FIELDS, row, strict=False))
    values["branches"] = branches_from_json(values["branches"])
    if mark := values["mark"]:
        values["mark"] = Mark(**mark | {"created_at": datetime.fromisoformat(mark["created_at"])})
    if source := values["source"]:
        values["source"] = SessionSource(**source)
    return Session(**values)


def to_row(workspace_id: int, session: Session) -> JsonObject:
    return {name: getattr(session, name) for name in FIELDS} | {
        "workspace_id": workspace_id,
        "folded_title": session.title.casefold(),
        "search_key": ids.search_key(session.id),
        "branches": list(session.branches.values()),
        "collection": session.source and session.source.collection,
    }


def branches_from_json(stored: Iterable[JsonObject]) -> dict[str, Branch]:
    return {branch["name"]: Branch(**branch) for branch in stored}


def find(tx: Tx, caller: Caller, session_id: str) -> Session | None:
    row = tx.row(READ, key(caller, session_id))
    return from_row(row) if row else None


def by_ids(tx: Tx, caller: Caller, session_ids: Iterable[str]) -> dict[str, Session]:
    found = by_search_key(tx, caller, set(map(ids.search_key, session_ids)))
    return {session.id: session for session in found.values()}


def by_search_key(tx: Tx, caller: Caller, keys: Iterable[int]) -> dict[int, Session]:
    rows = tx.compiled_rows(_BY_SEARCH_KEY, visibility.params(caller) | {"keys": list(keys)})
    return {row[-1]: from_row(row) for row in rows}


def resolve(tx: Tx, caller: Caller, session_id: str) -> Session:
    if session := find(tx, caller, session_id):
        return session
    raise unknown(session_id)


get = reads(resolve)


def locked(tx: Tx, caller: Caller, session_id: str) -> Session:
    """Reads a session, and locks its row until the `writes` transaction ends."""
    tx.rows(*lock(caller, session_id))
    return resolve(tx, caller, session_id)


def lock(caller: Caller, session_id: str) -> Bound:
    return Bound(_LOCK, key(caller, session_id))


def key(caller: Caller, session_id: str) -> JsonObject:
    """The parameters of `BY_KEY`, and of `steps.OF_SESSION`."""
    return visibility.params(caller) | {"session_id": session_id}


def owns(table: sa.FromClause) -> sa.ColumnElement[bool]:
    """Joins `sessions` to a table whose rows each belong to one."""
    return (table.c.workspace_id == sessions.c.workspace_id) & (table.c.session_id == sessions.c.id)


def update(tx: Tx, caller: Caller, session: Session, *columns: str) -> None:
    """Stores these columns of a locked session, which are ones that no `LogWriter` writes."""
    row = to_row(caller.workspace_id, session)
    this = sessions.update().where(visible(sessions, caller), sessions.c.id == session.id)
    tx.run(this.values({name: row[name] for name in columns}))


def announce(tx: Tx, workspace_id: int, session: Session, *, relisted: bool = False) -> None:
    """Tells those who may see the session that it has changed, and if `relisted`, their lists."""
    tx.announce(Change(workspace_id, "session", session.id, session.private_to))
    if relisted:
        tx.announce(Change(workspace_id, "listing", session.id, session.private_to))


def unknown(session_id: str, *advice: str) -> UnknownSession:
    finding = "Find its id with list_sessions, or with a query to sequentialthinking_resume."
    return UnknownSession(
        " ".join([f"there is no session {text.quoted(session_id)}.", *advice, finding])
    )


def require_active(session: Session) -> None:
    if session.status == "finalized":
        raise SessionFinalized(
            f"session {session.id} is finalized and takes no more writes. "
            "Call reopen_session, or start a new session."
        )


def require_version(session: Session, expected: int | None) -> None:
    if expected not in (None, session.version):
        raise Conflict(
            f"the session is not at version {expected}. Read what changed with read_session and "
            f"after_version, then try again. current_version={session.version}"
        )
