"""Leaves out of an import the steps that members have moved, so that none is in two sessions."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from thoughtline.core import subjects
from thoughtline.core.accounts import audit
from thoughtline.core.log import outcomes, visibility
from thoughtline.core.transfer import import_diff, markers
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.db import Tx, one_of, tables
from thoughtline.models import Caller, Step, Transcript

_STEPS = tables.steps.c


class Moves:
    def __init__(self, tx: Tx, caller: Caller) -> None:
        self._left: dict[str, set[str]] = defaultdict(set)
        for event in audit.by_subject(tx, caller, ["step.move_out"]).values():
            self._left[event.about.step_id].update(event.about.session_ids)
        content = sa.case((~visibility.is_hidden(_STEPS.session_id, caller), _STEPS.content))
        query = sa.select(_STEPS.id, content).where(_STEPS.workspace_id == caller.workspace_id)
        # None for a step that has gone to another member's private session.
        self._contents: dict[str, str | None] = tx.pairs(query.where(one_of(_STEPS.id, self._left)))

    def __contains__(self, step_id: object) -> bool:
        return step_id in self._left

    def gone(self, incoming: Incoming, session_id: str, stored: Transcript | None) -> set[str]:
        """The file's steps that do not belong in this session any more."""
        present = {step.id for step in stored.steps} if stored else set()

        def is_gone(step: Step) -> bool:
            ids = step.id, import_diff.other_id(session_id, step.id)
            moved = (each for each in ids if each in self._left and present.isdisjoint(ids))
            return any(self._is_elsewhere(each, step, stored) for each in moved)

        return {step.id for step in incoming.steps if self._left and is_gone(step)}

    def _is_elsewhere(self, step_id: str, step: Step, stored: Transcript | None) -> bool:
        if step_id not in self._contents:
            # It was deleted with its new session, which is no reason to undo the move.
            return stored is not None and stored.session.id in self._left[step_id]
        # Two files that start alike may derive the same id for different steps.
        content = self._contents[step_id]
        return content is None or markers.could_be_same(content, step.content)


def without(incoming: Incoming, gone: Collection[str]) -> Incoming:
    if not gone:
        return incoming
    session, log = incoming.session, incoming.steps
    kept = [_not_citing(step, gone) for step in log if step.id not in gone]
    if any(subjects.title(step.content) == session.title for step in log if step.id in gone):
        title = subjects.title(*(step.content for step in kept)) if kept else subjects.UNTITLED
        session = dataclasses.replace(session, title=title)
    return incoming.with_log(session, kept)


def _not_citing(step: Step, gone: Collection[str]) -> Step:
    if not (completion := outcomes.completion_of(step)):
        return step
    cited = [step_id for step_id in completion.evidence_step_ids if step_id not in gone]
    details = step.details | {"completion": completion.citing(cited).model_dump()}
    return dataclasses.replace(step, details=details)
