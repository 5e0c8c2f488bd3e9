"""Redaction: of one's own step, and for an admin, of the whole workspace, with its rule."""

from typing import get_args

from starlette.responses import Response

from thoughtline.core.accounts import policies
from thoughtline.core.log import steps
from thoughtline.core.upkeep import own_step, redaction
from thoughtline.db import reads
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.models import Secrets, Session, Step
from thoughtline.web.visit import Visit


async def form(visit: Visit) -> Response:
    scan = await redaction.find_credentials(visit.db, visit.caller) if visit.query("scan") else None
    policy = await policies.get(visit.db, visit.caller.workspace_id)
    return await visit.page("redact.html", policy=policy, report=scan)


async def everywhere(visit: Visit) -> Response:
    """Shows where the text is, and redacts it when that page is confirmed."""
    wanted, is_confirmed = visit.form.typed.get("text", ""), visit.is_confirmed
    report = await redaction.everywhere(visit.db, visit.caller, wanted, dry_run=not is_confirmed)
    if not is_confirmed:
        return await visit.ask("redact_everywhere.html", report=report)
    done = f"Redacted from {report.summary}." if report.places else "Redacted."
    return visit.go_to("/redact", done, *report.warnings)


async def set_rule(visit: Visit) -> Response:
    if (rule := visit.form.typed.get("secrets")) not in get_args(Secrets):
        raise InvalidInput(f"the rule is one of {', '.join(get_args(Secrets))}.")
    await policies.change(visit.db, visit.caller, secrets=rule)
    return visit.go_to("/redact", "The rule is saved.")


async def step_form(visit: Visit) -> Response:
    session, step = await _step(visit)
    ordinals = await visit.ordinals([step])
    return await visit.page("redact_step.html", session=session, step=step, ordinals=ordinals)


async def step(visit: Visit) -> Response:
    session, chosen = await _step(visit)
    typed = visit.form.typed
    wanted = None if "whole" in typed else typed.get("text", "")
    redacted = await own_step.redact(visit.db, visit.caller, chosen, wanted)
    return visit.go_to_session(session.id, *redacted.warnings, step_id=chosen.id)


async def _step(visit: Visit) -> tuple[Session, Step]:
    session = await visit.session()
    found = await reads(steps.by_id)(visit.db, visit.caller, visit.query("step"))
    if found is None or found.session_id != session.id:
        raise NotFound("this session does not have that step.")
    return session, found
