"""Finds the files that a command was given, and turns each into text that a tool can take.

The readers are imported late: they are slow to load, and are seldom needed to send a file.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from thoughtline.core import text
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.formats import files
from thoughtline.formats.parsing import decoding

PEEK_BYTES = 4_096
SQLITE_MAGIC = b"SQLite format 3\0"
SKIPPED_FOLDERS = {".git", ".venv", "__pycache__", "node_modules", "venv"}
EXAMPLE_SUFFIXES = {".example", ".sample", ".template"}


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    in_folder: bool
    """A file that was found by searching a folder is skipped if its format is unknown."""

    @property
    def name(self) -> str:
        return "" if self.path == files.STANDARD_STREAM else text.storable(self.path.name)

    def read(self, repairs: list[str]) -> str:
        path = self.path
        start = read_bytes(path, PEEK_BYTES) if path.is_file() else b""
        if start.startswith(SQLITE_MAGIC):
            return _store_as_archive(path, repairs)
        if self.in_folder and EXAMPLE_SUFFIXES.intersection(path.suffixes):
            raise decoding.Unrecognised("the file is an example. Name it to import it.")
        decoding.decode(start, [])  # Refuses a binary file before all of it is read.
        content = decoding.decode(read_bytes(path), repairs)
        if self.in_folder:
            _check(content)
        elif not content.strip():
            raise InvalidInput("line 1: the file is empty.")
        elif path.stem == "config":
            content = _as_config(content, path.name, repairs)
        return content


def files_in(path: Path) -> Iterator[Found]:
    """Sorted by name, which puts handoffs in order of time."""
    if not path.is_dir():
        yield Found(path, in_folder=False)
        return
    unlisted: list[OSError] = []
    for folder, inner, names in os.walk(path, onerror=unlisted.append):
        inner[:] = sorted(set(inner) - SKIPPED_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names))
        yield from (Found(file, in_folder=True) for file in paths if file.is_file())
    # A folder that cannot be listed is yielded too, so that reading it reports the error.
    yield from (Found(Path(error.filename), in_folder=False) for error in unlisted)


def read_bytes(path: Path, size: int = -1) -> bytes:
    try:
        with files.reading(path) as file:
            return file.read(size)
    except OSError as error:
        raise NotFound(f"cannot read {path}: {error.strerror}.") from None


def _check(content: str) -> None:
    from thoughtline.formats.readers import detection

    detection.check(content)


def _store_as_archive(path: Path, repairs: list[str]) -> str:
    from thoughtline.formats.readers import building, notes_store, own_archive
    from thoughtline.formats.writers import archive

    context = building.ReadContext(author="")
    found = notes_store.read(path, context)
    repairs += context.all_repairs()
    entries = [archive.entry(each.transcript) for each in found]
    return archive.entry_text({"format": own_archive.STORE_FORMAT, "sessions": entries})


def _as_config(content: str, name: str, repairs: list[str]) -> str:
    """Adds the projectKnowledge wrapper if it is missing, so that the server knows the format."""
    from thoughtline.formats import knowledge_file

    try:
        _check(content)
    except decoding.Unrecognised:
        return knowledge_file.dumps(knowledge_file.read(content, repairs, name))
    return content
