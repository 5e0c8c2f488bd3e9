"""What a second run does, whatever has happened to the source or to its sessions meanwhile."""

import json

import pytest

from tests.formats.sources.clones import WHY, counts, delete, imported, told
from tests.formats.sources.test_records import CONTEXT, DECISION, nygard
from tests.tools import calls
from thoughtline.formats.writers.archive import SOURCE_FORMAT

PATH, TITLE, KAFKA = "adr/0001-queue.md", "Queue orders", "We queue orders in Kafka."


@pytest.fixture
def root(team):
    return team.join("root", "admin", toolsets="all")


@pytest.fixture
def edit(shop, bring):
    """Commits a version of the record, and imports its folder."""

    def run(*options, **changes):
        shop.commit("Edit", {PATH: nygard(**changes)})
        return bring(shop.path / "adr", *options)

    return run


@pytest.fixture
def record(edit, ben):
    edit()
    return imported(ben)[TITLE]["id"]


@pytest.fixture
def remove(command, team):
    def run(source="records:shop", by="ana"):
        access = {"url": team.server.url, "token": team.token(by)}
        done = command("prune", "--source", source, "--yes", "--json", **access)
        return json.loads(done.stdout)["deleted_count"]

    return run


def answer(member):
    return told(member, CONTEXT)[0].get("outcome")


def test_each_edit_supersedes_the_last_and_an_old_clone_undoes_none(
    record, edit, shop, bring, ben, tmp_path
):
    old = shop.clone(tmp_path / "old")
    assert counts(edit(decision=KAFKA, title="1. Use Kafka")) == (0, 1)
    assert counts(bring(old.path, by="ben")) == (0, 0)
    assert (answer(ben), list(imported(ben))) == (KAFKA, ["Use Kafka"])
    assert counts(edit()) == (0, 1)
    assert counts(edit()) == (0, 0)
    findings = [step for step in imported(ben)[TITLE]["steps"] if step["kind"] == "finding"]
    assert [step.get("supersedes_id") for step in findings[1:]] == [s["id"] for s in findings[:2]]
    assert answer(ben) == DECISION


def test_a_proposal_has_no_answer_until_it_is_accepted(edit, ben):
    edit(status="Proposed")
    (entry,) = told(ben, CONTEXT)
    assert (entry["source"].startswith("proposed"), "outcome" in entry) == (True, False)
    edit()
    assert answer(ben) == DECISION
    edit(status="Draft")
    assert told(ben, CONTEXT)[0]["mark"] == "outdated"


def test_a_renamed_record_keeps_its_session_and_gets_its_successor(record, shop, bring, ben):
    shop.git("mv", "adr", "decisions")
    successor = nygard("2. Kafka", "Accepted\n\nSupersedes ADR-0001", KAFKA)
    shop.commit("Move", {"decisions/0002-kafka.md": successor})
    assert counts(bring(shop.path)) == (1, 1)
    stored = imported(ben)
    assert (stored[TITLE]["id"], stored[TITLE]["mark"]["replaced_by"]) == (
        record,
        stored["Kafka"]["id"],
    )


def test_a_members_title_finding_and_mark_stay(record, edit, ben):
    own = "Orders are queued in Redis since May."
    ben.call("record_finding", session_id=record, problem=CONTEXT, answer=own)
    ben.call("update_session", session_id=record, title="Ours", mark="confirmed")
    assert counts(edit(decision=KAFKA, title="1. Use Kafka", status="Deprecated")) == (0, 1)
    (entry,) = told(ben, CONTEXT)
    assert (entry["title"], entry["outcome"], entry["mark"]) == ("Ours", own, "confirmed")
    assert entry["source"].startswith("deprecated")
    assert counts(edit(decision=KAFKA, title="1. Use Kafka", status="Deprecated")) == (0, 0)


def test_a_mark_that_a_member_took_away_stays_away(record, edit, ben):
    edit(status="Rejected")
    ben.call("update_session", session_id=record, mark="none")
    edit(status="Rejected", decision=KAFKA)
    assert "mark" not in imported(ben)[TITLE]


