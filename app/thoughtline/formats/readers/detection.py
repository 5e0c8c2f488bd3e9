"""Detects a file's format from its content, and calls that format's reader."""

import re
from dataclasses import dataclass, field
from typing import Any

from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.formats import backup, knowledge_file
from thoughtline.formats.parsing import decoding, json_text
from thoughtline.formats.readers import (
    branches_handoff,
    lateral_store,
    notes_archive,
    own_archive,
    staged_history,
)
from thoughtline.formats.readers.building import ReadContext
from thoughtline.formats.writers import archive, markdown

_OUR_MARKDOWN = re.compile(rf"\s*#.*\s+{re.escape(markdown.SIGNATURE)}")
_COMMENTS = r"(?:\s|//[^\n]*+|/\*.*?\*/)*+"
_JSON_START = re.compile(rf"{_COMMENTS}(?:\{{|\[\s*[{{\]])", re.DOTALL)
_FIRST_OBJECT = re.compile(rf'{_COMMENTS}\{{(?:{json_text.STRING}|[^"{{}}]++)*+\}}', re.DOTALL)
# Each known JSON format has one near its start, which tells a damaged file from a foreign one.
_FORMAT_MARKER = re.compile(rf'"thought|"{notes_archive.FORMAT}"|{knowledge_file.WRAPPER}')
_RECORD_TYPE = re.compile(r'"type"\s*:\s*"(?:header|thought)"')
_KNOWLEDGE_KEY = re.compile(rf"""^["'\[]*+{knowledge_file.WRAPPER}\b""", re.MULTILINE)
_KNOWN_FORMATS = (
    "Known are: a Sequential Thinking handoff, a session archive, JSON export or JSONL store of "
    "mcp-sequential-thinking, a thoughts.json, a config.json and a Thoughtline archive. "
    "`thoughtline import PATH` also takes decision records, postmortems and the JSON of `gh`"
)


@dataclass(frozen=True, slots=True)
class Contents:
    format: str
    sessions: list[Incoming] = field(default_factory=list)
    knowledge: list[knowledge_file.Fact] = field(default_factory=list)


def read(data: bytes | str, context: ReadContext) -> Contents:
    source = decoding.decode(data, context.repairs)
    if not source.strip():
        raise decoding.Unrecognised("line 1: the file is empty.")
    decoding.refuse_transcript(source)
    uncommented = json_text.without_hash_comments(source)
    if _is_jsonl_store(uncommented):
        return Contents("notes-jsonl", staged_history.read_store(uncommented, context))
    if _JSON_START.match(uncommented):
        return _read_json(uncommented, context)
    if _OUR_MARKDOWN.match(source):
        raise decoding.Unrecognised(
            "line 1: this is Thoughtline's Markdown, which is only for reading. To go on with its "
            "session, resume it by id. To move the session, export it as JSON and import that."
        )
    if branches_handoff.recognises(source):
        return Contents("branches-handoff", branches_handoff.read(source, context))
    if _KNOWLEDGE_KEY.search(source):
        return _knowledge(source, context)
    line = decoding.line_at(source, len(source) - len(source.lstrip()))
    raise decoding.Unrecognised(f"line {line}: the file is in no known format. {_KNOWN_FORMATS}.")


def check(source: str) -> None:
    """Raises the errors that an import would, except those that depend on the workspace."""
    read(source, ReadContext(author=""))


def _is_jsonl_store(source: str) -> bool:
    first = _FIRST_OBJECT.match(source)
    return bool(first and _RECORD_TYPE.search(first[0]))


def _read_json(source: str, context: ReadContext) -> Contents:
    if f'"{backup.FORMAT}"' in source[:40]:
        raise decoding.Unrecognised("line 1: the file is a backup. Use `thoughtline restore`.")
    if re.search(rf"""\{{\s*["']?{knowledge_file.WRAPPER}\b""", source[:100]):
        return _knowledge(source, context)
    document = _parsed(source, context)
    match document.value:
        case {"format": archive.FORMAT | archive.SOURCE_FORMAT | own_archive.STORE_FORMAT as name}:
            return Contents(name, own_archive.read(document, context))
        case {"format": notes_archive.FORMAT} | {"session_id": _, "steps": _}:
            return Contents("notes-archive", notes_archive.read(document, context))
        case {knowledge_file.WRAPPER: _}:
            return _knowledge(source, context)
        case {"thoughts": _}:
            return Contents("notes-legacy-export", staged_history.read_export(document, context))
        case [{"type": "header"} | {"thought": _, "stage": _}, *_]:
            return Contents("notes-jsonl", staged_history.read_list(document, context))
        case {"main": list(), "branches": _}:
            return Contents("branches-handoff", branches_handoff.read_state(document, context))
        case dict(thoughts) if not thoughts or any(map(_is_lateral, thoughts.items())):
            return Contents("unconventional-thoughts", lateral_store.read(document, context))
    raise decoding.Unrecognised(
        f"line {document.line_of([])}: the file is JSON, but in no known format. {_KNOWN_FORMATS}. "
        f"For knowledge with no {knowledge_file.WRAPPER} key, use `thoughtline knowledge import`."
    )


def _parsed(source: str, context: ReadContext) -> json_text.Document:
    try:
        return json_text.parse(source, context.repairs)
    except InvalidInput as error:
        if isinstance(error, LimitExceeded) or _FORMAT_MARKER.search(source):
            raise
        raise decoding.Unrecognised(error.message) from None


def _is_lateral(item: tuple[str, Any]) -> bool:
    key, record = item
    return isinstance(record, dict) and (
        "isRebellion" in record or (key.startswith("thought_") and "content" in record)
    )


def _knowledge(source: str, context: ReadContext) -> Contents:
    facts = knowledge_file.read(source, context.repairs, context.name, is_sent=True)
    return Contents("branches-config", knowledge=facts)
