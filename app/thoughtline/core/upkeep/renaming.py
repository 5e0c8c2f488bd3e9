"""Renames a project, with its sessions and knowledge. A name that is in use merges the two."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import projects, text
from thoughtline.core.accounts import audit
from thoughtline.core.knowledge import knowledge
from thoughtline.core.knowledge.knowledge import Ref
from thoughtline.core.views import project_list
from thoughtline.core.views.project_list import Project
from thoughtline.db import Change, Row, Tx, reads, tables, writes
from thoughtline.db.columns import with_key
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.models import Caller, JsonObject

_SESSIONS, _KNOWLEDGE = tables.sessions.c, tables.knowledge.c


class Overruled(NamedTuple):
    """A key that both projects had, with different values. The target's stays in force."""

    key: str
    lost: Any
    kept: Any


class Renamed(NamedTuple):
    project: str
    is_merge: bool
    sessions: int
    """How many of those that the caller may see were moved."""
    entries: int
    overruled: list[Overruled]

    @property
    def message(self) -> str:
        entries = text.counted(self.entries, "knowledge entry", "knowledge entries")
        moved = f"{text.counted(self.sessions, 'session')} and {entries}"
        told = f"{'Merged' if self.is_merge else 'Moved'} {moved} into {text.quoted(self.project)}."
        if self.overruled:
            keys = text.listed(dict.fromkeys(each.key for each in self.overruled))
            told += f" It keeps its own {keys}. The history has both values."
        return f"{told} Change any connection that names the old project."


def _plan(tx: Tx, caller: Caller, old_name: str, new_name: str) -> tuple[Project, Renamed]:
    old, new = projects.scope(old_name), projects.scope(new_name)
    if not (old and new):
        raise InvalidInput("both names must be those of projects: not blank, and not *.")
    known = project_list.in_use(tx, caller)
    found = next((each for each in known if projects.are_same(each.name, old)), None)
    if found is None:
        names = text.listed(text.nearest(old, [each.name for each in known]))
        advice = (
            f"Did you mean {names}?" if names else "list_sessions shows each session's project."
        )
        raise NotFound(f"there is no project {text.quoted(old)}. {advice}")
    is_merge = any(projects.are_same(each.name, new) for each in known if each is not found)
    live = tables.knowledge.select().where(_KNOWLEDGE.latest, ~_KNOWLEDGE.deleted)
    overruled = [
        Overruled(key, row.value, history[-1].value)
        for key, history in _histories(tx.rows(live.where(_in_either(caller, old, new))), new)
        for row in history
        if row.value != history[-1].value
    ]
    return found, Renamed(new, is_merge, found.sessions, found.entries, overruled)


@reads
def preview(tx: Tx, caller: Caller, old_name: str, new_name: str) -> Renamed:
    return _plan(tx, caller, old_name, new_name)[1]


@writes
def rename(tx: Tx, caller: Caller, old_name: str, new_name: str) -> Renamed:
    knowledge.begin_edit(tx, caller)
    found, renamed = _plan(tx, caller, old_name, new_name)
    old, new = projects.scope(old_name) or found.name, renamed.project
    # Private sessions move too, uncounted, or they would lose their project's knowledge.
    moving = tables.sessions.update().filter_by(workspace_id=caller.workspace_id)
    moving = moving.where(projects.matches(_SESSIONS.project, old)).values(project=new)
    for session_id, private_to in tx.rows(moving.returning(_SESSIONS.id, _SESSIONS.private_to)):
        tx.announce(Change(caller.workspace_id, "session", session_id, private_to))
    _move_knowledge(tx, caller, old, new)
    action = "project.merge" if renamed.is_merge else "project.rename"
    audit.record(tx, caller, action, f"{old} to {new}", None if found.is_shared else caller.member)
    return renamed


def _in_either(caller: Caller, old: str, new: str) -> sa.ColumnElement[bool]:
    either = projects.matches(_KNOWLEDGE.project, old) | projects.matches(_KNOWLEDGE.project, new)
    return (_KNOWLEDGE.workspace_id == caller.workspace_id) & either


def _histories(stored: Sequence[Row], target: str) -> Iterator[tuple[str, list[Row]]]:
    in_order = sorted(stored, key=lambda row: (row.key, row.project, row.version))
    for key, versions in itertools.groupby(in_order, key=lambda row: row.key):
        yield key, _merged(list(versions), target)


def _move_knowledge(tx: Tx, caller: Caller, old: str, new: str) -> None:
    """Gives each key one history under the new name."""
    ours = _in_either(caller, old, new)
    stored = tx.rows(tables.knowledge.delete().where(ours).returning(*_KNOWLEDGE))
    rows: list[JsonObject] = []
    new_refs: dict[Ref, Ref] = {}
    for key, history in _histories(stored, new):
        for version, row in enumerate(history, 1):
            new_refs[row.project, key, row.version] = new, key, version
            latest = version == len(history)
            rows.append(row._asdict() | {"project": new, "version": version, "latest": latest})
        tx.announce(Change(caller.workspace_id, "knowledge", key))
    tx.insert_many(tables.knowledge, rows)
    for table in (tables.handoffs, tables.retry_keys) if stored else ():
        _repoint(tx, caller, table, new_refs)


def _merged(versions: list[Row], target: str) -> list[Row]:
    """One key's histories, end to end. The one whose value is to stay in force comes last."""
    latest = {row.project: row for row in versions}

    def precedence(row: Row) -> tuple[object, ...]:
        is_target = projects.are_same(row.project, target), row.project == target
        last = latest[row.project]
        return last.latest and not last.deleted, is_target, last.created_at, row.project

    return sorted(versions, key=precedence)


def _repoint(tx: Tx, caller: Caller, table: sa.Table, new_refs: Mapping[Ref, Ref]) -> None:
    """Keeps the knowledge that handoffs and retried calls show."""
    refs = table.c.knowledge_refs
    having = table.c.workspace_id == caller.workspace_id, sa.cast(refs, sa.Text) != "[]"
    for *key, stored in tx.rows(sa.select(*table.primary_key, refs).where(*having)):
        before = list(map(tuple, stored or ()))
        if (after := [new_refs.get(ref, ref) for ref in before]) != before:
            tx.run(table.update().where(with_key(table, key)).values(knowledge_refs=after))
