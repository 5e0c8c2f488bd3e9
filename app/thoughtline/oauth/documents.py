"""Fetches the metadata document of a client whose id is a URL.

A stranger chooses that URL, so it must not reach anything inside our own network.
"""

import asyncio
import ipaddress
import re
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

import httpx2

from thoughtline.core.access.registrations import Client
from thoughtline.errors import InvalidInput, RateLimited
from thoughtline.models import Caller
from thoughtline.oauth import client_metadata
from thoughtline.rate_limit import RateLimit

Resolver: TypeAlias = Callable[[str], Awaitable[Sequence[str]]]

FETCH_SECONDS = 5
FETCHES_A_MINUTE = 10
KEEP_SECONDS = 300

# A named host and a path, with no user, port, fragment or dot segment. ChatGPT adds a query.
_DOCUMENT_URL = re.compile(
    r"https://(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]*(?=/[^?])"
    r"(?:/(?!(?:\.|%2e){1,2}(?:[/?]|$))[\w.~%@:+=-]*)+"
    r"(?:\?[\w.~%@:+=!$&'()*,;/?-]*)?",
    re.ASCII | re.IGNORECASE,
)
_MAX_URL_CHARS = 500
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# Some versions of Python count these as global.
_SPECIAL = [
    ipaddress.ip_network(network)
    for network in ("192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4", "2002::/16", "3fff::/20")
]


def is_document_url(client_id: str) -> bool:
    return client_id.startswith("https://")


def publisher(client_id: str) -> str | None:
    """The host that vouches for a client's name."""
    return httpx2.URL(client_id).raw_host.decode() if is_document_url(client_id) else None


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, 443, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class Documents:
    def __init__(
        self, resolve: Resolver = _resolve, transport: httpx2.AsyncBaseTransport | None = None
    ) -> None:
        self._resolve, self._transport = resolve, transport
        self._rate = RateLimit(FETCHES_A_MINUTE)
        self._kept: dict[str, tuple[Client, float]] = {}

    async def client(self, url: str, caller: Caller) -> Client:
        """Only for someone who has signed in, so that strangers cannot make the server fetch."""
        moment = time.monotonic()
        self._kept = {key: kept for key, kept in self._kept.items() if kept[1] > moment}
        if url in self._kept:
            return self._kept[url][0]
        if len(url) > _MAX_URL_CHARS or not _DOCUMENT_URL.fullmatch(url):
            raise InvalidInput(
                "a client's id should be an https URL with a path, and no port or fragment."
            )
        if self._rate.wait(f"{caller.workspace_id} {caller.member}"):
            raise RateLimited("that was too many new clients. Try again in a minute.")
        try:
            client = _client_of(url, await self._fetch(httpx2.URL(url)))
        except InvalidInput as fault:
            raise InvalidInput(
                f"the client's description at {url} cannot be used: {fault.message}"
            ) from None
        self._kept[url] = client, moment + KEEP_SECONDS
        return client

    async def _fetch(self, url: httpx2.URL) -> bytes:
        host = url.raw_host.decode()
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                addresses = await self._resolve(host)
                if not (addresses and all(map(_is_public, addresses))):
                    raise InvalidInput("its host has a private or special address.")
                # A second lookup could answer otherwise, so the checked address is used.
                return await self._get(url.copy_with(host=addresses[0]), host)
        except (OSError, UnicodeError, httpx2.HTTPError):
            raise InvalidInput(
                "this server could not fetch it. If the server has no access to the internet, set "
                "THOUGHTLINE_OAUTH_DOCUMENTS=false, and clients will register instead."
            ) from None

    async def _get(self, pinned: httpx2.URL, host: str) -> bytes:
        body = b""
        headers = {"Host": host, "Accept": "application/json", "Accept-Encoding": "identity"}
        async with (
            httpx2.AsyncClient(transport=self._transport, trust_env=False) as http,
            http.stream("GET", pinned, headers=headers, extensions={"sni_hostname": host}) as reply,
        ):
            if reply.status_code != 200:
                raise InvalidInput(f"it answered HTTP {reply.status_code}.")
            async for chunk in reply.aiter_raw():
                if len(body := body + chunk) > client_metadata.MAX_BYTES:
                    raise InvalidInput(f"it is over {client_metadata.MAX_BYTES:,} bytes.")
        return body


def _is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    is_unicast = ip.version == 4 or ip in _GLOBAL_UNICAST
    return ip.is_global and is_unicast and not any(ip in network for network in _SPECIAL)


def _client_of(url: str, body: bytes) -> Client:
    metadata = client_metadata.parse(body)
    # A file that is served whatever the query can only name its address without one.
    if metadata.client_id not in (url, url.partition("?")[0]):
        raise InvalidInput("its client_id is not its own address.")
    if not metadata.client_name:
        raise InvalidInput("it has no client_name.")
    # ChatGPT names a method that we lack, and lists `none` among those that it can also use.
    others = metadata.token_endpoint_auth_methods_supported or []
    if "none" not in (metadata.token_endpoint_auth_method or "none", *others):
        raise InvalidInput("it does not allow the token_endpoint_auth_method none.")
    return Client(url, metadata.name, metadata.redirect_uris)
