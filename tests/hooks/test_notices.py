"""What an error, a file or a long paste brings up, and when a hook only hints."""

import json
import math

import pytest

from tests.core.retrieval.test_recall import CRON, CRON_FIX, WAL, WAL_FIX
from tests.core.test_failures import JAVA, LOG, PYTEST, PYTHON
from tests.hooks.events import chat_of
from tests.hooks.test_prompts import entries
from tests.tools.calls import recalled, record, solve, think, told, update
from thoughtline.core import conversations
from thoughtline.hooks import notices
from thoughtline.tools.calling.registry import Context

ELSEWHERE = PYTHON.replace("/home/ana/shop/app.py", "/builds/81/worker.py").replace("14", "203")
TENANT = "Old events lack it. Look it up by account."
DB = "gateway/db.py"


def notice(team, ask, said, *, chat="chat-1", project=None):
    caller = conversations.within(team.caller("ben", project=project), chat, None)
    return team.run(lambda db: ask(Context(db, caller), said, math.inf))


def ids(context, kind="Session"):
    return [entry["sessionId"] for entry in entries(context, kind)]


def test_an_error_is_told_once_in_a_conversation_and_only_for_the_same_subject(team, ana):
    earlier = record(ana, f"The import stops:\n{PYTHON}", TENANT, files=["app.py"])["sessionId"]
    record(ana, JAVA, "The driver had test scope.")

    for other in (PYTHON.replace("tenant", "currency"), "The import stops.", "3 passed", ""):
        assert notice(team, notices.for_error, other) == "", other
    context = notice(team, notices.for_error, LOG * 900 + ELSEWHERE)
    (entry,) = entries(context, "Session")
    assert (entry["sessionId"], entry["outcome"], entry["files"]) == (earlier, TENANT, ["app.py"])
    assert notice(team, notices.for_error, ELSEWHERE) == ""
    assert notice(team, notices.for_error, ELSEWHERE, chat="chat-2") == context


@pytest.mark.parametrize("fixture", ["sqlite_team", "model_team"])
def test_errors_match_by_what_went_wrong_in_a_prompt_a_query_and_a_thought(request, fixture):
    team = request.getfixturevalue(fixture)
    ana, ben = team.join("ana"), team.join("ben")
    earlier = solve(ana, PYTHON, TENANT)
    record(ana, "The webhook raises a KeyError for the key 'locale'.", "Default to English.")
    team.wait_for_vectors()

    for other in ("KeyError: 'currency'", "ParserError: while parsing a flow sequence"):
        pasted = PYTHON.replace("KeyError: 'tenant'", other)
        assert (chat_of(ben).prompt(pasted), recalled(ben, pasted)) == ("", [])
    assert ids(chat_of(ben).prompt(f"what is this?\n{ELSEWHERE}")) == [earlier]
    assert told(ben.call("recall", query=LOG * 90 + ELSEWHERE))[0] == earlier
    think(ben, f"{CRON} {WAL}")
    assert told(think(ben, f"{CRON} {WAL}\n{ELSEWHERE}", 2))[0] == earlier


@pytest.mark.parametrize("paste", [LOG * 300, PYTHON + "\n", "Lorem ipsum dolor sit amet. " * 300])
@pytest.mark.parametrize("layout", ["{0}\n{1}", "{1}\n{0}", "{0}\n{1}\n{0}"])
def test_a_question_is_found_wherever_it_stands(solo, paste, layout):
    earlier = solve(solo, WAL, WAL_FIX)
    said = layout.format(paste[:9_000], WAL)

    assert ids(chat_of(solo).prompt(said)) == told(solo.call("recall", query=said)) == [earlier]


def test_the_keys_in_a_pasted_log_bring_no_knowledge(solo):
    for key in ("worker", "sqlite"):
        solo.call("set_knowledge", key=key, value="Ask Ana.")

    context = chat_of(solo).prompt(LOG * 99 + WAL)
    assert [entry["key"] for entry in entries(context, "Knowledge")] == ["sqlite"]


def test_a_file_brings_its_own_projects_findings_once_and_newest_first(team):
    ana = team.join("ana", project="shop")
    older = record(ana, WAL, WAL_FIX, files=[*map(str, range(60)), DB])["sessionId"]
    newer = record(ana, CRON, CRON_FIX, files=[DB])["sessionId"]
    update(ana, older, mark="outdated", reason="We left SQLite.")
    record(ana, "Refunds are booked twice.", "Add a key.", files=["billing/db.py"])
    record(ana, "The ledger is locked.", "Wait.", files=[DB], private=True)
    record(team.join("cy", project="blog"), "Drafts vanish.", "Save them.", files=[DB])

    for path, project in [("db.py", "shop"), (DB, "docs"), (DB, None), ("../db.py", "shop")]:
        assert notice(team, notices.for_file, path, project=project) == ""
    first, second = entries(notice(team, notices.for_file, DB, project="shop"), "Session")
    assert (first["sessionId"], first["files"], first["basis"]) == (newer, [DB], "stated")
    assert (second["sessionId"], second["files"][0], second["mark"]) == (older, DB, "outdated")
    assert notice(team, notices.for_file, DB, project="shop") == ""


@pytest.mark.parametrize(
    "named", [DB, f"`{DB}:12`,", f"@{DB}.", f"/home/ben/shop/{DB}", f"\na.py\nb.py\n{DB}"]
)
def test_a_prompt_or_a_query_that_names_the_file_brings_them_too(sqlite_team, named):
    ana = sqlite_team.join("ana", project="shop")
    earlier = record(ana, CRON, CRON_FIX, files=[DB])["sessionId"]
    chat = chat_of(ana, query="?project=shop")

    assert chat.prompt("Tidy billing/db.py") == ""
    assert ids(chat.prompt(f"Tidy {named}")) == [earlier]
    assert [each["sessionId"] for each in recalled(ana, f"Tidy {named}")] == [earlier]


