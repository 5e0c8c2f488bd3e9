"""Records a typed note. A note without links costs one read and one write."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.findings import repetition
from thoughtline.core.knowledge import knowledge, triggers
from thoughtline.core.log import actions, chains, labels, retries, sessions, sketches, steps
from thoughtline.core.retrieval import subject_changes
from thoughtline.core.writing import assignment
from thoughtline.core.writing.writer import LogWriter, StepFields
from thoughtline.db import Tx, appends, tables
from thoughtline.errors import Conflict, InvalidInput, InvalidReference, LimitExceeded
from thoughtline.limits import MAX_STEP_CHARS
from thoughtline.models import (
    MAIN,
    NOTE_KINDS,
    RESOLVABLE,
    Caller,
    Details,
    JsonObject,
    Kind,
    Knowledge,
    Session,
    Source,
    Step,
    iso,
    without_empty,
)

_SESSION_AND_RETRY_KEY = chains.IN_SESSION.outerjoin(tables.retry_keys, retries.BY_KEY).add_columns(
    *retries.COLUMNS
)


NONE = "none"
"""As a link of a note that supersedes a step: the step's own link is not kept."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    """Each link is a step's id, or a label such as `main:5`.

    A note that supersedes a step takes its place, and keeps whatever it leaves as None.
    """

    content: str
    kind: Kind | None = None
    branch: str | None = None
    parent: str | None = None
    supersedes: str | None = None
    resolves: str | None = None
    branch_from: str | None = None
    sources: list[Source] | None = None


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
    summary: str | None = None,
) -> tuple[Receipt, subject_changes.RecallRequest]:
    """An empty `assignee` or `summary` removes that of the step which is superseded."""
    _check_content(note.content)
    # Stored retry keys hold digests of this form.
    filled = replace(note, kind=note.kind or Kind.NOTE, branch=note.branch or MAIN)
    given = replace(filled, sources=note.sources or []), *filter(None, [assignee])
    key = retries.Key[Receipt](caller, "add", session_id, request_id, *given)
    params = chains.params(caller, session_id) | key.params
    target, (digest, earlier, refs) = chains.read(tx, _SESSION_AND_RETRY_KEY, params)
    session, chain, _ = target
    if digest is not None:
        entries = knowledge.with_marks(tx, caller, knowledge.by_refs(tx, caller, refs))
        first = _with_knowledge(key.check(digest, earlier), entries)
        return first, subject_changes.of_retry(session, first["step_id"])

    writer = LogWriter(tx, caller, session)
    step = _append(writer, note, assignee, summary)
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
    to_recall = subject_changes.notice(session, chain, note.content, step.id, step.branch)
    chain.wrote_note()
    retry_key = key.keep(receipt, knowledge.refs(entries))
    writer.commit(chains.save(caller, session, chain), *shown, *retry_key)
    return _with_knowledge(receipt, entries), to_recall


def _with_knowledge(receipt: Receipt, entries: list[Knowledge]) -> Receipt:
    return receipt | {"knowledge": triggers.shown(entries)} if entries else receipt


def _check_content(content: str) -> None:
    if not content.strip():
        raise InvalidInput("content is blank. Write what the step records.", fields="content")
    if len(content) > MAX_STEP_CHARS:
        raise LimitExceeded(
            f"a step has at most {MAX_STEP_CHARS:,} characters. Split it.", fields="content"
        )


def _append(writer: LogWriter, note: Note, assignee: str | None, summary: str | None) -> Step:
    tx, caller, session = writer.tx, writer.caller, writer.session
    if assignee or note.resolves or note.supersedes:
        tx.require_lock(sessions.lock(caller, session.id))
    action = _next_action(writer, note.resolves) if note.resolves else None
    if action is None:
        sessions.require_active(session)

    def linked(reference: str | None, argument: str, kept_id: str | None = None) -> Step | None:
        if reference is None:
            return steps.by_id(tx, caller, kept_id) if kept_id else None
        if reference == NONE and note.supersedes:
            return None
        return labels.resolve(tx, caller, session, reference, argument, writer.warnings)

    old = _supersedable(linked(note.supersedes, "supersedes_step_id"))
    kind = note.kind or (old.kind if old else Kind.NOTE)
    branch = note.branch or (old.branch if old else MAIN)
    _ensure_branch(writer, branch, linked(note.branch_from, "branch_from_step_id"))
    is_by_label = steps.LABEL.fullmatch(note.resolves or "")
    if action and not is_by_label:
        resolves: Step | None = action
    else:
        resolves = linked(note.resolves, "resolves_step_id", old.resolves_id if old else None)
    is_kept = old and resolves and resolves.id == old.resolves_id
    step = writer.append(
        kind,
        note.content,
        branch=branch,
        parent=linked(note.parent, "parent_step_id", old.basis_id if old else None),
        supersedes=old,
        resolves=resolves if is_kept else _resolvable(resolves, old),
        sources=old.sources if old and note.sources is None else note.sources or [],
        **(_kept(session, old, kind, branch) if old else {}),
    )
    if old and old.kind is Kind.FINDING and not repetition.is_same(step.content, old.content):
        step.details.pop("checked", None)
    step.details.pop("is_correction", None)
    if summary is not None:
        step.details.pop("summary", None)
        step.details.update(without_empty(Details(summary=summary)))
    if assignee == "":
        step.details.pop("assignee", None)
    elif assignee and assignee != step.assignee:
        _assign(writer, step, assignee)
    if kind is Kind.THOUGHT:
        sketches.remember(session, step, sketches.words(step.content))
    if action and not is_kept:
        _record_resolution(writer, action, step)
    if old:
        writer.warnings += _surprises(session, old, step, note)
    return step


def kinds_for(step: Step) -> list[Kind]:
    """A thought may become a note, but a note has no place in a chain of thoughts."""
    return list(dict.fromkeys([step.kind, *NOTE_KINDS]))


def _kept(session: Session, old: Step, kind: Kind, branch: str) -> StepFields:
    """The rest of what a step keeps of the one whose place it takes."""
    if branch != old.branch and (status := session.branches[branch].status) != "open":
        raise InvalidInput(f"branch {text.quoted(branch)} is {status}. Choose another.")
    return {
        # The next number belongs to the assistant that is thinking.
        "number": old.number if kind is Kind.THOUGHT and branch == old.branch else None,
        "is_rebellion": old.is_rebellion,
        "challenges_assumption": old.challenges_assumption,
        "details": (old.details if kind is old.kind else Details()) | Details(is_edit=True),
    }


def _surprises(session: Session, old: Step, new: Step, note: Note) -> Iterator[str]:
    """What a correction may have been meant to change, and the reverse."""
    if "checked" in old.details and "checked" not in new.details:
        yield "The check was of the earlier answer. To give one for this, call record_finding."
    if new.resolves_id and note.resolves is None:
        yield f'It still resolves {new.resolves_id}. To undo that, send resolves_step_id "none".'
    if new.outdated_by and note.parent is None:
        yield 'It still rests on a superseded step. To end that, send parent_step_id "none".'
    if old.branch in session.dead_ends() and new.branch not in session.dead_ends():
        yield (
            f"The earlier step was on the dead end {text.quoted(old.branch)}. "
            f"This one is on {text.quoted(new.branch)}, so it stands."
        )


def _next_action(writer: LogWriter, reference: str) -> Step | None:
    tx, caller, session = writer.tx, writer.caller, writer.session
    found = steps.find(tx, caller, session, reference) or actions.in_outcome(tx, caller, reference)
    if found and found.kind is Kind.NEXT_ACTION and found.session_id == session.id:
        return actions.standing_for(tx, caller, session, found)
    return None


def _assign(writer: LogWriter, step: Step, name: str) -> None:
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


def _supersedable(target: Step | None) -> Step | None:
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
