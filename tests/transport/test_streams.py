"""Legacy SSE and `subscriptions/listen`, within one process and between two."""

from datetime import timedelta

import pytest

from tests.harness import raw, waiting
from thoughtline.core import links
from thoughtline.core.accounts import sse_inbox
from thoughtline.db import tables
from thoughtline.db.database import Mode
from thoughtline.errors import NotFound
from thoughtline.models import now
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context


def updated(stream):
    return stream.message()["params"]["uri"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdk_thinks_over_sse_with_the_urls_options(team, mode):
    ana = team.join("ana", transport="sse", mode=mode, toolsets="thinking", max_thoughts=2)
    assert len(ana.run(lambda client: client.list_tools()).tools) == 6
    first = ana.call("sequentialthinking", **raw.thought("x" * 90_000))
    second = ana.call("sequentialthinking", **raw.thought(number=2))
    assert (second["sessionId"], second["nextThoughtNeeded"]) == (first["sessionId"], False)


def test_a_message_posted_to_another_replica_reaches_the_stream(team, server, replica):
    token = team.token("ana")
    with raw.sse(server, token) as stream:
        # No handshake, like a client whose event source reconnected by itself.
        for number, to in enumerate([replica, server, replica], 1):
            call = raw.think(f"{number} \ud83d" + "é" * 20_000, number, request_id=number)
            assert raw.post(to, token, call, stream.endpoint).status_code == 202
            reply = stream.message()
            assert reply["id"] == reply["result"]["structuredContent"]["thoughtHistoryLength"]
        assert "JSON-RPC" in raw.refusal(raw.post(replica, token, b"{", stream.endpoint))
    waiting.until(lambda: raw.post(replica, token, path=stream.endpoint).status_code == 404)


def test_a_stream_takes_messages_only_from_the_token_that_opened_it(team, server, replica):
    own, other = team.token("ana"), team.token("ana")
    with raw.sse(server, own) as stream:
        for to in (server, replica):
            foreign = raw.post(to, other, path=stream.endpoint)
            absent = raw.post(to, other, path=f"/messages?session_id={'0' * 32}")
            assert (foreign.status_code, foreign.text) == (404, absent.text)


def test_the_streams_of_a_dead_process_are_swept_away(team):
    ana = team.caller("ana")
    long_ago = now() - sse_inbox.ABANDONED_AFTER - timedelta(seconds=1)
    aged = tables.sse_streams.update().filter_by(token_id=ana.grant_id).values(seen_at=long_ago)

    async def sweep(db):
        for stream_id in ("held", "orphan"):
            await sse_inbox.register(db, ana, stream_id)
            await sse_inbox.post(db, ana, sse_inbox.Message(stream_id, "request", b"{}"))
        await db.run(Mode.WRITE, lambda tx: tx.run(aged))
        assert await sse_inbox.claim(db, ["held"]) == {"held"}
        assert [each.stream_id for each in await sse_inbox.take(db, ["held", "orphan"])] == ["held"]
        with pytest.raises(NotFound):
            await sse_inbox.post(db, ana, sse_inbox.Message("orphan", "request", b"{}"))

    team.run(sweep)


@pytest.mark.slow
def test_streams_ask_proxies_not_to_buffer_and_are_never_silent_for_long(strict, token):
    with raw.sse(strict, token) as legacy, raw.listen(strict, token) as listening:
        assert legacy.endpoint.startswith("/think/messages?")
        for stream in (legacy, listening):
            assert stream.response.headers["X-Accel-Buffering"] == "no"
            assert next(line for line in stream.lines if line) == ": ping"


def test_a_token_may_hold_only_so_many_streams(strict, token):
    def opens(opening):
        with opening(strict, token) as stream:
            return stream.response.is_success

    with raw.sse(strict, token), raw.listen(strict, token):
        for opening in (raw.sse, raw.listen):
            with opening(strict, token) as third:
                assert third.response.status_code == 429
                assert third.response.headers["Retry-After"]
                assert b"THOUGHTLINE_MAX_STREAMS" in third.response.read()
    waiting.until(lambda: opens(raw.sse))


def test_changes_cross_replicas_but_not_workspaces(team, rivals, replica):
    ana, rex = team.join("ana"), rivals.join("rex")
    session = links.session_uri(ana.call("sequentialthinking", **raw.thought())["sessionId"])
    theirs, ours = links.knowledge_uri("the queue"), links.knowledge_uri("cache")
    with (
        raw.listen(replica, ana.token, session, ours) as inside,
        raw.listen(replica, rex.token, session, ours, theirs) as outside,
    ):
        ana.call("sequentialthinking", **raw.thought(number=2))
        assert updated(inside) == session
        ana.call("set_knowledge", key="cache", value="Redis")
        waiting.until(lambda: updated(inside) == ours)
        rex.call("set_knowledge", key="the queue", value="Kafka")
        assert updated(outside) == theirs


def test_the_sdk_hears_of_knowledge_and_of_the_list_of_resources(sqlite_team):
    ana = sqlite_team.join("ana")
    uri = links.knowledge_uri()
    events = ana.enter(ana.client.listen(resource_subscriptions=[uri], resources_list_changed=True))
    ana.call("set_knowledge", key="cache", value="Redis")
    assert ana.run(lambda _: anext(events)).uri == uri
    assert type(ana.run(lambda _: anext(events))).__name__ == "ResourcesListChanged"


def test_steps_announce_no_change_of_the_list_and_sessions_do(sqlite_team):
    ana, caller, topics = sqlite_team.join("ana"), sqlite_team.caller("ana"), []

    async def write(db):
        def call(tool, **arguments):
            return catalog.call(Context(db, caller), tool, arguments)

        session = (await call("sequentialthinking", **raw.thought())).data["sessionId"]
        unsubscribe = db.feed.subscribe(lambda change: topics.append(change.topic))
        await call("sequentialthinking", **raw.thought("The pool is full.", 2, sessionId=session))
        await call("sequentialthinking_branch", branchName="pool", sessionId=session)
        await call("add_step", session_id=session, content="It has ten connections.")
        unsubscribe()

    sqlite_team.run(write)
    assert "session" in topics
    assert "listing" not in topics
    with raw.listen(sqlite_team.server, ana.token, resourcesListChanged=True) as events:
        ana.call("create_session", title="Slow checkout")
        assert events.message()["method"] == "notifications/resources/list_changed"