@pytest.mark.parametrize("ending", ["deleted", "hidden", "hidden and deleted"])
def test_what_was_taken_away_stays_away(record, shop, bring, ana, ben, remove, ending):
    if "hidden" in ending:
        ana.call("update_session", session_id=record, private=True)
    if "deleted" in ending:
        delete(ana, record)
    remove(by="ben")
    shop.git("mv", "adr", "decisions")
    shop.commit("Move")
    assert bring(shop.path, by="ben")["skipped"] == {"deleted here": 1}
    assert imported(ben) == {}


def test_a_source_is_taken_out_by_its_importer_and_can_come_again(record, shop, bring, ben, remove):
    shop.commit(f"Enlarge the pool\n\n{WHY}")
    bring("--git", shop.path)
    assert (remove(by="ben"), remove()) == (0, 1)
    assert list(imported(ben)) == ["Enlarge the pool"]
    assert counts(bring(shop.path)) == (1, 0)
    ben.call("add_step", session_id=record, content="This no longer scales.")
    assert remove() == 0


@pytest.mark.parametrize("order", ["redact edit", "redact remove", "remove redact", "step remove"])
def test_a_redacted_text_does_not_come_back(record, edit, root, remove, order):
    for act in order.split():
        if act == "redact":
            root.call("redact", text="Postgres", everywhere=True)
        elif act == "step":
            for step in imported(root)[TITLE]["steps"]:
                root.call("redact", step_id=step["id"], text="Postgres")
        elif act == "remove":
            remove()
    (reason,) = edit(decision=f"Since March: {DECISION}")["skipped"]
    assert "redacted" in reason
    assert "Postgres" not in json.dumps(imported(root))
    assert counts(edit("--bring-back"))[0] == ("remove" in order)


def test_redaction_and_archives_cover_the_source(record, root, rivals):
    root.call("redact", text="0001-queue", everywhere=True)
    archive = json.loads(calls.exported(root, record))
    archive["sessions"][0]["source"]["url"] = "javascript:alert(1)"
    (other := rivals.join("cy")).call("import_session", content=json.dumps(archive))
    source = imported(other)[TITLE]["source"]
    assert (source["ref"], "url" in source) == ("adr/[redacted].md", False)


def test_history_is_no_members_work_until_one_writes_in_it(record, team, ana, root):
    def places():
        resources = ana.again().run(lambda client: client.list_resources())
        digest = root.call("read_digest", since="2020-01-01")
        return [record in str(each) for each in (ana.call("list_sessions"), resources, digest)]

    assert places() == [False] * 3
    assert root.call("prune_sessions", older_than="1d", force=True)["due_count"] == 0
    assert record not in ana.result("sequentialthinking_resume").content[0].text
    assert (
        "cannot end in"
        in team.cli("token", "create", "--member", "Bo (imported)", check=False).stderr
    )
    ana.call("add_step", session_id=record, content="We keep the table.", kind="decision")
    assert places() == [True] * 3


def test_a_branch_from_before_an_edit_does_not_undo_it(record, edit, shop, bring, ben, tmp_path):
    laptop = shop.clone(tmp_path / "laptop")
    edit(status="Deprecated", decision=KAFKA)
    laptop.git("checkout", "-b", "feature")
    laptop.commit("Begin")
    assert counts(bring(laptop.path, by="ben")) == (0, 0)


def test_a_session_that_a_member_marked_is_not_taken_out(record, edit, ben, remove):
    ben.call("update_session", session_id=record, mark="wrong", reason="It lost orders too.")
    assert remove() == 0
    ben.call("update_session", session_id=record, mark="none")
    edit(status="Deprecated")
    assert remove() == 1


@pytest.mark.parametrize("part", ["mark", "steps"])
def test_a_source_cannot_speak_in_a_members_name(record, ana, ben, part):
    archive = json.loads(before := calls.exported(ben, record))
    (session,) = archive["sessions"]
    signed = {"author": "ben", "created_at": "2024-01-01T00:00:00Z"}
    steps = [step | signed | {"content": KAFKA} for step in session["steps"]]
    session[part] = steps if part == "steps" else signed | {"kind": "confirmed"}
    session["source"]["status"] = "deprecated"
    ana.call("import_session", content=json.dumps(archive | {"format": SOURCE_FORMAT}))
    assert imported(ben)[TITLE] == json.loads(before)["sessions"][0]
