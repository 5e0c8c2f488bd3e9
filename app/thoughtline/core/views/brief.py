"""Gathers what a newcomer to a session must know, in a fixed number of queries."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import findings
from thoughtline.core.log import outcomes, sessions, standing, steps
from thoughtline.core.views import handoffs
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.models import Caller, Handoff, Kind, Session, Step, Transcript

STEPS_PER_SECTION = 40
LATEST_STEPS = 12
CHARS_PER_STEP = 1_500

_STEPS = tables.steps.c
_COUNTED_NOTES = (Kind.NEXT_ACTION, Kind.DECISION, Kind.RISK, Kind.ASSUMPTION)
_HAVE_A_SECTION = (*_COUNTED_NOTES, Kind.MERGE, Kind.ABANDON)


class Section(NamedTuple):
    steps: list[Step]
    """Latest first, with long content cut."""
    total: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Brief:
    """Holds only what is current: nothing superseded, resolved or on a dead end."""

    session: Session
    finding: findings.Finding
    reopened: list[Step]
    """For a reopened session: the latest reopening, and the outcome that it superseded."""
    handoff: Handoff | None
    next_actions: Section
    decisions: Section
    dead_ends: Section
    """The markers of abandoned branches, whose content is the reason."""
    merged: Section
    """The markers of merged branches, whose content is the conclusion."""
    risks: Section
    """Risks and assumptions."""
    latest: Section
    """Thoughts, and the notes that no other section has."""
    since_handoff: Section
    """Steps of any kind, current or not."""
    authors_since_handoff: Counter[str]

    @property
    def completion(self) -> outcomes.Completion | None:
        return outcomes.completion_of(self.finding.outcome)

    @property
    def steps(self) -> list[Step]:
        """Those that the brief's page names."""
        sections = self.next_actions, self.decisions, self.risks
        return [*self.finding.steps, *(step for section in sections for step in section.steps)]


_SINCE = sa.and_(_STEPS.version > sa.bindparam("since"), steps.IS_A_STEP)


def _sections() -> sa.CompoundSelect[*tuple[Any, ...]]:
    most, latest = (sa.bindparam(name, type_=sa.Integer) for name in ("most", "latest"))

    def section(name: str, *where: sa.ColumnElement[bool], limit: Any = most) -> Any:
        query = sa.select(*steps.clipped(CHARS_PER_STEP), sa.literal(name).label("section"))
        return sa.select(
            query.where(steps.OF_SESSION, *where)
            .order_by(_STEPS.version.desc())
            .limit(limit)
            .subquery()
        )

    def notes(kind: Kind) -> sa.ColumnElement[bool]:
        return sa.and_(tables.NOT_A_THOUGHT, _STEPS.kind == kind.value)

    unsectioned = sa.and_(steps.IS_A_STEP, *(_STEPS.kind != kind.value for kind in _HAVE_A_SECTION))
    closing = one_of(_STEPS.id, "markers")
    return sa.union_all(
        section("reopened", notes(Kind.REOPEN), limit=1),
        section("reopened", notes(Kind.OUTCOME), limit=1),
        section("next_actions", notes(Kind.NEXT_ACTION), standing.STANDS),
        section("decisions", notes(Kind.DECISION), standing.STANDS),
        section("risks", notes(Kind.RISK), standing.STANDS),
        section("risks", notes(Kind.ASSUMPTION), standing.STANDS),
        section("dead_ends", notes(Kind.ABANDON), closing),
        section("merged", notes(Kind.MERGE), closing, standing.STANDS),
        section("latest", unsectioned, standing.STANDS, limit=latest),
        section("since_handoff", _SINCE, limit=LATEST_STEPS),
    )


_SECTIONS = _sections()
_NOTES_BY_KIND = (
    sa.select(_STEPS.kind, sa.func.count())
    .where(steps.OF_SESSION, tables.NOT_A_THOUGHT, standing.STANDS)
    .where(_STEPS.kind.in_(_COUNTED_NOTES))
    .group_by(_STEPS.kind)
)
_AUTHORS_SINCE = (
    sa.select(_STEPS.author, sa.func.count())
    .where(steps.OF_SESSION, _SINCE)
    .group_by(_STEPS.author)
)


