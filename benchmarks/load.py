"""The kinds of work, and what running them against a server shows."""

import asyncio
import contextlib
import itertools
import math
import secrets
import statistics
import time
from dataclasses import dataclass, field

from benchmarks import corpus
from tests.harness.light import Client

THOUGHTS_PER_CHAIN = 8
NOTES_PER_SESSION = 40
NOTE_KINDS = ("observation", "evidence", "assumption", "option", "risk", "decision", "next_action")


@dataclass
class Timings:
    milliseconds: list[float] = field(default_factory=list)
    seconds: float = 0.0
    """How long the clients ran."""

    async def of(self, call):
        began = time.perf_counter()
        result = await call
        self.milliseconds.append((time.perf_counter() - began) * 1000)
        return result

    @property
    def rate(self):
        return len(self.milliseconds) / self.seconds

    @property
    def median(self):
        return statistics.median(self.milliseconds)

    @property
    def p99(self):
        return statistics.quantiles(self.milliseconds, n=100)[-1]

    def __add__(self, other):
        return Timings(self.milliseconds + other.milliseconds, self.seconds + other.seconds)


async def thoughts(client, script, timings):
    """Chains with no `sessionId`, as a caller of the reference server sends them."""
    for number in itertools.cycle(range(1, THOUGHTS_PER_CHAIN + 1)):
        call = client.call(
            "sequentialthinking",
            thought=next(script),
            thoughtNumber=number,
            totalThoughts=THOUGHTS_PER_CHAIN,
            nextThoughtNeeded=number < THOUGHTS_PER_CHAIN,
        )
        assert (await timings.of(call))["thoughtNumber"] == number
        yield number < THOUGHTS_PER_CHAIN


async def notes(client, script, timings):
    """Creating each session takes its share of the time, and is not counted as a call."""
    while True:
        title = next(script).partition(". ")[0]
        session = await client.call("create_session", title=title, request_id=secrets.token_hex(8))
        for position in range(1, NOTES_PER_SESSION + 1):
            call = client.call(
                "add_step",
                session_id=session["session_id"],
                content=next(script),
                kind=NOTE_KINDS[position % len(NOTE_KINDS)],
                request_id=secrets.token_hex(8),
            )
            assert (await timings.of(call))["position"] == position
            yield NOTE_KINDS[position % len(NOTE_KINDS)] != "decision"


async def pings(client, script, timings):
    """What the SDK, HTTP and the check of a token cost by themselves."""
    while True:
        await timings.of(client.request("ping"))
        yield


def script_of(ahead):
    """Paragraphs, with a new subject for each chain. Some are written `ahead` of the clock."""

    def paragraphs():
        author = corpus.Author(secrets.token_hex())
        while True:
            author.change_subject()
            yield from (author.paragraph() for _ in range(THOUGHTS_PER_CHAIN))

    endless = paragraphs()
    return itertools.chain(list(itertools.islice(endless, ahead)), endless)


async def run(work, system, revision, clients, *, seconds=math.inf, calls=math.inf, at_start=None):
    """Each client sends its next call as soon as it has an answer.

    `at_start` is called once all have connected. A client stops only where it has concluded,
    because a session that is left midway gets its card only after a long quiet.
    """
    timings = Timings()
    scripts = [script_of(int(min(calls, 800 * seconds) / clients)) for _ in range(clients)]

    async def keep_calling(client, script):
        async with contextlib.aclosing(work(client, script, timings)) as calling:
            async for is_midway in calling:
                timings.seconds = time.perf_counter() - began
                is_over = timings.seconds >= seconds or len(timings.milliseconds) >= calls
                if is_over and not is_midway:
                    return

    async with contextlib.AsyncExitStack() as stack:
        connected = [
            await stack.enter_async_context(Client(system.port, token, revision))
            for token in system.tokens[:clients]
        ]
        if at_start:
            at_start()
        began = time.perf_counter()
        await asyncio.gather(*map(keep_calling, connected, scripts))
        system.note_memory()
    return timings
