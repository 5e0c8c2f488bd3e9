"""The form in which a person writes a session's finding, or edits it."""

from starlette.responses import Response

from thoughtline.core import findings
from thoughtline.core.writing import recording
from thoughtline.errors import Conflict
from thoughtline.limits import MAX_FINDING_CHARS, MAX_FINDING_POINTS, MAX_REASON_CHARS
from thoughtline.web.visit import Visit


async def form(visit: Visit) -> Response:
    finding = await _finding(visit)
    return await visit.page("finding.html", session=finding.session, finding=finding)


async def submit(visit: Visit) -> Response:
    typed, before = visit.form, await _finding(visit)
    if before.recorded and before.recorded.id != typed.typed.get("shown_finding"):
        raise Conflict(
            "someone recorded a finding while you were writing. "
            "Theirs is below. Save again to replace it with yours."
        )
    report = recording.Report(
        problem=typed.text("problem", "the problem", MAX_FINDING_CHARS, required=True),
        answer=typed.text("content", "the answer", MAX_FINDING_CHARS, required=True),
        checked=typed.text("checked", "the check", MAX_FINDING_CHARS),
        ruled_out=typed.lines("ruled_out", "“Ruled out”", MAX_FINDING_POINTS, MAX_REASON_CHARS),
        files=typed.lines("files", "“Files”", MAX_FINDING_POINTS, MAX_REASON_CHARS),
    )
    recorded = await recording.write(visit.db, visit.caller, before.session.id, report)
    return visit.go_to_session(recorded.session.id, *recorded.warnings)


async def _finding(visit: Visit) -> findings.Finding:
    session = await visit.session()
    return (await findings.of_last_problems(visit.db, visit.caller, [session]))[session.id]
