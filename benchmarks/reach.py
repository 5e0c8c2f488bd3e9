"""How often a solved problem reaches someone who asks about it again in other words.

Everything in `investigations/` is model-written. Each investigation has its `thoughts`, and two
later askings: `reworded` says the same in other words, and `asked_again` meets the same cause in
another place, and so shares only the symptom. `same_team.jsonl` has other work of the same kind.
"""

import itertools
from pathlib import Path

import uvloop

from benchmarks import asking, corpus, tables
from tests.harness import raw, servers
from tests.harness.light import Client

FOLDER = Path(__file__).with_name("investigations")
HALVES = ("development", "held_out")
OTHER_SESSIONS = 1_000


def run(database, halves=HALVES):
    tables.start(
        f"Asking again among {OTHER_SESSIONS:,} other sessions",
        "Ranking | Of the others, on like subjects | Half | Reworded | after a vague opening "
        "| Same symptom elsewhere | Unrelated, told of anything | in `related`",
    )
    for labels, server, cases in workspaces(database, halves):
        for half, figures in uvloop.run(measure(server, cases)).items():
            tables.row(*labels, half.replace("_", " "), *figures)


def workspaces(database, halves=HALVES, *, only_crowded=False):
    """For each ranking and crowd: its labels, a filled server, and the cases with their ids."""
    cases = {half: asking.json_lines(FOLDER / f"{half}.jsonl") for half in halves}
    same_team = [each["thoughts"] for each in asking.json_lines(FOLDER / "same_team.jsonl")]
    crowds = [same_team] if only_crowded else [[], same_team]
    for (name, model), alike in itertools.product(asking.MODELS.items(), crowds):
        others = alike + [_invented(n) for n in range(OTHER_SESSIONS - len(alike))]
        with servers.Server(database.create(), embedding_model=model) as server:
            uvloop.run(fill(server, others, cases))
            yield (name, len(alike)), server, cases


def _invented(seed):
    author = corpus.Author(seed)
    return [author.paragraph() for _ in range(3)]


async def fill(server, others, cases):
    async with Client(server.port, server.first_token) as client:
        for thoughts in others:
            await _store(client, thoughts)
        for case in itertools.chain(*cases.values()):
            if "thoughts" in case:
                case["id"] = await _store(client, case["thoughts"])
        await asking.settle(server)


async def measure(server, cases):
    async with Client(server.port, server.first_token) as client:
        return {half: await _ask_all(client, cases[half]) for half in cases}


async def _store(client, thoughts):
    same_session = {}
    for number, thought in enumerate(thoughts, 1):
        more = {"totalThoughts": len(thoughts), "nextThoughtNeeded": number < len(thoughts)}
        arguments = raw.thought(thought, number, **more, **same_session)
        same_session = {
            "sessionId": (await client.call("sequentialthinking", **arguments))["sessionId"]
        }
    return same_session["sessionId"]


async def _ask_all(client, cases):
    solved = [case for case in cases if "thoughts" in case]
    columns = []
    for fields in (["reworded"], ["vague_opening", "reworded"], ["asked_again"]):
        told = [await asking.ask(client, *(case[field] for field in fields)) for case in solved]
        columns.append([case["id"] in each.either for case, each in zip(solved, told, strict=True)])
    noise = [await asking.ask(client, case["unrelated"]) for case in cases if "unrelated" in case]
    columns += [[bool(each.either) for each in noise], [bool(each.sure) for each in noise]]
    return [f"{sum(column)} of {len(column)}" for column in columns]
