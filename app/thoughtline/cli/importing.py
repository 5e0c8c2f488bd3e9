"""`thoughtline import`: finds the files, and sends each to `import_session`."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal
from thoughtline.core import text
from thoughtline.errors import InvalidInput, NotFound, ThoughtlineError
from thoughtline.models import JsonObject

if TYPE_CHECKING:
    from thoughtline.cli.calls import Tools
    from thoughtline.formats.drafts import Reading

STDIN = Path("-")
# Even if JSON spells every character with six bytes, a part fits in one request.
PART_CHARS = 3_000_000
PEEK_BYTES = 4_096
FOREIGN_FOLDERS = {".git", ".venv", "__pycache__", "node_modules", "venv"}
EXAMPLE_SUFFIXES = {".example", ".sample", ".template"}
# After these, no other file would fare better.
FATAL_CODES = ("UNAUTHORIZED", "FORBIDDEN", "SERVER_UNREACHABLE", "STORAGE_UNAVAILABLE")


@dataclass(frozen=True, slots=True)
class _Found:
    path: Path
    in_folder: bool
    """Then it may be any file at all, and is skipped if its format is unknown."""


def import_files(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Files or folders. `-` is standard input."),
    ],
    dry_run: terminal.DryRun = False,
    project: Annotated[
        str | None, typer.Option(help="The project for new sessions and for knowledge.")
    ] = None,
    as_json: terminal.AsJson = False,
) -> None:
    """Import other servers' files and our own archives. It only adds what is new."""
    from thoughtline.cli import calls

    files = [found for path in paths for found in _files_in(path)]

    async def send_all(tools: "Tools") -> list[JsonObject]:
        results = []
        with _progress(len(files)) as advance:
            for found in files:
                results.append(await _outcome(tools, found, dry_run=dry_run, project=project))
                if not as_json:
                    _print(results[-1])
                advance()
        return results

    results = calls.run(send_all)
    statuses = [result["status"] for result in results]
    if as_json:
        terminal.print_json(results)
    elif len(results) > 1:
        read, skipped, failed = map(statuses.count, ("success", "skipped", "failed"))
        print(f"{text.counted(read, 'file')} read, {skipped} skipped, {failed} failed.")
    if "failed" in statuses:
        raise typer.Exit(1)
    if "success" not in statuses:
        raise NotFound("no file there is in a format that can be imported.")


def read_bytes(path: Path, size: int = -1) -> bytes:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise NotFound(f"cannot read {path}: {error.strerror}.") from None


def _files_in(path: Path) -> Iterator[_Found]:
    """By name, which for handoffs is by time."""
    if not path.is_dir():
        yield _Found(path, in_folder=False)
        return
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(set(inner) - FOREIGN_FOLDERS)
        files = (Path(folder, name) for name in sorted(names))
        yield from (_Found(file, in_folder=True) for file in files if file.is_file())


async def _outcome(tools: "Tools", found: _Found, **options: object) -> JsonObject:
    from thoughtline.formats import decoding, drafts

    name = "" if found.path == STDIN else text.storable(found.path.name)
    reading = drafts.Reading(author="", name=name)
    file = {"file": text.storable(str(found.path))}
    try:
        content, known = _content(found, reading)
        result = await _send(tools, content, file_path=name, **options)
    except ThoughtlineError as error:
        if str(error).startswith(FATAL_CODES):
            raise
        skipped = found.in_folder and isinstance(error, decoding.Unrecognised)
        return file | {"status": "skipped" if skipped else "failed", "error": str(error)}
    repairs = [*reading.all_repairs(), *result.pop("warnings", ()), *result["repairs"]]
    return file | result | known | {"repairs": repairs}


def _content(found: _Found, reading: "Reading") -> tuple[str, JsonObject]:
    """The text to send, and what is known of the file that the text does not show."""
    from thoughtline.formats import archive, decoding, detection, knowledge_file, notes_store

    path = found.path
    start = read_bytes(path, PEEK_BYTES) if path.is_file() else b""
    if start.startswith(notes_store.MAGIC):
        sessions = (archive.entry(each.transcript) for each in notes_store.read(path, reading))
        return archive.dumps(sessions), {"format": "notes-sqlite"}
    if found.in_folder and EXAMPLE_SUFFIXES.intersection(path.suffixes):
        raise decoding.Unrecognised("the file is an example. Name it to import it.")
    decoding.refuse_binary(start)
    content = decoding.decode(read_bytes(path), reading.repairs)
    if found.in_folder:
        detection.check(content)
    elif path.stem == "config":
        try:
            detection.check(content)
        except decoding.Unrecognised:
            return knowledge_file.dumps(
                knowledge_file.read(content, reading.repairs, path.name)
            ), {}
    if not content.strip():
        raise InvalidInput("line 1: the file is empty.")
    return content, {}


async def _send(tools: "Tools", content: str, **arguments: object) -> JsonObject:
    if not tools.is_remote or len(content) <= PART_CHARS:
        return await tools.call("import_session", content=content, **arguments)
    starts = range(0, len(content), PART_CHARS)
    # A second attempt at the same file then takes the place of the first one's parts.
    upload = hashlib.sha256(content.encode()).hexdigest()
    for part, start in enumerate(starts, 1):
        piece = {"content": content[start : start + PART_CHARS], "part": part, "parts": len(starts)}
        result = await tools.call("import_session", upload=upload, **piece, **arguments)
    return result


def _print(result: JsonObject) -> None:
    if result["status"] == "failed":
        terminal.tell(f"{result['file']}: {result['error']}")
    if result["status"] != "success":
        return
    lines = [f"{result['file']} ({result['format']}): {result['message']}"]
    for session in result["sessions"]:
        lines.append(f"  {session['session_id']}  {text.line(session['title'], 70)}")
        lines += (f"    resume it as {name}" for name in session.get("handoffs", ()))
    if unlisted := result["session_count"] - len(result["sessions"]):
        lines.append(f"  and {text.counted(unlisted, 'more session')}")
    lines += (f"  note: {repair}" for repair in result["repairs"])
    print(terminal.harmless("\n".join(lines)), flush=True)


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    from rich import console, progress

    columns = progress.SpinnerColumn(), progress.BarColumn(), progress.MofNCompleteColumn()
    with progress.Progress(
        "Importing",
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
