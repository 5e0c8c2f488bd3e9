"""Gathers what a newcomer to a session must know, in a fixed number of queries."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import findings
from thoughtline.core.log import outcomes, sessions, standing, steps
from thoughtline.db import Tx, one_of, tables
from thoughtline.models import Caller, Handoff, Kind, Session, Step, Transcript

STEPS_PER_SECTION = 40
LATEST_STEPS = 12
CHARS_PER_STEP = 1_500

_STEPS = tables.steps.c
_HAVE_A_SECTION = (
    *(Kind.NEXT_ACTION, Kind.DECISION, Kind.RISK, Kind.ASSUMPTION),
    *(Kind.MERGE, Kind.ABANDON),
)


class Section(NamedTuple):
    steps: list[Step]
    """Latest first. Long content may be cut."""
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
    latest: list[Step]
    """Thoughts, and the notes that no other section has, latest first."""
    since_handoff: Section
    """Steps of any kind, current or not."""
    authors_since_handoff: Counter[str]

    @property
    def completion(self) -> outcomes.Completion | None:
        return outcomes.completion_of(self.finding.outcome)

    @property
    def ruled_out(self) -> list[findings.Quote]:
        """Less the abandoned branches, which are `dead_ends`."""
        return [each for each in self.finding.ruled_out if not each.step.kind.is_marker]

    @property
    def steps(self) -> list[Step]:
        """Those that the brief's page names."""
        sections = self.next_actions, self.decisions, self.risks
        return [*self.finding.steps, *(step for section in sections for step in section.steps)]


def _is_current(kind: Kind) -> sa.ColumnElement[bool]:
    where = [tables.NOT_A_THOUGHT, _STEPS.kind == kind.value]
    where += [one_of(_STEPS.id, "markers")] * kind.is_marker
    return sa.and_(*where, *[standing.STANDS] * (kind is not Kind.ABANDON))


def _latest(limit: str, *where: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(*steps.clipped(CHARS_PER_STEP)).where(steps.OF_SESSION, *where)
    most = sa.bindparam(limit, type_=sa.Integer)
    return sa.select(query.order_by(_STEPS.version.desc()).limit(most).subquery())


_HAS_NO_SECTION = sa.and_(*(_STEPS.kind != kind.value for kind in _HAVE_A_SECTION))
_SECTIONS = sa.union_all(
    *(_latest("most", _is_current(kind)) for kind in _HAVE_A_SECTION),
    _latest("latest", steps.IS_A_STEP, _HAS_NO_SECTION, standing.STANDS),
)
_TOTALS = (
    sa.select(_STEPS.kind, sa.func.count())
    .where(steps.OF_SESSION, tables.NOT_A_THOUGHT, sa.or_(*map(_is_current, _HAVE_A_SECTION)))
    .group_by(_STEPS.kind)
)
_AUTHORS_SINCE = (
    sa.select(_STEPS.author, sa.func.count())
    .where(steps.OF_SESSION, steps.IS_A_STEP, _STEPS.version > sa.bindparam("since"))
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
    most = session.version if in_full else STEPS_PER_SECTION
    params = {
        **sessions.key(caller, session.id),
        **standing.params(session),
        "markers": [branch.marker_id for branch in session.side_branches if branch.marker_id],
        "latest": latest,
        "most": most,
        "since": handoff.version if handoff else session.version,
    }
    landmarks = findings.logs(tx, caller, [session], with_dead_ends=True)[session.id]
    heard = findings.heard(tx, caller, [session.id])[session.id]
    finding = tx.in_thread(lambda: findings.traced(findings.of_outcome(session, landmarks), heard))
    read = {step.version: step for step in [*steps.fetch(tx, _SECTIONS, params), *landmarks]}
    log = [read[version] for version in sorted(read)]
    totals, authors = Counter(tx.pairs(_TOTALS, params)), Counter(tx.pairs(_AUTHORS_SINCE, params))
    return _sorted_out(finding, log, most, totals, handoff, authors)


def of_transcript(transcript: Transcript) -> Brief:
    """The brief, in full, of a session as it once stood."""
    log = transcript.steps
    finding = findings.of_outcome(transcript.session, log)
    return _sorted_out(finding, log, len(log), Counter(), None, Counter())


def _sorted_out(
    finding: findings.Finding,
    log: list[Step],
    most: int,
    totals: Counter[str],
    handoff: Handoff | None,
    authors_since: Counter[str],
) -> Brief:
    """`totals` are by kind, for a `log` that is not whole."""
    session, log = finding.session, log[::-1]
    current = standing.among(session, log)
    markers = {branch.marker_id for branch in session.side_branches}

    def section(among: list[Step], *kinds: Kind) -> Section:
        found = [s for s in among if s.kind in kinds and (s.id in markers or not s.kind.is_marker)]
        return Section(found[:most], sum(totals[kind] for kind in kinds) or len(found))

    since = [s for s in log if handoff and s.version > handoff.version and not s.kind.is_status]
    return Brief(
        session=session,
        finding=finding,
        reopened=[s for s in log if s.kind.is_status][:2] if session.status == "active" else [],
        handoff=handoff,
        next_actions=section(current, Kind.NEXT_ACTION),
        decisions=section(current, Kind.DECISION),
        dead_ends=section(log, Kind.ABANDON),
        merged=section(current, Kind.MERGE),
        risks=section(current, Kind.RISK, Kind.ASSUMPTION),
        latest=[s for s in current if s.kind.has_number and s.kind not in _HAVE_A_SECTION],
        since_handoff=Section(since[:LATEST_STEPS], authors_since.total()),
        authors_since_handoff=authors_since,
    )
