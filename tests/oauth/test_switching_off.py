"""What a server without OAuth or single sign-on makes of the access that came through it."""

import json

from tests.harness import raw
from tests.oauth.flows import OAuthClient, error_of, status_of
from tests.web.visitors import secret_on


def test_an_account_stops_with_its_browser_clients_and_tokens(
    team, visitor, provider, start_server
):
    team.cli("admit", "add", "--group", team.name)
    browser, client = visitor(team), OAuthClient(team.server)
    left = browser.post("/sign-in/sso", data=browser.fields("/sign-in"))
    claims = {"sub": team.name, "email": "cat@a.example", "groups": [team.name]}
    browser.get("/sign-in/callback", params=provider.sign_in(left.headers["location"], claims))
    own, issued = secret_on(browser.submit("/account", name="Script")), client.tokens(browser)

    turned_off = start_server(team.server.database_url, oauth=True)
    for token in (own, issued["access_token"]):
        assert (
            "single sign-on, which this server has turned off" in raw.post(turned_off, token).text
        )
        assert status_of(team.server, token) == 200
    assert error_of(client.refresh(issued, server=turned_off)) == "invalid_grant"
    page = browser.get(f"{turned_off.base_url}/account", follow_redirects=True)
    assert page.url.path == "/sign-in"
    with_a_token = client.tokens(visitor(team, "ana"))
    assert status_of(turned_off, with_a_token["access_token"]) == 200


def test_lists_show_what_is_turned_off(team, visitor, arrive, cat, start_server):
    def statuses(**settings):
        listed = team.cli("token", "list", "-w", team.name, "--json", **settings).stdout
        return {each["kind"]: each["status"] for each in json.loads(listed)}

    browser = visitor(team, "ana")
    OAuthClient(team.server).tokens(browser)
    arrive(browser, cat, "/account/link")
    assert statuses() == {"token": "active", "client": "off", "account": "off"}
    assert statuses(oauth=True) == {"token": "active", "client": "active", "account": "off"}

    admin, turned_off = visitor(team, "root", "admin"), start_server(team.server.database_url)
    assert ">Off<" not in admin.get("/members").text
    assert admin.get(f"{turned_off.base_url}/members").text.count(">Off<") == 2
