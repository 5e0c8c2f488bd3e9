"""Importing a file."""

import dataclasses

from starlette.responses import Response

from thoughtline.core import projects
from thoughtline.errors import InvalidInput
from thoughtline.web.visit import Visit

SESSIONS_LISTED = 50


async def form(visit: Visit) -> Response:
    return await visit.page("import.html", projects=await visit.project_names())


async def upload(visit: Visit) -> Response:
    # Imported late to save memory: most workers never need the file readers.
    from thoughtline.formats import importing

    sent = visit.form
    if not sent.file_name:
        raise InvalidInput("no file was chosen. Choose one to import.")
    caller = dataclasses.replace(visit.caller, project=projects.label(sent.typed.get("project")))
    report = await importing.import_file(
        visit.db,
        caller,
        sent.file,
        name=sent.file_name,
        dry_run="dry_run" in sent.typed,
        split=False if "whole" in sent.typed else None,
    )
    visit.notices += report.warnings
    return await visit.page("imported.html", report=report, most=SESSIONS_LISTED)
