"""Paths of files within a repository, in the one spelling by which findings are looked up."""

import posixpath
import re

from thoughtline.core import projects

_POSITION = re.compile(r"(?::\d+(?:[-:]\d+)?|#L\d+(?:-L?\d+)?)$")
_OUTSIDE = re.compile(r"/|~/|[A-Za-z]:/|\w+://|\.\.(?:/|$)")


def within_repository(path: str, project: str | None = None) -> str | None:
    """None if it is not known to be. A full path counts from the folder named as the project."""
    plain = _POSITION.sub("", path.strip().strip("`").replace("\\", "/"))
    if _OUTSIDE.match(plain) or _OUTSIDE.match(plain := posixpath.normpath(plain)):
        parts = plain.split("/")
        roots = (
            at for at, part in enumerate(parts) if project and projects.are_same(part, project)
        )
        plain = posixpath.normpath("/".join(parts[next(roots, len(parts)) + 1 :]))
    return None if plain == "." or _OUTSIDE.match(plain) else plain
