"""Options that several commands take."""

from typing import Annotated

import typer

from thoughtline.models import Role

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, and store nothing.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file that exists.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
SessionId = Annotated[str, typer.Argument(help="A session's id.")]
OnDatabase = Annotated[
    str | None, typer.Option("--workspace", "-w", help="Work on the database, in this workspace.")
]

# Filters of a list.
OnlyAuthor = Annotated[str | None, typer.Option(help="Only this member's.")]
OnlyProject = Annotated[str | None, typer.Option(help="Only this project's.")]
Moment = Annotated[str | None, typer.Option(help="A date, today, yesterday, or an age such as 7d.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="The most to show.")]
OnlyWorkspace = Annotated[
    str | None, typer.Option("--workspace", "-w", help="Only this one. Default: all.")
]

# The options of an MCP connection.
ConnectionProject = Annotated[
    str, typer.Option(help="Tag sessions and scope knowledge with this label.")
]
Toolsets = Annotated[str, typer.Option(help="Toolsets to offer, with commas between.")]
MaxThoughts = Annotated[str, typer.Option(metavar="N", help="A budget of thoughts for a chain.")]
WrittenToken = Annotated[
    str | None, typer.Option(help="Write this token in. Default: refer to THOUGHTLINE_TOKEN.")
]
Private = Annotated[bool, typer.Option("--private", help="Make new sessions private.")]
InWorkspace = Annotated[
    str | None,
    typer.Option("--workspace", "-w", help="Default: THOUGHTLINE_WORKSPACE, or `default`."),
]
GivenRole = Annotated[Role, typer.Option(case_sensitive=False, help="What the member may do.")]
