from typing import Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, Moment, OnlyProject
from thoughtline.cli.target import Use


def digest(
    since: Moment = "7d",
    until: Moment = None,
    project: OnlyProject = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=100, help="The most items of a section.")
    ] = 10,
    as_json: AsJson = False,
) -> None:
    """Print what was concluded, decided, ruled out and left open, as Markdown."""
    period = terminal.period(since, until)
    found = tool_client.call("read_digest", Use.READ, project=project, limit=limit, **period)
    if as_json:
        terminal.print_json(found)
    else:
        print(terminal.escape_controls(found["digest"]), end="")
