"""Who gets in through the identity provider, and as whom."""

import json
import re

from tests.harness import servers, waiting
from tests.oauth import providers
from tests.oauth.flows import OAuthClient, error_of, status_of
from tests.oauth.people import admit, guest_token, invite, revoke, whoami
from tests.web.visitors import secret_on, words
from thoughtline.db.tables import tokens
from thoughtline.models import now


def test_a_rule_admits_a_verified_domain_and_the_link_is_followed(
    team, visitor, arrive, cat, domain
):
    admit(team, "--domain", f"@{domain.upper()}")
    answer = arrive(browser := visitor(team), cat, "/sign-in/sso?next=/decisions")
    assert answer.headers["location"] == "/decisions"
    assert whoami(browser) == (cat["email"], team.name, "writer")
    arrive(browser := visitor(team), cat | {"email": f"renamed@{domain}"})
    assert whoami(browser)[0] == cat["email"]


def test_anyone_else_is_told_that_they_have_no_access(sqlite_team, visitor, arrive, cat, domain):
    admit(sqlite_team, "--domain", domain)
    for changes in (
        {"email_verified": False},
        {"email_verified": "false"},
        {"email_verified": None},
        {"email": f"cat@sub.{domain}"},
        {"email": f"{domain}@other.example"},
        {"email": None, "preferred_username": cat["email"]},
    ):
        answer = arrive(browser := visitor(sqlite_team), cat | changes)
        assert (answer.status_code, "You have no access" in words(answer)) == (403, True), changes
        assert whoami(browser) is None


def test_each_wrong_answer_of_the_provider_is_refused(sqlite_team, visitor, arrive, cat, domain):
    admit(sqlite_team, "--domain", domain)
    for claims, options, cause in [
        ({"aud": "another"}, {}, "Audience"),
        ({"aud": [providers.CLIENT_ID, "another"], "azp": "another"}, {}, "another application"),
        ({"iss": "https://other.example"}, {}, "issuer"),
        ({"nonce": "another"}, {}, "nonce"),
        ({"sub": "s" * 256}, {}, "1 to 255 characters"),
        ({"exp": 1}, {}, "expired"),
        ({}, {"key": providers.new_key()}, "Signature"),
        ({}, {"algorithm": "none"}, "not allowed"),
        ({}, {"algorithm": "HS256", "key": "a shared secret that is long enough"}, "not allowed"),
        ({}, {"answer": {"iss": "https://other.example"}}, "another issuer"),
        ({}, {"answer": {"state": "another"}}, "not begun in this browser"),
        ({}, {"user_info": {"sub": "another"}}, "someone else"),
    ]:
        answer = arrive(browser := visitor(sqlite_team), cat | claims, **options)
        assert (answer.status_code, cause in words(answer)) == (403, True), words(answer)
        assert whoami(browser) is None


def test_another_browser_cannot_finish_a_sign_in(sqlite_team, visitor, provider, cat, domain):
    admit(sqlite_team, "--domain", domain)
    began = visitor(sqlite_team)
    left = began.post("/sign-in/sso", data=began.fields("/sign-in"))
    query = provider.sign_in(left.headers["location"], cat)
    assert visitor(sqlite_team).get("/sign-in/callback", params=query).status_code == 403
    assert began.get("/sign-in/callback", params=query).status_code == 303


def test_groups_give_the_highest_role_and_follow_the_provider(team, visitor, arrive, cat, domain):
    admit(team, "--group", f"staff-{domain}", "--role", "reader")
    admit(team, "--group", f"leads-{domain}", "--role", "admin")
    both = {"groups": [f"staff-{domain}", f"/leads-{domain}"]}
    arrive(browser := visitor(team), cat, user_info=both)
    assert whoami(browser)[2] == "admin"
    access = OAuthClient(team.server).tokens(browser)["access_token"]

    arrive(browser, cat | {"groups": [f"staff-{domain}"]})
    assert whoami(browser)[2] == "reader"
    assert "FORBIDDEN" in team.connect(access).fails("create_session", title="Not any more")
    assert arrive(visitor(team), cat).status_code == 403
    assert (whoami(browser), status_of(team.server, access)) == (None, 401)


