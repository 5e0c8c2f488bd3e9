"""Search and recall with the default embedding model."""

import contextlib
import json

import pytest

from tests.harness import waiting
from tests.tools.calls import contents, exported, search, solve, think, told, version
from tests.web.visitors import Visitor
from thoughtline.db import tables

# A problem, its answer, and the same problem in words that it does not use.
SOLVED = [
    (
        "Customers are charged twice when they double-click the pay button.",
        "Send an idempotency key with each payment.",
        "Shoppers get billed two times for a single purchase",
    ),
    (
        "The container is killed because it runs out of memory.",
        "Lower the JVM heap below the cgroup limit.",
        "Docker process dies from exhausted RAM",
    ),
    (
        "Our newsletters land in the spam folder.",
        "Publish DKIM and SPF records for the sending domain.",
        "Marketing emails get flagged as junk",
    ),
    (
        "Thumbnails are blurry on retina screens.",
        "Render them at double density.",
        "Preview images look fuzzy on high resolution displays",
    ),
]
CHARGED, IDEMPOTENCY, BILLED = SOLVED[0]
UNRELATED = ["Plan a birthday picnic by the lake", "How do volcanoes form?", "xqzv wkrrp"]


def furnish(team):
    """Returns the member who solved the problems, and their sessions' ids."""
    ana = team.join("ana")
    made = [solve(ana, "Let me think", problem, answer) for problem, answer, _ in SOLVED]
    team.wait_for_vectors()
    return ana, made


def vectors(team):
    ours = tables.cards.select().filter_by(workspace_id=team.operator.workspace_id)
    return team.server.sql(ours)


def test_a_problem_in_other_words_is_recalled_after_a_vague_opening(database, model_server_on):
    with model_server_on(database).team() as team:
        _, made = furnish(team)
        ben = team.join("ben")
        for session, (_, answer, asking) in zip(made, SOLVED, strict=True):
            assert told(think(ben, f"Let me think{'.' * made.index(session)}")) == []
            reply = think(ben, f"The user says: {asking}.", 2)
            assert (told(reply), answer in str(reply)) == ([session], True), asking
        for said in UNRELATED:
            assert told(think(ben, said)) == [], said


def test_search_the_web_search_and_resume_go_by_meaning(model_team):
    ana, (charged, *_) = furnish(model_team)

    assert [(h["sessionId"], h["snippet"]) for h in search(ana, BILLED)] == [(charged, IDEMPOTENCY)]
    assert search(ana, BILLED, author="ben") == search(ana, BILLED, project="blog") == []
    assert ana.call("sequentialthinking_resume", query=BILLED)["sessionId"] == charged
    with contextlib.closing(Visitor(model_team.server)) as browser:
        browser.sign_in(ana.token)
        assert CHARGED in browser.read(f"/?q={BILLED}")
        for query in UNRELATED:
            assert search(ana, query) == [], query
            assert ana.fails("sequentialthinking_resume", query=query).startswith("NOT_FOUND")
            assert not any(problem in browser.read(f"/?q={query}") for problem, *_ in SOLVED)


def test_both_databases_rank_alike(sqlite, postgres, model_server_on):
    def ranked(database):
        with model_server_on(database).team() as team:
            ana, _ = furnish(team)
            for problem, _, asking in SOLVED:
                solve(ana, f"{asking} on staging.", f"Not reproduced: {problem}")
            team.wait_for_vectors()
            return [
                (
                    [(hit["title"], hit["snippet"]) for hit in search(ana, query)],
                    {
                        field: [each["title"] for each in entries]
                        for field, entries in reply.items()
                    },
                )
                for query in ["payment emails", "staging memory", *(each[2] for each in SOLVED)]
                for reply in [ana.call("recall", query=query)]
            ]

    assert ranked(sqlite) == ranked(postgres)


def test_another_workspace_is_never_near(model_team):
    furnish(model_team)
    with model_team.server.team() as rivals:
        eve = rivals.join("eve")
        solve(eve, UNRELATED[0], "Bring a blanket.")
        rivals.wait_for_vectors()
        assert told(eve.call("recall", query=CHARGED)) == search(eve, BILLED) == []


@pytest.mark.parametrize("fixture", ["sqlite_team", "model_team"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "The user wants a CSV export. I need to check the report code first.",
            "The user wants a dark theme. I need to check the stylesheet first.",
        ),
        (
            "Let me think step by step. The user is asking why the build is slow.",
            "Let me think step by step. The user is asking why the logo is green.",
        ),
        ("用户想要我们先看看这个报表导出失败问题。", "用户想要我们先看看这个按钮字体颜色问题。"),
        ("Die Überweisung wird doppelt gebucht.", "Das Vorschaubild ist auf dem Handy unscharf."),
        ("Сервер не отвечает после миграции.", "Кнопка должна быть синего цвета."),
    ],
    ids=["wants", "asks", "Chinese", "German", "Russian"],
)
def test_sharing_a_style_or_a_language_is_not_being_related(request, fixture, first, second):
    team = request.getfixturevalue(fixture)
    ana = team.join("ana")
    earlier = think(ana, first)["sessionId"]
    if fixture == "model_team":
        team.wait_for_vectors()

    assert told(ana.call("recall", query=first)) == [earlier]
    assert told(think(ana, second)) == []


def test_text_that_the_model_cannot_read_goes_by_words(model_team):
    ana, _ = furnish(model_team)
    chinese = solve(ana, "数据库连接池耗尽，请求全部超时。", "重试逻辑泄漏了连接。")
    german = solve(ana, "Die Überweisung wird beim Import doppelt gebucht.", "Der Index fehlt.")
    model_team.wait_for_vectors()

    assert told(think(ana, "为什么数据库连接池耗尽？")) == [chinese]
    assert told(think(ana, "Warum werden Überweisungen beim Import doppelt gebucht?")) == [german]
    assert search(ana, "按钮 颜色") == search(ana, "Das Wetter ist schön") == []


def test_a_vector_follows_its_session_as_it_grows_and_goes_with_it(database, model_server_on):
    with model_server_on(database).team() as team:
        ana = team.join("ana")
        session = think(ana, "Let me think")["sessionId"]
        team.wait_for_vectors()
        assert search(ana, BILLED) == []
        think(ana, CHARGED, 2)
        team.wait_for_vectors()
        assert [hit["sessionId"] for hit in search(ana, BILLED)] == [session]

        archive = exported(ana, session)
        ana.call("delete_session", session_id=session, expected_version=version(ana, session))
        assert (vectors(team), search(ana, BILLED)) == ([], [])
        assert told(ana.call("recall", query=BILLED)) == []
        ana.call("import_session", content=archive)
        waiting.until(lambda: search(ana, BILLED), "the imported session's vector")
        assert contents(ana, session)[-1] == CHARGED


def test_what_a_command_imports_or_restores_gets_its_vectors(
    database, model_server_on, sqlite_team, tmp_path
):
    server, history, backup = model_server_on(database), tmp_path / "old.json", tmp_path / "b.gz"
    history.write_text(json.dumps({"thoughts": [{"thought": CHARGED}, {"thought": IDEMPOTENCY}]}))
    with server.team() as team:
        team.cli("import", history)
        team.wait_for_vectors()
        assert len(search(team.join("ana"), BILLED)) == 1

    ana = sqlite_team.join("ana")
    session = solve(ana, CHARGED, IDEMPOTENCY)
    sqlite_team.cli("backup", backup, "--workspace", sqlite_team.name)
    server.cli("restore", backup)
    restored = ana.again(base_url=server.base_url)
    waiting.until(lambda: told(restored.call("recall", query=BILLED)) == [session], "its vector")
