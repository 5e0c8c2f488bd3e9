"""`thoughtline import`: sends files, and what is read from sources, to `import_session`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from thoughtline import errors
from thoughtline.cli import found_files, terminal, tool_client
from thoughtline.cli.options import AsJson, DryRun
from thoughtline.cli.target import Use
from thoughtline.core import dates, text
from thoughtline.formats.parsing import decoding
from thoughtline.models import JsonObject

if TYPE_CHECKING:
    from rich.progress import Progress

    from thoughtline.cli.import_sources import FileReader
    from thoughtline.formats.sources.entries import Item
    from thoughtline.tools.toolsets.notes.transfer import ImportResult

# These errors would hit every other file too, so they stop the command.
FATAL = errors.Unauthorized, errors.Forbidden, errors.ServerUnreachable, errors.StorageUnavailable


def import_files(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Files or folders. `-` is standard input."),
    ] = None,
    git: Annotated[
        list[Path] | None,
        typer.Option(metavar="REPO", help="The commits of this clone that explain something."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="With --git: from this date, or an age such as 90d.")
    ] = None,
    transcripts: Annotated[
        bool, typer.Option("--transcripts", help="The thoughts in this repository's agent chats.")
    ] = False,
    everywhere: Annotated[
        bool, typer.Option("--all", help="With --transcripts: the chats of every folder.")
    ] = False,
    private: Annotated[
        bool, typer.Option("--private", help="Keep the chats' thoughts to yourself.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about chats.")] = False,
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
    bring_back: Annotated[
        bool,
        typer.Option(
            "--bring-back", help="Also what was deleted here, and may have been redacted."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import commits, decision records, issues, chats, archives and other servers' files."""
    from thoughtline.cli import import_sources
    from thoughtline.core import projects

    found = [each for path in paths or () for each in found_files.files_in(path)]
    chats = dict.fromkeys(each.path for each in found if each.is_transcript)
    files = [each for each in found if not (each.path in chats or (private and each.in_folder))]
    if not (paths or git or transcripts):
        raise errors.InvalidInput("name a file or a folder, or give --git REPO or --transcripts.")
    for is_wrong, advice in (
        (since and not git, "--since goes with --git."),
        (everywhere and not transcripts, "--all goes with --transcripts."),
        (private and (git or files), "--private is for chats alone. Import the rest by itself."),
    ):
        if is_wrong:
            raise errors.InvalidInput(advice)
    label, start = projects.label(project), dates.parse(since, "since", None) if since else None
    histories = [import_sources.of_git(path, start) for path in git or ()]
    thought = []
    if chats or transcripts:
        chains = import_sources.of_chats(chats, here=transcripts, everywhere=everywhere)
        import_sources.confirm_chats(chains, private=private, ask=not (yes or dry_run))
        thought = import_sources.by_collection(chains, "chats")
    options = {"dry_run": dry_run, "bring_back": bring_back or None}
    results: list[JsonObject] = []

    def tell(result: JsonObject | None) -> None:
        results.extend(filter(None, [result]))
        if result and not as_json:
            _print(result, dry_run)

    async def send_all(tools: tool_client.Tools) -> None:
        read: list[list[Item]] = []
        reader = import_sources.FileReader(label)
        with _progress_bar() as bar:
            for file in bar.track(files) if files else ():
                tell(
                    await _import_file(
                        tools, file, reader, read, project=label, split=split, **options
                    )
                )
            # A record's successor has a later name, and a mark can only link to what is stored.
            items = (item for each in reversed(read) for item in each)
            sources = import_sources.by_collection(items, "files") if read else []
            for source in (*sources, *histories, *thought):
                receiver = None if dry_run and any(source is each for each in thought) else tools
                tracked = source._replace(items=bar.track(source.items, source.total))
                tell(await import_sources.send(receiver, tracked, label, **options))

    tool_client.run(send_all, Use.PREVIEW if dry_run else Use.ADD)
    statuses = [result["status"] for result in results]
    if as_json:
        terminal.print_json(results)
    elif len(files) > 1:
        of_files = [result["status"] for result in results if "file" in result]
        skipped, failed = map(of_files.count, ("skipped", "failed"))
        read = text.counted(len(files) - skipped - failed, "file")
        print(f"{read} read, {skipped} skipped, {failed} failed.")
    if "failed" in statuses:
        raise typer.Exit(1)
    if "success" not in statuses and not any("note" in result for result in results):
        raise errors.NotFound("no file there is in a format that can be imported.")


async def _import_file(
    tools: tool_client.Tools,
    found: found_files.Found,
    reader: "FileReader",
    read: "list[list[Item]]",
    **options: object,
) -> JsonObject | None:
    """A file that is a source is only added to `read`, to be sent with the others."""
    repairs: list[str] = []
    file = {"file": text.storable(str(found.path))}
    try:
        content = found.read(repairs, reader)
        if not isinstance(content, str):
            read.append(content)
            return None
        result: JsonObject = await found_files.send(tools, content, file_path=found.name, **options)
    except FATAL:
        raise
    except decoding.PassedOver as reason:
        return file | {"status": "skipped", "error": str(reason), "note": reason.message}
    except errors.ThoughtlineError as error:
        skipped = found.in_folder and isinstance(error, decoding.Unrecognised)
        return file | {"status": "skipped" if skipped else "failed", "error": str(error)}
    # A config.json is read both here and by the server, so a remark on it can come twice.
    repairs = list(dict.fromkeys([*repairs, *result.pop("warnings", ()), *result["repairs"]]))
    return file | result | {"repairs": repairs}


def _print(outcome: JsonObject, dry_run: bool) -> None:
    from thoughtline.cli import import_sources

    if outcome["status"] == "failed":
        terminal.inform(f"{outcome['file']}: {outcome['error']}")
        return
    if outcome["status"] == "skipped":
        lines = [f"{outcome['file']}: skipped, as {outcome['note']}"] if "note" in outcome else []
    elif "source" in outcome:
        lines = import_sources.report(outcome, dry_run=dry_run)
    else:
        lines = _of_file(outcome["file"], cast("ImportResult", outcome))
    lines += (f"  note: {repair}" for repair in outcome.get("repairs", ()))
    if lines:
        print(terminal.escape_controls("\n".join(lines)), flush=True)


def _of_file(name: str, result: "ImportResult") -> list[str]:
    lines = [f"{name} ({result['format']}): {result['message']}"]
    for session in result["sessions"]:
        lines.append(f"  {session['session_id']}  {text.line(session['title'], 70)}")
        lines += (f"    resume it as {name}" for name in session.get("handoffs") or ())
    if unlisted := result["session_count"] - len(result["sessions"]):
        lines.append(f"  and {text.counted(unlisted, 'more session')}")
    return lines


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
