"""Nobody becomes a member by accident, or becomes two, and each failure has a next step."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.harness import waiting
from tests.oauth.flows import status_of
from tests.oauth.people import admit, invite, press, reply, whoami
from tests.web.visitors import link, secret_on, words
from thoughtline.core.access import merging
from thoughtline.db import writes
from thoughtline.db.tables import tokens
from thoughtline.models import now

CONFIGURATION = "/.well-known/openid-configuration"


def prompt_of(left):
    return parse_qs(urlsplit(left.headers["location"]).query).get("prompt")


def come_back(browser, provider, left, claims):
    query = provider.sign_in(left.headers["location"], claims)
    return browser.get("/sign-in/callback", params=query, follow_redirects=True)


def member_names(team):
    listed = json.loads(team.cli("token", "list", "-w", team.name, "--json").stdout)
    return {each["member"] for each in listed}


def test_linking_names_the_account_and_can_take_another(team, visitor, arrive, provider, cat):
    browser, personal = (
        visitor(team, "ana"),
        {"sub": f"{cat['sub']} home", "email": "me@home.example"},
    )
    question = arrive(browser, personal, "/account/link", agree=False)
    assert "me@home.example will be ana" in words(question)
    assert "not a personal one" in words(question)
    assert arrive(visitor(team), personal).status_code == 403

    left = press(browser, question, "Use another account")
    assert prompt_of(left) == ["login"]
    question = come_back(browser, provider, left, cat)
    assert f"{cat['email']} will be ana" in words(question)
    assert reply(browser, question, answer="link").status_code == 303
    assert arrive(visitor(team), personal).status_code == 403
    assert arrive(visitor(team), cat).status_code == 303


def test_a_member_unlinks_an_account_and_that_bars_nobody(team, visitor, arrive, cat, domain):
    token = team.token("ana")
    arrive(browser := visitor(team).sign_in(token), cat, "/account/link")
    other = cat | {"sub": f"other {domain}"}
    assert "linked to" in words(arrive(visitor(team).sign_in(token), other, "/account/link"))
    script = visitor(team).sign_in(secret_on(browser.submit("/account", name="Script")))
    account = browser.fields("/account")["token_id"]
    assert script.confirm(script.submit("/account/unlink", token_id=account)).status_code == 403

    answer = browser.confirm(browser.submit("/account/unlink", token_id=account))
    assert "no longer linked to ana" in browser.read(answer.headers["location"])
    assert "no workspace here admits" in words(arrive(visitor(team), cat))
    arrive(browser.sign_in(token), cat, "/account/link")
    team.revoke("ana")
    assert "Unlink" not in browser.read("/account")


def test_signing_in_another_way_asks_the_provider_for_another_account(
    sqlite_team, visitor, arrive, cat
):
    refused = arrive(browser := visitor(sqlite_team), cat)
    assert prompt_of(press(browser, refused, "Use another account")) == ["login"]
    for path, prompt in [(link(refused, "Sign in another way"), ["login"]), ("/sign-in", None)]:
        left = press(browser, browser.get(path), "Sign in with your company account")
        assert prompt_of(left) == prompt


def test_a_token_member_who_presses_the_company_button_stays_one_member(
    team, visitor, arrive, cat, domain
):
    admit(team, "--domain", domain)
    token = team.token("Kit")
    question = arrive(browser := visitor(team), cat, "/sign-in/sso?next=/decisions", agree=False)
    assert f"Are you new to {team.name}?" in words(question)
    mistyped = reply(browser, question, token=token[:-1])
    assert "the token is unknown" in words(mistyped).lower()

    question = browser.get(reply(browser, mistyped, token=token).headers["location"])
    assert reply(browser, question, answer="link").headers["location"] == "/decisions"
    assert (whoami(browser)[0], member_names(team)) == ("Kit", {"Kit"})


def test_a_browser_that_holds_the_token_is_not_asked_for_it(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain)
    question = arrive(browser := visitor(team, "Kit"), cat, agree=False)
    assert f"I am Kit in {team.name}" in words(question)
    for who, words_on_it in [
        (team.caller("root"), "no account was linked"),
        (team.caller("Kit"), "will be Kit"),
    ]:
        asked = browser.get(reply(browser, question, token_id=who.grant_id).headers["location"])
        assert words_on_it in words(asked)


@pytest.mark.parametrize("by", ["token", "invitation"])
def test_what_was_written_under_an_address_goes_with_the_person(
    team, visitor, arrive, cat, domain, by
):
    admit(team, "--domain", domain)
    ben = team.join("ben")
    arrive(browser := visitor(team), cat)
    script = secret_on(browser.submit("/account", name="Script", role="writer"))
    interim = team.connect(script, private="true")
    own = interim.call("create_session", title="Kafka lag, in private")["session_id"]
    interim.call("add_step", session_id=own, content="The rebalance stalls.")
    chat = {"totalThoughts": 3, "nextThoughtNeeded": True, "conversationId": "chat"}
    first = interim.call("sequentialthinking", thought="Hm.", thoughtNumber=1, **chat)
    shared = ben.call("create_session", title="Shared")["session_id"]
    action = {"kind": "next_action", "content": "Rotate it.", "assignee": cat["email"]}
    ben.call("add_step", session_id=shared, **action)

    if by == "token":
        path = "/account/link"
        browser.sign_in(team.token("Kit"))
    else:
        path = f"/sign-in/sso?{invite(team, 'Kit')}"
    question = arrive(browser, cat, path, agree=False)
    assert "becomes Kit for good, with their 2 private sessions" in words(question)
    reply(browser, question, answer="link")

    assert (whoami(browser)[0], member_names(team)) == ("Kit", {"Kit", "ben"})
    assert status_of(team.server, script) == 200
    kit = team.join("Kit")
    for member in (kit, interim):
        waiting.until(lambda m=member: m.call("search_thoughts", query="rebalance")["count"] == 1)
    assert ben.call("search_thoughts", query="rebalance")["count"] == 0
    second = kit.call("sequentialthinking", thought="So.", thoughtNumber=2, **chat)
    assert second["sessionId"] == first["sessionId"]
    assert "Rotate it." in str(kit.call("list_actions", assignee="me"))
    assert cat["email"] not in str(kit.call("read_session", session_id=own, view="steps"))
    kit.call("update_session", session_id=own, private=False)
    assert ben.call("search_thoughts", query="rebalance")["count"] == 1


def test_what_an_earlier_release_stranded_comes_back_at_the_next_sign_in(
    team, visitor, arrive, cat, domain
):
    admit(team, "--domain", domain)
    arrive(browser := visitor(team), cat)
    script = secret_on(browser.submit("/account", name="Script", role="writer"))
    team.connect(script, private="true").call("create_session", title="Written meanwhile")
    team.token("Kit")
    (account,) = team.server.sql(tokens.select().filter_by(name=cat["email"]))
    relinked = {"id": f"{account.id}2", "hash": f"{account.hash}2", "member": "Kit", "rule": None}
    team.server.sql(tokens.insert().values(account._asdict() | relinked))
    team.server.sql(tokens.update().filter_by(id=account.id).values(revoked_at=now()))

    arrive(browser := visitor(team), cat)
    assert "Written meanwhile" in browser.read("/")
    assert member_names(team) == {"Kit"}


def test_a_merge_takes_the_vectors_of_private_sessions_along(model_team):
    first, second = model_team.join("first", private="true"), model_team.join("second")
    first.call("create_session", title="The database runs out of connections at night")
    model_team.wait_for_vectors()

    def finds(member):
        return "runs out" in str(
            member.call("recall", query="nightly postgres connection pool exhausted")
        )

    assert (finds(first), finds(second)) == (True, False)
    model_team.run(lambda db: writes(merging.merge)(db, "first", model_team.caller("second")))
    waiting.until(lambda: finds(second))
    assert not finds(model_team.join("first"))


def test_an_account_of_another_member_is_told_what_to_do(team, visitor, arrive, cat):
    arrive(visitor(team, "ana"), cat, "/account/link")
    query = invite(team, "ben")
    refused = arrive(visitor(team), cat, f"/sign-in/sso?{query}")
    assert 'is the member "ana"' in words(refused)
    assert "Use another account" in words(refused)
    assert "You are invited" in visitor(team).read(f"/join?{query}")


def test_a_rule_changes_its_role_only_when_that_is_meant(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain, "--role", "admin")
    arrive(browser := visitor(team), cat)
    rule = {"claim": "domain", "value": domain.upper(), "admitted_as": "reader"}
    assert "would leave none" in words(browser.submit("/members/admit", **rule))
    demoting = ["admit", "add", "--domain", domain, "--role", "reader"]
    assert "would leave none" in team.cli(*demoting, check=False).stderr
    assert browser.read("/members").count("leaves the workspace with no admin") == 2

    root = visitor(team, "root", "admin")
    assert "give --role" in team.cli("admit", "add", "--domain", domain, check=False).stderr
    question = root.submit("/members/admit", **rule)
    assert f'as admin. Making that reader pauses "{cat["email"]}"' in words(question)
    assert whoami(browser)[2] == "admin"
    root.confirm(question)
    assert "no longer as reader" in admit(team, "--domain", domain, "--role", "writer")


@pytest.mark.parametrize("failing", [CONFIGURATION, "/token", "/keys"])
def test_an_invitation_outlasts_a_failure_of_the_provider(
    sqlite_team, visitor, provider, cat, failing
):
    browser, accept = visitor(sqlite_team), "Accept with your company account"
    page = browser.get(f"/join?{invite(sqlite_team, 'Kit')}")
    provider.failing = {CONFIGURATION}
    page = press(browser, page, accept)
    assert "HTTP 503" in words(page)
    provider.failing = set()
    left = press(browser, page, accept)
    provider.failing = {failing}
    page = come_back(browser, provider, left, cat)
    assert (page.status_code, "HTTP 503" in words(page)) == (503, True)
    provider.failing = set()
    left = press(browser, page, "Try again with your invitation")
    reply(browser, come_back(browser, provider, left, cat), answer="link")
    assert whoami(browser)[0] == "Kit"


def test_failing_user_info_costs_only_the_claims_that_it_would_give(
    team, visitor, arrive, provider, cat, domain
):
    admit(team, "--domain", domain)
    admit(team, "--group", domain, "--role", "admin")
    provider.failing = {"/userinfo"}
    arrive(browser := visitor(team), cat)
    assert whoami(browser)[2] == "writer"
    provider.failing = set()
    arrive(browser, cat, user_info={"groups": [domain]})
    provider.failing = {"/userinfo"}
    arrive(browser, cat)
    assert "No rule for a group could be checked" in browser.read("/")
    assert whoami(browser)[2] == "admin"
    assert arrive(visitor(team), {"sub": f"nameless {domain}"}).status_code == 503


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_too_many_groups_are_named_as_the_cause(sqlite_team, visitor, arrive, cat, domain, overage):
    admit(sqlite_team, "--group", domain)
    refused = words(arrive(visitor(sqlite_team), cat | overage))
    assert "you are in too many" in refused
    assert "no workspace here admits" not in refused


@pytest.mark.parametrize(
    ("error", "advice"),
    [("access_denied", "was cancelled"), ("invalid_scope", "how it is registered")],
)
def test_an_error_of_the_provider_says_what_to_do(sqlite_team, visitor, provider, error, advice):
    browser = visitor(sqlite_team)
    left = browser.submit("/sign-in/sso?next=/decisions")
    query = provider.sign_in(left.headers["location"], {"sub": "anyone"}) | {"error": error}
    del query["code"]
    page = browser.get("/sign-in/callback", params=query)
    assert error in words(page)
    assert advice in words(page)
    assert "next=%2Fdecisions" in str(press(browser, page, "Try again").url)


def test_going_back_after_signing_in_says_so(sqlite_team, visitor, provider, cat):
    browser, join = visitor(sqlite_team), f"/join?{invite(sqlite_team, 'Kit')}"
    left = press(browser, browser.get(join), "Accept with your company account")
    question = come_back(browser, provider, left, cat)
    reply(browser, question, answer="link")
    again = words(reply(browser, question, answer="link"))
    assert ("You are Kit" in again, "nothing was done" in again) == (True, False)
    for earlier in (question.url, question.history[0].url, join, "/sign-in"):
        assert f"You are Kit in {sqlite_team.name}" in browser.read(earlier)
