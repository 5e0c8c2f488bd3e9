"""Storing and searching beside mcp-memory-service, which embeds with the same model.

Both start empty, and take the reports that `benchmarks/recall.py` describes. A rate of storing
counts the time until all that was stored is embedded.
"""

import asyncio
import contextlib
import re
import time

import uvloop

from benchmarks import asking, comparison, history, load, recall, systems, tables
from tests.harness import light

STEPS = 1_600

_HASH = re.compile(r"(?<=[Hh]ash: )[0-9a-f]{64}")


def run(sqlite, postgres, folder, peer_python):
    reports, queries = (asking.json_lines(folder / f"{n}.jsonl") for n in ("reports", "queries"))
    # The peer refuses a text that it has already.
    wanted = {earlier for query in queries for earlier in query["earlier"]}
    in_order = sorted(reports, key=lambda report: report["id"] in wanted)
    reports = list({_text(report): report for report in in_order}.values())
    tables.start(
        f"Beside a memory server, with {len(reports):,} reports and {systems.CLIENTS} clients",
        f"System | Reports stored/s | Searches/s | In the top three, of {len(queries)} "
        "| Steps stored/s | Recalls served",
    )
    ours = recall.store, recall.search, load.thoughts
    for starting, (store, search, steps) in (
        (systems.memory_peer(peer_python), (_store, _search, _steps)),
        (systems.thoughtline("Postgres", history.empty(postgres), workers=2), ours),
        (systems.thoughtline("SQLite", history.empty(sqlite)), ours),
    ):
        with starting as system:
            figures = uvloop.run(_on_reports(system, store, search, reports, queries))
            turn = comparison.take_turn(steps, system, light.LEGACY, postgres, calls=STEPS)
            rate = f"{comparison.settled_rate(turn):,.0f}"
            tables.row(system.name, *figures, rate, systems.share_served(system.recalls()))


async def _on_reports(system, store, search, reports, queries):
    async with contextlib.AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(light.Client(system.port, token, light.LEGACY))
            for token in system.tokens
        ]

        async def share_out(call, items):
            """The rate, and the results in the order of `items`."""
            left, results, began = enumerate(items), {}, time.perf_counter()

            async def keep_calling(client):
                for at, item in left:
                    results[at] = await call(client, item)

            await asyncio.gather(*map(keep_calling, clients))
            if system.server:
                await asking.settle(system.server)
            rate = len(items) / (time.perf_counter() - began)
            return f"{rate:,.0f}", [results[at] for at in range(len(items))]

        for client in clients:
            await search(client, "The first search loads the model.")
        storing, names = await share_out(store, reports)
        # A bare title was embedded when it was stored, and would come from Thoughtline's cache.
        unseen = [f"Known issue: {report['title']}" for report in reports]
        searching, _ = await share_out(search, unseen)
        _, found = await share_out(search, [query["query"] for query in queries])
    report_of = {name: report["id"] for name, report in zip(names, reports, strict=True)}
    hits = (
        any(report_of[name] in query["earlier"] for name in top)
        for query, top in zip(queries, found, strict=True)
    )
    return storing, searching, sum(hits)


def _text(report):
    return f"{report['title']}\n{report['text']}".strip()


async def _remember(client, text):
    # Without a conversation, the peer also refuses a text that is much like a recent one.
    return await client.call("memory_store", content=text, conversation_id="benchmark")


async def _store(client, report):
    return _HASH.search(await _remember(client, _text(report)))[0]


async def _search(client, query):
    return _HASH.findall(await client.call("memory_search", query=query))[: recall.TOP]


async def _steps(client, script, timings):
    for paragraph in script:
        await timings.of(_remember(client, paragraph))
        yield
