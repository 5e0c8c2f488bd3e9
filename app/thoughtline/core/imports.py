"""Adds a file's sessions to a workspace, all or none. It never replaces or removes anything.

The slow part is planned on a snapshot and holds no lock. The write then checks that the plan
is still right, and if it is not, the import is planned again.
"""

import dataclasses
import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from thoughtline.core import audit, handoffs, ids, merging, reading, sessions, steps, text
from thoughtline.core.merging import Addition, Incoming
from thoughtline.core.search import documents, index, postings
from thoughtline.db import tables
from thoughtline.db.columns import one_of
from thoughtline.db.database import Database, snapshots, writes
from thoughtline.db.feed import Change
from thoughtline.db.transaction import Tx
from thoughtline.errors import InvalidInput, StorageBusy
from thoughtline.models import Caller, Handoff, JsonObject, Role, Transcript

MAX_PLANS = 5
ROWS_AT_ONCE = 500

_GIVEN_NAME = re.compile(r"handoff-[0-9T-]+Z\.md")
_MARK = (
    tables.steps.update()
    .where(tables.steps.c.workspace_id == sa.bindparam("ours"))
    .where(tables.steps.c.id == sa.bindparam("step"))
)


@dataclass(frozen=True, slots=True)
class Plan:
    additions: list[Addition]
    handoff_names: list[list[str]]
    """For each addition, every name under which its file's handoffs can now be resumed."""
    remarks: list[str]


class _Stale(Exception):
    pass


async def add(
    db: Database, caller: Caller, incoming: Sequence[Incoming], *, dry_run: bool = False
) -> Plan:
    caller.require(Role.WRITER)
    for session_id, count in Counter(each.transcript.session.id for each in incoming).most_common(
        1
    ):
        if count > 1:
            raise InvalidInput(f"the file has session {session_id} twice. Nothing was imported.")
    for _ in range(MAX_PLANS):
        plan, segment = await _plan(db, caller, incoming)
        try:
            if not dry_run and any(a.changes_session or a.handoffs for a in plan.additions):
                await _store(db, caller, plan.additions, segment)
        except _Stale:
            continue
        return plan
    raise StorageBusy("others keep writing to the file's sessions. Nothing was imported; retry.")


@snapshots
def _plan(tx: Tx, caller: Caller, incoming: Sequence[Incoming]) -> tuple[Plan, postings.Segment]:
    planner = _Planner(tx, caller, incoming)
    for each in incoming:
        planner.add(each)
    return planner.plan, tx.aside(lambda: _segment(planner.plan.additions))


