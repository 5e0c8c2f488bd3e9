"""Measures Thoughtline, and prints the figures of docs/performance.md. It needs Linux."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    clearing,
    comparison,
    credentials,
    excerpts,
    filing,
    hook_command,
    many_sessions,
    memory_server,
    models,
    much_knowledge,
    pages,
    pressure,
    prompts,
    reach,
    recall,
    scale,
    sources,
    steady,
    streams,
    transfer,
)
from tests.harness import databases

ON_REPORTS = {"recall", "peer"}


def parts(sqlite, postgres, options):
    both, share = (sqlite, postgres), 10 if options.quick else 1
    sizes = [steps // share for steps in (10_000, 100_000, 1_000_000)]
    return {
        "comparison": lambda: comparison.run(sqlite, postgres, rounds=5, seconds=4 / share),
        "steady": lambda: steady.run(sqlite, postgres, seconds=60 // share),
        "peer": lambda: memory_server.run(sqlite, postgres, options.reports, options.peer_python),
        "recall": lambda: recall.run(both, options.reports),
        "reach": lambda: reach.run(sqlite),
        "models": lambda: models.run(sqlite, options.model, options.reports),
        "excerpts": excerpts.run,
        "filing": lambda: filing.run(sqlite, rounds=10 // share),
        "prompts": lambda: prompts.run(sqlite),
        "many": lambda: many_sessions.run(both, count=100_000 // share),
        "scale": lambda: scale.run(both, sizes=sizes, rounds=200 // share),
        "entries": lambda: much_knowledge.run(both, count=10_000 // share),
        "memory": lambda: scale.memory(both, calls=40_000 // share),
        "pages": lambda: pages.run(both, size=10_000 // share),
        "streams": lambda: streams.run(postgres, count=1_000 // share),
        "hook": lambda: hook_command.run(sqlite, rounds=100 // share),
        "import": lambda: transfer.imports(both, steps=10_000 // share),
        "commits": lambda: sources.imports(both, commits=5_000 // share),
        "history": lambda: sources.reach_beside(sqlite, options.clone),
        "backup": lambda: transfer.backups(sqlite, postgres, steps=sizes[1]),
        "masking": lambda: credentials.masking(options.reports),
        "redaction": lambda: clearing.run(both, stored=sizes[1], longest=20_000 // share),
        "pressure": lambda: pressure.run(both, stored=sizes[1], seconds=20 / share),
    }


def main():
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    names = list(parts(None, None, argparse.Namespace(quick=False)))
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="a tenth of each size and duration")
    parser.add_argument("--reports", type=Path, metavar="FOLDER", help="the data set for recall")
    parser.add_argument("--model", action="append", default=[], help="another one for models")
    parser.add_argument(
        "--peer-python",
        default=sys.executable,
        metavar="PROGRAM",
        help="a Python whose SQLite loads extensions, for the memory server",
    )
    parser.add_argument(
        "--clone", action="append", default=[], help="a repository to import for history"
    )
    options = parser.parse_args()
    chosen = options.parts or [name for name in names if name not in ON_REPORTS or options.reports]
    if unknown := set(chosen) - set(names):
        parser.error(f"there is no part {min(unknown)}. Choose from {', '.join(names)}.")
    if not options.reports and (needy := ON_REPORTS.intersection(chosen)):
        parser.error(f"{min(needy)} needs --reports. benchmarks/recall.py says what it holds.")

    with tempfile.TemporaryDirectory() as folder, databases.Postgres(durable=True) as postgres:
        runs = parts(databases.SqliteFiles(Path(folder)), postgres, options)
        for name in chosen:
            runs[name]()


if __name__ == "__main__":
    main()
