import pytest

from tests.tools.calls import chain, contents, texts, think, warned

POOL = "The connection pool is exhausted because workers never release their connections."
SUBJECTS = ["Logs.", "Metrics.", "Traces.", "Dumps.", "Probes.", "Alerts.", "Graphs.", "Tests."]


def summary(member):
    return member.call("sequentialthinking_handoff", format="summary")


def test_there_is_no_budget_by_default(solo):
    assert chain(solo, *SUBJECTS, "Notes.", "Charts.")["nextThoughtNeeded"]


def test_at_the_budget_the_thought_is_stored_and_the_chain_ends(ana):
    think(ana, "Logs.", maxThoughts=3)
    assert think(ana, "Metrics.", 2)["nextThoughtNeeded"]
    reply = think(ana, "Traces.", 3)

    assert (reply["nextThoughtNeeded"], reply["stopReason"]) == (False, "budget")
    assert "budget of 3 thoughts" in warned(reply)
    assert not think(ana, "Dumps.", 4)["nextThoughtNeeded"]
    assert contents(ana, reply["sessionId"]) == SUBJECTS[:4]


def test_the_urls_budget_is_for_each_phase_and_an_argument_overrides_it(solo):
    capped = solo.again(max_thoughts=2)
    first = chain(capped, *SUBJECTS[:2])
    second_phase = {"sessionId": first["sessionId"]}

    assert not first["nextThoughtNeeded"]
    assert think(capped, "Phase two.", 1, **second_phase)["nextThoughtNeeded"]
    assert think(capped, "Onward.", 2, maxThoughts=5, **second_phase)["nextThoughtNeeded"]


def test_a_third_near_repeat_in_a_row_ends_the_chain(ana):
    chain(ana, "Requests time out.", POOL)
    variants = [f"I think {POOL}", POOL.upper(), f"{POOL} Clearly."]
    replies = [think(ana, text, number) for number, text in enumerate(variants, 3)]

    assert all("nearly repeats main:2" in warned(reply) for reply in replies)
    assert [reply["nextThoughtNeeded"] for reply in replies] == [True, True, False]
    assert replies[-1]["stopReason"] == "repetition"
    assert think(ana, "So close them in a finally block.", 6)["nextThoughtNeeded"]


def test_the_same_call_over_and_over_is_told_to_conclude(ana):
    replies = [think(ana, POOL) for _ in range(6)]

    assert [reply["nextThoughtNeeded"] for reply in replies] == [True] * 3 + [False] * 3
    assert "conclude" in warned(replies[-1])
    assert contents(ana, replies[-1]["sessionId"]) == [POOL]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (POOL, POOL.replace("is exhausted", "is not exhausted").replace("never", "always")),
        (
            "Replica lag is the cause of the stale reads.",
            "Replica lag is not the cause of the stale reads.",
        ),
        ("With 10 workers the queue drains in time.", "With 40 workers the queue drains in time."),
        ("Check the cache.", "Check the proxy."),
        (POOL, POOL.replace("is exhausted", "is not exhausted")),
        *(
            (sentence.format(plain), sentence.format(negated))
            for sentence, plain, negated in [
                ("Der Cache ist {}die Ursache für die langsamen Antworten.", "", "nicht "),
                (
                    "Der Cache, der nie leer wird, ist {} Grund für langsame Antworten.",
                    "ein",
                    "kein",
                ),
                ("数据库连接池{}是导致请求超时的根本原因", "", "不"),
                ("没有释放的数据库连接{}导致请求超时", "", "没有"),
                (
                    "Le cache {} la cause des réponses lentes du serveur de test.",
                    "est",
                    "n'est pas",
                ),
                ("O cache {}é a causa das respostas lentas do servidor.", "", "não "),
                ("Кэш {}является причиной медленных ответов сервера.", "", "не "),
                ("データベースの接続プールがタイムアウトの原因で{}", "す", "はない"),
                ("데이터베이스 연결 풀이 요청 시간 초과를 {}일으킨다", "", "안 "),
            ]
        ),
        (f"In service B: {POOL}", f"In service C: {POOL}"),
    ],
)
def test_a_different_claim_in_like_words_is_no_repeat(solo, earlier, later):
    assert "warnings" not in chain(solo, earlier, later)


def test_a_negated_sentence_said_twice_is_a_repeat(solo):
    said = "Der Cache ist nicht die Ursache, und kein Neustart hilft dagegen."
    assert "nearly repeats main:1" in warned(chain(solo, said, f"Also: {said}"))


def test_a_long_thought_is_recognised_too(solo):
    long = " ".join(
        f"{a}{b}{c}" for a in "bcdfg" for b in ("ax", "ex", "ox", "ux") for c in "klmnp"
    )
    assert "nearly repeats main:1" in warned(chain(solo, long, "Aside.", f"As said: {long}"))


def test_the_callers_summary_is_passed_on_under_the_heading(ana):
    written = "The pool leaks. Closing in a finally block fixes it."
    think(ana, POOL, 1, 1, False, summary=written)
    result = ana.result("sequentialthinking_handoff", format="summary")

    assert texts(result)[0] == f"SEQUENTIAL ANALYSIS:\n{written}"
    assert not result.structured_content["extracted"]


def test_without_one_it_is_extracted_and_says_so(ana):
    chain(ana, "Requests time out. It began today.", POOL, "Close them in finally. Then ship it")
    reply = summary(ana)

    assert reply["extracted"]
    assert reply["summary"].startswith(
        "SEQUENTIAL ANALYSIS:\nRequests time out. Close them in finally. Then ship it. (No summary"
    )


def test_a_summary_always_has_two_to_four_sentences(solo):
    think(solo, "Requests time out.", summary="It is the pool.")
    assert summary(solo)["summary"].endswith(":\nRequests time out. It is the pool.")

    think(solo, "More.", 2, summary="One. Two. Three. Four. Five.")
    think(solo, "Afterwards.", 3)
    reply = summary(solo)
    assert reply["summary"].endswith(":\nOne. Two. Three. Written after it: Afterwards.")
    assert len(reply["warnings"]) == 1


def test_a_checklist_goes_on_where_rewording_is_stopped(solo):
    line = "Reviewing the {} module for missing input validation and unsafe SQL building: clean."
    modules = ["orders", "billing", "search", "admin", "mail"]
    assert chain(solo, *map(line.format, modules))["nextThoughtNeeded"]

    hedged = (f"{hedge} {POOL}" for hedge in ("Perhaps", "Probably", "Surely", "Maybe"))
    assert chain(solo, *hedged)["stopReason"] == "repetition"


def test_an_abbreviation_ends_no_sentence(solo):
    written = "We use e.g. Redis v7.2. It costs approx. 5 ms. That is cheap vs. Postgres. Ship it."
    think(solo, "Which cache?", summary=written)
    assert summary(solo)["summary"].endswith(written)