class _Planner:
    def __init__(self, tx: Tx, caller: Caller, incoming: Sequence[Incoming]) -> None:
        self._tx, self._caller = tx, caller
        self.plan = Plan([], [], [])
        step_ids = [step.id for each in incoming for step in each.transcript.steps]
        self._holders = self._sessions_of(tables.steps.c.id, step_ids)
        self._handoffs: dict[str, str] = {}
        self._planned: set[str] = set()

    def add(self, incoming: Incoming) -> None:
        session_id, stored, new_ids = self._destination(incoming)
        work = functools.partial(merging.addition, self._caller, incoming, session_id, stored)
        addition = self._tx.aside(lambda: work(new_ids))
        kept = new_ids.keys() & {step.id for step in addition.steps}
        if renamed := len(addition.steps) - len(kept):
            self.plan.remarks.append(
                f"Gave new ids to {text.counted(renamed, 'step')}, as another session has theirs."
            )
        self._holders |= dict.fromkeys(new_ids.values(), session_id)
        self._planned.add(session_id)
        self.plan.handoff_names.append(self._name_handoffs(addition, incoming))
        self.plan.additions.append(addition)

    def _destination(self, incoming: Incoming) -> tuple[str, Transcript | None, dict[str, str]]:
        """The file's own session, unless the file contradicts it: then one beside it."""
        given = incoming.transcript
        session_id = given.session.id
        if given.steps and not incoming.named and not self._stored(session_id, whole=False):
            session_id = self._holders.get(given.steps[0].id, session_id)
        while True:
            stored = self._stored(session_id)
            work = functools.partial(merging.step_ids, incoming, session_id, stored, self._holders)
            new_ids = self._tx.aside(work)
            differs = merging.contradiction(incoming, stored, new_ids) if stored else None
            if not differs and session_id not in self._planned:
                return session_id, stored, new_ids
            if differs:
                self.plan.remarks.append(
                    f"Session {session_id} has other text at {text.quoted(differs.label)}, "
                    "so the file has a session of its own."
                )
            cause = (differs.id, differs.content) if differs else ()
            session_id = ids.derived(session_id, *cause, chars=ids.STEP_ID_CHARS)

    def _stored(self, session_id: str, *, whole: bool = True) -> Transcript | None:
        session = sessions.find(self._tx, self._caller, session_id)
        if session is None:
            return None
        return Transcript(session, reading.whole(self._tx, self._caller, session) if whole else [])

    def _name_handoffs(self, addition: Addition, incoming: Incoming) -> list[str]:
        """Leaves in `addition` only the handoffs that are new."""
        session_id = addition.session.id
        named = [self._freely_named(handoff) for handoff in addition.handoffs]
        new = {h.name: h for h in named if self._handoffs.get(h.name) != session_id}
        if len(new) < len(named) and not incoming.named:
            # The same handoff, saved under another name.
            new = {name: handoff for name, handoff in new.items() if _GIVEN_NAME.fullmatch(name)}
        addition.handoffs = list(new.values())
        self._handoffs |= dict.fromkeys(new, session_id)
        return [h.name for h in named if self._handoffs.get(h.name) == session_id]

    def _freely_named(self, handoff: Handoff) -> Handoff:
        other = f"{handoff.name.removesuffix('.md')}-{handoff.session_id}.md"
        self._handoffs |= self._sessions_of(tables.handoffs.c.name, [handoff.name, other])
        if self._handoffs.get(handoff.name, handoff.session_id) == handoff.session_id:
            return handoff
        self.plan.remarks.append(
            f"Another session has a handoff {text.quoted(handoff.name, 255)}, "
            f"so this one is {text.quoted(other, 400)}."
        )
        return dataclasses.replace(handoff, name=other)

    def _sessions_of(self, key: sa.Column[str], values: Sequence[str]) -> dict[str, str]:
        table = key.table
        query = sa.select(key, table.c.session_id).where(
            table.c.workspace_id == self._caller.workspace_id, one_of(key, values)
        )
        return {row[0]: row[1] for row in self._tx.rows(query)}


def _segment(additions: Sequence[Addition]) -> postings.Segment:
    titles = (documents.of_title(a.session) for a in additions if a.stored_version is None)
    written = (documents.of_step(step) for addition in additions for step in addition.steps)
    return postings.invert(itertools.chain(titles, written))


@writes
def _store(tx: Tx, caller: Caller, additions: list[Addition], segment: postings.Segment) -> None:
    ours = caller.workspace_id
    tx.lock(f"imports {ours}")
    changed = [addition for addition in additions if addition.changes_session]
    new = [addition.session for addition in changed if addition.stored_version is None]
    try:
        for addition in changed:
            if addition.stored_version is not None:
                _extend(tx, caller, addition)
        _insert(tx, tables.sessions, [sessions.to_row(ours, session) for session in new])
        rows = tx.aside(lambda: [steps.to_row(ours, step) for a in changed for step in a.steps])
        _insert(tx, tables.steps, rows)
        _insert(
            tx, tables.handoffs, [handoffs.to_row(ours, h) for a in additions for h in a.handoffs]
        )
    except sa.exc.IntegrityError as error:
        raise _Stale from error
    index.add_segment(tx, ours, segment)
    touched = [a.session.id for a in additions if a.changes_session or a.handoffs]
    # An archive names its own authors, so this is the record of who really brought it in.
    audit.record(tx, caller, "session.import", text.line(" ".join(touched), 1_000))
    for session_id in touched:
        tx.announce(Change(ours, "session", session_id))


def _extend(tx: Tx, caller: Caller, addition: Addition) -> None:
    table, row = tables.sessions, sessions.to_row(caller.workspace_id, addition.session)
    unchanged = (
        table.c.workspace_id == row.pop("workspace_id"),
        table.c.id == row.pop("id"),
        table.c.version == addition.stored_version,
    )
    del row["search_key"]
    if not tx.run(table.update().where(*unchanged).values(row)):
        raise _Stale
    marks = [
        {"ours": caller.workspace_id, "step": step.id}
        | {name: getattr(step, name) for name in ("superseded_by", "resolved_by", "outdated_by")}
        for step in addition.marked
    ]
    if marks:
        tx.connection.execute(_MARK, marks)


def _insert(tx: Tx, table: sa.Table, rows: Sequence[JsonObject]) -> None:
    """In batches, between which other calls get their turn."""
    for start in range(0, len(rows), ROWS_AT_ONCE):
        tx.insert_many(table, rows[start : start + ROWS_AT_ONCE])
