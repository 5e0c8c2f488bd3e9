"""Keyed facts about a project. Every edit is a new version, and the old ones are its history."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pydantic_core
import sqlalchemy as sa

from thoughtline.core import projects, text
from thoughtline.core.accounts import audit
from thoughtline.core.knowledge import warnings
from thoughtline.core.log import visibility
from thoughtline.db import Change, Tx, one_of, reads, writes
from thoughtline.db.tables import knowledge, steps, workspaces
from thoughtline.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import Caller, JsonObject, Knowledge, Role, now

MAX_KEY_CHARS = 300
MAX_KEYWORDS = 50
MAX_KEYWORD_CHARS = 100
MAX_ENTRIES = 10_000
MARKS_KEY = "$marks"

Ref: TypeAlias = tuple[str, str, int]
"""An entry's project, key and version. Other tables store this, and no copy of the value."""

_ROWS_WORTH_A_THREAD = 500
_FIELDS = [field.name for field in dataclasses.fields(Knowledge) if field.name in knowledge.c]


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    key: str
    value: Any = None
    keeps_value: bool = False
    """For an edit of the keywords alone. A `value` of None is JSON's null."""
    keywords: Sequence[str] | None = None
    """None keeps the entry's keywords."""
    step_id: str | None = None
    """None keeps the link to the step that the entry was promoted from."""
    expected_version: int | None = None
    """0 means that the entry must be new."""


@dataclass(frozen=True, slots=True)
class Saved:
    entry: Knowledge
    replaced: Knowledge | None
    changed: bool


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else pydantic_core.to_json(value).decode()


def _all(caller: Caller) -> sa.Select[*tuple[Any, ...]]:
    """An entry is everyone's, but its link to a step shows only to those who may see the step."""
    linked = steps.c.workspace_id == knowledge.c.workspace_id, steps.c.id == knowledge.c.step_id
    is_hidden = sa.exists().where(*linked, visibility.is_hidden(steps.c.session_id, caller))
    is_shown = knowledge.c.step_id.is_not(None) & ~is_hidden
    step_id = sa.case((is_shown, knowledge.c.step_id)).label("step_id")
    query = sa.select(*(knowledge.c[name] for name in _FIELDS if name != "step_id"), step_id)
    return query.where(knowledge.c.workspace_id == caller.workspace_id)


def _fetch(tx: Tx, query: sa.Executable) -> list[Knowledge]:
    rows = tx.rows(query)

    def convert() -> list[Knowledge]:
        each: list[JsonObject] = [row._asdict() | {"project": row.project or None} for row in rows]
        return [Knowledge(**fields) for fields in each]

    return tx.in_thread(convert) if len(rows) > _ROWS_WORTH_A_THREAD else convert()


def _latest_versions(caller: Caller) -> sa.Select[*tuple[Any, ...]]:
    return _all(caller).where(knowledge.c.latest)


def _live(caller: Caller) -> sa.Select[*tuple[Any, ...]]:
    return _latest_versions(caller).where(sa.not_(knowledge.c.deleted))


def _applies_to(project: str | None) -> sa.ColumnElement[bool]:
    return (knowledge.c.project == "") | projects.matches(knowledge.c.project, project)


def effective(tx: Tx, caller: Caller, project: str | None) -> list[Knowledge]:
    """The project's entries, and the workspace's that they do not override, sorted by key."""
    # The project's deletions are read too, since they hide what another spelling has for the key.
    is_read = ~knowledge.c.deleted | (knowledge.c.project == project)
    found = _fetch(tx, _latest_versions(caller).where(_applies_to(project), is_read))
    shared = {entry.key: entry for entry in found if not (entry.project or entry.deleted)}
    by_key = shared | overriding([entry for entry in found if entry.project], project)
    return [by_key[key] for key in sorted(by_key)]


list_effective = reads(effective)


def version(tx: Tx, caller: Caller) -> int:
    """It rises with every edit in the workspace, from 0."""
    query = sa.select(workspaces.c.knowledge_version).where(workspaces.c.id == caller.workspace_id)
    return tx.value(query) or 0


