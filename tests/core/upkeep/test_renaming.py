from tests.tools import calls
from tests.tools.calls import create
from thoughtline.core import links


def rename(team, project, to):
    return team.join("lead", toolsets="curating").call("rename_project", project=project, to=to)


def projects_of(member):
    return sorted(each.get("project", "") for each in member.call("list_sessions")["sessions"])


def values(member, key, project):
    found = member.call("get_knowledge", key=key, project=project, history=True)
    return [(each["version"], each["value"], each["author"]) for each in found["history"]]


def test_a_project_takes_its_sessions_knowledge_and_history_along(team, rivals, ana, ben):
    rex = rivals.join("rex")
    create(rex, project="billing-api")
    session = create(ana, project="billing-api")
    create(ana, project="Billing API")
    create(ben, project="billing-api", private=True)
    create(ana, project="web")
    for member, value in ((ana, "Gas"), (ben, "Wood")):
        member.call("set_knowledge", key="oven", value=value, project="billing_api")
    retried = calls.add(ana, session, "Is it the oven?", request_id="1")
    handoff = ana.call("sequentialthinking_handoff", sessionId=session)["filename"]

    reply = rename(team, "BILLING-API", "Payments")

    assert (reply["merged"], reply["session_count"], reply["entry_count"]) == (False, 2, 1)
    assert projects_of(ben) == ["payments", "payments", "payments", "web"]
    assert projects_of(rex) == ["billing-api"]
    assert values(ana, "oven", "payments") == [(2, "Wood", "ben"), (1, "Gas", "ana")]
    assert ana.call("get_knowledge", project="billing-api")["entries"] == []
    assert "Wood" in calls.resource(ana, links.handoff_uri(handoff))
    assert "Wood" in str(calls.add(ana, session, "Is it the oven?", request_id="1")["knowledge"])
    assert retried["knowledge"]
    assert "Wood" in str(calls.think(ben.again(project="payments"), "The oven is cold."))
    assert "billing-api to payments" in team.cli("audit", "-w", team.name).stdout


def test_a_merge_keeps_the_targets_values_and_loses_none(team, ana):
    old, new = ana.again(project="old"), ana.again(project="new")
    for member, entries in (
        (new, {"oven": "Gas", "flour": "Rye", "salt": "Sea"}),
        (old, {"oven": "Wood", "flour": "Rye", "salt": "Rock", "yeast": "Dry"}),
    ):
        member.call("set_knowledge", entries=[{"key": k, "value": v} for k, v in entries.items()])
    new.call("delete_knowledge", key="salt")
    handoff = new.call("sequentialthinking_handoff")["filename"]

    reply = rename(team, "old", "new")

    in_force = {each["key"]: each["value"] for each in new.call("get_knowledge")["entries"]}
    assert in_force == {"oven": "Gas", "flour": "Rye", "salt": "Rock", "yeast": "Dry"}
    assert [value for _, value, _ in values(ana, "oven", "new")] == ["Gas", "Wood"]
    assert reply["merged"]
    assert ("oven" in reply["message"], "flour" in reply["message"]) == (True, False)
    assert "Gas" in calls.resource(ana, links.handoff_uri(handoff))
    assert new.call("set_knowledge", key="oven", value="Coal")["version"] == 3


def test_a_project_of_private_sessions_exists_only_for_their_owner(sqlite_team, command):
    ana, lead = sqlite_team.join("ana"), sqlite_team.join("lead", toolsets="curating")
    before = lead.fails("rename_project", project="salaries", to="pay")
    create(ana, project="salaries", private=True)
    assert lead.fails("rename_project", project="salaries", to="pay") == before
    assert "not blank" in lead.fails("rename_project", project="salaries", to="*")

    own = {"url": sqlite_team.server.url, "token": ana.token}
    assert "Moved 1 session" in command("project", "rename", "salaries", "pay", **own).stderr
    assert projects_of(ana) == ["pay"]
    assert "salaries" not in sqlite_team.cli("audit").stdout
