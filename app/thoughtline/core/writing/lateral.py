"""Poses a provocation as an ordinary step. The caller's model is the one that answers it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import projects, subjects, techniques, text
from thoughtline.core.log import chains, labels, private_work, sessions, sketches, standing, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.writing import session_choice
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Tx, appends, tables
from thoughtline.models import Caller, Details, Kind, Step, now

PROBLEM_CHARS = 200
ASSUMPTIONS_CONSIDERED = 50

_STEPS = tables.steps.c
_LATERAL_DETAILS = sa.select(_STEPS.details).where(steps.OF_SESSION, _STEPS.is_lateral)
_ASSUMPTIONS = (
    sa.select(*steps.clipped(2 * PROBLEM_CHARS))
    .where(steps.OF_SESSION, tables.NOT_A_THOUGHT, _STEPS.kind == Kind.ASSUMPTION)
    .where(standing.STANDS)
    .order_by(_STEPS.version.desc())
    .limit(ASSUMPTIONS_CONSIDERED)
)


class Provoked(NamedTuple):
    step: Step
    technique: techniques.Technique
    provocation: str
    warnings: list[str]


@appends
def generate(
    tx: Tx,
    caller: Caller,
    problem: str,
    *,
    session_id: str | None = None,
    previous: str | None = None,
    rebellious: bool = False,
    technique: techniques.Technique | None = None,
    content: str | None = None,
) -> Provoked:
    """`content` is the caller's answer to the provocation, and is stored in its place."""
    parent, doubts = None, list[str]()
    if previous:
        parent = labels.resolve_anywhere(
            tx, caller, previous, session_id, "previousThoughtId", doubts
        )
        session_id = parent.session_id
    if session_id:
        (session, chain, _), is_new = chains.in_session(tx, caller, session_id), False
    else:
        (session, chain, _), is_new = _find_session(tx, caller, problem, doubts)
    choices = [t for t in techniques.CATALOGUE if t.is_rebellion or not rebellious]
    if technique:
        choices = [technique]
    elif content and parent and parent.is_provocation:
        choices = [t for t in choices if t.name == parent.details["technique"]] or choices

    subject = f"The problem: {text.quoted(text.line(problem, PROBLEM_CHARS), PROBLEM_CHARS)}."
    if parent:
        subject += f" Go on from {text.line(parent.label, 60)}."
    writer = LogWriter(tx, caller, session, is_new=is_new)
    writer.warnings += doubts
    branch = parent.branch if parent else chain.track
    said_in_full = content is None and problem in subject
    details = Details() if said_in_full else Details(problem=problem)
    return _pose(writer, chain, branch, parent, choices, subject, content, details)


@appends
def fork(
    tx: Tx,
    caller: Caller,
    reference: str,
    direction: techniques.Direction,
    *,
    session_id: str | None = None,
    content: str | None = None,
) -> Provoked:
    """Poses a provocation about a step, on a new branch. The caller stays on its own branch."""
    doubts: list[str] = []
    origin = labels.resolve_anywhere(tx, caller, reference, session_id, "thoughtId", doubts)
    session, chain, _ = chains.in_session(tx, caller, origin.session_id)
    writer = LogWriter(tx, caller, session)
    writer.warnings += doubts
    names = (f"branch_{number}" for number in range(1, len(session.branches) + 1))
    name = next(name for name in names if name not in session.branches)
    writer.open_branch(name, origin.branch, origin)
    choices = [technique for technique in techniques.CATALOGUE if technique.direction == direction]
    subject = f"Start from {text.line(origin.label, 60)} ({origin.id})."
    return _pose(writer, chain, name, origin, choices, subject, content, {"direction": direction})


def _pose(
    writer: LogWriter,
    chain: chains.Chain,
    branch: str,
    parent: Step | None,
    choices: Sequence[techniques.Technique],
    subject: str,
    content: str | None,
    details: Details,
) -> Provoked:
    tx, caller, session = writer.tx, writer.caller, writer.session
    earlier: list[Details] = tx.values(_LATERAL_DETAILS, sessions.key(caller, session.id))
    uses = Counter(used.get("technique") for used in earlier)
    technique = min(choices, key=lambda technique: uses[technique.name])
    details["technique"] = technique.name
    if assumption := _least_used_assumption(writer, earlier):
        details["assumption_id"] = assumption.id
        stated = text.quoted(text.line(assumption.content, PROBLEM_CHARS), PROBLEM_CHARS)
        subject += f" Aim at the assumption {stated}."
    provocation = f"{subject} {technique.question}"
    step = writer.append(
        Kind.THOUGHT,
        content or provocation,
        branch=branch,
        parent=parent,
        is_rebellion=technique.is_rebellion,
        challenges_assumption=technique.challenges_assumption,
        details=details | Details(provocation=provocation) if content else details,
    )
    chain.wrote_note()
    writer.commit(chains.save(caller, session, chain))
    return Provoked(step, technique, provocation, writer.warnings)


def _least_used_assumption(writer: LogWriter, earlier: Sequence[Details]) -> Step | None:
    """The standing assumption that the fewest earlier provocations were aimed at."""
    uses = Counter(used.get("assumption_id") for used in earlier)
    params = sessions.key(writer.caller, writer.session.id) | standing.params(writer.session)
    found = steps.fetch(writer.tx, _ASSUMPTIONS, params)
    return min(found, key=lambda step: uses[step.id], default=None)


def _find_session(
    tx: Tx, caller: Caller, problem: str, warnings: list[str]
) -> tuple[chains.SessionChain, bool]:
    """The caller's session on this problem, never an unrelated one, and whether it is new."""
    title, words = subjects.title(problem), sketches.words(problem)
    recent, _ = chains.candidates(tx, caller)
    latest, kept_out = private_work.latest(caller, recent)
    if latest and latest.session.status == "active":
        enough = min(session_choice.SHARED_WORDS_NEEDED, len(words.hashes - words.narration) or 1)
        if latest.chain.fresh or sketches.count_shared(latest.session, words) >= enough:
            warnings += kept_out
            return latest, False
    new, inherited = private_work.new_session(tx, caller, recent, title)
    owned = tables.sessions.c
    same = sa.select(owned.id).where(
        visible(tables.sessions, caller),
        owned.updated_at > now() - chains.CANDIDATE_LIFETIME,
        owned.author == caller.member,
        owned.title == title,
        owned.status == "active",
        owned.private_to.is_not(None) if new.private_to else sa.true(),
        projects.matches(sa.func.coalesce(owned.project, ""), new.project),
    )
    if session_id := tx.value(same.order_by(owned.updated_at.desc()).limit(1)):
        return chains.in_session(tx, caller, session_id), False
    warnings += inherited
    return chains.SessionChain(new, chains.Chain(has_started=True)), True
