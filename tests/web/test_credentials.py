"""Credentials that are typed into a form, or uploaded in a file."""

import json
import re

from tests.harness import fakes, traces
from tests.web.visitors import start, steps_of, words
from thoughtline.core.accounts import policies
from thoughtline.web import routes

_FREE_TEXT = re.compile(r'<(?:textarea|input) id="field-\w+" name="(\w+)"')


def test_no_field_of_any_form_stores_a_credential(sqlite_team, visitor):
    ana, token = sqlite_team.join("ana"), fakes.github_token()
    ana.call("set_knowledge", key="oven", value="Gas")
    admin, told = visitor(sqlite_team, "root", "admin"), 0
    for page in (page for page in routes.PAGES if page.submit and page.role):
        session_id, _ = start(ana, "Slow checkout", "A note.")
        path = page.path.replace("{session_id}", session_id) + "?key=oven"
        for name in _FREE_TEXT.findall(admin.get(path).text):
            plain = {"content": "a", "outcome": "a", "key": name, "value": "a", "member": "a"}
            reply = admin.submit(
                path, **plain | {name: f"It is {token}"}, token_id="none", holder="none"
            )
            if reply.is_redirect:
                told += "masked: GitHub token" in admin.read(reply.headers["location"])
            ana.call("reopen_session", session_id=session_id)

    assert told >= 12
    assert traces.columns_with(sqlite_team, token[4:]) == set()


def test_a_value_is_masked_by_its_key_when_it_is_made_and_when_it_is_edited(sqlite_team, visitor):
    ben, secret = visitor(sqlite_team, "ben"), fakes.password()
    made = ben.submit("/knowledge/new", key="db.password", value=secret)
    edited = ben.submit("/knowledge/edit?key=db.password", value=f'"{secret}"', is_json="on")

    assert made.is_redirect
    assert edited.is_redirect
    assert traces.columns_with(sqlite_team, secret) == set()


def test_the_next_page_warns_once(sqlite_team, visitor):
    session_id, path = start(ana := sqlite_team.join("ana"))
    sqlite_team.run(lambda db: policies.change(db, sqlite_team.operator, secrets="warn"))
    ben, token = visitor(sqlite_team, "ben"), fakes.github_token()
    ben.submit(f"{path}/note", content=token)

    assert "holds a credential (GitHub token)" in ben.read(path)
    assert "holds a credential" not in ben.read(path)
    assert [step["content"] for step in steps_of(ana, session_id)] == [token]


def test_an_uploaded_file_is_masked(sqlite_team, visitor):
    ben, token = visitor(sqlite_team, "ben"), fakes.github_token()
    config = json.dumps({"projectKnowledge": {"ci": token}})
    reply = ben.post("/import", data=ben.fields("/import"), files={"file": ("config.json", config)})

    assert "masked: GitHub token" in words(reply)
    assert traces.columns_with(sqlite_team, token) == set()
