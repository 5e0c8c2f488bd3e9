"""Pruning old sessions after a preview, and the workspace's standing rule for it."""

from starlette.responses import Response

from thoughtline.core.accounts import policies
from thoughtline.core.accounts.policies import Policy
from thoughtline.core.upkeep import ages, prune_selection, pruning
from thoughtline.errors import InvalidInput
from thoughtline.web.visit import Visit, redirect


async def form(visit: Visit) -> Response:
    """The address holds the criteria, so a refused confirmation shows a fresh preview."""
    preview = None
    if visit.query("older_than"):
        try:
            preview = await pruning.preview(visit.db, visit.caller, _criteria(visit))
        except InvalidInput as error:
            visit.error = error
    policy = await policies.get(visit.db, visit.caller.workspace_id)
    return await visit.page("prune.html", policy=policy, preview=preview)


async def prune(visit: Visit) -> Response:
    confirmation = visit.form.typed.get("confirm", "")
    report = await pruning.prune(visit.db, visit.caller, _criteria(visit), confirmation)
    visit.notices.append(report.message)
    return redirect(visit.url_with() if report.due else visit.url("/prune"))


async def set_rule(visit: Visit) -> Response:
    typed = visit.form.typed
    rule = Policy(prune=ages.of_rule(typed.get("prune", "")), prune_empty="prune_empty" in typed)
    if rule.prune != ages.OFF and not visit.is_confirmed:
        due = await pruning.due_by_rule(visit.db, visit.caller, rule)
        return await visit.ask("prune_rule.html", rule=rule, due=due)
    await policies.change(visit.db, visit.caller, prune=rule.prune, prune_empty=rule.prune_empty)
    return visit.go_to("/prune", "The rule is saved.")


def _criteria(visit: Visit) -> prune_selection.Criteria:
    before = ages.cutoff(visit.query("older_than"), visit.zone)
    return prune_selection.Criteria(before, bool(visit.query("empty")), bool(visit.query("force")))
