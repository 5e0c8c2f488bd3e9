"""Which sessions recall tells of when several match, or when only words or only meaning do."""

from tests.core.derived.test_meaning import BILLED, CHARGED, IDEMPOTENCY
from tests.core.retrieval.test_recall import CRON, CRON_FIX, WAL, WAL_FIX
from tests.tools.calls import chain, solve, told

ERROR = "PgBouncer logs prepared statement asyncpg_stmt_7 already exists."


def test_a_less_sure_answer_keeps_a_place_among_sure_questions(solo):
    answer = solve(solo, "The SQLite WAL file grows.", WAL_FIX)
    for number in range(4):
        chain(solo, f"{WAL} It is on replica {number}.", "The disk is nearly full.")
    reply = solo.call("recall", query=WAL)

    assert [entry["sessionId"] for entry in reply["maybeRelated"]] == [answer]
    assert len(reply["related"]) == 2


def test_words_find_what_a_sessions_vector_leaves_out(model_team):
    ana = model_team.join("ana")
    early = [f"{CHARGED} Order {number} shows it on the customer's receipt." for number in range(9)]
    session = solve(ana, *early, ERROR, IDEMPOTENCY)
    solve(ana, CRON, CRON_FIX)
    model_team.wait_for_vectors()

    assert told(ana.call("recall", query=ERROR)) == [session]
    assert told(ana.call("recall", query=BILLED)) == [session]
