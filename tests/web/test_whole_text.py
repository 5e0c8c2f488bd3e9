"""Pages show what was written: no character is lost, and each cut leads to the rest."""

import pytest
from playwright.sync_api import expect

from tests.tools import calls
from tests.web.visitors import link, long_archive, start, words
from thoughtline.core.views import brief
from thoughtline.web.pages import digest, knowledge

CODE = r"pkg/__init__.py, rm build/*.o dist/*.whl, 2*3*4, ^\d+\.\d+$ and C:\Users\me\_cache\.env"
WRITTEN = f"**Keep** {CODE}"
LONG = "The pool runs dry at the peak. " * 70 + "So the verdict is no."


def test_code_outside_backticks_survives_on_every_page(sqlite_team, solo, browse):
    session_id, path = start(solo)
    calls.add(solo, session_id, WRITTEN, "decision")
    calls.add(solo, session_id, WRITTEN, "next_action")
    solo.call("set_knowledge", key="paths", value=WRITTEN)
    page = browse(sqlite_team.server.base_url + path, solo.token)
    for part in ("#brief", "#log"):
        expect(page.locator(part)).to_contain_text(f"Keep {CODE}")
    for elsewhere in ("/", "/decisions", "/actions", "/digest", "/knowledge/entry?key=paths"):
        page.goto(elsewhere)
        expect(page.locator(".prose").first).to_have_text(f"Keep {CODE}")
        expect(page.locator(".prose strong").first).to_have_text("Keep")
    page.get_by_role("link", name="Show as written").click()
    expect(page.locator(".prose")).to_have_text(WRITTEN)


def test_a_reader_can_see_a_step_as_it_was_written(sqlite_team, solo, browse):
    written = f"# Plan\n\n\n-   {WRITTEN}\n\t<b>&amp;</b>"
    _, path = start(solo, "Slow checkout", written)
    page = browse(sqlite_team.server.base_url + path, sqlite_team.token("cy", "reader"))
    page.get_by_label("Actions for main:1").click()
    page.get_by_role("link", name="Show as written").click()
    assert page.locator(".step:target pre").inner_text() == written
    page.get_by_label("Actions for main:1").click()
    page.get_by_role("link", name="Show formatted").click()
    expect(page.locator(".step:target h4")).to_have_text("Plan")


@pytest.mark.slow
def test_a_text_that_is_cut_says_so_and_leads_to_its_end(sqlite_team, solo, browse):
    session_id, path = start(solo, "Slow checkout", "The checkout is slow.")
    calls.add(solo, session_id, LONG, "decision")
    calls.add(solo, session_id, LONG, "next_action")
    calls.branch(solo, "pool", sessionId=session_id)
    calls.merge(solo, "pool", sessionId=session_id, outcome="abandoned", conclusion=LONG)
    calls.finalize(solo, session_id, outcome=LONG)
    page = browse(sqlite_team.server.base_url + path, solo.token)
    cuts = {path: 4, "/": 1, "/decisions": 3, "/actions": 1, "/digest": 4}
    for address, count in cuts.items():
        page.goto(address)
        texts = page.locator(".prose:not(#log *)", has_text="The pool runs dry")
        expect(texts).to_contain_text(["…"] * count)
        rests = texts.get_by_role("link", name="Read the rest")
        expect(rests).to_have_count(count)
        for rest in {each.get_attribute("href") for each in rests.all()}:
            page.goto(rest)
            expect(page.locator(".step:target")).to_contain_text(LONG)


@pytest.mark.parametrize("count", [18, brief.STEPS_PER_SECTION + 5])
def test_the_brief_unfolds_as_many_as_it_promises(sqlite_team, solo, browse, count):
    imported = solo.call("import_session", content=long_archive(count, kind="next_action"))
    page = browse(f"{sqlite_team.server.base_url}/sessions/{imported['session_id']}", solo.token)
    page.get_by_text(f"{count - 3} more").click()
    if count > brief.STEPS_PER_SECTION:
        page.get_by_role("link", name="Show the other 5").click()
    expect(page.locator("#brief li:visible")).to_have_count(count)


def test_other_lists_that_are_cut_lead_to_the_rest(team, ana, visitor):
    reader = visitor(team, "ben", "reader")
    count = digest.ITEMS_PER_SECTION + 1
    session_id, path = start(ana, "Slow checkout", "The checkout is slow.")
    for n in range(max(count, 31)):
        fork = {"branch_id": f"idea-{n}-", "branch_from_step_id": "main:1"}
        calls.add(ana, session_id, f"Try {n}.", "next_action", **fork)
    for n in range(knowledge.VERSIONS_LISTED + 1):
        ana.call("set_knowledge", key="pool", value=f"Size {n}.")

    for address, part, oldest in (
        ("/digest", "Left open", "Try 0."),
        (path, "Branches", "idea-0-"),
        ("/knowledge/entry?key=pool", "History", "Size 0."),
    ):
        page = reader.get(address)
        assert oldest not in words(page).rpartition(part)[2]
        assert oldest in reader.read(link(page, "Show all")).rpartition(part)[2]


def test_the_brief_of_a_reopened_session_and_of_its_handoff(team, ana, browse):
    session_id, path = start(ana, "Slow checkout", "The checkout is slow.")
    calls.add(ana, session_id, "Add an index", "decision")
    calls.add(ana, session_id, "Measure again", "next_action")
    calls.branch(ana, "dns", sessionId=session_id)
    calls.merge(ana, "dns", sessionId=session_id, outcome="abandoned", conclusion="It is cached")
    calls.finalize(ana, session_id, outcome="An index was missing")
    calls.reopen(ana, session_id, "It is slow again")
    page = browse(team.server.base_url + path, ana.token)
    expect(page.locator("#brief .reopened")).to_contain_text(
        ["It is slow again", "An index was missing"]
    )
    as_it_stood = page.locator("#brief :is(h3, .prose)").all_inner_texts()
    assert {"Add an index", "Measure again", "It is cached"} < set(as_it_stood)

    handoff = ana.call("sequentialthinking_handoff", sessionId=session_id)["url"]
    calls.add(ana, session_id, "Measured", resolves_step_id="main:3")
    calls.finalize(ana, session_id, outcome="The pool was too small")
    page.goto(handoff)
    assert page.locator("#brief :is(h3, .prose)").all_inner_texts() == as_it_stood
    expect(page.get_by_role("link", name="Resolve")).to_have_count(0)
