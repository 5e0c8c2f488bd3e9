"""Edits: revisions that keep all that their author did not change.

A note that supersedes a step says everything anew. An edit takes the step's place instead: it stays
resolved, keeps its links and details, and leaves a closed branch closed.
"""

from dataclasses import dataclass
from typing import TypedDict

from thoughtline.core import text
from thoughtline.core.recording import notes
from thoughtline.core.sessions import branches, sessions, steps, word_samples
from thoughtline.core.sessions.log import LogWriter
from thoughtline.db import Tx, writes
from thoughtline.errors import InvalidInput
from thoughtline.models import NOTE_KINDS, Caller, Details, Kind, Session, Source, Step


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """A field that is None stays as it was. An empty summary or assignee removes it."""

    content: str
    kind: Kind | None = None
    branch: str | None = None
    sources: list[Source] | None = None
    summary: str | None = None
    assignee: str | None = None
    drops_basis: bool = False
    drops_resolution: bool = False
    """What the step resolved is open again."""


class Receipt(TypedDict):
    step_id: str
    warnings: list[str]


def kinds_for(step: Step) -> list[Kind]:
    """A thought may become a note, but a note has no place in a chain of thoughts."""
    return list(dict.fromkeys([step.kind, *NOTE_KINDS]))


@writes
def apply(tx: Tx, caller: Caller, session_id: str, step_id: str, edit: Edit) -> Receipt:
    session = sessions.locked(tx, caller, session_id)
    sessions.require_active(session)
    old = steps.resolve(tx, caller, session, step_id, "the step")
    _check(session, old, edit)

    def kept(linked_id: str | None, is_dropped: bool) -> Step | None:
        return steps.by_id(tx, caller, linked_id) if linked_id and not is_dropped else None

    writer = LogWriter(tx, caller, session)
    kind, branch = edit.kind or old.kind, edit.branch or old.branch
    # A thought keeps its number, because the next one belongs to the assistant that is thinking.
    keeps_number = kind is Kind.THOUGHT and branch == old.branch
    step = writer.append(
        kind,
        edit.content,
        branch=branch,
        number=old.number if keeps_number else None,
        parent=kept(old.basis_id, edit.drops_basis),
        supersedes=old,
        resolves=kept(old.resolves_id, edit.drops_resolution),
        is_rebellion=old.is_rebellion,
        challenges_assumption=old.challenges_assumption,
        sources=old.sources if edit.sources is None else edit.sources,
        details=_details(old, edit),
    )
    if edit.assignee and edit.assignee != old.assignee:
        notes.assign(writer, step, edit.assignee)
    if kind is Kind.THOUGHT:
        word_samples.remember(session, step, word_samples.words(step.content))
    warnings = writer.warnings + notes.dead_end_warnings(session, old, step)
    writer.commit()
    return Receipt(step_id=step.id, warnings=warnings)


def _check(session: Session, old: Step, edit: Edit) -> None:
    notes.check_content(edit.content)
    notes.supersedable(old)
    if edit.kind and edit.kind not in kinds_for(old):
        raise InvalidInput(f"the kind is one of {', '.join(kinds_for(old))}.")
    if edit.branch and edit.branch != old.branch:
        status = branches.require(session, edit.branch).status
        if status != "open":
            raise InvalidInput(f"branch {text.quoted(edit.branch)} is {status}. Choose another.")


def _details(old: Step, edit: Edit) -> Details:
    details = old.details.copy() if edit.kind in (None, old.kind) else Details()
    if edit.summary is not None:
        details.pop("summary", None)
    if edit.summary:
        details["summary"] = edit.summary
    if edit.assignee == "":
        details.pop("assignee", None)
    return details | Details(is_edit=True)
