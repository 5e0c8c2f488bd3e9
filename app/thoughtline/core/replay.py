"""Adds steps to a log in memory, leaving every derived field as `core.log` would have."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from thoughtline.core import sketches
from thoughtline.errors import LimitExceeded, SessionFinalized
from thoughtline.models import (
    MARKER_KINDS,
    MAX_BRANCHES,
    MAX_STEPS,
    STATUS_KINDS,
    Branch,
    Kind,
    Session,
    Step,
    Transcript,
)

_SPLIT = "Nothing was imported. Split the file, and import the parts."


class Replay:
    """Changes `session` and its steps in place. Links must point to steps that are there."""

    def __init__(self, session: Session, stored: Iterable[Step] = ()) -> None:
        self.session = session
        self.steps = {step.id: step for step in stored}
        self._latest: dict[str, Step] = {}
        self._derived: defaultdict[str | None, list[Step]] = defaultdict(list)
        self._swept: set[str] = set()
        """Steps whose descendants are all flagged as outdated, and need no second visit."""
        for step in self.steps.values():
            self._derived[step.basis_id].append(step)

    def fork(self, branch: Branch) -> None:
        check_branches(len(self.session.branches))
        self.session.branches[branch.name] = branch

    def add(self, step: Step) -> None:
        """A version that lies ahead is kept: the gap was a write that left no step."""
        session = self.session
        if session.status == "finalized" and step.kind is not Kind.REOPEN:
            raise SessionFinalized(
                f"session {session.id} is finalized, and the file adds to it. "
                "Nothing was imported. Call reopen_session, then import the file again."
            )
        session.version = step.version = max(step.version, session.version + 1)
        session.updated_at = max(session.updated_at, step.created_at)
        step.session_id = session.id
        step.basis_id = step.superseded_by = step.resolved_by = step.outdated_by = None
        if step.kind in STATUS_KINDS:
            self._change_status(step)
        else:
            self._place(step)
        self._mark_targets(step)
        self.steps[step.id] = step
        self._derived[step.basis_id].append(step)

    def transcript(self) -> Transcript:
        thoughts = [step for step in self.steps.values() if step.kind is Kind.THOUGHT]
        sketches.rebuild(self.session, thoughts[:1] + thoughts[1:][-sketches.THOUGHTS_KEPT :])
        return Transcript(self.session, list(self.steps.values()))

    def _change_status(self, step: Step) -> None:
        session = self.session
        step.position, step.number, step.supersedes_id = 0, None, session.outcome_id
        session.outcome_id = step.id if step.kind is Kind.OUTCOME else None
        session.status = "finalized" if session.outcome_id else "active"

    def _place(self, step: Step) -> None:
        session, branch = self.session, self.session.branches[step.branch]
        if session.step_count >= MAX_STEPS:
            raise LimitExceeded(f"a session has at most {MAX_STEPS:,} steps. {_SPLIT}")
        if step.supersedes_id:
            step.supersedes_id = self._latest_revision(step.supersedes_id).id
        basis_id = step.parent_id or (None if branch.length else branch.origin_id)
        if basis := self.steps.get(basis_id or ""):
            step.basis_id = basis.id
            outdated_by = basis.id if basis.superseded_by else basis.outdated_by
            step.outdated_by = None if outdated_by == step.supersedes_id else outdated_by
        session.step_count += 1
        session.thought_count += step.kind is Kind.THOUGHT
        step.position = branch.length + 1
        following = branch.last_number + 1 if step.kind is Kind.THOUGHT else step.position
        step.number = None if step.kind in MARKER_KINDS else step.number or following
        _advance(session.branches, step)

    def _latest_revision(self, step_id: str) -> Step:
        step = self._latest.get(step_id) or self.steps[step_id]
        while step.superseded_by:
            step = self.steps[step.superseded_by]
        self._latest[step_id] = step
        return step

    def _mark_targets(self, step: Step) -> None:
        if step.resolves_id and not self.steps[step.resolves_id].resolved_by:
            self.steps[step.resolves_id].resolved_by = step.id
        if step.supersedes_id:
            self.steps[step.supersedes_id].superseded_by = step.id
            self._flag_descendants(step.supersedes_id)
        basis_id = None if step.outdated_by else step.basis_id
        while basis_id is not None and basis_id in self._swept:
            self._swept.remove(basis_id)
            basis_id = self.steps[basis_id].basis_id

    def _flag_descendants(self, target: str) -> None:
        waiting = [target]
        while waiting:
            if (step_id := waiting.pop()) not in self._swept:
                self._swept.add(step_id)
                for step in self._derived.get(step_id, ()):
                    step.outdated_by = step.outdated_by or target
                    waiting.append(step.id)


def check_branches(count: int) -> None:
    if count > MAX_BRANCHES:
        raise LimitExceeded(f"a session has at most {MAX_BRANCHES:,} branches. {_SPLIT}")


def branches_at(transcript: Transcript, version: int, names: Iterable[str]) -> dict[str, Branch]:
    """As they stood at `version`: those in `names`, those in use by then, and their parents."""
    known = transcript.session.branches
    steps = [s for s in transcript.steps if s.version <= version and s.kind not in STATUS_KINDS]
    wanted = {*names, *(step.branch for step in steps)}
    wanted |= {step.details["branch"] for step in steps if step.kind in MARKER_KINDS}
    for branch in reversed(known.values()):
        if branch.name in wanted and branch.parent:
            wanted.add(branch.parent)
    branches = {name: unwritten(branch) for name, branch in known.items() if name in wanted}
    for step in steps:
        _advance(branches, step)
    return branches


def unwritten(branch: Branch) -> Branch:
    """The branch as it was when it was forked."""
    return Branch(
        name=branch.name,
        parent=branch.parent,
        origin_id=branch.origin_id,
        origin_number=branch.origin_number,
    )


def _advance(branches: Mapping[str, Branch], step: Step) -> None:
    branch = branches[step.branch]
    branch.status, branch.marker_id, branch.length = "open", None, step.position
    if step.kind in MARKER_KINDS:
        closed = branches[step.details["branch"]]
        closed.status = "merged" if step.kind is Kind.MERGE else "abandoned"
        closed.marker_id = step.id
    elif step.kind is Kind.THOUGHT:
        branch.last_number = step.number or 0
    else:
        branch.last_number = max(branch.last_number, step.number or 0)
