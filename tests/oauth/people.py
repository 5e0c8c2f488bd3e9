"""What people and their admins do, in short."""

import html
import re
from urllib.parse import urlsplit

from tests.web.visitors import hidden_fields

QUESTION = "/sign-in/callback/confirm"


def arrive(provider, browser, claims, path="/sign-in/sso", answer=(), *, agree=True, **options):
    """Takes a browser to the provider and back, and says yes to what it is then asked."""
    left = browser.post(path, data=browser.fields("/sign-in"))
    query = provider.sign_in(left.headers["location"], claims, **options)
    response = browser.get("/sign-in/callback", params=query | dict(answer))
    while response.headers.get("location", "").startswith(QUESTION):
        response = browser.get(response.headers["location"])
        if agree and response.is_success:
            response = reply(browser, response, answer=_yes(response))
    return response


def reply(browser, question, **typed):
    form = re.search(f'action="{QUESTION}.*?</form>', question.text, re.S)[0]
    fields = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', form))
    return browser.post(question.url, data=fields | typed)


def _yes(question):
    return re.search(r'name="answer" value="(\w+)"', question.text)[1]


def press(browser, page, label):
    """Sends the form on `page` that has this button."""
    form = next(each for each in page.text.split("<form")[1:] if f">{label}</button>" in each)
    action = html.unescape(re.search(r'action="([^"]*)"', form)[1])
    return browser.post(action, data=hidden_fields(page))


def admit(team, *rule):
    return team.cli("admit", "add", *rule).stderr


def invite(team, member, *options):
    """The query of the invitation's link."""
    return urlsplit(team.cli("invite", member, *options).stdout.strip()).query


def revoke(team, member, *options):
    return team.cli("token", "revoke", "-m", member, "-w", team.name, *options).stderr


def guest_token(team, member, *options):
    return team.cli("token", "create", "-m", member, "--expires", "1d", *options).stdout.strip()


def whoami(browser, team=None):
    page = browser.get("/account", params={"workspace": team.name} if team else None).text
    found = re.search(
        r"Account of .*?<bdi>(.*?)<.*Signed in to .*?<bdi>(.*?)<.* as (\w+)</p>", page, re.S
    )
    return found and found.groups()
