"""Splits a staged history, which its server kept across problems, into a session for each."""

import asyncio
import dataclasses
import itertools
from collections.abc import Collection

from thoughtline.core import subjects
from thoughtline.core.log import outcomes, sessions
from thoughtline.core.transfer import import_plans
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.db import Database, reads
from thoughtline.formats.readers import building, notes_archive, own_archive
from thoughtline.formats.readers.building import ReadContext, SessionBuilder
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import MAIN, Caller, Kind, Step, Transcript

_STAGED_FORMATS = ("notes-jsonl", "notes-legacy-export")


async def split(
    db: Database,
    caller: Caller,
    found: list[Incoming],
    file_format: str,
    context: ReadContext,
    *,
    asked: bool | None,
) -> tuple[list[Incoming], list[str]]:
    """The sessions to import, and what to tell of them. `asked` is None by default."""
    if asked is None and file_format not in (*_STAGED_FORMATS, own_archive.STORE_FORMAT):
        asked = False
    split_up = await asyncio.to_thread(lambda: [_problems(each, file_format) for each in found])
    if not (histories := list(itertools.compress(found, split_up))):
        return found, []
    part_ids = [_session_id(problem) for problems in split_up for problem in problems]
    building.check_session_count(len(found) - len(histories) + len(part_ids))
    stored = await reads(sessions.by_ids)(db, caller, part_ids)
    earlier = iter(await import_plans.imported_before(db, caller, histories))
    incoming, remarks = [], []
    for each, problems in zip(found, split_up, strict=True):
        known, private_to = next(earlier) if problems else (set(), None)
        together = _kept_together(problems, known, stored, asked) if problems else 0
        if together == len(problems):
            incoming.append(each)
            continue
        if private_to:
            each.transcript.session.private_to = private_to
            remarks.append("The history is private here, and so are its new sessions.")
        incoming += await asyncio.to_thread(_parts, each, problems, together, context)
        remarks.append(
            f"The history's first {together:,} problems share a session. Later ones have their own."
            if together > 1
            else f"Split a history into {len(problems):,} sessions, one for each problem."
        )
    return incoming, remarks


def _kept_together(
    problems: list[list[Step]], known: set[str], stored: Collection[str], asked: bool | None
) -> int:
    """How many of the first problems go to one session. Only asking stores a problem twice."""
    is_stored = [_session_id(problem) in stored for problem in problems]
    if asked is False or is_stored[0]:
        return is_stored.index(True) if any(is_stored) else len(problems)
    count = max((n for n, problem in enumerate(problems, 1) if problem[0].id in known), default=0)
    return 0 if asked and count > 1 else count


def _problems(incoming: Incoming, file_format: str) -> list[list[Step]]:
    """The steps of each problem. Empty unless it is a staged history that has several."""
    steps = incoming.transcript.steps
    thoughts = steps[:-1] if steps and steps[-1].kind is Kind.OUTCOME else steps
    # The command sends a SQLite store as an archive, where only the stages show what it was.
    is_staged = file_format in _STAGED_FORMATS or all(
        step.kind is Kind.THOUGHT and "stage" in step.details for step in thoughts
    )
    if not is_staged or incoming.handoffs:
        return []
    found: list[list[Step]] = []
    for step in steps:
        if not found or _starts_again(step, found[-1][-1]):
            found.append([])
        found[-1].append(step)
    return found if len(found) > 1 else []


def _starts_again(step: Step, previous: Step) -> bool:
    if (step.branch, step.number) != (MAIN, 1) or step.kind is not Kind.THOUGHT:
        return False
    # A first thought that was sent twice, or that was too long for one step, is one problem.
    goes_on = previous.content == step.content or len(previous.content) == MAX_STEP_CHARS
    refers_back = step.details.get("revises") or step.details.get("branch_from")
    return not refers_back and not (previous.number == 1 and goes_on)


def _session_id(problem: list[Step]) -> str:
    """Not the id of the whole history's session, which may have been imported before."""
    return building.session_id_from("problem", problem[0].id)


def _parts(
    whole: Incoming, problems: list[list[Step]], together: int, context: ReadContext
) -> list[Incoming]:
    context.forget_repair(building.REPEATED)
    parts = []
    if start := list(itertools.chain(*problems[:together])):
        session = whole.transcript.session
        transcript = _rebuilt(whole, start, session.id, session.title, context)
        parts.append(dataclasses.replace(whole, transcript=transcript))
    for problem in problems[together:]:
        title = subjects.title(problem[0].content)
        transcript = _rebuilt(whole, problem, _session_id(problem), title, context)
        parts.append(Incoming(transcript, named=True, is_part=True))
    return parts


def _rebuilt(
    whole: Incoming, steps: list[Step], session_id: str, title: str, context: ReadContext
) -> Transcript:
    builder = SessionBuilder(context, session_id, title, steps[0].created_at)
    for name in ("author", "project", "private_to"):
        setattr(builder.session, name, getattr(whole.transcript.session, name))
    for step in steps:
        if completion := outcomes.completion_of(step):
            notes_archive.finalize(builder, completion)
        else:
            _add(builder, step)
    return builder.log.transcript()


def _add(builder: SessionBuilder, step: Step) -> None:
    """Links are found again by number, since two problems may use one branch name."""
    revises, fork = step.details.get("revises"), step.details.get("branch_from")
    if step.branch not in builder.session.branches:
        builder.fork(step.branch, builder.numbered(MAIN, fork), number=fork or 0)
    links = builder.links_by_number(step.branch, step.number, revises, fork)
    kept = {"author": step.author, "details": step.details}
    builder.add(step.id, step.kind, step.content, step.created_at, **kept, **links)
