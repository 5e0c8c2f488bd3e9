"""A large team's ordinary load: thoughts that arrive at random, and do not wait for each other."""

import asyncio
import contextlib
import itertools
import random
import time

import uvloop

from benchmarks import asking, comparison, history, load, systems, tables
from tests.harness import light

ASSISTANTS = 500
PER_SECOND = 50


def run(sqlite, postgres, *, seconds):
    tables.start(
        f"{PER_SECOND} thoughts a second from {ASSISTANTS} assistants, with meaning",
        "Database | Thoughts | Recalls served | Median | p99 "
        "| The server's share of a core | All embedded, after the last thought",
    )
    for database, name, workers in ((postgres, "Postgres", 2), (sqlite, "SQLite", 1)):
        url = history.create(database, comparison.STORED_STEPS)
        with systems.thoughtline(name, url, workers=workers, clients=ASSISTANTS) as system:
            tables.row(name, *uvloop.run(_measure(system, seconds)))


async def _measure(system, seconds):
    chance, timings = random.Random("steady"), load.Timings()
    async with contextlib.AsyncExitStack() as stack:
        assistants = []
        for token in system.tokens:
            client = stack.push_async_exit(light.Client(system.port, token))
            assistants.append(load.thoughts(client, load.script_of(ahead=0), timings))
            # Each starts somewhere in its chain, or all would open one at the same time.
            # It then hangs up, before the server can close the idle connection under a call.
            async with client:
                for _ in range(chance.randrange(load.THOUGHTS_PER_CHAIN)):
                    await anext(assistants[-1])
        await asking.settle(system.server)
        timings.milliseconds.clear()

        recalls, spent = system.recalls(), system.processor_seconds()
        due = began = time.perf_counter()
        async with asyncio.TaskGroup() as calls:
            for assistant in itertools.islice(itertools.cycle(assistants), PER_SECOND * seconds):
                due += chance.expovariate(PER_SECOND)
                await asyncio.sleep(due - time.perf_counter())
                calls.create_task(anext(assistant))
        ended, spent = time.perf_counter(), system.processor_seconds() - spent
        await asking.settle(system.server)
    return (
        f"{len(timings.milliseconds):,}",
        systems.share_served(system.recalls() - recalls),
        tables.ms(timings.median),
        tables.ms(timings.p99),
        f"{spent / (ended - began):.0%}",
        f"{time.perf_counter() - ended:.1f} s",
    )
