"""What a restore does about access that was ended after the backup was made."""

import json

import pytest

from tests.harness import raw
from thoughtline.models import now


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.gz"


def works(server, token):
    return raw.post(server, token, raw.message("ping")).status_code == 200


def put_back(team, file, *options, name=None):
    team.cli("workspace", "delete", name or team.name, "--yes")
    (access,) = json.loads(team.cli("restore", file, "--json", *options).stdout)["access"]
    return access


def listed(team, *command):
    return json.loads(team.cli(*command, "--json", "-w", team.name).stdout)


def test_later_revocations_are_kept_under_any_name_and_every_time(team, file):
    ana, ben = team.token("ana"), team.token("ben")
    link = team.cli("invite", "cat").stdout.strip().rpartition("/")[2]
    team.cli("backup", file, "-w", team.name)
    team.cli("token", "revoke", ben)
    team.cli("token", "revoke", link.rpartition("=")[2])

    access = put_back(team, file, "--as", f"{team.name}-copy")
    assert (access["members"], len(access["kept"])) == (["ana"], 2)
    assert (works(team.server, ana), works(team.server, ben)) == (True, False)
    assert team.server.http.get(f"/{link}").status_code == 400
    team.cli("token", "revoke", ana)
    assert put_back(team, file, name=f"{team.name}-copy")["members"] == []
    assert (works(team.server, ana), works(team.server, ben)) == (False, False)
    audited = [(each["actor"], each["action"]) for each in listed(team, "audit")]
    assert audited[:3] == [("restore", "token.revoke")] * 3


def test_another_database_names_who_came_back_and_the_date(team, database, command, file):
    names = [f"member{number:02}" for number in range(12)]
    for name in (*names, "gone"):
        team.token(name)
    team.revoke("gone")
    team.cli("admit", "add", "--group", team.name)
    team.cli("backup", file, "-w", team.name)
    said = command("restore", file, database_url=database.create()).stderr
    assert f"came back for: {', '.join(names)}, the group {team.name}." in said
    assert f"The backup was made on {now().year}-" in said


def test_a_record_that_was_itself_restored_still_counts(database, command, file, tmp_path):
    first, second = ({"database_url": database.create()} for _ in range(2))
    command("workspace", "create", "other", **first)
    token = command("token", "create", "-m", "ana", **first).stdout.strip()
    command("admit", "add", "--group", "staff", **first)
    command("backup", file, "-w", "default", **first)
    command("token", "revoke", token, **first)
    command("admit", "remove", "--group", "staff", **first)
    command("workspace", "delete", "default", "--yes", **first)
    command("backup", tmp_path / "later.gz", **first)

    command("restore", tmp_path / "later.gz", **second)
    said = command("restore", file, **second).stderr
    assert said.count("Kept a later change in default") == 2
    assert "came back" not in said


def test_a_rule_stays_removed_or_lowered_and_a_namesake_has_no_say(team, file):
    def admit(action, group, *role):
        team.cli("admit", action, "--group", f"{team.name}-{group}", *role)

    for group in ("kept", "lowered", "raised", "removed"):
        admit("add", group)
    team.cli("backup", file, "-w", team.name)
    admit("add", "lowered", "--role", "reader")
    admit("add", "raised", "--role", "admin")
    admit("remove", "removed")
    team.cli("workspace", "delete", team.name, "--yes")
    team.cli("workspace", "create", team.name)
    admit("add", "kept")
    admit("remove", "kept")

    put_back(team, file)
    rules = {r["value"].rpartition("-")[2]: r["role"] for r in listed(team, "admit", "list")}
    assert rules == {"kept": "writer", "lowered": "reader", "raised": "writer"}
