"""Records this version's interface and stored data: `python -m tests.releases.record`.

Run it once for each release. What an earlier release recorded is never changed.
"""

import contextlib
import gzip
import json
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import thoughtline
from tests.harness import databases, servers
from tests.releases import interface
from tests.tools import calls
from thoughtline.core.derived import segments

FOLDER = Path(__file__).parent
WORKSPACE = "bakery"
RETRIED = {"content": "Order two thermostats.", "kind": "next_action", "request_id": "once"}
DECISION_RECORD = (
    "# Bake with gas\n\n## Context\n\nPower cuts spoil batches.\n\n## Decision\n\nWe use gas.\n"
)


def work(team, ana):
    """Leaves one of everything. Returns the calls that read it back."""
    ana.call("set_knowledge", key="oven", value="Gas", keywords=["kiln"])
    ana.call("set_knowledge", key="oven", value={"fuel": "電気", "serial": 2**70})
    session = calls.chain(ana, "The loaves burn in oven 2.", "Perhaps the timer drifts.")[
        "sessionId"
    ]
    calls.branch(ana, "timer")
    calls.think(ana, "The timer keeps time with a watch.")
    calls.merge(ana, "timer", outcome="abandoned", conclusion="The timer is right.")
    calls.think(ana, "The thermostat sticks.", 3, isRevision=True, revisesThought=2)
    calls.note(ana, session, "It reads 40 °C low.", "evidence", sources=[{"uri": "log/oven.txt"}])
    ana.call("add_step", session_id=session, **RETRIED)
    ana.call("generate_unreasonable_thought", problem="Burnt loaves", sessionId=session)
    handoff = ana.call("sequentialthinking_handoff", note="Ask the night shift.")["filename"]
    done = calls.create(ana, "Flour arrives damp", project="supplies")
    # Enough steps to fill a segment of the search index.
    for day in range(segments.QUEUE_DOCUMENTS):
        calls.note(ana, done, f"Sack {day} is damp.", "observation")
    calls.finalize(ana, done, outcome="The van's roof leaks.", risks=["Rain"])
    ana.call("export_session", session_id=done, file_path="flour.json")
    flat = "The rye dough stays flat overnight"
    wrong = calls.record(ana, flat, "The yeast is old.")["sessionId"]
    proof = {"checked": "It rose at 24 °C.", "ruledOut": ["The yeast"], "files": ["rota/night.md"]}
    right = calls.record(ana, flat, "The cellar is too cold.", replaces=wrong, **proof)["sessionId"]
    # With a token of its own, since calls that follow private work are kept private too.
    hidden = calls.create(team.join("ana"), "A pay rise for the night shift", private=True)
    (imported,) = ana.call("list_sessions", source="*")["sessions"]
    return [
        ("read_session", {"session_id": session, "view": "steps"}),
        ("read_session", {"session_id": done, "limit": 2}),
        *(
            ("read_session", {"session_id": each})
            for each in (wrong, right, hidden, imported["id"])
        ),
        ("list_sessions", {}),
        ("search_thoughts", {"query": "thermostat"}),
        ("search_thoughts", {"query": "roof"}),
        ("get_knowledge", {"key": "oven", "history": True}),
        ("add_step", {"session_id": session, **RETRIED}),
        ("sequentialthinking_resume", {"filename": handoff}),
    ]


def lasting(reply):
    """Without what a later release may word differently, or another server address."""
    return {key: value for key, value in reply.items() if key not in ("brief", "url", "cursor")}


def main():
    folder = FOLDER / thoughtline.__version__
    folder.mkdir()
    _write_json(folder / "interface.json", interface.current())
    with tempfile.TemporaryDirectory() as scratch:
        url = databases.SqliteFiles(Path(scratch)).create()
        with servers.Server(url) as server:
            team = server.team(WORKSPACE)
            ana = team.join("ana")
            (decision := Path(scratch, "0001-gas.md")).write_text(DECISION_RECORD)
            team.cli("import", decision, "--project", "ovens")
            reads = work(team, ana)
            team.run(lambda db: segments.catch_up(db, team.operator.workspace_id))
            replies = [[tool, given, lasting(ana.call(tool, **given))] for tool, given in reads]
            exporting = "export", "--all", "--output", folder / "archive.json"
            servers.cli(*exporting, url=server.url, token=ana.token)
            server.cli("backup", folder / "backup.gz")
        # This token opens only these files.
        _write_json(folder / "replies.json", {"token": ana.token, "replies": replies})
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as stored:
            stored.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        (folder / "sqlite.db.gz").write_bytes(gzip.compress(Path(scratch, "copy.db").read_bytes()))
    (folder / "postgres.sql.gz").write_bytes(gzip.compress(_in_postgres(folder / "backup.gz")))


def _in_postgres(backup):
    with databases.Postgres() as postgres:
        url = postgres.create()
        servers.cli("restore", backup, database_url=url)
        dump = [databases.postgres_binaries() / "pg_dump", "--inserts", "--no-owner", url]
        lines = subprocess.run(dump, check=True, capture_output=True).stdout.splitlines(True)
    # Those are psql's own commands, which the server does not know.
    return b"".join(line for line in lines if not line.startswith(b"\\"))


def _write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
