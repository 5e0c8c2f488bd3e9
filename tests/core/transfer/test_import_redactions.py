"""A file that is imported again brings back nothing that was redacted."""

import pytest

from tests.formats import files
from tests.formats.files import pretty, staged, uid
from thoughtline.core.accounts import policies
from thoughtline.core.transfer import markers
from thoughtline.db import tables

WORD = "zanzibar"


@pytest.fixture
def root(team):
    return team.join("root", role="admin", toolsets="all")


def redact(root, text=WORD):
    root.call("redact", text=text, everywhere=True)


def stored(team, *names):
    """All that the workspace holds in the tables that an import writes."""
    ours = {"workspace_id": team.operator.workspace_id}
    written = (
        tables.metadata.tables[n]
        for n in names or ("sessions", "steps", "handoffs", "knowledge", "audit")
    )
    return str([team.server.sql(table.select().filter_by(**ours)) for table in written]).lower()


def archive(last="It is the proxy."):
    when = {"created_at": files.at(0)}
    step = {"kind": "note", "branch": f"{WORD} idea", **when}
    session = {
        "id": "ours",
        "title": f"About {WORD}",
        "project": f"{WORD}-shop",
        "mark": {"kind": "wrong", "author": "ana", "reason": f"Not {WORD}", **when},
        "branches": [{"name": f"{WORD} idea"}, {"name": WORD}, {"name": WORD.upper()}],
        "steps": [
            step | {"id": "one", "content": f"Ask {WORD}.", "sources": [{"uri": f"{WORD}.txt"}]},
            step | {"id": "two", "content": last, "details": {"tags": [WORD]}},
        ],
        "handoffs": [
            {"name": name, "version": 2, "note": WORD, "knowledge": {WORD: [WORD]}, **when}
            for name in (f"{WORD}.md", f"{WORD.upper()}.md")
        ],
        **when,
    }
    return pretty({"format": "thoughtline-archive", "version": 1, "sessions": [session]})


def test_no_part_of_a_session_comes_back(team, root):
    root.call("import_session", content=archive())
    redact(root)
    before = stored(team)
    again = root.call("import_session", content=archive())
    assert (again["message"].startswith("Nothing to add"), stored(team)) == (True, before)
    # With other text for a step, the file gets a session of its own.
    for is_new in (True, False):
        edited = root.call("import_session", content=archive("It is the cache."))
        assert (edited["sessions"][0]["is_new"], WORD in stored(team)) == (is_new, False)


def test_it_stays_out_of_a_teammates_copy_of_a_private_session(team, root):
    team.join("ana", private=1).call("import_session", content=archive())
    redact(root)
    assert team.join("ben").call("import_session", content=archive())["added_count"] == 2
    assert WORD not in stored(team)


def test_a_handoff_whose_name_was_taken_does_not_come_back_under_that_name(team, root):
    texts = [files.Branches().think(topic).handoff() for topic in ("DNS", "Disk")]
    for _ in range(2):
        for text in texts:
            root.call("import_session", content=text, file_path=f"{WORD}.md")
        if WORD in stored(team):
            redact(root)
            before = stored(team)
    assert stored(team) == before


def test_splitting_a_history_afterwards_keeps_it_out_of_steps_and_titles(team, root):
    cut_off = "The relay " + "and the queue " * 40
    history = [
        staged(1, f"{WORD} invoices are off."),
        staged(1, f"Mail to {WORD} waits. {cut_off}"),
    ]
    root.call("import_session", content=files.staged_store(history), split=False)
    redact(root)
    result = root.call("import_session", content=files.staged_store(history), split=True)
    assert (result["added_count"], WORD in stored(team)) == (2, False)


def test_it_stays_out_once_the_workspace_masks_what_it_used_to_keep(team, root):
    history = files.staged_store([staged(1, f"Use postgres://app:hunter2x@db/{WORD} for it.")])
    team.run(lambda db: policies.change(db, team.operator, secrets="off"))
    root.call("import_session", content=history)
    redact(root)
    team.run(lambda db: policies.change(db, team.operator, secrets="mask"))
    assert root.call("import_session", content=history)["added_count"] == 0


