"""`thoughtline restore`. It works on the database, server running or not."""

import dataclasses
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
    from thoughtline.core.accounts import bars
    from thoughtline.formats import backup, files

    with files.rereadable(file) as path:
        total = backup.verify(path, terminal.progress("Verified", "byte"))
        progress = terminal.progress("Read", "line")
        with target.database(Use.ADD) as local:
            summary, made_at, access = local.run(
                backup.load,
                path,
                workspace=workspace,
                rename=rename,
                report=lambda n: progress(n, total),
            )
    listed = [dataclasses.asdict(each) for each in access]
    report("Restored", file, summary, as_json, created_at=made_at, access=listed)
    terminal.inform(f"The backup was made on {made_at:%Y-%m-%d %H:%M} UTC.")
    for each in access:
        for change in each.kept:
            terminal.inform(f"Kept a later change in {each.workspace}: {change}")
        if back := [*each.members, *(f"the {rule}" for rule in each.rules)]:
            terminal.inform(f"Access to {each.workspace} came back for: {', '.join(back)}.")
    with target.database(Use.READ) as local:
        barred = local.run(bars.list_all, [bars.whole_server(local.settings.member)])
    if names := ", ".join(each.name for each in barred):
        terminal.inform(f"Barred from every workspace, by the backup or in this database: {names}.")
    if any(each.members or each.rules for each in access):
        terminal.inform(
            "If someone has left since, end their access with `thoughtline token revoke --member`."
        )
