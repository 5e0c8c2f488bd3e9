"""A session's card: its finding as recall tells it, and its vector. Only `refresh` fills one in."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import failures, findings, text
from thoughtline.core.log import history, sessions, visibility
from thoughtline.db import Tx, one_of, reads, tables
from thoughtline.models import Caller, Kind, Mark, MarkKind, Session, iso

# More than any reply has room for.
TEXT_CHARS = 600
DEAD_ENDS_KEPT = 4
# An error that comes up later than this is not what the session is about.
OPENING_STEPS = 3

_SESSIONS, _CARDS = tables.sessions.c, tables.cards.c
WITH_SESSIONS = tables.sessions.outerjoin(tables.cards)


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    title: str
    said: str
    """The answer. Without one, how far the work has got, or else the problem."""
    kind: str
    """The kind of step that `said` comes from."""
    author: str
    written_at: str
    answer_id: str | None
    basis: findings.Basis
    """Before any mark, since a mark does not have the card made again."""
    checked: str
    later: str
    earlier: str
    files: list[str]
    errors: list[str]
    """What went wrong, if the problem quotes that."""
    problem: str
    """Only if there are no `errors`, since it may still quote one that has no label."""
    is_concluded: bool
    has_progress: bool
    """Something has been written beyond the problem."""
    only_provokes: bool
    """Its steps are all questions that the server posed."""
    dead_ends: list[str]
    reopened: str | None
    """The reason, which may be empty, until the session concludes again."""
    original_id: str | None
    """See `Finding.original`. The reader may not be allowed to see it."""

    @property
    def is_answered(self) -> bool:
        return self.answer_id is not None

    def basis_under(self, mark: Mark | None) -> findings.Basis:
        written_at = datetime.fromisoformat(self.written_at)
        is_confirmed = findings.confirmed(mark, self.author, written_at)
        return "checked" if is_confirmed and self.is_answered else self.basis


class Outline(NamedTuple):
    """What orders a session among others that are about as close."""

    project: str | None
    mark: MarkKind | None
    is_answered: bool
    """Its card says so, or a step since then looks like an answer."""
    original_key: int | None
    updated_at: datetime
    is_own: bool
    """A member began it. Otherwise it is imported history."""


def from_finding(finding: findings.Finding) -> Card:
    def cut(said: str) -> str:
        return text.line(said, TEXT_CHARS)

    session, latest = finding.session, finding.latest
    told = finding.answer or latest or finding.problem
    said = finding.answer_text or (latest.content if latest else finding.problem_line)
    dead_ends = [each for each in finding.ruled_out if not (each.text and each.text == said)]
    has_content = finding.steps or finding.answer or finding.ruled_out
    opening = [finding.problem_text, finding.title]
    opening += (step.content for step in finding.steps[:OPENING_STEPS])
    errors = next(filter(None, (failures.read(each).errors for each in opening)), [])
    return Card(
        title=finding.title,
        said=cut(said),
        kind=told.kind.value if told else Kind.THOUGHT.value,
        author=(finding.answer or session).author,
        written_at=iso(finding.answer.created_at if finding.answer else session.updated_at),
        answer_id=finding.answer.id if finding.answer else None,
        basis=finding.own_basis,
        checked=cut(finding.checked),
        later=cut(finding.later.text) if finding.later else "",
        earlier=cut(finding.earlier.text) if finding.earlier else "",
        files=finding.files,
        errors=errors,
        problem="" if errors else cut(finding.problem_text),
        is_concluded=finding.is_concluded,
        has_progress=bool(latest or finding.ruled_out),
        only_provokes=session.step_count > 0 and not has_content,
        dead_ends=[cut(_reason(each)) for each in dead_ends[:DEAD_ENDS_KEPT]],
        reopened=cut(finding.reopened.content) if finding.reopened else None,
        original_id=finding.original.id if finding.original else None,
    )


def _reason(dead_end: findings.Quote) -> str:
    step, said = dead_end
    if step.kind is not Kind.ABANDON:
        return said
    return f"{text.line(step.details['branch'], 40)}: {said or 'abandoned'}"


_WANTED = visibility.visible(tables.sessions), one_of(_SESSIONS.search_key, "keys")
_STEPS = tables.steps.c
# An estimate, for choosing whose cards to load. Deriving each candidate's finding costs too much.
_ANSWERED_SINCE = sa.exists().where(
    sessions.owns(tables.steps),
    _STEPS.version > sa.func.coalesce(_CARDS.version, sa.literal_column("0")),
    sa.or_(
        _STEPS.has_summary,
        _STEPS.kind == Kind.DECISION,
        _STEPS.kind == Kind.FINDING,
        _STEPS.ends_chain & (_SESSIONS.step_count > sa.literal_column("1")),
    ),
)
_IS_ANSWERED = sa.case(
    (_CARDS.is_answered | (_CARDS.version == _SESSIONS.version), _CARDS.is_answered),
    else_=_ANSWERED_SINCE,
)
_IS_OWN = history.by_a_member(_SESSIONS.author)
_OUTLINES = (
    sa.select(*_SESSIONS["search_key", "project", "mark", "outcome_id"], _IS_ANSWERED)
    .add_columns(_CARDS.original_key, _SESSIONS.updated_at, _IS_OWN)
    .select_from(WITH_SESSIONS)
    .where(*_WANTED)
)
_WHOLE = (
    sa.select(*sessions.COLUMNS, _SESSIONS.search_key, _CARDS.version, _CARDS.finding)
    .select_from(WITH_SESSIONS)
    .where(*_WANTED)
)


def outlines(tx: Tx, caller: Caller, keys: Collection[int]) -> dict[int, Outline]:
    params = visibility.params(caller) | {"keys": list(keys)}
    rows = tx.compiled_rows(_OUTLINES, params) if keys else ()
    return {
        key: Outline(project, mark and mark["kind"], bool(is_answered or outcome_id), *rest)
        for key, project, mark, outcome_id, is_answered, *rest in rows
    }


def load(tx: Tx, caller: Caller, versions: Mapping[int, int]) -> dict[int, tuple[Session, Card]]:
    """By search key, in the order given. Each version says where its session matched.

    A card that is behind its session is made afresh from the log, so none is out of date.
    """
    params = visibility.params(caller) | {"keys": list(versions)}
    found: dict[int, Session] = {}
    made: dict[int, Card] = {}
    for *row, key, version, finding in tx.compiled_rows(_WHOLE, params) if versions else ():
        found[key] = sessions.from_row(row)
        if finding and version == found[key].version:
            made[key] = Card(**finding)
    if behind := {key: session for key, session in found.items() if key not in made}:
        at_versions = {session.id: versions[key] for key, session in behind.items()}
        derived = findings.load(
            tx, caller, list(behind.values()), at_versions=at_versions, with_dead_ends=True
        )
        made |= tx.in_thread(lambda: {key: from_finding(derived[found[key].id]) for key in behind})
    return {key: (found[key], made[key]) for key in versions if key in found}


_OF_CARD = sessions.owns(tables.cards)
_PRIVATE_TO = sa.select(_SESSIONS.private_to).where(_OF_CARD, _SESSIONS.private_to.is_not(None))
_NEWER = (
    sa.select(*_CARDS["id", "search_key", "model", "vector"], _PRIVATE_TO.scalar_subquery())
    .add_columns(sa.select(_IS_OWN).where(_OF_CARD).scalar_subquery())
    .where(_CARDS.workspace_id == sa.bindparam("workspace_id"), _CARDS.id > sa.bindparam("id"))
    .order_by(_CARDS.id)
    .limit(sa.bindparam("most", type_=sa.Integer))
)


@reads
def newer(tx: Tx, workspace_id: int, than_id: int, most: int) -> Sequence[Sequence[Any]]:
    return tx.compiled_rows(_NEWER, {"workspace_id": workspace_id, "id": than_id, "most": most})
