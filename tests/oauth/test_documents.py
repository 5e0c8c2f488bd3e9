"""Clients whose id is a URL. Names are resolved by the test, and every fetch goes to loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx2
import pytest
from starlette.testclient import TestClient

from tests.oauth.flows import REDIRECT, OAuthClient, status_of
from tests.web.visitors import Visitor, words
from thoughtline import server
from thoughtline.oauth.documents import FETCHES_A_MINUTE, Documents
from thoughtline.settings import Settings

URL = "https://client.example/oauth/client.json"
DOCUMENT = {"client_id": URL, "client_name": "Editor", "redirect_uris": [REDIRECT]}
# It is never connected to: `Publisher` sends every request to loopback.
PUBLIC = "93.184.216.34"


class Publisher(httpx2.AsyncBaseTransport):
    def __init__(self):
        self.addresses, self.status, self.document = [PUBLIC], 200, DOCUMENT
        self.asked, self.paths, self.port = [], [], None

    async def resolve(self, _):
        return self.addresses

    async def handle_async_request(self, request):
        self.asked.append((request.url.host, request.extensions["sni_hostname"]))
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=self.port)
        return await httpx2.AsyncHTTPTransport(verify=False).handle_async_request(request)


@pytest.fixture
def publisher():
    publisher = Publisher()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            publisher.paths.append(self.path)
            self.send_response(publisher.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(publisher.document).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        publisher.port = site.server_port
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield publisher
        site.shutdown()


class Browser(TestClient):
    fields, submit, sign_in = Visitor.fields, Visitor.submit, Visitor.sign_in


@pytest.fixture
def site(sqlite_team, publisher):
    url = sqlite_team.server.database_url
    app = server.create_app(
        Settings(database_url=url, oauth=True, embedding_model="none", _env_file=None)
    )
    app.state.documents = Documents(publisher.resolve, publisher)
    headers = {"Accept": "text/html"}
    with Browser(app, "http://localhost", follow_redirects=False, headers=headers) as browser:
        client = OAuthClient(SimpleNamespace(http=browser, url="http://localhost/mcp"))
        client.id = URL
        yield client, browser.sign_in(sqlite_team.token("ana"))


def test_a_document_stands_in_for_a_registration(sqlite_team, publisher, site):
    client, browser = site
    publisher.document = DOCUMENT | {
        "token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["private_key_jwt", "none"],
    }
    assert "The name comes from client.example" in words(browser.get(client.address()))
    tokens = client.refresh(client.tokens(browser)).json()
    assert status_of(sqlite_team.server, tokens["access_token"]) == 200
    assert publisher.asked == [(PUBLIC, "client.example")]


@pytest.mark.parametrize("is_echoed", [True, False])
def test_an_id_may_have_a_query(publisher, site, is_echoed):
    client, browser = site
    query = "?token_endpoint_auth_method=none&back=%2Fa/b"
    publisher.document = DOCUMENT | {"client_id": URL + query * is_echoed}
    client.id = URL + query
    tokens = client.tokens(browser)
    assert publisher.paths == [f"/oauth/client.json{query}"]
    assert client.refresh(tokens, client_id=URL).status_code == 400
    assert client.refresh(tokens).status_code == 200
    publisher.document = DOCUMENT | {"client_id": f"{URL}?other"}
    assert "not its own address" in words(browser.get(client.address(client_id=f"{URL}?a")))


def test_no_private_or_special_address_is_fetched(publisher, site):
    client, browser = site
    for addresses in (
        *(["127.0.0.1"], ["10.1.2.3"], ["169.254.0.1"], ["100.64.0.1"], ["224.0.0.1"], ["::1"]),
        *(["::ffff:127.0.0.1"], ["64:ff9b::7f00:1"], ["2002:7f00:1::"], [PUBLIC, "fd00::1"]),
    ):
        publisher.addresses = addresses
        assert "private or special address" in words(browser.get(client.address())), addresses
    assert publisher.asked == []


def test_only_a_plain_https_address_is_fetched_and_only_for_a_member(publisher, site):
    client, browser = site
    for url in (
        *("https://client.example", "https://client.example/", "https://127.0.0.1/client"),
        *(
            "https://client.example:8443/a",
            "https://name@client.example/a",
            f"{URL}?a#b",
            f"{URL}#a",
        ),
        *("https://client.example/a/../b", "https://localhost/a", "http://client.example/a"),
        *("https://client.example?a=/b", "https://client.example/?a", f"{URL}/..?a", f"{URL}?a b"),
    ):
        assert browser.get(client.address(client_id=url)).status_code == 400, url
    browser.cookies.clear()
    assert browser.get(client.address()).status_code == 303
    assert publisher.asked == []


def test_a_faulty_document_is_refused_with_its_fault(publisher, site):
    client, browser = site
    for status, changes, cause in [
        (302, {}, "answered HTTP 302"),
        (200, {"client_id": "https://other.example/a"}, "not its own address"),
        (200, {"client_name": None}, "no client_name"),
        (200, {"padding": "x" * 10_000}, "over 10,000 bytes"),
        (200, {"redirect_uris": ["javascript:alert(1)"]}, "a redirect URI is https"),
        (200, {"token_endpoint_auth_method": "private_key_jwt"}, "does not allow"),
    ]:
        publisher.status, publisher.document = status, DOCUMENT | changes
        assert cause in words(browser.get(client.address()))
    statuses = [browser.get(client.address()).status_code for _ in range(FETCHES_A_MINUTE)]
    assert statuses[-1] == 429


def test_documents_can_be_turned_off(publisher, site):
    client, browser = site
    browser.app.state.settings.oauth_documents = False
    described = browser.get("/.well-known/oauth-authorization-server/oauth").json()
    assert described["client_id_metadata_document_supported"] is False
    assert "not registered" in words(browser.get(client.address()))
    assert publisher.asked == []


@pytest.mark.parametrize("uri", ["http://localhost/callback", "editor://callback"])
def test_a_publisher_does_not_vouch_for_a_program_on_this_computer(publisher, site, uri):
    client, browser = site
    publisher.document = DOCUMENT | {"redirect_uris": [uri]}
    page = words(browser.get(client.address(redirect_uri=uri)))
    assert "The name comes from client.example, but any program on this computer can" in page
