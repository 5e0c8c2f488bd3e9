"""`thoughtline backup` and `restore`. They work on the database, server running or not."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal
from thoughtline.core import text

if TYPE_CHECKING:
    from thoughtline.core.backup import Summary


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write, such as team.backup.gz.")],
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Only this one. Default: all.")
    ] = None,
    overwrite: terminal.Overwrite = False,
    as_json: terminal.AsJson = False,
) -> None:
    """Write a consistent snapshot of the database to a file, while writes go on."""
    from thoughtline.formats import backup

    summary = terminal.on_database(
        lambda db, _: backup.save(db, file, workspace=workspace, overwrite=overwrite)
    )
    _report("Backed up", file, summary, as_json)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `thoughtline backup` wrote.")],
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Only this one. Default: all.")
    ] = None,
    rename: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Give the workspace this name.")
    ] = None,
    as_json: terminal.AsJson = False,
) -> None:
    """Verify a backup and add its workspaces, all or none. It never overwrites one."""
    from thoughtline.formats import backup

    backup.verify(file)
    summary = terminal.on_database(
        lambda db, _: backup.load(db, file, workspace=workspace, rename=rename)
    )
    _report("Restored", file, summary, as_json)


def _report(verb: str, file: Path, summary: "Summary", as_json: bool) -> None:
    if as_json:
        result = {"file": str(file), "workspaces": summary.workspaces, "rows": summary.rows}
        terminal.print_json(result)
        return
    counts = [text.counted(summary.rows[f"{noun}s"], noun) for noun in ("session", "step", "token")]
    names = text.listed(summary.workspaces) or "no workspace"
    terminal.tell(f"{verb} {names}: {', '.join(counts)}.")
