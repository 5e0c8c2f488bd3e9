"""MCP on stdin and stdout, straight to the local database: no server and no token."""

import contextlib
import dataclasses
import functools
import logging
import secrets

import anyio
from mcp.server import runner

from thoughtline import pipes
from thoughtline.core.accounts import accounts
from thoughtline.core.accounts.streams import Streams
from thoughtline.core.derived import job
from thoughtline.core.derived.service import Meaning
from thoughtline.core.upkeep import housekeeping
from thoughtline.db import database, engine
from thoughtline.settings import Settings
from thoughtline.tools import protocol
from thoughtline.tools.calling.registry import Context
from thoughtline.tools.resources.subscriptions import Subscriptions
from thoughtline.transport import observation
from thoughtline.transport.channel import Channel
from thoughtline.transport.options import Options

log = logging.getLogger(__name__)

FINISH_SECONDS = 60


async def serve(settings: Settings, options: Options) -> None:
    """Runs until stdin ends and every pending call is answered."""
    async with engine.connect(settings) as db:
        local = await accounts.local_caller(db, settings.workspace, settings.member)
        log.info("serving the workspace %s of %s", local.workspace, db.name)
        caller = dataclasses.replace(
            local,
            project=options.project,
            connection=secrets.token_hex(12),
            private=options.private,
        )
        meaning = Meaning(settings.embedding_model)
        context = Context(
            db, caller, options.toolsets, options.max_thoughts, settings.public_url, meaning
        )
        jobs = database.in_background(job.run_forever(db, meaning), housekeeping.run_forever(db))
        async with db.following_changes(), jobs:
            with contextlib.closing(Channel()) as channel:
                await _serve(channel, context)


async def _serve(channel: Channel, context: Context) -> None:
    streams = Streams(token_cache=None, most_per_token=0)
    server = protocol.create(Subscriptions(context.db.feed, streams), observation.tool_call)
    answer = functools.partial(runner.serve_dual_era_loop, lifespan_state=None)

    async def write_replies() -> None:
        async for reply in channel.replies():
            pipes.write(reply)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(answer, server, channel.incoming, channel.outgoing)
        tasks.start_soon(write_replies)
        async for message in pipes.messages():
            channel.submit(message, protocol.MessageContext(context, observation.new_request_id()))
        await channel.unanswered.drain(FINISH_SECONDS)
        tasks.cancel_scope.cancel()
