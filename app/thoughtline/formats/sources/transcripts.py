"""The `sequentialthinking` calls in the chats of Claude Code, Codex and Gemini CLI.

Nothing else of a chat is kept. A call's result is read only to see whether it should be left out.
"""

import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from thoughtline.core import text
from thoughtline.errors import LimitExceeded
from thoughtline.formats.readers import building, staged_history
from thoughtline.formats.sources import entries
from thoughtline.formats.sources.entries import Item, Skipped
from thoughtline.formats.writers import archive
from thoughtline.models import JsonObject, SessionSource

MAX_LINE_BYTES = 8 * 2**20
MAX_DOCUMENT_BYTES = 64 * 2**20
FAILED, SENT = "a call that failed or was refused", "a call that went to Thoughtline"

_TOOL = re.compile(r"sequential_?thinking$")


class _Call(NamedTuple):
    arguments: object
    time: object
    folder: str
    message: int = 0
    """For Gemini CLI, the place of its message, which a rewind may take back."""


@dataclass(slots=True)
class _Chat:
    """One file, in any client's format."""

    id: str
    folder: str
    roots: Mapping[str, str]
    client: str = "Claude Code"
    calls: dict[str, _Call] = field(default_factory=dict)
    results: dict[str, str] = field(default_factory=dict)
    """By call id: why to leave the call out, or "" if it went well."""
    messages: dict[str, int] = field(default_factory=dict)

    def take(self, line: Any) -> None:
        match line:
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                self.folder = str(line.get("cwd", self.folder))
                for block in blocks:
                    self._of_claude_code(block, line.get("timestamp"))
            case {"type": "session_meta" | "turn_context", "payload": {"cwd": str(folder)}}:
                self.client, self.folder = "Codex", folder
            case {"type": "response_item" | "event_msg", "payload": payload}:
                self._of_codex(payload, line.get("timestamp"))
            case {"projectHash": str(digest)}:
                self.client, self.folder = "Gemini CLI", self.folder or self.roots.get(digest, "")
                self.take({"$set": line})
            case {"$set": {"messages": list(messages)}}:
                self.calls, self.messages = {}, {}
                for message in messages:
                    self.take(message)
            case {"$rewindTo": str(message)} if message in self.messages:
                place = self.messages[message]
                self.calls = {key: c for key, c in self.calls.items() if c.message < place}
                self.messages = {key: at for key, at in self.messages.items() if at < place}
            case {"id": str(message), "type": str()}:
                place = self.messages.setdefault(message, len(self.messages))
                for call in calls if isinstance(calls := line.get("toolCalls"), list) else ():
                    self._of_gemini(call, line.get("timestamp"), place)

    def _of_claude_code(self, block: Any, time: object) -> None:
        match block:
            case {"type": "tool_use", "id": str(key), "name": str(name), "input": arguments}:
                self._called(key, name, arguments, time)
            case {"type": "tool_result", "tool_use_id": str(key)}:
                self._answered(key, block.get("content"), failed=bool(block.get("is_error")))

    def _of_codex(self, payload: Any, time: object) -> None:
        match payload:
            case {"type": "function_call", "call_id": str(key), "name": str(name)}:
                self._called(key, name, _parsed(payload.get("arguments")), time)
            case {"type": "function_call_output", "call_id": str(key), "output": output}:
                self._answered(key, output, failed=False)
            case {"type": "mcp_tool_call_end", "call_id": str(key), "invocation": dict(call)}:
                self._called(key, str(call.get("tool")), call.get("arguments"), time)
                match result := payload.get("result"):
                    case {"Err": _} | {"Ok": {"isError": True}}:
                        self._answered(key, result, failed=True)
                self._answered(key, result, failed=False)
            case {"item": {"type": "McpToolCall", "id": str(key), "tool": str(name)} as call}:
                self._called(key, name, call.get("arguments"), time)
                self._answered(key, call.get("result"), failed=call.get("status") == "failed")

    def _of_gemini(self, call: Any, time: object, place: int) -> None:
        match call:
            case {"id": str(key), "name": str(name), "args": arguments}:
                self._called(key, name, arguments, call.get("timestamp", time), place)
                failed = call.get("status") in ("error", "cancelled")
                self._answered(key, call.get("result"), failed=failed)

    def _called(self, key: str, name: str, arguments: object, time: object, place: int = 0) -> None:
        if _TOOL.search(name):
            self.calls.setdefault(key, _Call(arguments, time, self.folder, place))

    def _answered(self, key: str, result: object, *, failed: bool) -> None:
        if key in self.calls and not self.results.get(key):
            is_ours = all(word in str(result) for word in ("sessionId", "continueFrom"))
            self.results[key] = FAILED if failed else SENT * is_ours


@dataclass(slots=True)
class _Chain:
    chat: str
    project: str
    is_private: bool = False
    thoughts: dict[str, staged_history.Thought] = field(default_factory=dict)


