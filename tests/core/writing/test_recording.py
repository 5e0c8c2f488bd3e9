"""`record_finding`: where a finding goes, and what a teammate is then told."""

import json

import pytest

from tests.tools.calls import (
    at_once,
    chain,
    contents,
    create,
    exported,
    finalize,
    note,
    recalled,
    record,
    search,
    solve,
    think,
    update,
    warned,
)
from thoughtline.tools.resources.prompts import INSTRUCTIONS

OPENING = "The user says that the invoice export hangs for tenants with many customers."
PLAN = "Plan:\n1. Read `exporter.py`\n2. Profile the invoice query\n3. Fix it and add a test"
PROBLEM = "The invoice export hangs for large tenants"
ANSWER = "Each customer's plan was loaded lazily. Use select_related in the invoice query."
OTHER = "Thumbnails are blurry on retina screens", "Render them at double density."


def title(member, session):
    return next(r["title"] for r in member.call("list_sessions")["sessions"] if r["id"] == session)


def test_a_finding_concludes_the_chain_that_ended_on_a_plan(ana, ben):
    think(ana, OPENING)
    last = think(ana, PLAN, 2, more=False)
    assert "record_finding" in last["next"]
    assert "record_finding" in INSTRUCTIONS[:250]

    reply = record(
        ana,
        PROBLEM,
        ANSWER,
        checked="The export took 2 s, from 9 minutes.",
        ruledOut=["The PDF renderer: it is idle.", "Locks"],
        files=["billing/exporter.py"],
    )

    assert (reply["sessionId"], reply["basis"]) == (last["sessionId"], "checked")
    (entry,) = recalled(ben, "The invoice export hangs for tenants")
    assert entry | {"when": None} == {
        "sessionId": last["sessionId"],
        "title": PROBLEM,
        "author": "ana",
        "when": None,
        "status": "active",
        "concluded": True,
        "basis": "checked",
        "outcome": ANSWER,
        "checked": "The export took 2 s, from 9 minutes.",
        "files": ["billing/exporter.py"],
        "deadEnds": "The PDF renderer: it is idle.; Locks",
    }
    assert [hit["kind"] for hit in search(ben, "renderer")] == ["finding"]


@pytest.mark.parametrize("conversation", [{}, {"conversationId": "chat"}])
def test_it_never_answers_another_problem(solo, conversation):
    export = chain(solo, OPENING, PLAN, **conversation)["sessionId"]
    mail = chain(solo, "Password reset mail lands in spam.", **conversation)["sessionId"]

    alone = record(solo, *OTHER, **conversation)["sessionId"]
    near = record(solo, "The invoice total is rounded down", "Use Decimal.", **conversation)

    assert len({export, mail, alone, near["sessionId"]}) == 4
    assert record(solo, PROBLEM, ANSWER, **conversation)["sessionId"] == export
    assert contents(solo, mail) == ["Password reset mail lands in spam."]


def test_it_keeps_out_of_another_conversation_and_a_teammates_chain(ana, ben):
    theirs = {
        chain(ben, OPENING)["sessionId"],
        chain(ana, OPENING, conversationId="a")["sessionId"],
    }
    assert record(ana, PROBLEM, ANSWER, conversationId="b")["sessionId"] not in theirs


def test_a_named_session_takes_it_unless_it_answers_another_problem(solo):
    session = solve(solo, "Let me look at why the deploy hangs.", "I will read the logs.")
    joined = record(solo, "Releases stall when migrating", "A lock was held.", sessionId=session)
    apart = record(solo, *OTHER, sessionId=session)

    assert joined["sessionId"] == session != apart["sessionId"]
    assert "another problem" in warned(apart)
    assert record(solo, *OTHER, sessionId=session)["stepId"] == apart["stepId"]


