"""Removes a knowledge entry with its history, and every copy of it or reference to it."""

import contextlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.knowledge import knowledge
from thoughtline.core.log import reading, told
from thoughtline.core.upkeep import inventory, occurrences, rewriting
from thoughtline.db import Change, Database, Tx, one_of, tables, writes
from thoughtline.errors import Conflict, Forbidden, NotFound
from thoughtline.models import Caller, JsonObject, Knowledge, Role

_HOLDERS = (tables.handoffs, tables.exports, tables.retry_keys)


def may_purge(caller: Caller, versions: Sequence[Knowledge]) -> bool:
    authors = {each.author for each in versions if not each.deleted}
    return caller.role is Role.ADMIN or caller.member in authors


async def purge(
    db: Database, caller: Caller, key: str, project: str | None, expected_version: int | None = None
) -> tuple[Knowledge, list[str]]:
    """Takes a deleted entry too. Returns its last version, and warnings for the caller."""
    caller.require(Role.WRITER)
    versions = await knowledge.history(db, caller, key.strip(), project, limit=None)
    if not versions:
        raise knowledge.unknown(key, project, await knowledge.everything(db, caller))
    latest = versions[0]
    if not may_purge(caller, versions):
        raise Forbidden(f"only an author of {text.quoted(latest.key)}, or an admin, can purge it.")
    knowledge.require_version(latest, latest.key, expected_version)
    async with db.heavy_call(caller.workspace_id):
        # The entry goes last, so that a purge that was interrupted can be repeated.
        edit = _Copies(versions).dropped
        hits = await occurrences.hits(db, caller.workspace_id, edit, _HOLDERS)
        await rewriting.apply(db, caller.workspace_id, hits, edit)
        await _delete(db, caller, versions)
        warnings = await db.erase_traces()
    if step_id := next(filter(None, (each.step_id for each in versions)), None):
        with contextlib.suppress(NotFound):
            session, step = await reading.step(db, caller, step_id)
            origin = f"{text.line(step.label, 60)} ({step.id}) of {text.quoted(session.title)}"
            warnings.append(f"It came from {origin}, which keeps its text until it is redacted.")
    return latest, warnings


class _Copies:
    """References go too, or they would name a later entry that has the same key."""

    def __init__(self, versions: Sequence[Knowledge]) -> None:
        self._key = versions[0].key
        self._values = [each.value for each in versions]
        self._refs = set(knowledge.refs(versions))

    def dropped(self, table: sa.Table, row: JsonObject) -> JsonObject:
        kept: JsonObject = {}
        if refs := row.get("knowledge_refs"):
            kept["knowledge_refs"] = [ref for ref in refs if tuple(ref) not in self._refs]
        if table is tables.handoffs:
            kept["knowledge"] = self._in_handoff(row)["knowledge"]
        elif table is tables.exports and row["content"].startswith("{"):
            kept["content"] = inventory.in_archive(row["content"], self._in_archive)
        elif table is tables.retry_keys and (shown := row["result"].get("knowledge")):
            others = [entry for entry in shown if entry["key"] != self._key]
            kept["result"] = row["result"] | {"knowledge": others}
        return {name: value for name, value in kept.items() if value != row[name]}

    def _in_archive(self, archive: Any) -> Any:
        sessions = [
            session | {"handoffs": list(map(self._in_handoff, session["handoffs"]))}
            for session in archive["sessions"]
        ]
        return archive | {"sessions": sessions}

    def _in_handoff(self, handoff: JsonObject) -> JsonObject:
        copies = handoff["knowledge"].items()
        others = {key: v for key, v in copies if not (key == self._key and v in self._values)}
        return handoff | {"knowledge": others}


@writes
def _delete(tx: Tx, caller: Caller, versions: Sequence[Knowledge]) -> None:
    key, project, ours = versions[0].key, versions[0].project, caller.workspace_id
    knowledge.raise_version(tx, ours)
    entry = tables.knowledge.delete().filter_by(workspace_id=ours, project=project or "", key=key)
    if tx.run(entry) > len(versions):
        raise Conflict(f"someone has just changed {text.quoted(key)}. Read it, then purge again.")
    its = one_of(tables.told.c.item, map(told.knowledge_item, versions))
    tx.run(tables.told.delete().filter_by(workspace_id=ours).where(its))
    audit.record(tx, caller, "knowledge.purge", f"{key} ({project})" if project else key)
    tx.announce(Change(ours, "knowledge", key))
