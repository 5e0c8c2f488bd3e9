"""The open next actions of all sessions, to take and release."""

from urllib.parse import quote

from starlette.responses import Response

from thoughtline.core.views import open_actions
from thoughtline.core.writing import assignment
from thoughtline.errors import NotFound
from thoughtline.web.visit import Visit, redirect

ACTIONS_PER_PAGE = 40


async def listed(visit: Visit) -> Response:
    whose = visit.choice("whose", ["mine", "nobody"])
    wanted = open_actions.Filter(
        project=visit.project,
        assignee=visit.caller.member if whose == "mine" else None,
        unassigned=whose == "nobody",
    )
    page = await open_actions.page(
        visit.db, visit.caller, wanted, cursor=visit.cursor, limit=ACTIONS_PER_PAGE
    )
    return await visit.page(
        "actions.html",
        actions=page.items,
        cursor=page.items[-1].cursor if page.has_more else None,
        chars=open_actions.CHARS,
        may_release=assignment.may_release,
        projects=await visit.project_names(),
    )


async def assign(visit: Visit) -> Response:
    typed = visit.form.typed
    try:
        if "release" in typed:
            action = await assignment.release(visit.db, visit.caller, typed["release"])
        else:
            action = await assignment.take(visit.db, visit.caller, typed.get("take", ""))
    except NotFound:
        raise NotFound("that action is no longer here. These are the open ones.") from None
    back = visit.url("/actions", **visit.request.query_params)
    return redirect(f"{back}#action-{quote(action.id, safe='')}")