def files() -> Iterator[Path]:
    """Every chat of this user."""
    home, variable = Path.home(), os.environ.get
    claude = Path(variable("CLAUDE_CONFIG_DIR") or home / ".claude")
    codex = Path(variable("CODEX_HOME") or home / ".codex")
    gemini = Path(variable("GEMINI_CLI_HOME") or home, ".gemini")
    yield from sorted(claude.glob("projects/**/*.jsonl"))
    yield from sorted(codex.glob("*sessions/**/rollout-*.jsonl*"))
    yield from sorted(gemini.glob("tmp/*/chats/**/*.json*"))


def read(
    paths: Iterable[Path], project_of: Callable[[str], str | None], roots: Mapping[str, str]
) -> Iterator[Item]:
    """`project_of` gives None for a folder whose chats are not wanted, and "" for no project.

    `roots` are folders by their SHA-256, which is all that an old chat of Gemini CLI has of one.
    """
    chains: dict[str, _Chain] = {}
    left_out: dict[tuple[str, str], str] = {}
    for path in paths:
        if path.suffix == ".zst":
            if not path.with_suffix("").exists():
                yield Skipped(path.name, "a compressed file: unpack it with zstd")
            continue
        chat, faults = _Chat(path.stem[-8:], _project_root(path), roots), Counter[str]()
        try:
            for line in _lines(path, faults):
                chat.take(line)
                # Codex keeps all projects' chats together, and they can be very long.
                if chat.client == "Codex" and not chat.calls and project_of(chat.folder) is None:
                    break
        except OSError as error:
            yield Skipped(path.name, f"a file that cannot be read: {error.strerror}")
        if project_of(chat.folder) is not None:
            yield from (Skipped(path.name, fault) for fault in faults.elements())
        for key, reason in _gather(chat, project_of, chains, path):
            left_out[key, reason] = path.name
    yield from (Skipped(name, reason) for (_, reason), name in left_out.items())
    yield from map(_entry, chains.values())


def _project_root(path: Path) -> str:
    for folder in path.parents[1:3]:
        with contextlib.suppress(OSError, ValueError):
            return (folder / ".project_root").read_text("utf-8").strip()
    return ""


def _lines(path: Path, faults: Counter[str]) -> Iterator[Any]:
    with path.open("rb") as file:
        if path.suffix == ".json" and (document := _parsed(file.read(MAX_DOCUMENT_BYTES))):
            yield document
            return
        file.seek(0)
        while line := file.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = file.readline(MAX_LINE_BYTES)
                faults["a line that is too long"] += 1
            elif (value := _parsed(line)) is not None:
                yield value
            elif line.strip():
                faults["a damaged line"] += 1


def _parsed(given: Any) -> Any:
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        return json.loads(given)
    return None


def _gather(
    chat: _Chat, project_of: Callable[[str], str | None], chains: dict[str, _Chain], path: Path
) -> Iterator[tuple[str, str]]:
    """Adds a chat's calls to `chains`, and yields the id of each other call, with the reason.

    A chain goes by its first call, so the copy that a fork or a resumed chat holds joins it.
    """
    chain, unanswered = None, SENT * (SENT in chat.results.values())
    for key, call in chat.calls.items():
        if (project := project_of(call.folder)) is None:
            continue
        thought = _thought(key, call, path)
        if (reason := chat.results.get(key, unanswered)) or thought is None:
            # What follows may be about the problem that this call began.
            chain = None if thought and _starts_a_chain(thought) else chain
            yield key, reason or FAILED
            continue
        if chain is None or _starts_a_chain(thought):
            chain = chains.setdefault(thought.id, _Chain(f"{chat.id} in {chat.client}", project))
        chain.thoughts.setdefault(thought.id, thought)
        chain.is_private |= isinstance(call.arguments, dict) and bool(call.arguments.get("private"))


def _starts_a_chain(thought: staged_history.Thought) -> bool:
    is_linked = thought.revises_thought_number or thought.branch_from_thought
    return thought.thought_number == 1 and not is_linked


def _thought(key: str, call: _Call, path: Path) -> staged_history.Thought | None:
    if not isinstance(given := call.arguments, dict) or not isinstance(given.get("thought"), str):
        return None
    kept = "thoughtNumber", "totalThoughts", "nextThoughtNeeded", "branchFromThought"
    with contextlib.suppress(pydantic.ValidationError):
        return staged_history.Thought.model_validate(
            {name: given.get(name) for name in kept}
            | {
                # Some models number their calls from the start in every chat.
                "id": building.step_id_from(*map(text.storable, (key, given["thought"]))),
                "thought": entries.without_addresses(given["thought"]),
                "branchId": text.storable(str(given.get("branchId") or "")),
                "revisesThoughtNumber": given.get("isRevision", True)
                and given.get("revisesThought"),
                "timestamp": call.time or datetime.fromtimestamp(path.stat().st_mtime, UTC),
            }
        )
    return None


def _entry(chain: _Chain) -> Item:
    try:
        built = staged_history.build(list(chain.thoughts.values()), building.ReadContext(author=""))
    except LimitExceeded:
        return Skipped(chain.chat, "a chain that is too long for a session")
    collection = f"chats:{chain.project or 'none'}"
    built.session.source = SessionSource(kind="chat", collection=collection, ref=chain.chat)
    built.session.project = chain.project or None
    entry: JsonObject = archive.entry(built.log.transcript())
    return entry | {"private": chain.is_private}
