"""The request, at the end of a turn, to record what the conversation has found."""

import time

from thoughtline.clients import wrappers
from thoughtline.core.log import reminders
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context


async def request(context: Context, deadline: float) -> str:
    """It holds no stored text, since some clients give it to the model as the user's own words."""
    if catalog.BY_NAME["record_finding"] not in catalog.offered(context):
        return ""
    due = await reminders.due(context.db, context.caller)
    if not due or time.perf_counter() >= deadline:
        return ""
    if not (asked := await reminders.claim(context.db, context.caller, due)):
        return ""
    return (
        f"{wrappers.REMINDER} {' or '.join(asked)}. If you learned something there that a teammate "
        "could use, call record_finding with that sessionId now, or once the outcome is known. "
        "If not, just stop. Do not repeat your answer. This is asked only once."
    )
