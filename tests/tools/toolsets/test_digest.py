import json
import re
from datetime import timedelta

from tests.formats import files
from tests.harness import raw
from tests.tools import calls
from tests.tools.calls import create, finalize, note, record, solve, think
from thoughtline.models import iso, now

PROBLEM = "The nightly invoice export to the ledger fails with a deadlock on the invoices table."
FIX = "The cause is the lock order. The fix is to sort invoices by id before the update."


def sections(member, **arguments):
    written = member.call("read_digest", **arguments)["digest"]
    return dict(re.findall(r"## ([\w ]+) \(\d+\)\n\n(.*?)(?=\n\n|\Z)", written, re.DOTALL))


def test_each_kind_of_news_has_its_section(ana, ben):
    solve(ana, "Let me think", PROBLEM, "It is not the connection pool.", FIX)
    planned = create(ana, "Choose a queue", project="billing")
    old = note(ana, planned, "Use Redis.", "decision")
    note(ana, planned, "Use Kafka.", "decision", supersedes_step_id=old)
    note(ana, planned, "Size the cluster.", "next_action", assignee="ben")
    finalize(
        ana,
        planned,
        outcome="Kafka, on three brokers.",
        rejected_options=["SQS costs too much."],
        open_questions=["Who is on call?"],
    )
    assert calls.told(think(ben, PROBLEM))

    found = sections(ben)

    assert list(found) == ["Concluded", "Decided", "Ruled out", "Left open", "Reached someone else"]
    assert re.search(f"three brokers.*\n.*{FIX}", found["Concluded"])
    assert "Use Kafka." in found["Decided"]
    assert "Redis" not in found["Decided"]
    assert re.search("SQS.*\n.*not the connection pool", found["Ruled out"])
    assert re.search("Size the.*ben has it\n.*on call.*\n- Not concluded", found["Left open"])
    assert "from ana to ben" in found["Reached someone else"]
    assert "invoice" not in str(sections(ben, project="billing"))
    assert "And 1 more." in sections(ben, limit=1)["Concluded"]
    assert sections(ben, since="2020-01-01", until="yesterday") == {}


def test_a_finding_that_reaches_its_own_author_is_no_news(solo):
    solve(solo, PROBLEM, FIX)
    assert calls.told(think(solo.again(), f"Again: {PROBLEM}"))
    assert "Reached someone else" not in sections(solo)


def test_a_finding_that_a_hook_brought_has_reached_its_reader(sqlite_team):
    ana = sqlite_team.join("ana")
    solve(ana, PROBLEM, FIX)
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "chat", "prompt": PROBLEM}
    raw.post(sqlite_team.server, sqlite_team.token("ben"), event, "/hooks/claude-code")
    assert "from ana to ben" in sections(ana)["Reached someone else"]


def test_old_work_is_in_the_period_when_it_was_done(solo):
    archive = files.notes_archive([files.note(1, "Use S3.", "decision")])
    session = solo.call("import_session", content=json.dumps(archive))["session_id"]
    note(solo, session, "Use *two* [buckets](http://x).\n\n# Now", "decision")

    assert "S3" not in str(sections(solo))
    assert sections(solo)["Decided"].startswith(r"- Use *two* \[buckets\](http://x). # Now")
    day = files.at(1)[:10]
    assert sections(solo, since=day, until=day)["Decided"].startswith("- Use S3.")


def test_a_day_is_read_in_the_callers_time_zone(solo):
    east = solo.call("read_digest", since="today", timezone="Pacific/Kiritimati")
    assert east["since"].endswith("T00:00:00.000000+14:00")
    note(solo, create(solo), "Fresh.")
    assert calls.search(solo, since="Today", timezone="America/Adak")
    assert not calls.search(solo, until="yesterday", timezone="America/Adak")
    assert "Europe/Berlin" in solo.fails("read_digest", timezone="../Mars")
    assert "yesterday" in solo.fails("read_digest", since="last week")
    assert "ends before" in solo.fails("read_digest", since="today", until="yesterday")


def test_a_private_session_is_left_out_and_a_mark_is_shown(ana):
    hidden = create(ana, private=True)
    note(ana, hidden, "Ask for a raise.", "next_action")
    finalize(ana, hidden, outcome="Stay.")
    assert sections(ana) == {}

    session = create(ana)
    finalize(ana, session, outcome="Add an index.")
    calls.update(ana, session, mark="wrong", reason="It was the lock.")
    assert sections(ana)["Concluded"].strip().endswith("ana, marked wrong")
    assert "Status: deprecated" in calls.exported(ana, session, "decision")


