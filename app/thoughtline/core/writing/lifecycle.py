"""Creating, finalizing, reopening and deleting sessions. A retry gets the same receipt."""

import contextlib
from typing import NotRequired, TypedDict

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.log import actions, chains, labels, private_work, retries, sessions
from thoughtline.core.log.outcomes import Completion
from thoughtline.core.retrieval import subject_changes
from thoughtline.core.writing import erasure
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Database, Tx, appends, writes
from thoughtline.errors import Forbidden, InvalidInput, StorageError
from thoughtline.models import Caller, Kind, Role, Session

REASON_NOT_STORED = "The reason was not stored. To keep it, call add_step."

_CREATION = "create"


class Receipt(TypedDict):
    session_id: str
    status: str
    version: int
    author: NotRequired[str]
    private: NotRequired[bool]
    warnings: NotRequired[list[str]]


class Deletion(TypedDict):
    session_id: str
    deleted_steps: int


@appends
def create(
    tx: Tx,
    caller: Caller,
    title: str,
    *,
    project: str | None = None,
    private: bool | None = None,
    request_id: str | None = None,
) -> tuple[Receipt, subject_changes.RecallRequest | None]:
    if not title.strip():
        raise InvalidInput("title is blank. Say what the session is about.", fields="title")
    given = title, project, bool(private or caller.private)
    key = retries.Key[Receipt](caller, "create", caller.member, request_id, *given)
    if earlier := key.replay(tx):
        made = sessions.find(tx, caller, earlier["session_id"])
        return earlier, subject_changes.of_retry(made, _CREATION) if made else None
    inherits = private is None and private_work.is_known(tx, caller)
    session = sessions.new(caller, title, project=project, private=private or inherits)
    receipt = _receipt(session) | {"author": session.author}
    chain = chains.Chain(fresh=True, has_started=True)
    if session.private_to:
        receipt["private"] = True
    if inherits:
        receipt["warnings"] = [private_work.INHERITED]
    to_recall = subject_changes.notice(session, chain, title, _CREATION)
    saved = chains.save(caller, session, chain)
    LogWriter(tx, caller, session, is_new=True).commit(saved, *key.keep(receipt))
    return receipt, to_recall


@writes
def finalize(
    tx: Tx,
    caller: Caller,
    session_id: str,
    completion: Completion,
    *,
    expected_version: int | None,
    request_id: str | None = None,
) -> Receipt:
    session = sessions.locked(tx, caller, session_id)
    key = retries.Key[Receipt](
        caller, "finalize", session.id, request_id, completion, expected_version
    )
    if earlier := key.replay(tx):
        return earlier
    sessions.require_active(session)
    sessions.require_version(session, expected_version)
    writer = LogWriter(tx, caller, session)
    cited = [
        labels.resolve(tx, caller, session, reference, "evidence_step_ids", writer.warnings).id
        for reference in completion.evidence_step_ids
    ]
    stored = completion.citing(cited).model_dump()
    outcome = writer.append(Kind.OUTCOME, completion.outcome, details={"completion": stored})
    if completion.next_actions:
        notes = actions.notes_of(tx, caller, [session.id])
        actions.follow_notes(session, outcome, notes[session.id])
    receipt = _receipt(session)
    if writer.warnings:
        receipt["warnings"] = writer.warnings
    writer.commit(*key.keep(receipt))
    return receipt


@writes
def reopen(
    tx: Tx,
    caller: Caller,
    session_id: str,
    *,
    reason: str = "",
    expected_version: int | None = None,
    request_id: str | None = None,
) -> Receipt:
    """The outcome stays in the log, superseded. An active session is left as it is."""
    session = sessions.locked(tx, caller, session_id)
    writer = LogWriter(tx, caller, session)
    key = retries.Key[Receipt](caller, "reopen", session.id, request_id, reason, expected_version)
    if earlier := key.replay(tx):
        return earlier
    sessions.require_version(session, expected_version)
    if session.status == "active":
        unsaved = [REASON_NOT_STORED] if reason.strip() else []
        return _receipt(session) | {"warnings": ["The session was already active.", *unsaved]}
    writer.append(Kind.REOPEN, reason)
    receipt = _receipt(session)
    writer.commit(*key.keep(receipt))
    return receipt


def _receipt(session: Session) -> Receipt:
    return {"session_id": session.id, "status": session.status, "version": session.version}


async def delete(
    db: Database,
    caller: Caller,
    session_id: str,
    *,
    expected_version: int,
    request_id: str | None = None,
) -> Deletion:
    receipt = await _begin_deleting(db, caller, session_id, expected_version, request_id)
    # The session is gone for callers by now. Housekeeping clears away what a failure leaves.
    with contextlib.suppress(StorageError):
        await erasure.finish(db, caller.workspace_id, [session_id])
    return receipt


@writes
def _begin_deleting(
    tx: Tx, caller: Caller, session_id: str, expected_version: int, request_id: str | None
) -> Deletion:
    caller.require(Role.WRITER)
    # Locked before the key is read, so that a simultaneous retry waits and then finds it.
    tx.rows(*sessions.lock(caller, session_id))
    # A key outlives its session, so that of a private one is kept where only its owner looks.
    shared_key, own_key = (
        retries.Key[Deletion](caller, "delete", subject, request_id, expected_version)
        for subject in (session_id, f"{session_id} {caller.member}")
    )
    if earlier := own_key.replay(tx) or shared_key.replay(tx):
        return earlier
    session = sessions.resolve(tx, caller, session_id)
    if caller.member != session.owner and caller.role is not Role.ADMIN:
        raise Forbidden(
            f"only its creator, {text.quoted(session.owner)}, or an admin can delete this session."
        )
    sessions.require_version(session, expected_version)
    erasure.begin(tx, caller.workspace_id, [session])
    audit.record_on(tx, caller, "session.delete", session)
    receipt = Deletion(session_id=session_id, deleted_steps=session.step_count)
    for write in (own_key if session.private_to else shared_key).keep(receipt):
        tx.run(*write)
    return receipt
