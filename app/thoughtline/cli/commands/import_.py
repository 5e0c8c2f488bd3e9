"""`thoughtline import`: sends each file to `import_session`."""

import hashlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from thoughtline import errors
from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, DryRun
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.models import JsonObject

if TYPE_CHECKING:
    from rich.progress import Progress

    from thoughtline.cli.import_sources import Found
    from thoughtline.tools.toolsets.notes.transfer import ImportResult

# Even if JSON spells every character with six bytes, a part fits in one request.
PART_CHARS = 3_000_000
# These errors would hit every other file too, so they stop the command.
FATAL = errors.Unauthorized, errors.Forbidden, errors.ServerUnreachable, errors.StorageUnavailable


def import_files(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Files or folders. `-` is standard input."),
    ],
    dry_run: DryRun = False,
    project: Annotated[
        str | None, typer.Option(help="The project for new sessions and for knowledge.")
    ] = None,
    split: Annotated[
        bool | None,
        typer.Option(
            "--split/--no-split",
            help="A session for each problem of a staged history. Default: for each new one.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Import other servers' files and our own archives. It only adds what is new."""
    from thoughtline.cli import import_sources

    files = [found for path in paths for found in import_sources.files_in(path)]
    options = {"dry_run": dry_run, "project": project, "split": split}

    async def send_all(tools: tool_client.Tools) -> list[JsonObject]:
        results = []
        with _progress_bar() as bar:
            for found in bar.track(files):
                results.append(await _import_file(tools, found, **options))
                if not as_json:
                    _print(results[-1])
        return results

    results = tool_client.run(send_all, Use.PREVIEW if dry_run else Use.ADD)
    statuses = [result["status"] for result in results]
    if as_json:
        terminal.print_json(results)
    elif len(results) > 1:
        read, skipped, failed = map(statuses.count, ("success", "skipped", "failed"))
        print(f"{text.counted(read, 'file')} read, {skipped} skipped, {failed} failed.")
    if "failed" in statuses:
        raise typer.Exit(1)
    if "success" not in statuses:
        raise errors.NotFound("no file there is in a format that can be imported.")


async def _import_file(tools: tool_client.Tools, found: "Found", **options: object) -> JsonObject:
    from thoughtline.formats.parsing import decoding

    repairs: list[str] = []
    file = {"file": text.storable(str(found.path))}
    try:
        content = found.read(repairs)
        result: JsonObject = await _send(tools, content, file_path=found.name, **options)
    except FATAL:
        raise
    except errors.ThoughtlineError as error:
        skipped = found.in_folder and isinstance(error, decoding.Unrecognised)
        return file | {"status": "skipped" if skipped else "failed", "error": str(error)}
    # A config.json is read both here and by the server, so a remark on it can come twice.
    repairs = list(dict.fromkeys([*repairs, *result.pop("warnings", ()), *result["repairs"]]))
    return file | result | {"repairs": repairs}


async def _send(tools: tool_client.Tools, content: str, **arguments: object) -> Any:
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


def _print(outcome: JsonObject) -> None:
    if outcome["status"] == "failed":
        terminal.inform(f"{outcome['file']}: {outcome['error']}")
    if outcome["status"] != "success":
        return
    result = cast("ImportResult", outcome)
    lines = [f"{outcome['file']} ({result['format']}): {result['message']}"]
    for session in result["sessions"]:
        lines.append(f"  {session['session_id']}  {text.line(session['title'], 70)}")
        lines += (f"    resume it as {name}" for name in session.get("handoffs") or ())
    if unlisted := result["session_count"] - len(result["sessions"]):
        lines.append(f"  and {text.counted(unlisted, 'more session')}")
    lines += (f"  note: {repair}" for repair in result["repairs"])
    print(terminal.escape_controls("\n".join(lines)), flush=True)


def _progress_bar() -> "Progress":
    from rich import console, progress

    columns = progress.SpinnerColumn(), progress.BarColumn(), progress.MofNCompleteColumn()
    return progress.Progress(
        "Importing",
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
