"""`thoughtline restore`. It works on the database, server running or not."""

from pathlib import Path
from typing import Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.commands.backup import report
from thoughtline.cli.options import AsJson, OnlyWorkspace
from thoughtline.cli.target import Use


def restore(
    file: Annotated[Path, typer.Argument(help="A backup. `-` is standard input.")],
    workspace: OnlyWorkspace = None,
    rename: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Give the workspace this name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Verify a backup and add its workspaces, all or none. It never overwrites one."""
    from thoughtline.formats import backup, files

    with files.rereadable(file) as path:
        total = backup.verify(path, terminal.progress("Verified", "byte"))
        progress = terminal.progress("Read", "line")
        summary = target.on_database(
            lambda db, _: backup.load(
                db, path, workspace=workspace, rename=rename, report=lambda n: progress(n, total)
            ),
            Use.ADD,
        )
    report("Restored", file, summary, as_json)
