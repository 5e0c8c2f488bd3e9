"""A label that several steps share."""

import pytest

from tests.tools import calls

TAKEN = (
    '"main:2" was taken as main:2.2 (thought by ana). It could also mean main:2.1 (risk by ben).'
)


@pytest.fixture
def shared(ana, ben):
    """A session in which ben's risk and ana's later thought are both main:2."""
    session = calls.think(ana, "Checkout is slow at noon.")["sessionId"]
    calls.note(ben, session, "The pool may be full.", "risk")
    calls.think(ana, "Try the proxy next.", 2)
    return session


def test_every_tool_that_takes_a_label_warns_of_a_shared_one(ana, shared):
    on, other = {"session_id": shared}, calls.create(ana)
    replies = [
        calls.add(ana, shared, "A child.", branch_id="side", branch_from_step_id="main:2"),
        calls.branch(ana, "proxy", sessionId=shared, fromStep="main:2"),
        ana.call("read_session", **on, step_id="main:2"),
        ana.call("set_knowledge", **on, key="proxy", step_id="main:2"),
        ana.call("branch_thought", sessionId=shared, thoughtId="main:2", direction="opposite"),
        calls.finalize(ana, shared, outcome="The proxy.", evidence_step_ids=["main:2"]),
    ]
    assert [TAKEN in reply["warnings"] for reply in replies] == [True] * len(replies)
    calls.note(ana, other, "Alone.")
    assert "warnings" not in calls.add(ana, other, "A child.", parent_step_id="main:1")


def test_an_ordinal_names_one_step(ana, shared):
    reply = calls.add(ana, shared, "It is not.", resolves_step_id="main:2.1")
    assert "warnings" not in reply
    assert calls.steps(ana, shared)[1]["resolved_by"] == reply["step_id"]
    assert calls.contents(ana, shared, step_id="main:2.2") == ["Try the proxy next."]
    for label in ("main:2.3", "main:2.0"):
        refusal = ana.fails("add_step", session_id=shared, content="x", parent_step_id=label)
        assert refusal.startswith("INVALID_REFERENCE")


def test_redaction_asks_which_step_is_meant(ana, shared):
    assert ana.fails("redact", session_id=shared, step_id="main:2").startswith("AMBIGUOUS")
    assert "Try the proxy next." in calls.contents(ana, shared)


def test_a_revision_with_the_same_number_leaves_no_doubt(ana):
    session = calls.think(ana, "Checkout is slow at noon.")["sessionId"]
    calls.think(
        ana, "Checkout fails at noon.", sessionId=session, isRevision=True, revisesThought=1
    )
    assert "warnings" not in calls.add(ana, session, "A child.", parent_step_id="main:1")
