"""Imported history shows its source wherever it is told, and stays behind members' work."""

from tests.formats.sources.clones import WHY, imported, told
from tests.tools import calls
from tests.web.visitors import Visitor

PROBLEM = "Checkout waits for a pooled connection"


def test_every_way_of_reading_it_names_the_commit(shop, bring, team, ben):
    shop.git("remote", "add", "origin", "git@github.com:team/shop.git")
    commit = shop.commit(f"{PROBLEM}\n\n{WHY}")
    bring("--git", shop.path)
    session = imported(ben)[PROBLEM]["id"]
    places = [
        calls.think(ben, f"{PROBLEM}. {WHY}", 1),
        ben.call("list_sessions", source="git:shop"),
        ben.call("read_session", session_id=session),
        ben.call("search_thoughts", query="buyer"),
        ben.result("sequentialthinking_resume", sessionId=session, readOnly=True).content[0].text,
        *(calls.exported(ben, session, form) for form in ("markdown", "decision", "mermaid")),
        *(team.cli(*line).stdout for line in (["show", session], ["sessions", "--source", "*"])),
    ]
    assert [place for place in places if f"commit {commit[:12]}" not in str(place)] == []


def test_an_archive_of_the_workspace_has_its_history_once(shop, bring, team, ben, rivals, tmp_path):
    for subject in (PROBLEM, "Warm the pool"):
        shop.commit(f"{subject}\n\n{WHY}")
    bring("--git", shop.path)
    calls.note(ben, imported(ben)[PROBLEM]["id"], "It came back in March.")
    calls.update(ben, imported(ben)["Warm the pool"]["id"], mark="wrong", reason="No change.")

    assert "2 sessions" in team.cli("export", "--output", tmp_path / "all.json").stderr
    assert "Warm the pool" not in team.cli("export", "--format", "markdown").stdout
    rivals.cli("import", tmp_path / "all.json")
    assert imported(rivals.join("rex")) == imported(ben)


def test_many_commits_on_a_problem_neither_hide_a_members_answer_nor_make_it_unsure(
    shop, bring, team
):
    ben = team.join("ben", project="shop")
    problem = f"{PROBLEM} during flash sales"
    own = ben.call("record_finding", problem=problem, answer=WHY, files=["pool.py"])["sessionId"]
    for number in range(14):
        shop.commit(f"{problem}\n\n{WHY}", {"pool.py": str(number)})
    bring("--git", shop.path)
    for query in ("why does checkout wait on the pooled connection in flash sales", "pool.py"):
        assert ben.call("recall", query=query)["related"][0]["sessionId"] == own
        assert len(told(ben, query)) > 1


def test_the_empty_page_leads_to_an_import_whose_sessions_link_to_their_source(shop, bring, team):
    shop.git("remote", "add", "origin", "git@github.com:team/shop.git")
    commit = shop.commit(f"{PROBLEM}\n\n{WHY}")
    with Visitor(team.server) as client:
        client.sign_in(team.token("ben"))
        assert "thoughtline import --git ." in client.read("/")
        bring("--git", shop.path)
        assert PROBLEM not in client.read("/")
        listed = client.get("/", params={"source": "git:shop"}).text
    assert f'href="https://github.com/team/shop/commit/{commit}"' in listed
