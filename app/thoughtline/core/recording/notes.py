"""Records a typed note. A note without links costs one read and one write."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NotRequired, TypedDict

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.knowledge import knowledge, triggers
from thoughtline.core.recording import assignment
from thoughtline.core.sessions import (
    actions,
    chains,
    labels,
    retries,
    sessions,
    steps,
    subject_changes,
)
from thoughtline.core.sessions.log import LogWriter
from thoughtline.db import Tx, appends, tables
from thoughtline.errors import Conflict, InvalidInput, InvalidReference, LimitExceeded
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import (
    MAIN,
    RESOLVABLE,
    Caller,
    JsonObject,
    Kind,
    Knowledge,
    Session,
    Source,
    Step,
    iso,
)

_SESSION_AND_RETRY_KEY = chains.IN_SESSION.outerjoin(tables.retry_keys, retries.BY_KEY).add_columns(
    *retries.COLUMNS
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    """Each link is a step's id, or a label such as `main:5`."""

    content: str
    kind: Kind = Kind.NOTE
    branch: str = MAIN
    parent: str | None = None
    supersedes: str | None = None
    resolves: str | None = None
    branch_from: str | None = None
    sources: list[Source] = field(default_factory=list)


class Receipt(TypedDict):
    step_id: str
    session_id: str
    branch_id: str
    position: int
    version: int
    created_at: str
    author: NotRequired[str]
    assignee: NotRequired[str]
    knowledge: NotRequired[list[JsonObject]]
    warnings: NotRequired[list[str]]


@appends
def add(
    tx: Tx,
    caller: Caller,
    session_id: str,
    note: Note,
    request_id: str | None = None,
    *,
    assignee: str | None = None,
) -> tuple[Receipt, subject_changes.Cue]:
    check_content(note.content)
    # The assignee is no field of `Note`, because stored retry keys hold digests of its fields.
    given = (note, assignee) if assignee else (note,)
    key = retries.Key[Receipt](caller, "add", session_id, request_id, *given)
    rows = tx.compiled_rows(_SESSION_AND_RETRY_KEY, chains.params(caller, session_id) | key.params)
    if not rows:
        raise sessions.unknown(session_id)
    digest, earlier, refs = rows[0][chains.WIDTH :]
    target = chains.from_row(rows[0])
    if digest is not None:
        first = _with_knowledge(key.check(digest, earlier), knowledge.by_refs(tx, caller, refs))
        return first, subject_changes.of_retry(target.session, first["step_id"])

    writer = LogWriter(tx, caller, target.session)
    step = _append(writer, note, assignee)
    receipt: Receipt = {
        "step_id": step.id,
        "session_id": session_id,
        "branch_id": step.branch,
        "position": step.position,
        "version": step.version,
        "created_at": iso(step.created_at),
        "author": step.author,
    }
    if step.assignee:
        receipt["assignee"] = step.assignee
    entries, shown = triggers.newly_triggered(tx, caller, target, note.content, step.id)
    if writer.warnings:
        receipt["warnings"] = writer.warnings
    cue = subject_changes.notice(target.session, target.chain, note.content, step.id, note.branch)
    target.chain.wrote_note()
    retry_key = key.keep(receipt, knowledge.refs(entries))
    writer.commit(chains.save(caller, target.session, target.chain), *shown, *retry_key)
    return _with_knowledge(receipt, entries), cue


def _with_knowledge(receipt: Receipt, entries: list[Knowledge]) -> Receipt:
    return receipt | {"knowledge": triggers.shown(entries)} if entries else receipt


def check_content(content: str) -> None:
    if not content.strip():
        raise InvalidInput("content is blank. Write what the step records.", fields="content")
    if len(content) > MAX_STEP_CHARS:
        raise LimitExceeded(
            f"a step has at most {MAX_STEP_CHARS:,} characters. Split it.", fields="content"
        )


def _append(writer: LogWriter, note: Note, assignee: str | None) -> Step:
    tx, caller, session = writer.tx, writer.caller, writer.session
    if assignee or note.resolves:
        tx.require_lock(sessions.lock(caller, session.id))
    action = _next_action(writer, note.resolves) if note.resolves else None
    if action is None:
        sessions.require_active(session)

    def linked(reference: str | None, argument: str) -> Step | None:
        if reference is None:
            return None
        return labels.resolve(tx, caller, session, reference, argument, writer.warnings)

    _ensure_branch(writer, note.branch, linked(note.branch_from, "branch_from_step_id"))
    parent = linked(note.parent, "parent_step_id")
    supersedes = supersedable(linked(note.supersedes, "supersedes_step_id"))
    is_by_label = steps.LABEL.fullmatch(note.resolves or "")
    target = action if action and not is_by_label else linked(note.resolves, "resolves_step_id")
    resolves = _resolvable(target, supersedes)
    step = writer.append(
        note.kind,
        note.content,
        branch=note.branch,
        parent=parent,
        supersedes=supersedes,
        resolves=resolves,
        sources=note.sources,
    )
    if assignee:
        assign(writer, step, assignee)
    elif supersedes and supersedes.assignee and step.kind is Kind.NEXT_ACTION:
        step.details["assignee"] = supersedes.assignee
    if action:
        _record_resolution(writer, action, step)
    if supersedes:
        writer.warnings += _losses(supersedes, step, resolves)
        writer.warnings += dead_end_warnings(session, supersedes, step)
    return step


