"""A long session is deleted a batch at a time, and is gone for callers from the first."""

import asyncio

import pytest

from tests.harness import index_check, traces
from tests.tools import calls, examples
from thoughtline.core.derived import segments
from thoughtline.core.writing import erasure, lifecycle


@pytest.fixture
def half_deleted(team, ana, monkeypatch):
    """A session whose deletion was cut off after one step, beside one that stays."""
    calls.solve(ana, "The bread batch is late.", "The cause is the oven.")
    session = examples.furnish(ana, fact="Flour")["sessionid"]
    team.run(lambda db: segments.flush(db, team.operator.workspace_id))
    calls.add(ana, session, f"More {examples.SECRET}.", request_id="last")
    version = calls.version(ana, session)
    monkeypatch.setattr(erasure, "STEPS_AT_ONCE", 1)
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "finish", lambda *_: asyncio.sleep(0))
        team.run(
            lambda db: lifecycle.delete(db, team.caller("ana"), session, expected_version=version)
        )
    return session


def test_a_half_deleted_session_is_gone_even_for_its_owner(team, ana, half_deleted):
    assert "steps.content" in traces.columns_with(team, examples.SECRET)
    assert index_check.faults_of(team) == []

    assert ana.fails("add_step", session_id=half_deleted, content="?").startswith("UNKNOWN_SESSION")
    assert len(ana.call("list_sessions")["sessions"]) == 1
    assert calls.search(ana, examples.SECRET) == []
    assert ana.call("list_actions")["actions"] == []
    assert "no export" in ana.fails("import_session", file_path="kept.json")
    assert calls.think(ana, "Order more of it.", 2)["sessionId"] != half_deleted


def test_replicas_finish_an_interrupted_deletion_together(team, ana, half_deleted):
    team.run(lambda db: asyncio.gather(*(erasure.finish_interrupted(db) for _ in range(3))))

    assert traces.columns_with(team, examples.SECRET) == set()
    assert traces.columns_with(team, half_deleted) <= {"audit.subject", "announcements.payload"}
    assert index_check.faults_of(team) == []
    assert len(calls.search(ana, "bread")) == 1


def test_knowledge_does_not_name_a_deleted_private_step(ana, ben):
    session = calls.create(ana, private=True)
    ana.call("set_knowledge", key="oven", step_id=calls.note(ana, session, "It takes an hour."))
    ana.call("delete_session", session_id=session, expected_version=1)

    assert "step_id" not in ben.call("get_knowledge", key="oven")["entries"][0]
