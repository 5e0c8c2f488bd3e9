"""What each kind of call costs as a workspace grows, and a worker's memory over many calls."""

import contextlib
import itertools
import secrets
from collections import defaultdict

import uvloop

from benchmarks import corpus, history, load, systems, tables
from tests.harness import raw
from tests.harness.light import Client
from thoughtline.core.accounts import accounts

LONG_SESSION = 10_000
WARM_UP_ROUNDS = 5


def run(databases, *, sizes, rounds):
    for database in databases:
        urls = [history.shared(databases, size)[database] for size in sizes]
        long_url = history.create(database, 2 * LONG_SESSION, long_session=LONG_SESSION)
        with contextlib.ExitStack() as stack:
            started = [stack.enter_context(systems.thoughtline("", u)) for u in [*urls, long_url]]
            *by_size, long = uvloop.run(_take_turns(started, [*urls, long_url], rounds))
        columns = " | ".join(f"{size:,} steps" for size in sizes)
        tables.start(
            f"One call as the workspace grows, on {database.kind}",
            f"Median of | {columns} | Last to first | In a session of {LONG_SESSION:,}",
        )
        for name, in_long in long.items():
            medians = [timings[name].median for timings in by_size]
            growth = f"{medians[-1] / medians[0]:.2f}"
            within = tables.ms(in_long.median) if name in _IN_A_SESSION else ""
            tables.row(name, *map(tables.ms, medians), growth, within)


async def _take_turns(started, urls, rounds):
    async with contextlib.AsyncExitStack() as stack:
        probes = []
        for system, url in zip(started, urls, strict=True):
            client = await stack.enter_async_context(Client(system.port, system.tokens[0]))
            db = await stack.enter_async_context(history.connect(url))
            probes.append(await _Probe.of(client, db))
        for done in range(WARM_UP_ROUNDS + rounds):
            for probe in probes:
                if done == WARM_UP_ROUNDS:
                    probe.timings.clear()
                await probe.call_each()
        return [probe.timings for probe in probes]


_IN_A_SESSION = ("A note", "A resume", "A page of steps")


class _Probe:
    """Makes the same calls on each database."""

    @classmethod
    async def of(cls, client, db):
        probe = cls()
        probe.client = client
        probe.author, probe.timings = corpus.Author("probe"), defaultdict(load.Timings)
        caller = await accounts.operator(db, history.WORKSPACE, "operator")
        probe.sessions = await history.longest_sessions(db, caller)
        return probe

    async def call_each(self):
        author = self.author
        author.change_subject()
        # These two run recall, which is timed by itself below.
        await self.client.call("create_session", title=author.sentence())
        await self.client.call("sequentialthinking", **raw.thought(author.paragraph()))
        for number in range(2, 5):
            arguments = raw.thought(author.paragraph(), number, nextThoughtNeeded=number < 4)
            await self._call("A thought", "sequentialthinking", **arguments)
        stored = author.chance.choice(self.sessions)
        note = {"content": author.paragraph(), "request_id": secrets.token_hex(8)}
        await self._call("A note", "add_step", session_id=stored.id, **note)
        await self._call("A resume", "sequentialthinking_resume", sessionId=stored.id)
        page = {"view": "steps", "after_version": stored.version // 2}
        await self._call("A page of steps", "read_session", session_id=stored.id, **page)
        await self._call("A page of sessions", "list_sessions")
        words = " ".join(author.words(3))
        await self._call("A search for three words", "search_thoughts", query=words)
        await self._call("A search for a paragraph", "search_thoughts", query=author.paragraph())
        await self._call("A recall", "recall", query=author.paragraph())

    async def _call(self, name, tool, /, **arguments):
        return await self.timings[name].of(self.client.call(tool, **arguments))


def memory(databases, *, calls):
    tables.start("One worker's resident memory", f"Database | Idle | Most in {calls:,} calls")
    for database in databases:
        with systems.thoughtline("", history.create(database, 10_000)) as system:
            idle = system.process.memory_info().rss
            for work, revision in itertools.product((load.thoughts, load.notes), system.revisions):
                uvloop.run(load.run(work, system, revision, systems.CLIENTS, calls=calls / 4))
            most = systems.peak_bytes(system.process.pid)
        tables.row(database.kind, f"{idle / 1e6:.0f} MB", f"{most / 1e6:.0f} MB")