def overriding(latest: Iterable[Knowledge], project: str | None) -> dict[str, Knowledge]:
    """By key, those of a project's latest versions, under any spelling, that are in force."""
    counted = (entry for entry in latest if not entry.deleted or entry.project == project)
    return {key: e for key, e in _prevailing(counted, project).items() if not e.deleted}


def _prevailing(entries: Iterable[Knowledge], project: str | None) -> dict[str, Knowledge]:
    """By key. Where spellings of a project each have the key, every spelling keeps its own."""

    def precedence(entry: Knowledge) -> tuple[object, ...]:
        return entry.project == project, not entry.deleted, entry.created_at

    return {entry.key: entry for entry in sorted(entries, key=precedence)}


def refs(entries: Iterable[Knowledge]) -> list[Ref]:
    return [(entry.project or "", entry.key, entry.version) for entry in entries]


def by_refs(tx: Tx, caller: Caller, wanted: Sequence[Ref] | None) -> list[Knowledge]:
    """The versions that `refs` named, in the same order."""
    if not wanted:
        return []
    columns = knowledge.c["project", "key", "version"]
    narrowed = map(one_of, columns, map(set, zip(*wanted, strict=True)))
    entries = _fetch(tx, _all(caller).where(*narrowed))
    found = dict(zip(refs(entries), entries, strict=True))
    return [found[project, key, n] for project, key, n in wanted if (project, key, n) in found]


def with_marks(tx: Tx, caller: Caller, entries: Sequence[Knowledge]) -> list[Knowledge]:
    """Gives promoted entries their sessions' warnings. For other entries it runs no statement."""
    promoted = [entry for entry in entries if entry.step_id or entry.is_promoted]
    if not promoted:
        return list(entries)
    linked = {(e.project, e.key, e.version): e.step_id for e in by_refs(tx, caller, refs(promoted))}
    marks = warnings.of_steps(tx, caller, set(filter(None, linked.values())))
    return [
        dataclasses.replace(entry, mark=mark)
        if (mark := marks.get(linked.get((entry.project, entry.key, entry.version))))
        else entry
        for entry in entries
    ]


marked = reads(with_marks)


def with_marks_listed(
    tx: Tx, caller: Caller, values: JsonObject, entries: Sequence[Knowledge]
) -> JsonObject:
    """Bare values by key have no room for a warning, so those are listed under `MARKS_KEY`."""
    told = with_marks(tx, caller, [entry for entry in entries if entry.key in values])
    marks = {entry.key: str(entry.mark) for entry in told if entry.mark}
    return {MARKS_KEY: marks} | values if marks else values


@reads
def with_origins(tx: Tx, caller: Caller, entries: Iterable[Knowledge]) -> list[Knowledge]:
    """Entries from a matcher, with the links and the marks that the caller may see."""
    return with_marks(tx, caller, by_refs(tx, caller, refs(entries)))


def without_deleted(tx: Tx, caller: Caller, values: JsonObject) -> JsonObject:
    """A handoff's values by key, less those of entries that have been deleted since."""
    if not values:
        return values
    ours = knowledge.c.workspace_id == caller.workspace_id
    deleted = sa.select(knowledge.c.key).where(ours, knowledge.c.deleted)
    query = _all(caller).where(knowledge.c.key.in_(deleted), one_of(knowledge.c.key, values))
    ended: set[tuple[str | None, str]] = set()
    gone, kept = set[str](), set[str]()
    for entry in _fetch(tx, query.order_by(knowledge.c.version.desc())):
        if entry.deleted:
            ended.add((entry.project, entry.key))
        if entry.value == values[entry.key]:
            (gone if (entry.project, entry.key) in ended else kept).add(entry.key)
    return {key: value for key, value in values.items() if key in kept or key not in gone}


@reads
def everything(tx: Tx, caller: Caller) -> list[Knowledge]:
    """The entries of the workspace and of every project."""
    return _fetch(tx, _live(caller).order_by(knowledge.c.key, knowledge.c.project))


@reads
def deletions(tx: Tx, caller: Caller, project: str | None) -> list[Knowledge]:
    """The entries that can be restored, latest first. A project narrows them as in `effective`."""
    query = _latest_versions(caller).where(knowledge.c.deleted)
    query = query.where(_applies_to(project)) if project else query
    return _fetch(tx, query.order_by(knowledge.c.created_at.desc(), knowledge.c.key))


