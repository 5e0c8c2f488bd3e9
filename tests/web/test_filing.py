"""Titles, privacy, marks, moves and projects, through their forms."""

import re

import pytest
from playwright.sync_api import expect

from tests.tools import calls
from tests.web.tabs import send
from tests.web.visitors import link, start, steps_of, words
from thoughtline.web.pages import filing


def test_a_session_is_renamed_hidden_and_shared(sqlite_team, solo, visitor):
    _, path = start(sqlite_team.join("ana"), project="web")
    ana, ben = visitor(sqlite_team, "ana"), visitor(sqlite_team, "ben", "admin")

    assert ben.submit(f"{path}/edit", title="<Slow> search", project="").status_code == 303
    assert "<Slow> search" in ana.read("/")
    assert "web" not in ana.read(path)
    assert link(ben.get(path), "Make private") is None
    assert ben.submit(f"{path}/privacy").status_code == 403

    hiding = ana.fields(link(ana.get(path), "Make private"))
    for _ in range(2):
        ana.post(f"{path}/privacy", data=hiding)
    assert "Private" in ana.read("/")
    assert ben.get(path).status_code == 404
    ana.submit(link(ana.get(path), "Share"))
    assert "Private" not in ben.read(path)


def test_a_mark_shows_with_who_gave_it_and_why(sqlite_team, solo, visitor):
    original, original_path = start(solo, "The original")
    session, path = start(solo)
    calls.note(solo, session, "Add a pool.", "decision")
    ben = visitor(sqlite_team, "ben")

    ben.submit(f"{path}/mark", mark="wrong", reason="It was <b>DNS</b>.", listed=original)
    assert "Marked wrong B ben" in ben.read(path)
    assert "It was <b>DNS</b>." in ben.read(path)
    assert all("Wrong" in ben.read(page) for page in ("/", "/?q=pool", "/decisions"))

    refused = ben.submit(f"{path}/mark", mark="duplicate", reason="Kept.")
    assert ("Choose the original" in words(refused), "Kept." in refused.text) == (True, True)
    ben.submit(
        f"{path}/mark", mark="duplicate", duplicate_of=f"https://t.example{original_path}?a#b"
    )
    assert link(ben.get(path), "The original").startswith(f"{original_path}?")
    ben.submit(f"{path}/mark", mark="none")
    assert "Marked" not in ben.read(path)


def test_a_step_is_moved_from_its_menu(sqlite_team, visitor):
    ana = sqlite_team.join("ana")
    (source, path), (target, target_path) = start(ana, "Wrong", "Stray"), start(ana, "Right")
    browser = visitor(sqlite_team, "ana")
    form = link(browser.get(path), "Move to another session")

    assert link(visitor(sqlite_team, "ben").get(path), "Move to another session") is None
    assert "not found" in words(browser.submit(form, to="absent"))
    fields = browser.fields(form) | {"listed": target}
    for _ in range(2):
        assert browser.post(form, data=fields).headers["location"].startswith(target_path)
    assert (steps_of(ana, source), calls.contents(ana, target)) == ([], ["Stray"])


def test_projects_are_listed_and_merged(sqlite_team, solo, visitor):
    for project in ("shop", "web & api", "Web_&_API"):
        start(solo, project=project)
    solo.call("set_knowledge", key="pool", value=20, project="web & api")
    ben = visitor(sqlite_team, "ben")
    assert "shop 1 0 Rename or merge web & api 2 1" in ben.read(link(ben.get("/"), "Projects"))

    solo.call("set_knowledge", key="pool", value="ten", project="shop")
    form = link(ben.get("/projects"), "Rename or merge")
    question = ben.submit(form, project="shop", to="web & api")
    assert "This moves 1 session and 1 knowledge entry" in words(question)
    assert "Stays in force pool ten 20" in words(question)
    assert "shop 1 1" in ben.read("/projects")

    ben.confirm(question)
    after = ben.read("/projects")
    assert ("Merged 1 session" in after, "web & api 3 1" in after) == (True, True)


def test_a_new_mark_does_not_take_over_the_old_reason(sqlite_team, solo, visitor):
    session, path = start(solo)
    calls.update(solo, session, mark="wrong", reason="It was DNS.")
    ben = visitor(sqlite_team, "ben")
    form = ben.get(f"{path}/mark")
    assert "Marked wrong A ana" in words(form)
    assert "It was DNS." not in form.text.partition("<textarea")[2]

    ben.submit(f"{path}/mark", mark="wrong")
    assert re.search("stays as it was.*Marked wrong A ana .* It was DNS.", ben.read(path))
    ben.submit(f"{path}/mark", mark="confirmed")
    assert "DNS" not in ben.read(path).partition("Marked confirmed B ben")[2]
    calls.update(solo, session, mark="outdated", reason="It moved.")
    assert "It moved." not in str(calls.update(solo, session, mark="confirmed")["mark"])


@pytest.mark.slow
def test_another_original_is_chosen_when_the_present_one_is_old(solo, tab):
    old, (session, path) = calls.create(solo, "Old original"), start(solo)
    calls.update(solo, session, duplicate_of=old)
    *_, new = (calls.create(solo, f"Newer {n}") for n in range(filing.SESSIONS_SUGGESTED + 1))
    page = tab(f"{path}/mark")
    expect(page.get_by_label("Original", exact=True)).to_have_value(old)
    page.get_by_label("Original", exact=True).select_option(new)
    send(page, "Save")
    expect(page.locator("#mark")).to_contain_text(f"Newer {filing.SESSIONS_SUGGESTED}")
