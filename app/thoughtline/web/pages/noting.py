"""The form for a note, which also resolves and revises steps."""

from typing import Any

from starlette.responses import Response

from thoughtline import errors
from thoughtline.core import text
from thoughtline.core.log import branches, reading, steps
from thoughtline.core.writing import notes
from thoughtline.db import reads
from thoughtline.limits import MAX_BRANCH_NAME_CHARS, MAX_SOURCES, MAX_STEP_CHARS
from thoughtline.models import MAIN, NOTE_KINDS, Kind, Session, Source, Step
from thoughtline.web.visit import Visit

MAX_SOURCE_CHARS = 2_000


async def form(visit: Visit) -> Response:
    """It is about the step's latest revision, so a form that was overtaken can be sent again."""
    session = await visit.session()
    values: dict[str, Any]
    if reference := visit.query("supersedes"):
        step = await _latest_revision(visit, await _revisable(visit, reference))
        linked = await _linked(visit, step.resolves_id, step.outdated_by)
        template, values = "revise.html", {"kinds": notes.kinds_for(step)}
    elif reference := visit.query("resolves"):
        step = await _latest_revision(visit, await visit.step(reference))
        linked = await _linked(visit, step.resolved_by)
        branch = branches.position_on(session, step.branch).branch
        template, values = "resolve.html", {"branch": branch}
    else:
        return await visit.page("note.html", session=session)
    values["ordinals"] = await visit.ordinals([step, *linked.values()])
    return await visit.page(template, session=session, step=step, linked=linked, **values)


async def submit(visit: Visit) -> Response:
    session = await visit.session()
    try:
        step_id = await (_revise if visit.query("supersedes") else _add)(visit, session)
    except errors.SessionFinalized:
        raise errors.SessionFinalized("the session is finalized, so this was not added.") from None
    except errors.Conflict:
        raise errors.Conflict(
            "someone resolved or revised this step while you were writing. "
            "It is shown below as it now stands, with what you typed."
        ) from None
    if visit.query("back") == "actions":
        return visit.go_to("/actions")
    return visit.go_to_session(session.id, step_id=step_id)


async def _add(visit: Visit, session: Session) -> str:
    resolved = await visit.step(reference) if (reference := visit.query("resolves")) else None
    note = notes.Note(
        content=visit.form.text("content", "the note", MAX_STEP_CHARS, required=True),
        kind=_kind(visit, list(NOTE_KINDS)) or Kind.NOTE,
        branch=_branch(visit, session) or MAIN,
        resolves=resolved.id if resolved else None,
        sources=_added_sources(visit),
    )
    assignee = visit.form.typed.get("assignee", "").strip() or None
    receipt, _ = await notes.add(visit.db, visit.caller, session.id, note, assignee=assignee)
    visit.notices += receipt.get("warnings", [])
    return receipt["step_id"]


async def _revise(visit: Visit, session: Session) -> str:
    form, old = visit.form, await _revisable(visit, visit.query("supersedes"))
    typed = form.typed
    sources = [each for at, each in enumerate(old.sources) if f"drops_source_{at}" not in typed]
    if (added := _added_sources(visit)) and len(sources) >= MAX_SOURCES:
        raise errors.LimitExceeded(f"a step has at most {MAX_SOURCES} sources. Remove one.")
    note = notes.Note(
        content=form.text("content", "the new text", MAX_STEP_CHARS, required=True),
        kind=_kind(visit, notes.kinds_for(old)),
        branch=_branch(visit, session),
        parent=notes.NONE if "drops_basis" in typed else old.basis_id,
        supersedes=old.id,
        resolves=notes.NONE if "drops_resolution" in typed else old.resolves_id,
        sources=sources + added,
    )
    summary = form.text("summary", "the summary", MAX_STEP_CHARS) if "summary" in typed else None
    assignee = typed["assignee"].strip() if "assignee" in typed else None
    receipt, _ = await notes.add(
        visit.db, visit.caller, session.id, note, assignee=assignee, summary=summary
    )
    visit.notices += receipt.get("warnings", [])
    return receipt["step_id"]


def _kind(visit: Visit, offered: list[Kind]) -> Kind | None:
    if (kind := visit.form.typed.get("kind")) not in (None, *offered):
        raise errors.InvalidInput(f"the kind is one of {', '.join(offered)}.")
    return Kind(kind) if kind else None


def _branch(visit: Visit, session: Session) -> str | None:
    name = visit.form.text("branch", "the branch", MAX_BRANCH_NAME_CHARS)
    if name and name not in session.branches:
        raise errors.InvalidInput(f"there is no branch {text.quoted(name)}. Choose another.")
    return name or None


def _added_sources(visit: Visit) -> list[Source]:
    uri = visit.form.text("source", "the source", MAX_SOURCE_CHARS).strip()
    source = Source(uri=uri, locator="", excerpt="", provenance="caller_supplied_unverified")
    return [source] if uri else []


async def _revisable(visit: Visit, reference: str) -> Step:
    step = await visit.step(reference)
    if step.number is None:
        raise errors.InvalidInput("only a thought or a note can be revised.")
    if step.kind is Kind.FINDING:
        raise errors.InvalidInput("to change a finding, use Edit finding on the session's page.")
    return step


async def _latest_revision(visit: Visit, step: Step) -> Step:
    """An outcome's next action has no revisions, though its outcome may have been reopened."""
    if step.number is None:
        return step
    return await reads(steps.latest_revision)(visit.db, visit.caller, step)


async def _linked(visit: Visit, *step_ids: str | None) -> dict[str, Step]:
    return {
        each: (await reading.step(visit.db, visit.caller, each))[1] for each in step_ids if each
    }
