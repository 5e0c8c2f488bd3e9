"""What a workspace concluded, ruled out, decided and left open in a period.

Everything is as it stood at the period's end, so a past period does not change.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import dates, findings, projects, text
from thoughtline.core.log import actions, history, outcomes, sessions, standing
from thoughtline.core.log.visibility import any_teammate, visible
from thoughtline.core.retrieval import reach
from thoughtline.core.views import answers, past
from thoughtline.db import Database, Tx, snapshots, tables
from thoughtline.errors import InvalidInput
from thoughtline.models import Caller, Kind, Mark, Session, Step, Transcript, now

USUAL_AGE = "7d"
MOST_SESSIONS = 1_000
SESSIONS_AT_ONCE = 100
LINE_CHARS = 240
NAMES_LISTED = 5

HEADINGS = CONCLUDED, DECIDED, RULED_OUT, LEFT_OPEN, REACHED = (
    "Concluded",
    "Decided",
    "Ruled out",
    "Left open",
    "Reached someone else",
)

_SESSIONS, _STEPS = tables.sessions.c, tables.steps.c


@dataclass(frozen=True, slots=True)
class Period:
    since: datetime
    until: datetime

    def __post_init__(self) -> None:
        if self.until < self.since:
            raise InvalidInput("the period ends before it begins.", fields="since, until")

    @classmethod
    def parse(cls, since: str | None, until: str | None, zone: tzinfo) -> "Period":
        start = dates.parse(since or USUAL_AGE, "since", zone)
        return cls(start, dates.parse(until, "until", zone) if until else now())

    def __contains__(self, step: Step) -> bool:
        return self.since <= step.created_at <= self.until


class Item(NamedTuple):
    session: Session
    text: str
    credit: str
    """Who wrote it, and who has it or whom it reached."""
    time: datetime
    step_id: str | None = None
    label: str = ""
    sequel: Sequence[tuple[str, str]] = ()
    is_answer: bool = False
    rank: int = 0
    """In its section, a lower rank comes before a later time."""

    @property
    def mark(self) -> Mark | None:
        """A confirmation is of the answer alone."""
        mark = self.session.mark
        return None if mark and mark.kind == "confirmed" and not self.is_answer else mark


class Section(NamedTuple):
    items: list[Item]
    total: int


@dataclass(frozen=True, slots=True)
class Digest:
    period: Period
    project: str | None
    totals: Counter[str]
    """Findings `recorded`, `checked` and `reached`, and the last by the mark that they then got."""
    sections: dict[str, Section]
    """By heading, and only those that have something."""
    is_partial: bool
    """The period has more sessions than are read."""


async def gather(
    db: Database, caller: Caller, period: Period, project: str | None, *, limit: int
) -> Digest:
    """`limit` is per section. A digest is for passing on, so it has no private session."""
    async with db.heavy_call(caller.workspace_id):
        return await _gather(db, any_teammate(caller), period, project, limit)


@snapshots
def _gather(tx: Tx, caller: Caller, period: Period, project: str | None, limit: int) -> Digest:
    moment, active = past.Moment(tx, caller, period.until), _active(tx, caller, period, project)
    reached = {
        each.session.id: each
        for each in reach.between(tx, caller, period.since, period.until)
        if not project or projects.are_same(each.session.project, project)
    }
    is_partial = max(len(active), len(reached)) > MOST_SESSIONS
    told = [each.session for each in reached.values()]
    wanted = list({s.id: s for s in active[:MOST_SESSIONS] + told[:MOST_SESSIONS]}.values())
    found: dict[str, list[Item]] = {heading: [] for heading in HEADINGS}
    totals: Counter[str] = Counter()

    def add(transcripts: list[Transcript], heard: dict[str, list[findings.Heard]]) -> None:
        for then in transcripts:
            sources = [
                h._replace(original=moment.marked(h.original)) for h in heard[then.session.id]
            ]
            derived = findings.of_each_problem(then.session, then.steps)
            each_problem = [findings.traced(finding, sources) for finding in derived]
            for finding in each_problem:
                if finding.recorded and finding.recorded in period:
                    totals["recorded"] += 1
                    totals["checked"] += _basis_of(finding.recorded, finding) == "checked"
            for heading, item in _items(each_problem, then.steps, period, moment):
                found[heading].append(item)
            if telling := reached.get(then.session.id):
                found[REACHED] += _reached(each_problem[0], telling, totals)

    for start in range(0, len(wanted), SESSIONS_AT_ONCE):
        batch = wanted[start : start + SESSIONS_AT_ONCE]
        heard = findings.heard(tx, caller, (session.id for session in batch))
        tx.in_thread(functools.partial(add, moment.transcripts(batch), heard))
    for items in found.values():
        items.sort(key=lambda item: (-item.rank, item.time, item.session.id), reverse=True)
    sections = {name: Section(items[:limit], len(items)) for name, items in found.items() if items}
    return Digest(period, project, totals, sections, is_partial)


def _active(tx: Tx, caller: Caller, period: Period, project: str | None) -> list[Session]:
    """Those that members wrote to in the period, latest first."""
    query = (
        sa.select(_STEPS.session_id)
        .where(visible(tables.steps, caller), _STEPS.created_at.between(period.since, period.until))
        .where(history.by_a_member(_STEPS.author))
        .group_by(_STEPS.session_id)
        .order_by(sa.func.max(_STEPS.created_at).desc(), _STEPS.session_id)
    )
    if project:
        query = query.join(tables.sessions).where(projects.matches(_SESSIONS.project, project))
    session_ids = tx.values(query.limit(MOST_SESSIONS + 1))
    found = sessions.by_ids(tx, caller, session_ids)
    return [found[each] for each in session_ids if each in found]


def _basis_of(step: Step, finding: findings.Finding) -> findings.Basis:
    return finding.basis if step is finding.answer else findings.basis_of(step)


def _items(
    each_problem: list[findings.Finding], log: list[Step], period: Period, moment: past.Moment
) -> Iterator[tuple[str, Item]]:
    recent = [step for step in log if step in period]
    if not recent:
        return
    last = each_problem[-1]
    session = last.session
    for finding in each_problem:
        ends = [step for step in (finding.conclusion, finding.recorded) if step and step in period]
        if ends and (finding.answer or finding.conclusion):
            item = _answer(finding) or _item(finding.session, ends[0], "No answer was written.")
            yield CONCLUDED, item._replace(time=max(step.created_at for step in ends))
        for step, reason in (each for each in finding.ruled_out if each.step in period):
            label = text.line(step.details.get("branch", ""), 60)
            yield RULED_OUT, _item(finding.session, step, reason or answers.NO_REASON, label)
    by_answer = {finding.answer.id: finding for finding in each_problem if finding.answer}
    for step in standing.among(session, recent):
        if step.kind is Kind.DECISION:
            answer = _answer(by_answer[step.id]) if step.id in by_answer else None
            yield DECIDED, (answer or _item(session, step, step.content))._replace(label="")
        elif completion := outcomes.completion_of(step):
            yield from ((RULED_OUT, _item(session, step, p)) for p in completion.rejected_options)
            for question in completion.open_questions:
                yield LEFT_OPEN, _item(session, step, question, "Question")._replace(rank=1)
        for action in _open_actions(session, step, log):
            credit = f"{action.author}, {moment.assignee(action, log) or 'nobody'} has it"
            item = _item(session, action, action.content, "Next action")
            yield LEFT_OPEN, item._replace(credit=credit)
    if not last.is_concluded:
        # Unfinished sessions can be many, and must not crowd out what someone wrote down as open.
        yield LEFT_OPEN, _unfinished(last, recent[-1])._replace(rank=2)


def _open_actions(session: Session, entry: Step, log: list[Step]) -> list[Step]:
    """An outcome's action names its resolver in place, though that may have been written later."""
    listed = actions.listed_by(entry)
    if entry.kind is not Kind.OUTCOME or not listed:
        return listed
    written, repeats = {step.id for step in log}, actions.repeated(session, entry, log)
    return [each for each in listed if each.resolved_by not in written and each.id not in repeats]


