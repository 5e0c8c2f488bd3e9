"""What importing a large file costs, and backing up, restoring and reindexing a large database."""

import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks import corpus, history, load, systems, tables
from tests.formats import files
from tests.harness import raw, servers

QUIET_WRITES = 50
PAUSE_SECONDS = 0.02


def archive(name, count):
    """As mcp-sequential-thinking 0.7.0 writes one, with links and revisions."""
    author, steps = corpus.Author(name), []
    for number in range(count):
        links = {"parent": (name, number - 1)} if number % 4 else {}
        if number % 20 == 19:
            links["supersedes"] = (name, number - 7)
        steps.append(files.note((name, number), author.paragraph(), position=number + 1, **links))
    return json.dumps(files.notes_archive(steps, name=name), indent=2)


def imports(databases, *, steps):
    tables.start(
        f"Importing {steps:,} steps into a running server",
        "Database | `import_session` | `thoughtline import`, with its start "
        "| A teammate's median write: before | meanwhile | longest",
    )
    for database in databases:
        with tempfile.TemporaryDirectory() as folder, servers.Server(database.create()) as server:
            path = Path(folder, "large.json")
            path.write_text(archive("large", steps))
            tables.row(database.kind, _call(server, steps), *_import(server, path, steps))


def _call(server, steps):
    arguments = {"content": archive("inline", steps)}
    body = json.dumps(raw.message("tools/call", name="import_session", arguments=arguments))
    began = time.perf_counter()
    result = raw.post(server, server.first_token, body.encode()).json()["result"]
    assert result["structuredContent"]["added_count"] == steps
    return f"{time.perf_counter() - began:.1f} s"


def _import(server, path, steps):
    team = server.team()
    importer, teammate = team.token("ana"), team.token("ben")
    before = time_writes(server, teammate, lambda count: count == QUIET_WRITES)
    with ThreadPoolExecutor(1) as pool:
        began = time.perf_counter()
        running = pool.submit(servers.cli, "import", path, "--json", url=server.url, token=importer)
        meanwhile = time_writes(server, teammate, lambda _: running.done())
        seconds = time.perf_counter() - began
    assert json.loads(running.result().stdout)[0]["added_count"] == steps
    waits = statistics.median(before), statistics.median(meanwhile), max(meanwhile)
    return f"{seconds:.1f} s", *map(tables.ms, waits)


def time_writes(server, token, finished):
    """How long each thought takes, in milliseconds, until `finished(count)`."""
    author, waits = corpus.Author("teammate"), []
    while not finished(len(waits)):
        thought = raw.think(author.paragraph(), len(waits) % load.THOUGHTS_PER_CHAIN + 1)
        sent = time.perf_counter()
        assert not raw.post(server, token, thought).json()["result"]["isError"]
        waits.append((time.perf_counter() - sent) * 1000)
        time.sleep(PAUSE_SECONDS)
    return waits


def backups(sqlite, postgres, *, steps):
    """The data goes from SQLite to Postgres and back, and is then reindexed beside a server."""
    tables.start(
        f"Backup and restore of {steps:,} steps",
        "Command | Database | Time | Its processor time | Postgres's | Peak memory",
    )
    first, there, back = history.shared([sqlite], steps)[sqlite], postgres.create(), sqlite.create()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "backup.gz")
        for database, url, command in [
            (sqlite, first, "backup"),
            (postgres, there, "restore"),
            (postgres, there, "backup"),
            (sqlite, back, "restore"),
        ]:
            before = postgres.processor_seconds()
            printed, *seconds, peak = watch(command, path, "--json", database_url=url)
            assert json.loads(printed)["rows"]["steps"] >= steps
            times = [*seconds, postgres.processor_seconds() - before]
            cells = *(f"{each:.0f} s" for each in times), f"{peak / 1e6:.0f} MB"
            tables.row(f"`{command}`", database.kind, *cells)
            if command == "restore":
                path.unlink()
    _reindex(back, steps)


def _reindex(url, steps):
    tables.start(
        f"Reindexing {steps:,} steps on SQLite, with no model",
        "Time | Its processor time | Peak memory | A thought meanwhile: median | slowest",
    )
    with servers.Server(url) as server, ThreadPoolExecutor(1) as pool:
        (teammate,) = server.run(lambda db: history.new_tokens(db, 1))
        running = pool.submit(watch, "reindex", database_url=url)
        waits = time_writes(server, teammate, lambda _: running.done())
    _, *seconds, peak = running.result()
    waited = map(tables.ms, (statistics.median(waits), max(waits)))
    tables.row(*(f"{each:.0f} s" for each in seconds), f"{peak / 1e6:.0f} MB", *waited)


def watch(*arguments, **settings):
    """What a command prints, its seconds, its processor seconds, and the most memory it held."""
    began, used, peak = time.perf_counter(), 0, 0
    options = {"env": servers.environment(**settings), "stdout": subprocess.PIPE}
    with psutil.Popen([*servers.COMMAND, *map(str, arguments)], **options) as process:
        while process.poll() is None:
            # A process that has just ended has no figures.
            with contextlib.suppress(OSError, TypeError, psutil.NoSuchProcess):
                used, peak = sum(process.cpu_times()[:2]), systems.peak_bytes(process.pid)
            time.sleep(0.05)
        assert process.returncode == 0
        return process.stdout.read(), time.perf_counter() - began, used, peak
