"""Writes our own archive: whole sessions as JSON, losslessly. docs/import-export.md defines it."""

import dataclasses
from collections.abc import Iterable, Sequence

import pydantic_core

from thoughtline.models import MAIN, Handoff, JsonObject, Mark, Step, Transcript, iso, without_empty

FORMAT = "thoughtline-archive"
VERSION = 2
SOURCE_FORMAT = "thoughtline-source"
"""An archive of what was read from a source, such as git. Its stored sessions follow it."""

# The text around the sessions, for a writer that holds only one of them at a time.
OPENING = f'{{"format": "{FORMAT}", "version": {VERSION}, "sessions": [\n'
BETWEEN = ",\n"
CLOSING = "\n]}\n"


def dumps(sessions: Iterable[JsonObject]) -> str:
    """`sessions` come from `entry`."""
    return OPENING + BETWEEN.join(map(entry_text, sessions)) + CLOSING


def entry_text(session: JsonObject) -> str:
    return pydantic_core.to_json(session, indent=1).decode()


def entry(transcript: Transcript, handoffs: Sequence[Handoff] = ()) -> JsonObject:
    """Leaves out what an import can derive, such as which steps are superseded."""
    session = transcript.session
    return {
        **_picked(session, "id", "title", "project", "author", "status", "version"),
        "created_at": iso(session.created_at),
        **({"private": True} if session.private_to else {}),
        **({"mark": _mark_entry(session.mark)} if session.mark else {}),
        **({"source": without_empty(dataclasses.asdict(session.source))} if session.source else {}),
        "branches": [
            _picked(branch, "name", "parent", "origin_id", "origin_number", "status")
            for branch in session.side_branches
        ],
        "steps": [_step_entry(step) for step in transcript.steps],
        "handoffs": [_handoff_entry(handoff) for handoff in handoffs],
    }


def _picked(record: object, *names: str) -> JsonObject:
    values = {name: getattr(record, name) for name in names}
    return {
        name: value
        for name, value in values.items()
        if value is not None and (value or name != "author")
    }


def _mark_entry(mark: Mark) -> JsonObject:
    said = _picked(mark, "kind", "reason", "duplicate_of", "replaced_by", "author")
    return said | {"created_at": iso(mark.created_at)}


def _step_entry(step: Step) -> JsonObject:
    optional = _picked(step, "is_rebellion", "challenges_assumption", "sources", "details")
    return {
        **_picked(step, "id", "version", "kind", "branch", "number", "author"),
        "created_at": iso(step.created_at),
        **_picked(step, "content", "parent_id", "supersedes_id", "resolves_id"),
        **{name: value for name, value in optional.items() if value},
    }


def _handoff_entry(handoff: Handoff) -> JsonObject:
    return {
        **_picked(handoff, "name", "version", "author", "note"),
        "created_at": iso(handoff.created_at),
        **dataclasses.asdict(handoff.position),
        "branches": [name for name in handoff.branches if name != MAIN],
        "knowledge": handoff.knowledge,
    }
