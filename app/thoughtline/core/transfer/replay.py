"""Builds a session's log in memory from steps that were written elsewhere, for an import."""

from collections import defaultdict
from collections.abc import Iterable

from thoughtline.core.log import actions, backlinks, sketches
from thoughtline.core.writing import placement
from thoughtline.errors import SessionFinalized
from thoughtline.models import Branch, Kind, Session, Step, Transcript

SPLIT_ADVICE = "Nothing was imported. Split the file, and import the parts."


class Replay:
    """Changes `session` and its steps in place. Links must point to steps that are there."""

    def __init__(self, session: Session, stored: Iterable[Step] = ()) -> None:
        self.session = session
        self.steps = {step.id: step for step in stored}
        self._dead_ends = session.dead_ends()
        self._latest: dict[str, Step] = {}
        self._corrections: defaultdict[str | None, list[Step]] = defaultdict(list)
        for step in self.steps.values():
            self._corrections[step.supersedes_id].append(step)

    def fork(self, branch: Branch) -> None:
        placement.check_branch_limit(len(self.session.branches), SPLIT_ADVICE)
        self.session.branches[branch.name] = branch
        if branch.parent in self._dead_ends:
            self._dead_ends.add(branch.name)

    def add(self, step: Step) -> None:
        """The step keeps its version, since a write that opens a branch leaves a gap."""
        session = self.session
        resolved = self._resolved_by(step)
        superseded = self.steps.get(step.supersedes_id or "")
        fits = placement.fits_after_outcome(session, step.kind, step.branch, resolved, superseded)
        if session.status == "finalized" and step.kind is not Kind.REOPEN and not fits:
            raise SessionFinalized(
                f"session {session.id} is finalized, and the file adds to it. "
                "Nothing was imported. Call reopen_session, then import the file again."
            )
        if not step.kind.is_status:
            placement.check_step_limit(session, SPLIT_ADVICE)
            if step.supersedes_id:
                step.supersedes_id = self._latest_revision(step.supersedes_id).id
        changes_dead_ends = placement.changes_dead_ends(session, step)
        step.session_id = session.id
        placement.place(session, step)
        if step.basis_id not in self.steps:
            step.basis_id = None
        if changes_dead_ends:
            self._dead_ends, self._latest = session.dead_ends(), {}
        if resolved and resolved.entry_id != resolved.id:
            actions.set_in_outcome(self.steps[resolved.entry_id], resolved.id, "resolvers", step.id)
        self.steps[step.id] = step
        self._corrections[step.supersedes_id].append(step)

    def transcript(self) -> Transcript:
        log = list(self.steps.values())
        sketches.rebuild(self.session, log)
        backlinks.apply(self.session, log)
        if outcome := self.steps.get(self.session.outcome_id or ""):
            actions.follow_notes(self.session, outcome, log)
        return Transcript(self.session, log)

    def _resolved_by(self, step: Step) -> Step | None:
        wanted = step.details.get("resolves_action")
        points = actions.listed_by(self.steps.get(self.session.outcome_id or "")) if wanted else []
        point = next((each for each in points if each.id == wanted), None)
        return point or self.steps.get(step.resolves_id or "")

    def _latest_revision(self, step_id: str) -> Step:
        step = self._latest.get(step_id) or self.steps[step_id]
        while correction := self._correction(step):
            step = correction
        self._latest[step_id] = step
        return step

    def _correction(self, step: Step) -> Step | None:
        for each in reversed(self._corrections.get(step.id, ())):
            if backlinks.link_applies(each.branch, step.branch, self._dead_ends):
                return each
        return None


def branches_at(transcript: Transcript, version: int, names: Iterable[str]) -> dict[str, Branch]:
    """The branches as of `version`: those in `names`, those in use by then, and their parents."""
    known = transcript.session.branches
    steps = [s for s in transcript.steps if s.version <= version and not s.kind.is_status]
    wanted = {*names, *(step.branch for step in steps)}
    wanted |= {step.details["branch"] for step in steps if step.kind.is_marker}
    for branch in reversed(known.values()):
        if branch.name in wanted and branch.parent:
            wanted.add(branch.parent)
    branches = {name: as_forked(branch) for name, branch in known.items() if name in wanted}
    for step in steps:
        placement.advance(branches, step)
    return branches


def as_forked(branch: Branch) -> Branch:
    """A copy of the branch with no steps on it."""
    return Branch(
        name=branch.name,
        parent=branch.parent,
        origin_id=branch.origin_id,
        origin_number=branch.origin_number,
    )
