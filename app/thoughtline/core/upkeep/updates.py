"""Changes what is said about a session: its title, project, privacy and mark. Its log stays."""

from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import projects, text
from thoughtline.core.accounts import audit
from thoughtline.core.derived import reset
from thoughtline.core.log import marks, reading, sessions, steps
from thoughtline.core.upkeep import traces
from thoughtline.core.writing import titles
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Tx, tables, writes
from thoughtline.errors import Forbidden, InvalidInput
from thoughtline.models import Caller, Mark, MarkChoice, Role, Session, now


@dataclass(frozen=True, slots=True, kw_only=True)
class Update:
    """None leaves a field as it is."""

    title: str | None = None
    project: str | None = None
    """`projects.EVERY_PROJECT` takes the session out of its project."""
    private: bool | None = None
    mark: MarkChoice | None = None
    reason: str = ""
    duplicate_of: str | None = None
    replaced_by: str | None = None
    """With the mark `outdated`, the session that corrects it."""


class Updated(NamedTuple):
    session: Session
    changed: bool
    warnings: list[str]


@writes
def apply(tx: Tx, caller: Caller, session_id: str, update: Update) -> Updated:
    """All or nothing. It takes a finalized session too, and repeating it changes nothing."""
    caller.require(Role.WRITER)
    if update.private is not None or update.duplicate_of or update.replaced_by:
        traces.lock(tx, caller.workspace_id)
    session = sessions.locked(tx, caller, session_id)
    before, was_private = _said_of(session), bool(session.private_to)
    warnings = []
    # Hiding comes first and sharing last, so that nothing in between is announced to teammates.
    if update.private and not was_private:
        warnings += _change_privacy(tx, caller, session, private=True)
    if update.title is not None:
        _retitle(tx, caller, session, update.title.strip())
    if update.project is not None:
        _set_project(tx, caller, session, projects.scope(update.project))
    if update.mark or update.duplicate_of or update.reason:
        warnings += _set_mark(tx, caller, session, _new_mark(tx, caller, session, update))
    if update.private is False and was_private:
        warnings += _change_privacy(tx, caller, session, private=False)
    if update.duplicate_of or (was_private and not session.private_to):
        _check_original_is_shared(tx, caller, session)

    after = _said_of(session)
    if after[:2] != before[:2]:
        # A new version has the vector made again, and restarts a write that read the old privacy.
        LogWriter(tx, caller, session).commit()
    if after != before:
        sessions.announce(tx, caller.workspace_id, session, relisted=after[:2] != before[:2])
    return Updated(session, after != before, warnings)


def _said_of(session: Session) -> tuple[str, str | None, str | None, Mark | None]:
    return session.title, session.private_to, session.project, session.mark


def _retitle(tx: Tx, caller: Caller, session: Session, title: str) -> None:
    if not title:
        raise InvalidInput("title is blank. Say what the session is about.", fields="title")
    if title != session.title:
        titles.change(tx, caller, session, title)
        # Neither title is recorded, because a session may be renamed to be rid of a secret.
        audit.record_on(tx, caller, "session.rename", session)


def _set_project(tx: Tx, caller: Caller, session: Session, project: str | None) -> None:
    if project != session.project:
        session.project = project
        sessions.update(tx, caller, session, "project")
        audit.record_on(tx, caller, "session.project", session, project or "none")


def _new_mark(tx: Tx, caller: Caller, session: Session, update: Update) -> Mark | None:
    kind = update.mark or ("duplicate" if update.duplicate_of else None)
    if kind is None:
        raise InvalidInput("a reason goes with a mark. Send mark too.", fields="mark")
    if (kind == "duplicate") != bool(update.duplicate_of):
        raise InvalidInput(
            "the mark duplicate, and no other, takes the original's id as duplicate_of.",
            fields="mark, duplicate_of",
        )
    if kind == "none":
        return None
    if update.duplicate_of:
        original = sessions.resolve(tx, caller, update.duplicate_of)
        if session.id in (each.id for each in (original, *marks.originals(tx, caller, original))):
            raise InvalidInput(
                "that would make this session a duplicate of itself. Name another "
                "original, or take that one's mark away first.",
                fields="duplicate_of",
            )
    successor = sessions.resolve(tx, caller, update.replaced_by) if update.replaced_by else None
    # A replacement does not say what was amiss, so an earlier warning's reason stays.
    kept = session.mark.reason if successor and session.mark and session.mark.is_warning else ""
    # A link would tell everyone that a private session exists.
    if successor and successor.private_to not in (None, session.private_to):
        successor = None
    return Mark(
        kind=kind,
        reason=update.reason.strip() or kept,
        duplicate_of=update.duplicate_of,
        replaced_by=successor.id if successor else None,
        author=caller.member,
        created_at=now(),
    )


def _set_mark(tx: Tx, caller: Caller, session: Session, mark: Mark | None) -> list[str]:
    """Returns warnings."""
    old = session.mark
    if _without_time(mark) == _without_time(old):
        return []
    session.mark = mark
    sessions.update(tx, caller, session, "mark")
    audit.record_on(tx, caller, "session.mark", session, mark.kind if mark else "none")
    warnings = []
    if old and old.author != caller.member and not (mark and mark.kind == old.kind):
        warnings.append(f"This replaced the mark {text.line(str(old), 300)}")
    if mark and mark.is_warning and not (mark.reason or mark.replaced_by):
        warnings.append("Give a reason too, so that teammates are told what did not hold.")
    return warnings


def _without_time(mark: Mark | None) -> object:
    return mark and (mark.kind, mark.reason, mark.duplicate_of, mark.replaced_by, mark.author)


def _check_original_is_shared(tx: Tx, caller: Caller, session: Session) -> None:
    """A shared session's mark would tell everyone that its private original exists."""
    original = next(marks.originals(tx, caller, session), None)
    if original and original.private_to and not session.private_to:
        raise InvalidInput(
            "a shared session cannot be a duplicate of the private session "
            f"{text.quoted(original.title)} ({original.id}). "
            "Share that one first, or take the mark away.",
            fields="duplicate_of",
        )


def _change_privacy(tx: Tx, caller: Caller, session: Session, *, private: bool) -> list[str]:
    """Returns warnings. The session is locked, and its version must rise in this transaction."""
    if caller.member != session.owner:
        raise Forbidden(
            f"only its creator, {text.quoted(session.owner)}, can make this session private."
        )
    workspace_id = caller.workspace_id
    # Teammates hear of a session that is being hidden exactly as they would of its deletion.
    sessions.announce(tx, workspace_id, session, relisted=True)
    session.private_to = session.owner if private else None
    sessions.update(tx, caller, session, "private_to")

    reset.reset(tx, workspace_id, [session], list(reading.in_batches(tx, caller, session)))

    audit.follow_privacy(tx, caller, session)
    audit.record_on(tx, caller, "session.private" if private else "session.share", session)
    if not private:
        return ["Everyone in the workspace can now read this session.", *traces.remove(tx, caller)]
    query = sa.select(tables.steps.c.author).distinct().where(steps.OF_SESSION)
    others = sorted(set(tx.values(query, sessions.key(caller, session.id))) - {session.owner})
    shut_out = f"It has steps by {text.listed(others)}, who can no longer see it."
    return ([shut_out] if others else []) + traces.remove(tx, caller)