def test_someone_in_two_workspaces_switches_between_them(
    team, rivals, visitor, arrive, cat, domain
):
    admit(team, "--domain", domain)
    admit(rivals, "--domain", domain, "--role", "reader")
    arrive(browser := visitor(team), cat)
    seen = set()
    for _ in range(2):
        seen.add(whoami(browser)[1:])
        other = re.search(r'value="([^"]+)">Switch', browser.get("/account").text)[1]
        assert browser.submit("/switch", workspace=other).status_code == 303
    assert seen == {(team.name, "writer"), (rivals.name, "reader")}


def test_access_is_paused_until_the_provider_confirms_it_again(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain)
    arrive(browser := visitor(team), cat)
    client = OAuthClient(team.server)
    issued = client.tokens(browser)
    team.server.sql(tokens.update().filter_by(name=cat["email"]).values(recheck_at=now()))
    waiting.until(lambda: status_of(team.server, issued["access_token"]) == 401)
    waiting.until(lambda: whoami(browser) is None)
    assert error_of(client.refresh(issued)) == "invalid_grant"
    arrive(browser, cat)
    assert status_of(team.server, issued["access_token"]) == 200


def test_removing_a_rule_ends_the_access_that_it_gave(team, visitor, arrive, cat, domain):
    admin, rule = visitor(team, "root", "admin"), {"claim": "domain", "value": domain}
    assert admin.post("/members/admit", data=admin.fields("/sign-out") | rule).status_code == 303
    assert json.loads(team.cli("admit", "list", "--json").stdout) == [
        {"workspace": team.name, **rule, "role": "writer"}
    ]
    arrive(browser := visitor(team), cat)
    assert f"{domain} domain Writer" in admin.read("/members")
    admin.post("/members/admit/remove", data=admin.fields("/sign-out") | rule)
    assert whoami(browser) is None
    assert arrive(browser, cat).status_code == 403
    assert re.search("rule.remove.*account.admit.*rule.set", admin.read("/audit"))


def test_no_rule_lets_a_revoked_member_back_in_but_an_invitation_does(
    team, visitor, arrive, cat, domain
):
    admit(team, "--domain", domain)
    arrive(browser := visitor(team), cat)
    revoke(team, cat["email"])
    assert arrive(browser, cat).status_code == 403
    query = invite(team, cat["email"], "--role", "reader", "--same-person")
    arrive(browser, cat, f"/sign-in/sso?{query}")
    arrive(browser := visitor(team), cat)
    assert whoami(browser) == (cat["email"], team.name, "reader")


def test_an_invitation_admits_one_account_whatever_its_address(team, visitor, arrive, cat):
    query = invite(team, "Cat")
    browser = visitor(team)
    assert "Accept with your company account" in browser.read(f"/join?{query}")
    assert browser.submit(f"/join?{query}").status_code == 403
    arrive(browser, cat | {"email_verified": False}, f"/sign-in/sso?{query}")
    assert whoami(browser) == ("Cat", team.name, "writer")
    assert "has been used" in words(visitor(team).get(f"/join?{query}"))


def test_a_member_links_their_account_and_keeps_their_history(team, visitor, arrive, cat):
    team.join("ana", private="true").call("create_session", title="My own notes")
    arrive(linking := visitor(team, "ana"), cat, "/account/link")
    assert "You can now sign in as ana" in linking.read("/account")
    team.revoke("ana")
    arrive(browser := visitor(team), cat)
    assert whoami(browser) == ("ana", team.name, "writer")
    assert "My own notes" in browser.read("/")


def test_an_address_never_takes_over_the_member_of_that_name(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain)
    team.token(cat["email"], "admin")
    answer = arrive(visitor(team), cat)
    assert (answer.status_code, "link your account" in words(answer)) == (403, True)


def test_a_token_that_ends_cannot_be_turned_into_an_account(sqlite_team, visitor, arrive, cat):
    token = guest_token(sqlite_team, "guest")
    answer = arrive(visitor(sqlite_team).sign_in(token), cat, "/account/link")
    assert "would outlast the token" in words(answer)


