"""Retry keys. A key is committed with its write, so a retry finds either both or neither."""

from collections.abc import Collection, Iterable, Sequence
from typing import Generic, TypeVar

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.db import Bound, Tx, one_of, statements
from thoughtline.db.tables import retry_keys
from thoughtline.errors import IdempotencyConflict
from thoughtline.models import Caller, Session, now

R = TypeVar("R")

_FORGOTTEN = ""
"""The digest of a write whose input is redacted or unknown. Any input counts as its retry."""

_INSERT = statements.insert_one(retry_keys, "retry")

COLUMNS = (retry_keys.c.digest, retry_keys.c.result, retry_keys.c.knowledge_refs)
BY_KEY = sa.and_(
    retry_keys.c.workspace_id == sa.bindparam("workspace_id"),
    retry_keys.c.scope == sa.bindparam("scope"),
    retry_keys.c.key == sa.bindparam("key"),
)
_READ = sa.select(*COLUMNS).where(BY_KEY)


class Key(Generic[R]):
    """A caller's `request_id`, with a digest of the `given` input. `R` is the write's result.

    Each action has its own keys for each `subject`: a session, or for creating, a member.
    """

    def __init__(
        self, caller: Caller, action: str, subject: str, request_id: str | None, *given: object
    ) -> None:
        self.request_id = request_id
        self.digest = ids.digest(*given) if request_id else ""
        scope = f"{action} {subject}"
        self.params = {"workspace_id": caller.workspace_id, "scope": scope, "key": request_id}

    def replay(self, tx: Tx) -> R | None:
        """The result of the first call with this key, if there was one."""
        row = tx.row(_READ, self.params) if self.request_id else None
        return self.check(row.digest, row.result) if row else None

    def check(self, digest: str, result: R) -> R:
        if digest not in (self.digest, _FORGOTTEN):
            raise IdempotencyConflict(
                f"request_id {text.quoted(self.request_id or '')} was used with other input. "
                "Send the same input to retry, or a new request_id for a new write."
            )
        return result

    def keep(self, result: R, knowledge_refs: Sequence[object] = ()) -> list[Bound]:
        row = {"digest": self.digest, "result": result, "knowledge_refs": knowledge_refs}
        return [_INSERT(self.params | row | {"created_at": now()})] if self.request_id else []


def _scopes(session_ids: Iterable[str]) -> list[str]:
    return [f"{action} {each}" for each in session_ids for action in ("add", "finalize", "reopen")]


def forget(tx: Tx, workspace_id: int, session_ids: Iterable[str]) -> None:
    """Deletes the keys of writes to these sessions."""
    ours = retry_keys.delete().filter_by(workspace_id=workspace_id)
    tx.run(ours.where(one_of(retry_keys.c.scope, _scopes(session_ids))))


def forget_digests(tx: Tx, workspace_id: int, session: Session, versions: Collection[int]) -> None:
    """Of the writes that brought a session to these versions. Version 0 is its creation."""
    for scope in _scopes([session.id]) + [f"create {session.author}"] * (0 in versions):
        ours = retry_keys.c.workspace_id == workspace_id, retry_keys.c.scope == scope
        results = tx.pairs(sa.select(retry_keys.c.key, retry_keys.c.result).where(*ours))
        if keys := [
            key
            for key, result in results.items()
            if result["session_id"] == session.id and result["version"] in versions
        ]:
            these = retry_keys.update().where(*ours, one_of(retry_keys.c.key, keys))
            tx.run(these.values(digest=_FORGOTTEN))
