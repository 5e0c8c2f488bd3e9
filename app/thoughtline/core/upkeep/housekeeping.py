"""The background job that deletes what has grown old. Any number of processes may run it."""

import asyncio
import logging

from thoughtline.core.upkeep import expiry, pruning, traces
from thoughtline.core.writing import erasure
from thoughtline.db import Database
from thoughtline.errors import StorageError

log = logging.getLogger(__name__)

# The first round waits, so that it does not slow down a process's first calls.
FIRST_ROUND_SECONDS = 3
ROUND_SECONDS = 3_600

CHORES = (erasure.finish_interrupted, expiry.sweep, pruning.apply_rules, traces.remove_everywhere)


async def run_forever(db: Database) -> None:
    await asyncio.sleep(FIRST_ROUND_SECONDS)
    while True:
        for chore in CHORES:
            try:
                await chore(db)
            except StorageError as error:
                log.warning("housekeeping stopped until its next round: %s", error)
        await asyncio.sleep(ROUND_SECONDS)