def test_a_link_is_made_only_for_the_sign_in_that_asked(sqlite_team, visitor, provider, cat):
    browser = visitor(sqlite_team, "ana")
    left = browser.post("/account/link", data=browser.fields("/sign-out"))
    browser.sign_in(sqlite_team.token("root", "admin"))
    answer = browser.get(
        "/sign-in/callback", params=provider.sign_in(left.headers["location"], cat)
    )
    assert "no account was linked" in words(browser.get(answer.headers["location"]))


def test_doctor_checks_the_issuer_and_prints_the_redirect(command, provider):
    settings = provider.settings | {"public_url": "https://think.example/team"}
    done = command("doctor", **settings)
    assert re.search("ok +sign-in .* https://think.example/team/sign-in/callback", done.stdout)
    for issuer, cause in [
        (provider.issuer.replace("127.0.0.1", "localhost"), "They must be the same"),
        (f"{provider.issuer}/realms/none", "HTTP 404"),
        (f"http://127.0.0.1:{waiting.free_port()}", "cannot be reached"),
    ]:
        done = command("doctor", **settings | {"oidc_issuer": issuer})
        assert (done.returncode, cause in done.stdout) == (1, True), done.stdout


def test_a_token_that_ends_links_an_account_that_a_rule_admits(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain, "--role", "reader")
    arrive(visitor(team), cat)
    arrive(browser := visitor(team).sign_in(guest_token(team, "guest")), cat, "/account/link")
    assert whoami(browser) == ("guest", team.name, "reader")


def test_a_token_for_a_script_makes_nobody_its_member(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain)
    ana = visitor(team, "ana")
    assert "Link your company account" in ana.read("/account")
    script = secret_on(ana.submit("/account", name="Script", role="reader"))
    browser = visitor(team).sign_in(script)
    assert "Link your company account" not in browser.read("/account")
    assert "a token that an admin made" in words(arrive(browser, cat, "/account/link"))
    assert whoami(browser) == ("ana", team.name, "reader")


def test_linking_undoes_no_revocation_and_no_lower_role(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain, "--role", "admin")
    arrive(visitor(team), cat)
    revoke(team, cat["email"])
    guest = visitor(team).sign_in(guest_token(team, cat["email"], "--same-person"))
    assert arrive(guest, cat, "/account/link").status_code == 403

    query = invite(team, cat["email"], "--role", "reader", "--same-person")
    arrive(browser := visitor(team), cat, f"/sign-in/sso?{query}")
    for linking in (browser, guest):
        assert arrive(linking, cat, "/account/link").is_error
    assert whoami(browser)[2] == "reader"


def test_whoever_revokes_a_token_is_told_that_its_account_stays(sqlite_team, visitor, arrive, cat):
    token = sqlite_team.token("ana")
    arrive(visitor(sqlite_team).sign_in(token), cat, "/account/link")
    warning = "ana keeps access as writer, through a company account"
    assert visitor(sqlite_team, "root", "admin").read("/members").count(warning) == 1
    assert warning in sqlite_team.cli("token", "revoke", token).stderr


def test_a_name_never_takes_over_the_sessions_of_someone_with_no_token(
    team, visitor, arrive, cat, domain
):
    local = {"database_url": team.server.database_url, "workspace": team.name, "member": "dan"}
    team.attach(servers.on_stdio("stdio", **local)).call("create_session", title="Dan's own")
    admit(team, "--group", domain)
    claims = {"sub": cat["sub"], "preferred_username": "dan", "groups": [domain]}
    assert "has a member dan already" in words(arrive(visitor(team), claims))


def test_a_name_that_cannot_be_a_members_is_passed_over(sqlite_team, visitor, arrive, domain):
    admit(sqlite_team, "--group", domain)
    claims = {"sub": domain, "email": "a\nb", "preferred_username": " ", "groups": [domain]}
    arrive(browser := visitor(sqlite_team), claims)
    assert whoami(browser)[0] == domain
    assert "no usable name" in words(arrive(browser, claims | {"sub": " "}))
