"""How often search and recall find the earlier report of a bug that was reported again.

The folder holds reports.jsonl, with `id`, `title` and `text`, and queries.jsonl, with `query` and
the ids of the `earlier` reports.
"""

import itertools

import uvloop

from benchmarks import asking, tables
from tests.harness import servers
from tests.harness.light import Client

TOP = 3


def run(databases, folder):
    reports, queries = (asking.json_lines(folder / f"{n}.jsonl") for n in ("reports", "queries"))
    tables.start(
        f"Finding {len(queries)} known duplicates among {len(reports):,} reports",
        "Ranking | Database | Search, in the top three | `recall`, any field "
        "| A thought is told it | in `related` "
        "| With no known duplicate, `related` speaks | Either field speaks",
    )
    for (name, model), database in itertools.product(asking.MODELS.items(), databases):
        with servers.Server(database.create(), embedding_model=model) as server:
            tables.row(name, database.kind, *uvloop.run(_measure(server, reports, queries)))


async def _measure(server, reports, queries):
    async with Client(server.port, server.first_token) as client:
        session_of = {report["id"]: await store(client, report) for report in reports}
        await asking.settle(server)
        found = listed = told = surely = 0
        for query in queries:
            wanted = {session_of[earlier] for earlier in query["earlier"]}
            found += not wanted.isdisjoint(await search(client, query["query"]))
            reply = str(await client.call("recall", query=query["query"]))
            listed += any(each in reply for each in wanted)
            sure, either = await asking.ask(client, query["query"])
            told += not wanted.isdisjoint(either)
            surely += not wanted.isdisjoint(sure)

        duplicated = {earlier for query in queries for earlier in query["earlier"]}
        noise = []
        for report in (report for report in reports if report["id"] not in duplicated):
            # Each is asked about with all the others stored, and without itself.
            await asking.delete(client, session_of[report["id"]])
            noise.append(await asking.ask(client, f"{report['title']}\n{report['text']}"))
            await store(client, report)
    shares = (sum(map(bool, column)) / len(noise) for column in zip(*noise, strict=True))
    return found, listed, told, surely, *(f"{share:.0%} of {len(noise):,}" for share in shares)


async def store(client, report):
    session_id = (await client.call("create_session", title=report["title"]))["session_id"]
    if report["text"].strip():
        await client.call("add_step", session_id=session_id, content=report["text"])
    return session_id


async def search(client, query):
    hits = (await client.call("search_thoughts", query=query))["thoughts"]
    return list(dict.fromkeys(hit["sessionId"] for hit in hits))[:TOP]
