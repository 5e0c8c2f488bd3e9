"""Staged thoughts, which go to the session that each member knows as `legacy`."""

from dataclasses import dataclass
from typing import NamedTuple

from thoughtline.core import subjects, text
from thoughtline.core.log import private_work, reading, sessions, sketches, steps
from thoughtline.core.retrieval import subject_changes
from thoughtline.core.writing import legacy
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Tx, snapshots, writes
from thoughtline.errors import Conflict, InvalidInput, SessionFinalized
from thoughtline.models import MAIN, Caller, Details, Kind, Session, Step, without_empty

STAGES = ("Problem Definition", "Research", "Analysis", "Synthesis", "Conclusion")

# The staged tools allow a side branch called `main`. It is stored under a name that they refuse.
_BRANCH_CALLED_MAIN = "main (branch)"
_BY_FOLDED = {stage.casefold(): stage for stage in STAGES}


@dataclass(frozen=True, slots=True, kw_only=True)
class StagedThought:
    text: str
    number: int | None
    total: int
    more: bool
    revises: int | None
    branch_from: int | None
    branch_id: str | None
    details: Details
    """The keys of `StagedDetails`."""


def canonical(stage: str) -> str | None:
    return _BY_FOLDED.get(" ".join(stage.replace("_", " ").split()).casefold())


class Recorded(NamedTuple):
    history: list[Step]
    """It ends with the new thought."""
    warnings: list[str]
    to_recall: subject_changes.RecallRequest


def branch_name(branch_id: str | None) -> str:
    return _BRANCH_CALLED_MAIN if branch_id == MAIN else branch_id or MAIN


def branch_id(step: Step) -> str | None:
    return {MAIN: None, _BRANCH_CALLED_MAIN: MAIN}.get(step.branch, step.branch)


@snapshots
def history(tx: Tx, caller: Caller) -> list[Step]:
    session = sessions.find(tx, caller, legacy.real_id(tx, caller))
    return _staged(tx, caller, session) if session else []


@writes
def record(tx: Tx, caller: Caller, thought: StagedThought) -> Recorded:
    existing = legacy.locked(tx, caller)
    inherits = private_work.is_known(tx, caller)
    if existing and not existing.private_to and (inherits or caller.private):
        existing = None
    session = existing or sessions.new(caller, subjects.title(thought.text), private=inherits)
    if session.status == "finalized":
        raise SessionFinalized(
            "your legacy session is finalized. Call clear_history to start a fresh one."
        )
    writer = LogWriter(tx, caller, session, is_new=existing is None)
    writer.warnings += [private_work.INHERITED] * (inherits and existing is None)
    earlier = _staged(tx, caller, session)
    branch = branch_name(thought.branch_id)
    number = _number(thought, [step.number or 0 for step in earlier if step.branch == branch])
    fork = _target(earlier, MAIN, thought.branch_from, number, "branch_from_thought")
    revised = _target(earlier, branch, thought.revises, number, "revises_thought_number")
    if branch != MAIN:
        _enter(writer, branch, fork)
    links = Details(revises=thought.revises or 0, branch_from=thought.branch_from or 0)
    counters = Details(total=thought.total, next=thought.more)
    step = writer.append(
        Kind.THOUGHT,
        thought.text,
        branch=branch,
        number=number,
        parent=fork if branch == MAIN else None,
        supersedes=steps.latest_revision(tx, caller, revised) if revised else None,
        details=counters | without_empty(links | thought.details),
    )
    sketches.remember(session, step, sketches.words(step.content))
    if existing is None:
        legacy.point_to(tx, caller, session.id)
    writer.commit()
    whole = [*earlier, step]
    return Recorded(whole, writer.warnings, subject_changes.of_history(session, whole))


def _staged(tx: Tx, caller: Caller, session: Session) -> list[Step]:
    log = reading.all_steps(tx, caller, session)
    return [step for step in log if step.kind is Kind.THOUGHT and "stage" in step.details]


def _number(thought: StagedThought, taken: list[int]) -> int:
    start = thought.branch_from if thought.branch_id else None
    following = max(taken, default=start or 0) + 1
    number = thought.number or following
    if number in taken:
        raise Conflict(
            f"this line has a thought {number} already. Leave out thought_number to get "
            f"{following}, or call clear_history to start on another problem."
        )
    if number > thought.total:
        raise InvalidInput(
            f"total_thoughts is below the thought's number, {number}. Raise it.",
            fields="total_thoughts",
        )
    return number


def _target(
    earlier: list[Step], branch: str, wanted: int | None, number: int, argument: str
) -> Step | None:
    """The thought that `argument` refers to, which must come before thought `number`."""
    found = {step.number: step for step in earlier if step.branch == branch}.get(wanted)
    if wanted is not None and (wanted >= number or found is None):
        raise InvalidInput(
            f"{argument} must name a thought of {text.quoted(branch)} with a number below "
            f"{number}. generate_summary lists them.",
            fields=argument,
        )
    return found


def _enter(writer: LogWriter, name: str, fork: Step | None) -> None:
    branch = writer.session.branches.get(name) or writer.open_branch(name, MAIN, fork)
    if fork and branch.origin_number != fork.number:
        raise InvalidInput(
            f"branch {text.quoted(name)} forks from thought {branch.origin_number}. "
            "Send that as branch_from_thought.",
            fields="branch_from_thought",
        )