@pytest.mark.parametrize(
    ("opening", "problem", "answer"),
    [
        (
            "O usuário diz que a exportação de faturas trava nos clientes grandes.",
            "A exportação de faturas trava",
            "Faltava um índice na tabela de clientes.",
        ),
        ("用户说发票导出对大客户会卡住。", "发票导出卡住", "客户表缺少索引。"),
        (
            "청구서 내보내기가 대형 고객에서 멈춥니다.",
            "청구서 내보내기가 멈춥니다",
            "인덱스가 없었다.",
        ),
    ],
)
def test_it_works_in_any_language(solo, opening, problem, answer):
    session = chain(solo, opening)["sessionId"]
    assert record(solo, *OTHER)["sessionId"] != session
    assert record(solo, problem, answer)["sessionId"] == session
    assert recalled(solo, problem)[0]["outcome"] == answer


@pytest.mark.parametrize("has_a_chain", [False, True])
@pytest.mark.parametrize("chat", [{}, {"conversationId": "chat"}])
def test_retries_store_it_once(team, ana, has_a_chain, chat):
    if has_a_chain:
        chain(ana, OPENING, **chat)
    call = "record_finding", {"problem": PROBLEM, "answer": ANSWER, **chat}
    results = at_once(*[(ana, *call)] * 3)
    assert [each.content for each in results if each.is_error] == []
    replies = [each.structured_content for each in results]
    replies.append(record(team.join("ana"), PROBLEM, ANSWER) if not has_a_chain else replies[0])

    assert len({reply["stepId"] for reply in replies}) == 1
    assert len(ana.call("list_sessions")["sessions"]) == 1


def test_a_private_finding_is_no_retry_of_a_shared_one(solo):
    record(solo, PROBLEM, ANSWER)
    assert record(solo, PROBLEM, ANSWER, private=True)["private"]


def test_a_second_finding_corrects_the_first_and_sheds_its_mark(ana, ben):
    session = record(ana, PROBLEM, "The PDF renderer is slow.")["sessionId"]
    update(ben, session, mark="wrong", reason="The renderer is idle.")

    assert "That mark is gone" in warned(record(ana, PROBLEM, ANSWER))
    (entry,) = recalled(ben, PROBLEM)
    assert (entry["sessionId"], entry["outcome"]) == (session, ANSWER)
    assert "renderer" not in json.dumps(entry)


def test_it_replaces_only_an_automatic_title_and_fits_a_finalized_session(solo):
    session = create(solo, "Invoice export")
    finalize(solo, session)
    record(solo, PROBLEM, ANSWER, sessionId=session)

    assert title(solo, session) == "Invoice export"
    assert recalled(solo, PROBLEM)[0]["outcome"] == ANSWER


def test_the_session_that_it_replaces_is_outdated_and_leads_to_it(ana, ben):
    old = solve(ana, OPENING, "The PDF renderer is to blame.")
    new = record(ana, "Billing reports never finish", ANSWER, replaces=old)

    assert new["replaced"] == old != new["sessionId"]
    first, second = recalled(ben, OPENING)
    assert (first["sessionId"], second["sessionId"]) == (new["sessionId"], old)
    assert (second["mark"], second["replacedBy"]) == ("outdated", new["sessionId"])
    assert "no session" in warned(record(ana, *OTHER, replaces="nowhere1"))


@pytest.mark.parametrize("is_hidden_later", [False, True])
def test_a_private_correction_leaves_no_link(ana, ben, is_hidden_later):
    old = solve(ben, OPENING, "The PDF renderer is to blame.")
    new = record(ana, PROBLEM, ANSWER, replaces=old, private=not is_hidden_later)["sessionId"]
    update(ana, new, private=True)

    (entry,) = recalled(ben, OPENING)
    assert entry["mark"] == "outdated"
    assert new not in json.dumps(entry) + exported(ben, old)


@pytest.mark.parametrize("conversation", [{}, {"conversationId": "chat"}])
def test_a_chat_that_works_in_private_records_in_private(ana, ben, conversation):
    shared = chain(ana, OPENING, **conversation)["sessionId"]
    secret = chain(ana, "Salaries leak in the payroll API.", private=True, **conversation)

    joined = record(ana, "Salaries leak in the payroll API", "Check the role.", **conversation)
    alone = record(ana, PROBLEM, ANSWER, **conversation)

    assert joined["sessionId"] == secret["sessionId"]
    assert alone["private"]
    assert [row["id"] for row in ben.call("list_sessions")["sessions"]] == [shared]
    refusal = ana.fails("record_finding", problem="A", answer="B", sessionId=shared, private=True)
    assert "is shared" in refusal


