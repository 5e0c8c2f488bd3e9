"""Finding a session's branches, and the place on them for the next thought."""

from thoughtline.core import text
from thoughtline.errors import UnknownBranch
from thoughtline.models import MAIN, Branch, Position, Session


def require(session: Session, name: str) -> Branch:
    if branch := session.branches.get(name):
        return branch
    near = text.nearest(name, session.branches)
    all_names = f"It has {text.listed(session.branches, 20)}."
    hint = f"Did you mean {text.listed(near)}?" if near else all_names
    raise UnknownBranch(
        f"session {session.id} has no branch {text.quoted(name)}. {hint} "
        "To start one, call sequentialthinking_branch."
    )


def lineage(session: Session, name: str) -> list[str]:
    """The names of this branch and its ancestors, ending with main."""
    names, branches = [name], session.branches
    while (parent := branches[names[-1]].parent) in branches and parent not in names:
        names.append(parent)
    return names if MAIN in names else [*names, MAIN]


def position_on(session: Session, name: str) -> Position:
    """The next thought's position: on this branch, or else on its nearest open ancestor."""
    branches = (session.branches[ancestor] for ancestor in lineage(session, name))
    branch = next(branch for branch in branches if branch.status == "open")
    return Position(branch.name, branch.last_number + 1)
