"""Ending a person's access, and lifting a bar."""

from typing import Any

from starlette.responses import Response

from thoughtline.core import ids
from thoughtline.core.access import leaving
from thoughtline.core.accounts import bars
from thoughtline.models import Role
from thoughtline.web.pages import signing_in
from thoughtline.web.visit import Visit


async def end(visit: Visit) -> Response:
    """It reaches each workspace that this browser is signed in to as an admin."""
    typed = visit.form.typed
    others = (each for each in await signing_in.held(visit) if each.workspace != visit.workspace)
    governed = [grant.caller for grant in others if grant.role is Role.ADMIN]
    reached, left_out = ([], governed) if "only_here" in typed else (governed, [])
    addresses = typed.get("address", "").replace(",", " ").split()
    request = leaving.Request([visit.caller, *reached], left_out, typed.get("holder"), addresses)
    departure = await leaving.preview(visit.db, request)
    # If the answer or anything else has changed what would end, the question is put again.
    shown = ids.digest([each.id for each in departure.ended], len(reached), addresses)
    who = request.member or ", ".join(addresses)
    values: dict[str, Any] = {"who": who, "governed": governed, "shown": shown}
    if not (visit.is_confirmed and typed.get("version") == shown):
        if visit.is_confirmed:
            visit.notices.append("Nothing has ended yet. Check what is listed now, and confirm it.")
        return await visit.ask("leaver.html", departure=departure, is_done=False, **values)
    departure = await leaving.end(visit.db, request)
    return await visit.page("leaver.html", departure=departure, is_done=True, **values)


async def lift(visit: Visit) -> Response:
    name = visit.form.typed.get("holder", "")
    _, is_still_barred = await bars.lift(visit.db, [visit.caller], name)
    visit.notices.append(f"The bar on {name} in {visit.workspace} is lifted.")
    if is_still_barred:
        visit.notices.append(bars.STILL_BARRED)
    return visit.go_to("/members")