def test_a_redacted_step_stays_so_when_its_deleted_session_comes_back(team, root):
    notes = pretty(files.notes_archive())
    root.call("import_session", content=notes)
    root.call("redact", step_id=uid("proxy"), text="buffer")
    (session,) = root.call("list_sessions")["sessions"]
    root.call("delete_session", session_id=session["id"], expected_version=session["version"])
    assert root.call("import_session", content=notes)["added_count"] == 5
    assert ("buffers bodies" in stored(team), "buffer full" in stored(team)) == (False, False)


def by_config(member, entries):
    return member.call("import_session", content=pretty({"projectKnowledge": entries}))["repairs"]


def by_entries(member, entries):
    listed = [{"key": key, "value": value} for key, value in entries.items()]
    return member.call("set_knowledge", entries=listed).get("warnings")


def keys(member):
    return {entry["key"] for entry in member.call("get_knowledge")["entries"]}


@pytest.mark.parametrize("send", [by_config, by_entries])
def test_a_redacted_key_stays_out_and_new_keys_of_its_shape_come_in(team, root, send):
    entries = {f"clients.{WORD}.tier": "gold", WORD: 1, WORD.upper(): 2, "plain": "yes"}
    send(root, entries)
    redact(root)
    before = keys(root)
    new = {"clients.oslo.tier": "free", "other": 3}
    assert "Left out 3 entries" in send(root, entries | new)[0]
    assert keys(root) == before | set(new)
    send(root, entries | {f"clients.{WORD}.tier": "edited"})
    for purge in (False, True):
        root.call("delete_knowledge", key="clients.[redacted].tier", purge=purge)
        send(root, entries)
    assert WORD not in stored(team)


@pytest.mark.parametrize("send", [by_config, by_entries])
def test_a_redacted_value_stays_out_whatever_has_become_of_its_entry(team, root, send):
    entries = {"kept": [1, f"At {WORD}"], "mended": WORD, "deleted": f"In {WORD}."}
    send(root, entries)
    redact(root)
    root.call("set_knowledge", key="mended", value="See the vault.")
    root.call("delete_knowledge", key="deleted")
    before = stored(team, "knowledge")
    assert "Left out 3 entries" in send(root, entries)[0]
    assert stored(team, "knowledge") == before
    assert not by_entries(root, {"kept": [1, "Moved to Oslo"], "mended": "See the vault."})


def test_the_command_leaves_out_a_redacted_keyword_and_its_dry_run_says_so(team, root, tmp_path):
    file = tmp_path / "config.json"
    keywords = {"thoughtlineEntries": {"db": {"keywords": [WORD]}}}
    file.write_text(pretty({"projectKnowledge": {"db": "Postgres", f"{WORD}.url": "x"}} | keywords))
    team.cli("knowledge", "import", str(file))
    redact(root)
    for options in (["--dry-run"], []):
        told = team.cli("knowledge", "import", str(file), *options).stdout
        assert ("0 added, 0 updated, 2 unchanged" in told, "Left out 2" in told) == (True, True)
    assert WORD not in stored(team)


def test_a_marker_stands_for_any_text_and_nothing_else_does():
    same = markers.could_be_same
    assert same("a [redacted] c [masked JWT].", "a bb c dd.")
    assert same("anything", "[redacted]")
    assert same("a [redacted] c d", "a b [masked JWT] d")
    assert not same("a [redacted] c", "a b d")
    assert not same("a [redacted]", "b [redacted]")
    assert not same("ab[redacted]ba", "aba")
    assert not same("a b", "a c")


@pytest.mark.parametrize("order", ["redact delete", "delete redact"])
def test_a_deleted_session_that_may_hold_a_redacted_text_stays_out_until_asked(team, root, order):
    notes = pretty(files.notes_archive())
    session = root.call("import_session", content=notes)["session_id"]
    for act in order.split():
        if act == "redact":
            root.call("redact", text="buffers bodies", everywhere=True)
        else:
            version = root.call("list_sessions")["sessions"][0]["version"]
            root.call("delete_session", session_id=session, expected_version=version)
    assert root.call("import_session", content=notes)["left_out"] == [session]
    assert "buffers bodies" not in stored(team)
    assert root.call("import_session", content=notes, bring_back=True)["came_back"] == [session]
