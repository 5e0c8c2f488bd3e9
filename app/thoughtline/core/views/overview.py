"""Reads across a workspace's sessions, for people who browse them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import cursors, findings, projects
from thoughtline.core.log import history, sessions, standing, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.views import answers, open_actions
from thoughtline.db import Tx, reads, tables
from thoughtline.models import Caller, Kind, Session, Step, is_imported

VERDICT_KINDS = (Kind.FINDING, Kind.DECISION, Kind.ABANDON, Kind.OUTCOME, Kind.THOUGHT)
"""A thought is listed where it is the answer of a chain that ended."""
VERDICT_CHARS = 1_500

_SESSIONS, _STEPS = tables.sessions.c, tables.steps.c


class Facets(NamedTuple):
    """What sessions can be filtered by."""

    authors: list[str]
    projects: list[str]
    sources: list[str]


class Progress(NamedTuple):
    """Each session's count of open next actions, and its finding, by session id."""

    open_actions: Counter[str]
    findings: dict[str, findings.Finding]


class Verdict(NamedTuple):
    finding: findings.Finding
    step: Step
    text: str

    @property
    def session(self) -> Session:
        return self.finding.session

    @property
    def is_the_answer(self) -> bool:
        return bool(self.finding.answer and self.finding.answer.id == self.step.id)

    @property
    def is_overtaken(self) -> bool:
        return answers.goes_with(self.finding, self.step) and not self.is_the_answer

    @property
    def stands(self) -> bool:
        """False for an abandoned branch that was reopened, or a decision made on a dead end."""
        if self.step.kind is Kind.ABANDON:
            return any(branch.marker_id == self.step.id for branch in self.session.side_branches)
        return bool(standing.among(self.session, [self.step]))


class Verdicts(NamedTuple):
    items: list[Verdict]
    cursor: str | None


@reads
def facets(tx: Tx, caller: Caller) -> Facets:
    """Scans the sessions, because an index on these columns would slow every write.

    The steps are too many to scan, so every member counts as an author once there is a session.
    """
    query = sa.select(_SESSIONS.author, _SESSIONS.project, _SESSIONS.collection).distinct()
    rows = tx.rows(query.where(visible(tables.sessions, caller)))
    members = sa.select(tables.members.c.name).filter_by(workspace_id=caller.workspace_id)
    authors = {row.author for row in rows if not is_imported(row.author)}
    return Facets(
        sorted(authors.union(tx.values(members) if rows else ())),
        projects.distinct(row.project for row in rows),
        sorted({row.collection for row in rows if row.collection}),
    )


@reads
def progress(tx: Tx, caller: Caller, listed: Sequence[Session]) -> Progress:
    return Progress(open_actions.counts(tx, caller, listed), findings.load(tx, caller, listed))


@reads
def verdicts(
    tx: Tx,
    caller: Caller,
    kinds: Sequence[Kind],
    *,
    project: str | None,
    cursor: str | None,
    limit: int,
) -> Verdicts:
    """Current steps of these kinds, newest first, with content cut just after `VERDICT_CHARS`."""
    query = sa.select(*steps.clipped(VERDICT_CHARS + 1))
    query = query.where(visible(tables.steps, caller), standing.IS_CURRENT)
    query = query.where(history.by_a_member(_STEPS.author))
    if project:
        query = query.join(tables.sessions).where(projects.matches(_SESSIONS.project, project))
    if cursor:
        query = query.where(steps.older_than(cursor))
    # `concat` stops SQLite from scanning `steps_by_time`, which is slow for a rare kind.
    query = query.order_by(_STEPS.created_at.desc(), _STEPS.id.concat("").desc()).limit(limit + 1)
    # One query for each kind, so that each is a short range scan of an index.
    rows = [row for kind in kinds for row in tx.rows(query.where(_of_kind(kind)))]
    found = sorted(map(steps.from_row, rows), key=lambda s: (s.created_at, s.id), reverse=True)
    shown = found[:limit]
    owners = sessions.by_ids(tx, caller, (step.session_id for step in shown))
    logs, heard = findings.logs(tx, caller, owners.values()), findings.heard(tx, caller, owners)

    def verdict(step: Step) -> Verdict | None:
        session = owners[step.session_id]
        derived = findings.derive(session, logs[session.id], at_version=step.version)
        finding, answer = findings.traced(derived, heard[session.id]), derived.answer
        if step.kind is not Kind.THOUGHT:
            return Verdict(finding, step, step.content)
        is_its_own = answer and answer.kind is Kind.THOUGHT and answer.version <= step.version
        return Verdict(finding, answer, finding.answer_text) if answer and is_its_own else None

    listed = tx.in_thread(lambda: [verdict(step) for step in shown if step.session_id in owners])
    items = {each.step.id: each for each in listed if each}
    following = cursors.encode([shown[-1].created_at], shown[-1].id) if len(found) > limit else None
    return Verdicts(list(items.values()), following)


def _of_kind(kind: Kind) -> sa.ColumnElement[bool]:
    return sa.and_(
        tables.ENDS_A_CHAIN if kind is Kind.THOUGHT else tables.NOT_A_THOUGHT, _STEPS.kind == kind
    )
