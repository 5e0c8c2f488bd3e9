"""Handoffs and retry keys refer to knowledge, and hold no copy of its text."""

from tests.tools import calls
from thoughtline.db import tables
from thoughtline.db.database import Mode


def test_they_give_the_value_of_the_time_without_storing_it(team):
    ana = team.join("ana", project="bakery")
    ana.call("set_knowledge", key="oven", value="The team's gas oven", project="*")
    ana.call("set_knowledge", key="oven", value="The bakery's coal oven")
    session = calls.create(ana, "Burnt loaves")
    note = {"session_id": session, "content": "Check the oven.", "request_id": "once"}
    first = ana.call("add_step", **note)
    uri = ana.call("sequentialthinking_handoff")["uri"]

    ana.call("set_knowledge", key="oven", value="An electric one")
    assert first["knowledge"] == [{"key": "oven", "value": "The bakery's coal oven"}]
    assert ana.call("add_step", **note) == first
    document = ana.run(lambda client: client.read_resource(uri)).contents[0].text
    assert '"oven": "The bakery\'s coal oven"' in document
    assert "coal oven" in ana.call("read_session", session_id=session, format="json")["content"]
    for table in (tables.handoffs, tables.retry_keys):
        query = table.select().filter_by(workspace_id=team.operator.workspace_id)
        rows = team.run(lambda db, query=query: db.run(Mode.READ, lambda tx: tx.rows(query)))
        assert rows
        assert "coal" not in str(rows)


def test_a_deleted_value_is_gone_from_earlier_handoffs_even_once_its_key_is_used_again(ana):
    for key, value in [("oven", "Coal"), ("mixer", "Spiral")]:
        ana.call("set_knowledge", key=key, value=value)
    session = calls.create(ana, "Late deliveries")
    uri = ana.call("sequentialthinking_handoff")["uri"]
    ana.call("set_knowledge", key="oven", value="Gas")
    ana.call("delete_knowledge", key="oven")
    ana.call("set_knowledge", key="oven", value="Electric")

    for document in (calls.resource(ana, uri), calls.exported(ana, session)):
        assert "Spiral" in document
        assert "Coal" not in document
