"""Runs the `thoughtline` server and commands as real processes."""

import contextlib
import functools
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import mcp
import psutil
import sqlalchemy as sa
from anyio import from_thread

from tests.harness import databases, forking, teams, waiting
from thoughtline.db import reads, tables, writes

COMMAND = [sys.executable, "-m", "thoughtline"]
_COMMAND_SECONDS = 120
# These need real pipes, or may start processes of their own.
_NEVER_FORKED = {"bridge", "serve", "stdio"}


def environment(**settings):
    """This process's environment, with `settings` as its only `THOUGHTLINE_*` variables.

    No embedding model is loaded unless `settings` name one, or give None for the default.
    """
    settings = {"embedding_model": "none", **settings}
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("THOUGHTLINE_")}
    given = {f"THOUGHTLINE_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    return inherited | given


def cli(*arguments, check=True, input="", cwd=None, forked=True, **settings):
    """Run a command to its end. Other keywords are settings: `database_url=...`, `url=...`.

    `forked=False` starts a new interpreter, for a test of something that Python reads at its start.
    """
    arguments = list(map(str, arguments))
    run = _run_forked if forked and _NEVER_FORKED.isdisjoint(arguments[:1]) else _run_program
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(**{"data_dir": folder, **settings})
        done = run(arguments, input, env=variables, cwd=cwd or folder)
    assert not check or done.returncode == 0, done.stderr
    return done


def _run_program(arguments, input, **options):
    streams = {"input": input, "capture_output": True, "encoding": "utf-8"}
    return subprocess.run([*COMMAND, *arguments], timeout=_COMMAND_SECONDS, **streams, **options)


def _run_forked(arguments, input, **options):
    with tempfile.TemporaryDirectory() as folder:
        streams = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr")}
        streams["stdin"].write_bytes(input.encode())
        process = forking.Process(arguments, **streams, **options)
        try:
            status = process.wait(_COMMAND_SECONDS)
        finally:
            process.kill()
        printed = [streams[name].read_text("utf-8") for name in ("stdout", "stderr")]
    return subprocess.CompletedProcess(arguments, status, *printed)


def on_stdio(*arguments, **settings):
    """Describe a command that speaks MCP on stdio, for `team.attach` to start."""
    program, *leading = COMMAND
    variables = environment(**settings)
    return mcp.StdioServerParameters(command=program, args=[*leading, *arguments], env=variables)


@reads
def _unembedded(tx, workspace_id):
    made, sessions = tables.cards, tables.sessions
    behind = made.c.version.is_distinct_from(sessions.c.version)
    if workspace_id:
        behind &= sessions.c.workspace_id == workspace_id
    return tx.value(sa.select(sa.func.count()).select_from(sessions.outerjoin(made)).where(behind))


class Server:
    """`thoughtline serve` on a database. Use it in a `with`. Other keywords are settings.

    `forked` makes the start quicker, unless there is a `command` or more than one worker.
    """

    def __init__(self, database_url, *, command=COMMAND, forked=False, **settings):
        self.database_url = database_url
        self.port = settings.pop("port", None) or waiting.free_port()
        self.base_url = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.base_url}/mcp"
        self.settings = {"rate_limit": 0, **settings}
        self.process = None
        self._command = command
        self._forked = forked and command is COMMAND and settings.get("workers", 1) == 1
        self._stack = contextlib.ExitStack()
        self._folder = Path(tempfile.mkdtemp(prefix="thoughtline-server-"))
        self._stack.callback(shutil.rmtree, self._folder, ignore_errors=True)
        self._stack.callback(self.kill)

    def __enter__(self):
        try:
            return self if self.process else self.start()
        except BaseException:
            self._stack.close()
            raise

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *, wait=True):
        """Start the server. A restart keeps the port."""
        arguments = ["serve", "--port", str(self.port)]
        variables = environment(database_url=self.database_url, **self.settings)
        options = {"env": variables, "cwd": self._folder}
        out, log = self._folder / "out", self._folder / "log"
        with out.open("wb") as stdout, log.open("ab") as stderr:
            if self._forked:
                streams = {"stdin": os.devnull, "stdout": out, "stderr": log}
                self.process = forking.Process(arguments, **streams, **options)
            else:
                streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
                self.process = subprocess.Popen([*self._command, *arguments], **streams, **options)
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self):
        def has_printed_its_url():
            assert self.process.poll() is None, self.log
            return "/mcp" in self.output

        waiting.until(has_printed_its_url, "the server to start", seconds=90)
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(waiting.DEADLINE_SECONDS)

    def kill(self):
        """Send SIGKILL to the server and its workers."""
        if self.process and self.process.poll() is None:
            workers = self.workers()
            self.process.kill()
            for worker in workers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    worker.kill()
            self.process.wait()

    def workers(self):
        """The supervisor's children, but for Python's resource tracker. One worker has none."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if "--multiprocessing-fork" in child.cmdline():
                    found.append(child)
        return found

    @property
    def output(self):
        return (self._folder / "out").read_text()

    @property
    def log(self):
        return (self._folder / "log").read_text()

    @property
    def events(self):
        return [json.loads(line) for line in self.log.split("\n")[:-1]]

    @property
    def first_token(self):
        """The admin token that the latest start printed, or None. Only a first start prints one."""
        found = re.search(r"tl_\w+", self.output)
        return found and found[0]

    @functools.cached_property
    def http(self):
        """A plain HTTP client for paths on this server."""
        client = httpx2.Client(base_url=self.base_url, **teams.HTTP_OPTIONS)
        return self._stack.enter_context(client)

    @functools.cached_property
    def portal(self):
        """A background event loop, on which the clients and `run` execute."""
        return self._stack.enter_context(from_thread.start_blocking_portal())

    def connect(self):
        """Open the server's database, in an `async with`."""
        return databases.connect(self.database_url)

    @functools.cached_property
    def db(self):
        return self._stack.enter_context(self.portal.wrap_async_context_manager(self.connect()))

    def run(self, work):
        """Await `work(db)` in this process, and flush the change feed so the server sees it."""
        db = self.db

        async def run_and_flush():
            result = await work(db)
            await db.feed.flush()
            return result

        return self.portal.call(run_and_flush)

    def sql(self, statement):
        """Run a SQLAlchemy statement on the server's database. Returns its rows, if it has any."""
        is_read = statement.is_select
        work = (
            reads(lambda tx: tx.rows(statement))
            if is_read
            else writes(lambda tx: tx.run(statement))
        )
        return self.run(work)

    def wait_for_vectors(self, seconds=waiting.DEADLINE_SECONDS, workspace_id=None):
        """Wait until the server has a card, with its vector, for each session as it stands."""
        left = functools.partial(self.run, lambda db: _unembedded(db, workspace_id))
        waiting.until(lambda: not left(), "the vectors", seconds=seconds)

    def cli(self, *arguments, **options):
        return cli(*arguments, **{"database_url": self.database_url, **options})

    def team(self, name=None):
        """A new workspace. Its connections close with it in a `with`, or else with the server."""
        team = teams.Team(self, name or f"team-{secrets.token_hex(4)}")
        return self._stack.enter_context(team)
