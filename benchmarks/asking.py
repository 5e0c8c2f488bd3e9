"""Asks a question as an assistant does, and notes which sessions the replies tell of."""

import asyncio
import json
from typing import NamedTuple

from tests.harness import raw

MODELS = {"Meaning and words": None, "Words alone": "none"}
VECTORS_SECONDS = 3_600


class Told(NamedTuple):
    sure: set[str]
    either: set[str]


def json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


async def settle(server):
    if server.settings["embedding_model"] != "none":
        await asyncio.to_thread(server.wait_for_vectors, VECTORS_SECONDS)


async def ask(client, *thoughts):
    """The session is deleted afterwards, so that it changes no later result."""
    replies, same_session = [], {}
    for number, thought in enumerate(thoughts, 1):
        arguments = raw.thought(thought, number, **same_session)
        replies.append(await client.call("sequentialthinking", **arguments))
        same_session = {"sessionId": replies[-1]["sessionId"]}
    await delete(client, same_session["sessionId"])
    sure, maybe = (
        {told["sessionId"] for reply in replies for told in reply.get(field, [])}
        for field in ("related", "maybeRelated")
    )
    return Told(sure, sure | maybe)


async def delete(client, session_id):
    version = (await client.call("read_session", session_id=session_id, limit=1))["version"]
    await client.call("delete_session", session_id=session_id, expected_version=version)
