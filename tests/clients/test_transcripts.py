"""Imports the chats that the real clients write, into a home folder of the test's own."""

import json
import socket
import threading

import pytest
import uvicorn
from mcp.server import MCPServer
from mcp_types import ToolAnnotations

from tests.clients.agents import THOUGHTLINE
from tests.clients.test_agents import HOOKED, chains
from tests.core.retrieval.test_recall import WAL, WAL_FIX


@pytest.fixture
def reference_url():
    """A server with the reference server's one tool, which stores nothing."""
    reference = MCPServer("sequential-thinking")

    @reference.tool(annotations=ToolAnnotations(read_only_hint=True))
    def sequentialthinking(
        thought: str, thoughtNumber: int, totalThoughts: int, nextThoughtNeeded: bool
    ) -> dict:
        return {"thoughtNumber": thoughtNumber, "thoughtHistoryLength": thoughtNumber}

    app = reference.streamable_http_app(stateless_http=True, json_response=True)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("name", HOOKED)
@pytest.mark.parametrize("is_ours", [False, True])
def test_thoughts_are_imported_unless_they_came_here(agent, model, solo, reference_url, is_ours):
    ours = agent.url
    agent.url = ours if is_ours else reference_url
    agent.connect()
    agent.ask(model.on("Think.", agent.think(WAL, 1), agent.think(WAL_FIX, 2)))
    agent.environment["THOUGHTLINE_URL"] = ours
    (result,) = json.loads(agent.run(THOUGHTLINE, "import", "--transcripts", "--yes", "--json"))
    assert result["skipped"] == ({"a call that went to Thoughtline": 2} if is_ours else {})
    assert chains(solo) == [[WAL, WAL_FIX]]
