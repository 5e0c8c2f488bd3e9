"""A project is only a label. Case, and the choice of hyphen, underscore or space, do not matter."""

import re
from collections.abc import Iterable

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.errors import LimitExceeded
from thoughtline.limits import MAX_PROJECT_CHARS

EVERY_PROJECT = "*"

_UNEXPANDED_VARIABLE = re.compile(r"\$[{(A-Za-z_]|%\w+%")


def label(name: str | None) -> str | None:
    """The spelling that is stored and shown."""
    folded = text.storable(name or "").strip().casefold()
    if len(folded) > MAX_PROJECT_CHARS:
        raise LimitExceeded(
            f"a project's name has at most {MAX_PROJECT_CHARS} characters. Use a shorter one."
        )
    return folded or None


def scope(name: str | None, default: str | None = None) -> str | None:
    """The project that a filter or a knowledge entry is for. None is the whole workspace."""
    chosen = label(name) or default
    return None if chosen == EVERY_PROJECT else chosen


def of_repository(location: str) -> str | None:
    """The project for a repository's name, folder or remote URL. It never refuses one."""
    path = re.sub(r"[?#].*", "", location) if "://" in location else location
    name = re.split(r"[/\\:]", path.strip().rstrip("/\\").removesuffix(".git").rstrip("/\\"))[-1]
    if _UNEXPANDED_VARIABLE.search(name) or ("@" in name and "://" in location):
        return None
    return scope(name.casefold()[:MAX_PROJECT_CHARS].strip("."))


def normalized(project: str | None) -> str:
    """The form in which labels are compared."""
    return (project or "").replace("_", "-").replace(" ", "-")


def are_same(one: str | None, other: str | None) -> bool:
    return normalized(one) == normalized(other)


def differ(one: str | None, other: str | None) -> bool:
    """True only where both are known."""
    return bool(one and other) and not are_same(one, other)


def matches(column: sa.ColumnElement[str], project: str | None) -> sa.ColumnElement[bool]:
    """The rows of `project`, however they spell it."""
    if "-" not in normalized(project):
        return column == (project or "")
    return sa.func.replace(sa.func.replace(column, "_", "-"), " ", "-") == normalized(project)


def distinct(labels: Iterable[str | None]) -> list[str]:
    """One spelling of each project, sorted."""
    spellings = sorted(filter(None, labels), reverse=True)
    return sorted({normalized(spelling): spelling for spelling in spellings}.values())
