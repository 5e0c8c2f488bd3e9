import json

import pytest

from tests.tools.calls import (
    at_once,
    branch,
    create,
    finalize,
    merge,
    note,
    pages,
    resource,
    search,
    think,
)


def ids(hits):
    return [hit["id"] for hit in hits]


def test_a_hit_says_where_it_is_and_holds_only_a_snippet(ana, ben):
    session = create(ana, "Slow report")
    step = note(
        ana, session, "Filler words. " * 200 + "The quokka table is bloated. " + "More. " * 200
    )
    (hit,) = search(ben, "quokkas")

    assert (hit["id"], hit["sessionId"], hit["title"], hit["author"]) == (
        step,
        session,
        "Slow report",
        "ana",
    )
    assert "The quokka table is bloated." in hit["snippet"]
    assert len(hit["snippet"]) <= 160
    assert len(resource(ben, hit["uri"])["content"]) > 4_000


def test_titles_conclusions_outcomes_and_sources_are_searched(ana):
    session = create(ana, "Marmalade outage")
    assert [hit["kind"] for hit in search(ana, "marmalade")] == ["title"]
    note(ana, session, "See the log.", sources=[{"uri": "logs/saffron.txt"}])
    branch(ana, "idea", sessionId=session)
    think(ana, "Try the lantern.")
    merge(ana, "idea", outcome="abandoned", conclusion="The walrus disproves it.")
    note(ana, session, "Not that log.", supersedes_step_id="main:1", sources=[{"uri": "b.txt"}])
    finalize(ana, session, outcome="Fixed.", risks=["The bassoon may return."])

    (cited,), (tried,), (concluded,), (ended,) = (
        search(ana, word) for word in ("saffron", "lantern", "walrus", "bassoon")
    )
    assert (cited["superseded"], tried["deadEnd"], concluded["deadEnd"]) == (True, True, True)
    assert (ended["kind"], "deadEnd" in ended) == ("outcome", False)
    assert "bassoon" in ended["snippet"]


def test_any_kind_of_query_finds_its_step_and_none_is_a_syntax_error(ana):
    wanted = {
        "ECONNRESET": "read ECONNRESET at TCP.onStreamRead",
        "ORA-00942": "Got ORA-00942: table or view does not exist",
        "src/billing/invoice.py": "It fails in /app/src/billing/invoice.py, line 3",
        "getUserById": "Calling get_user_by_id returns None",
        "http client": "Wrap it in an HTTPClient",
        "2.53.1": "Broken since 2.53.1",
        "连接池": "数据库连接池耗尽了",
        "锁": "发生了死锁",
        "キャッシュ": "キャッシュが古いです",
        "메모리": "메모리가 부족합니다",
        "Сервер": "Сервер не отвечает",
        "कनेक्शन": "डेटाबेस कनेक्शन विफल",
        "resume cafe": "The café's résumé parser",
        "ｆｕｌｌｗｉｄｔｈ": "Fullwidth forms",
    }
    session = create(ana, "Many scripts")
    steps = {query: note(ana, session, text) for query, text in wanted.items()}

    for query, step in steps.items():
        assert ids(search(ana, query))[:1] == [step], query
    for query in [
        '"',
        "' OR 1=1 --",
        "(((",
        "*",
        "%_\\",
        "& | ! <->",
        "NEAR/2 :",
        "the of",
        "z" * 9_000,
    ]:
        assert search(ana, query) == []


COMMIT = "a3f9c2e81b7d4e5f60a1b2c3d4e5f60718293a4e"
# A query, a word that it finds, and one that it does not.
VARIANTS = [
    (COMMIT[:7], COMMIT, "a3f9c2d81b7d"),
    ("9be41ed07c55aa310f9be41ed07c55aa310f1234", "9be41ed", "9be41ef"),
    ("7654321", "7654321fe0c55aa3", "76543210"),
    ("1.26", "v1.26.4", "1.260"),
    ("python", "Python3.11", "pyth"),
    ("ruby3.2", "Ruby", "rub"),
    ("oauth", "OAuth2", "oath"),
    ("utf", "utf8", "utfall"),
    ("postgres", "Postgresql", "poster"),
    ("kube", "kubernetes", "cube"),
    ("k8s", "kubernetes", "k9s"),
    ("javascript", "JS", "java"),
    ("terra", "Terraform", "terse"),
    ("auth", "authentication", "author"),
    ("headers", "header", "head"),
    ("миграция", "миграции", "мигает"),
    ("серверов", "сервер", "сервис"),
    ("новый", "новая", "ноябрь"),
    ("Überweisung", "Überweisungen", "Übersicht"),
    ("Änderungen", "Änderung", "Anden"),
    ("Rechnung", "Rechnungen", "Rechner"),
    ("Zahlungen", "Zahlung", "Zahn"),
    ("facturas", "facturar", "factory"),
]