def _losses(old: Step, new: Step, resolved: Step | None) -> Iterator[str]:
    """Warns of what a superseded step had, and the note that replaces it has not."""
    if old.resolves_id and not (resolved and resolved.resolved_by == old.id):
        yield f"The superseded step resolved {old.resolves_id}, and this one does not."
    if old.resolved_by and new.kind in RESOLVABLE:
        yield f"The superseded step was resolved by {old.resolved_by}, and this one is open."
    if old.sources and not new.sources:
        yield "The superseded step had sources, and this one has none."


def dead_end_warnings(session: Session, old: Step, new: Step) -> list[str]:
    dead_ends = session.dead_ends()
    if old.branch not in dead_ends or new.branch in dead_ends:
        return []
    return [
        f"The earlier step was on the dead end {text.quoted(old.branch)}. "
        f"This one is on {text.quoted(new.branch)}, so it stands."
    ]


def _next_action(writer: LogWriter, reference: str) -> Step | None:
    tx, caller, session = writer.tx, writer.caller, writer.session
    found = steps.find(tx, caller, session, reference) or actions.in_outcome(tx, caller, reference)
    if found and found.kind is Kind.NEXT_ACTION and found.session_id == session.id:
        return actions.standing_for(tx, caller, session, found)
    return None


def assign(writer: LogWriter, step: Step, name: str) -> None:
    if step.kind is not Kind.NEXT_ACTION:
        raise InvalidInput(
            f"only a next action has an assignee, and this step's kind is {step.kind}. "
            "Set kind to next_action, or name no assignee.",
            fields="assignee, kind",
        )
    step.details["assignee"] = assignment.member(writer.tx, writer.caller, name)
    if writer.session.private_to not in (None, step.assignee):
        writer.warnings.append("The assignee will not see it until you share this session.")
    detail = f"{step.id} to {step.assignee}"
    audit.record_on(writer.tx, writer.caller, "step.assign", writer.session, detail)


def _record_resolution(writer: LogWriter, action: Step, step: Step) -> None:
    tx, caller = writer.tx, writer.caller
    assignment.update_outcome(tx, caller, writer.session, replace(action, resolved_by=step.id))
    audit.record_on(tx, caller, "step.resolve", writer.session, action.id)


def _ensure_branch(writer: LogWriter, name: str, origin: Step | None) -> None:
    branch = writer.session.branches.get(name)
    if branch is None and origin is None:
        near = text.nearest(name, writer.session.branches)
        raise InvalidReference(
            f"there is no branch {text.quoted(name)}. "
            + (f"Did you mean {text.listed(near)}? " if near else "")
            + "To start it, send branch_from_step_id."
        )
    if origin and branch is None:
        writer.open_branch(name, origin.branch, origin)
    elif origin and branch and origin.id != branch.origin_id:
        raise InvalidReference(
            f"branch {text.quoted(name)} exists and does not start at that step. "
            "Leave out branch_from_step_id, or give a new branch_id."
        )


def supersedable(target: Step | None) -> Step | None:
    if target and target.kind.is_marker:
        raise InvalidReference(
            "a branch's closing marker cannot be superseded. Write to the branch to reopen it."
        )
    if target and target.superseded_by:
        raise Conflict(
            f"step {target.id} is already superseded by {target.superseded_by}. "
            "Supersede that one instead."
        )
    return target


def _resolvable(target: Step | None, superseded: Step | None) -> Step | None:
    if target and target.kind not in RESOLVABLE:
        raise InvalidReference(
            f"step {target.id} is of kind {target.kind}, and resolves_step_id takes only "
            f"{', '.join(RESOLVABLE)}. To correct it, use supersedes_step_id."
        )
    if target and target.resolved_by not in (None, superseded and superseded.id):
        raise Conflict(f"step {target.id} is already resolved by {target.resolved_by}.")
    if target and target.superseded_by:
        raise Conflict(
            f"step {target.id} is superseded by {target.superseded_by}. Resolve that one instead."
        )
    return target
