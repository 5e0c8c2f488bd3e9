import asyncio
from typing import Annotated

import typer

from thoughtline.cli import target


def bridge(
    url: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="Default: THOUGHTLINE_URL, or the latest login."),
    ] = None,
) -> None:
    """Relay MCP on stdio to a server, with THOUGHTLINE_TOKEN or what `login` keeps."""
    from thoughtline import bridge, logs

    chosen = target.settings_for(url)
    logs.configure(chosen)
    asyncio.run(bridge.relay(bridge.Remote(chosen.url, chosen.token)))
