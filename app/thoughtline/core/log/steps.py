"""Steps as rows, and finding one by its id or by a label such as `main:5`."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import cursors
from thoughtline.core.log import sessions, visibility
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, one_of
from thoughtline.db.tables import steps
from thoughtline.models import Caller, Details, JsonObject, Kind, Session, Step

FIELDS = [field.name for field in dataclasses.fields(Step)]
COLUMNS = [steps.c[name] for name in FIELDS]

OF_SESSION = visibility.in_one_session(steps)
IS_A_STEP = sa.and_(*(steps.c.kind != kind.value for kind in Kind if kind.is_status))
"""Leaves out the log's entries for finalizing and reopening."""

LABEL = re.compile(r"\[?(.+):([0-9]{1,16})(?:\.([1-9][0-9]{0,5}))?\]?", re.DOTALL)

ALL = sa.select(*COLUMNS)
IN_SESSION = ALL.where(OF_SESSION)
_BY_ID = ALL.where(visible(steps), steps.c.id == sa.bindparam("id"))
_LATEST_NUMBERED = (
    IN_SESSION.where(steps.c.branch == sa.bindparam("branch"), steps.c.number.is_not(None))
    .order_by(steps.c.version.desc())
    .limit(1)
)
_BY_NUMBER = _LATEST_NUMBERED.where(steps.c.number == sa.bindparam("number"))
_BY_VERSION = IN_SESSION.where(steps.c.version == sa.bindparam("version"))
_NUMBERED_ON_EACH_BRANCH = (
    sa.select(steps.c.branch, sa.func.max(steps.c.version))
    .where(OF_SESSION, steps.c.kind == Kind.THOUGHT, steps.c.number == sa.bindparam("number"))
    .group_by(steps.c.branch)
)


_LINKS = sa.select(steps.c.id, steps.c.superseded_by).where(visible(steps))
_FIRST = _LINKS.where(steps.c.id == sa.bindparam("id")).cte("line", recursive=True)
_REVISIONS = _FIRST.union(_LINKS.where(steps.c.id == _FIRST.c.superseded_by))
_LAST = sa.select(_REVISIONS.c.id).where(_REVISIONS.c.superseded_by.is_(None))
_LATEST_REVISION = ALL.where(visible(steps), steps.c.id == _LAST.scalar_subquery())


class Label(NamedTuple):
    branch: str
    number: int
    ordinal: int | None
    """The 2 in `main:5.2`, which is the second step with the label `main:5`."""


def parse_label(session: Session, reference: str) -> Label | None:
    parts = LABEL.fullmatch(reference)
    if parts is None or parts[1] not in session.branches:
        return None
    return Label(parts[1], int(parts[2]), int(parts[3]) if parts[3] else None)


def from_row(row: Sequence[Any]) -> Step:
    """From a row that starts with `COLUMNS`."""
    values = dict(zip(FIELDS, row, strict=False))
    values["kind"] = Kind(values["kind"])
    return Step(**values)


def from_mapping(row: JsonObject) -> Step:
    return from_row([row[name] for name in FIELDS])


def fetch(tx: Tx, query: sa.Executable, params: JsonObject | None = None) -> list[Step]:
    return [from_row(row) for row in tx.rows(query, params)]


def first(tx: Tx, query: sa.Executable, params: JsonObject) -> Step | None:
    row = tx.row(query, params)
    return from_row(row) if row else None


def to_row(workspace_id: int, step: Step) -> JsonObject:
    row = {name: getattr(step, name) for name in FIELDS}
    return row | flags(step.details) | {"workspace_id": workspace_id}


def flags(details: Details) -> dict[str, bool]:
    """The columns that queries find a step by. Whatever stores `details` stores these with it."""
    return {
        "ends_chain": details.get("next") is False,
        "has_summary": "summary" in details,
        "is_edit": bool(details.get("is_edit")),
        "is_lateral": "technique" in details,
        "lists_actions": bool(details.get("completion", {}).get("next_actions")),
        "has_assignee": "assignee" in details or "assignees" in details,
    }


