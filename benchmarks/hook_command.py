"""How long `thoughtline hook` takes as a process, from its start to its exit."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import tables
from tests.harness import servers
from thoughtline.limits import PROMPT_CHARS

THOUGHTLINE = Path(sys.executable).with_name("thoughtline")
LOG = "".join(
    f'12:00:{at % 60:02} INFO cache.py:{at} GET /orders/{at}?page=2 key="order-{at}" took {at} ms\n'
    for at in range(PROMPT_CHARS)
)
SHELL = {"tool_name": "Bash", "tool_input": {"command": "make test"}}
EVENTS = {
    "A command that succeeds": SHELL | {"hook_event_name": "PostToolUse", "tool_response": "ok"},
    "One of our tools": {
        "hook_event_name": "PreToolUse",
        "tool_name": "mcp__sequential-thinking__sequentialthinking",
        "tool_input": {"thought": "Why does checkout time out?"},
    },
    "An edit": {
        "hook_event_name": "PreToolUse",
        "tool_name": "Edit",
        "tool_input": {"file_path": "README.md"},
    },
    "The end of a turn": {"hook_event_name": "Stop"},
    "A prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Why does checkout time out?"},
    "A failed command, with 10 kB of output": SHELL
    | {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{LOG[:10_000]}Error: no"},
    "A prompt of 1 MB": {"hook_event_name": "UserPromptSubmit", "prompt": LOG[:1_000_000]},
}


def timed(command, environment, event):
    """Milliseconds on the clock, and of CPU."""
    event = json.dumps(event | {"session_id": "chat"}).encode()
    used, began = children_cpu(), time.perf_counter()
    done = subprocess.run(command, input=event, env=environment, capture_output=True, check=True)
    assert not done.stderr, done.stderr
    return (time.perf_counter() - began) * 1000, (children_cpu() - used) * 1000


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(sqlite, *, rounds):
    with servers.Server(sqlite.create()) as server, tempfile.TemporaryDirectory() as home:
        token = server.first_token
        bare = {"HOME": home, "THOUGHTLINE_URL": server.url}
        with_token = bare | {"THOUGHTLINE_TOKEN": token}
        setup = [THOUGHTLINE, "setup", "claude-code", "--token", token]
        subprocess.run(setup, env=bare, capture_output=True, check=True)
        hook = [THOUGHTLINE, "hook", "claude-code"]
        attended = {"CLAUDE_CODE_SESSION_ID": "chat", "CLAUDE_CODE_SESSION_ATTENDED": "1"}
        proxy = {"HTTP_PROXY": server.base_url, "NO_PROXY": "*"}
        cases = {
            "Python alone": ([sys.executable, "-c", ""], bare, {}),
            **{name: (hook, with_token | attended, event) for name, event in EVENTS.items()},
            "A prompt, with the token in the client's file": (hook, bare, EVENTS["A prompt"]),
            "A prompt, with a proxy variable set": (hook, with_token | proxy, EVENTS["A prompt"]),
        }
        turns = [[timed(*case) for case in cases.values()] for _ in range(rounds)]
    tables.start(f"The hook command, median of {rounds} runs", "Process | Clock | CPU")
    for name, runs in zip(cases, zip(*turns, strict=True), strict=True):
        tables.row(name, *(tables.ms(statistics.median(each)) for each in zip(*runs, strict=True)))
