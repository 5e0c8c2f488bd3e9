"""How a client that has only our address finds the way to a token."""

import asyncio
import re
from urllib.parse import parse_qsl, urlsplit

import httpx2
import mcp
import pytest
from mcp.client import oauth
from mcp.client.streamable_http import streamable_http_client

from tests.harness import proxies, raw, teams, waiting
from tests.oauth.flows import OAuthClient, status_of
from tests.web.visitors import Visitor

LOOPBACK = ("localhost", "127.0.0.2", "[::1]", "think.localhost")


@pytest.mark.parametrize(
    "path", ["/mcp", "/mcp/", "/sse", "/mcp?project=billing%20api&private=true"]
)
def test_a_401_leads_to_metadata_for_the_very_address(sqlite_team, path):
    server = sqlite_team.server
    refused = server.http.get(path)
    assert refused.status_code == 401
    address = re.search(
        'resource_metadata="(.*?)", scope="mcp"', refused.headers["www-authenticate"]
    )
    resource = server.http.get(address[1]).json()
    assert resource["resource"] == server.base_url + path
    described = server.http.get("/.well-known/oauth-authorization-server/oauth").json()
    assert [described["issuer"]] == resource["authorization_servers"]
    assert described["code_challenge_methods_supported"] == ["S256"]


def test_a_client_with_a_token_has_an_address_where_it_finds_no_oauth(sqlite_team):
    server = sqlite_team.server
    assert "resource_metadata" not in server.http.get("/bearer/mcp").headers["www-authenticate"]
    for name in ("oauth-protected-resource", "oauth-authorization-server", "openid-configuration"):
        for path in ("/.well-known/{}", "/.well-known/{}/bearer/mcp", "/bearer/mcp/.well-known/{}"):
            assert server.http.get(path.format(name)).json()["error"] == "not_found"
    for base_url in (server.base_url, f"{server.base_url}/bearer"):
        for transport in ("http", "sse"):
            ana = sqlite_team.join("ana", base_url=base_url, transport=transport)
            assert ana.call("sequentialthinking", **raw.thought())["sessionId"]


def test_when_it_is_off_nothing_is_offered(plain):
    assert "resource_metadata" not in plain.http.get("/mcp").headers["www-authenticate"]
    assert plain.http.get("/.well-known/oauth-protected-resource/mcp").status_code == 404
    for path in ("/oauth/register", "/oauth/token", "/oauth/authorize", "/sign-in/sso"):
        assert plain.http.post(path).status_code == 404
    assert "company account" not in plain.http.get("/sign-in").text


@pytest.mark.parametrize(
    "switch", [{"oauth": True}, {"oidc_issuer": "http://127.0.0.1:1", "oidc_client_id": "a"}]
)
def test_signing_in_refuses_a_public_url_without_tls(command, tmp_path, switch):
    settings = {"public_url": "HTTP://think.example:8000/team", **switch}
    refused = command("serve", "--port", "0", **settings)
    assert (refused.returncode, refused.stderr[:15]) == (1, "INVALID_SETTING")
    assert "set THOUGHTLINE_PUBLIC_URL to its https address" in refused.stderr
    assert not list(tmp_path.iterdir())
    assert command("doctor", **settings).stdout.startswith("FAIL  settings  THOUGHTLINE_PUBLIC_URL")
    assert command("token", "create", "-m", "ana", **settings).returncode == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"public_url": "http://think.example"},
        *({"public_url": f"http://{host}:8000", "oauth": True} for host in LOOPBACK),
    ],
)
def test_plain_http_is_taken_on_loopback_or_with_tokens_alone(command, settings):
    assert command("doctor", **settings).returncode == 0


def test_with_no_public_url_signing_in_goes_by_the_address_of_the_request(sqlite_team):
    server, remote = sqlite_team.server, {"Host": "192.0.2.1:8000"}
    steps = ("/oauth/register", "/oauth/token", "/oauth/authorize", "/sign-in/sso", "/account/link")
    for path in (*steps, "/sign-in/callback"):
        assert "unencrypted" in server.http.post(path, headers=remote).text
        proxied = remote | {"X-Forwarded-Proto": "https"}
        assert "unencrypted" not in server.http.post(path, headers=proxied).text
    assert raw.post(server, sqlite_team.token("ana"), headers=remote).is_success


def think_through_the_sdk(team, base_url, path):
    """The Python SDK goes from a 401 to a stored thought. Returns the session's id."""
    token = team.token("ana")

    async def approve(auth, challenge=None):
        request = await auth.start_authorization(challenge)
        with Visitor(team.server) as browser:
            browser.base_url = base_url
            browser.sign_in(token)
            answer = browser.submit(request.url, answer="approve", role="writer")
        assert dict(parse_qsl(urlsplit(answer.headers["location"]).query))["iss"]
        await auth.finish_authorization(answer.headers["location"])

    def process():
        app = oauth.OAuthApp(
            "SDK",
            store=oauth.InMemoryOAuthStore(),
            redirect_uri="http://127.0.0.1:1/{issuer_hash}/callback",
            authorization_handler=approve,
        )
        return app.auth(base_url + path, user_id="ana")

    async def think():
        auth, sibling = process(), process()
        async with (
            httpx2.AsyncClient(auth=auth, **teams.HTTP_OPTIONS) as http,
            mcp.Client(streamable_http_client(base_url + path, http_client=http)) as client,
        ):
            first = await client.call_tool("sequentialthinking", raw.thought())
            await sibling.set_tokens(await auth.get_tokens())
            ours, theirs = await asyncio.gather(auth.refresh(), sibling.refresh())
            assert ours.refresh_token == theirs.refresh_token
            second = await client.call_tool("sequentialthinking", raw.thought("It is warm.", 2))
            assert await auth.delete_tokens()
        assert second.structured_content["thoughtHistoryLength"] == 2
        return first.structured_content["sessionId"]

    return team.server.portal.call(think)


def test_the_python_sdk_signs_in_and_refreshes_within_a_chain(team):
    session_id = think_through_the_sdk(team, team.server.base_url, "/mcp?project=billing")
    (listed,) = team.join("ben").call("list_sessions")["sessions"]
    assert (listed["id"], listed["author"], listed["project"]) == (
        session_id,
        "ana",
        "billing",
    )


@pytest.mark.slow
def test_it_works_under_a_prefix_and_across_replicas(database, start_server):
    port, url = waiting.free_port(), database.create()
    settings = {"oauth": True, "public_url": f"http://127.0.0.1:{port}/thoughtline"}
    first, second = start_server(url, **settings), start_server(url, **settings)
    with proxies.nginx(first, second, port) as base_url:
        assert think_through_the_sdk(first.team(), base_url, "/mcp?project=billing")
        for path in (
            "/.well-known/oauth-protected-resource/thoughtline/mcp",
            "/.well-known/oauth-authorization-server/thoughtline/oauth",
        ):
            assert base_url in first.http.get(f"http://127.0.0.1:{port}{path}").text


def test_a_token_for_another_address_is_refused(team, visitor, twin, start_server):
    access = OAuthClient(team.server).tokens(visitor(team, "ana"))["access_token"]
    replica = start_server(team.server.database_url, oauth=True, public_url="https://think.example")
    assert status_of(twin, access) == 200
    assert status_of(replica, access) == 401
