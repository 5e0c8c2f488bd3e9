"""Small requests that stand for much work, sent to a server that has little memory to spare."""

import json

import psutil
import pytest

from tests.formats import files
from tests.harness import raw

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(psutil, "RLIMIT_DATA"), reason="it needs prlimit"),
]

SPARE_BYTES = 300 * 2**20
MANY = 240_000
WHEN = {"created_at": files.at(0)}


def call(tool, **arguments):
    return raw.message("tools/call", name=tool, arguments=arguments)


def file(value):
    return call("import_session", content=value if isinstance(value, str) else json.dumps(value))


def archive(*sessions):
    return file({"format": "thoughtline-archive", "sessions": sessions})


def session(**fields):
    return {"id": "one", "title": "One", "steps": [], **WHEN, **fields}


def step(number=0, **fields):
    return {"id": f"step{number}", "kind": "note", "content": "Slow.", **WHEN, **fields}


def handoff(number):
    return {"name": f"handoff {number}", "version": 1, **WHEN}


def numbered(value, count=MANY):
    return dict.fromkeys(map(str, range(count)), value)


FLOODS = {
    "may hold 1,000,000 JSON values": lambda: archive(*[{}] * 300_000),
    "at most 50,000 sessions": lambda: archive(*[{}] * 90_000),
    "sessions.0.id is missing": lambda: archive(*[{}] * 50_000),
    "steps.0 should be an object": lambda: archive(session(steps=[0] * 3 * MANY)),
    "tags.0 should be": lambda: archive(session(steps=[step(details={"tags": [0] * 3 * MANY})])),
    "too many handoffs": lambda: archive(
        session(steps=list(map(step, range(3_000))), handoffs=list(map(handoff, range(3_000))))
    ),
    "risks.0 should be": lambda: file(files.notes_archive(completion={"risks": [0] * 3 * MANY})),
    "thoughts.0 should be an object": lambda: file({"thoughts": [0] * 3 * MANY}),
    "branches.0 should be an object": lambda: file({"main": [], "branches": numbered(0, 2 * MANY)}),
    "line 1: 0 should be an object": lambda: file(files.lateral(1, "Why?") | numbered(0)),
    "100,000 of them may be objects": lambda: file('{"type": "header"}\n' + "{}\n" * 2_000_000),
    "a file of this length": lambda: file('{"thoughts": // "\n[' + "{}," * 2_000_000 + "]}"),
    "at most 10,000 knowledge entries": lambda: file({"projectKnowledge": numbered(0)}),
    "YAML or TOML may have": lambda: file("projectKnowledge:\n a: [" + "1," * 1_000_000 + "]"),
    "nested 64 levels": lambda: file("[projectKnowledge]\n" + "a." * 30_000 + "b = 1"),
    "keywords.0 should be": lambda: call("set_knowledge", key="a", keywords=[0.5] * 2 * MANY),
    "500,000 JSON values": lambda: call("set_knowledge", keywords=json.dumps([[]] * 2_000_000)),
    "a value has at most": lambda: call("set_knowledge", key="a", value=["a=b"] * 2 * MANY),
    "is not a known key": lambda: call("set_knowledge", entries=[numbered(0)]),
    "at most 10,000 arguments": lambda: call("sequentialthinking", thought="a", **numbered(0)),
    "outside a tool's arguments": lambda: raw.message("prompts/get", arguments=numbered("")),
    "5,000 JSON values": lambda: [raw.message("prompts/get", arguments=numbered("", 4_000))] * 100,
}


def test_each_is_refused_with_its_cause_under_a_cap_on_memory(start_server, tmp_path):
    server = start_server(f"sqlite:///{tmp_path}/capped.db")
    token = server.team().token("ana")
    assert raw.post(server, token, archive(session())).is_success
    process = psutil.Process(server.process.pid)
    cap = process.memory_info().data + SPARE_BYTES
    process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
    for cause, request in FLOODS.items():
        answer = raw.post(server, token, request()).text
        assert ("INVALID_INPUT" in answer, cause in answer) == (True, True), (cause, answer[:300])
    assert "sessionId" in raw.post(server, token, raw.think()).text
