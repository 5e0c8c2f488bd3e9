"""The session archive of mcp-sequential-thinking 0.7.0."""

from datetime import datetime

from pydantic import Field

from thoughtline.core.log.outcomes import Completion
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.formats.parsing import fields, json_text
from thoughtline.formats.readers import building
from thoughtline.formats.readers.building import ReadContext, SessionBuilder
from thoughtline.models import MAIN, Kind, NoteKind, SessionStatus

FORMAT = "worklog-session"
VERSION = 1


class Note(fields.Record):
    content: fields.Text
    id: fields.Text = ""
    kind: NoteKind = "note"
    branch_id: fields.Text = MAIN
    parent_step_id: fields.Text | None = None
    supersedes_step_id: fields.Text | None = None
    branch_from_step_id: fields.Text | None = None
    sources: list[fields.Source] = Field(default_factory=list)
    position: fields.LooseNumber = None
    created_at: fields.Time | None = None


class Archive(fields.Record):
    session_id: fields.Text
    steps: list[Note]
    title: fields.Text = ""
    status: SessionStatus = "active"
    created_at: fields.Time | None = None
    completion: fields.Completion | None = None


def read(document: json_text.Document, context: ReadContext) -> list[Incoming]:
    document.require_version(VERSION)
    return [incoming(document.validated(Archive), context)]


def incoming(archive: Archive, context: ReadContext) -> Incoming:
    time = archive.created_at or context.started_at
    builder = SessionBuilder(context, archive.session_id, archive.title, time)
    names = {MAIN: MAIN}
    for index, note in enumerate(archive.steps):
        if note.branch_id not in names:
            origin = builder.find(note.branch_from_step_id)
            names[note.branch_id] = builder.fork(note.branch_id, origin)
            if not origin:
                context.note_repair(building.DANGLING, note.branch_id)
        time = note.created_at or time
        step_id = note.id or building.step_id_from(builder.session.id, index)
        _add(builder, note, step_id, names[note.branch_id], time)
    if archive.completion or archive.status == "finalized":
        finalize(builder, archive.completion or Completion())
    return Incoming(builder.log.transcript(), named=True)


def finalize(builder: SessionBuilder, completion: Completion) -> None:
    """The old server gave an outcome no id and no time, so it takes the last step's time."""
    linked = (builder.link(old_id, "the outcome") for old_id in completion.evidence_step_ids)
    stored = completion.citing(list(filter(None, linked))).model_dump()
    builder.add(
        building.step_id_from(builder.session.id, "outcome"),
        Kind.OUTCOME,
        completion.outcome,
        builder.session.updated_at,
        details={"completion": stored},
    )


def _add(builder: SessionBuilder, note: Note, step_id: str, branch: str, time: datetime) -> None:
    position = builder.session.branches[branch].length + 1
    place = f"{branch}:{position}"
    if note.position not in (None, position):
        builder.context.note_repair("Renumbered steps whose position skips or repeats", place)
    builder.add(
        step_id,
        Kind(note.kind),
        note.content,
        time,
        branch=branch,
        parent_id=builder.link(note.parent_step_id, place),
        supersedes_id=builder.link(note.supersedes_step_id, place),
        sources=[source.stored() for source in note.sources],
    )
