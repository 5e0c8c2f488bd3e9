"""The staged thoughts of mcp-sequential-thinking: its JSON exports, and the JSONL store of 0.6."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from thoughtline.core import subjects
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.core.writing import stages
from thoughtline.errors import InvalidInput
from thoughtline.formats.parsing import fields, json_text
from thoughtline.formats.readers import building
from thoughtline.formats.readers.building import ReadContext, SessionBuilder
from thoughtline.models import MAIN, Details

VERSIONS = (1, 2)

_STRINGS = re.compile(json_text.STRING)
# A formatter may spread a record over lines, but only its first line starts with a brace.
_RECORD_START = re.compile(r"^[ \t\ufeff]*+\{", re.MULTILINE)
_CLOSING_BRACE = re.compile(r"\}[^\S\n]*+$", re.MULTILINE)
_NO_ZONE = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+")


class Thought(building.NumberedThought):
    stage: str = ""
    tags: list[fields.Text] = Field(default_factory=list)
    axioms_used: list[fields.Text] = Field(default_factory=list)
    assumptions_challenged: list[fields.Text] = Field(default_factory=list)
    timestamp: fields.Time | None = None
    id: fields.Text = ""
    revises_thought_number: fields.LooseNumber = None
    branch_id: fields.Text = ""


class _Export(fields.Record):
    thoughts: list[Thought]


def read_export(document: json_text.Document, context: ReadContext) -> list[Incoming]:
    document.require_version(*VERSIONS)
    return _incoming(document.validated(_Export).thoughts, document.value["thoughts"], context)


def read_store(source: str, context: ReadContext) -> list[Incoming]:
    json_text.check_density(source)
    records = []
    for record in _records(source, context):
        if _is_header(record.value):
            record.require_version(*VERSIONS)
        else:
            records.append(record)
    thoughts = [record.validated(Thought) for record in records]
    return _incoming(thoughts, [record.value for record in records], context)


def read_list(document: json_text.Document, context: ReadContext) -> list[Incoming]:
    """A store's records, or an export's thoughts, that someone gathered in one JSON array."""
    written = {i: record for i, record in enumerate(document.value) if not _is_header(record)}
    thoughts = [document.validated(Thought, index) for index in written]
    return _incoming(thoughts, list(written.values()), context)


def _incoming(thoughts: list[Thought], written: list[Any], context: ReadContext) -> list[Incoming]:
    if any(_NO_ZONE.fullmatch(str(record.get("timestamp"))) for record in written):
        context.repairs.append("The file's times have no zone, and were read as UTC.")
    return [Incoming(build(thoughts, context).log.transcript())] if thoughts else []


def build(thoughts: list[Thought], context: ReadContext) -> SessionBuilder:
    first = thoughts[0]
    session_id = building.session_id_from(first.id or first.thought)
    time = first.timestamp or context.started_at
    history = SessionBuilder(
        context, session_id, subjects.title(*(each.thought for each in thoughts)), time
    )
    names: dict[str, str] = {"": MAIN}
    for index, thought in enumerate(thoughts):
        if thought.branch_id not in names:
            origin = history.numbered(MAIN, thought.branch_from_thought)
            number = thought.branch_from_thought or 0
            wanted = stages.branch_name(thought.branch_id)
            names[thought.branch_id] = history.fork(wanted, origin, number=number)
            if wanted != thought.branch_id:
                context.note_repair("Renamed a branch that was called main", wanted)
        step_id = thought.id or building.step_id_from(session_id, index)
        time = thought.timestamp or time
        branch, fork = names[thought.branch_id], thought.branch_from_thought
        history.think(step_id, thought, time, branch, _details(thought), fork)
    return history


def _details(thought: Thought) -> Details:
    return Details(
        revises=thought.revises_thought_number or 0,
        branch_from=thought.branch_from_thought or 0,
        stage=stages.canonical(thought.stage) or thought.stage,
        tags=thought.tags,
        axioms_used=thought.axioms_used,
        assumptions_challenged=thought.assumptions_challenged,
    )


def _records(source: str, context: ReadContext) -> Iterator[json_text.Document]:
    """Only LF ends a line: thoughts can hold other line breaks."""
    starts = (found.start() for found in _RECORD_START.finditer(source))
    next(starts, None)
    start, line = 0, 1
    for end in itertools.chain(starts, [len(source)]):
        piece = source[start:end].lstrip("\ufeff")
        try:
            yield json_text.parse(piece, context.repairs, first_line=line)
        except InvalidInput:
            if end < len(source) or not _is_cut_off(piece):
                raise
            context.repairs.append(f"Line {line} was cut off, as by a crash, and was left out.")
        start, line = end, line + piece.count("\n")


def _is_cut_off(piece: str) -> bool:
    """A record that has its closing brace was not cut off, so its parse error is real damage."""
    return not _CLOSING_BRACE.search(_STRINGS.sub("", piece))


def _is_header(record: Any) -> bool:
    return isinstance(record, dict) and record.get("type") == "header"
