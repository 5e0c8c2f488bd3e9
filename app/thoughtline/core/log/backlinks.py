"""Derives which steps are superseded, resolved or outdated from the links between steps.

These backlinks are stored on each step, so that a read needs only the rows that it shows.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import sqlalchemy as sa

from thoughtline.core.log import sessions, steps, visibility
from thoughtline.core.log.visibility import visible
from thoughtline.db import Row, Tx, one_of, tables
from thoughtline.models import RESOLVABLE, Caller, Session, Step

Linked: TypeAlias = Step | Row


class Backlinks(NamedTuple):
    superseded_by: str | None
    resolved_by: str | None
    outdated_by: str | None


_STEPS = tables.steps.c
_LINKS = sa.select(
    *_STEPS["id", "kind", "branch", "basis_id", "supersedes_id", "resolves_id"],
    (_STEPS.supersedes_id.is_not(None) & _STEPS.is_edit).label("is_edit"),
    *_STEPS[Backlinks._fields],
).where(steps.OF_SESSION)
_IS_A_BASIS = sa.select(
    sa.exists().where(visible(tables.steps), _STEPS.basis_id == sa.bindparam("id"))
)


def stored_on(step: Linked) -> Backlinks:
    return Backlinks(step.superseded_by, step.resolved_by, step.outdated_by)


def link_applies(branch: str, target_branch: str, dead_ends: set[str]) -> bool:
    """A step on a dead end supersedes or resolves only steps that are on a dead end too."""
    return branch not in dead_ends or target_branch in dead_ends


def derive(log: Sequence[Linked], dead_ends: set[str]) -> list[Backlinks]:
    """Each step's backlinks, for a whole log in order of writing."""
    links = [(s.id, s.branch, s.basis_id, s.supersedes_id, s.resolves_id) for s in log]
    branch_of = {step_id: branch for step_id, branch, *_ in links}
    superseded_by = {
        target: step_id
        for step_id, branch, _, target, _ in links
        if target in branch_of and link_applies(branch, branch_of[target], dead_ends)
    }
    resolved_by = {
        target: step_id
        for step_id, branch, _, _, target in reversed(links)
        if target in branch_of
        and step_id not in superseded_by
        and link_applies(branch, branch_of[target], dead_ends)
    }
    corrects = {step_id: {target} for step_id, _, _, target, _ in links}
    for edit in (step for step in log if step.is_edit):
        corrects[edit.id] |= corrects.get(edit.supersedes_id, set())
        resolver = resolved_by.get(edit.supersedes_id) if edit.kind in RESOLVABLE else None
        if resolver and link_applies(branch_of[resolver], edit.branch, dead_ends):
            resolved_by.setdefault(edit.id, resolver)
    outdated_by: dict[str | None, str | None] = {}
    for step_id, _, basis, _, _ in links:
        cause = basis if basis in superseded_by else outdated_by.get(basis)
        # A correction is not outdated by the step that it corrects, only by that step's basis.
        outdated_by[step_id] = outdated_by.get(cause) if cause in corrects[step_id] else cause
    return [
        Backlinks(superseded_by.get(step_id), resolved_by.get(step_id), outdated_by[step_id])
        for step_id in branch_of
    ]


def apply(session: Session, log: Sequence[Step]) -> None:
    for step, derived in zip(log, derive(log, session.dead_ends()), strict=True):
        step.superseded_by, step.resolved_by, step.outdated_by = derived


def store_all(tx: Tx, caller: Caller, session: Session, unsaved: Step | None = None) -> None:
    """Bring every backlink of a locked session up to date. `unsaved` is about to be inserted."""
    stored = tx.rows(_LINKS.order_by(_STEPS.version), sessions.key(caller, session.id))
    derived = derive([*stored, unsaved] if unsaved else stored, session.dead_ends())
    if unsaved:
        _, unsaved.resolved_by, unsaved.outdated_by = derived.pop()
    changed = defaultdict(list)
    for row, links in zip(stored, derived, strict=True):
        if links != row[-len(links) :]:
            changed[links].append(row.id)
    for links, step_ids in changed.items():
        _store(tx, caller, step_ids, **links._asdict())


def store_for(tx: Tx, caller: Caller, session: Session, unsaved: Step, target: Step | None) -> None:
    """Like `store_all`, but it reads the log only if superseding `target` has further effects."""
    ours = visibility.params(caller)
    if (
        unsaved.is_edit
        or unsaved.branch in session.dead_ends()
        or (target and (target.resolves_id or tx.value(_IS_A_BASIS, ours | {"id": target.id})))
    ):
        store_all(tx, caller, session, unsaved)
        return
    if unsaved.supersedes_id:
        _store(tx, caller, [unsaved.supersedes_id], superseded_by=unsaved.id)
    if unsaved.resolves_id:
        _store(tx, caller, [unsaved.resolves_id], resolved_by=unsaved.id)


def _store(tx: Tx, caller: Caller, step_ids: list[str], **links: str | None) -> None:
    these = visible(tables.steps, caller), one_of(_STEPS.id, step_ids)
    tx.run(tables.steps.update().where(*these).values(links))
