"""The default embedding model beside others: what each finds, and what it costs.

`languages.jsonl` is model-written. A solved problem has its `thoughts`, and is asked about again
`across` languages: in English, or in another if it was in English. Those in other languages are
also `reworded` in their own.
"""

import secrets
import statistics
import time
from pathlib import Path

import psutil
import uvloop

from benchmarks import asking, reach, recall, systems, tables
from tests.harness import servers
from tests.harness.light import Client
from tests.hooks.events import Chat
from thoughtline.core.derived import model
from thoughtline.settings import Settings

DEFAULT = Settings.model_fields["embedding_model"].default


def run(database, others, reports):
    names = [DEFAULT, *others]
    columns = [_measure(database, name, reports) for name in names]
    tables.start("Embedding models", " | ".join(["Measure", *(Path(n).name for n in names)]))
    for label in columns[0]:
        tables.row(label, *(column[label] for column in columns))


def _measure(database, name, reports):
    english, foreign, same_team = (
        [case for path in paths for case in asking.json_lines(path)]
        for paths in (
            [reach.FOLDER / f"{half}.jsonl" for half in reach.HALVES],
            [Path(__file__).with_name("languages.jsonl")],
            [reach.FOLDER / "same_team.jsonl"],
        )
    )
    files = model.find(name, download=True)
    with servers.Server(database.create(), embedding_model=name) as server:
        cases = {"all": english + foreign}
        uvloop.run(reach.fill(server, [each["thoughts"] for each in same_team], cases))
        found = uvloop.run(_ask(server, english, foreign))
        memory = {
            "A worker's memory": psutil.Process(server.process.pid).memory_info().rss,
            "At its peak": systems.peak_bytes(server.process.pid),
            "The model's files": sum(file.stat().st_size for file in files),
        }
    if reports:
        with servers.Server(database.create(), embedding_model=name) as server:
            found |= uvloop.run(_find_duplicates(server, reports))
    sizes = {label: f"{size / 1e6:,.0f} MB" for label, size in memory.items()}
    return found | _processor_time(files, english) | sizes


async def _ask(server, english, foreign):
    found = {}
    async with Client(server.port, server.first_token) as client:

        async def answers(said):
            chat = Chat(server, server.first_token, session_id=secrets.token_hex(8))
            return str(await client.call("recall", query=said)), chat.prompt(said)

        for label, cases, field in [
            ("English, reworded", english, "reworded"),
            ("English, same symptom", english, "asked_again"),
            ("English, unrelated", english, "unrelated"),
            ("Other languages, reworded", foreign, "reworded"),
            ("Across languages", foreign, "across"),
            ("Other languages, unrelated", foreign, "unrelated"),
        ]:
            asked = [case for case in cases if field in case]
            thought = tool = hook = 0
            for case in asked:
                told = (await asking.ask(client, case[field])).either
                listed, prompted = await answers(case[field])
                thought += case["id"] in told if "id" in case else bool(told)
                tool += case.get("id", "sessionId") in listed
                hook += case.get("id", "sessionId") in prompted
            found[f"{label}, of {len(asked)}: `recall`, thought, hook"] = (
                f"{tool}, {thought}, {hook}"
            )
    return found


async def _find_duplicates(server, folder):
    reports, queries = (asking.json_lines(folder / f"{n}.jsonl") for n in ("reports", "queries"))
    async with Client(server.port, server.first_token) as client:
        session_of = {report["id"]: await recall.store(client, report) for report in reports}
        await asking.settle(server)
        listed = told = searched = 0
        for query in queries:
            wanted, said = {session_of[each] for each in query["earlier"]}, query["query"]
            reply = str(await client.call("recall", query=said))
            listed += any(each in reply for each in wanted)
            searched += not wanted.isdisjoint(await recall.search(client, said))
            told += not wanted.isdisjoint((await asking.ask(client, said)).either)
    label = f"Duplicate bug reports, of {len(queries)}: `recall`, thought, search's top three"
    return {label: f"{listed}, {told}, {searched}"}


def _processor_time(files, cases):
    def milliseconds(work, *arguments):
        began = time.process_time()
        work(*arguments)
        return (time.process_time() - began) * 1000

    loaded = model.Model(files)
    questions = [case["reworded"] for case in cases if "reworded" in case]
    return {
        "CPU for a question": tables.ms(
            statistics.median(milliseconds(loaded.embed_query, each) for each in questions)
        ),
        "CPU to load": tables.ms(milliseconds(model.Model, files)),
    }
