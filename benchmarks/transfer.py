"""How fast a large file is imported, and how little memory a backup and a restore take.

Run it as `python -m benchmarks.transfer`. It prints rows of a Markdown table.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.harness import databases, servers
from tests.transfer import files
from thoughtline.core import accounts
from thoughtline.db import engine
from thoughtline.formats import importing
from thoughtline.settings import Settings

QUIET_WRITES = 50
PAUSE_SECONDS = 0.02
STEPS_PER_SESSION = 500
WORDS_PER_STEP = 25
VOCABULARY = 30_000

_WORDS = ["".join(random.Random(n).choices("etaoinshrdlucm", k=7)) for n in range(VOCABULARY)]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))


def notes(name, count):
    """An archive whose words are spread as a language's are, with links and revisions."""
    chance = random.Random(name)
    steps = []
    for number in range(count):
        words = chance.choices(_WORDS, cum_weights=_WEIGHTS, k=WORDS_PER_STEP)
        links = {"parent": (name, number - 1)} if number % 4 else {}
        if number % 20 == 19:
            links["supersedes"] = (name, number - 7)
        steps.append(files.note((name, number), " ".join(words), position=number + 1, **links))
    return files.notes_archive(steps, name=name)


def waits_until(finished, member):
    """How long each of a member's writes takes, in milliseconds, until `finished(count)`."""
    session_id = member.call("create_session", title="Meanwhile")["session_id"]
    waits = []
    while not finished(len(waits)):
        sent = time.perf_counter()
        member.call("add_step", session_id=session_id, content=f"Note {len(waits)}")
        waits.append((time.perf_counter() - sent) * 1000)
        time.sleep(PAUSE_SECONDS)
    return waits


def measure_import(database, steps, folder):
    """The whole command against a server, while a teammate keeps writing thoughts."""
    path = folder / "large.json"
    path.write_text(json.dumps(notes("large", steps), indent=2))
    with servers.Server(database.create()) as server, ThreadPoolExecutor(1) as pool:
        team = server.team()
        ben, token = team.join("ben"), team.token("ana")
        before = waits_until(lambda count: count == QUIET_WRITES, ben)
        began = time.perf_counter()
        running = pool.submit(servers.cli, "import", path, "--json", url=server.url, token=token)
        meanwhile = waits_until(lambda _: running.done(), ben)
        seconds = time.perf_counter() - began
        assert json.loads(running.result().stdout)[0]["added_count"] == steps
    print(
        f"| Import {steps:,} steps, whole command | {database.kind} | {seconds:.1f} s | "
        f"a teammate's writes: median {statistics.median(before):.0f} ms before; meanwhile "
        f"median {statistics.median(meanwhile):.0f} ms, longest {max(meanwhile):.0f} ms |",
        flush=True,
    )


async def fill(url, steps):
    async with engine.connect(Settings(database_url=url, _env_file=None), patient=True) as db:
        caller = await accounts.create_workspace(db, "large", "ana")
        for start in range(0, steps, STEPS_PER_SESSION):
            archive = notes(f"session {start}", min(STEPS_PER_SESSION, steps - start))
            await importing.import_file(db, caller, json.dumps(archive))


def watch(command, path, url):
    """A command's result, its seconds, and the most memory that it held."""
    began, peak = time.perf_counter(), 0
    environment = servers.environment(database_url=url)
    arguments = [*servers.COMMAND, command, str(path), "--json"]
    with psutil.Popen(arguments, env=environment, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        return json.loads(process.stdout.read()), time.perf_counter() - began, peak


def measure_backup(sqlite, postgres, steps, folder):
    """From SQLite to Postgres and back, so that each database is read once and written once."""
    url = sqlite.create()
    asyncio.run(fill(url, steps))
    for source, target in ((sqlite, postgres), (postgres, sqlite)):
        path, restored = folder / f"{source.kind}.gz", target.create()
        for command, kind, on in (("backup", source.kind, url), ("restore", target.kind, restored)):
            result, seconds, peak = watch(command, path, on)
            assert result["rows"]["steps"] == steps
            print(
                f"| {command.capitalize()} {steps:,} steps | {kind} | {seconds:.1f} s | "
                f"peak memory {peak / 1e6:.0f} MB, file {path.stat().st_size / 1e6:.0f} MB |",
                flush=True,
            )
        url = restored


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000, help="the size of the backup")
    parser.add_argument("--import-steps", type=int, default=10_000, help="the size of the import")
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, databases.Postgres(durable=True) as postgres:
        folder = Path(name)
        sqlite = databases.SqliteFiles(folder)
        print("| What | Database | Time | Also |\n|---|---|---|---|")
        for database in (sqlite, postgres):
            measure_import(database, sizes.import_steps, folder)
        measure_backup(sqlite, postgres, sizes.steps, folder)


if __name__ == "__main__":
    main()
