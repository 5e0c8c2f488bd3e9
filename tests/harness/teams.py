"""A workspace, and its members as connected SDK clients."""

import contextlib
import dataclasses
import ssl
from urllib.parse import urlencode

import httpx2
import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.harness import waiting
from thoughtline.core.access import leaving
from thoughtline.core.accounts import accounts, tokens
from thoughtline.models import Role

# An empty TLS context: loading the system's certificates would be most of a client's cost.
HTTP_OPTIONS = {
    "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    "trust_env": False,
    "timeout": 60,
}


class Team:
    """A new workspace on a server. It makes tokens and connects members."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.operator = server.run(lambda db: accounts.create_workspace(db, name, "operator"))
        self._tokens = {}
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def token(self, member, role="writer", expires_at=None):
        """A new token's secret."""
        token, secret = self.run(
            lambda db: tokens.create(
                db, self.operator, member, Role(role), expires_at, same_person=True
            )
        )
        self._tokens[member] = token
        return secret

    def join(self, member, role="writer", **options):
        """A connected member with a new token. See `connect` for the options."""
        return self.connect(self.token(member, role), **options)

    def connect(self, token, *, mode="auto", transport="http", base_url=None, **url_options):
        """`mode` is auto or legacy, `transport` http or sse, and `base_url` a proxy or replica."""
        route = {"http": "mcp", "sse": "sse"}[transport]
        url = f"{base_url or self.server.base_url}/{route}?{urlencode(url_options)}".rstrip("?")
        opening = (_over_sse if transport == "sse" else _over_http)(url, token)
        member = self.attach(opening, mode=mode)
        member.token = token
        member.options = {"mode": mode, "transport": transport, "base_url": base_url}
        return member

    def attach(self, transport, *, mode="auto"):
        """A member on any transport that the SDK's client takes, such as a stdio command."""
        return self._stack.enter_context(Member(self, mcp.Client(transport, mode=mode)))

    def caller(self, member, **fields):
        """The `Caller` to pass to core for `member`. It makes a token if they have none."""
        if member not in self._tokens:
            self.token(member)
        token = self._tokens[member]
        known = {"member": member, "role": token.role, "grant_id": token.id}
        return dataclasses.replace(self.operator, **known | fields)

    def revoke(self, member):
        token_id = self._tokens[member].id
        self.run(lambda db: leaving.revoke(db, self.operator, token_id))

    def wait_for_vectors(self, seconds=waiting.DEADLINE_SECONDS):
        """Only for this workspace's, since another test's chain may take long to go quiet."""
        self.server.wait_for_vectors(seconds, self.operator.workspace_id)

    def run(self, work):
        return self.server.run(work)

    def cli(self, *arguments, **options):
        """Run a command on this workspace. The options are those of `servers.cli`."""
        return self.server.cli(*arguments, **{"workspace": self.name, **options})


class Member:
    """A connected SDK client, with synchronous methods."""

    def __init__(self, team, client):
        self.team = team
        self.token = None
        self.options = {}
        self._portal = team.server.portal
        self._stack = contextlib.ExitStack()
        self.client = self.enter(client)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stack.close()

    def enter(self, context):
        """Enter an async context, such as `client.listen(...)`, until this member closes."""
        return self._stack.enter_context(self._portal.wrap_async_context_manager(context))

    def run(self, work):
        """Await `work(client)`."""

        async def awaited():
            return await work(self.client)

        return self._portal.call(awaited)

    def result(self, tool, /, **arguments):
        return self.run(lambda client: client.call_tool(tool, arguments, read_timeout_seconds=60))

    def call(self, tool, /, **arguments):
        """The structured result of a call that must succeed."""
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def fails(self, tool, /, **arguments):
        """The error text of a call that must fail."""
        result = self.result(tool, **arguments)
        assert result.is_error, f"{tool} succeeded: {result.structured_content}"
        return result.content[0].text

    def again(self, **options):
        """A new connection with the same token. URL options are not carried over."""
        return self.team.connect(self.token, **self.options | options)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@contextlib.asynccontextmanager
async def _over_http(url, token):
    async with (
        httpx2.AsyncClient(headers=bearer(token), **HTTP_OPTIONS) as http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


def _over_sse(url, token):
    def create_client(headers=None, **_):
        return httpx2.AsyncClient(headers=headers, **HTTP_OPTIONS)

    return sse_client(
        url, bearer(token), httpx_client_factory=create_client, max_sse_event_size=None
    )