def _unfinished(finding: findings.Finding, last: Step) -> Item:
    session, reopened, latest = finding.session, finding.reopened, finding.latest
    if reopened:
        return _item(session, reopened, reopened.content or answers.NO_REASON, answers.REOPENED)
    answer = _answer(finding) if latest is finding.answer else None
    item = answer or _item(session, latest or last, latest.content if latest else "")
    return item._replace(label="Not concluded", step_id=None, time=last.created_at)


def _item(session: Session, step: Step, said: str, label: str = "") -> Item:
    line = text.line(said, LINE_CHARS)
    return Item(session, line, step.author, step.created_at, step.entry_id, label)


def _answer(finding: findings.Finding) -> Item | None:
    if finding.answer is None:
        return None
    item = _item(finding.session, finding.answer, finding.answer_text, finding.basis.capitalize())
    after = [(name, text.line(said, LINE_CHARS)) for name, said in answers.sequel(finding).items()]
    return item._replace(sequel=after, is_answer=True)


def _reached(finding: findings.Finding, telling: reach.Reach, totals: Counter[str]) -> list[Item]:
    """Counts it in `totals` too. It is empty if only the answer's own author was told."""
    session, reopened = finding.session, finding.reopened
    author = (finding.answer or session).author
    readers = {name: each for name, each in sorted(telling.readers.items()) if name != author}
    if not readers:
        return []
    told = [name for name, each in readers.items() if each.is_sure]
    hinted = [name for name in readers if name not in told]
    whom = [f"to {_names(told)}"] if told else []
    whom += [f"as a possible match to {_names(hinted)}"] if hinted else []
    first = min(each.time for each in readers.values())
    if finding.answer:
        totals["reached"] += 1
        if session.mark and session.mark.created_at >= first:
            totals[session.mark.kind] += 1
    item = _answer(finding) or (reopened and _unfinished(finding, reopened))
    credit = f"from {author} {' and '.join(whom)}"
    item = item or Item(session, "", credit, first)
    return [item._replace(credit=credit, time=first, rank=-len(told))]


def _names(members: list[str]) -> str:
    more = f" and {len(members) - NAMES_LISTED} more" if len(members) > NAMES_LISTED else ""
    return ", ".join(members[:NAMES_LISTED]) + more
