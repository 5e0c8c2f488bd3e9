"""A form that is sent twice acts once, and shows the first result."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from tests.core.upkeep.test_pruning import age, left
from tests.formats import files
from tests.harness import traces
from tests.tools import calls
from tests.web.tabs import send
from tests.web.visitors import Visitor, hidden_fields, secret_on, start, words
from thoughtline.db import reads, tables
from thoughtline.web import repeats, routes

TEMPLATES = Path(routes.__file__).parent / "templates"
FORMS = {page.path for page in routes.PAGES if page.submit and not page.outlives_sign_in}


def stored(team):
    """What a form that acted again would add to."""

    def counts(tx):
        ours = {"workspace_id": team.operator.workspace_id}
        growing = tables.audit, tables.steps, tables.knowledge, tables.tokens
        return [
            tx.value(sa.select(sa.func.count()).select_from(t).filter_by(**ours)) for t in growing
        ]

    return team.run(reads(counts))


def result(reply):
    notices = unquote(reply.cookies.get("thoughtline-notices", "")).removesuffix(repeats.NOTICE)
    shown = words(reply).replace(repeats.NOTICE, "")
    return reply.status_code, reply.headers.get("location"), notices.strip(), shown.strip()


def every_form(team, admin):
    """For each route in turn: its path, the query and what is typed, so that the form acts."""
    root = team.join("root", role="admin")
    session, _ = start(root, "Slow checkout", "It is swordfish.", "Stray", "Mine", project="shop")
    other, _ = start(root, "Other", project="store")
    action = calls.note(root, session, "Order disks.", "next_action")
    step = calls.steps(root, session)[2]["id"]
    age(team, calls.create(root, "Old"))
    team.token("leaver")
    yield "/sessions/{session_id}/note", session, {"content": "A note."}
    yield "/sessions/{session_id}/edit", session, {"title": "Dry pool", "project": "shop"}
    yield "/sessions/{session_id}/mark", session, {"mark": "wrong", "reason": "It was DNS."}
    yield "/sessions/{session_id}/move", session, {"step": "main:2", "listed": other}
    yield f"/sessions/{{session_id}}/redact?step={step}", session, {"text": "Mine"}
    yield "/sessions/{session_id}/finding", session, {"problem": "Slow", "content": "The pool."}
    yield "/sessions/{session_id}/finalize", session, {"outcome": "Done."}
    yield "/sessions/{session_id}/reopen", session, {"reason": "It is back."}
    yield "/sessions/{session_id}/privacy", other, {}
    yield "/actions/assign", "", {"take": action}
    yield "/projects/rename", "", {"project": "shop", "to": "store", "confirmed": ""}
    yield "/import", "", {}
    yield "/knowledge/new", "", {"key": "pool", "value": "ten"}
    yield "/knowledge/edit?key=pool", "", {"value": "twenty"}
    yield "/knowledge/delete?key=pool", "", {}
    yield "/knowledge/purge?key=pool", "", {}
    yield "/redact", "", {"text": "swordfish", "confirmed": ""}
    yield "/redact/rule", "", {"secrets": "off"}
    yield "/prune?older_than=90d", "", {}
    yield "/prune/rule", "", {"prune": "1y", "confirmed": ""}
    yield "/members", "", {"member": "ben"}
    yield "/members/invite", "", {"member": "cat"}
    yield "/members/revoke", "", {"token_id": team.caller("ben").grant_id}
    question = admin.submit("/members/revoke-all", holder="leaver")
    yield "/members/revoke-all", "", hidden_fields(question) | {"confirmed": ""}
    yield "/account", "", {"name": "Hooks"}
    yield "/account/revoke", "", {"token_id": team.caller("root").grant_id}
    invitation = secret_on(admin.submit("/members/invite", member="dan"))
    yield invitation.removeprefix(team.server.base_url), "", {}


@pytest.mark.slow
def test_every_form_acts_once_through_two_replicas(team, start_server, visitor):
    admin, sent = visitor(team, "root", "admin"), {"/switch"}
    second = start_server(team.server.database_url, public_url=team.server.base_url)
    history = files.staged_store(files.two_problems()).encode()
    with Visitor(second) as elsewhere, ThreadPoolExecutor(4) as pool:
        for route, session, typed in every_form(team, admin):
            path = route.format(session_id=session)
            cookie = {"Cookie": f"thoughtline={admin.cookies['thoughtline']}"}
            form = {"data": admin.fields(path) | typed, "headers": cookie}
            if path == "/import":
                form["files"] = {"file": ("current_session.jsonl", history)}
            before = stored(team)
            sending = [pool.submit(each.post, path, **form) for each in (admin, elsewhere) * 2]
            replies = [each.result() for each in sending]
            after = stored(team)
            replies.append(elsewhere.post(path, **form))

            assert replies[0].status_code in (200, 303), (path, words(replies[0]))
            assert {result(reply) for reply in replies} == {result(replies[0])}, path
            said = [unquote(reply.headers.get("set-cookie", "")) + reply.text for reply in replies]
            assert sum(repeats.NOTICE not in each for each in said) == 1, path
            assert before != after == stored(team), path
            sent.add(route.partition("?")[0])
    assert sent == FORMS


def test_every_posted_form_has_a_nonce():
    """Signing out and switching need none, and a question passes on that of its form."""
    fields = r"csrf\(\)|note_fields\(|block fields|typed\.items|'/(sign-out|switch)'"
    for template in TEMPLATES.rglob("*.html"):
        for form in re.findall(r'method="post".*?</form>', template.read_text(), re.S):
            assert re.search(fields, form), template.name


def test_a_form_that_is_edited_drawn_anew_or_was_refused_acts(sqlite_team, solo, visitor):
    session, path = start(solo)
    ben, form = visitor(sqlite_team, "ben"), f"{path}/note"
    sent = ben.fields(form) | {"content": "One"}
    calls.finalize(solo, session, outcome="Done.")
    assert ben.post(form, data=sent).status_code == 409
    calls.reopen(solo, session, "Not yet.")
    for fields in (sent, sent, sent | {"content": "Two"}, sent | {"nonce": "new"}):
        assert ben.post(form, data=fields).status_code == 303
    assert calls.contents(solo, session) == ["One", "Two", "One"]


def test_a_question_is_asked_until_it_is_answered(sqlite_team, solo, visitor):
    start(solo, "Login fails", "It is swordfish.")
    admin = visitor(sqlite_team, "root", "admin")
    sent = admin.fields("/redact") | {"text": "swordfish"}
    for _ in range(2):
        question = admin.post("/redact", data=sent)
        assert "Found in 1 step" in words(question)
    assert hidden_fields(question)["nonce"] == sent["nonce"]
    done = result(admin.confirm(question))
    assert result(admin.post("/redact", data=sent)) == done


def test_a_kept_result_gives_nothing_away(team, visitor):
    admin, other = visitor(team, "root", "admin"), visitor(team, "second", "admin")
    sent = admin.fields("/members") | {"member": "ben"}
    token = secret_on(admin.post("/members", data=sent))
    assert traces.columns_with(team, token) == set()
    results = team.run(reads(lambda tx: tx.values(sa.select(tables.sent_forms.c.result))))
    assert results
    assert not any(token.encode() in each for each in filter(None, results))
    assert token not in other.post("/members", data=sent).text

    assert admin.submit("/members/revoke", token_id=team.caller("root").grant_id).is_redirect
    refused = admin.post("/members", data=sent)
    assert (refused.status_code, token in refused.text) == (401, False)


def test_revoking_ones_own_access_twice_shows_the_first_result(sqlite_team, visitor):
    ana = visitor(sqlite_team, "ana")
    sent = ana.fields("/account")
    assert [ana.post("/account/revoke", data=sent).status_code for _ in range(2)] == [303, 303]


def test_a_live_page_leaves_a_result_for_the_page_that_it_is_meant_for(sqlite_team, solo, visitor):
    _, path = start(solo)
    admin = visitor(sqlite_team, "root", "admin")
    admin.submit("/redact/rule", secrets="off")
    assert "The rule is saved" not in admin.get(path, headers={"Accept": "*/*"}).text
    assert "The rule is saved" in admin.read("/redact")


def test_a_form_that_was_interrupted_does_not_act_again(sqlite_team, solo, visitor):
    session, path = start(solo)
    ben = visitor(sqlite_team, "ben")
    sent = ben.fields(path) | {"content": "One"}
    ben.post(f"{path}/note", data=sent)
    sqlite_team.server.sql(tables.sent_forms.update().values(result=b""))
    assert "See whether it took effect" in words(ben.post(f"{path}/note", data=sent))
    assert calls.contents(solo, session) == ["One"]


@pytest.mark.slow
@pytest.mark.parametrize("scripts", [True, False])
def test_back_and_sending_again_stores_no_copy(solo, tab, scripts):
    session, path = start(solo)
    for address in (path, f"{path}/note"):
        page = tab(address, java_script_enabled=scripts)
        send(page, "Add note", content=address)
        page.go_back()
        send(page, "Add note")
        expect(page.locator(".notice")).to_have_text(repeats.NOTICE)
        page.go_back()
        send(page, "Add note", content=f"Not {address}")
    assert calls.contents(solo, session) == [
        path,
        f"Not {path}",
        f"{path}/note",
        f"Not {path}/note",
    ]


@pytest.mark.slow
def test_the_same_note_can_be_written_twice_on_purpose(solo, tab):
    session, path = start(solo)
    page = tab(path)
    for number in range(2):
        calls.note(solo, session, f"Run {number}")
        expect(page.locator("#log")).to_contain_text(f"Run {number}")
        send(page, "Add note", content="It failed.")
    assert calls.contents(solo, session).count("It failed.") == 2


@pytest.mark.slow
def test_a_double_click_prunes_all_that_was_listed_and_says_so(team, browse):
    ana = team.join("ana")
    age(team, *(calls.create(ana, f"Old {number}") for number in range(260)))
    page = browse(f"{team.server.base_url}/prune?older_than=90d", team.token("root", "admin"))
    expect(page.get_by_label("To delete").locator("tbody tr")).to_have_count(260)
    page.evaluate("""() => {
        const button = document.querySelector("main .danger");
        button.click();
        setTimeout(() => button.click(), 50);
    }""")
    expect(page.locator(".notice").first).to_have_text("Deleted 260 sessions with 0 steps.")
    assert left(ana) == set()
