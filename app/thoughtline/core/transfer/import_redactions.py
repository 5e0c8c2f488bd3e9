"""Keeps an import from bringing back what was redacted.

Nothing is kept of a redacted text, not even a digest, which would confirm a guess of it. So a file
is compared with what is left around each marker.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import sqlalchemy as sa

from thoughtline.core.accounts import audit
from thoughtline.core.log import sessions, steps, visibility
from thoughtline.core.log.outcomes import Completion
from thoughtline.core.transfer import import_diff, markers
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.core.writing import titles
from thoughtline.credentials import REDACTED
from thoughtline.db import Row, Tx, one_of, snapshots, tables
from thoughtline.models import Caller, Details, Handoff, Kind, Session, Step

_STEPS, _HANDOFFS = tables.steps.c, tables.handoffs.c
_HOLDS_NO_TEXT = re.compile("branch|stage|technique|direction|assumption_id|resolves_action")


@snapshots
def carry_over(tx: Tx, caller: Caller, incoming: Sequence[Incoming]) -> list[Incoming]:
    """The file's sessions, redacted wherever their stored copies are.

    A copy counts even in another member's private session. It can only take text out of the file.
    """
    stored = _Stored(tx, caller, incoming)
    return tx.in_thread(lambda: list(map(stored.carried_to, incoming)))


def retitled(read: Incoming, edited: Incoming) -> Incoming:
    """An automatic title may end in half of what was taken out of a step."""
    edits = zip(read.steps, edited.steps, strict=True)
    if title := titles.after_edits(read.session.title, edits):
        return edited.with_log(dataclasses.replace(edited.session, title=title), edited.steps)
    return edited


class _Stored:
    """What the workspace has of a file, even where the import will make a new session."""

    def __init__(self, tx: Tx, caller: Caller, incoming: Sequence[Incoming]) -> None:
        ids = tx.in_thread(lambda: [i for each in incoming for s in each.steps for i in _ids(s)])
        ours = _STEPS.workspace_id == caller.workspace_id
        holders = sa.select(_STEPS.id, _STEPS.session_id).where(ours, one_of(_STEPS.id, ids))
        self._holders: dict[str, str] = tx.pairs(holders)
        is_redacted = markers.redacted_in(*_STEPS["content", "sources", "details"])
        query = sa.select(*steps.COLUMNS).where(ours, one_of(_STEPS.id, self._holders), is_redacted)
        self._steps = {step.id: step for step in map(steps.from_row, tx.rows(query))}
        events = audit.by_subject(tx, caller, ["step.redact"]).values()
        self._gone = {event.about.step_id for event in events} - self._holders.keys()

        named = {each.session.id for each in incoming} | set(self._holders.values())
        self._sessions = sessions.by_ids(tx, visibility.whole_workspace(caller.workspace_id), named)
        self._handoffs: dict[str, dict[str, Row]] = defaultdict(dict)
        query = sa.select(*_HANDOFFS["session_id", "name", "note", "knowledge"])
        query = query.filter_by(workspace_id=caller.workspace_id).order_by(_HANDOFFS.version)
        for row in tx.rows(query.where(one_of(_HANDOFFS.session_id, self._sessions))):
            self._handoffs[row.session_id][row.name] = row

    def carried_to(self, read: Incoming) -> Incoming:
        if not (self._sessions or self._gone):
            return read
        holders = (self._holders.get(step_id, "") for step in read.steps for step_id in _ids(step))
        edited = read.with_log(read.session, list(map(self._step, read.steps)))
        for session_id in dict.fromkeys([read.session.id, *holders]):
            if stored := self._sessions.get(session_id):
                edited = _like(edited, stored, self._handoffs[session_id])
        return retitled(read, edited)

    def _step(self, step: Step) -> Step:
        for step_id in _ids(step):
            if stored := self._steps.get(step_id):
                step = _carried(stored, step, "content", "sources", "details")
            elif step_id in self._gone and REDACTED not in repr(step):
                step = _blank(step)
        return step


def _ids(step: Step) -> tuple[str, str]:
    return step.id, import_diff.other_id(step.session_id, step.id)


def _carried(stored: object, given: Any, *names: str) -> Any:
    changes = {name: markers.carried(getattr(stored, name), getattr(given, name)) for name in names}
    return dataclasses.replace(given, **changes)


def _blank(step: Step) -> Step:
    """For a step that was redacted and then deleted, so that nothing shows which part it was."""
    details = {
        key: value
        for key, value in step.details.items()
        if isinstance(value, int) or _HOLDS_NO_TEXT.fullmatch(key)
    }
    if step.kind is Kind.OUTCOME:
        details["completion"] = Completion(outcome=REDACTED).model_dump()
    return dataclasses.replace(step, content=REDACTED, sources=[], details=cast(Details, details))


def _like(given: Incoming, stored: Session, handoffs: Mapping[str, Row]) -> Incoming:
    """Carries over what is not in a step: the title, the project, the mark and the names."""
    session = _carried(stored, given.session, "title", "project")
    if session.source and stored.source:
        session.source = _carried(stored.source, session.source, "collection", "ref", "url")
    if session.mark and stored.mark:
        session.mark = _carried(stored.mark, session.mark, "reason")
    names = _handoff_names(given.handoffs, stored.id, handoffs)
    renamed = (dataclasses.replace(h, name=names.get(h.name, h.name)) for h in given.handoffs)
    carried = [
        _carried(handoffs[h.name], h, "note", "knowledge") if h.name in handoffs else h
        for h in renamed
    ]
    edited = dataclasses.replace(given.with_log(session, given.steps), handoffs=carried)
    return import_diff.with_branch_names(edited, markers.paired(stored.branches, session.branches))


def _handoff_names(
    given: Sequence[Handoff], session_id: str, stored: Collection[str]
) -> dict[str, str]:
    """A handoff whose name was taken has been stored under another."""
    names = markers.paired(stored, [handoff.name for handoff in given])
    others = {import_diff.other_name(session_id, h.name): h.name for h in given}
    return {others[other]: name for other, name in markers.paired(stored, others).items()} | names
