"""Commands that an MCP client runs, and the one that says how to set a client up."""

import re
from typing import Annotated
from urllib.parse import parse_qsl, urlencode, urlsplit

import typer

from thoughtline.cli import terminal
from thoughtline.errors import InvalidInput
from thoughtline.formats import clients

Project = Annotated[str, typer.Option(help="Tag sessions and scope knowledge with this label.")]
Toolsets = Annotated[str, typer.Option(help="Toolsets to offer, with commas between.")]
MaxThoughts = Annotated[str, typer.Option(metavar="N", help="A budget of thoughts for a chain.")]


def bridge(
    url: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="Default: THOUGHTLINE_URL.")
    ] = None,
) -> None:
    """Relay MCP on stdio to a server, with the token in THOUGHTLINE_TOKEN."""
    import asyncio

    from thoughtline import bridge, logs, settings

    chosen = settings.load(url=url)
    logs.configure(chosen)
    asyncio.run(bridge.relay(bridge.Remote(chosen.url, chosen.token)))


def stdio(
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Default: `default`.")
    ] = None,
    member: Annotated[
        str | None, typer.Option("--member", "-m", help="The author. Default: your login name.")
    ] = None,
    project: Project = "",
    toolsets: Toolsets = "",
    max_thoughts: MaxThoughts = "",
) -> None:
    """Serve the local database on stdio, with no server and no token."""
    import asyncio

    from thoughtline import logs, settings
    from thoughtline.transport import options, stdio

    chosen = settings.load(workspace=workspace, member=member)
    logs.configure(chosen)
    asyncio.run(stdio.serve(chosen, options.parse(project, toolsets, max_thoughts)))


def connect(
    client: Annotated[
        str, typer.Argument(metavar="CLIENT", help=f"One of {', '.join(clients.CLIENTS)}.")
    ],
    url: Annotated[
        str | None, typer.Option(help="Default: THOUGHTLINE_URL, or this machine's server.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(help="Write this token in. Default: refer to THOUGHTLINE_TOKEN.")
    ] = None,
    project: Project = "",
    toolsets: Toolsets = "",
    max_thoughts: MaxThoughts = "",
) -> None:
    """Print a client's configuration for this server."""
    from thoughtline import bridge, settings
    from thoughtline.transport import options

    found = _client(client)
    options.parse(project, toolsets, max_thoughts)
    if token and not re.fullmatch(r"[\w-]+", token, re.ASCII):
        raise InvalidInput("--token takes only the token itself, which starts with tl_.")
    chosen = settings.load(url=url)
    parts = urlsplit(bridge.checked_url(chosen.url or f"{chosen.base_url()}/mcp"))
    given = {"project": project, "toolsets": toolsets, "max_thoughts": max_thoughts}
    query = dict(parse_qsl(parts.query)) | {name: value for name, value in given.items() if value}
    address = parts._replace(query=urlencode(query, safe=",")).geturl()
    configuration = found.configuration(clients.Target(address, token, terminal.own_path()))
    if not parts.path.endswith("/mcp"):
        terminal.tell("Check the URL: a server's address for clients ends in /mcp.")
    terminal.tell(f"{found.place}:")
    print(configuration, flush=True)
    if clients.PLACEHOLDER in configuration:
        terminal.tell(f"Replace {clients.PLACEHOLDER}, or run this again with --token.")
    elif clients.VARIABLE in configuration and not token:
        terminal.tell(f"Set {clients.VARIABLE} to your token where {found.title} starts.")


def _client(name: str) -> clients.Client:
    for key, client in clients.CLIENTS.items():
        if _letters(name) in (_letters(key), _letters(client.title)):
            return client
    if _letters(name) == "chatgpt":
        raise InvalidInput("ChatGPT connects only through OAuth, which Thoughtline does not offer.")
    raise InvalidInput(f"there is no client {name!r}. Choose from {', '.join(clients.CLIENTS)}.")


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())
