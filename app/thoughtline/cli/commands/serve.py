import asyncio
import os
from typing import Annotated

import typer

from thoughtline.errors import InvalidSetting


def serve(
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8000. 0 picks a free one.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes to run. Default: 1.")] = None,
) -> None:
    """Migrate the database and serve it. The first start prints an admin token."""
    from thoughtline import logs, settings
    from thoughtline.cli.serving import greeting, sockets, supervisor, worker
    from thoughtline.transport import addresses

    chosen = settings.load(host=host, port=port, workers=workers)
    if chosen.workers > 1 and os.name != "posix":
        raise InvalidSetting("several workers need Linux or macOS. Run with --workers 1.")
    addresses.check_public_url(chosen)
    logs.configure(chosen)
    sockets.raise_open_file_limit()
    with sockets.bind(chosen.host, chosen.port) as listener:
        text = asyncio.run(greeting.prepare(chosen, listener.getsockname()[1]))
        if chosen.workers > 1:
            raise typer.Exit(supervisor.run(chosen, listener, text))
        worker.run(chosen, listener, text)
