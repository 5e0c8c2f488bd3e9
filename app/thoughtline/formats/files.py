"""Writes a file so that it is never seen half done."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from thoughtline.errors import Conflict, InvalidInput

STANDARD_STREAM = Path("-")


@contextlib.contextmanager
def whole(path: Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """The file gets its name once it is on disk. Only its owner may read it."""
    try:
        if path.is_file() and not overwrite:
            raise Conflict(f"{path} exists. Choose another name, or pass --overwrite.")
        # A pipe or a device is written to, never replaced.
        with path.open("wb") if path.exists() and not path.is_file() else _renamed(path) as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}.") from None


@contextlib.contextmanager
def _renamed(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(".partial", ".thoughtline-", target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(partial).replace(target)
    finally:
        Path(partial).unlink(missing_ok=True)
