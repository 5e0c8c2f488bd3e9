"""How often search and recall find the earlier report of a bug that was reported again.

The folder holds reports.jsonl, with `id`, `title` and `text`, and queries.jsonl, with `query` and
the ids of the `earlier` reports.
"""

import json

import uvloop

from benchmarks import tables
from tests.harness import raw, servers
from tests.harness.light import Client

TOP = 3


def run(databases, folder):
    reports, queries = (_lines(folder / name) for name in ("reports.jsonl", "queries.jsonl"))
    tables.start(
        f"Finding {len(queries)} known duplicates among {len(reports):,} reports",
        "Database | Search, in the top three | Recall speaks | and is right "
        "| Recall speaks with no known duplicate",
    )
    for database in databases:
        with servers.Server(database.create()) as server:
            tables.row(database.kind, *uvloop.run(_measure(server, reports, queries)))


def _lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


async def _measure(server, reports, queries):
    async with Client(server.port, server.first_token) as client:
        session_of = {report["id"]: await _store(client, report) for report in reports}
        found = spoke = right = 0
        for query in queries:
            wanted = {session_of[earlier] for earlier in query["earlier"]}
            found += not wanted.isdisjoint(await _search(client, query["query"]))
            related = await _recall(client, query["query"])
            spoke += bool(related)
            right += not wanted.isdisjoint(related)

        duplicated = {earlier for query in queries for earlier in query["earlier"]}
        others = [report for report in reports if report["id"] not in duplicated]
        noise = 0
        for report in others:
            # Each is asked about with all the others stored, and without itself.
            await _delete(client, session_of[report["id"]])
            noise += bool(await _recall(client, f"{report['title']}\n{report['text']}"))
            await _store(client, report)
    return found, spoke, right, f"{noise} of {len(others):,} ({noise / len(others):.0%})"


async def _store(client, report):
    session_id = (await client.call("create_session", title=report["title"]))["session_id"]
    if report["text"].strip():
        await client.call("add_step", session_id=session_id, content=report["text"])
    return session_id


async def _search(client, query):
    hits = (await client.call("search_thoughts", query=query))["thoughts"]
    return list(dict.fromkeys(hit["sessionId"] for hit in hits))[:TOP]


async def _recall(client, statement):
    reply = await client.call("sequentialthinking", **raw.thought(statement))
    await _delete(client, reply["sessionId"])
    return [related["sessionId"] for related in reply.get("related", [])]


async def _delete(client, session_id):
    version = (await client.call("read_session", session_id=session_id, limit=1))["version"]
    await client.call("delete_session", session_id=session_id, expected_version=version)
