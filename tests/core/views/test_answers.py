"""Every view of a session tells the same answer, with its basis and what came after it."""

import re

import pytest

from tests.harness import raw
from tests.tools import calls
from tests.tools.calls import brief, exported, finalize, note, record, resource, solve, think
from tests.web.visitors import Visitor

PROBLEM = "The login cookie is lost after the redirect from the payment page."
GUESS = "The SameSite attribute drops the cookie."
CORRECTION = "The test still fails with Lax, so I was wrong."
CAUSE = "The root cause is that the proxy merges both cookie headers."
PARTS = {"checked": "Ten logins held.", "ruledOut": ["Not the clock."], "files": ["web/proxy.py"]}


@pytest.fixture
def views(team, ana, ben):
    """`views(session)` is the text of everything that tells its answer, by name."""
    with Visitor(team.server) as pages:
        pages.sign_in(ben.token)
        research = ben.again(toolsets="research")

        def read(session):
            summary = ben.result("sequentialthinking_handoff", format="summary", sessionId=session)
            (listed,) = (s for s in ben.call("list_sessions")["sessions"] if s["id"] == session)
            opened = ben.call("read_session", session_id=session)
            return {
                "brief": brief(ben, session),
                "summary": " ".join(calls.texts(summary)),
                "list": str(listed),
                "read": str(opened | {"steps": []}),
                "search": str([h for h in calls.search(ben, "login redirect") if "basis" in h]),
                "markdown": exported(ben, session, "markdown").partition("## Main line")[0],
                "resource": resource(ben, f"thoughtline://sessions/{session}").partition("## M")[0],
                "fetch": research.call("fetch", id=session)["text"].partition("## Main line")[0],
                "record": exported(ben, session, "decision"),
                "digest": ben.call("read_digest")["digest"],
                "list page": pages.read("/"),
                "page": pages.read(f"/sessions/{session}").partition(" Steps ")[0],
                "search page": pages.read("/?q=login+redirect").partition("Filter")[2],
                "decisions page": pages.read("/decisions").partition("Ended chains")[2],
                "digest page": pages.read("/digest"),
            }

        yield read


def lacking(views, *wanted):
    return {n: t for n, t in views.items() if not all(w.lower() in t.lower() for w in wanted)}


def test_a_summary_is_stated_and_never_told_without_its_correction(ana, views):
    session = solve(ana, PROBLEM, "Look at the attributes.", summary=GUESS)
    note(ana, session, CORRECTION)
    assert lacking(views(session), GUESS, "stated", CORRECTION) == {}


def test_an_excerpt_is_never_headed_as_a_result(ana, views):
    session = solve(ana, PROBLEM, CAUSE)
    shown = views(session)
    assert lacking(shown, CAUSE, "excerpt") == {}
    headed = re.compile(r"\b(Answer|Decision|Outcome)\b(?! record)")
    assert {name: text for name, text in shown.items() if headed.search(text)} == {}


def test_a_finding_that_is_newer_than_the_outcome_is_the_answer(ana, ben, views):
    session = solve(ana, PROBLEM, "Look at the attributes.")
    finalize(ana, session, outcome=GUESS, rationale="The browser said so.")
    record(ben, PROBLEM, CAUSE, sessionId=session, **PARTS)
    shown = views(session)

    assert lacking(shown, CAUSE, "checked") == {}
    whole = {name: shown[name] for name in ("brief", "markdown", "record", "page")}
    assert lacking(whole, "Earlier outcome", "Ten logins", "Not the clock", "web/proxy.py") == {}
    assert all(text.index(CAUSE) < text.index(GUESS) for text in whole.values())
    assert re.search("Decided: .* by ben", shown["record"])


def test_a_confirmation_counts_only_for_the_answer_that_it_was_given_to(ana, ben, views):
    session = record(ana, PROBLEM, GUESS)["sessionId"]
    calls.update(ben, session, mark="confirmed")
    assert lacking(views(session), GUESS, "checked") == {}

    record(ana, PROBLEM, CAUSE, sessionId=session)
    shown = views(session)
    assert lacking(shown, CAUSE, "stated") == {}
    assert "An earlier answer was confirmed, and not this one" in shown.pop("page")
    confirmed = re.compile(r"(?<!then )confirmed", re.IGNORECASE)
    assert [name for name, text in shown.items() if confirmed.search(text)] == []


def test_a_repeat_shows_the_mark_of_its_source(team, ana, ben, views):
    source = record(ana, PROBLEM, GUESS)["sessionId"]
    cy = team.join("cy")
    assert calls.told(think(cy, PROBLEM)) == [source]
    repeat = think(cy, "Done.", 2, more=False, summary=GUESS)["sessionId"]
    calls.update(ana, source, mark="wrong", reason="It was the proxy.")

    assert lacking(views(repeat), "wrong") == {}
    assert "Marked wrong" in team.cli("show", repeat).stdout
    assert "wrong" not in exported(ben, repeat)
    assert source not in exported(ben, repeat, "markdown")
    calls.update(ana, source, private=True)
    assert "wrong" not in resource(ana, f"thoughtline://sessions/{repeat}") + brief(ben, repeat)


