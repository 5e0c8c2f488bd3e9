"""`thoughtline backup`. It works on the database, server running or not."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.options import AsJson, OnlyWorkspace, Overwrite
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.errors import InvalidInput
from thoughtline.formats import files

if TYPE_CHECKING:
    from thoughtline.core.transfer.backup import Summary


def backup(
    file: Annotated[Path, typer.Argument(help="Such as team.backup.gz. `-` is standard output.")],
    workspace: OnlyWorkspace = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a consistent snapshot of the database to a file, while writes go on."""
    from thoughtline.formats import backup

    if file == files.STANDARD_STREAM and (as_json or sys.stdout.isatty()):
        raise InvalidInput("a backup is binary. Redirect standard output, and leave out --json.")
    progress = terminal.progress("Wrote", "row")
    with target.database(Use.READ) as local:
        summary = local.run(
            backup.save, file, workspace=workspace, overwrite=overwrite, report=progress
        )
    report("Backed up", file, summary, as_json)


def report(verb: str, file: Path, summary: "Summary", as_json: bool, **more: object) -> None:
    if as_json:
        result = {"file": str(file), "workspaces": summary.workspaces, "rows": summary.rows}
        terminal.print_json(result | more)
        return
    counts = [text.counted(summary.rows[f"{noun}s"], noun) for noun in ("session", "step", "token")]
    terminal.inform(f"{verb} {text.listed(summary.workspaces)}: {', '.join(counts)}.")
