"""The Markdown handoff of the branches server. Only its last JSON block has all the data."""

import contextlib
import dataclasses
import re
from datetime import datetime
from pathlib import PureWindowsPath

import pydantic

from thoughtline.core import text
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.errors import InvalidInput
from thoughtline.formats import knowledge_file
from thoughtline.formats.parsing import decoding, json_text
from thoughtline.formats.parsing.fields import Time
from thoughtline.formats.readers.branches_state import State, TrackMerger
from thoughtline.formats.readers.building import ReadContext
from thoughtline.models import Handoff

MAX_NAME_CHARS = 200

_TITLE = re.compile(r"^[ \t]*#[ \t]+Sequential Thinking Handoff[ \t]*$", re.MULTILINE)
_GENERATED = re.compile(r"^[ \t]*Generated:[ \t]*(\S+)", re.MULTILINE)
_FENCE = r"\s*+(?:`{3,}+|~{3,}+)"
_STATE = re.compile(rf"^[ \t]*+###[ \t]+State Data{_FENCE}[ \t]*(?:json)?", re.MULTILINE)
_KNOWLEDGE = re.compile(rf"^[ \t]*+##[ \t]+Project Knowledge{_FENCE}[ \t]*(?:json)?", re.MULTILINE)
_CLOSING_FENCE = re.compile(r"^[ \t]*+(?:`{1,}+|~{3,}+)[ \t]*$", re.MULTILINE)
_HANDOFF_HEADING = re.compile(r"^(?:### \[|## Branch: |## Resume Instructions)", re.MULTILINE)


def recognises(source: str) -> bool:
    return bool(_TITLE.search(source[:2_000]) or _STATE.search(source))


def read(source: str, context: ReadContext) -> list[Incoming]:
    document = _state_block(source, context)
    _report_skipped_knowledge(source, context)
    return read_state(document, context, _generated(source))


def read_state(
    document: json_text.Document, context: ReadContext, generated: datetime | None = None
) -> list[Incoming]:
    merger = TrackMerger(document.validated(State), context, generated or context.started_at)
    transcript = merger.transcript()
    session = transcript.session
    handoff = Handoff(
        name="",
        session_id=session.id,
        version=session.version,
        position=merger.position(),
        note="",
        author=context.author,
        created_at=generated or context.started_at,
        branches=session.branches,
        knowledge={},
    )
    names = _names(context.name, generated)
    return [Incoming(transcript, [dataclasses.replace(handoff, name=name) for name in names])]


def knowledge(source: str) -> str:
    """The file with all but its knowledge blanked out, so that lines keep their numbers."""
    heading = _KNOWLEDGE.search(source)
    if not heading:
        raise decoding.fault(1, "the handoff has no Project Knowledge block")
    closing = _CLOSING_FENCE.search(source, heading.end())
    block = source[heading.end() : closing.start() if closing else None]
    return "\n" * source.count("\n", 0, heading.end()) + block


def _state_block(source: str, context: ReadContext) -> json_text.Document:
    # A thought can hold the same heading and fence, so only the last block counts.
    headings = list(_STATE.finditer(source))
    closing = _CLOSING_FENCE.search(source, headings[-1].end()) if headings else None
    if not headings or (closing and _HANDOFF_HEADING.search(source, closing.end())):
        raise decoding.fault(
            decoding.line_at(source, len(source.rstrip())),
            "the handoff ends without its State Data block. The file may have been cut off",
        )
    start = headings[-1].end()
    block = source[start : closing.start() if closing else None]
    document = json_text.parse(block, context.repairs, first_line=decoding.line_at(source, start))
    # An earlier heading that no thought quotes belongs to a second handoff, which would be lost.
    if len(headings) > 1 and "State Data" not in block:
        raise decoding.fault(
            decoding.line_at(source, headings[0].start()),
            "one handoff ends with this State Data, and another follows. Give each its own file",
        )
    return document


def _report_skipped_knowledge(source: str, context: ReadContext) -> None:
    with contextlib.suppress(InvalidInput):
        if facts := knowledge_file.read(knowledge(source), [], is_sent=True):
            context.repairs.append(
                f"Left out the file's project knowledge ({text.counted(len(facts), 'key')}), as "
                "it may hold secrets. `thoughtline knowledge import` takes it from the same file."
            )


def _generated(source: str) -> datetime | None:
    found = _GENERATED.search(source[:2_000])
    try:
        return pydantic.TypeAdapter(Time).validate_python(found[1]) if found else None
    except pydantic.ValidationError:
        return None


def _names(path: str, generated: datetime | None) -> list[str]:
    """Names to resume the handoff by: the file's own, and the one that the old server gave it."""
    current = PureWindowsPath(path).name[:MAX_NAME_CHARS]
    if generated is None:
        return [current] if current else []
    given = f"handoff-{generated:%Y-%m-%dT%H-%M-%S}-{generated.microsecond // 1000:03}Z.md"
    return list(dict.fromkeys([current, given] if current else [given]))
