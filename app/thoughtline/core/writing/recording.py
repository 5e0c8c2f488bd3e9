"""Records a finding: in the session whose work it concludes, or else in one of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from thoughtline.core import findings, paths, projects, subjects, text
from thoughtline.core.accounts import audit
from thoughtline.core.derived.service import Meaning
from thoughtline.core.findings import Finding, repetition
from thoughtline.core.log import chains, private_work, reminders, sessions, steps
from thoughtline.core.log.chains import Chain
from thoughtline.core.log.visibility import visible
from thoughtline.core.writing import same_problem
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Database, Tx, reads, tables, writes
from thoughtline.errors import InvalidInput
from thoughtline.models import (
    Caller,
    Details,
    FindingDetails,
    Kind,
    Role,
    Session,
    Step,
    now,
    without_empty,
)

RETRIED_WITHIN = timedelta(days=1)
SESSIONS_COMPARED = 8

_STEPS = tables.steps.c


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    problem: str
    answer: str
    checked: str = ""
    ruled_out: Sequence[str] = ()
    files: Sequence[str] = ()


class Recorded(NamedTuple):
    session: Session
    step: Step
    warnings: list[str]


async def record(
    db: Database,
    meaning: Meaning,
    caller: Caller,
    report: Report,
    *,
    session_id: str | None = None,
    replaces: str | None = None,
    private: bool | None = None,
) -> Recorded:
    """It keeps out of the session that it `replaces`, unless that is also `session_id`."""
    caller.require(Role.WRITER)
    _check(report)
    work, is_private = await _recent_work(db, caller, session_id, replaces, private)
    stories = {key: same_problem.story(each) for key, each in work.items()}
    cosines = await meaning.compare(f"{report.problem} {report.answer}", stories) if work else {}
    likeness = {
        key: same_problem.measure(report.problem, report.answer, each, cosines.get(key, 0))
        for key, each in work.items()
    }
    if session_id:
        is_taken = same_problem.is_taken(work[session_id], likeness[session_id])
        chosen = None if is_taken and replaces != session_id else session_id
    else:
        chosen = same_problem.best(work, likeness)
    recorded = await _store(db, caller, report, chosen, is_private, replaces)
    if session_id and recorded.session.id != session_id:
        recorded.warnings.append(
            f"Session {session_id} answers another problem, so this has a session of its own. "
            "If it does correct that one, mark that outdated with update_session."
        )
    if recorded.session.private_to and not (chosen or session_id or private or caller.private):
        recorded.warnings.append(private_work.INHERITED)
    return recorded


@writes
def write(tx: Tx, caller: Caller, session_id: str, report: Report) -> Recorded:
    """For a person on the session's page, who can see what its problem is."""
    _check(report)
    return _append(tx, caller, report, sessions.locked(tx, caller, session_id))


def _check(report: Report) -> None:
    for name, said in (("problem", report.problem), ("answer", report.answer)):
        if not said.strip():
            raise InvalidInput(f"{name} is blank. A finding needs both.", fields=name)


@reads
def _recent_work(
    tx: Tx, caller: Caller, session_id: str | None, replaces: str | None, private: bool | None
) -> tuple[dict[str, Finding], bool]:
    """The sessions that it may join, latest first, and whether one of its own would be private."""
    is_private = caller.private or (
        private_work.goes_on(tx, caller) if private is None else private
    )
    if session_id:
        own = [sessions.resolve(tx, caller, session_id)]
        if private and not own[0].private_to:
            raise private_work.cannot_go_to(own[0])
        is_private = is_private or bool(own[0].private_to)
    else:
        recent = (each for each in chains.recent_sessions(tx, caller) if each.id != replaces)
        own = [each for each in recent if each.private_to or not is_private][:SESSIONS_COMPARED]
    return findings.load_last(tx, caller, own), is_private


@writes
def _store(
    tx: Tx,
    caller: Caller,
    report: Report,
    session_id: str | None,
    is_private: bool,
    replaces: str | None,
) -> Recorded:
    # The session is locked before any other row, as everywhere, or two retries could deadlock.
    joined = sessions.locked(tx, caller, session_id) if session_id else None
    reminders.settle(tx, caller)
    if joined:
        return _append(tx, caller, report, joined, replaces)
    # A retry that overtakes its first try waits here, and then finds it.
    tx.lock(f"finding {caller.workspace_id} {caller.member}")
    details, warnings = _details(report, caller.current_project)
    query = steps.ALL.where(visible(tables.steps, caller), tables.NOT_A_THOUGHT).filter_by(
        kind=Kind.FINDING, author=caller.member, content=report.answer, superseded_by=None
    )
    for step in steps.fetch(tx, query.where(_STEPS.created_at > now() - RETRIED_WITHIN)):
        session = sessions.resolve(tx, caller, step.session_id)
        is_elsewhere = projects.differ(session.project, caller.current_project)
        is_exposed = is_private and not session.private_to
        if _given(step.details) == details and not (is_elsewhere or is_exposed):
            return Recorded(session, step, warnings)
    session = sessions.new(caller, subjects.title(report.problem), private=is_private)
    writer = LogWriter(tx, caller, session, is_new=True)
    step = writer.append(Kind.FINDING, report.answer, details=details)
    writer.commit(chains.save(caller, session, Chain(has_started=True)))
    return Recorded(session, step, warnings)


def _append(
    tx: Tx, caller: Caller, report: Report, session: Session, replaces: str | None = None
) -> Recorded:
    details, warnings = _details(report, caller.current_project or session.project)
    log = findings.logs(tx, caller, [session])[session.id]
    before = findings.derive(session, log, at_version=session.version)
    old = before.recorded
    is_same = old and old.content == report.answer and _given(old.details) == details
    mark = session.mark if session.mark and session.mark.is_warning else None
    is_new = not repetition.is_same(report.answer, before.answer_text)
    # Two sessions that replaced each other would leave no answer standing.
    is_reinstated = mark and replaces and mark.replaced_by == replaces
    if mark and (is_new or is_reinstated):
        session.mark = None
        details |= without_empty(Details(is_correction=is_new))
        sessions.update(tx, caller, session, "mark")
        audit.record_on(tx, caller, "session.mark", session, "none")
        warnings.append(f"The earlier answer was {text.line(str(mark), 300)} That mark is gone.")
    elif mark:
        warnings.append(f"This answer is still marked {text.line(str(mark), 300)}")
    if old and is_same and before.answer is old and not before.later:
        return Recorded(session, old, warnings)
    writer = LogWriter(tx, caller, session)
    step = writer.append(Kind.FINDING, report.answer, supersedes=old, details=details)
    writer.commit()
    return Recorded(session, step, warnings + writer.warnings)


def _given(details: Details) -> dict[str, object]:
    return {key: value for key, value in details.items() if key in FindingDetails.__annotations__}


def _details(report: Report, project: str | None) -> tuple[Details, list[str]]:
    """Also returns warnings."""
    files = {given: paths.within_repository(given, project) for given in report.files}
    details = Details(
        problem=report.problem.strip(),
        checked=report.checked.strip(),
        ruled_out=list(dict.fromkeys(filter(None, map(str.strip, report.ruled_out)))),
        files=list(dict.fromkeys(filter(None, files.values()))),
    )
    outside = [given for given, path in files.items() if given.strip() and not path]
    warning = (
        f"Give files by their path from the repository's root. Left out: {text.listed(outside)}."
    )
    return without_empty(details), [warning] * bool(outside)
