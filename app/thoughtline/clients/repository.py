"""A folder's git repository, and paths within it, from git's files: running git takes longer."""

# pathlib is slow to import, and a hook runs this at every prompt.
# ruff: noqa: PTH100, PTH110, PTH118, PTH119, PTH120, PTH123

import os
import re

_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^[]*?^\s*url\s*=\s*"?([^"#;\r\n]+)', re.MULTILINE)


def name(folder: object) -> str | None:
    """The last part of the remote `origin`, or else the top folder's name. Never a whole URL."""
    top = _top(_absolute(folder))
    if top is None:
        return None
    git = _git_folder(top)
    remote = _ORIGIN.search(_read(os.path.join(git, "config")))
    # Worktrees share the name of the main one.
    main = os.path.dirname(git) if os.path.basename(git) == ".git" else top
    found = (remote and _last_part(remote[1])) or os.path.basename(main)
    return "".join(filter(str.isprintable, found))


def path_within(folder: object, file: str) -> str | None:
    """The file's path from the root of the folder's repository, or of any worktree of it."""
    folder = os.path.realpath(_absolute(folder))
    file = os.path.realpath(os.path.join(folder, os.path.expanduser(file)))  # noqa: PTH111
    if (top := _top(folder)) is None:
        return None
    # A worktree may lie inside the main one, and a submodule inside either.
    ours, root = os.path.realpath(_git_folder(top)), _top(file)
    while root and os.path.realpath(_git_folder(root)) != ours:
        root = _top(parent) if (parent := os.path.dirname(root)) != root else None
    return os.path.relpath(file, root).replace(os.sep, "/") if root else None


def _absolute(folder: object) -> str:
    return os.path.abspath(folder if isinstance(folder, str) else "")


def _git_folder(top: str) -> str:
    """The one that all worktrees share."""
    git = os.path.join(top, ".git")
    # In a worktree or submodule, `.git` is a file that names the real folder.
    git = os.path.join(top, _read(git).removeprefix("gitdir: ") or ".git")
    return os.path.normpath(os.path.join(git, _read(os.path.join(git, "commondir"))))


def _top(folder: str) -> str | None:
    if os.path.exists(os.path.join(folder, ".git")):
        return folder
    parent = os.path.dirname(folder)
    return None if parent == folder else _top(parent)


def _last_part(remote: str) -> str:
    path = re.sub(r"^[\w+]+://[^/]*|\?.*", "", remote.strip())
    # `git clone .` leaves a remote that ends in a dot.
    parts = (part.removesuffix(".git") for part in reversed(re.split(r"[/\\:]", path)))
    return next((part for part in parts if part.strip(".")), "")


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""
