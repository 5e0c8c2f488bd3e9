"""One page of a session's steps, with the branch data that the graph needs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.log import labels, outcomes, sessions, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.views import brief, handoffs
from thoughtline.db import Tx, one_of, snapshots, tables
from thoughtline.errors import NotFound
from thoughtline.models import MAIN, Branch, Caller, Session, Step, Transcript

SIZE = 50
MAX_SIZE = 250
"""A page that is open while steps arrive grows to this."""
STEP_CHARS = 5_000

_STEPS = tables.steps.c
# One character more than is shown, to tell whether the content was cut.
_CLIPPED = sa.select(*steps.clipped(STEP_CHARS + 1))
_ON_MAIN = sa.select(_STEPS.version).where(steps.OF_SESSION, _STEPS.branch == MAIN).limit(1)
# Main has most steps, and its two ends are found without grouping them.
_EXTENTS = sa.union_all(
    sa.select(_STEPS.branch, sa.func.min(_STEPS.version), sa.func.max(_STEPS.version))
    .where(steps.OF_SESSION, _STEPS.branch != MAIN)
    .group_by(_STEPS.branch),
    sa.select(
        sa.literal(MAIN),
        _ON_MAIN.order_by(_STEPS.version).scalar_subquery(),
        _ON_MAIN.order_by(_STEPS.version.desc()).scalar_subquery(),
    ),
)


@dataclass(frozen=True, slots=True)
class PageRequest:
    start: int = 0
    """How many entries to skip. Past the end, the page holds the latest entries."""
    step: str | None = None
    """An id or a label. It selects the page with this step, whose content is not cut."""
    size: int | None = None
    """From a page that is open. It stays at `start`, whatever has become of `step`."""
    branch: str | None = None
    """Narrows the log to this branch's steps, and the marker that closed it."""


class Span(NamedTuple):
    """The versions between which a branch runs: from its fork to its marker or its last step."""

    first: int
    last: int


@dataclass(frozen=True, slots=True, kw_only=True)
class StepPage:
    session: Session
    steps: list[Step]
    """In order of writing. Content may be cut, just after `STEP_CHARS`."""
    start: int
    total: int
    branch: Branch | None
    chosen: Step | None
    warnings: list[str]
    """Of a label that the chosen step shares with others."""
    known: Mapping[str, Step]
    """By id: these steps, and those that they point to."""
    spans: Mapping[str, Span]


@snapshots
def with_brief(
    tx: Tx, caller: Caller, session_id: str, wanted: PageRequest, *, in_full: bool
) -> tuple[brief.Brief, StepPage]:
    session = sessions.resolve(tx, caller, session_id)
    handoff = handoffs.latest(tx, caller, session.id)
    gathered = brief.gather(tx, caller, session, handoff, in_full=in_full)
    sections = gathered.next_actions, gathered.decisions, gathered.risks
    cited = {step.outdated_by for section in sections for step in section.steps}
    cited.update(gathered.completion.evidence_step_ids if gathered.completion else ())
    return gathered, _read(tx, caller, session, wanted, cited)


def of_transcript(transcript: Transcript, wanted: PageRequest) -> StepPage:
    session, log = transcript.session, transcript.steps
    chosen, warnings = labels.among(session, log, wanted.step or "")
    if wanted.step and chosen is None:
        raise _unknown(wanted.step)
    listed = log
    if branch := _branch(session, wanted):
        listed = [s for s in log if s.branch == branch.name or s.id == branch.marker_id]
    index = sum(step.version < chosen.version for step in listed) if chosen else None
    start = _start(wanted, index, len(listed))
    extents: dict[str, list[int]] = {}
    for step in log:
        extents.setdefault(step.branch, []).append(step.version)
    versions = {step.id: step.version for step in log}
    return StepPage(
        session=session,
        steps=listed[start : start + SIZE],
        start=start,
        total=len(listed),
        branch=branch,
        chosen=chosen,
        warnings=warnings,
        known={step.id: step for step in log},
        spans=_spans(session, extents, versions),
    )


