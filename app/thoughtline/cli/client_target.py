"""For `connect` and `setup`: which client is meant, and the address that it is given."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from thoughtline.cli import target, terminal
from thoughtline.clients import configurations
from thoughtline.core import links
from thoughtline.errors import InvalidInput


def client_named(name: str) -> str:
    """The key in `configurations.CLIENTS`, for that key or the client's title."""
    for key, client in configurations.CLIENTS.items():
        if _letters(name) in (_letters(key), _letters(client.title)):
            return key
    raise InvalidInput(
        f"there is no client {name!r}. Choose from {', '.join(configurations.CLIENTS)}."
    )


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def of_options(
    url: str | None,
    token: str | None,
    project: str,
    toolsets: str,
    max_thoughts: str,
    private: bool,
    default_url: str | None = None,
    *,
    signs_in: bool = False,
) -> configurations.Target:
    from thoughtline import bridge
    from thoughtline.transport import options

    options.parse(project, toolsets, max_thoughts)
    if token and not re.fullmatch(r"[\w-]+", token, re.ASCII):
        raise InvalidInput("--token takes only the token itself, which starts with tl_.")
    chosen = target.checked_settings(url)
    own = links.token_url(chosen.base_url(), oauth=chosen.oauth and not signs_in)
    parts = urlsplit(
        bridge.checked_url(chosen.url or default_url or target.settings_for().url or own)
    )
    given = {"project": project, "toolsets": toolsets, "max_thoughts": max_thoughts}
    given["private"] = "true" if private else ""
    query = dict(parse_qsl(parts.query)) | {name: value for name, value in given.items() if value}
    if not parts.path.endswith("/mcp"):
        terminal.inform("Check the URL: a server's address for clients ends in /mcp.")
    address = parts._replace(query=urlencode(query, safe=",")).geturl()
    return configurations.Target(address, token, terminal.own_path(), signs_in)
