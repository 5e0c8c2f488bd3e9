"""`thoughtline login` and `thoughtline logout`."""

import asyncio
import os
import re
import shlex
import threading
import webbrowser
from typing import Annotated

import typer

from thoughtline.cli import terminal
from thoughtline.clients import logins
from thoughtline.clients.configurations import VARIABLE
from thoughtline.errors import (
    InvalidInput,
    InvalidSetting,
    NotFound,
    ServerUnreachable,
    Unauthorized,
)

CLIENT_ID = "thoughtline"
REDIRECT_URI = "http://127.0.0.1:0/callback"
WAIT_SECONDS = 600
REQUEST_SECONDS = 10

_CHALLENGE = re.compile(r'resource_metadata="([^"]+?)/\.well-known/')


def login(
    url: Annotated[str, typer.Argument(help="The server, such as https://think.example.com.")],
    browser: Annotated[bool, typer.Option(help="Open the browser, or only print the link.")] = True,
) -> None:
    """Sign in through the browser, so that commands, the bridge and hooks need no variable."""
    server = _server(url)
    earlier = logins.token_for(server)
    logins.put(server, asyncio.run(_authorize(_own_spelling(server), browser)))
    if earlier:
        _revoke(server, earlier)
    terminal.inform(f"Signed in to {server}. The credential is in {logins.path()}.")
    if os.environ.get(VARIABLE):
        terminal.inform(f"Unset {VARIABLE}, which comes before it.")


def logout(
    url: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="Default: the latest login.")
    ] = None,
) -> None:
    """Revoke the credential that `login` keeps, and forget it."""
    tokens = logins.read()
    server = _server(url) if url else next(reversed(tokens), "")
    if server not in tokens:
        others = f" You are signed in to {', '.join(tokens)}." if tokens else ""
        raise NotFound(f"you are not signed in to {server or 'any server'}.{others}")
    is_revoked = _revoke(server, tokens[server])
    logins.put(server, None)
    if not is_revoked:
        raise ServerUnreachable(
            f"the credential is forgotten here, but {server} did not revoke it. "
            f"Revoke it at {server}/account."
        )
    terminal.inform(f"Signed out of {server}.")


def _server(url: str) -> str:
    from thoughtline import bridge

    try:
        return logins.server_of(bridge.checked_url(url if "://" in url else f"https://{url}"))
    except InvalidSetting:
        raise InvalidInput("the server's URL should look like https://example.com.") from None


def _own_spelling(server: str) -> str:
    """The address as the server writes it in its 401. Signing in works at no other."""
    import httpx2

    try:
        reply = httpx2.post(f"{server}/mcp", timeout=REQUEST_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise ServerUnreachable(
            f"cannot connect to {server} ({str(error) or 'no answer'}). Check the URL, whether it "
            "starts with https:// or http://, and that the server is running."
        ) from None
    if named := _CHALLENGE.search(reply.headers.get("www-authenticate", "")):
        own = named[1]
    elif reply.next_request and reply.next_request.url.path.endswith("/mcp"):
        own = str(reply.next_request.url)
    elif reply.status_code == 401 and "thoughtline" in reply.headers.get("www-authenticate", ""):
        raise ServerUnreachable(
            f"{server} offers no sign-in. It needs THOUGHTLINE_OAUTH=true. Without that, set "
            f"THOUGHTLINE_URL to {server}/mcp and {VARIABLE} to a token."
        )
    else:
        cause = (
            "does not answer to that name"
            if reply.status_code == 421
            else f"answered HTTP {reply.status_code}, and not as Thoughtline does"
        )
        raise ServerUnreachable(
            f"{server} {cause}. Use the address at which you open its web pages, with any path "
            "prefix."
        )
    # It is not followed unasked, since the user has not chosen to trust that address.
    if (address := _server(own)) != server:
        raise InvalidInput(
            f"the server at {server} gives its address as {address}, and signs you in only there. "
            f"Run `{terminal.own_name()} login {shlex.quote(address)}`. If that address is wrong, "
            "correct THOUGHTLINE_PUBLIC_URL on the server."
        )
    return own if named else server


async def _authorize(server: str, browser: bool) -> str:
    from mcp.client import oauth

    async def open_url(url: str) -> None:
        terminal.inform(f"Approve the command line in a browser on this computer:\n{url}")
        if browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    url = f"{server}/mcp"
    client = oauth.RegisteredClient(client_id=CLIENT_ID, issuer=f"{server}/oauth")
    # The issuer is pinned above, so the redirect need not tell one issuer from another.
    known = oauth.ServerSettings(
        client=client, redirect_uri=REDIRECT_URI, allow_fixed_redirect_uri=True
    )
    app = oauth.OAuthApp(
        CLIENT_ID,
        store=oauth.InMemoryOAuthStore(),
        server_settings={url: known},
        authorization_handler=lambda *given: oauth.authorize_in_browser(
            *given, open_url=open_url, timeout=WAIT_SECONDS
        ),
    )
    auth = app.auth(url, user_id=CLIENT_ID)
    try:
        await auth.authorize()
        return await auth.get_access_token()
    except oauth.OAuthError as error:
        raise Unauthorized(f"you were not signed in: {error}") from None


def _revoke(server: str, token: str) -> bool:
    import httpx2

    form = {"client_id": CLIENT_ID, "token": token}
    try:
        return httpx2.post(f"{server}/oauth/revoke", data=form, timeout=REQUEST_SECONDS).is_success
    except httpx2.HTTPError:
        return False
