"""Reads our own archive, which may have been edited since it was written."""

import dataclasses
import re
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, Field, create_model

from thoughtline.core import projects, text
from thoughtline.core.log.outcomes import Completion
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.errors import InvalidInput
from thoughtline.formats.parsing import fields, json_text
from thoughtline.formats.readers import building
from thoughtline.formats.readers.building import ReadContext, SessionBuilder
from thoughtline.formats.writers import archive
from thoughtline.limits import (
    MAX_BRANCH_NAME_CHARS,
    MAX_PROJECT_CHARS,
    MAX_REASON_CHARS,
    VERSION_BITS,
)
from thoughtline.models import (
    MAIN,
    Branch,
    Details,
    Handoff,
    JsonObject,
    Kind,
    Mark,
    MarkKind,
    Position,
    SessionSource,
    SourceKind,
    SourceStatus,
    iso,
)

STORE_FORMAT = "notes-sqlite"
"""What the command calls the archive that it makes of a SQLite store, to send it as text."""

# With no credentials before the host.
_WEB_ADDRESS = re.compile(r"https?://[^\s/@\\]+(?:/\S*)?")
# The search index has room for a version of so many bits, and a session must be able to go on.
_Version = Annotated[int, Field(ge=0, lt=2 ** (VERSION_BITS - 1))]
_Name = Annotated[str, Field(min_length=1, max_length=255)]
_BranchName = Annotated[str, Field(min_length=1, max_length=MAX_BRANCH_NAME_CHARS)]


_CHECKED: dict[Any, Any] = {int: (fields.Count, 0), str: (str, ""), list[str]: (list[str], [])}
_DETAIL_FIELDS: JsonObject = {
    **{key: _CHECKED[kind] for key, kind in get_type_hints(Details).items() if kind in _CHECKED},
    "next": (bool, True),
    "completion": (fields.Completion, Completion()),
}
# Checks the keys that tools and pages rely on. Any others are kept as they are.
_Details = create_model("Details", __base__=fields.Record, **_DETAIL_FIELDS)


class _Step(fields.Record):
    id: str
    kind: Kind
    content: str
    created_at: fields.Time
    author: _Name | None = None
    version: _Version = 0
    branch: _BranchName = MAIN
    number: fields.Count | None = None
    parent_id: str | None = None
    supersedes_id: str | None = None
    resolves_id: str | None = None
    is_rebellion: bool = False
    challenges_assumption: bool = False
    sources: list[fields.Source] = Field(default_factory=list)
    details: Annotated[Any, BeforeValidator(_Details.model_validate)] = _Details()


class _Branch(fields.Record):
    name: _BranchName
    parent: str = MAIN
    origin_id: str | None = None
    origin_number: fields.Count = 0


class _Handoff(fields.Record):
    name: _Name
    version: _Version
    created_at: fields.Time
    author: _Name | None = None
    branch: str = MAIN
    number: fields.Count = 1
    note: str = ""
    branches: list[str] = Field(default_factory=list)
    knowledge: JsonObject = Field(default_factory=dict)


class _Mark(fields.Record):
    kind: MarkKind
    author: _Name
    created_at: fields.Time
    reason: str = Field("", max_length=MAX_REASON_CHARS)
    duplicate_of: _Name | None = None
    replaced_by: _Name | None = None


class _Source(fields.Record):
    kind: SourceKind
    collection: _Name
    ref: str = Field(min_length=1, max_length=MAX_REASON_CHARS)
    url: str = Field("", max_length=2_000)
    status: SourceStatus = ""
    as_of: fields.Time | None = None

    def stored(self) -> SessionSource:
        return dataclasses.replace(
            SessionSource(**dict(self)),
            collection=self.collection.casefold(),
            url=self.url if _WEB_ADDRESS.fullmatch(self.url) else "",
            as_of=iso(self.as_of) if self.as_of else "",
        )


