"""`thoughtline workspace set`."""

import json


def test_a_new_workspace_masks_until_it_is_told_otherwise(team):
    def policy(*options):
        return json.loads(team.cli("workspace", "set", team.name, "--json", *options).stdout)

    assert policy()["secrets"] == "mask"
    assert policy("--secrets", "off")["secrets"] == policy("--secrets", "off")["secrets"] == "off"
    assert policy()["secrets"] == "off"

    events = json.loads(team.cli("audit", "--workspace", team.name, "--json").stdout)
    assert [e["subject"] for e in events if e["action"] == "workspace.set"] == ["secrets: off"]


def test_an_unknown_choice_or_workspace_is_named(command):
    assert "mask" in command("workspace", "set", "default", "--secrets", "hide").stderr
    command("migrate")
    assert "no workspace" in command("workspace", "set", "nowhere", "--secrets", "off").stderr
