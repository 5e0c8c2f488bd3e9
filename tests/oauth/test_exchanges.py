"""Consent, codes and tokens, and each way to get them wrong."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from tests.harness import raw, waiting
from tests.oauth.flows import REDIRECT, OAuthClient, error_of, query_of, status_of
from tests.web.visitors import link, start, words
from thoughtline.core.accounts import grants
from thoughtline.db.tables import metadata, oauth_secrets
from thoughtline.models import now


def backdate(server, secret, **columns):
    past = {name: now() - ago for name, ago in columns.items()}
    server.sql(oauth_secrets.update().filter_by(hash=grants.hashed(secret)).values(past))


def test_a_stranger_signs_in_first_and_then_sees_who_asks_and_where_it_goes(sqlite_team, visitor):
    client = OAuthClient(sqlite_team.server, client_name="<b>Ed\u202eitor</b>")
    browser = visitor(sqlite_team)
    detour = browser.get(client.address()).headers["location"]
    page = browser.get(browser.submit(detour, token=sqlite_team.token("ana")).headers["location"])
    assert "Let <b>Editor</b> work as you? Access goes to client.example" in words(page)
    assert "Reader Writer" in words(page)
    assert "Admin" not in words(page)
    assert "form-action" not in page.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_the_answer_carries_state_and_issuer_either_way(sqlite_team, visitor):
    client, browser = OAuthClient(sqlite_team.server), visitor(sqlite_team, "ana")
    always = {"state": "a state & more", "iss": f"{sqlite_team.server.base_url}/oauth"}
    assert query_of(client.ask(browser)).items() > always.items()
    declined = query_of(client.ask(browser, answer="decline"))
    assert declined.items() > (always | {"error": "access_denied"}).items()
    assert "code" not in declined
    assert client.ask(browser, csrf="forged").status_code == 403


def test_a_client_has_the_chosen_role_and_no_higher_one(team, visitor):
    client, browser = OAuthClient(team.server), visitor(team, "ana")
    raised = client.ask(browser, role="admin")
    assert (raised.status_code, "cannot give admin" in words(raised)) == (403, True)
    reader = team.connect(client.tokens(browser, role="reader")["access_token"])
    assert "FORBIDDEN" in reader.fails("sequentialthinking", **raw.thought())


def test_only_a_workspace_that_the_browser_signed_in_to_can_be_chosen(team, rivals, visitor):
    client, browser = OAuthClient(team.server), visitor(team, "ana")
    token = rivals.token("ana")
    theirs = rivals.caller("ana").grant_id
    assert client.ask(browser, token_id=theirs).status_code == 403
    browser.sign_in(token).sign_in(team.token("ana"))
    ana = rivals.connect(client.tokens(browser, token_id=theirs)["access_token"])
    ana.call("create_session", title="Theirs")
    assert len(rivals.join("ben").call("list_sessions")["sessions"]) == 1
    assert team.join("ben").call("list_sessions")["sessions"] == []


@pytest.mark.parametrize(
    ("registered", "asked", "allowed"),
    [
        (REDIRECT, f"{REDIRECT}/more", False),
        (REDIRECT, f"{REDIRECT}?a=1", False),
        (REDIRECT, "https://client.example:8443/callback", False),
        (REDIRECT, "https://client.example.other.example/callback", False),
        (REDIRECT, "http://[", False),
        (REDIRECT, None, True),
        ("http://localhost/callback", "http://localhost:5123/callback", True),
        ("http://127.0.0.1:33418", "http://127.0.0.1:5123/", True),
        ("http://localhost/callback", "http://localhost:5123/other", False),
        ("http://localhost/callback", "http://localhost:1@other.example/callback", False),
        ("http://localhost/callback", "http://other.example\\@localhost/callback", False),
        ("cursor://anysphere.cursor-mcp/oauth", "cursor://anysphere.cursor-mcp/oauth", True),
    ],
)
def test_a_redirect_is_the_registered_one_but_for_a_loopback_port(
    sqlite_team, visitor, registered, asked, allowed
):
    client = OAuthClient(sqlite_team.server, redirect_uris=[registered])
    answer = client.ask(visitor(sqlite_team, "ana"), {"redirect_uri": asked})
    assert answer.status_code == (303 if allowed else 400)
    assert answer.headers.get("location", "").partition("?")[0] == allowed * (asked or registered)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"response_type": ["code", "code"]}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ],
)
def test_a_faulty_request_goes_back_unasked_only_to_loopback(sqlite_team, visitor, fault, error):
    server, browser = sqlite_team.server, visitor(sqlite_team, "ana")
    native = OAuthClient(server, redirect_uris=["http://127.0.0.1/callback"])
    assert query_of(browser.get(native.address(**fault)))["error"] == error
    page = OAuthClient(server).ask(browser, fault)
    assert page.status_code == 400
    assert link(page, "Go back to client.example").startswith(f"{REDIRECT}?error={error}")


def test_the_resource_may_be_absent_repeated_or_carry_a_query(sqlite_team, visitor):
    server, browser = sqlite_team.server, visitor(sqlite_team, "ana")
    client = OAuthClient(server)
    for resource in (None, [server.url] * 2, f"{server.url}/?project=a", f"{server.base_url}/sse"):
        code = query_of(client.ask(browser, {"resource": resource, "scope": ""}))["code"]
        assert client.redeem(code, resource=resource or "").status_code == 200


def test_a_code_needs_its_client_verifier_redirect_and_resource(team, visitor):
    client, other = OAuthClient(team.server), OAuthClient(team.server)
    code = client.code(visitor(team, "ana"))
    for fault, error in [
        ({"code_verifier": other.verifier}, "invalid_grant"),
        ({"code_verifier": ""}, "invalid_request"),
        ({"redirect_uri": f"{REDIRECT}/more"}, "invalid_grant"),
        ({"client_id": other.id}, "invalid_grant"),
        ({"client_id": "nobody\0"}, "invalid_client"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ]:
        assert error_of(client.redeem(code, **fault)) == error, fault
    assert status_of(team.server, code) == 401
    assert error_of(client.refresh({"refresh_token": code})) == "invalid_grant"
    redeemed = client.redeem(code)
    assert (redeemed.status_code, redeemed.headers["cache-control"]) == (200, "no-store")


def test_a_code_that_comes_twice_ends_what_it_gave(team, visitor):
    client = OAuthClient(team.server)
    code = client.code(visitor(team, "ana"))
    with ThreadPoolExecutor(2) as pool:
        won, lost = sorted(pool.map(client.redeem, [code] * 2), key=lambda each: each.status_code)
    assert (won.status_code, error_of(lost)) == (200, "invalid_grant")
    assert status_of(team.server, won.json()["access_token"]) == 401
    assert error_of(client.refresh(won.json())) == "invalid_grant"


def test_codes_and_tokens_expire_and_are_stored_hashed(team, visitor):
    client = OAuthClient(team.server, token_endpoint_auth_method="none")
    browser = visitor(team, "ana")
    code, tokens = client.code(browser), client.tokens(browser)
    secrets = [code, tokens["access_token"], tokens["refresh_token"]]
    stored = str(
        [team.server.sql(sa.select(metadata.tables[name])) for name in ("tokens", "oauth_secrets")]
    )
    for secret in secrets:
        assert secret[-48:] not in stored + team.server.log
        backdate(team.server, secret, expires_at=timedelta(seconds=1))
    assert error_of(client.redeem(code)) == error_of(client.refresh(tokens)) == "invalid_grant"
    refused = raw.post(team.server, tokens["access_token"], raw.message("ping"))
    assert 'error="invalid_token"' in refused.headers["www-authenticate"]


def test_processes_that_share_a_refresh_token_get_one_successor_on_any_replica(team, visitor, twin):
    client = OAuthClient(team.server)
    shared = client.tokens(visitor(team, "ana"))
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda at: client.refresh(shared, server=at), [team.server, twin] * 2)
        siblings = [reply.json() for reply in replies]
    (successor,) = {each["refresh_token"] for each in siblings}
    assert successor != shared["refresh_token"]
    assert successor[-48:] not in str(team.server.sql(oauth_secrets.select()))
    assert {status_of(twin, each["access_token"]) for each in [shared, *siblings]} == {200}
    (latest,) = {client.refresh(each).json()["refresh_token"] for each in siblings}
    assert latest != successor
    assert client.refresh(shared).json()["refresh_token"] == latest


def test_a_replay_after_the_window_revokes_the_client_and_is_audited(team, visitor):
    client = OAuthClient(team.server)
    first = client.tokens(visitor(team, "ana"))
    backdate(team.server, first["refresh_token"], expires_at=-timedelta(minutes=1))
    second = client.refresh(first).json()
    backdate(team.server, first["refresh_token"], used_at=timedelta(hours=2))
    third = client.refresh(second).json()
    (kept,) = team.server.sql(
        oauth_secrets.select().filter_by(hash=grants.hashed(first["refresh_token"]))
    )
    assert (kept.salt, kept.expires_at > now() + timedelta(days=29)) == (None, True)

    assert [error_of(client.refresh(each)) for each in (first, first, third)] == [
        "invalid_grant"
    ] * 3
    assert status_of(team.server, third["access_token"]) == 401
    assert team.cli("audit", "-w", team.name).stdout.count("client.replay") == 1


def test_a_token_that_an_earlier_release_replaced_keeps_its_window(team, visitor):
    client = OAuthClient(team.server)
    shared = client.tokens(visitor(team, "ana"))
    backdate(team.server, shared["refresh_token"], used_at=timedelta(minutes=30))
    one, other = (client.refresh(shared).json() for _ in range(2))
    assert one["refresh_token"] == other["refresh_token"]
    assert client.refresh(one).status_code == 200


def test_a_refresh_leaves_an_sse_stream_open(team, visitor):
    client = OAuthClient(team.server)
    tokens = client.tokens(visitor(team, "ana"))
    with raw.sse(team.server, tokens["access_token"]) as events:
        newer = client.refresh(tokens).json()["access_token"]
        raw.post(team.server, newer, raw.initialize(), path=events.endpoint).raise_for_status()
        assert "serverInfo" in events.message()["result"]


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_revokes_its_own_grant_and_no_other(team, visitor, kind):
    client, other = OAuthClient(team.server), OAuthClient(team.server)
    tokens = client.tokens(visitor(team, "ana"))
    assert other.post("/oauth/revoke", token=tokens[kind]).status_code == 200
    assert status_of(team.server, tokens["access_token"]) == 200
    assert client.post("/oauth/revoke", token=tokens[kind]).status_code == 200
    assert status_of(team.server, tokens["access_token"]) == 401
    assert error_of(client.refresh(tokens)) == "invalid_grant"


def test_ending_a_members_access_ends_their_clients_on_every_replica(team, visitor, twin):
    client, replica = OAuthClient(team.server), twin
    tokens = client.tokens(visitor(team, "ana"))
    assert status_of(replica, tokens["access_token"]) == 200
    team.revoke("ana")
    for server in (team.server, replica):
        waiting.until(lambda at=server: status_of(at, tokens["access_token"]) == 401)
    assert error_of(client.refresh(tokens)) == "invalid_grant"


def test_a_client_cannot_sign_in_to_the_pages_or_approve_another(sqlite_team, visitor):
    client = OAuthClient(sqlite_team.server)
    access = client.tokens(visitor(sqlite_team, "ana"))["access_token"]
    browser = visitor(sqlite_team, Authorization=f"Bearer {access}")
    assert browser.submit("/sign-in", token=access).status_code == 401
    assert client.ask(browser).status_code == 401


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_an_operator_revokes_a_leaked_token_by_the_token_itself(team, visitor, kind):
    tokens = OAuthClient(team.server).tokens(visitor(team, "ana"))
    assert "the writer client of ana" in team.cli("token", "revoke", tokens[kind]).stderr
    waiting.until(lambda: status_of(team.server, tokens["access_token"]) == 401)


def test_every_kind_of_secret_is_masked_in_a_thought(sqlite_team, visitor):
    client = OAuthClient(sqlite_team.server, token_endpoint_auth_method="client_secret_post")
    browser = visitor(sqlite_team, "ana")
    tokens = client.redeem(code := client.code(browser), client_secret=client.secret).json()
    link = sqlite_team.cli("invite", "cat").stdout.strip()
    given = [client.secret, code, tokens["access_token"], tokens["refresh_token"], link]
    _, path = start(sqlite_team.join("ben"), "Pasted", " and ".join(given))
    assert not any(secret[-48:] in browser.get(path).text for secret in given)
    assert browser.read(path).count("masked Thoughtline token") >= len(given)


def test_consent_vouches_for_no_name_of_a_registered_client(sqlite_team, visitor):
    page = visitor(sqlite_team, "ana").get(OAuthClient(sqlite_team.server).address())
    assert "Any program can give that name" in words(page)
    assert page.headers["x-frame-options"] == "DENY"
