"""The pages of next actions and of the digest."""

from tests.tools import calls
from tests.web.visitors import link, words


def test_an_outcomes_action_is_taken_released_and_resolved(sqlite_team, visitor):
    ana = sqlite_team.join("ana")
    session = calls.create(ana)
    calls.finalize(ana, session, outcome="Add an index.", next_actions=["Tell <b>support</b>."])
    action = ana.call("list_actions")["actions"][0]["id"]
    ben, cy = visitor(sqlite_team, "ben"), visitor(sqlite_team, "cy")
    reader = visitor(sqlite_team, "rae", "reader")

    assert "1 next action" in ben.read("/")
    assert "Take" not in reader.read("/actions")
    assert reader.submit("/actions/assign", take=action).status_code == 403
    assert ben.submit("/actions/assign", take=action).status_code == 303
    late = cy.submit("/actions/assign", take=action)
    assert late.status_code == 409
    assert '"ben" has this action already' in words(late)
    assert "Tell <b>support</b>." in ben.read("/actions?whose=mine")
    assert "No open action" in ben.read("/actions?whose=nobody")
    assert "ben has it" in ben.read(link(ben.get("/actions"), "Nightly report is slow"))
    assert ben.submit("/actions/assign", release=action).status_code == 303
    assert "Take" in cy.read("/actions")
    assert "That action is no longer here" in words(cy.submit("/actions/assign", take="deleted"))

    resolved = cy.submit(link(cy.get("/actions"), "Resolve"), content="Told them.")
    assert resolved.headers["Location"] == f"/actions?workspace={sqlite_team.name}"
    assert "No open action" in cy.read("/actions")
    assert "Resolves next action 1 of the outcome" in cy.read(f"/sessions/{session}")


def test_the_note_form_assigns_an_action(sqlite_team, visitor):
    ana = sqlite_team.join("ana")
    form, ben = f"/sessions/{calls.create(ana)}/note", visitor(sqlite_team, "ben")
    typed = {"content": "Rotate the key.", "kind": "next_action"}
    assert "no member" in words(ben.submit(form, **typed, assignee="zed"))
    ben.submit(form, **typed, assignee="Ana")
    assert ana.call("list_actions", assignee="me")["actions"][0]["author"] == "ben"


def test_the_digest_is_a_page_or_markdown_in_the_browsers_time_zone(sqlite_team, browse):
    ana = sqlite_team.join("ana")
    calls.note(ana, calls.create(ana), "Use <i>Kafka</i>.", "decision")
    address = sqlite_team.server.base_url + "/digest?since=today"
    page = browse(address, ana.token, timezone_id="Asia/Tokyo")

    assert "(JST)" in page.inner_text(".heading")
    assert "Use <i>Kafka</i>." in page.inner_text(".digest")
    markdown = page.request.get("/digest?since=today").text()
    assert markdown.startswith("# Digest")
    assert r"- Use \<i>Kafka\</i>. — [Nightly report is slow](http://" in markdown
