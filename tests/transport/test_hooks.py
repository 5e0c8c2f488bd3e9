"""The hook route's guards. `tests/hooks` has its answers."""

import codecs
import contextlib
import json

import httpx2
import pytest

from tests.core.retrieval.test_recall import WAL
from tests.harness import raw, servers, teams, waiting
from tests.hooks.events import Chat
from thoughtline.limits import MAX_REQUEST_BYTES

ROUTE = "/hooks/claude-code"
EVENT = {"hook_event_name": "UserPromptSubmit", "session_id": "chat-1", "prompt": "Hello"}


def test_it_takes_a_token_and_checks_what_mcp_checks(plain, token):
    assert raw.post(plain, None, EVENT, ROUTE).status_code == 401
    assert raw.post(plain, "tl_unknown", EVENT, ROUTE).status_code == 401
    assert raw.post(plain, token, EVENT, ROUTE, {"Origin": "https://a.example"}).status_code == 403
    assert "Did you mean project?" in raw.refusal(
        raw.post(plain, token, EVENT, ROUTE + "?projet=a")
    )
    assert raw.post(plain, token, b" " * (MAX_REQUEST_BYTES + 1), ROUTE).status_code == 413
    assert plain.http.get(ROUTE, headers=teams.bearer(token)).status_code == 405


@pytest.mark.parametrize("path", [ROUTE, f"{ROUTE}/", f"/think{ROUTE}"])
def test_it_works_under_a_prefix(strict, token, path):
    response = raw.post(strict, token, EVENT, path)
    assert (response.status_code, response.text) == (200, "{}")
    assert response.headers["Content-Type"] == "application/json"


def test_hooks_have_a_rate_limit_of_their_own(strict, token):
    chat = Chat(strict, token)
    assert any(chat.post("Stop").status_code == 429 for _ in range(500))
    assert raw.post(strict, token).status_code == 200


def test_an_unknown_client_is_told_the_known_ones(plain, token):
    response = raw.post(plain, token, EVENT, "/hooks/claude")
    assert response.status_code == 404
    assert "claude-code, codex, gemini" in raw.refusal(response)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        *((body, "not a JSON object") for body in (b"", b"{", b"[]", b"\xff\xfe")),
        ({"session_id": "chat-1"}, "hook_event_name is required"),
        (EVENT | {"session_id": ""}, "session_id should have at least 1"),
        (EVENT | {"prompt": ["Hello"]}, "prompt should be a valid string"),
    ],
)
def test_an_event_that_cannot_be_read_is_explained(plain, token, body, cause):
    response = raw.post(plain, token, body, ROUTE)
    assert response.status_code == 400
    assert cause in raw.refusal(response)


def test_a_byte_order_mark_and_unknown_events_and_fields_are_accepted(plain, token):
    marked = codecs.BOM_UTF8 + json.dumps(EVENT).encode() + b"\r\n"
    assert raw.post(plain, token, marked, ROUTE).json() == {}
    assert Chat(plain, token).output("SomethingNew", detail={"a": 1}) == {}


@pytest.mark.slow
def test_while_the_database_is_down_calls_keep_their_chat_and_nothing_is_lost(
    private_postgres, start_server
):
    server = start_server(private_postgres.create())
    token = server.first_token
    raw.post(server, token, raw.think(WAL)).raise_for_status()
    prompt = EVENT | {"prompt": WAL}
    tool = {"tool_name": "mcp__sequential-thinking__recall", "tool_input": {"query": "WAL"}}

    def hook(event):
        done = servers.cli(
            "hook", "claude-code", input=json.dumps(event), url=server.url, token=token
        )
        return json.loads(done.stdout)

    private_postgres.kill()
    assert raw.refusal(raw.post(server, token, prompt, ROUTE)).startswith("STORAGE_UNAVAILABLE")
    assert hook(prompt) == {}
    answer = hook(EVENT | tool | {"hook_event_name": "PreToolUse"})
    assert answer["hookSpecificOutput"]["updatedInput"]["conversationId"] == "chat-1"

    private_postgres.start()
    waiting.until(lambda: server.http.get("/readyz").status_code == 200)
    # The database thaws after the hook has given up, so this answer must not count as told.
    with private_postgres.frozen(), contextlib.suppress(httpx2.ReadTimeout):
        server.http.post(ROUTE, json=prompt, headers=teams.bearer(token), timeout=2.5)
    waiting.until(lambda: "checkpoint" in raw.post(server, token, prompt, ROUTE).text)
    assert "checkpoint" not in server.log