class _Session(fields.Record):
    id: str
    title: str
    created_at: fields.Time
    steps: list[_Step]
    author: _Name | None = None
    project: Annotated[str, Field(max_length=MAX_PROJECT_CHARS)] | None = None
    version: _Version = 0
    private: bool = False
    mark: _Mark | None = None
    source: _Source | None = None
    former_ids: list[_Name] = Field(default_factory=list, max_length=100)
    branches: list[_Branch] = Field(default_factory=list)
    handoffs: list[_Handoff] = Field(default_factory=list)


class _Archive(fields.Record):
    sessions: list[_Session]


def read(document: json_text.Document, context: ReadContext) -> list[Incoming]:
    document.require_version(1, archive.VERSION)
    if isinstance(listed := document.value.get("sessions"), list):
        building.check_session_count(len(listed))
    sessions = document.validated(_Archive).sessions
    return [
        _incoming(session, written["steps"], context)
        for session, written in zip(sessions, document.value["sessions"], strict=True)
    ]


def _incoming(given: _Session, written_steps: list[Any], context: ReadContext) -> Incoming:
    builder = SessionBuilder(context, given.id, given.title, given.created_at)
    builder.session.author = given.author or context.author
    builder.session.project = projects.label(given.project)
    builder.session.private_to = builder.session.author if given.private else None
    builder.session.mark = Mark(**dict(given.mark)) if given.mark else None
    builder.session.source = given.source.stored() if given.source else None
    _add_branches(builder, given)
    for step, written in zip(given.steps, written_steps, strict=True):
        _add_step(builder, step, written.get("details") or {})
    for branch in builder.session.side_branches:
        branch.origin_id = builder.link(branch.origin_id, branch.name)
    builder.session.version = max(builder.session.version, given.version)
    handoffs = [_handoff(builder, handoff) for handoff in given.handoffs]
    return Incoming(builder.log.transcript(), handoffs, named=True, former_ids=given.former_ids)


def _add_branches(builder: SessionBuilder, given: _Session) -> None:
    """All at the start: the steps carry their own versions, which leave room for these."""
    known = builder.session.branches
    unlisted = (_Branch(name=name) for name in dict.fromkeys(s.branch for s in given.steps))
    for branch in [*given.branches, *unlisted]:
        if branch.name not in known:
            branch.parent = branch.parent if branch.parent in known else MAIN
            builder.log.fork(Branch(**branch.model_dump()))


def _add_step(builder: SessionBuilder, step: _Step, written_details: JsonObject) -> None:
    checked = step.details.model_dump()
    required = {"completion"} if step.kind == Kind.OUTCOME else set()
    if step.kind.is_marker:
        required = {"branch", "steps"}
        if step.details.branch == MAIN or step.details.branch not in builder.session.branches:
            raise InvalidInput(
                f"step {text.quoted(step.id)} closes a branch that its session does not have. "
                "Nothing was imported."
            )
    elif step.kind == Kind.FINDING:
        required = {"problem"}
    elif step.details.stage:
        required |= {"total", "next"}
    written = {key: value for key, value in written_details.items() if value is not None}
    details = {key: checked.get(key, value) for key, value in written.items()}
    builder.add(
        step.id,
        step.kind,
        step.content,
        step.created_at,
        author=step.author or builder.context.author,
        version=step.version,
        branch=step.branch,
        number=step.number,
        parent_id=builder.link(step.parent_id, step.id),
        supersedes_id=None
        if step.kind is Kind.REOPEN
        else builder.link(step.supersedes_id, step.id),
        resolves_id=builder.link(step.resolves_id, step.id),
        is_rebellion=step.is_rebellion,
        challenges_assumption=step.challenges_assumption,
        sources=[source.stored() for source in step.sources],
        details=details | {key: checked[key] for key in sorted(required)},
    )


def _handoff(builder: SessionBuilder, given: _Handoff) -> Handoff:
    known = builder.session.branches
    return Handoff(
        name=given.name,
        session_id=builder.session.id,
        version=min(given.version, builder.session.version),
        position=Position(given.branch if given.branch in known else MAIN, given.number),
        note=given.note,
        author=given.author or builder.context.author,
        created_at=given.created_at,
        branches={name: known[name] for name in (MAIN, *given.branches) if name in known},
        knowledge=given.knowledge,
    )