def test_totals_come_first_and_each_line_names_its_author(team, ana, ben):
    export = think(ben, PROBLEM)["sessionId"]
    record(ana, PROBLEM, FIX, checked="Ran it twice.", sessionId=export)
    mail = record(ana, "Password reset mail bounces at Gmail.", "Rotate the DKIM key.")["sessionId"]
    record(ana, "The wiki logo is blurry.", "Upload an SVG.")
    cy = team.join("cy")
    assert calls.told(think(cy, PROBLEM)) == [export]
    assert calls.told(think(cy, "Password reset mail bounces at Gmail again.")) == [mail]
    calls.update(cy, export, mark="confirmed")
    calls.update(cy, mail, mark="wrong", reason="It was SPF.")
    open_one = create(ana, "Choose a queue")
    note(ben, open_one, "Kafka is costly.")
    note(cy, open_one, "Size the cluster.", "next_action", assignee="ana")

    assert ben.call("read_digest")["digest"].split("\n\n")[1] == (
        "3 findings recorded, 1 checked. 2 findings reached someone else, of which "
        "1 then confirmed, 1 marked wrong and 0 marked outdated."
    )
    found = sections(ben)
    assert re.search(f"Checked: {FIX}.*from ana to cy, marked conf", found["Reached someone else"])
    assert re.search("Size the cluster.*, cy, ana has it", found["Left open"])


def test_a_reopened_session_gives_its_reason_in_place_of_the_claim(ana, ben):
    calls.reopen(ben, finalize(ana, solve(ana, PROBLEM, FIX))["session_id"], "It came back.")
    found = sections(ana)
    assert re.fullmatch(r"- Reopened: It came back\. — .*, ben\s*", found["Left open"])
    assert "lock order" not in str(found)


def test_a_past_period_changes_only_by_privacy_and_redaction(team, ana, ben):
    export = solve(ana, PROBLEM, "It is not the connection pool.", FIX)
    calls.update(ben, export, mark="confirmed")
    told = think(ben, PROBLEM)["sessionId"]
    queue = create(ana, "Choose a queue")
    redis = note(ana, queue, "Use Redis on hedgehog.", "decision")
    calls.branch(ana, "sqs", sessionId=queue)
    calls.merge(ana, "sqs", outcome="abandoned", conclusion="Too costly.")
    size = note(ana, queue, "Size the cluster.", "next_action", assignee="ben")
    done = create(ana, "Slow checkout")
    finalize(ana, done, outcome="Add an index.", next_actions=["Tell support.", "Watch it."])
    period = {"since": iso(now() - timedelta(hours=1)), "until": iso(now()), "limit": 50}
    before = ben.call("read_digest", **period)["digest"]

    calls.update(ben, export, mark="wrong", reason="It came back.")
    record(ana, "Deadlock in the ledger export", "Drop the trigger.", sessionId=export)
    calls.brief(ben, told, readOnly=False)
    assert export in calls.told(think(ben, PROBLEM, 2))
    note(ana, queue, "Use Kafka.", "decision", supersedes_step_id=redis)
    note(ana, queue, "Cheaper now.", branch_id="sqs")
    for number in range(45):
        note(ana, queue, f"Rule {number}.", "decision")
    ben.call("take_action", action_id=size, release=True)
    support, watch = (a["id"] for a in ana.call("list_actions", session_id=done)["actions"])
    ben.call("take_action", action_id=watch)
    note(ben, done, "Told them.", resolves_step_id=support)
    calls.reopen(ben, done, "Still slow.")
    calls.update(ben, done, mark="outdated")
    assert ben.call("read_digest", **period)["digest"] == before

    calls.update(ana, done, private=True)
    team.cli("redact", "--yes", input="hedgehog")
    assert not re.search("hedgehog|index", ben.call("read_digest", **period)["digest"])


def test_a_day_with_no_zone_says_how_it_was_read(solo):
    note(solo, create(solo), "Fresh.", "decision")
    for tool in ("read_digest", "search_thoughts"):
        assert "send timezone" in calls.warned(solo.call(tool, since="2020-01-01"))
        for exact in (
            {"since": "7d"},
            {"since": iso(now())},
            {"since": "today", "timezone": "UTC"},
        ):
            assert not calls.warned(solo.call(tool, **exact))
    an_hour_ago_in_auckland = (now() + timedelta(hours=12)).replace(tzinfo=None).isoformat()
    assert calls.search(solo, since=an_hour_ago_in_auckland)
