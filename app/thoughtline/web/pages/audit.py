"""The audit record, with the sessions and steps that it names."""

from typing import NamedTuple

from starlette.responses import Response

from thoughtline.core.accounts import audit
from thoughtline.core.log import sessions, steps
from thoughtline.db import Tx, reads
from thoughtline.models import Caller, Session, Step
from thoughtline.web.visit import Visit

EVENTS_PER_PAGE = 100


class Named(NamedTuple):
    """By id, what still exists and may be seen."""

    sessions: dict[str, Session]
    steps: dict[str, Step]


async def record(visit: Visit) -> Response:
    db, caller = visit.db, visit.caller
    events = await audit.latest(
        db, caller, before=visit.number("cursor"), limit=EVENTS_PER_PAGE + 1
    )
    shown = events[:EVENTS_PER_PAGE]
    named = await _named(db, caller, [event.about for event in shown])
    return await visit.page(
        "audit.html",
        events=shown,
        named=named,
        ordinals=await visit.ordinals(named.steps.values()),
        cursor=shown[-1].id if len(events) > len(shown) else None,
    )


@reads
def _named(tx: Tx, caller: Caller, subjects: list[audit.About]) -> Named:
    return Named(
        sessions.by_ids(tx, caller, (each for about in subjects for each in about.session_ids)),
        steps.briefly(tx, caller, (about.entry_id for about in subjects)),
    )
