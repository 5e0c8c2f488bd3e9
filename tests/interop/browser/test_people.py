"""Joining and leaving, in Chromium, at a real provider, and through two replicas behind nginx."""

import contextlib
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from tests.harness import proxies, waiting
from tests.interop.browser.test_sign_in import node, sign_in


@pytest.fixture
def site(start_server, database, chromium):
    port, front = waiting.free_port(), waiting.free_port()
    issuer, url = f"http://127.0.0.1:{port}", f"http://localhost:{front}/thoughtline"
    settings = {"oidc_client_id": "thoughtline", "oidc_client_secret": "a+b c", "public_url": url}
    first = start_server(database.create(), oidc_issuer=issuer, **settings)
    second = start_server(first.database_url, oidc_issuer=issuer, **settings)
    with contextlib.ExitStack() as stack:
        stack.enter_context(proxies.nginx(first, second, front))
        stack.enter_context(node("provider.js", port, f"{url}/sign-in/callback"))
        waiting.until(lambda: proxies.is_listening(port), "the provider")

        def tab(*tokens, path="/"):
            page = stack.enter_context(chromium.new_context()).new_page()
            for token in tokens:
                page.goto(f"{url}/sign-in")
                page.get_by_label("Or use a token").fill(token)
                with page.expect_navigation():
                    page.keyboard.press("Enter")
            page.goto(url + path)
            return page

        yield SimpleNamespace(
            url=url,
            tab=tab,
            fail=lambda path: httpx2.get(f"{issuer}/fail{path}", trust_env=False),
            acme=stack.enter_context(first.team("acme")),
            labs=stack.enter_context(first.team("labs")),
        )


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def says(page, words):
    expect(page.locator("main")).to_contain_text(words)


def test_a_member_links_the_right_account_and_later_leaves_both_workspaces(site):
    acme, labs = site.acme, site.labs
    labs.cli("admit", "add", "--domain", "example.com")
    ana = site.tab(acme.token("ana"), path="/account")
    sign_in(ana, "ana@home.example", "Link your company account")
    says(ana, "ana@home.example will be ana")
    sign_in(ana, "a.ruiz@example.com", "Use another account")
    says(ana, "a.ruiz@example.com will be ana")
    press(ana, "Link this account")
    says(ana, "You can now sign in as ana")
    ana.go_back()
    says(ana, "You are ana in acme, a.ruiz@example.com in labs")

    admin = site.tab(labs.token("root", "admin"), acme.token("root", "admin"), path="/members")
    admin.locator("button[name=holder][value=ana]").click()
    expect(admin.locator("#ended li")).to_have_count(3)
    with admin.expect_navigation():
        admin.get_by_role("button", name="End access").dblclick()
    says(admin, "The access of ana has ended")
    expect(admin.locator("#ended")).to_contain_text("of a.ruiz@example.com in labs")

    waiting.until(lambda: "/sign-in" in ana.goto(f"{site.url}/?workspace=labs").url)
    press(ana, "Sign in with your company account")
    says(ana, "An admin has ended your access to labs")
    ana.get_by_role("link", name="Sign in another way").click()
    sign_in(ana, "")
    says(ana, "The sign-in was cancelled")

    admin.goto(f"{site.url}/members")
    admin.get_by_label("Member", exact=True).fill("ana")
    press(admin, "Invite by link")
    says(admin, "Give a new colleague another name")
    press(admin, "It is the same person")
    ana.goto(admin.locator("#secret pre").inner_text())
    press(ana, "Accept with your company account")
    press(ana, "Join with this account")
    says(ana, "You can now sign in as ana")


def test_a_token_member_comes_by_the_company_button_and_stays_one_member(site):
    site.acme.cli("admit", "add", "--domain", "example.com")
    token, page = site.acme.token("Kit"), site.tab(path="/decisions")
    sign_in(page, "cat@example.com")
    page.get_by_label("Or give your token").fill(token)
    press(page, "Continue with my token")
    with page.expect_navigation():
        page.get_by_role("button", name="Link this account").dblclick()
    page.wait_for_url("**/decisions*")
    expect(page.locator("summary", has_text="Account of")).to_contain_text("Kit")

    page.goto(f"{site.url}/account")
    press(page, "Unlink…")
    press(page, "Unlink")
    says(page, "cat@example.com is no longer linked to Kit")


def test_someone_under_their_address_accepts_an_invitation_though_the_provider_fails(site):
    site.acme.cli("admit", "add", "--domain", "example.com")
    sign_in(page := site.tab(), "cat@example.com")
    page.goto(site.acme.cli("invite", "Cat", public_url=site.url).stdout)
    site.fail("/.well-known/openid-configuration")
    press(page, "Accept with your company account")
    says(page, "HTTP 503")
    site.fail("/token")
    press(page, "Accept with your company account")
    press(page, "Try again with your invitation")
    says(page, "That member becomes Cat for good")
    press(page, "Join with this account")
    expect(page.locator("summary", has_text="Account of")).to_contain_text("Cat")
