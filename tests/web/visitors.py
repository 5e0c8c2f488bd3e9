"""The pages over plain HTTP, as a browser with no JavaScript sees them."""

import html
import json
import re

import httpx2

from tests.formats import files
from tests.harness import teams


class Visitor(httpx2.Client):
    def __init__(self, server, **headers):
        headers = {"Accept": "text/html", **headers}
        super().__init__(base_url=server.base_url, headers=headers, **teams.HTTP_OPTIONS)

    def fields(self, path):
        """The hidden fields of the page at `path`."""
        return hidden_fields(self.get(path))

    def submit(self, path, **typed):
        """Open a form, and send it."""
        return self.post(path, data=self.fields(path) | typed)

    def confirm(self, question):
        """Say yes on the page that a form was answered with."""
        return self.post(question.url, data=hidden_fields(question) | {"confirmed": ""})

    def sign_in(self, token):
        assert self.submit("/sign-in", token=token).status_code == 303
        return self

    def read(self, path):
        page = self.get(path)
        assert page.status_code == 200, (path, words(page))
        return words(page)


def hidden_fields(page):
    found = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    return {name: html.unescape(value) for name, value in found}


def words(page):
    """The text of a page's main part, on one line."""
    main = page.text.partition("<main")[2].partition(">")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def secret_on(page):
    assert page.status_code == 200, words(page)
    return re.search(r'id="secret".*?<pre[^>]*>(.*?)</pre>', page.text, re.S)[1]


def link(page, name):
    """Where the first link with this text leads, or None."""
    found = re.search(rf'href="([^"#]*)[^"]*"[^>]*>{re.escape(name)}</a>', page.text)
    return found and html.unescape(found[1])


def start(member, title="Slow checkout", *notes, **arguments):
    """A session with these notes. Returns its id and the path of its page."""
    session_id = member.call("create_session", title=title, **arguments)["session_id"]
    for content in notes:
        member.call("add_step", session_id=session_id, content=content)
    return session_id, f"/sessions/{session_id}"


def steps_of(member, session_id):
    return member.call("read_session", session_id=session_id, view="steps")["steps"]


def long_archive(count, **fields):
    notes = [files.note(n, f"Note {n}.", position=n, **fields) for n in range(1, count + 1)]
    return json.dumps(files.notes_archive(notes, name="long"))
