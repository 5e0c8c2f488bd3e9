"""Where things are filed: a session's title, project, privacy and mark, and a step's session."""

import re
from typing import cast, get_args

from starlette.responses import Response

from thoughtline import errors
from thoughtline.core import projects
from thoughtline.core.log import sessions
from thoughtline.core.retrieval import listing
from thoughtline.core.upkeep import moves, updates
from thoughtline.limits import (
    MAX_PROJECT_CHARS,
    MAX_REASON_CHARS,
    MAX_REFERENCE_CHARS,
    MAX_TITLE_CHARS,
)
from thoughtline.models import MarkChoice, Session, SessionStatus
from thoughtline.web.pages import reading
from thoughtline.web.visit import Visit

SESSIONS_SUGGESTED = 50
MAX_ADDRESS_CHARS = 2_000


async def edit_form(visit: Visit) -> Response:
    names = await visit.project_names()
    return await visit.page("session_edit.html", session=await visit.session(), projects=names)


async def edit(visit: Visit) -> Response:
    """A field that was left as shown is not stored, so a teammate's change to it stays."""
    form = visit.form
    title = form.text("title", "the title", MAX_TITLE_CHARS, required=True)
    project = form.text("project", "the project", MAX_PROJECT_CHARS).strip()
    update = updates.Update(
        title=None if title == form.typed.get("shown_title") else title,
        project=(
            None
            if project == form.typed.get("shown_project")
            else project or projects.EVERY_PROJECT
        ),
    )
    return await _update(visit, update)


async def privacy_form(visit: Visit) -> Response:
    return await visit.page("privacy.html", session=await visit.session())


async def set_privacy(visit: Visit) -> Response:
    """The form names the state that it wants, so one from an old tab does not undo a change."""
    if (wanted := visit.form.typed.get("private")) not in ("true", "false"):
        raise errors.InvalidInput("the form did not say whether to hide or share. Send it again.")
    return await _update(visit, updates.Update(private=wanted == "true"))


async def mark_form(visit: Visit) -> Response:
    """The present reason is shown but not filled in, since it was given for another mark."""
    session = await visit.session()
    original, others = await reading.original(visit, session), await _others(visit, session)
    if original and all(each.id != original.id for each in others):
        others.insert(0, original)
    return await visit.page("mark.html", session=session, original=original, others=others)


async def mark(visit: Visit) -> Response:
    form = visit.form
    if (kind := form.typed.get("mark")) not in get_args(MarkChoice):
        raise errors.InvalidInput("choose one of the marks.")
    original = await _chosen(visit, "duplicate_of", "the original") if kind == "duplicate" else None
    reason = form.text("reason", "the reason", MAX_REASON_CHARS)
    original_id, old = original.id if original else None, (await visit.session()).mark
    marking = updates.Update(mark=cast(MarkChoice, kind), reason=reason, duplicate_of=original_id)
    if (
        old
        and old.reason
        and not reason.strip()
        and (old.kind, old.duplicate_of) == (kind, original_id)
    ):
        visit.notices.append("You gave no new reason, so the mark stays as it was.")
        marking = updates.Update()
    return await _update(visit, marking)


async def _update(visit: Visit, update: updates.Update) -> Response:
    async with visit.db.heavy_call(visit.caller.workspace_id):
        updated = await updates.apply(visit.db, visit.caller, await visit.session_id(), update)
    return visit.go_to_session(updated.session.id, *updated.warnings)


async def move_form(visit: Visit) -> Response:
    session = await visit.session()
    step = await visit.step(reference) if (reference := visit.query("step")) else None
    finalized = session
    if isinstance(visit.error, errors.SessionFinalized) and session.status == "active":
        finalized = await _chosen(visit, "to", "the other session")
    return await visit.page(
        "move.html",
        session=session,
        step=step,
        ordinals=await visit.ordinals([step] if step else []),
        others=await _others(visit, session, "active"),
        finalized=finalized,
    )


async def move(visit: Visit) -> Response:
    session, target = await visit.session(), await _chosen(visit, "to", "the other session")
    reference = visit.query("step") or visit.form.text("step", "the step", MAX_REFERENCE_CHARS)
    step_id = (await visit.step(reference)).id
    try:
        step, warnings = await moves.move(visit.db, visit.caller, session.id, step_id, target.id)
    except errors.SessionFinalized:
        which = "this" if session.status == "finalized" else "the other"
        raise errors.SessionFinalized(f"{which} session is finalized.") from None
    return visit.go_to_session(step.session_id, *warnings, step_id=step.id)


async def _others(
    visit: Visit, session: Session, status: SessionStatus | None = None
) -> list[Session]:
    wanted = listing.Filter(status=status)
    page = await listing.page(visit.db, visit.caller, wanted, limit=SESSIONS_SUGGESTED)
    return [item.session for item in page.items if item.session.id != session.id]


async def _chosen(visit: Visit, name: str, label: str) -> Session:
    """A session that was chosen from the list, or pasted as an id or a link."""
    pasted = visit.form.text(name, label, MAX_ADDRESS_CHARS).strip()
    given = re.sub(r".*/sessions/|[/?#].*", "", pasted) or visit.form.typed.get("listed", "")
    if not given:
        raise errors.InvalidInput(f"choose {label}, or paste its link.")
    try:
        return await sessions.get(visit.db, visit.caller, given)
    except errors.UnknownSession:
        raise errors.InvalidInput(f"{label} was not found. Check its link or id.") from None
