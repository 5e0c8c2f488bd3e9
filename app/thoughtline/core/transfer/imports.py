"""Adds a file's sessions to a workspace. It never replaces or removes anything.

The slow part is planned on a snapshot and holds no lock. The write then checks that the plan
is still right, and if it is not, the import is planned again.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.derived import queue, reset, segments
from thoughtline.core.log import backlinks, sessions, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.transfer import import_plans
from thoughtline.core.transfer.import_diff import Addition, Incoming
from thoughtline.core.views import handoffs
from thoughtline.core.writing import assignment
from thoughtline.db import Database, Tx, tables, writes
from thoughtline.errors import (
    InvalidInput,
    LimitExceeded,
    StorageBusy,
    StorageError,
    ThoughtlineError,
)
from thoughtline.models import Caller, JsonObject, Role

MAX_PLANS = 5
ROWS_AT_ONCE = 500
# Where a write holds up all others, a larger import takes several, each of whole sessions.
ROWS_PER_WRITE = 10_000
CHARS_PER_ROW = 500
# Each handoff is worked out from its session's whole log, and holds a copy of its branches.
HANDOFF_WORK = 5_000_000
HANDOFF_WORK_PER_STEP = 50
BRANCH_WORK = 20

_AS_A_FILE = import_plans.Options()


class _StalePlan(Exception):
    """Another write came between the plan and its storing."""


async def add(
    db: Database,
    caller: Caller,
    incoming: Sequence[Incoming],
    options: import_plans.Options = _AS_A_FILE,
    *,
    dry_run: bool = False,
) -> import_plans.Plan:
    caller.require(Role.WRITER)
    _check(incoming)
    if dry_run:
        return await import_plans.make(db, caller, incoming, options)
    done: list[Addition] = []
    remarks: list[str] = []
    left_out: dict[str, str] = {}
    try:
        for _ in range(MAX_PLANS):
            plan = await import_plans.make(db, caller, incoming, options)
            left_out |= plan.left_out
            before = len(done)
            with contextlib.suppress(_StalePlan):
                for batch in _batches(plan.additions) if db.has_one_writer else [plan.additions]:
                    await _store_batch(db, caller, batch)
                    done += batch
                remarks = list(dict.fromkeys(remarks + plan.remarks))
                return import_plans.Plan(done, remarks, left_out)
            incoming = [addition.given for addition in plan.additions[len(done) - before :]]
            remarks += plan.remarks if len(done) > before else []
        raise StorageBusy(
            "others keep writing to the file's sessions. Nothing was imported; retry."
        )
    except ThoughtlineError as error:
        if not (count := sum(addition.adds_anything for addition in done)):
            raise
        cause = error.message.partition(" Nothing was")[0]
        raise type(error)(
            f"{cause} The import stopped after {text.counted(count, 'whole session')}. "
            "Import the file again to add the rest."
        ) from error


def _check(incoming: Sequence[Incoming]) -> None:
    counts = Counter(each.session.id for each in incoming)
    if twice := [session_id for session_id, count in counts.items() if count > 1]:
        raise InvalidInput(f"the file has session {twice[0]} twice. Nothing was imported.")
    room = HANDOFF_WORK
    for each in incoming:
        length, names = len(each.steps), each.session.branches
        size = length + sum(BRANCH_WORK + len(name) for name in names)
        room += HANDOFF_WORK_PER_STEP * length - len(each.handoffs) * size
    if room < 0:
        raise LimitExceeded(
            "the file has too many handoffs for sessions of their size. Nothing was imported. "
            "Remove the older handoffs from it."
        )


def _batches(additions: Sequence[Addition]) -> Iterator[list[Addition]]:
    batch: list[Addition] = []
    rows = 0
    for addition in additions:
        if rows > ROWS_PER_WRITE:
            yield batch
            batch, rows = [], 0
        batch.append(addition)
        rows += addition.changes_session + len(addition.handoffs)
        rows += sum(1 + len(step.content) // CHARS_PER_ROW for step in addition.steps)
    yield batch


async def _store_batch(db: Database, caller: Caller, additions: list[Addition]) -> None:
    if any(addition.adds_anything for addition in additions):
        await _store(db, caller, additions)
        # It is stored by now, and the background job indexes what a failure leaves.
        with contextlib.suppress(StorageError):
            await segments.catch_up(db, caller.workspace_id)


@writes
def _store(tx: Tx, caller: Caller, additions: list[Addition]) -> None:
    ours = caller.workspace_id
    tx.lock(f"imports {ours}")
    changed = [addition for addition in additions if addition.changes_session]
    new = [addition.session for addition in changed if addition.stored_version is None]
    try:
        for addition in changed:
            if addition.stored_version is not None:
                _extend(tx, caller, addition)
        _insert(tx, tables.sessions, [sessions.to_row(ours, session) for session in new])
        rows = tx.in_thread(lambda: [steps.to_row(ours, step) for a in changed for step in a.steps])
        _insert(tx, tables.steps, rows)
        rows = [handoffs.to_row(ours, handoff) for a in additions for handoff in a.handoffs]
        _insert(tx, tables.handoffs, rows)
    except sa.exc.IntegrityError as error:
        raise _StalePlan from error
    queue.add(tx, ours, [each.id for each in new], [s.id for a in changed for s in a.steps])
    if retitled := [a.before for a in changed if a.before and a.before.title != a.session.title]:
        reset.reset(tx, ours, retitled)
    touched = [a.session for a in additions if a.adds_anything]
    # An archive names its own authors, so this is the record of who really brought it in.
    audit.record_on_all(tx, caller, "session.import", touched)
    for session in touched:
        sessions.announce(tx, ours, session, relisted=True)


def _extend(tx: Tx, caller: Caller, addition: Addition) -> None:
    table, row = tables.sessions, sessions.to_row(caller.workspace_id, addition.session)
    unchanged = table.c.id == row["id"], table.c.version == addition.stored_version
    # The project and the mark may have changed since the plan, as they do not raise the version.
    del row["workspace_id"], row["id"], row["search_key"], row["project"], row["mark"]
    if not tx.run(table.update().where(visible(table, caller), *unchanged).values(row)):
        raise _StalePlan
    if addition.before and addition.before.mark != addition.session.mark:
        if sessions.locked(tx, caller, addition.session.id).mark != addition.before.mark:
            raise _StalePlan
        sessions.update(tx, caller, addition.session, "mark")
    for outcome in (step for step in addition.relinked if "resolvers" in step.details):
        assignment.store_details(tx, caller, outcome)
    links = [{"step": s.id} | backlinks.stored_on(s)._asdict() for s in addition.relinked]
    if links:
        each = visible(tables.steps, caller), tables.steps.c.id == sa.bindparam("step")
        tx.connection.execute(tables.steps.update().where(*each), links)


def _insert(tx: Tx, table: sa.Table, rows: Sequence[JsonObject]) -> None:
    """Inserts in batches, so that other calls can run in between."""
    for start in range(0, len(rows), ROWS_AT_ONCE):
        tx.insert_many(table, rows[start : start + ROWS_AT_ONCE])