@reads
def history(
    tx: Tx, caller: Caller, key: str, project: str | None, *, limit: int | None = 50
) -> list[Knowledge]:
    """Latest first, deletions included."""
    if latest := latest_by_key(tx, caller, project, [key]).get(key):
        project = latest.project
    versions = _all(caller).where(knowledge.c.project == (project or ""), knowledge.c.key == key)
    found = _fetch(tx, versions.order_by(knowledge.c.version.desc()).limit(limit))
    return with_marks(tx, caller, found)


@writes
def set_many(
    tx: Tx, caller: Caller, project: str | None, edits: Sequence[Edit], *, is_import: bool = False
) -> list[Saved]:
    """All or nothing. An edit that changes nothing makes no version."""
    by_key = {edit.key: edit for edit in map(checked, edits)}
    begin_edit(tx, caller)
    stored = list(latest_by_key(tx, caller, project, by_key).values())
    latest = {entry.key: entry for entry in with_marks(tx, caller, stored)}
    saved = [_applied(caller, project, edit, latest.get(key)) for key, edit in by_key.items()]
    changed = [result.entry for result in saved if result.changed]
    _add_versions(tx, caller, changed, seen={key for key, old in latest.items() if old.step_id})
    if is_import and changed:
        count = text.counted(len(changed), "entry", "entries")
        audit.record(tx, caller, "knowledge.import", f"{count} ({project})" if project else count)
    if tx.value(sa.select(sa.func.count()).select_from(_live(caller).subquery())) > MAX_ENTRIES:
        raise LimitExceeded(
            f"a workspace has at most {MAX_ENTRIES:,} knowledge entries. Delete some first."
        )
    return saved


@writes
def delete(
    tx: Tx, caller: Caller, key: str, project: str | None, *, expected_version: int | None = None
) -> Knowledge:
    """Returns the deletion, which is a version too: the history stays."""
    key = key.strip()
    begin_edit(tx, caller)
    entry = latest_by_key(tx, caller, project, [key]).get(key)
    if entry is None or entry.deleted:
        entries = effective(tx, caller, project or caller.current_project)
        known = [e for e in entries if projects.are_same(e.project, project) or e.key == key]
        raise tx.in_thread(lambda: unknown(key, project, known))
    require_version(entry, key, expected_version)
    deletion = dataclasses.replace(
        entry, version=entry.version + 1, deleted=True, author=caller.member, created_at=now()
    )
    _add_versions(tx, caller, [deletion])
    audit.record(tx, caller, "knowledge.delete", f"{key} ({project})" if project else key)
    return deletion


def unknown(key: str, project: str | None, known: Sequence[Knowledge]) -> NotFound:
    keys = {entry.key: entry.project for entry in known}
    if owner := keys.get(key):
        advice = f"A project has one: send project {text.quoted(owner)} for that."
    elif key in keys:
        advice = 'The whole workspace has one: send project "*" for that.'
    elif near := text.nearest(key, keys):
        advice = f"Did you mean {text.listed(near)}?"
    else:
        advice = "List the keys with get_knowledge."
    where = f" in project {text.quoted(project)}" if project else ""
    return NotFound(f"there is no knowledge entry {text.quoted(key)}{where}. {advice}")


def checked(edit: Edit) -> Edit:
    key = edit.key.strip()
    if not key or len(key) > MAX_KEY_CHARS:
        raise InvalidInput(
            f"a key has 1 to {MAX_KEY_CHARS} characters, and {text.quoted(key)} has {len(key)}."
        )
    if len(as_text(edit.value)) > MAX_STEP_CHARS:
        raise LimitExceeded(
            f"a value has at most {MAX_STEP_CHARS:,} characters. Split {text.quoted(key)}."
        )
    if edit.keywords is None:
        return dataclasses.replace(edit, key=key)
    keywords = list(dict.fromkeys(filter(None, map(str.strip, edit.keywords))))
    if len(keywords) > MAX_KEYWORDS or any(len(word) > MAX_KEYWORD_CHARS for word in keywords):
        raise LimitExceeded(
            f"an entry has at most {MAX_KEYWORDS} keywords of {MAX_KEYWORD_CHARS} characters. "
            f"Shorten those of {text.quoted(key)}."
        )
    return dataclasses.replace(edit, key=key, keywords=keywords)


