"""Clients that we did not write: the TypeScript SDK, and the official conformance suite."""

import json
from pathlib import Path

import pytest

from tests.harness import proxies, servers, waiting

HERE = Path(__file__).parent
BOTH_ERAS = [
    "tools-list",
    "resources-list",
    "prompts-list",
    "completion-complete",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
SCENARIOS = {
    "2025-11-25": [*BOTH_ERAS, "server-initialize", "ping", "server-session-lifecycle"],
    "2026-07-28": [
        *BOTH_ERAS,
        "caching",
        "http-header-validation",
        "sep-2164-resource-not-found",
        "input-required-result-unsupported-methods",
        "server-stateless",
    ],
}


@pytest.mark.parametrize("way", ["http", "sse", "bridge", "stdio"])
def test_the_typescript_sdk_thinks(run, team, server, way):
    arguments = {"http": ["http", server.url], "sse": ["sse", f"{server.base_url}/sse"]}
    environment = servers.environment(
        token=team.token("ana"),
        url=server.url,
        database_url=server.database_url,
        workspace=team.name,
    )
    chosen = arguments.get(way, ["stdio", *servers.COMMAND, way])
    seen = json.loads(run("node", HERE / "think.js", *chosen, env=environment))
    first, second = seen["replies"]
    assert (second["sessionId"], second["thoughtHistoryLength"]) == (first["sessionId"], 2)
    assert first["sessionId"] in str(seen["resources"])
    assert seen["prompts"]


@pytest.fixture(scope="module")
def url_with_token(sqlite, server_on):
    """The suite cannot send a header, so a proxy adds it."""
    server, port = server_on(sqlite), waiting.free_port()
    ana = server.team().join("ana")
    ana.call("create_session", title="Something to list and read")
    site = f"""server {{ listen 127.0.0.1:{port}; location / {{
        proxy_pass {server.base_url};
        proxy_http_version 1.1;
        proxy_set_header Host $http_host;
        proxy_set_header Authorization "Bearer {ana.token}";
    }} }}"""
    with proxies.running(site, port):
        yield f"http://127.0.0.1:{port}/mcp"


@pytest.mark.parametrize(
    ("revision", "scenario"),
    [(revision, name) for revision, names in SCENARIOS.items() for name in names],
)
def test_conformance(run, url_with_token, tmp_path, revision, scenario):
    if int(run("node", "--version")[1:].partition(".")[0]) < 22:
        waiting.missing("Node 22 or later")
    options = ["--url", url_with_token, "--spec-version", revision, "--scenario", scenario]
    options += ["--expected-failures", HERE / "expected-failures.yml"]
    report = run(HERE / "node_modules/.bin/conformance", "server", *options, cwd=tmp_path)
    assert "Passed: 0/" not in report
    assert "Passed: " in report
