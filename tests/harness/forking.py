"""Starts `thoughtline` by forking a process that has already imported it and its libraries.

Those imports are most of the cost of a start.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys

_PRELOADED = [
    "alembic.command",
    "alembic.config",
    "asyncpg",
    "httpx2",
    "jinja2",
    "markdown_it",
    "mcp",
    "pydantic_settings",
    "rich.table",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "thoughtline.cli",
    "thoughtline.server",
    "typer",
    "uvicorn",
    "yaml",
]


class Process:
    """The part of `subprocess.Popen` that tests use. The three streams are paths of files."""

    def __init__(self, arguments, *, env, cwd, stdin, stdout, stderr):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self.args = arguments
        self._child = context.Process(
            target=_run, args=(arguments, env, cwd, stdin, stdout, stderr)
        )
        self._child.start()
        self.pid = self._child.pid
        self.terminate, self.kill = self._child.terminate, self._child.kill

    def poll(self):
        return self._child.exitcode

    def wait(self, timeout=None):
        self._child.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()


def _run(arguments, env, cwd, stdin, stdout, stderr):
    # Garbage collections would otherwise walk, and so copy, all that those modules hold.
    gc.freeze()
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    for number, path in enumerate([stdin, stdout, stderr]):
        opened = os.open(path, appending if number else os.O_RDONLY)
        os.dup2(opened, number)
        os.close(opened)
    # multiprocessing has replaced sys.stdin with the null device.
    sys.stdin.close()
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv = ["thoughtline", *arguments]
    runpy.run_module("thoughtline", run_name="__main__", alter_sys=True)
