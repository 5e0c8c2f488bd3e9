"""Reads, from what a client keeps on this machine, the two facts that its events leave out.

None of it is sent. These files are no promised interface, so whatever is unclear means no.
"""

import contextlib
import json
import mmap
import os
from collections.abc import Iterator
from itertools import takewhile
from typing import Any


def is_attended(client: str, event: dict[str, Any]) -> bool:
    """Whether a person started this turn. Otherwise a program may take its last message."""
    if client == "claude-code":
        # Another program that a chat has started inherits both variables.
        is_this_chat = os.environ.get("CLAUDE_CODE_SESSION_ID") == event.get("session_id")
        return is_this_chat and os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"
    if client == "gemini":
        return _was_typed_into_gemini(event)
    for record in _latest_first(event, '"task_started"'):
        match record:
            case {"payload": {"turn_attribution": {"turn_id": turn, "turn_trigger": trigger}}}:
                return bool(turn == event.get("turn_id") and trigger == "user")
    return False


def has_failed_in_codex(event: dict[str, Any]) -> bool:
    call = event.get("tool_use_id")
    for record in _latest_first(event, json.dumps(call)):
        match record:
            case {"payload": {"item": {"id": its, "exit_code": int(status)}}} if its == call:
                return status != 0
    return False


def _was_typed_into_gemini(event: dict[str, Any]) -> bool:
    """Only its interface keeps a history of prompts, but `gemini -p` can resume such a chat."""
    from pathlib import Path

    try:
        history = json.loads((Path(event["transcript_path"]).parents[1] / "logs.json").read_bytes())
        typed = [each for each in history if each["sessionId"] == event["session_id"]][-1]
        prompts = (each for each in _latest_first(event, '"user"') if _is_a_prompt(each))
        since = takewhile(lambda each: each["timestamp"] >= typed["timestamp"], prompts)
        return len({each["id"] for each in since}) == 1 and typed["message"] in event["prompt"]
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _is_a_prompt(record: object) -> bool:
    match record:
        case {"type": "user", "content": [{"text": _}, *_]}:
            return True
    return False


def _latest_first(event: dict[str, Any], word: str) -> Iterator[Any]:
    """The transcript's lines that hold `word`. It can be very long, so no others are parsed."""
    with (
        contextlib.suppress(OSError, ValueError),
        open(event.get("transcript_path") or "", "rb") as file,  # noqa: PTH123
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        start = len(text)
        while (at := text.rfind(word.encode(), 0, start)) >= 0:
            text.seek(start := text.rfind(b"\n", 0, at) + 1)
            yield json.loads(text.readline())
