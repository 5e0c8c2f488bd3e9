"""Finds the files that a command was given, and turns each into text that a tool can take."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from thoughtline.core import text
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.formats import archive, decoding, detection, files, knowledge_file, notes_store
from thoughtline.formats.decoding import Unrecognised
from thoughtline.formats.drafts import Reading
from thoughtline.models import JsonObject

PEEK_BYTES = 4_096
FOREIGN_FOLDERS = {".git", ".venv", "__pycache__", "node_modules", "venv"}
EXAMPLE_SUFFIXES = {".example", ".sample", ".template"}


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    in_folder: bool
    """Then it may be any file at all, and is skipped if its format is unknown."""

    @property
    def name(self) -> str:
        return "" if self.path == files.STANDARD_STREAM else text.storable(self.path.name)

    def read(self, reading: Reading) -> tuple[str, JsonObject]:
        """The text to send, and what is known of the file that the text does not show."""
        path = self.path
        start = read_bytes(path, PEEK_BYTES) if path.is_file() else b""
        if start.startswith(notes_store.MAGIC):
            sessions = (archive.entry(each.transcript) for each in notes_store.read(path, reading))
            return archive.dumps(sessions), {"format": "notes-sqlite"}
        if self.in_folder and EXAMPLE_SUFFIXES.intersection(path.suffixes):
            raise Unrecognised("the file is an example. Name it to import it.")
        decoding.refuse_binary(start)
        content = decoding.decode(read_bytes(path), reading.repairs)
        if self.in_folder:
            detection.check(content)
        elif not content.strip():
            raise InvalidInput("line 1: the file is empty.")
        elif path.stem == "config" and not _is_recognised(content):
            content = knowledge_file.dumps(knowledge_file.read(content, reading.repairs, path.name))
        return content, {}


def files_in(path: Path) -> Iterator[Found]:
    """By name, which for handoffs is by time."""
    if not path.is_dir():
        yield Found(path, in_folder=False)
        return
    unlisted: list[OSError] = []
    for folder, inner, names in os.walk(path, onerror=unlisted.append):
        inner[:] = sorted(set(inner) - FOREIGN_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names))
        yield from (Found(file, in_folder=True) for file in paths if file.is_file())
    # Reading these fails too, which tells the user that they were left out.
    yield from (Found(Path(error.filename), in_folder=False) for error in unlisted)


def read_bytes(path: Path, size: int = -1) -> bytes:
    try:
        with files.reading(path) as file:
            return file.read(size)
    except OSError as error:
        raise NotFound(f"cannot read {path}: {error.strerror}.") from None


def _is_recognised(content: str) -> bool:
    try:
        detection.check(content)
    except Unrecognised:
        return False
    return True