def gather(
    tx: Tx,
    caller: Caller,
    session: Session,
    handoff: Handoff | None,
    latest: int = LATEST_STEPS,
    *,
    in_full: bool = False,
) -> Brief:
    """`latest` is the most thoughts and notes that the reader could have room for.

    Each other section has `STEPS_PER_SECTION` at most, unless the brief is wanted `in_full`.
    """
    dead_ends = session.dead_ends()
    closed = [branch for branch in session.side_branches if branch.marker_id]
    params = {
        **sessions.key(caller, session.id),
        **standing.params(session),
        "markers": [branch.marker_id for branch in closed],
        "latest": latest,
        "most": session.version if in_full else STEPS_PER_SECTION,
        "since": handoff.version if handoff else session.version,
    }
    found: dict[str, list[Step]] = defaultdict(list)
    for row in sorted(tx.rows(_SECTIONS, params), key=lambda row: -row.version):
        found[row.section].append(steps.from_row(row))
    counts = Counter(tx.pairs(_NOTES_BY_KIND, params))
    authors = Counter(tx.pairs(_AUTHORS_SINCE, params))
    abandoned = sum(branch.status == "abandoned" for branch in closed)
    merged = sum(branch.status == "merged" and branch.name not in dead_ends for branch in closed)
    log = findings.logs(tx, caller, [session], with_dead_ends=True)[session.id]
    heard = findings.heard(tx, caller, [session.id])[session.id]
    finding = tx.in_thread(lambda: findings.traced(findings.of_outcome(session, log), heard))
    # A long session's first steps often hold its cause, so they compete for room too.
    oldest = found["latest"][-1].version if found["latest"] else 0
    early = [s for s in finding.steps if s.version < oldest and s.kind not in _HAVE_A_SECTION]
    found["latest"] += reversed(early)
    return Brief(
        session=finding.session,
        finding=finding,
        reopened=found["reopened"] if session.status == "active" else [],
        handoff=handoff,
        next_actions=Section(found["next_actions"], counts[Kind.NEXT_ACTION]),
        decisions=Section(found["decisions"], counts[Kind.DECISION]),
        dead_ends=Section(found["dead_ends"], abandoned),
        merged=Section(found["merged"], merged),
        risks=Section(found["risks"], counts[Kind.RISK] + counts[Kind.ASSUMPTION]),
        latest=Section(found["latest"], len(found["latest"])),
        since_handoff=Section(found["since_handoff"], authors.total()),
        authors_since_handoff=authors,
    )


def of_transcript(transcript: Transcript) -> Brief:
    """The brief, in full, of a session as it once stood. Its thoughts are left to the log."""
    session, log = transcript.session, transcript.steps
    current = standing.among(session, log)
    markers = {branch.marker_id for branch in session.side_branches}

    def section(among: list[Step], *kinds: Kind) -> Section:
        of_kind = (step for step in reversed(among) if step.kind in kinds)
        found = [step for step in of_kind if step.id in markers or not step.kind.is_marker]
        return Section(found, len(found))

    status_changes = section(log, Kind.REOPEN, Kind.OUTCOME).steps
    return Brief(
        session=session,
        finding=findings.of_outcome(session, log),
        reopened=status_changes[:2] if session.status == "active" else [],
        handoff=None,
        next_actions=section(current, Kind.NEXT_ACTION),
        decisions=section(current, Kind.DECISION),
        dead_ends=section(log, Kind.ABANDON),
        merged=section(current, Kind.MERGE),
        risks=section(current, Kind.RISK, Kind.ASSUMPTION),
        latest=Section([], 0),
        since_handoff=Section([], 0),
        authors_since_handoff=Counter(),
    )


@reads
def of_session(tx: Tx, caller: Caller, session_id: str) -> Brief:
    session = sessions.resolve(tx, caller, session_id)
    return gather(tx, caller, session, handoffs.latest(tx, caller, session.id))
