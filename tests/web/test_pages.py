"""What the pages show."""

import re

from tests.formats import files
from tests.web.visitors import link, long_archive, start, words
from thoughtline.core.views import step_pages
from thoughtline.web.pages import browsing


def numbers(page):
    """Of the steps in view."""
    return [int(n) for n in re.findall(r'title="Link to this step">main:(\d+)<', page.text)]


def test_an_empty_workspace_shows_how_to_connect(sqlite_team, visitor):
    shown = visitor(sqlite_team, "ana").read("/")
    assert f"claude mcp add --transport http sequential-thinking {sqlite_team.server.url}" in shown


def test_sessions_are_listed_by_activity_with_what_is_open(team, visitor):
    ana, ben = team.join("ana"), team.join("ben")
    busy, _ = start(ana, "Slow checkout", project="Shop")
    _, done = start(ben, "Lost mail")
    reader = visitor(team, "cy")
    reader.submit(f"{done}/finalize", outcome="The queue was full.")
    for branch in ("main", "main", "main", "dns", "cache"):
        fork = {} if branch == "main" else {"branch_id": branch, "branch_from_step_id": "main:1"}
        ana.call("add_step", session_id=busy, kind="next_action", content="Look", **fork)
    ana.call("add_step", session_id=busy, content="Looked", resolves_step_id="main:2")
    ana.call("sequentialthinking_merge", sessionId=busy, branchName="dns", outcome="abandoned")

    assert re.search(
        r"Active Slow checkout shop A ana .* 1 open branch 3 next actions "
        r"Finalized Lost mail Stated The queue was full\. B ben",
        reader.read("/"),
    )
    for query in ("status=active", "author=ana", "project=SHOP"):
        shown = reader.read(f"/?{query}")
        assert ("Slow checkout" in shown, "Lost mail" in shown) == (True, False)
    assert "No session fits" in reader.read("/?author=ben&project=shop")


def test_search_marks_the_words_and_leads_to_the_step(sqlite_team, visitor):
    start(sqlite_team.join("ana"), "Slow checkout", "Unrelated", "The <pool> is leaking")
    ben = visitor(sqlite_team, "ben")
    found = ben.get("/?q=leaks+pool")
    assert "The &lt;<mark>pool</mark>&gt; is <mark>leaking</mark>" in found.text
    assert "<mark>checkout</mark>" in ben.get("/?q=check").text
    chosen = ben.get(link(found, "Slow checkout")).text.partition(" chosen")[2]
    assert ">leaking</mark>" in chosen
    assert "Unrelated" not in chosen
    assert "Nothing matches" in ben.read("/?q=pool&kind=decision")


def test_decisions_and_dead_ends_are_gathered_and_paged(team, visitor):
    ana, reader = team.join("ana"), visitor(team, "ben", "reader")
    count = browsing.VERDICTS_PER_PAGE + 5
    ana.call("import_session", content=long_archive(count, kind="decision"))
    session_id, _ = start(ana, project="shop")
    on = {"session_id": session_id}
    ana.call("add_step", **on, kind="decision", content="Shard it")
    ana.call("add_step", **on, kind="decision", content="Index it", supersedes_step_id="main:1")
    ana.call("sequentialthinking_branch", **on, branchName="dns")
    ana.call(
        "sequentialthinking_merge", **on, branchName="dns", outcome="abandoned", conclusion="Fresh"
    )

    shown = reader.read("/decisions?project=shop")
    assert re.search("Dead end dns Fresh .* Decision Index it", shown)
    assert not re.search("Shard it|Note 1", shown)
    assert "Index it" not in reader.read("/decisions?kind=abandon")
    first = reader.get("/decisions")
    both = words(first) + reader.read(link(first, "Next page"))
    assert sorted(map(int, re.findall(r"Note (\d+)\.", both))) == list(range(1, count + 1))


def test_a_long_session_is_paged_and_a_permalink_finds_its_page(team, visitor):
    ana, ben, size = team.join("ana"), visitor(team, "ben"), step_pages.SIZE
    session_id = ana.call("import_session", content=long_archive(2 * size + 10))["session_id"]
    long = "word " * step_pages.STEP_CHARS + "ending"
    ana.call("add_step", session_id=session_id, content=long, supersedes_step_id="main:3")
    path, last = f"/sessions/{session_id}", 2 * size + 11

    first = ben.get(path)
    assert numbers(first) == list(range(1, size + 1))
    assert f"Revised in main:{last}" in words(first)
    assert numbers(ben.get(link(first, "Later"))) == list(range(size + 1, 2 * size + 1))
    assert numbers(ben.get(f"{path}?step=main:{size + 1}"))[0] == size + 1
    latest = ben.get(link(first, "Latest"))
    assert numbers(latest) == list(range(last - size + 1, last + 1))
    assert "Before, in main:3 Note 3. Now word word" in words(latest)
    assert "ending" not in words(latest)
    assert "word ending" in ben.read(link(latest, "Read the rest"))


def test_a_handoff_shows_the_session_as_it_stood(sqlite_team, visitor):
    session_id, path = start(ana := sqlite_team.join("ana"), "Slow checkout", "Early")
    url = ana.call("sequentialthinking_handoff", sessionId=session_id, note="Over to you")["url"]
    ana.call("add_step", session_id=session_id, content="Late", supersedes_step_id="main:1")
    ben = visitor(sqlite_team, "ben")
    shown = ben.read(url)
    assert re.search("Over to you .* Early", shown)
    assert not re.search("Late|Revised", shown)
    assert re.search("Latest handoff .* 1 step since Over to you", ben.read(path))


def test_what_each_family_of_tools_records_is_shown(sqlite_team, visitor):
    ana = sqlite_team.join("ana", toolsets="thinking,notes,lateral,stages")
    staged = {"total_thoughts": 2, "next_thought_needed": True, "stage": "Research"}
    ana.call("process_thought", thought="Read the logs", tags=["ops", "logs"], **staged)
    posed = ana.call("generate_unreasonable_thought", problem="Slow", technique="inversion")
    ana.call("import_session", content=files.mail_queue().handoff())
    ben = visitor(sqlite_team, "ben")
    paths = set(re.findall(r'href="(/sessions/[^"]+)"', ben.get("/").text))
    shown = " ".join(map(ben.read, paths))
    assert "Stage Research Tags ops; logs" in shown
    assert f"Technique {posed['technique']}" in shown
    assert "Merged workers" in shown
