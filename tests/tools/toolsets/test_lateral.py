import pytest

from tests.tools.calls import create, note, resource, steps, think, warned
from thoughtline.core import techniques

PROBLEM = "Deploys take an hour"


def provoke(member, problem=PROBLEM, **extra):
    return member.call("generate_unreasonable_thought", problem=problem, **extra)


def test_no_technique_repeats_in_a_session_until_all_are_used(ana):
    count = len(techniques.CATALOGUE)
    replies = [provoke(ana) for _ in range(count + 1)]

    assert count >= 12
    assert len({reply["sessionId"] for reply in replies}) == 1
    assert len({reply["technique"] for reply in replies[:count]}) == count
    flags = ("technique", "isRebellion", "challengesAssumption")
    assert [replies[-1][flag] for flag in flags] == [replies[0][flag] for flag in flags]
    assert {reply["isRebellion"] for reply in replies} == {True, False}


def test_the_reply_has_the_provocation_and_a_link_to_an_ordinary_step(ana):
    result = ana.result("generate_unreasonable_thought", problem=PROBLEM, forceRebellion=True)
    reply, link = result.structured_content, result.content[0]
    record = resource(ana, link.uri)

    assert (reply["branchInfo"], reply["isRebellion"]) == ("Main branch", True)
    assert link.uri == f"thought://{reply['thoughtId']}"
    assert PROBLEM in reply["provocation"]
    assert (record["content"], record["isRebellion"]) == (reply["provocation"], True)
    assert steps(ana, reply["sessionId"])[0]["technique"] == reply["technique"]


def test_it_aims_at_each_standing_assumption_in_turn(ana):
    session = create(ana, PROBLEM)
    old = note(ana, session, "Tests must run first.", "assumption")
    note(ana, session, "Only unit tests must run.", "assumption", supersedes_step_id=old)
    note(ana, session, "Images are rebuilt.", "assumption")
    first, second, third = (provoke(ana)["provocation"] for _ in range(3))

    assert "Images are rebuilt." in first
    assert "Only unit tests must run." in second
    assert "Images are rebuilt." in third


def test_an_unrelated_problem_gets_a_session_of_its_own(ana):
    session = think(ana, "Invoices round wrongly.")["sessionId"]
    own = provoke(ana)["sessionId"]

    assert own != session
    assert provoke(ana, "Why do invoices round so?", sessionId=session)["sessionId"] == session
    assert provoke(ana)["sessionId"] == own


def test_a_chained_thought_refers_to_its_parent_and_does_not_embed_it(ana):
    reply = provoke(ana, content="A marzipan pipeline. " * 100)
    for _ in range(5):
        parent, reply = reply, provoke(ana, previousThoughtId=reply["thoughtId"])

    record = resource(ana, reply["uri"])
    assert record["branchFromThought"] == parent["thoughtId"]
    assert len(record["content"]) < 300


def test_the_callers_answer_is_stored_under_the_technique_that_it_answers(ana):
    posed = provoke(ana)
    answer = provoke(ana, previousThoughtId=posed["thoughtId"], content="Deploy by deleting.")

    assert answer["technique"] == posed["technique"]
    assert resource(ana, answer["uri"])["content"] == "Deploy by deleting."


@pytest.mark.parametrize("direction", ["more_extreme", "opposite", "tangential", "sideways"])
def test_any_step_can_be_pushed_onto_a_new_branch(solo, direction):
    session = think(solo, "Cache everything.")["sessionId"]
    replies = [
        solo.call("branch_thought", thoughtId="main:1", direction=direction) for _ in range(2)
    ]
    reply = replies[0]

    assert [each["branchId"] for each in replies] == ["branch_1", "branch_2"]
    assert (reply["direction"], reply["sessionId"]) == (direction, session)
    assert (reply["isRebellion"], reply["challengesAssumption"]) == (direction == "opposite", True)
    assert bool(warned(reply)) == (direction == "sideways")
    assert provoke(solo, previousThoughtId=reply["thoughtId"])["branchInfo"] == "Branch: branch_1"
    assert think(solo, "Carry on.", 2)["track"] == "main"


def test_an_unknown_thought_is_a_coded_error(ana):
    error = ana.fails("branch_thought", thoughtId="thought_1", direction="opposite")
    assert error.startswith("INVALID_REFERENCE")
