"""The backup file: JSON lines in gzip, ending in a checksum. docs/import-export.md defines it."""

import codecs
import contextlib
import gzip
import hashlib
import io
import itertools
import zlib
from collections.abc import Callable, Generator, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pydantic_core

from thoughtline.core.transfer import backup, restore
from thoughtline.db import Database, schema
from thoughtline.errors import InvalidInput, UnsupportedSchema
from thoughtline.formats import files
from thoughtline.models import iso, now

FORMAT = "thoughtline-backup"
VERSION = 1

_GZIP = b"\x1f\x8b"
_GZIP_LEVEL = 1
_BUFFER_BYTES = 2**18
_HEADER_BYTES = 10_000


async def save(
    db: Database,
    path: Path,
    *,
    workspace: str | None = None,
    overwrite: bool = False,
    report: Callable[[int, int], None] = lambda *_: None,
) -> backup.Summary:
    with (
        files.writing(path, overwrite=overwrite) as raw,
        # Gzip is several times slower when it is given a line at a time.
        io.BufferedWriter(gzip.GzipFile("", "wb", _GZIP_LEVEL, raw), _BUFFER_BYTES) as file,
    ):
        checksum = hashlib.sha256()

        def write(value: object) -> None:
            line = pydantic_core.to_json(value, bytes_mode="hex") + b"\n"
            checksum.update(line)
            file.write(line)

        revision = schema.known_revisions()[-1]
        write({"format": FORMAT, "version": VERSION, "schema": revision, "created_at": iso(now())})
        summary = await backup.snapshot(
            db, workspace, lambda r: write(vars(r) if isinstance(r, backup.Columns) else r), report
        )
        write({"sha256": checksum.hexdigest()})
    return summary


async def load(
    db: Database,
    path: Path,
    *,
    workspace: str | None = None,
    rename: str | None = None,
    report: Callable[[int], None] = lambda _: None,
) -> restore.Restored:
    """Damage in the file rolls the restore back. `verify` finds it without the database."""
    with contextlib.closing(_checked_lines(path)) as blocks:
        made_at, revision = next(blocks).header
    return await restore.add(
        db, lambda: records(path, report), made_at, revision, only=workspace, rename=rename
    )


def verify(path: Path, report: Callable[[int, int], None]) -> int:
    """Returns the number of lines. `report` is told how many bytes are read, and of how many."""
    last = 0
    for block in _checked_lines(path):
        last = block.first_number + len(block.lines)
        report(block.bytes_read, path.stat().st_size)
    return last


def records(path: Path, report: Callable[[int], None] = lambda _: None) -> Iterator[backup.Record]:
    """`report` is told how many lines have been read."""
    for block in _checked_lines(path):
        for number, line in enumerate(block.lines, block.first_number):
            try:
                value = pydantic_core.from_json(line)
                yield value if isinstance(value, list) else backup.Columns(**value)
            except (ValueError, TypeError):
                raise _damaged(f"line {number} is neither a row nor a table's heading") from None
        report(block.first_number + len(block.lines))


class _Block(NamedTuple):
    lines: list[bytes]
    first_number: int
    bytes_read: int
    header: tuple[datetime, str]


def _checked_lines(path: Path) -> Generator[_Block, None, None]:
    """Yields the lines between the header and the checksum, then raises unless it matches."""
    number = 0
    try:
        with path.open("rb") as raw:
            is_packed = raw.peek(2).startswith(_GZIP)
            file = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if is_packed else raw
            header = _with_lf(file.readline(_HEADER_BYTES).removeprefix(codecs.BOM_UTF8))
            stated = _check_header(header)
            checksum, number = hashlib.sha256(header), 1
            while read := file.readlines(_BUFFER_BYTES):
                lines = list(itertools.takewhile(_is_content, map(_with_lf, read)))
                checksum.update(b"".join(lines))
                yield _Block(lines, number + 1, raw.tell(), stated)
                number += len(lines)
                if ending := read[len(lines) :]:
                    after = map(bytes.strip, itertools.chain(ending[1:], file))
                    if checksum.hexdigest().encode() not in ending[0] or any(after):
                        raise _damaged("its checksum does not match what it holds")
                    return
    except EOFError:
        pass
    except (gzip.BadGzipFile, zlib.error):
        raise _damaged(f"it cannot be unpacked after line {number}") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}.") from None
    raise _damaged(f"it was cut off after line {number}")


def _is_content(line: bytes) -> bool:
    return not line.startswith(b'{"sha256":')


def _with_lf(line: bytes) -> bytes:
    """Git or an editor may have changed the line ends of a backup that was unpacked."""
    return line.rstrip(b"\r\n") + b"\n"


def _check_header(line: bytes) -> tuple[datetime, str]:
    """Returns when the backup was made, and of which schema."""
    header: Any = None
    with contextlib.suppress(ValueError):
        header = pydantic_core.from_json(line)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InvalidInput(
            "the file is not a Thoughtline backup. For an exported session or another "
            "server's file, use `thoughtline import`."
        )
    if header.get("version") != VERSION or header.get("schema") not in schema.known_revisions():
        raise UnsupportedSchema(
            "a newer Thoughtline made this backup. Upgrade, then restore it. Nothing was restored."
        )
    try:
        return datetime.fromisoformat(header["created_at"]).astimezone(UTC), header["schema"]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise _damaged("its first line has no date") from None


def _damaged(cause: str) -> InvalidInput:
    return InvalidInput(f"the backup is damaged: {cause}. Nothing was restored. Use another copy.")