@pytest.mark.parametrize("filler", ["wide ", '"\\<', "語😀"], ids=ascii)
def test_the_fullest_entries_keep_their_limits_and_what_came_later(sqlite_team, filler):
    long = filler * 200
    writer = sqlite_team.join("語" * 40)
    for number in range(3):
        more = {
            "checked": long,
            "ruledOut": [long],
            "files": [DB, "語" * 90],
            "conversationId": str(number),
        }
        session = record(writer, f"{WAL} {long}", f"{number} {long}", **more)["sessionId"]
        think(writer, f"Wrong. {long}", 2, sessionId=session)
        update(writer, session, mark="outdated", reason=long)

    reply = writer.call("recall", query=WAL)
    assert len(json.dumps(reply, ensure_ascii=False, separators=(",", ":")).encode()) <= 2_000
    shown = reply["related"]
    for ask, said, most in [(notices.for_file, DB, 1_000), (notices.for_prompt, WAL, 1_500)]:
        contexts = [notice(sqlite_team, ask, said, chat=said) for _ in range(3)]
        assert max(len(context.encode()) for context in contexts) <= most
        shown += [entry for context in contexts for entry in entries(context, "Session")]
    assert len(shown) == 9
    assert all(
        each["later"].startswith("Wrong") and each["mark"] and each["files"] for each in shown
    )


def test_a_hint_comes_once_from_the_same_project_and_the_whole_entry_can_follow(model_team):
    problem = "The container is killed because it runs out of memory."
    ana = model_team.join("ana", project="shop")
    earlier = record(ana, problem, "Lower the JVM heap below the cgroup limit.")["sessionId"]
    update(ana, earlier, mark="wrong", reason="It was a leak.")
    model_team.wait_for_vectors()
    asking, chat = (
        "Our Java pod uses too much RAM",
        chat_of(ana, query="?project=shop"),
    )

    assert chat_of(ana, query="?project=blog").prompt(asking) == ""
    (hint,) = entries(chat.prompt(asking), "Perhaps related")
    assert (hint["sessionId"], hint["basis"], hint["mark"]) == (earlier, "stated", "wrong")
    assert chat.prompt(asking) == ""
    assert ids(chat.prompt(problem)) == [earlier]
    assert chat.prompt(problem) == chat.prompt(asking) == ""


@pytest.mark.parametrize(
    ("problem", "output", "other"),
    [
        ("CI stops at assert 404 == 200 for refunds.", PYTEST, PYTEST.replace("404", "500")),
        (
            "We get helm: command not found.",
            "sh: helm: command not found",
            "sh: jq: command not found",
        ),
        ("Saving says 'database is locked'.", "DbError: database is locked", "DbError: disk full"),
    ],
    ids=["assertion", "program", "message"],
)
def test_an_error_that_was_quoted_without_a_label_is_found(team, ana, problem, output, other):
    earlier = record(ana, problem, WAL_FIX)["sessionId"]

    assert notice(team, notices.for_error, other) == ""
    assert ids(notice(team, notices.for_error, output)) == [earlier]


def test_an_error_brings_the_original_of_a_duplicate_that_had_it(team, ana):
    original = record(ana, JAVA, TENANT)["sessionId"]
    update(
        ana, record(ana, PYTHON, "Unknown.")["sessionId"], mark="duplicate", duplicate_of=original
    )

    assert ids(notice(team, notices.for_error, ELSEWHERE)) == [original]


@pytest.mark.parametrize("fixture", ["sqlite_team", "model_team"])
def test_a_routine_order_is_no_problem(request, fixture):
    team = request.getfixturevalue(fixture)
    ana = team.join("ana")
    problem = "Dependabot cannot update the dependencies."
    earlier = record(ana, problem, "Give it a token to update the dependencies.")["sessionId"]
    team.wait_for_vectors()

    assert chat_of(ana).prompt("update the dependencies") == ""
    assert ids(chat_of(ana).prompt(problem)) == [earlier]


def test_a_prompt_of_everyday_words_brings_nothing(model_team):
    ana = model_team.join("ana")
    record(ana, "Set up previews for open pull requests.", "One namespace for each.")
    cors = record(ana, "500 responses lack CORS headers.", "Wrap the whole app.")["sessionId"]
    model_team.wait_for_vectors()

    assert chat_of(ana).prompt("open a pull request") == ""
    assert cors in chat_of(ana).prompt("why do our 500 responses have no CORS headers?")


@pytest.mark.parametrize("problem", [WAL, PYTHON], ids=["prose", "error"])
def test_a_session_that_repeats_what_a_hook_told_it_is_a_repeat(team, ana, ben, problem):
    first = record(ana, problem, WAL_FIX)["sessionId"]
    assert first in chat_of(ben).prompt(problem)
    record(ben, problem, WAL_FIX, conversationId="chat-1")
    empty = think(ben, CRON, conversationId="chat-1")["sessionId"]

    assert told(ana.call("recall", query=problem)) == [first]
    assert told(ana.call("recall", query=CRON)) == [empty]


def test_an_error_at_the_end_of_a_very_long_thought_is_found(team, ana):
    frame = '  File "/srv/shop/middleware.py", line 9, in handle\n    return inner(request)\n'
    start, rest = PYTHON.split("\n", 1)
    earlier = solve(ana, f"{start}\n{frame * 300}{rest}", TENANT)

    assert ids(notice(team, notices.for_error, ELSEWHERE)) == [earlier]
    assert notice(team, notices.for_error, PYTHON.replace("tenant", "request")) == ""
