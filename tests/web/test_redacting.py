"""The pages that take something out."""

from tests.harness import fakes, traces
from tests.tools import calls
from tests.web.visitors import link, start, words


def test_an_admin_sets_the_rule_finds_a_credential_and_redacts_it(sqlite_team, solo, visitor):
    admin, token = visitor(sqlite_team, "root", "admin"), fakes.github_token()
    assert admin.submit("/redact/rule", secrets="none").status_code == 400
    admin.submit("/redact/rule", secrets="off")
    session_id, _ = start(solo, "CI fails", f"It uses {token}.")
    admin.submit("/redact/rule", secrets="mask")

    scan = admin.get("/redact?scan=1")
    assert "Step main:1 CI fails GitHub token" in words(scan)
    assert token in admin.read(link(scan, "main:1"))
    assert "at least 4" in words(admin.submit("/redact", text="a"))
    question = admin.submit("/redact", text=token)
    assert "Found in 1 step. Place Name Session Found Step main:1 CI fails" in words(question)
    assert traces.columns_with(sqlite_team, token)

    admin.confirm(question)
    assert "Redacted from 1 step." in admin.read("/redact")
    assert calls.contents(solo, session_id) == ["It uses [redacted]."]
    assert "text.redact 1 step" in admin.read("/audit")
    assert traces.columns_with(sqlite_team, token) == set()


def test_an_author_redacts_a_step_even_a_revised_one(sqlite_team, solo, visitor):
    session_id, path = start(solo, "Login fails", "It is swordfish.")
    calls.note(solo, session_id, "It is in the vault.", supersedes_step_id="main:1")
    ana, ben = visitor(sqlite_team, "ana"), visitor(sqlite_team, "ben")
    form = link(ana.get(path), "Redact")

    assert link(ben.get(path), "Redact") is None
    assert ben.submit(form, text="swordfish").status_code == 403
    assert "at least 4" in words(ana.submit(form, text=""))
    ana.submit(form, text="swordfish")
    assert calls.contents(solo, session_id)[0] == "It is [redacted]."
    ana.submit(form, whole="on")
    assert calls.contents(solo, session_id) == ["[redacted]", "It is in the vault."]


def test_an_author_purges_a_deleted_entry(sqlite_team, solo, visitor):
    solo.call("set_knowledge", key="login", value="swordfish")
    solo.call("delete_knowledge", key="login")
    ana, ben = visitor(sqlite_team, "ana"), visitor(sqlite_team, "ben")

    assert "Purge" not in ben.read("/knowledge/entry?key=login")
    assert ben.submit("/knowledge/purge?key=login", version=2).status_code == 403
    assert "just changed" in words(ana.submit("/knowledge/purge?key=login", version=1))
    ana.submit("/knowledge/purge?key=login")
    assert "are purged" in ana.read("/knowledge")
    assert traces.columns_with(sqlite_team, "swordfish") == set()
