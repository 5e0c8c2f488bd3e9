"""The list of projects, and renaming or merging one."""

from starlette.responses import Response

from thoughtline.core.upkeep import renaming
from thoughtline.core.views import project_list
from thoughtline.limits import MAX_PROJECT_CHARS
from thoughtline.web.visit import Visit


async def listed(visit: Visit) -> Response:
    found = await project_list.listed(visit.db, visit.caller)
    return await visit.page("projects.html", projects=found)


async def rename_form(visit: Visit) -> Response:
    names = [each.name for each in await project_list.listed(visit.db, visit.caller)]
    return await visit.page("project_rename.html", names=names)


async def rename(visit: Visit) -> Response:
    project = visit.form.text("project", "the project", MAX_PROJECT_CHARS, required=True)
    to = visit.form.text("to", "the new name", MAX_PROJECT_CHARS, required=True)
    async with visit.db.heavy_call(visit.caller.workspace_id):
        planned = await renaming.preview(visit.db, visit.caller, project, to)
        if planned.is_merge and not visit.is_confirmed:
            return await visit.ask("project_merge.html", merge=planned)
        renamed = await renaming.rename(visit.db, visit.caller, project, to)
    return visit.go_to("/projects", renamed.message)
