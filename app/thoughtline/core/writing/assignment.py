"""Who has a next action. It is changed in place, under the session's lock."""

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.log import actions, sessions, standing, steps
from thoughtline.core.log.visibility import visible
from thoughtline.db import Tx, tables, writes
from thoughtline.errors import Conflict, Forbidden, InvalidInput, NotFound
from thoughtline.models import Caller, Kind, Role, Session, Step

ME = "me"


def member(tx: Tx, caller: Caller, name: str) -> str:
    """The member that `name` means, whatever its case. `me` is the caller."""
    query = sa.select(tables.members.c.name).filter_by(workspace_id=caller.workspace_id)
    names: list[str] = [caller.member, *tx.values(query)]
    name = name.strip()
    if name in names:
        return name
    by_folded = {ME: caller.member} | {each.casefold(): each for each in reversed(names)}
    if found := by_folded.get(name.casefold().removeprefix("@")):
        return found
    known = text.listed(text.nearest(name, names) or sorted(set(names)))
    raise InvalidInput(
        f"the workspace has no member {text.quoted(name)}. Try {known}.", fields="assignee"
    )


@writes
def take(tx: Tx, caller: Caller, action_id: str) -> Step:
    session, action = _locked(tx, caller, action_id)
    if action.assignee not in (None, caller.member):
        raise Conflict(
            f"{text.quoted(action.assignee or '')} has this action already. "
            "They, its author or an admin can release it."
        )
    return _assign(tx, caller, session, action, caller.member)


@writes
def release(tx: Tx, caller: Caller, action_id: str) -> Step:
    session, action = _locked(tx, caller, action_id)
    if action.assignee and not may_release(caller, action):
        raise Forbidden(
            f"only {text.quoted(action.assignee)}, who has this action, its author or an admin "
            "can release it."
        )
    return _assign(tx, caller, session, action, None)


def may_release(caller: Caller, action: Step) -> bool:
    return caller.role is Role.ADMIN or caller.member in (action.assignee, action.author)


def store_details(tx: Tx, caller: Caller, entry: Step) -> None:
    this = visible(tables.steps, caller), tables.steps.c.id == entry.id
    update = tables.steps.update().values(details=entry.details, **steps.flags(entry.details))
    tx.run(update.where(*this))


def update_outcome(tx: Tx, caller: Caller, session: Session, changed: Step) -> None:
    """Stores who has or resolved an action in the outcome, if that holds it or repeats it."""
    if (outcome := steps.outcome_of(tx, caller, session)) is None:
        return
    if changed.entry_id != outcome.id:
        notes = actions.notes_of(tx, caller, [session.id])[session.id]
        notes = [changed if note.id == changed.id else note for note in notes]
        actions.follow_notes(session, outcome, notes)
    elif changed.resolved_by:
        actions.set_in_outcome(outcome, changed.id, "resolvers", changed.resolved_by)
    else:
        actions.set_in_outcome(outcome, changed.id, "assignees", changed.assignee or "")
    store_details(tx, caller, outcome)


def _locked(tx: Tx, caller: Caller, action_id: str) -> tuple[Session, Step]:
    """The action is read again under the lock, so that of two takers one sees the other."""
    caller.require(Role.WRITER)
    session = sessions.locked(tx, caller, _find(tx, caller, action_id).session_id)
    action = actions.standing_for(tx, caller, session, _find(tx, caller, action_id))
    if not standing.among(session, [action]):
        ended = "is resolved" if action.resolved_by else "was superseded or is on a dead end"
        raise Conflict(f"this action {ended}, so it is no longer open.")
    return session, action


def _find(tx: Tx, caller: Caller, action_id: str) -> Step:
    action = steps.by_id(tx, caller, action_id) or actions.in_outcome(tx, caller, action_id)
    if action is None or action.kind is not Kind.NEXT_ACTION:
        raise NotFound(
            f"there is no next action {text.quoted(action_id)}. Find its id with list_actions."
        )
    return action


def _assign(tx: Tx, caller: Caller, session: Session, action: Step, assignee: str | None) -> Step:
    if action.assignee == assignee:
        return action
    if assignee:
        action.details["assignee"] = assignee
    else:
        del action.details["assignee"]
    if action.entry_id == action.id:
        store_details(tx, caller, action)
    update_outcome(tx, caller, session, action)
    event = "step.take" if assignee else "step.release"
    audit.record_on(tx, caller, event, session, action.id)
    sessions.announce(tx, caller.workspace_id, session)
    return action
