"""`thoughtline hook`: relays a coding agent's event to the server, and prints the answer.

It runs at every prompt, so it imports as little as it can, and only from the standard library.
"""

import http.client
import json
import os
import ssl
import sys
import threading
from urllib.parse import urlsplit

import thoughtline
from thoughtline.clients import credentials, hook_events, repository

CLIENTS = ("claude-code", "codex", "gemini")
# The rest of the two seconds is for Python to start and end.
PATIENCE_SECONDS = 1.7
NO_ANSWER = b"{}"


def main(arguments: list[str]) -> None:
    """Always prints a JSON object and succeeds, since a client takes status 2 as a veto."""
    outcomes: list[bytes | Exception] = []

    def relay() -> None:
        try:
            outcomes.append(_answer(arguments))
        except Exception as error:
            outcomes.append(error)

    # A socket's timeout bounds neither a name lookup, a trickling answer nor an open stdin.
    worker = threading.Thread(target=relay, daemon=True)
    worker.start()
    worker.join(PATIENCE_SECONDS)
    outcome = outcomes[0] if outcomes else TimeoutError("no answer came in time.")
    if isinstance(outcome, Exception):
        print(f"thoughtline hook did nothing: {outcome}", file=sys.stderr, flush=True)
        outcome = NO_ANSWER
    sys.stdout.buffer.write(outcome + b"\n")
    sys.stdout.flush()


def _answer(arguments: list[str]) -> bytes:
    match arguments:
        case [client] if client in CLIENTS:
            given = None
        case [client, "--url", given] | ["--url", given, client] if client in CLIENTS:
            pass
        case [client, option] if client in CLIENTS and option.startswith("--url="):
            given = option.removeprefix("--url=")
        case _:
            raise ValueError(f"the usage is `thoughtline hook {'|'.join(CLIENTS)} [--url URL]`.")
    # Python aborts at exit if another thread is still reading the buffered sys.stdin.
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        event = _object(stdin.readall(), "the event")
    if (sent := hook_events.needed(client, event)) is None:
        return NO_ANSWER
    url, token = credentials.find(client, given)
    if not (url and token):
        raise ValueError(f"set {'THOUGHTLINE_TOKEN' if url else 'THOUGHTLINE_URL'}, or log in.")
    answer = send(client, sent, url, token, repository.name(event.get("cwd")))
    return _encoded(hook_events.completed(client, event, answer))


def send(
    client: str, event: dict[str, object], url: str, token: str, project: str | None = None
) -> dict[str, object]:
    """The server's answer to an event. `url` is the address that MCP clients use."""
    if not (token.isascii() and token.isprintable()):
        raise ValueError("the token should be one word that starts with tl_.")
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "User-Agent": f"thoughtline/{thoughtline.__version__}",
    }
    headers["Thoughtline-Repository"] = (project or ".").encode(errors="replace").decode("latin-1")
    with _post(route(url, client), _encoded(event), headers) as response:
        answer = response.read()
    if response.status != 200:
        raise ValueError(f"the server answered HTTP {response.status} {response.reason}.")
    return _object(answer, "the answer")


def route(url: str, client: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ValueError("the server's URL should look like https://example.com/mcp.")
    path = parts.path.rstrip("/")
    base = path.rpartition("/")[0] if path.endswith(("/mcp", "/sse")) else path
    return parts._replace(path=f"{base}/hooks/{client}", fragment="").geturl()


def _encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _object(text: bytes, what: str) -> dict[str, object]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ValueError(f"{what} is not a JSON object.")
    return value


def _post(url: str, body: bytes, headers: dict[str, str]) -> http.client.HTTPResponse:
    """No redirect is followed, so the token and the prompt go to no other address."""
    parts = urlsplit(url)
    if f"{parts.scheme}_proxy" in map(str.lower, os.environ):
        return _post_through_proxy(url, body, headers)
    connection = (
        _secure_connection(parts.netloc)
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=PATIENCE_SECONDS)
    )
    target = parts._replace(scheme="", netloc="").geturl()
    connection.request("POST", target, body, headers | {"Connection": "close"})
    return connection.getresponse()


def _secure_connection(host: str) -> http.client.HTTPSConnection:
    """Loading the system's bundle of certificates takes over 100 ms, and its folder almost none.

    The bundle is still needed where the folder lacks the certificate, as with `SSL_CERT_FILE`.
    """
    if folder := ssl.get_default_verify_paths().capath:
        context = ssl.create_default_context(capath=folder)
        connection = http.client.HTTPSConnection(host, timeout=PATIENCE_SECONDS, context=context)
        try:
            connection.connect()
            return connection
        except ssl.SSLCertVerificationError:
            connection.close()
    return http.client.HTTPSConnection(host, timeout=PATIENCE_SECONDS)


def _post_through_proxy(url: str, body: bytes, headers: dict[str, str]) -> http.client.HTTPResponse:
    """urllib knows the rules for proxies, but importing it adds a sixth to the hook's time."""
    from urllib import request

    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    response: http.client.HTTPResponse = opener.open(
        request.Request(url, body, headers), timeout=PATIENCE_SECONDS
    )
    return response
