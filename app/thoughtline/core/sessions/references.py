"""Finds a step for tools that take one without its session."""

from thoughtline.core import links, text
from thoughtline.core.sessions import actions, chains, labels, private_work, sessions, steps
from thoughtline.db import Tx, reads
from thoughtline.errors import InvalidReference
from thoughtline.models import Caller, Step


def resolve(
    tx: Tx,
    caller: Caller,
    reference: str,
    session_id: str | None,
    argument: str,
    warnings: list[str] | None,
) -> Step:
    """An id is found anywhere in the workspace, and a label in the caller's latest session.

    `warnings` is as in `labels.resolve`.
    """
    reference = reference.removeprefix(links.STEP_SCHEME)
    if session_id:
        session = sessions.resolve(tx, caller, session_id)
        return labels.resolve(tx, caller, session, reference, argument, warnings)
    if step := steps.by_id(tx, caller, reference):
        return step
    if steps.LABEL.fullmatch(reference):
        target, kept_out = private_work.latest(caller, chains.candidates(tx, caller)[0])
        if warnings is not None:
            warnings += kept_out
        if target := target or chains.last_used(tx, caller):
            return labels.resolve(tx, caller, target.session, reference, argument, warnings)
    raise InvalidReference(
        f"{argument} {text.quoted(reference)} is not a step of this workspace. "
        "Give an id from search_thoughts, or a label such as main:5."
    )


step = reads(resolve)


@reads
def step_or_action(tx: Tx, caller: Caller, reference: str, session_id: str) -> Step:
    """Also finds a next action of the session's outcome. A shared label is refused."""
    action = actions.in_outcome(tx, caller, reference)
    if action and action.session_id == session_id:
        return action
    return resolve(tx, caller, reference, session_id, "the step", None)
