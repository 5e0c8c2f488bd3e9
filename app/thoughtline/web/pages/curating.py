"""Finalizing a session, and reopening it."""

from starlette.responses import Response

from thoughtline import errors
from thoughtline.core.log import outcomes, reading
from thoughtline.core.writing import lifecycle
from thoughtline.models import JsonObject
from thoughtline.web import forms
from thoughtline.web.visit import Visit

NEW_STEPS_SHOWN = 20
NEW_STEP_CHARS = 1_000


async def finalize_form(visit: Visit) -> Response:
    """A form that comes back shows what was written since it was first opened."""
    db, caller, session = visit.db, visit.caller, await visit.session()
    seen = forms.whole_number(visit.form.typed.get("version", ""))
    seen = session.version if seen is None else seen
    new_steps, total = await reading.since(
        db, caller, session, seen, limit=NEW_STEPS_SHOWN, chars=NEW_STEP_CHARS
    )
    return await visit.page(
        "finalize.html",
        session=session,
        seen=seen,
        new_steps=new_steps,
        total=total,
        ordinals=await visit.ordinals(new_steps),
    )


async def finalize(visit: Visit) -> Response:
    form, session = visit.form, await visit.session()
    completion = _completion(form)
    cited = [(await visit.step(reference)).entry_id for reference in completion.evidence_step_ids]
    try:
        await lifecycle.finalize(
            visit.db,
            visit.caller,
            session.id,
            completion.citing(cited),
            expected_version=None if "anyway" in form.typed else form.version(),
        )
    except errors.SessionFinalized:
        raise errors.SessionFinalized("someone has finalized the session already.") from None
    except errors.Conflict:
        raise errors.Conflict(
            "the session has changed since you opened this form. "
            "See below whether your outcome still holds, then finalize anyway."
        ) from None
    return visit.go_to_session(session.id)


def _completion(form: forms.Form) -> outcomes.Completion:
    """The form checks each limit itself, so that its message names the field as the page does."""
    cited = form.text("evidence", "the evidence", outcomes.MAX_JSON_CHARS).split(",")
    evidence = [reference.strip() for reference in cited if reference.strip()]
    if len(evidence) > (most := outcomes.MAX_EVIDENCE):
        raise errors.LimitExceeded(f"the evidence may name {most} steps. Keep the strongest.")
    typed: JsonObject = {
        "outcome": form.text("outcome", "the outcome", outcomes.MAX_STATEMENT_CHARS, required=True),
        "rationale": form.text("rationale", "the rationale", outcomes.MAX_STATEMENT_CHARS),
    }
    for name, label in outcomes.HEADINGS.items():
        typed[name] = form.lines(name, f"“{label}”", outcomes.MAX_POINTS, outcomes.MAX_POINT_CHARS)
    completion = outcomes.Completion(**typed).citing(evidence)
    if len(completion.model_dump_json()) > (most := outcomes.MAX_JSON_CHARS):
        raise errors.LimitExceeded(f"all the fields together may have {most:,} characters.")
    return completion


async def reopen_form(visit: Visit) -> Response:
    session = await visit.session()
    reopening = await reading.reopening(visit.db, visit.caller, session)
    return await visit.page("reopen.html", session=session, reopening=reopening)


async def reopen(visit: Visit) -> Response:
    session = await visit.session()
    reason = visit.form.text("reason", "the reason", outcomes.MAX_STATEMENT_CHARS)
    receipt = await lifecycle.reopen(visit.db, visit.caller, session.id, reason=reason)
    warnings = receipt.get("warnings", [])
    if lifecycle.REASON_NOT_STORED in warnings:
        raise errors.Conflict("the session is open already, so your reason was not stored.")
    return visit.go_to_session(session.id, *warnings)
