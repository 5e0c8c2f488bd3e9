"""What importing a long git history costs, and what it does to the recall of a team's own work."""

import json
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import uvloop

from benchmarks import asking, corpus, reach, tables, transfer
from tests.harness import servers


def _make_history(folder, count):
    """Every commit explains itself, so every one is imported."""
    author, stream = corpus.Author("commits"), []
    for number in range(count):
        message = f"{author.paragraph()[:60]}\n\n{author.paragraph()} {author.paragraph()}".encode()
        stream.append(
            b"commit refs/heads/main\ncommitter Ana <ana@example.com> %d +0000\ndata %d\n%s\n"
            b"M 644 inline src/%d.py\ndata %d\n%d\n"
            % (
                1_600_000_000 + number,
                len(message),
                message,
                number % 300,
                len(str(number)),
                number,
            )
        )
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=folder, input=b"".join(stream), check=True
    )


def imports(databases, *, commits):
    tables.start(
        "Importing a git history into a running server, with no model",
        "Database | Commits | Time | Processor: command | server | Peak memory of the command "
        "| A second run | A teammate's write meanwhile: median | longest",
    )
    for count in (commits // 5, commits):
        with tempfile.TemporaryDirectory() as folder:
            _make_history(folder, count)
            for database in databases:
                with servers.Server(database.create()) as server:
                    tables.row(database.kind, f"{count:,}", *_import(server, folder, count))


def _import(server, folder, count):
    team, process = server.team(), psutil.Process(server.process.pid)
    access, arguments = {"url": server.url, "token": team.token("ana")}, ("import", "--git", folder)
    teammate, before = team.token("ben"), sum(process.cpu_times()[:2])
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(transfer.watch, *arguments, "--json", **access)
        waits = transfer.time_writes(server, teammate, lambda _: running.done())
    printed, seconds, used, peak = running.result()
    assert json.loads(printed)[0]["new_count"] == count
    times = seconds, used, sum(process.cpu_times()[:2]) - before
    again = f"{transfer.watch(*arguments, **access)[1]:.1f} s"
    waited = map(tables.ms, (statistics.median(waits), max(waits)))
    return *(f"{each:.1f} s" for each in times), f"{peak / 1e6:.0f} MB", again, *waited


def reach_beside(database, clones):
    """The `reach` benchmark's held-out half, before and after real histories are imported."""
    if not clones:
        return
    tables.start(
        "Asking again beside imported history",
        "Ranking | Commits | Reworded | after a vague opening | Same symptom elsewhere "
        "| Unrelated, told of anything | in `related`",
    )
    for (name, _), server, cases in reach.workspaces(database, ["held_out"], only_crowded=True):
        tables.row(name, 0, *uvloop.run(reach.measure(server, cases))["held_out"])
        options = [part for clone in clones for part in ("--git", clone)]
        access = {"url": server.url, "token": server.first_token}
        printed, *_ = transfer.watch("import", *options, "--json", **access)
        uvloop.run(asking.settle(server))
        count = sum(result["new_count"] for result in json.loads(printed))
        tables.row(name, f"{count:,}", *uvloop.run(reach.measure(server, cases))["held_out"])
