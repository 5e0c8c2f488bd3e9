"""An import says what it brings back, what looks unedited, and what a rule may take away."""

import json

import pytest

from tests.core.upkeep.test_pruning import events, prune
from tests.formats import files
from tests.tools import calls
from thoughtline.formats import knowledge_file
from thoughtline.models import now

CONFIG = json.dumps({"projectKnowledge": {"db": "MariaDB", "ci (old)": "Jenkins", "os": "BSD"}})


def delete(member, session):
    version = calls.version(member, session)
    member.call("delete_session", session_id=session, expected_version=version)


@pytest.mark.parametrize("name", [n for n in files.every_text_format() if "config" not in n])
def test_a_deleted_session_of_any_format_is_named(sqlite_team, solo, name):
    content = files.every_text_format()[name]
    first = solo.call("import_session", content=content)
    session = first["session_id"]
    delete(solo, session)
    ben = sqlite_team.join("ben")

    for dry_run, verb in ((True, "Would bring"), (False, "Brought")):
        again = ben.call("import_session", content=content, dry_run=dry_run)
        assert again["came_back"] == [session]
        assert again["repairs"][0].startswith(f"{verb} back 1 session that had been deleted")
        assert again["repairs"][0].endswith(f"(by ana on {now():%Y-%m-%d}).")
    assert "came_back" not in first | ben.call("import_session", content=content)


def test_a_deleted_private_session_is_named_only_to_its_owner(team, rivals, ana, ben):
    session = calls.create(ana, private=True)
    archive = calls.exported(ana, session)
    delete(ana, session)

    for member in (ben, rivals.join("ana")):
        assert "came_back" not in member.call("import_session", content=archive, dry_run=True)
    assert ana.call("import_session", content=archive)["came_back"] == [session]


def test_pruned_sessions_are_named_and_a_standing_rule_is_warned_of(team):
    root, content = team.join("root", "admin", toolsets="all"), files.mail_queue().handoff()
    session = root.call("import_session", content=content)["session_id"]
    prune(root)
    team.cli("workspace", "set", team.name, "--prune", "90d")
    again = root.call("import_session", content=content)

    assert again["came_back"] == [session]
    assert "may delete 1 session of the file within the hour" in again["repairs"][0]


@pytest.mark.parametrize("project", [None, "web shop"])
def test_deleted_and_purged_keys_are_named_and_the_import_is_audited(team, project):
    ana = team.join("ana", **({"project": project} if project else {}))
    ana.call("import_session", content=CONFIG)
    ana.call("delete_knowledge", key="db")
    ana.call("delete_knowledge", key="ci (old)", purge=True)

    assert "came_back" not in ana.call("import_session", content=CONFIG, project="other")
    spelling = {"project": "Web-Shop"} if project else {}
    assert ana.call("import_session", content=CONFIG, **spelling)["came_back"] == ["db", "ci (old)"]
    assert "came_back" not in ana.call("import_session", content=CONFIG)
    assert [subject for _, subject in events(team, "knowledge.import")] == [
        "2 entries (web-shop)" if project else "2 entries",
        "3 entries (other)",
        "3 entries (web shop)" if project else "3 entries",
    ]


def test_both_commands_tell_of_deletions_and_placeholders(command, tmp_path):
    (tmp_path / "config.yaml").write_text("db: MariaDB\nauth: Your login system here\n")
    assert command("import", "config.yaml").stdout.count('from an example: "auth".') == 1
    command("knowledge", "delete", "db")

    for options, verb in ((["--dry-run"], "Would bring"), ([], "Brought")):
        said = command("knowledge", "import", "config.yaml", *options).stdout
        assert f'{verb} back 1 key that had been deleted: "db"' in said
        assert 'from an example: "auth".' in said
    assert command("audit").stdout.count("knowledge.import") == 2


@pytest.mark.parametrize(
    ("value", "is_placeholder"),
    [
        ("Your queue (e.g., RabbitMQ, SQS)", True),
        ("your-api-host", True),
        ("<team name>", True),
        ("Add further notes here", True),
        (["/health - liveness", "/api/thing - Description of route"], True),
        ("TODO", True),
        ("Yourls serves the short links", False),
        ("TODO lists live in Linear", False),
        ("Deploys start here", False),
        ("<b>bold</b> is escaped", False),
        ("${DATABASE_URL}", False),
        (["/orders - place an order"], False),
    ],
)
def test_a_placeholder_is_reported_and_a_fact_is_not(value, is_placeholder):
    repairs = []
    assert knowledge_file.read(json.dumps({"key": value}), repairs)[0].value == value
    assert bool(repairs) == is_placeholder
