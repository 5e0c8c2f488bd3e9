"""`POST /hooks/CLIENT`: a hook's input is the request, and its output is the response."""

import pydantic_core
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from thoughtline.clients import tool_events
from thoughtline.core import conversations
from thoughtline.hooks import answers, events
from thoughtline.tools.protocol import MessageContext
from thoughtline.transport import admission

# A hook gives up after two seconds, so an answer that takes this long may never reach the model.
DELIVERY_SECONDS = 1.5


async def serve(incoming: MessageContext, scope: Scope, receive: Receive, send: Send) -> None:
    request, context = Request(scope, receive), incoming.context
    client = events.Client.named(request.path_params["client"])
    event = events.parse(await admission.read_body(request))
    # A relay that found no repository says so with ".", and then the folder is no project either.
    if not (request.headers.get("thoughtline-repository") or "repository" in request.query_params):
        context = context.of(conversations.within(context.caller, None, event.folder))
    if event.hook_event_name in tool_events.BEFORE and event.our_arguments is not None:
        answer = answers.with_origin(context.caller, client, event)
    elif incoming.outage:
        raise incoming.outage
    else:
        deadline = request.state.began + DELIVERY_SECONDS
        answer = await answers.with_context(context, client, event, deadline)
    response = Response(pydantic_core.to_json(answer), media_type="application/json")
    await response(scope, receive, send)