def test_a_finding_shows_its_parts_wherever_it_is_a_step(team, ana):
    recorded = record(ana, PROBLEM, CAUSE, **PARTS)
    session = recorded["sessionId"]
    shown = {
        "steps": str(calls.steps(ana, session)),
        "resume": str(ana.call("read_session", session_id=session)["steps"]),
        "resource": str(resource(ana, f"thought://{recorded['stepId']}")),
        "markdown": exported(ana, session, "markdown").partition("## Main line")[2],
        "mermaid": exported(ana, session, "mermaid").partition("subgraph")[2],
        "hit": str(calls.search(ana, "proxy")[0] | {"title": ""}),
        "show": team.cli("show", session).stdout.partition("main:1")[2],
        "search": team.cli("search", "proxy").stdout,
    }
    assert lacking(shown, PROBLEM, CAUSE, "Ten logins", "Not the clock", "web/proxy.py") == {}
    assert f"Checked: {CAUSE}" in team.cli("sessions").stdout


def test_the_largest_finding_fits_every_budget_with_what_came_after(solo):
    long = "数据库 " * 1_990
    points = [f"{n}{long[:900]}" for n in range(100)]
    session = record(solo, long, long, checked=long, ruledOut=points, files=points)["sessionId"]
    note(solo, session, f"{CORRECTION} {long}")

    small = solo.result("sequentialthinking_resume", sessionId=session, maxBytes=3_000)
    assert len("".join(calls.texts(small)).encode()) <= 3_000
    assert f"Written after it: {CORRECTION}" in small.structured_content["brief"]
    for view in ("resume", "steps"):
        page = solo.call("read_session", session_id=session, view=view, max_chars=2_000)
        assert page["later"].startswith(CORRECTION)
    assert solo.call("read_session", session_id=session, view="steps")["steps"][0][
        "details_truncated"
    ]


@pytest.mark.slow
def test_a_long_session_keeps_what_it_ruled_out(solo):
    thoughts = [f"Reading file{n} of module{n * 7} for header{n * 13}." for n in range(70)]
    thoughts[25] = "Compared both regions. I ruled out the CDN, since it fails without it. Onward."
    session = solve(solo, PROBLEM, *thoughts, CAUSE)
    assert "## Ruled out\n- I ruled out the CDN, since it fails without it.\n" in brief(
        solo, session
    )


def test_a_hit_by_meaning_has_the_answer_and_the_state_of_the_list(model_team):
    ana = model_team.join("ana", project="shop")
    record(ana, "Checkout times out under load.", "Raise the pool size.")
    model_team.wait_for_vectors()
    ben, query = model_team.join("ben"), "slow payment page hangs during heavy traffic"

    (hit,) = calls.search(ben, query)
    (listed,) = ben.call("list_sessions")["sessions"]
    same = ("answer", "basis", "status", "concluded", "project")
    assert [hit[key] for key in same] == [listed[key] for key in same]
    assert "project" not in calls.search(ana, query)[0]
    with Visitor(model_team.server) as pages:
        shown = pages.sign_in(ben.token).read(f"/?q={query}")
    assert "Stated Raise the pool size. Concluded" in shown


def test_knowledge_carries_the_mark_of_the_session_that_it_came_from(team, ana, ben):
    recorded = record(ana, "Which port does the bastion use?", "It listens on 22.")
    session, said = recorded["sessionId"], "Open a tunnel to the jumphost."
    ana.call("set_knowledge", key="jumphost", step_id=recorded["stepId"])

    def told(name):
        member = team.join(name)
        event = {"hook_event_name": "UserPromptSubmit", "session_id": name, "prompt": said}
        reply = think(member, said)
        with Visitor(team.server) as pages:
            pages.sign_in(member.token)
            return {
                "reply": str(reply["knowledge"]),
                "hook": raw.post(team.server, member.token, event, "/hooks/claude-code").text,
                "all": str(member.call("get_knowledge")),
                "query": str(member.call("get_knowledge", query=said)),
                "entry": str(resource(member, "thoughtline://knowledge/jumphost")),
                "map": str(resource(member, "thoughtline://knowledge")),
                "handoff": resource(member, member.call("sequentialthinking_handoff")["uri"]),
                "list page": pages.read("/knowledge"),
                "page": pages.read("/knowledge/entry?key=jumphost").partition("History")[0],
            }

    assert "wrong" not in str(told("before"))
    calls.update(ben, session, mark="wrong", reason="It is 40022.")
    assert lacking(told("after"), "on 22", "wrong", "It is 40022.") == {}

    calls.update(ana, session, private=True)
    assert not re.search(f"wrong|40022|{session}", str(told("hidden")))
    ana.call("set_knowledge", key="jumphost", keywords=["tunnel"])
    assert ana.call("get_knowledge")["entries"][0]["mark"] == "wrong"
    ana.call("set_knowledge", key="jumphost", value="It listens on 40022.")
    assert "mark" not in ana.call("get_knowledge")["entries"][0]
    assert "history stays" in ana.call("delete_knowledge", key="jumphost")["message"]
