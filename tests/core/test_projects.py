"""A project comes from the URL or the repository, and its spellings find each other."""

import pytest

from tests.core.retrieval.test_recall import CHECKOUT, WAL, WAL_FIX
from tests.formats import files
from tests.hooks.events import chat_of
from tests.tools.calls import create, note, resource, search, solve, think, told, warned
from thoughtline.core import projects
from thoughtline.db import tables, writes

SPELLINGS = ("billing-api", "Billing_API", "billing api")


def value(member, key, **where):
    (entry,) = member.call("get_knowledge", key=key, **where)["entries"]
    return entry["value"]


def listed(member, project):
    return {s["id"] for s in member.call("list_sessions", project=project)["sessions"]}


@pytest.mark.parametrize(
    ("location", "project"),
    [
        ("Shop", "shop"),
        ("/src/shop/", "shop"),
        ("/src/shop/.git", "shop"),
        ("C:\\src\\Shop", "shop"),
        ("git@example.com:acme/shop.git", "shop"),
        ("https://ana:secret@example.com/acme/shop.git?ref=a/b", "shop"),
        ("https://ana:secret@example.com", None),
        *((nothing, None) for nothing in ("", ".", "/", "*", "${workspacePath}", "%CD%")),
    ],
)
def test_a_repository_is_named_by_its_folder_or_remote(location, project):
    assert projects.of_repository(location) == project


def test_the_repository_tags_a_session_unless_the_url_names_a_project(ana):
    named = think(ana.again(project="pay"), CHECKOUT, repository="shop")["sessionId"]
    tagged = {
        think(ana, WAL, repository="/src/shop")["sessionId"],
        create(ana, repository="git@example.com:acme/shop.git"),
        create(ana.again(repository="shop")),
    }
    assert (listed(ana, "shop"), listed(ana, "pay")) == (tagged, {named})


def test_spellings_find_each_other_in_lists_and_search(ana):
    sessions = {create(ana, "Refunds fail", project=spelling) for spelling in SPELLINGS}
    for other in ("billingapi", "billing.api", "billing-api-v2", "billing%api"):
        create(ana, "Refunds fail", project=other)
    for spelling in SPELLINGS:
        assert listed(ana, spelling) == sessions
        assert {hit["sessionId"] for hit in search(ana, "refunds", project=spelling)} == sessions


def test_recall_puts_this_projects_answer_first_among_many(ana, ben):
    answers = {}
    for project in ("billing_api", *(f"service-{n}" for n in range(7)), "shop"):
        answers[project] = create(ana, CHECKOUT, project=project)
        note(ana, answers[project], "Raise the pool.", "decision")

    for repository, project in (("Billing API", "billing_api"), ("shop", "shop")):
        reply = ben.call("recall", query=CHECKOUT, repository=repository)
        assert told(reply)[0] == answers[project]
        assert ["project" in entry for entry in reply["related"]] == [False, True, True]
        prompted = chat_of(ben, cwd=f"/src/{repository}", session_id=project).prompt(CHECKOUT)
        assert answers[project] in prompted.split("\n")[1]
        thinking = think(ben, CHECKOUT, repository=repository, conversationId=f"no hook {project}")
        assert told(thinking)[0] == answers[project]


def test_a_sure_match_elsewhere_stays_ahead_of_a_near_one_here(solo):
    elsewhere = solve(solo.again(project="shop"), WAL, WAL_FIX)
    solve(solo.again(project="pay"), "The checkpoint does not shrink.", "Compress it.")
    reply = solo.call("recall", query=WAL, repository="pay")
    assert told(reply) == told(solo.call("recall", query=WAL))
    assert [entry["sessionId"] for entry in reply["related"]] == [elsewhere]


def test_the_repository_chooses_the_knowledge_that_is_read(ana):
    ana.call("set_knowledge", key="sqlite", value="Everyone's")
    ana.call("set_knowledge", key="sqlite", value="Billing's", project="billing-api")

    for spelling in SPELLINGS:
        assert value(ana, "sqlite", repository=spelling) == "Billing's"
        assert "Billing's" in chat_of(ana, cwd=f"/src/{spelling}", session_id=spelling).prompt(WAL)
    assert think(ana, WAL, repository="billing_api")["knowledge"][0]["value"] == "Billing's"
    here = ana.again(repository="billing api")
    assert resource(here, "thoughtline://knowledge") == {"sqlite": "Billing's"}
    assert value(here, "sqlite", project="*") == value(ana, "sqlite") == "Everyone's"
    assert "Everyone's" in chat_of(ana, query="?project=shop", cwd="/src/billing-api").prompt(WAL)


def test_the_repository_does_not_move_an_edit_and_a_hidden_one_is_reported(ana):
    here, advice = ana.again(repository="shop"), 'send project "shop"'
    assert not warned(here.call("set_knowledge", key="queue", value="Kafka"))
    assert value(ana, "queue") == "Kafka"
    assert not warned(here.call("set_knowledge", key="queue", value="SQS", project="shop"))

    assert advice in warned(here.call("set_knowledge", key="queue", value="NATS"))
    assert advice in warned(here.call("set_knowledge", entries=[{"key": "queue", "value": "NSQ"}]))
    assert (value(ana, "queue"), value(here, "queue")) == ("NSQ", "SQS")
    assert advice in warned(here.call("delete_knowledge", key="queue"))
    assert advice in here.fails("delete_knowledge", key="queue")
    assert value(here, "queue") == "SQS"


def test_any_spelling_edits_the_one_entry(ana):
    saved = [ana.call("set_knowledge", key="k", value=s, project=s) for s in SPELLINGS]
    assert [entry["version"] for entry in saved] == [1, 2, 3]
    assert {value(ana, "k", project=spelling) for spelling in SPELLINGS} == {SPELLINGS[-1]}
    ana.call("delete_knowledge", key="k", project="billing_api")
    assert ana.call("get_knowledge", project="billing-api")["count"] == 0


def test_an_import_keeps_the_value_of_another_spelling(solo):
    solo.call("set_knowledge", key="database", value="Postgres", project="billing-api")
    result = solo.call("import_session", content=files.CONFIG, project="billing_api")
    assert 'Kept the stored values of "database"' in result["repairs"][0]
    assert value(solo, "database", project="billing_api") == "Postgres"


def test_entries_that_were_stored_apart_each_keep_their_own(team, ana):
    @writes
    def respell(tx):
        columns = tables.knowledge.c
        stored = columns.workspace_id == team.operator.workspace_id, columns.project == "apart"
        tx.run(tables.knowledge.update().where(*stored).values(project="billing_api"))

    hyphen, underscore = ana.again(project="billing-api"), ana.again(project="billing_api")
    ana.call("set_knowledge", key="port", value=0)
    hyphen.call("set_knowledge", key="port", value=1)
    ana.call("set_knowledge", key="port", value=2, project="apart")
    ana.call("set_knowledge", key="owner", value="Ben", project="apart")
    team.run(respell)

    def ports():
        return value(hyphen, "port"), value(underscore, "port")

    assert (ports(), value(hyphen, "owner")) == ((1, 2), "Ben")
    hyphen.call("set_knowledge", key="port", value=3)
    assert ports() == (3, 2)
    hyphen.call("delete_knowledge", key="port")
    assert hyphen.fails("delete_knowledge", key="port").startswith("NOT_FOUND")
    assert ports() == (0, 2)
    hyphen.call("set_knowledge", key="port", value=4)
    assert ports() == (4, 2)
