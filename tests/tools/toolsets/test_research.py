"""`search` and `fetch`. `test_tenancy.py` tries them across each boundary too."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.tools import calls
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context
from thoughtline.tools.toolsets import research

PROBLEM, ANSWER = "The nightly invoice job runs twice.", "Take an advisory lock."
RESEARCH = {"role": "reader", "toolsets": "research"}


@pytest.fixture
def reader(sqlite_team):
    return sqlite_team.join("ben", **RESEARCH)


def found(member, query):
    return [each["id"] for each in member.call("search", query=query)["results"]]


def test_the_toolset_is_off_until_asked_for_and_declares_both_shapes(solo, reader):
    assert "toolsets=default,research" in solo.fails("search", query="invoice")
    search, fetch = reader.run(lambda client: client.list_tools()).tools

    assert (search.name, search.input_schema["required"]) == ("search", ["query"])
    assert (fetch.name, fetch.input_schema["required"]) == ("fetch", ["id"])
    assert search.annotations.read_only_hint is fetch.annotations.read_only_hint is True
    result = search.output_schema["properties"]["results"]["items"]
    assert set(result["required"]) == {"id", "title", "url"}
    assert set(fetch.output_schema["required"]) == {"id", "title", "text", "url"}


def test_a_reader_finds_and_fetches_a_session_in_the_exact_shapes(team, ana):
    session = calls.solve(ana, PROBLEM, ANSWER)
    calls.solve(ana, "Thumbnails are blurry.", "Render them at double density.")
    ben = team.join("ben", **RESEARCH)
    hit = {"id": session, "title": PROBLEM, "url": f"{team.server.base_url}/sessions/{session}"}
    whole = calls.resource(ana, f"thoughtline://sessions/{session}")

    assert ANSWER in whole
    for result, expected in [
        (ben.result("search", query="invoice lock"), {"results": [hit]}),
        (ben.result("search", query="volcano"), {"results": []}),
        (ben.result("fetch", id=session), hit | {"text": whole}),
    ]:
        (block,) = result.content
        assert result.structured_content == json.loads(block.text) == expected


def test_it_lists_ten_different_sessions_or_without_a_query_the_latest(solo, reader):
    busy = calls.chain(solo, *(f"Invoice {n} is an invoice." for n in range(12)))["sessionId"]
    others = [calls.create(solo, f"Look at the layout of invoice {n}") for n in range(10)]

    best = found(reader, "invoice")
    assert (best[0], len(set(best))) == (busy, 10)
    assert found(reader, "") == found(reader, " ") == others[::-1]


def test_it_searches_by_meaning(model_team):
    ana = model_team.join("ana", toolsets="default,research")
    session = calls.solve(ana, "Customers are charged twice when they pay.", "Send a unique key.")
    model_team.wait_for_vectors()

    assert found(ana, "Shoppers get billed two times for a single purchase") == [session]


@pytest.mark.parametrize("mark", ["outdated", "wrong"])
def test_a_mark_is_in_the_title_and_its_reason_in_the_text(solo, reader, mark):
    session = calls.solve(solo, PROBLEM, ANSWER)
    calls.update(solo, session, mark=mark, reason="It came back.")
    (hit,) = reader.call("search", query="invoice")["results"]
    document = reader.call("fetch", id=session)

    assert hit["title"] == document["title"] == f"[Marked {mark}] {PROBLEM}"
    assert "It came back." in document["text"]


def test_only_those_who_may_see_a_session_find_it(boundary):
    owner, team, name = boundary
    session = calls.solve(owner, PROBLEM, ANSWER)
    own, stranger = owner.again(toolsets="research"), team.join(name, "admin", toolsets="research")

    assert ANSWER in own.call("fetch", id=session)["text"]
    for query in ("invoice", "", session):
        assert (found(own, query), found(stranger, query)) == ([session], [])
    for id in (session, f"{session}#2"):
        assert stranger.fails("fetch", id=id).startswith("UNKNOWN_SESSION")


def test_a_long_session_comes_in_bounded_parts_that_show_each_cut_and_lose_nothing(solo, reader):
    longer_than_a_part = "# Not a heading\n" * 6_000
    said = [PROBLEM, *(f"Clue{n} {'word ' * 3_000}" for n in range(4)), longer_than_a_part, ANSWER]
    session = calls.solve(solo, *said)
    calls.update(solo, session, mark="wrong", reason="It came back.")

    parts = [reader.call("fetch", id=session)["text"]]
    while following := re.search(r"Cut here.* Fetch (\S+) for the next", parts[-1]):
        document = reader.call("fetch", id=following[1])
        assert document["id"] == following[1]
        parts.append(document["text"])

    assert parts[-1].endswith(f"This is the last of {len(parts)} parts.\n")
    assert ANSWER in parts[-1]
    assert all("".join(parts).count(each) == 1 for each in said[1:5])
    assert "".join(parts).count("#") > 6_000
    for part in parts:
        assert len(part) < research.PART_CHARS + 1_000
        assert "It came back." in part
        assert MarkdownIt().render(part).count("<h1>") == 1
    assert f"has {len(parts)} parts" in reader.fails("fetch", id=f"{session}#{len(parts) + 1}")


def test_a_bad_id_is_refused_with_its_cause(solo, reader):
    session = calls.create(solo)

    assert reader.fails("fetch", id="").startswith("INVALID_INPUT")
    assert "with search" in reader.fails("fetch", id="nothing")
    for part in ("0", "2", "-1", "²", "x#y"):
        assert "has 1 part," in reader.fails("fetch", id=f"{session}#{part}")


def test_without_a_web_address_the_url_is_the_resource(sqlite_team, solo):
    session, caller = calls.create(solo), sqlite_team.caller("ana")
    reply = sqlite_team.run(
        lambda db: catalog.call(Context(db, caller, {"research"}), "fetch", {"id": session})
    )

    assert calls.resource(solo, reply.data["url"]) == reply.data["text"]
