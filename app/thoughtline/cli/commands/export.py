"""`thoughtline export`: one session or all, to standard output, a file or a folder."""

import contextlib
import json
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, Overwrite
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.errors import InvalidInput, UnknownSession
from thoughtline.formats import files, record_folder
from thoughtline.formats.media_types import SUFFIXES, Format

if TYPE_CHECKING:
    from thoughtline.tools.toolsets.notes.notes import ListedSession

_Documents = AsyncIterator[tuple[str, str]]
"""Each session's id, with its export."""


_BY_ENDING: dict[str, Format] = {".decision.md": "decision", ".md": "markdown", ".mmd": "mermaid"}


def export(
    session: Annotated[str | None, typer.Argument(help="A session's id. Default: all.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every session of the workspace.")] = False,
    format: Annotated[
        Format | None,
        typer.Option("--format", "-f", help="Default: by the output's ending, or else json."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A file, or a folder/ for a file per session."
        ),
    ] = None,
    project: Annotated[str | None, typer.Option(help="Of all, only this project's.")] = None,
    numbered: Annotated[
        bool,
        typer.Option(
            "--numbered", help="Write decision records into the folder as NNNN-its-title.md."
        ),
    ] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Export sessions as a lossless archive, Markdown, a Mermaid graph or a decision record."""
    path = None if output in (None, "-") else Path(output or "")
    is_folder = path is not None and (path.is_dir() or str(output).endswith(("/", os.sep)))
    chosen = format or ("decision" if numbered else _format_of(output or ""))
    if numbered and (chosen != "decision" or path is None):
        raise InvalidInput("--numbered is for decision records, with a folder as --output.")
    if session and every:
        raise InvalidInput("give a session's id or --all, not both.")
    if chosen == "mermaid" and not (session or is_folder):
        raise InvalidInput("a graph shows one session. Give its id, or a folder with --output.")

    async def write(tools: tool_client.Tools) -> dict[str, Path | None]:
        documents = _documents(tools, session, chosen, project)
        if path and numbered:
            return await _as_numbered_records(documents, path, overwrite)
        if path and is_folder:
            return await _into_folder(documents, chosen, path, overwrite)
        if as_json and not path and chosen != "json":
            terminal.print_json([{"session_id": i, "content": c} async for i, c in documents])
            return {}
        with _opened(path, overwrite) as put:
            return dict.fromkeys(await _into_one_file(documents, chosen, put), path)

    written = tool_client.run(write, Use.READ)
    if path and as_json:
        terminal.print_json([{"session_id": key, "file": str(to)} for key, to in written.items()])
    elif path:
        terminal.inform(f"Exported {text.counted(len(written), 'session')} to {path}.")


async def fetch(tools: tool_client.Tools, session_id: str, format: Format) -> str:
    return str((await tools.call("read_session", session_id=session_id, format=format))["content"])


def _format_of(name: str) -> Format:
    fitting = (format for ending, format in _BY_ENDING.items() if name.lower().endswith(ending))
    return next(fitting, "json")


async def _documents(
    tools: tool_client.Tools, session_id: str | None, format: Format, project: str | None
) -> _Documents:
    if session_id:
        yield session_id, await fetch(tools, session_id, format)
        return
    # An archive has everything, and imported history is listed only when it is asked for.
    listed = {
        each["id"]: each
        for source in ((None, "*") if format == "json" else (None,))
        async for each in tools.items(
            "list_sessions", "sessions", project=project, source=source, limit=100
        )
    }
    wanted = [each for each in listed.values() if format != "decision" or _is_concluded(each)]
    if private := sum(bool(each.get("private")) for each in wanted):
        counted = text.counted(private, "private session")
        if format == "json":
            terminal.inform(f"This includes {counted}, which anyone with the file can read.")
        else:
            # Documents are for passing on, and decision records usually go into a repository.
            wanted = [each for each in wanted if not each.get("private")]
            terminal.inform(f"Left out {counted}. To export one, give its id.")
    for _, found in sorted((each["created_at"], each["id"]) for each in wanted):
        # A session may have been deleted since it was listed.
        with contextlib.suppress(UnknownSession):
            yield found, await fetch(tools, found, format)


def _is_concluded(listed: "ListedSession") -> bool:
    return listed["status"] == "finalized" or bool(listed.get("concluded"))


async def _as_numbered_records(
    documents: _Documents, path: Path, overwrite: bool
) -> dict[str, Path | None]:
    """A session that has a record there keeps it, since someone may have edited it."""
    folder = record_folder.read(path)
    written: dict[str, Path | None] = {}
    async for session_id, content in documents:
        earlier = folder.by_session.get(session_id)
        if earlier and not overwrite:
            terminal.inform(f"Kept {earlier}, of session {session_id}. --overwrite rewrites it.")
            continue
        written[session_id] = earlier or folder.next_path(content)
        with _opened(written[session_id], overwrite) as put:
            put(content)
        terminal.inform(f"Wrote {written[session_id]}.")
    return written


async def _into_folder(
    documents: _Documents, format: Format, folder: Path, overwrite: bool
) -> dict[str, Path | None]:
    written: dict[str, Path | None] = {}
    async for session_id, content in documents:
        written[session_id] = folder / Path(session_id + SUFFIXES[format]).name
        with _opened(written[session_id], overwrite) as put:
            put(content)
    return written


async def _into_one_file(
    documents: _Documents, format: Format, put: Callable[[str], object]
) -> list[str]:
    """Writes each session as it arrives, so that only one is in memory."""
    from thoughtline.formats.writers import archive

    written: list[str] = []
    async for session_id, content in documents:
        if format == "json":
            (entry,) = json.loads(content)["sessions"]
            put((archive.BETWEEN if written else archive.OPENING) + archive.entry_text(entry))
        else:
            put(f"\n{content}" if written else content)
        written.append(session_id)
    if format == "json":
        put(archive.CLOSING if written else archive.dumps([]))
    return written


@contextlib.contextmanager
def _opened(path: Path | None, overwrite: bool) -> Iterator[Callable[[str], object]]:
    if path is not None:
        with files.writing(path, overwrite=overwrite) as file:
            yield lambda content: file.write(content.encode())
    elif sys.stdout.isatty():
        yield lambda content: sys.stdout.write(terminal.escape_controls(content))
    else:
        yield lambda content: sys.stdout.buffer.write(content.encode())
