"""The form in which a person writes a finding."""

from tests.harness import fakes
from tests.tools import calls
from tests.web.visitors import hidden_fields, link, start, words


def test_a_finding_is_written_once_masked_and_then_edited(team, ana, visitor):
    session, path = start(ana, "Slow checkout", "It began on Monday.")
    ben, secret = visitor(team, "ben"), fakes.github_token()
    form = link(ben.get(path), "Record finding")
    typed = ben.fields(form) | {
        "problem": "Checkout is <b>slow</b>.",
        "content": "Add an index.",
        "checked": f"Ran it with {secret}",
        "ruled_out": "The CDN.\r\n\r\nThe disk.",
        "files": "./db/orders.py",
    }

    assert ben.post(form, data=typed | {"csrf": "stale"}).status_code == 403
    assert visitor(team, "rae", "reader").submit(form, **typed).status_code == 403
    assert [ben.post(form, data=typed).status_code for _ in range(2)] == [303, 303]
    (step,) = calls.steps(ana, session, kind="finding")
    assert (step["ruled_out"], step["files"]) == (["The CDN.", "The disk."], ["db/orders.py"])
    assert secret not in str(step)
    assert "Checkout is <b>slow</b>." in ben.read(path)

    calls.finalize(ana, session)
    assert "Add an index." in ben.read(link(ben.get(path), "Edit finding"))
    ben.submit(form, problem="Checkout is slow.", content="Add two indexes.")
    (listed,) = ana.call("list_sessions")["sessions"]
    assert (listed["answer"], listed["basis"]) == ("Add two indexes.", "stated")


def test_a_refused_finding_comes_back_with_a_teammates_beside_it(sqlite_team, solo, visitor):
    session = calls.solve(solo, "Checkout is slow.", "The root cause is a cold cache.")
    ben, form = visitor(sqlite_team, "ben"), f"/sessions/{session}/finding"
    assert "cold cache" not in ben.read(form)
    assert "The answer is blank" in words(ben.submit(form, problem="Slow.", content=" "))

    typed = {"problem": "Checkout is slow.", "content": "Mine."}
    opened = ben.fields(form)
    calls.record(solo, "Checkout is slow.", "Theirs.", sessionId=session)
    refused = ben.post(form, data=opened | typed)
    assert refused.status_code == 409
    assert all(said in words(refused) for said in ("Theirs.", "Mine."))
    assert ben.post(form, data=hidden_fields(refused) | typed).status_code == 303


def test_an_outdated_session_links_to_what_replaced_it(sqlite_team, solo, visitor):
    old = calls.record(solo, "Which port has the bastion?", "It is 22.")["sessionId"]
    new = calls.record(solo, "The bastion refuses SSH.", "Use 40022.", replaces=old)["sessionId"]
    page = visitor(sqlite_team, "ben").get(f"/sessions/{old}")
    assert link(page, "The bastion refuses SSH.").startswith(f"/sessions/{new}")


def test_an_old_handoff_shows_what_was_found_since(sqlite_team, solo, visitor):
    session = calls.record(solo, "Which port has the bastion?", "It is 22.")["sessionId"]
    path = f"/handoffs/{solo.call('sequentialthinking_handoff')['filename']}"
    ben = visitor(sqlite_team, "ben")
    assert "The session now" not in ben.read(path)
    calls.record(solo, "Which port has the bastion?", "It is 40022.", sessionId=session)
    assert "The session now Stated It is 40022. Brief Answer It is 22." in ben.read(path)
