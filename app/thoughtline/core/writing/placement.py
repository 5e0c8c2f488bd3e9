"""How a new step changes its session. Live writes and imports both follow this rule."""

from thoughtline.errors import LimitExceeded
from thoughtline.limits import MAX_BRANCHES, MAX_STEPS
from thoughtline.models import NOTE_KINDS, Branch, Kind, Session, Step


def place(session: Session, step: Step) -> None:
    """Give `step` its version, position, number and basis, and update `session` to match.

    A version or a number that the step already has is kept, as an imported one needs.
    """
    session.version = step.version = max(step.version, session.version + 1)
    session.updated_at = max(session.updated_at, step.created_at)
    if step.kind.is_status:
        step.position, step.number, step.basis_id = 0, None, None
        step.supersedes_id = session.outcome_id
        session.outcome_id = step.id if step.kind is Kind.OUTCOME else None
        session.status = "finalized" if session.outcome_id else "active"
        return
    branch = session.branches[step.branch]
    session.step_count += 1
    session.thought_count += step.kind is Kind.THOUGHT
    step.basis_id = step.parent_id or (None if branch.length else branch.origin_id)
    step.position = branch.length + 1
    following = branch.last_number + 1 if step.kind is Kind.THOUGHT else step.position
    step.number = None if step.kind.is_marker else step.number or following
    advance(session.branches, step)


def advance(branches: dict[str, Branch], step: Step) -> None:
    """Update `branches` for a placed step. It may reopen its own branch, and close another."""
    branch = branches[step.branch]
    branch.length = step.position
    if not step.is_edit:
        branch.status, branch.marker_id = "open", None
    if step.kind.is_marker:
        closed = branches[step.details["branch"]]
        closed.status = "merged" if step.kind is Kind.MERGE else "abandoned"
        closed.marker_id = step.id
    elif step.kind is Kind.THOUGHT and not step.is_edit:
        branch.last_number = step.number or 0
    else:
        branch.last_number = max(branch.last_number, step.number or 0)


def changes_dead_ends(session: Session, step: Step) -> bool:
    """Whether placing `step` will abandon a branch, or reopen an abandoned one."""
    is_reopening = session.branches[step.branch].status == "abandoned" and not step.is_edit
    return step.kind is Kind.ABANDON or (is_reopening and not step.kind.is_status)


def fits_after_outcome(
    session: Session, kind: Kind, branch: str, resolves: Step | None, supersedes: Step | None
) -> bool:
    """A finalized session takes only a finding, or a plain note that resolves a next action."""
    if kind is Kind.FINDING:
        return True
    is_plain_note = kind in NOTE_KINDS and supersedes is None
    is_on_open_branch = branch in session.branches and session.branches[branch].status == "open"
    return bool(
        resolves and resolves.kind is Kind.NEXT_ACTION and is_plain_note and is_on_open_branch
    )


def check_step_limit(session: Session, advice: str) -> None:
    if session.step_count >= MAX_STEPS:
        raise LimitExceeded(f"a session has at most {MAX_STEPS:,} steps. {advice}")


def check_branch_limit(count: int, advice: str) -> None:
    if count > MAX_BRANCHES:
        raise LimitExceeded(f"a session has at most {MAX_BRANCHES:,} branches. {advice}")
