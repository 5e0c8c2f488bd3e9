"""What a workspace concluded, ruled out, decided and left open in a period."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import dates, findings, projects, text
from thoughtline.core.log import outcomes, sessions, standing
from thoughtline.core.log.visibility import any_teammate, visible
from thoughtline.core.retrieval import reach
from thoughtline.core.views import open_actions
from thoughtline.db import Database, Tx, snapshots, tables
from thoughtline.errors import InvalidInput
from thoughtline.models import Caller, Kind, Session, Step, now

USUAL_AGE = "7d"
MOST_SESSIONS = 1_000
MOST_ACTIONS = 2_000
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

_SESSIONS = tables.sessions.c


@dataclass(frozen=True, slots=True)
class Period:
    since: datetime
    until: datetime

    @classmethod
    def parse(cls, since: str | None, until: str | None, zone: tzinfo) -> "Period":
        period = cls(
            dates.parse(since or USUAL_AGE, "since", zone),
            dates.parse(until, "until", zone) if until else now(),
        )
        if period.until < period.since:
            raise InvalidInput("the period ends before it begins.", fields="since, until")
        return period

    def __contains__(self, step: Step) -> bool:
        return self.since <= step.created_at <= self.until


class Item(NamedTuple):
    session: Session
    text: str
    credit: str
    """Who said it, who has it, or whom it reached."""
    time: datetime
    step_id: str | None = None
    label: str = ""

    @property
    def byline(self) -> str:
        mark = self.session.mark
        return f"{self.credit}, marked {mark.name}" if mark else self.credit


class Section(NamedTuple):
    items: list[Item]
    total: int


@dataclass(frozen=True, slots=True)
class Digest:
    period: Period
    project: str | None
    sections: dict[str, Section]
    """By heading, and only those that have something."""
    is_partial: bool
    """The period has more sessions or actions than are read."""


async def gather(
    db: Database, caller: Caller, period: Period, project: str | None, *, limit: int
) -> Digest:
    """`limit` is per section. A digest is for passing on, so it has no private session."""
    async with db.heavy_call(caller.workspace_id):
        return await _gather(db, any_teammate(caller), period, project, limit)


@snapshots
def _gather(tx: Tx, caller: Caller, period: Period, project: str | None, limit: int) -> Digest:
    of_project = [projects.matches(_SESSIONS.project, project)] if project else []
    active = _active_sessions(tx, caller, period, of_project)
    in_period = tables.steps.c.created_at.between(period.since, period.until)
    every_action = open_actions.every(tx, caller, [in_period, *of_project])
    actions = list(itertools.islice(every_action, MOST_ACTIONS + 1))

    found: dict[str, list[Item]] = {heading: [] for heading in HEADINGS}
    for start in range(0, min(len(active), MOST_SESSIONS), SESSIONS_AT_ONCE):
        for heading, item in _of_sessions(tx, caller, active[start:][:SESSIONS_AT_ONCE], period):
            found[heading].append(item)
    for items in found.values():
        items.sort(key=lambda item: item.time, reverse=True)
    # Unfinished sessions can be many, and must not crowd out what someone wrote down as open.
    found[LEFT_OPEN][:0] = map(_action, actions[:MOST_ACTIONS])
    found[LEFT_OPEN].sort(key=lambda item: item.step_id is None)
    sections = {name: Section(items[:limit], len(items)) for name, items in found.items()}
    sections[REACHED] = _reached(tx, caller, period, project, limit)
    is_partial = len(active) > MOST_SESSIONS or len(actions) > MOST_ACTIONS
    return Digest(period, project, {k: v for k, v in sections.items() if v.total}, is_partial)


def _active_sessions(
    tx: Tx, caller: Caller, period: Period, where: list[sa.ColumnElement[bool]]
) -> list[Session]:
    query = sa.select(*sessions.COLUMNS).where(
        visible(tables.sessions, caller),
        _SESSIONS.updated_at >= period.since,
        _SESSIONS.created_at <= period.until,
        *where,
    )
    rows = tx.rows(query.order_by(_SESSIONS.updated_at.desc()).limit(MOST_SESSIONS + 1))
    return list(map(sessions.from_row, rows))


def _of_sessions(
    tx: Tx, caller: Caller, batch: list[Session], period: Period
) -> list[tuple[str, Item]]:
    logs = findings.logs(tx, caller, batch, with_dead_ends=True)
    return tx.in_thread(lambda: [e for s in batch for e in _of_session(s, logs[s.id], period)])


def _of_session(session: Session, log: list[Step], period: Period) -> Iterator[tuple[str, Item]]:
    recent = [step for step in log if step in period]
    if not recent:
        return
    each_problem = findings.of_each_problem(session, log)
    for finding in each_problem:
        ending = finding.conclusion
        if ending and ending in period:
            said = finding.answer or ending
            answer = finding.answer_text or "No answer was written."
            yield CONCLUDED, _item(session, said, answer)._replace(time=ending.created_at)
        for step, reason in (each for each in finding.ruled_out if each.step in period):
            label = text.line(step.details.get("branch", ""), 60)
            yield RULED_OUT, _item(session, step, reason or "No reason given.", label)
    for step in standing.among(session, recent):
        if step.kind is Kind.DECISION:
            yield DECIDED, _item(session, step, step.content)
        elif completion := outcomes.completion_of(step):
            yield from ((RULED_OUT, _item(session, step, p)) for p in completion.rejected_options)
            for question in completion.open_questions:
                yield LEFT_OPEN, _item(session, step, question, "Question")
    if not each_problem[-1].is_concluded:
        latest = each_problem[-1].latest
        item = _item(session, recent[-1], latest.content if latest else "", "Not concluded")
        yield LEFT_OPEN, item._replace(step_id=None)


def _item(session: Session, step: Step, said: str, label: str = "") -> Item:
    line = text.line(said, LINE_CHARS)
    return Item(session, line, step.author, step.created_at, step.entry_id, label)


def _action(action: open_actions.Action) -> Item:
    session, step = action
    credit = f"{step.assignee} has it" if step.assignee else "nobody has it"
    return _item(session, step, step.content, "Next action")._replace(credit=credit)


def _reached(tx: Tx, caller: Caller, period: Period, project: str | None, limit: int) -> Section:
    reached = [
        each
        for each in reach.between(tx, caller, period.since, period.until)
        if not project or projects.are_same(each.session.project, project)
    ]
    found = findings.load(tx, caller, [each.session for each in reached[:limit]])
    items = []
    for session, told, hinted in reached[:limit]:
        whom = [f"to {_names(told)}"] if told else []
        whom += [f"as a possible match to {_names(hinted)}"] if hinted else []
        answer = text.line(found[session.id].answer_text, LINE_CHARS)
        credit = f"from {session.author} {' and '.join(whom)}"
        items.append(Item(session, answer, credit, session.updated_at))
    return Section(items, len(reached))


def _names(members: list[str]) -> str:
    more = f" and {len(members) - NAMES_LISTED} more" if len(members) > NAMES_LISTED else ""
    return ", ".join(members[:NAMES_LISTED]) + more
