import dataclasses
from typing import Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.options import AsJson
from thoughtline.cli.target import Use
from thoughtline.core import text


def audit(
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Only this one's, even if deleted.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many records.")] = 100,
    private: Annotated[
        bool, typer.Option("--private", help="Also what was done to private sessions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show who made or revoked tokens and who changed or deleted what, latest first."""
    from thoughtline.core.accounts import audit

    name = workspace and text.storable(workspace)
    with target.database(Use.READ) as local:
        events = local.run(audit.of_database, name, limit, with_private=private)
    rows = [dataclasses.asdict(event) for event in events]
    terminal.print_records(rows, ["created_at", "workspace", "actor", "action", "subject"], as_json)