@pytest.mark.parametrize("is_imported", [False, True], ids=["queued", "in a segment"])
def test_a_word_finds_its_variants_and_the_snippet_shows_them(ana, is_imported):
    words = {word for _, *pair in VARIANTS for word in pair}
    texts = {word: "Filler words. " * 20 + f"See {word} here." for word in words}
    if is_imported:
        thoughts = [{"thought": content} for content in texts.values()]
        ana.call("import_session", content=json.dumps({"thoughts": thoughts}))
    else:
        session = create(ana, "Untitled")
        at_once(*[(ana, "add_step", {"session_id": session, "content": t}) for t in texts.values()])

    for query, found, missed in VARIANTS:
        shown = " ".join(hit["snippet"] for hit in search(ana, query))
        assert (f"See {found} here" in shown, f"See {missed} here" in shown) == (True, False), query
    long = "Somebody asked yesterday whether anything changed around lunch near "
    for query, count in [(COMMIT[:7], 1), ("1.26", 1), ("миграция", 1), ("k8s", 1), ("terra", 0)]:
        assert len(search(ana, long + query)) == count, query


def test_a_word_ranks_above_its_variants_however_many_and_rare(ana):
    exact = [note(ana, create(ana, "Untitled"), "The graph broke at noon today.") for _ in range(4)]
    longer = note(ana, create(ana, "Untitled"), "Graphite, graphql, graphviz, graphene.")
    *first, last = ids(search(ana, "graph"))
    assert (sorted(first), last) == (sorted(exact), longer)


def test_names_that_end_in_symbols_are_told_apart(ana):
    sharp = note(ana, create(ana, "Untitled"), "The billing service is written in C#, mostly.")
    plus = note(ana, create(ana, "C++ build"), "C++ and more C++.")
    assert (ids(search(ana, "C#"))[0], ids(search(ana, "c++"))[0]) == (sharp, plus)


def test_a_session_is_found_by_its_id_in_its_own_workspace_only(ana, rivals):
    session = create(ana, "Slow report")
    citing = create(ana, "Other")
    note(ana, citing, f"As in {session}.")
    for query in (session, f"https://example.com/sessions/{session}"):
        assert [hit["sessionId"] for hit in search(ana, query)] == [session, citing]
    assert search(rivals.join("eve"), session) == []


def test_rare_words_count_for_more_and_statistics_are_the_workspaces_own(ana, rivals):
    rival = rivals.join("eve")
    theirs = create(rival, "Theirs")
    at_once(*[(rival, "add_step", {"session_id": theirs, "content": "zeppelin"})] * 30)
    common = [note(ana, create(ana, "Untitled"), "Server error, server error.") for _ in range(12)]
    rare = note(ana, create(ana, "Untitled"), "A zeppelin, of all things.")

    found = ids(search(ana, "server zeppelin", limit=20))
    assert (found[0], sorted(found[1:])) == (rare, sorted(common))


def test_one_session_cannot_fill_the_page_and_the_cursor_reaches_the_rest(ana):
    loud, quiet = create(ana, "Loud"), create(ana, "Quiet")
    many = [note(ana, loud, f"Walrus walrus {n}") for n in range(13)]
    assert len(search(ana, "walrus")) == 10
    one = note(ana, quiet, "Among very many other words, a walrus gets one mention here.")

    found = [
        ids(page["thoughts"]) for page in pages(ana, "search_thoughts", query="walrus", limit=6)
    ]
    assert (len(found[0]), found[0][-1]) == (4, one)
    assert sorted(hit for page in found for hit in page) == sorted([*many, one])


@pytest.mark.parametrize("query", ["", "walrus"])
def test_filters_combine_with_or_without_a_query(ana, ben, query):
    shop, blog = create(ana, "Shop", project="shop"), create(ben, "Blog")
    risk = note(ana, shop, "A walrus risk.", "risk")
    side = note(ben, shop, "A walrus aside.", branch_id="side", branch_from_step_id=risk)
    wild = ben.call(
        "generate_unreasonable_thought", problem="walrus", sessionId=blog, forceRebellion=True
    )["thoughtId"]

    for filters, expected in [
        ({}, {risk, side, wild}),
        ({"sessionId": shop}, {risk, side}),
        ({"project": "SHOP", "author": "ben"}, {side}),
        ({"kind": "risk"}, {risk}),
        ({"branchId": "main"}, {risk, wild}),
        ({"isRebellion": True}, {wild}),
        ({"challengesAssumption": False, "branchId": "side"}, {side}),
        ({"since": "1h", "until": "2999-01-01"}, {risk, side, wild}),
        ({"until": "2020-01-01T00:00:00+02:00"}, set()),
    ]:
        assert set(ids(search(ana, query, **filters))) == expected, filters
    assert "Fields: since" in ana.fails("search_thoughts", query=query, since="last week")
    assert "Fields: cursor" in ana.fails("search_thoughts", query=query, cursor="nonsense")


def test_with_no_query_it_is_newest_first_with_the_replaced_servers_fields(ana):
    session = create(ana)
    written = [note(ana, session, f"Step {n}") for n in range(12)]
    first = ana.call("search_thoughts")

    assert first["count"] == 10
    assert {"id", "isRebellion", "challengesAssumption", "branchId", "timestamp"} < set(
        first["thoughts"][0]
    )
    assert [
        hit for p in pages(ana, "search_thoughts", limit=5) for hit in ids(p["thoughts"])
    ] == written[::-1]
    assert ana.call("search_thoughts", limit=1_000)["count"] == 12


def test_an_authors_case_and_a_versions_v_do_not_matter(ana):
    think(ana, "It broke in v1.2.3.")

    assert len(search(ana, "1.2.3", author="ANA")) == 1
    assert len(ana.call("list_sessions", author="Ana")["sessions"]) == 1
