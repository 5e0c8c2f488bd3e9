"""How long redacting, deleting and pruning take, and what they cost a teammate who is writing."""

import asyncio
import subprocess
import time

import uvloop

from benchmarks import corpus, history, load, systems, tables
from tests.harness import fakes, servers
from tests.harness.light import Client
from thoughtline.core.accounts import accounts, tokens
from thoughtline.models import Role

PLACES = 200
OLDEST_TENTH = "328d"
PAUSE_SECONDS = 0.02


def run(databases, *, stored, longest):
    tables.start(
        f"In a workspace of {stored:,} steps",
        "Work | Database | Takes | A teammate's thought meanwhile: median | slowest",
    )
    for database in databases:
        url = history.create(database, stored, long_session=longest)
        with systems.thoughtline("", url) as system:
            uvloop.run(_measure(system, database.kind, *system.server.run(_owner_and_session)))


async def _owner_and_session(db):
    operator = await accounts.operator(db, history.WORKSPACE, "operator")
    _, token = await tokens.create(db, operator, operator.member, Role.ADMIN, None)
    return token, (await history.longest_sessions(db, operator))[0]


async def _measure(system, kind, token, session):
    author, secret = corpus.Author("clearing"), fakes.password()

    def command(*arguments):
        return asyncio.to_thread(_command, system.server.database_url, secret, *arguments)

    async with Client(system.port, system.tokens[0]) as teammate, Client(system.port, token) as own:
        for _ in range(PLACES):
            said = f"{author.paragraph()} {secret}"
            await teammate.call("sequentialthinking", thought=said, thoughtNumber=1)
        its, long = {"session_id": session.id}, f"a session of {session.step_count:,} steps"
        works = {
            "Finding a text": command("redact", "--dry-run"),
            f"Redacting it from {PLACES} sessions": command("redact", "--yes"),
            f"Hiding {long}": own.call("update_session", **its, private=True),
            "Deleting it": own.call("delete_session", **its, expected_version=session.version + 1),
            "Pruning the oldest tenth": command(
                "prune", "--older-than", OLDEST_TENTH, "--force", "-y"
            ),
        }
        for name, work in works.items():
            tables.row(name, kind, *await _beside(work, teammate, author))


async def _beside(work, teammate, author):
    thoughts, began, running = load.Timings(), time.perf_counter(), asyncio.create_task(work)
    writing = load.thoughts(teammate, iter(author.paragraph, None), thoughts)
    while not running.done():
        await anext(writing)
        await asyncio.sleep(PAUSE_SECONDS)
    await running
    took = f"{time.perf_counter() - began:.1f} s"
    return took, tables.ms(thoughts.median), tables.ms(max(thoughts.milliseconds))


def _command(url, text, *arguments):
    variables = servers.environment(database_url=url)
    command = [*servers.COMMAND, *arguments, "--workspace", history.WORKSPACE]
    subprocess.run(command, input=text.encode(), env=variables, check=True, capture_output=True)
