"""Finds the files that a command was given, turns each into text, and sends that.

The readers are imported late: they are slow to load, and are seldom needed to send a file.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from thoughtline.cli import tool_client
from thoughtline.core import text
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.formats import files
from thoughtline.formats.parsing import decoding

T = TypeVar("T")

# Even if JSON spells every character with six bytes, a part fits in one request.
PART_CHARS = 3_000_000
PEEK_BYTES = 4_096
PEEK_LINES_BYTES = 2**23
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

    @property
    def is_transcript(self) -> bool:
        with contextlib.suppress(NotFound):
            size = PEEK_LINES_BYTES if self.path.suffix == ".jsonl" else PEEK_BYTES
            start = read_bytes(self.path, size) if self.path.is_file() else b""
            # No other format begins with so long a line.
            is_huge = len(start) == PEEK_LINES_BYTES and b"\n" not in start
            return is_huge or decoding.is_transcript(start.decode(errors="replace"))
        return False

    def read(self, repairs: list[str], as_source: "Callable[[Found, str], T | None]") -> str | T:
        """What `as_source` makes of the text, or else the text for the server to read."""
        path = self.path
        start = read_bytes(path, PEEK_BYTES) if path.is_file() else b""
        if start.startswith(SQLITE_MAGIC):
            return _store_as_archive(path, repairs)
        if self.in_folder and EXAMPLE_SUFFIXES.intersection(path.suffixes):
            raise decoding.Unrecognised("the file is an example. Name it to import it.")
        decoding.decode(start, [])  # Refuses a binary file before all of it is read.
        content = decoding.decode(read_bytes(path), repairs)
        # One that came through a pipe must not leave this machine whole.
        decoding.refuse_transcript(content)
        if (source := as_source(self, content)) is not None:
            return source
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


async def send(tools: tool_client.Tools, content: str, **arguments: object) -> Any:
    if not tools.is_remote or len(content) <= PART_CHARS:
        return await tools.call("import_session", content=content, **arguments)
    starts = range(0, len(content), PART_CHARS)
    # The upload is named by its content, so that a retry replaces the first attempt's parts.
    upload = hashlib.sha256(content.encode()).hexdigest()
    warnings: list[str] = []
    for part, start in enumerate(starts, 1):
        piece = {"content": content[start : start + PART_CHARS], "part": part, "parts": len(starts)}
        result = await tools.call("import_session", upload=upload, **piece, **arguments)
        warnings += result.get("warnings", ())
    return result | {"warnings": list(dict.fromkeys(warnings))}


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