def clipped(chars: int, offset: int = 0) -> list[sa.ColumnElement[Any]]:
    """`COLUMNS` with only a part of the content, for reads that show no more."""
    return _with_content(sa.func.substr(steps.c.content, offset + 1, chars))


def both_ends(chars: int) -> list[sa.ColumnElement[Any]]:
    """Like `clipped`, with as much of the end, where a traceback has its error."""
    content, length = steps.c.content, sa.func.length(steps.c.content)
    start, end = (
        sa.func.substr(content, at, chars, type_=sa.Text) for at in (1, length - chars + 1)
    )
    return _with_content(sa.case((length > 2 * chars, start + "\n\n" + end), else_=content))


def _with_content(part: sa.ColumnElement[Any]) -> list[sa.ColumnElement[Any]]:
    return [part.label("content") if column is steps.c.content else column for column in COLUMNS]


def aimed_at(tx: Tx, caller: Caller, assumption: Step) -> list[str]:
    """The ids of the provocations that quote an assumption."""
    query = sa.select(steps.c.id, steps.c.details).where(OF_SESSION, steps.c.is_lateral)
    found = tx.rows(query, sessions.key(caller, assumption.session_id))
    return [row.id for row in found if row.details.get("assumption_id") == assumption.id]


def older_than(cursor: str) -> sa.ColumnElement[bool]:
    """The steps that follow `cursor` in a list that is newest first."""
    (time,), last_id = cursors.decode(cursor, 1)
    return (steps.c.created_at <= time) & ((steps.c.created_at < time) | (steps.c.id < last_id))


def by_id(tx: Tx, caller: Caller, step_id: str) -> Step | None:
    return first(tx, _BY_ID, visibility.params(caller) | {"id": step_id})


def outcome_of(tx: Tx, caller: Caller, session: Session) -> Step | None:
    return by_id(tx, caller, session.outcome_id) if session.outcome_id else None


def briefly(tx: Tx, caller: Caller, step_ids: Iterable[str]) -> dict[str, Step]:
    """By id, and with no content: enough to name them."""
    query = sa.select(*clipped(0)).where(visible(steps, caller), one_of(steps.c.id, step_ids))
    return {step.id: step for step in fetch(tx, query)}


def nearest_numbered(
    tx: Tx, caller: Caller, session: Session, lineage: Sequence[str], number: int
) -> Step | None:
    """The latest thought with `number`, from the first branch of `lineage` with one, else any."""
    key = sessions.key(caller, session.id)
    versions = tx.pairs(_NUMBERED_ON_EACH_BRANCH, key | {"number": number})
    if not versions:
        return None
    version = next((versions[name] for name in lineage if name in versions), max(versions.values()))
    return first(tx, _BY_VERSION, key | {"version": version})


def latest_revision(tx: Tx, caller: Caller, step: Step) -> Step:
    """Follows `superseded_by` to its end. A step that is not superseded is returned as it is."""
    if not step.superseded_by:
        return step
    params = visibility.params(caller) | {"id": step.superseded_by}
    return first(tx, _LATEST_REVISION, params) or step


def last_on(tx: Tx, caller: Caller, session: Session, branch: str) -> Step | None:
    return first(tx, _LATEST_NUMBERED, sessions.key(caller, session.id) | {"branch": branch})


def find(tx: Tx, caller: Caller, session: Session, reference: str) -> Step | None:
    """Finds a step by id or label. Numbers may repeat, so a bare label means the latest one."""
    if label := parse_label(session, reference):
        query = _BY_NUMBER
        if label.ordinal:
            query = query.order_by(None).order_by(steps.c.version).offset(label.ordinal - 1)
        wanted = {"branch": label.branch, "number": label.number}
        return first(tx, query, sessions.key(caller, session.id) | wanted)
    step = by_id(tx, caller, reference)
    return step if step and step.session_id == session.id else None
