"""Keeps an automatic title on a session's first statement. A title that a caller set stays."""

import copy
from collections.abc import Iterable

from thoughtline.core import findings, subjects, text
from thoughtline.core.derived import reset
from thoughtline.core.log import sessions, steps
from thoughtline.db import Tx, tables
from thoughtline.models import Caller, Kind, Session, Step

_TITLING = (Kind.THOUGHT, Kind.FINDING)
_FIRST_STEP = steps.IN_SESSION.order_by(tables.steps.c.version).limit(1)


def follow(tx: Tx, caller: Caller, session: Session, step: Step, revised: Step | None) -> None:
    """Lets `step`, which is about to be stored, replace an automatic title.

    It does if it is a finding, if the title has no subject, or if it came from the `revised` step.
    """
    if step.kind is Kind.FINDING:
        title = subjects.title(findings.problem_in(step))
        if title != session.title and _is_automatic(tx, caller, session):
            change(tx, caller, session, title)
        return
    is_untitled = session.title == subjects.UNTITLED
    is_revised = revised and _came_from(session.title, revised.content, "")
    if subjects.statement(session.title) and not (is_untitled or is_revised):
        return
    can_title = step.kind.has_number and not (step.is_provocation or findings.is_resolution(step))
    if not (can_title and subjects.statement(step.content)):
        return
    if is_untitled or is_revised or session.title == _first_title(tx, caller, session):
        change(tx, caller, session, subjects.title(step.content))


def _is_automatic(tx: Tx, caller: Caller, session: Session) -> bool:
    log = findings.logs(tx, caller, [session])[session.id]
    texts = (said for step in log if step.kind in _TITLING for said in _titling(step))
    is_from_a_step = any(_came_from(session.title, said, "") for said in texts)
    return is_from_a_step or session.title == subjects.UNTITLED


def revert(tx: Tx, caller: Caller, session: Session, removed: Step) -> None:
    """Takes back the title that a withdrawn step gave its session."""
    if session.title == subjects.title(findings.problem_in(removed)):
        change(tx, caller, session, _first_title(tx, caller, session) or subjects.UNTITLED)


def after_edits(title: str, edits: Iterable[tuple[Step, Step]]) -> str | None:
    """The new automatic title, if `title` came from a step whose text has been changed."""
    changed = ((old, new) for old, new in edits if old != new)
    texts = (
        pair for old, new in changed for pair in zip(_titling(old), _titling(new), strict=True)
    )
    return next((subjects.title(new) for old, new in texts if _came_from(title, old, new)), None)


def _came_from(title: str, old: str, new: str) -> bool:
    """Earlier releases chose their titles by other rules, but theirs are excerpts too."""
    if subjects.title(old) == title:
        return True
    excerpt = title.removesuffix(text.ELLIPSIS)
    was, now = (" ".join(said.split()) for said in (old, new))
    is_excerpt = excerpt != title or title in (was, *text.sentences(was))
    return is_excerpt and excerpt in was and excerpt not in now


def _titling(step: Step) -> tuple[str, ...]:
    """The texts of a step that may have given a title, here or in an imported file."""
    content = step.content
    return content, content.removeprefix("Building on: "), step.details.get("problem", content)


def _first_title(tx: Tx, caller: Caller, session: Session) -> str | None:
    """The title that the first step would give. Any other was set by a caller."""
    first = steps.first(tx, _FIRST_STEP, sessions.key(caller, session.id))
    return subjects.title(findings.problem_in(first)) if first else None


def change(tx: Tx, caller: Caller, session: Session, title: str) -> None:
    tx.require_lock(sessions.lock(caller, session.id))
    before, session.title = copy.copy(session), title
    sessions.update(tx, caller, session, "title", "folded_title")
    reset.reset(tx, caller.workspace_id, [before])