def _applied(caller: Caller, project: str | None, edit: Edit, latest: Knowledge | None) -> Saved:
    old = None if latest is None or latest.deleted else latest
    if old is None and edit.keeps_value:
        raise InvalidInput(
            f"{text.quoted(edit.key)} is new, so it needs a value or a step_id.", fields="value"
        )
    value = old.value if old and edit.keeps_value else edit.value
    keywords = list(edit.keywords) if edit.keywords is not None else old.keywords if old else []
    # Compared as JSON, where 1, 1.0 and true all differ.
    same_value = old and pydantic_core.to_json(old.value) == pydantic_core.to_json(value)
    # A value that corrects a marked one no longer comes from that session.
    is_correction = latest and latest.mark and value != latest.value
    step_id = edit.step_id or (latest.step_id if latest and not is_correction else None)
    # Checked before the version, so that a retry of a guarded edit succeeds.
    if old and same_value and (old.keywords, old.step_id) == (keywords, step_id):
        return Saved(old, None, changed=False)
    require_version(old, edit.key, edit.expected_version)
    entry = Knowledge(
        key=edit.key,
        project=latest.project if latest else project,
        version=latest.version + 1 if latest else 1,
        value=value,
        keywords=keywords,
        step_id=step_id,
        deleted=False,
        author=caller.member,
        created_at=now(),
    )
    return Saved(entry, old, changed=True)


def require_version(entry: Knowledge | None, key: str, expected: int | None) -> None:
    current = entry.version if entry else 0
    if expected is not None and expected != current:
        state = f"was last set by {text.quoted(entry.author)}" if entry else "does not exist"
        raise Conflict(
            f"{text.quoted(key)} is not at version {expected}: it {state}. "
            f"Read it with get_knowledge, then try again. current_version={current}"
        )


def begin_edit(tx: Tx, caller: Caller) -> None:
    caller.require(Role.WRITER)
    raise_version(tx, caller.workspace_id)


def raise_version(tx: Tx, workspace_id: int) -> None:
    """Expires every process's cache, and locks out other editors."""
    bump = workspaces.update().values(knowledge_version=workspaces.c.knowledge_version + 1)
    tx.run(bump.where(workspaces.c.id == workspace_id))


def _scope(caller: Caller, project: str | None) -> tuple[sa.ColumnElement[bool], ...]:
    return knowledge.c.workspace_id == caller.workspace_id, knowledge.c.project == (project or "")


def latest_by_key(
    tx: Tx, caller: Caller, project: str | None, keys: Iterable[str]
) -> dict[str, Knowledge]:
    wanted = projects.matches(knowledge.c.project, project), one_of(knowledge.c.key, keys)
    return _prevailing(_fetch(tx, _latest_versions(caller).where(*wanted)), project)


def _add_versions(
    tx: Tx, caller: Caller, entries: Sequence[Knowledge], seen: Collection[str] = ()
) -> None:
    """`seen` are the keys whose link to a step the editor could see."""
    # An editor who may not see the linked step was given no link, and must not end it for others.
    linked: dict[tuple[str | None, str], str | None] = {}
    for project in {entry.project for entry in entries}:
        keys = [entry.key for entry in entries if entry.project == project]
        replaced = *_scope(caller, project), knowledge.c.latest, one_of(knowledge.c.key, keys)
        update = knowledge.update().where(*replaced).values(latest=False)
        for key, step_id in tx.rows(update.returning(*knowledge.c["key", "step_id"])):
            linked[project, key] = None if key in seen else step_id
    stored = {"workspace_id": caller.workspace_id, "latest": True}
    rows = [
        {name: getattr(entry, name) for name in _FIELDS}
        | stored
        | {"project": entry.project or ""}
        | {"step_id": entry.step_id or linked.get((entry.project, entry.key))}
        for entry in entries
    ]
    tx.insert_many(knowledge, rows)
    for entry in entries:
        tx.announce(Change(caller.workspace_id, "knowledge", entry.key))
