"""Self-service: a member's own tokens, invitations, and signing in from more than one tab."""

import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.harness import raw, waiting
from tests.web.visitors import secret_on, start, words
from thoughtline.core.accounts import grants


def works(team, token):
    return raw.post(team.server, token, raw.message("ping")).status_code == 200


def grant_of(team, token):
    return team.run(lambda db: grants.locate(db, token))


def test_a_member_makes_a_token_at_no_higher_role_and_revokes_it(team, visitor):
    ana = visitor(team, "ana")
    assert ana.submit("/account", name="Hooks", role="admin").status_code == 403
    token = secret_on(ana.submit("/account", name="Hooks", role="reader", expires="90d"))
    assert "FORBIDDEN" in team.connect(token).fails("create_session", title="Not as a reader")
    assert "Hooks token" in ana.read("/account")
    ana.post(
        "/account/revoke", data=ana.fields("/sign-out") | {"token_id": grant_of(team, token).id}
    )
    assert not works(team, token)
    assert "Hooks token" not in ana.read("/account")


def test_a_members_token_ends_with_the_one_that_it_was_made_with(team, visitor):
    first = team.cli("token", "create", "-m", "ana", "--expires", "1d").stdout.strip()
    second = secret_on(visitor(team).sign_in(first).submit("/account", name="Script"))
    third = secret_on(visitor(team).sign_in(second).submit("/account", name="Other"))
    assert grant_of(team, third).expires_at == grant_of(team, first).expires_at
    assert works(team, third)
    team.cli("token", "revoke", first)
    waiting.until(lambda: not works(team, third))


def test_a_member_sees_and_revokes_only_their_own(sqlite_team, visitor):
    bens, higher = sqlite_team.token("ben"), sqlite_team.token("ana", "admin")
    ana = visitor(sqlite_team, "ana")
    assert grant_of(sqlite_team, bens).id not in ana.read("/account")
    for token in (bens, higher):
        form = ana.fields("/sign-out") | {"token_id": grant_of(sqlite_team, token).id}
        assert ana.post("/account/revoke", data=form).status_code == 403
        assert works(sqlite_team, token)


def test_a_form_that_is_sent_twice_makes_one_token_or_invitation(team, visitor):
    admin = visitor(team, "root", "admin")
    for path in ("/members", "/members/invite", "/account"):
        form = admin.fields("/members") | {"member": f"ben of {path}", "name": "Script"}
        with ThreadPoolExecutor(2) as pool:
            pages = list(pool.map(lambda _, p=path, f=form: admin.post(p, data=f), range(2)))
        assert secret_on(pages[0]) == secret_on(pages[1])
    assert len(team.run(lambda db: grants.list_all(db, team.operator))) == 4


def test_an_invitation_gives_one_person_a_token(team, visitor):
    admin = visitor(team, "root", "admin")
    link = secret_on(admin.submit("/members/invite", member="cat", role="reader"))
    assert not works(team, link.rpartition("=")[2])
    cat, late = visitor(team), visitor(team)
    forms = cat.fields(link), late.fields(link)
    token = secret_on(cat.post(link, data=forms[0]))
    assert (grant_of(team, token).member, grant_of(team, token).role) == ("cat", "reader")
    assert "in use here" in cat.read("/account")
    assert "has been used" in words(late.post(link, data=forms[1]))


def test_a_reloaded_page_does_not_bring_back_a_used_invitation(team, visitor):
    admin = visitor(team, "root", "admin")
    form = admin.fields("/members") | {"member": "cat"}
    link = secret_on(admin.post("/members/invite", data=form))
    secret_on(visitor(team).submit(link))
    assert "acted only the first time" in words(admin.post("/members/invite", data=form))
    assert "has been used" in words(visitor(team).get(link))
    assert "Invitation" not in admin.read("/members")
    assert re.search("cat +writer +used .* invitation", team.cli("token", "list").stdout)


def test_an_invitation_is_withdrawn_by_its_code(team, visitor):
    link = team.cli("invite", "cat", public_url=team.server.base_url).stdout.strip()
    team.cli("token", "revoke", link.rpartition("=")[2])
    assert "was withdrawn" in words(visitor(team).get(link))


def test_an_invitation_ends_with_its_members_access(team, visitor):
    link = team.cli("invite", "cat", public_url=team.server.base_url).stdout.strip()
    assert "You are invited as cat" in visitor(team).read(link)
    team.cli("token", "revoke", "--member", "cat", "--workspace", team.name)
    assert "was withdrawn" in words(visitor(team).get(link))


def test_the_last_admin_is_told_what_revoking_means(sqlite_team, visitor):
    root = visitor(sqlite_team, "root", "admin")
    root.submit("/account", name="Ends with the first", role="admin")
    sqlite_team.cli("invite", "cat", "--role", "admin")
    assert root.read("/account").count("leaves the workspace with no admin") == 1
    assert root.read("/members").count("leaves the workspace with no admin") == 1
    assert "is left with no admin" in words(root.submit("/members/revoke-all", holder="root"))
    sqlite_team.token("second", "admin")
    assert "no admin" not in root.read("/members")


def test_a_double_click_makes_one_token_and_its_expiry_is_shown(sqlite_team, browse):
    page = browse(f"{sqlite_team.server.base_url}/members", sqlite_team.token("root", "admin"))
    page.get_by_label("Member", exact=True).fill("ben")
    page.get_by_label("Expires").fill("3d")
    page.get_by_role("button", name="Create token").dblclick()
    expect(page.get_by_text("Copy it now")).to_contain_text("expires in 3 days")
    assert len(sqlite_team.run(lambda db: grants.list_all(db, sqlite_team.operator))) == 2


def test_a_second_tab_signs_out_and_in_too(sqlite_team, browse):
    token = sqlite_team.token("ana")
    first = browse(sqlite_team.server.base_url, token)
    second = first.context.new_page()
    for tab in (first, second):
        tab.goto("/sign-out")
    for tab in (first, second):
        tab.get_by_role("button", name="Sign out").click()
        expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
    for tab in (first, second):
        tab.get_by_label("Token").fill(token)
        tab.get_by_role("button", name="Sign in").click()
        expect(tab.locator("summary", has_text="Account of")).to_be_visible()


def test_signing_in_for_a_download_leaves_the_form_and_downloads(sqlite_team, browse):
    session_id, path = start(sqlite_team.join("ben"))
    page = browse(sqlite_team.server.base_url, token := sqlite_team.token("ana"))
    page.context.clear_cookies()
    page.goto(f"{path}/download?format=json")
    page.get_by_label("Token").fill(token)
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == f"{session_id}.json"
    expect(page.get_by_role("heading", name="You are signed in")).to_be_visible()