@pytest.mark.parametrize(
    ("checked", "basis"),
    [
        ("No errors in 500 runs.", "checked"),
        ("Os testes passam.", "checked"),
        *((each, "stated") for each in (True, "", " ", "N/A", "no", "Not tested yet.", "Untested")),
    ],
)
def test_only_a_word_on_how_makes_it_checked(solo, checked, basis):
    assert record(solo, PROBLEM, ANSWER, checked=checked)["basis"] == basis


def test_untidy_arguments_are_taken(solo):
    files = ["./a/b.py:12", "a\\b.py", "/home/ana/src/shop/c/d.py", "/etc/hosts", "../x", ""]
    reply = record(solo, PROBLEM, ANSWER, ruled_out="Locks", files=files, repository="shop")

    (entry,) = recalled(solo, PROBLEM)
    assert (entry["files"], entry["deadEnds"]) == (["a/b.py", "c/d.py"], "Locks")
    assert '"/etc/hosts", "../x"' in warned(reply)
    assert "answer is blank" in solo.fails("record_finding", problem=PROBLEM, answer=" ")


def test_masking_redaction_and_an_archive_cover_each_field(team, rivals, ben):
    key, admin = "ghp_" + "a1B2" * 9, team.join("ana", role="admin")
    said = f"Zanzibar {key}"
    fields = {"checked": said, "ruledOut": [said], "files": ["Zanzibar/a.py"]}
    session = record(admin, f"{PROBLEM} in {said}", f"{ANSWER} {said}", **fields)["sessionId"]
    archive, before = exported(ben, session), recalled(ben, PROBLEM)
    assert key not in archive

    other = rivals.join("cy")
    other.call("import_session", content=archive)
    assert recalled(other, PROBLEM) == before

    admin.call("redact", text="Zanzibar", everywhere=True)
    assert "Zanzibar" not in exported(ben, session) + json.dumps(recalled(ben, PROBLEM))
    assert search(ben, "Zanzibar") == []


@pytest.mark.parametrize("has_a_finding", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "The orders API returns 502 after a deploy",
            "The payments API returns 502 after a deploy",
        ),
        ("test_login fails on CI with a timeout", "test_logout fails on CI with a timeout"),
        ("Migration 0041 fails with a lock timeout", "Migration 0057 fails with a lock timeout"),
        (
            "ModuleNotFoundError: No module named 'yaml'",
            "ModuleNotFoundError: No module named 'h2'",
        ),
        ("订单列表页面加载很慢", "商品列表页面加载很慢"),
    ],
)
def test_the_same_symptom_in_another_place_is_another_problem(solo, first, second, has_a_finding):
    work = record(solo, first, "Cold pools.") if has_a_finding else chain(solo, first, PLAN)
    assert record(solo, second, "A hook is absent.")["sessionId"] != work["sessionId"]
    assert record(solo, first, "Stale DNS.")["sessionId"] == work["sessionId"]


def test_a_word_put_differently_joins_if_the_answer_has_to_do_with_the_work(solo):
    session = chain(solo, "The invoice export hangs for large tenants.", PLAN)["sessionId"]
    reworded = "The invoice export stalls for large tenants"
    assert record(solo, reworded, "exporter.py ran a query per row.")["sessionId"] == session


def test_a_narrower_problem_or_one_that_a_plan_mentions_stays_apart(solo):
    plan = "Plan: check layer caching, the npm install step, the base image and the CI runner."
    sessions = [
        solve(solo, "The Docker build is slow.", plan),
        record(solo, "npm install gets EACCES", "Root owns the base image's cache.")["sessionId"],
        record(solo, "Windows build fails", "A path is too long.")["sessionId"],
        record(solo, "Windows build fails: LNK2019 in the audio plugin", "Link winmm.")[
            "sessionId"
        ],
    ]
    assert len(set(sessions)) == 4


