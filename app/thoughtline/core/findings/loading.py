"""Reads as much of sessions' logs as their findings need."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from thoughtline.core import conclusions
from thoughtline.core.findings import echoes
from thoughtline.core.findings.derivation import FIRST_STEPS, LAST_STEPS, derive
from thoughtline.core.findings.finding import Finding
from thoughtline.core.log import steps, visibility
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.limits import MAX_FINDING_CHARS
from thoughtline.models import MAIN, Caller, Kind, Session, Step

# Further back than this, only the thoughts that may hold a dead end are read, and as many again.
MOST_THOUGHTS = 1_000

_LANDMARK_KINDS = (Kind.FINDING, Kind.DECISION, Kind.ABANDON, Kind.REOPEN, Kind.OUTCOME)


def _query(*, with_dead_ends: bool) -> sa.Select[*tuple[Any, ...]]:
    step, session = tables.steps.c, tables.sessions.c
    content = sa.func.lower(sa.literal(". ") + step.content)
    may_rule_out = sa.or_(
        step.version > session.version - MOST_THOUGHTS,
        *(content.like(f"%{hint}%") for hint in conclusions.DEAD_END_HINTS),
    )
    is_landmark = sa.or_(
        step.version <= FIRST_STEPS,
        step.version > session.version - 2 * LAST_STEPS,
        *(step.kind == each for each in _LANDMARK_KINDS),
        step.supersedes_id.is_not(None),
        (step.number == 1) & (step.branch == MAIN),
        tables.ENDS_A_CHAIN,
        step.has_summary,
        *[(step.kind == Kind.THOUGHT) & may_rule_out] * with_dead_ends,
    )
    recency = sa.func.row_number().over(
        partition_by=step["session_id", "kind"], order_by=step.version.desc()
    )
    found = (
        sa.select(*steps.both_ends(MAX_FINDING_CHARS), recency.label("recency"))
        .join(tables.sessions)
        .where(visibility.visible(tables.steps), one_of(step.session_id, "ids"), is_landmark)
        .subquery()
    )
    most = sa.case((found.c.kind == Kind.THOUGHT, 2 * MOST_THOUGHTS), else_=LAST_STEPS)
    is_kept = (found.c.version <= FIRST_STEPS) | (found.c.recency <= most)
    return sa.select(found).where(is_kept).order_by(found.c.version)


_QUERIES = {each: _query(with_dead_ends=each) for each in (False, True)}


def logs(
    tx: Tx, caller: Caller, wanted: Iterable[Session], *, with_dead_ends: bool = False
) -> dict[str, list[Step]]:
    """By session id, in one query. Dead ends can be in any thought, so they need them all."""
    found = defaultdict(list)
    params = visibility.params(caller) | {"ids": [session.id for session in wanted]}
    rows = tx.compiled_rows(_QUERIES[with_dead_ends], params) if params["ids"] else ()
    for step in map(steps.from_row, rows):
        found[step.session_id].append(step)
    return found


def load(
    tx: Tx,
    caller: Caller,
    wanted: Sequence[Session],
    *,
    at_versions: Mapping[str, int] | None = None,
    with_dead_ends: bool = False,
) -> dict[str, Finding]:
    """By session id. `at_versions` chooses among a session's problems, as in `derive`."""
    found = logs(tx, caller, wanted, with_dead_ends=with_dead_ends)
    heard = echoes.heard(tx, caller, (session.id for session in wanted))

    def finding(session: Session) -> Finding:
        at_version = (at_versions or {}).get(session.id)
        derived = derive(session, found[session.id], at_version=at_version)
        return echoes.traced(derived, heard[session.id])

    return tx.in_thread(lambda: {session.id: finding(session) for session in wanted})


def load_last(tx: Tx, caller: Caller, wanted: Sequence[Session]) -> dict[str, Finding]:
    """Of each session's last problem, which is the one that a new step would answer."""
    return load(tx, caller, wanted, at_versions={each.id: each.version for each in wanted})


of_sessions = reads(load)
of_last_problems = reads(load_last)
