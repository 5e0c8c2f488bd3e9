"""How fast the pages are served from a large workspace."""

import asyncio
import dataclasses
import json
import statistics
import time

from benchmarks import corpus, tables
from tests.formats import files
from tests.harness import servers
from tests.web.visitors import Visitor
from thoughtline.core.accounts import accounts, tokens
from thoughtline.core.transfer import imports
from thoughtline.db import engine
from thoughtline.formats.readers import detection
from thoughtline.formats.readers.building import ReadContext
from thoughtline.models import Role
from thoughtline.settings import Settings

REQUESTS = 20
TEAMS = 20
STEPS_PER_BRANCH = 50
KINDS = ("observation", "evidence", "note", "decision", "next_action", "risk", "option")


def session(name, count):
    """An archive with every kind of note, some Markdown, revisions, and short side branches."""
    author, steps, lengths = corpus.Author(name), [], {}
    for number in range(count):
        turn = number % STEPS_PER_BRANCH
        branch = f"idea-{number // STEPS_PER_BRANCH}" if 10 <= turn < 15 else "main"
        links = {10: {"branch_from": (name, number - 1)}, 30: {"supersedes": (name, number - 7)}}
        content = author.paragraph()
        if number % 5 == 4:
            content += "\n\n- `{}` is **{}**\n- {}".format(*author.words(3))
        lengths[branch] = lengths.get(branch, 0) + 1
        place = KINDS[number % len(KINDS)], branch, lengths[branch]
        steps.append(files.note((name, number), content, *place, **links.get(turn, {})))
    return files.notes_archive(steps, name=name) | {"title": author.sentence()}


async def fill(url, sessions, steps):
    """Returns a writer's token. Each of the teams has an author and a project of its own."""

    async def add(caller, archives):
        read = (
            detection.read(json.dumps(each), ReadContext(caller.member, "")) for each in archives
        )
        await imports.add(db, caller, [contents.sessions[0] for contents in read])

    async with engine.connect(Settings(database_url=url, _env_file=None), long_running=True) as db:
        operator = await accounts.create_workspace(db, "large", "operator")
        await add(operator, [session("long", steps)])
        for team in range(TEAMS):
            caller = dataclasses.replace(operator, member=f"dev-{team}", project=f"repo-{team}")
            await add(caller, [session(n, 5) for n in range(team + 1, sessions, TEAMS)])
        return (await tokens.create(db, operator, "ana", Role.WRITER))[1]


def measure(database, sessions, steps):
    """From sending the request to having the whole page, with the sign-in cookie."""
    url, long = database.create(), f"/sessions/{files.uid('long')}"
    token = asyncio.run(fill(url, sessions, steps))
    pages = {
        f"The list, at {sessions:,} sessions": "/",
        "The list, of one project": "/?project=repo-7",
        "The list, of an author with no steps": "/?author=ana",
        "Search": "/?q=connection+pool+timeout",
        "Decisions and dead ends": "/decisions",
        "Next actions": "/actions",
        "The digest, of every session": "/digest?since=2000-01-01",
        f"The first screen of {steps:,} steps": long,
        "Its last screen": f"{long}?from=latest",
    }
    with servers.Server(url) as server, Visitor(server) as browser:
        browser.sign_in(token)
        for name, path in pages.items():
            times = []
            for _ in range(REQUESTS + 1):
                began = time.perf_counter()
                page = browser.get(path).raise_for_status()
                times.append((time.perf_counter() - began) * 1000)
            first, *later = times
            figures = statistics.median(later), statistics.quantiles(later, n=20)[-1], first
            size = f"{len(page.content) / 1000:.0f} kB"
            tables.row(name, database.kind, *map(tables.ms, figures), size)


def run(databases, *, size):
    tables.start("Pages", "Page | Database | Median | 95th percentile | First request | Size")
    for database in databases:
        measure(database, size, size)
