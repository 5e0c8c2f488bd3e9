import asyncio
from typing import Annotated

import typer

from thoughtline.cli.options import ConnectionProject, MaxThoughts, Private, Toolsets


def stdio(
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Default: `default`.")
    ] = None,
    member: Annotated[
        str | None, typer.Option("--member", "-m", help="The author. Default: your login name.")
    ] = None,
    project: ConnectionProject = "",
    toolsets: Toolsets = "",
    max_thoughts: MaxThoughts = "",
    private: Private = False,
) -> None:
    """Serve the local database on stdio, with no server and no token."""
    from thoughtline import logs, settings
    from thoughtline.transport import options, stdio

    chosen = settings.load(workspace=workspace, member=member)
    logs.configure(chosen)
    asyncio.run(
        stdio.serve(chosen, options.parse(project, toolsets, max_thoughts, private=str(private)))
    )
