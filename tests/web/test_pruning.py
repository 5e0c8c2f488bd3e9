import re

from tests.core.upkeep.test_pruning import age, left
from tests.tools import calls
from tests.web.visitors import words


def test_an_admin_sees_what_would_go_and_then_deletes_it(sqlite_team, solo, visitor):
    old, busy = calls.create(solo, "<b>Old</b> news"), calls.create(solo, "Still open")
    calls.note(solo, busy, "Ask the baker.", "next_action")
    age(sqlite_team, old, busy)
    admin, preview = visitor(sqlite_team, "root", "admin"), "/prune?older_than=90d"

    assert visitor(sqlite_team, "ben").get("/prune").status_code == 403
    assert "is not an age" in words(admin.get("/prune?older_than=3m"))
    assert "<b>Old</b> news" in admin.read(preview)
    assert "Has open next actions" in admin.read(preview)
    stale = admin.fields(preview)
    assert admin.post(f"{preview}&force=on", data=stale).status_code == 409
    assert left(solo) == {old, busy}

    admin.submit(preview)
    assert "Deleted 1 session with 0 steps." in admin.read("/prune")
    assert left(solo) == {busy}
    assert f"session.prune {old} <b>Old</b> news, by ana, 0 steps, last on" in admin.read("/audit")


def test_an_admin_is_shown_what_a_rule_will_delete_before_it_starts(sqlite_team, solo, visitor):
    age(sqlite_team, calls.create(solo, "Old news"))
    admin = visitor(sqlite_team, "root", "admin")

    assert admin.submit("/prune/rule", prune="soon").status_code == 400
    question = admin.submit("/prune/rule", prune="90d", prune_empty="on")
    assert re.search("will delete 1 session.*Old news", words(question))
    assert "workspace.set" not in admin.read("/audit")
    admin.confirm(question)
    assert "workspace.set prune: 90d" in admin.read("/audit")
    admin.submit("/prune/rule", prune="")
    assert "workspace.set prune: off" in admin.read("/audit")
