"""Where the caller stands, in the fields and in the footer that thinking replies end with."""

from thoughtline.core import text
from thoughtline.models import JsonObject, Position, Session

BRANCHES_NAMED = 20
BRANCH_NAME_CHARS = 100

FIELD_TYPES = {"sessionId": str, "track": str, "activeBranches": list[str], "continueFrom": str}


def fields(session: Session, position: Position, *, most: int | None = None) -> JsonObject:
    return {
        "sessionId": session.id,
        "track": position.branch,
        "activeBranches": session.open_branches[-most if most else None :],
        "continueFrom": str(position),
    }


def write(session: Session, position: Position) -> str:
    names = [text.line(name, BRANCH_NAME_CHARS) for name in session.open_branches[-BRANCHES_NAMED:]]
    if unnamed := len(session.open_branches) - len(names):
        names.append(f"and {unnamed} older")
    active = f"Active branches: {', '.join(names)}" if names else "No active branches"
    return f"---\nContinue from: {label(position)}\n{active}\n---"


def label(position: Position) -> str:
    return f"[{text.line(position.branch, BRANCH_NAME_CHARS)}:{position.number}]"
