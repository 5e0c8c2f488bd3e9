"""The routes that anyone may call."""

from datetime import timedelta

import pytest
from starlette.testclient import TestClient

from tests.oauth.flows import REDIRECT, OAuthClient, error_of
from tests.web.visitors import words
from thoughtline import server
from thoughtline.core.access import registrations
from thoughtline.db.tables import oauth_clients
from thoughtline.models import now
from thoughtline.oauth import endpoints
from thoughtline.settings import Settings


@pytest.mark.parametrize(
    "uri",
    [
        "javascript:alert(1)",
        "JavaScript://client.example/%0aalert(1)",
        "data:text/html,hello",
        "http://client.example/callback",
        "https://name@client.example/callback",
        "https://client.example/callback#fragment",
        "https://client.example/a\r\nb",
        "https://[",
        "/callback",
    ],
)
def test_an_unsafe_redirect_is_not_registered(sqlite_team, uri):
    reply = sqlite_team.server.http.post("/oauth/register", json={"redirect_uris": [REDIRECT, uri]})
    assert error_of(reply) == "invalid_redirect_uri"


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"redirect_uris": []}', b"[" * 9_000])
def test_nonsense_is_refused_in_oauths_terms(sqlite_team, body):
    http = sqlite_team.server.http
    assert error_of(http.post("/oauth/register", content=body)) == "invalid_client_metadata"
    for path in ("/oauth/token", "/oauth/revoke"):
        assert error_of(http.post(path, content=body)) == "invalid_client"


def test_a_large_body_is_refused(sqlite_team):
    for path in ("/oauth/register", "/oauth/token", "/oauth/revoke"):
        assert "over 10000 bytes" in sqlite_team.server.http.post(path, content=b" " * 10_001).text


def test_a_client_with_a_secret_must_show_it(sqlite_team, visitor):
    client = OAuthClient(sqlite_team.server, token_endpoint_auth_method="client_secret_basic")
    code = client.code(visitor(sqlite_team, "ana"))
    assert error_of(client.redeem(code)) == "invalid_client"
    tokens = client.redeem(code, client_secret=client.secret).json()
    form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    for secret, status in [("wrong", 401), (client.secret, 200)]:
        reply = sqlite_team.server.http.post("/oauth/token", data=form, auth=(client.id, secret))
        assert reply.status_code == status


def test_only_an_unused_registration_expires_soon(team, visitor):
    used, unused, browser = OAuthClient(team.server), OAuthClient(team.server), visitor(team, "ana")
    used.tokens(browser)
    soon = oauth_clients.c.expires_at < now() + timedelta(days=2)
    team.server.sql(oauth_clients.delete().where(soon, oauth_clients.c.id == used.id))
    team.server.sql(
        oauth_clients.update().where(soon).filter_by(id=unused.id).values(expires_at=now())
    )
    assert browser.get(used.address()).status_code == 200
    assert "registration has expired" in words(browser.get(unused.address()))


def test_new_registrations_push_out_the_oldest_unused(database, start_server, monkeypatch):
    monkeypatch.setattr(registrations, "MOST_UNUSED", 2)
    running = start_server(database.create())
    for name in "abc":
        running.run(lambda db, n=name: registrations.register(db, n, [REDIRECT], with_secret=False))
    assert sorted(row.name for row in running.sql(oauth_clients.select())) == ["b", "c"]


def test_strangers_are_slowed_down(sqlite, monkeypatch):
    monkeypatch.setattr(endpoints, "REGISTRATIONS_A_MINUTE", 2)
    monkeypatch.setattr(endpoints, "REFUSALS_A_MINUTE", 2)
    monkeypatch.setattr(endpoints, "REVOCATIONS_A_MINUTE", 1)
    monkeypatch.setattr(server, "SIGN_INS_A_MINUTE", 1)
    settings = Settings(
        database_url=sqlite.create(), oauth=True, embedding_model="none", _env_file=None
    )
    with TestClient(server.create_app(settings), "http://localhost") as stranger:
        metadata = {"redirect_uris": [REDIRECT]}
        replies = [stranger.post("/oauth/register", json=metadata) for _ in range(3)]
        replies += [stranger.post("/oauth/token") for _ in range(3)]
        guess = {"client_id": "thoughtline", "token": "tl_access_0"}
        assert [stranger.post("/oauth/revoke", data=guess).status_code for _ in "ab"] == [200, 429]
        assert [stranger.get("/join?code=0").status_code for _ in "ab"] == [400, 429]
    assert [reply.status_code for reply in replies] == [201, 201, 429, 401, 401, 429]
    assert int(replies[-1].headers["retry-after"]) > 0
