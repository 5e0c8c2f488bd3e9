"""`thoughtline redact`. It reads the text from stdin, to keep it out of the shell's history."""

import sys
from typing import Annotated, Any

import typer

from thoughtline.cli import target, terminal, tool_client
from thoughtline.cli.options import AsJson, DryRun, OnDatabase, Yes
from thoughtline.cli.target import Use
from thoughtline.errors import InvalidInput
from thoughtline.formats.parsing import decoding
from thoughtline.models import JsonObject

PLACES_LISTED = 10_000


def redact(
    workspace: OnDatabase = None,
    scan: Annotated[
        bool, typer.Option("--scan", help="List where credentials are, and read no text.")
    ] = False,
    step: Annotated[
        str | None, typer.Option(metavar="ID", help="Only in this step, which you wrote.")
    ] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="With --step: all that it says, so read no text.")
    ] = False,
    vacuum: Annotated[
        bool, typer.Option("--vacuum", help="Only rewrite the SQLite file, while writers wait.")
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Replace the text on standard input everywhere in a workspace, for good."""
    if sum((scan, vacuum, bool(step))) > 1 or (whole and not step):
        raise InvalidInput("give one of --scan, --vacuum and --step. --whole goes with --step.")
    if vacuum:
        _vacuum()
    elif scan:
        _scan(workspace, as_json)
    else:
        arguments = {
            "text": None if whole else _read_text(),
            "step_id": step,
            "everywhere": not step,
        }
        if dry_run or not yes:
            _show(_call(workspace, **arguments, dry_run=True), as_json and dry_run)
            if dry_run:
                return
            _confirm()
        _show(_call(workspace, **arguments), as_json, with_places=yes)


def _read_text() -> str:
    from thoughtline.core.upkeep import redaction

    if sys.stdin.isatty():
        terminal.inform("Paste the text to redact, then press Enter and Ctrl-D.")
    return redaction.checked(decoding.decode(sys.stdin.buffer.read(), []))


def _confirm() -> None:
    """Standard input held the text, so the answer comes from the terminal itself."""
    if not sys.stderr.isatty():
        raise InvalidInput(
            "nothing was changed. Redacting cannot be undone: add --yes to go ahead."
        )
    print(
        "Redact it, in private sessions too? This cannot be undone. [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    with open("CON" if sys.platform == "win32" else "/dev/tty") as keyboard:  # noqa: PTH123
        if keyboard.readline().strip().lower() not in ("y", "yes"):
            raise typer.Abort


def _call(workspace: str | None, **arguments: object) -> Any:
    use = Use.READ if arguments.get("dry_run") or arguments.get("scan") else Use.CHANGE
    return tool_client.call("redact", use, workspace, limit=PLACES_LISTED, **arguments)


def _scan(workspace: str | None, as_json: bool) -> None:
    """On the database, and with no workspace named, it goes through all of them."""
    from thoughtline.core.accounts import accounts

    names = [workspace]
    if not (workspace or target.settings_for().url):
        with target.database(Use.READ) as local:
            names = [each.name for each in local.run(accounts.list_workspaces)]
    results = [{"workspace": name} | _call(name, scan=True) for name in names]
    if as_json:
        terminal.print_json(results)
        return
    for result in results:
        if len(results) > 1:
            print(terminal.escape_controls(f"Workspace {result['workspace']}:"), flush=True)
        _show(result, as_json=False)


def _show(result: JsonObject, as_json: bool, *, with_places: bool = True) -> None:
    if as_json:
        terminal.print_json(result)
        return
    if with_places and result["places"]:
        terminal.print_table(
            ["kind", "session", "step", "found", "name"], map(_row, result["places"])
        )
        sys.stdout.flush()
    terminal.inform(result["message"], *result.get("warnings", ()))


def _row(place: JsonObject) -> list[object]:
    ids = place.get("session_id"), place.get("step_id")
    return [place["kind"], *ids, ", ".join(place.get("found", ())), place.get("name")]


def _vacuum() -> None:
    with target.database() as local:
        warnings = local.loop.run(local.db.erase_traces(thoroughly=True))
    terminal.inform(*warnings or ["Rewrote the database's file."])
    if warnings:
        raise typer.Exit(1)