def _read(
    tx: Tx, caller: Caller, session: Session, wanted: PageRequest, cited: set[str | None]
) -> StepPage:
    key, listed = sessions.key(caller, session.id), steps.OF_SESSION
    if branch := _branch(session, wanted):
        listed &= (_STEPS.branch == branch.name) | (_STEPS.id == branch.marker_id)
    count = sa.select(sa.func.count()).where(listed)
    chosen, index = steps.find(tx, caller, session, wanted.step) if wanted.step else None, None
    if wanted.step and not wanted.size:
        if chosen is None:
            raise _unknown(wanted.step)
        index = tx.value(count.where(_STEPS.version < chosen.version), key)
    total = tx.value(count, key)
    start = _start(wanted, index, total)

    # The offset is applied to the index alone, so that no skipped step is read.
    versions = sa.select(_STEPS.version).where(listed).order_by(_STEPS.version)
    first = versions.offset(start).limit(1).correlate(None).scalar_subquery()
    query = _CLIPPED.where(listed, _STEPS.version >= first).order_by(_STEPS.version)
    fetched = steps.fetch(tx, query.limit(min(wanted.size or SIZE, MAX_SIZE)), key)
    shown = [chosen if chosen and step.id == chosen.id else step for step in fetched]
    known = {step.id: step for step in shown}
    if elsewhere := {*cited, *_links(shown)} - {None, *known}:
        known |= {s.id: s for s in steps.fetch(tx, _CLIPPED.where(_among(caller, elsewhere)))}
    return StepPage(
        session=session,
        steps=shown,
        start=start,
        total=total,
        branch=branch,
        chosen=chosen,
        warnings=labels.doubts(tx, caller, session, wanted.step or ""),
        known=known,
        spans=_read_spans(tx, caller, session),
    )


def _branch(session: Session, wanted: PageRequest) -> Branch | None:
    if wanted.branch and wanted.branch not in session.branches:
        raise NotFound(f"this session has no branch {text.quoted(wanted.branch)}.")
    return session.branches[wanted.branch] if wanted.branch else None


def _start(wanted: PageRequest, index: int | None, total: int) -> int:
    if index is not None and index < total:
        return index - index % SIZE
    return wanted.start if wanted.start < total else max(total - SIZE, 0)


def _links(shown: Iterable[Step]) -> Iterator[str | None]:
    for step in shown:
        yield from (step.basis_id, step.supersedes_id, step.resolves_id)
        yield from (step.superseded_by, step.resolved_by, step.outdated_by)
        if completion := outcomes.completion_of(step):
            yield from completion.evidence_step_ids


def _among(caller: Caller, step_ids: Iterable[str | None]) -> sa.ColumnElement[bool]:
    return sa.and_(visible(tables.steps, caller), one_of(_STEPS.id, filter(None, step_ids)))


def _read_spans(tx: Tx, caller: Caller, session: Session) -> dict[str, Span]:
    if not session.side_branches:
        return {MAIN: Span(1, session.version)}
    rows = tx.rows(_EXTENTS, sessions.key(caller, session.id))
    ends = [end for branch in session.side_branches for end in (branch.origin_id, branch.marker_id)]
    versions = tx.pairs(sa.select(_STEPS.id, _STEPS.version).where(_among(caller, ends)))
    return _spans(session, {name: extent for name, *extent in rows}, versions)


def _spans(
    session: Session, extents: Mapping[str, Sequence[int]], versions: Mapping[str, int]
) -> dict[str, Span]:
    spans = {}
    for name, branch in session.branches.items():
        fork, marker = versions.get(branch.origin_id or ""), versions.get(branch.marker_id or "")
        if own := [version for version in (*extents.get(name, ()), marker) if version]:
            spans[name] = Span(min(fork or own[0], *own), max(own))
    return spans


def _unknown(reference: str) -> NotFound:
    return NotFound(f"this session has no step {text.quoted(reference)}.")
