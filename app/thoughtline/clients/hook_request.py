"""Posts an event to the server, with the certificates and proxies that the tools' calls use."""

import http.client
import os
import ssl
import sys
from urllib.parse import urlsplit

import thoughtline

# Python, then Claude Code and Gemini, then Codex, are told of a company's authority by these.
_CERTIFICATE_FILES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
# These keep certificates and proxies in the system's settings, and not in files and variables.
_HAS_SYSTEM_SETTINGS = sys.platform in ("darwin", "win32")


def send(client: str, body: bytes, url: str, token: str, project: str | None) -> bytes:
    """The server's answer. `url` is the address that MCP clients use."""
    if not (token.isascii() and token.isprintable()):
        raise ValueError("the token should be one word that starts with tl_.")
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "User-Agent": f"thoughtline/{thoughtline.__version__}",
    }
    headers["Thoughtline-Repository"] = (project or ".").encode(errors="replace").decode("latin-1")
    with _post(_route(url, client), body, headers) as response:
        answer = response.read()
    if response.status != 200:
        raise ValueError(f"the server answered HTTP {response.status} {response.reason}.")
    return answer


def _route(url: str, client: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ValueError("the server's URL should look like https://example.com/mcp.")
    path = parts.path.rstrip("/")
    base = path.rpartition("/")[0] if path.endswith(("/mcp", "/sse")) else path
    return parts._replace(path=f"{base}/hooks/{client}", fragment="").geturl()


def _post(url: str, body: bytes, headers: dict[str, str]) -> http.client.HTTPResponse:
    """No redirect is followed, so the token and the prompt go to no other address."""
    has_proxy = any(value for name, value in os.environ.items() if name.lower().endswith("_proxy"))
    post = _post_by_urllib if has_proxy or _HAS_SYSTEM_SETTINGS else _post_directly
    if urlsplit(url).scheme == "http":
        return post(url, body, headers, None)
    # Loading the system's bundle of certificates takes over 100 ms, and its folder almost none.
    if not _HAS_SYSTEM_SETTINGS and (folder := ssl.get_default_verify_paths().capath):
        try:
            return post(url, body, headers, ssl.create_default_context(capath=folder))
        except ssl.SSLCertVerificationError:
            pass  # Nothing has been sent yet.
    return post(url, body, headers, _all_that_is_trusted())


def _all_that_is_trusted() -> ssl.SSLContext:
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in filter(os.path.isfile, (os.environ.get(name, "") for name in _CERTIFICATE_FILES)):
        context.load_verify_locations(cafile=file)
    if folder := os.environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=folder)
    return context


def _post_directly(
    url: str, body: bytes, headers: dict[str, str], context: ssl.SSLContext | None
) -> http.client.HTTPResponse:
    parts = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(parts.netloc, context=context)
        if context
        else http.client.HTTPConnection(parts.netloc)
    )
    target = parts._replace(scheme="", netloc="").geturl()
    connection.request("POST", target, body, headers | {"Connection": "close"})
    return connection.getresponse()


def _post_by_urllib(
    url: str, body: bytes, headers: dict[str, str], context: ssl.SSLContext | None
) -> http.client.HTTPResponse:
    """urllib knows the rules for proxies, but importing it adds a sixth to the hook's time."""
    from urllib import error, request

    proxies = request.getproxies()
    if proxies.get("all", "").startswith("http"):
        proxies = dict.fromkeys(("http", "https"), proxies["all"]) | proxies
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler(proxies))
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.HTTPSHandler(context=context))
    try:
        response: http.client.HTTPResponse = opener.open(request.Request(url, body, headers))
    except error.URLError as wrapper:
        raise wrapper.reason if isinstance(wrapper.reason, OSError) else wrapper from None
    return response
