"""A form that fails says why, keeps what was typed, and stores nothing."""

import html

from tests.formats import files
from tests.harness import waiting
from tests.web.visitors import start, steps_of, words
from thoughtline.core.log import outcomes
from thoughtline.limits import MAX_REQUEST_BYTES, MAX_STEP_CHARS
from thoughtline.tools import catalog

TYPED = "\nMy </textarea> careful & long words"


def assert_handed_back(reply, status, cause, typed=TYPED):
    assert reply.status_code == status
    assert cause in words(reply)
    assert f">\n{html.escape(typed)}</textarea>" in reply.text


def test_a_refused_note_comes_back(sqlite_team, visitor):
    session_id, path = start(ana := sqlite_team.join("ana"))
    ben, form = visitor(sqlite_team, "ben"), f"{path}/note"
    long = "x" * (MAX_STEP_CHARS + 1)
    assert_handed_back(ben.submit(form, content=long), 400, "has 100,001 characters", long)
    assert_handed_back(ben.submit(form, content=" "), 400, "is blank", " ")
    assert_handed_back(ben.submit(form, content=TYPED, kind="merge"), 400, "kind is one of")
    assert_handed_back(ben.submit(form, content=TYPED, branch="gone"), 400, "no branch")
    assert_handed_back(ben.submit(form, content=TYPED, csrf="old"), 403, "out of date")
    ben.submit(f"{path}/finalize", outcome="Done")
    assert_handed_back(ben.submit(form, content=TYPED), 409, "Reopen it")
    assert steps_of(ana, session_id) == []

    opened = ben.fields(form) | {"content": TYPED}
    ana.call(
        "delete_session",
        session_id=session_id,
        expected_version=int(ben.fields(f"{path}/finalize")["version"]),
    )
    assert_handed_back(ben.post(form, data=opened), 404, "Not found")
    sqlite_team.revoke("ben")
    waiting.until(lambda: ben.get("/").status_code == 303)
    assert_handed_back(ben.post(form, data=opened), 401, "Sign in again")


def test_a_double_click_stores_one_note(sqlite_team, visitor):
    session_id, path = start(ana := sqlite_team.join("ana"))
    ben = visitor(sqlite_team, "ben")
    sent = ben.fields(path) | {"content": "One\r\ntwo\0"}
    first, second = (ben.post(f"{path}/note", data=sent).headers["location"] for _ in range(2))
    assert first == second
    assert [step["content"] for step in steps_of(ana, session_id)] == ["One\ntwo\ufffd"]


def test_finalizing_waits_until_the_latest_steps_were_seen(sqlite_team, visitor):
    session_id, path = start(ana := sqlite_team.join("ana"), "Slow checkout", "First")
    ben, form = visitor(sqlite_team, "ben"), f"{path}/finalize"
    assert_handed_back(ben.submit(form, outcome=TYPED, evidence="main:9"), 400, "does not have")
    opened = ben.fields(form)
    ana.call("add_step", session_id=session_id, content="Meanwhile")
    assert_handed_back(ben.post(form, data=opened | {"outcome": TYPED}), 409, "has changed")
    assert ana.call("read_session", session_id=session_id)["status"] == "active"


def test_an_edit_never_replaces_a_version_that_its_author_did_not_see(sqlite_team, visitor):
    ana, ben = sqlite_team.join("ana"), visitor(sqlite_team, "ben")
    ana.call("set_knowledge", key="pool", value="ten", keywords=["a, b"])
    form = "/knowledge/edit?key=pool"
    opened = ben.fields(form) | {"value": TYPED, "keywords": "a, b"}
    ana.call("set_knowledge", key="pool", value="twenty")

    mistyped = ben.post(form, data=opened | {"is_json": "on"})
    assert_handed_back(mistyped, 400, "not JSON")
    assert 'name="version" value="1"' in mistyped.text
    overtaken = ben.post(form, data=opened)
    assert_handed_back(overtaken, 409, "twenty")
    assert 'name="version" value="2"' in overtaken.text
    assert ben.post("/knowledge/delete?key=pool", data=opened).status_code == 409
    assert_handed_back(ben.submit("/knowledge/new", key="pool", value=TYPED), 409, "already")

    assert ben.post(form, data=opened | {"version": "2"}).status_code == 303
    (entry,) = ana.call("get_knowledge", key="pool")["entries"]
    assert (entry["value"], entry["keywords"]) == (TYPED, ["a, b"])


def test_an_upload_that_cannot_be_imported_says_why(sqlite_team, visitor):
    ben = visitor(sqlite_team, "ben")
    sent = ben.fields("/import") | {"project": "shop"}
    garbled = ben.post("/import", data=sent, files={"file": ("notes.json", b"{ not json")})
    assert (garbled.status_code, 'value="shop"' in garbled.text) == (400, True)
    assert 'role="alert"' in garbled.text
    assert "No file was chosen" in words(ben.post("/import", data=sent))
    huge = ben.post("/import", data=sent, files={"file": ("a.json", b" " * MAX_REQUEST_BYTES)})
    assert (huge.status_code, "at most 20 MiB" in words(huge)) == (413, True)


def test_an_upload_is_split_into_its_problems_unless_it_is_to_stay_whole(sqlite_team, visitor):
    ben = visitor(sqlite_team, "ben")
    sent = ben.fields("/import")
    history = {"file": ("current_session.jsonl", files.staged_store(files.two_problems()).encode())}
    assert 'name="whole"' in ben.get("/import").text
    whole = sent | {"whole": "on", "dry_run": "on"}
    assert "7 steps in 1 session." in words(ben.post("/import", data=whole, files=history))
    assert "Added 7 steps in 2 sessions." in words(ben.post("/import", data=sent, files=history))


def test_a_bad_address_is_refused_with_its_cause(sqlite_team, visitor):
    _, path = start(sqlite_team.join("ana"))
    root = visitor(sqlite_team, "root", "admin")
    for address, cause in {
        "/?status=open": "one of active, finalized",
        "/?cursor=nonsense": "ursor",
        "/?q=pool&cursor=nonsense": "ursor",
        "/?project=" + "p" * 201: "at most 200",
        "/?q=" + "p" * 10_001: "at most 10,000",
        "/decisions?cursor=%00": "ursor",
        "/audit?cursor=99999999999": "a number from 1",
        f"{path}?from=-1": "a number from 1",
        f"{path}/download?format=pdf": "one of json",
        f"{path}/download?format=decision": "finalize",
    }.items():
        refused = root.get(address)
        assert (refused.status_code, cause in words(refused)) == (400, True), address[:40]


def test_the_forms_have_the_limits_of_the_tools():
    """Or a page could store an outcome that no tool would have taken."""
    (tool,) = (tool for tool in catalog.TOOLS if tool.name == "finalize_session")
    completion = tool.schema["properties"]["completion"]["properties"]
    assert completion["outcome"]["maxLength"] == outcomes.MAX_STATEMENT_CHARS
    assert completion["evidence_step_ids"]["maxItems"] == outcomes.MAX_EVIDENCE
    assert completion["risks"]["maxItems"] == outcomes.MAX_POINTS
    assert completion["risks"]["items"]["maxLength"] == outcomes.MAX_POINT_CHARS