def test_naming_a_session_as_both_settles_that_it_is_the_same_problem(solo):
    session = record(solo, PROBLEM, ANSWER)["sessionId"]
    assert record(solo, *OTHER, sessionId=session, replaces=session)["sessionId"] == session


def test_the_same_answer_again_keeps_its_warning(ana, ben):
    session = record(ana, PROBLEM, "The PDF renderer is slow.")["sessionId"]
    update(ben, session, mark="wrong", reason="The renderer is idle.")

    assert "still marked wrong" in warned(record(ana, PROBLEM, "the PDF renderer is slow"))
    assert recalled(ben, PROBLEM)[0]["mark"] == "wrong"
    assert record(ana, PROBLEM, ANSWER)["stepId"] == record(ana, PROBLEM, ANSWER)["stepId"]


@pytest.mark.parametrize(
    ("content", "basis"), [(ANSWER.rstrip("."), "checked"), ("A lock is held.", "stated")]
)
def test_a_note_that_changes_the_answer_does_not_inherit_its_check(solo, content, basis):
    old = record(solo, PROBLEM, ANSWER, checked="The export took 2 s.")
    solo.call(
        "add_step", session_id=old["sessionId"], content=content, supersedes_step_id=old["stepId"]
    )
    (entry,) = recalled(solo, PROBLEM)
    assert (entry["outcome"], entry["basis"]) == (content, basis)


@pytest.mark.parametrize("origin", ["wrong thought", "thought", "finding"])
def test_knowledge_from_a_step_that_a_finding_put_right_is_outdated(team, ana, origin):
    session = solve(ana, OPENING, "The PDF renderer is slow.")
    step = search(ana, "renderer")[0]["id"]
    if origin == "finding":
        step = record(ana, PROBLEM, "The PDF renderer is slow.")["stepId"]
    ana.call("set_knowledge", key="export", step_id=step)
    if origin == "wrong thought":
        update(ana, session, mark="wrong", reason="The renderer is idle.")
    record(ana, PROBLEM, ANSWER)
    record(ana, PROBLEM, ANSWER, checked="The export took 2 s.")

    entry = json.dumps(ana.call("get_knowledge", key="export"))
    assert ("outdated" in entry, "select_related" in entry) == (origin != "thought",) * 2


def test_a_stale_session_id_does_not_make_it_the_answer_to_an_open_chain(solo):
    session = solve(solo, OPENING, PLAN, "The billing worker and its Postgres replica are idle.")
    assert "another problem" in warned(record(solo, *OTHER, sessionId=session))


def test_a_listed_dead_end_goes_once_it_is_blamed_after_all(solo):
    dead_ends = ["The PDF renderer: it was idle in the profile.", "Locks"]
    session = record(solo, PROBLEM, ANSWER, ruledOut=dead_ends)["sessionId"]
    note(solo, session, "It is the PDF renderer after all.", "decision")
    assert recalled(solo, PROBLEM)[0]["deadEnds"] == "Locks"


def test_an_answer_that_replaces_its_replacement_stands_again(ana, ben):
    first = record(ana, PROBLEM, ANSWER)["sessionId"]
    second = record(ben, PROBLEM, "A lock is held.", replaces=first)["sessionId"]
    update(ana, second, mark="wrong", reason="No lock shows.")
    record(ana, PROBLEM, ANSWER, replaces=second)

    assert [(e["sessionId"], e.get("mark"), e.get("reason")) for e in recalled(ben, PROBLEM)] == [
        (first, None, None),
        (second, "outdated", "No lock shows."),
    ]


def test_a_hit_on_an_old_finding_does_not_lend_its_check_to_the_new_answer(solo):
    record(solo, PROBLEM, "The PDF renderer is slow.", checked="It is quick without it.")
    record(solo, PROBLEM, ANSWER)
    (hit,) = search(solo, "renderer")
    assert (hit["answer"], hit["basis"], hit.get("checked")) == (ANSWER, "stated", None)
