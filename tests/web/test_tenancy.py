"""Generated from the routes, so that a new page is covered the day it is added."""

import re

from tests.tools import calls, examples
from tests.tools.test_tenancy import ABSENT, hidden_things
from thoughtline import server
from thoughtline.oauth import discovery
from thoughtline.settings import Settings
from thoughtline.web import routes

PAGES = [page for page in routes.PAGES if page.role]
NAMING_AN_ID = {"step", "resolves", "supersedes", "duplicate_of", "to", "session", "q"}

COVERED_WITH_THE_TOOLS = {
    under + path
    for under in ("", "/bearer")
    for path in ("/mcp", "/sse", "/messages", "/hooks/{client}")
}
WITH_NO_STORED_WORK = {
    *("/healthz", "/readyz", "/metrics", "/static/{name}", *discovery.PATHS),
    *("/oauth/authorize", "/oauth/register", "/oauth/token", "/oauth/revoke"),
    *("/sign-in/sso", "/sign-in/callback", "/sign-in/callback/confirm"),
    *("/account/link", "/account/unlink"),
    *("/members/admit", "/members/admit/remove", "/members/lift"),
}


def address(page, value):
    return re.sub(r"{.*?}", value, page.path)


def test_every_route_is_covered_here_or_by_the_tests_of_the_tools(tmp_path):
    everything = {"oauth": True, "oidc_issuer": "http://localhost", "oidc_client_id": "any"}
    app = server.create_app(Settings(data_dir=tmp_path, _env_file=None, **everything))
    paths = {route.path.removesuffix("/") or "/" for route in app.routes}

    assert (
        paths - {page.path for page in routes.PAGES} == COVERED_WITH_THE_TOOLS | WITH_NO_STORED_WORK
    )


def test_a_hidden_id_in_an_address_answers_like_one_that_does_not_exist(boundary, visitor):
    owner, team, name = boundary
    made, browser = hidden_things(owner, team), visitor(team, name, "admin")
    form = browser.fields("/sign-out")
    by_collection = {"sessions": "sessionid", "handoffs": "filename", "exports": "filepath"}

    for page in (page for page in PAGES if "{" in page.path):
        hidden = made[by_collection[page.path.split("/")[1]]]
        for method in ("GET", "POST") if page.submit else ("GET",):
            absent, known = (
                browser.request(method, address(page, value), data=form)
                for value in (ABSENT, hidden)
            )
            assert known.status_code == absent.status_code == 404, page.path
            assert known.text == absent.text.replace(ABSENT, hidden), page.path


def test_nothing_hidden_shows_on_any_page(boundary, visitor):
    owner, team, name = boundary
    stranger, browser = team.join(name), visitor(team, name, "admin")
    same = "Invoices lose their VAT line after a refund."
    own = calls.solve(stranger, same, "The cause is the cache.")
    made = hidden_things(owner, team)
    later = calls.solve(owner, same, f"The cause is {examples.SECRET}.")
    calls.note(owner, later, f"Ban {examples.SECRET}.", "decision")
    calls.finalize(owner, later, outcome=examples.SECRET, next_actions=[examples.SECRET])
    calls.update(owner, later, project=examples.SECRET, title=examples.SECRET, mark="confirmed")
    hidden = {examples.SECRET, later, *made.values()} - {"recipe"}
    form = browser.fields("/sign-out")

    for page in (page for page in PAGES if not page.path.endswith("/events")):
        path = address(page, own)
        for query in ({}, {"q": "batch invoices", "key": "recipe"}):
            shown = browser.get(path, params=query).text
            assert [each for each in hidden if each in shown] == [], path
        for value in (made["sessionid"], made["stepid"]):
            given = dict.fromkeys(NAMING_AN_ID, value)
            assert examples.SECRET not in browser.get(path, params=given).text, path
            if page.submit:
                sent = browser.post(path, params=given, data=form | given)
                assert examples.SECRET not in sent.text, path
