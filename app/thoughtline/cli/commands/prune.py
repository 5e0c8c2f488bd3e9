"""`thoughtline prune`: previews with `prune_sessions`, asks, and confirms."""

import functools
import sys
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, OnDatabase, Yes
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.errors import InvalidInput

if TYPE_CHECKING:
    from thoughtline.tools.toolsets.curating import PruneResult

SESSIONS_LISTED = 10_000


def prune(
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Time since the last step, such as 90d, or a date."),
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="What was imported from this source, such as git:shop.")
    ] = None,
    empty: Annotated[bool, typer.Option("--empty", help="Only sessions with no finding.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also those still in use, such as by open next actions.")
    ] = False,
    workspace: OnDatabase = None,
    yes: Yes = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List, and delete nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete old sessions, or those from one source. Other members' private sessions stay."""
    from thoughtline.core.upkeep import ages

    if older_than is None and not source:
        raise InvalidInput("say what to delete, with --older-than or --source.")
    # A date is read here, in this machine's time zone, which no server knows.
    before = "0s" if older_than is None else ages.cutoff(older_than, zone=None).isoformat()
    wanted = {"older_than": before, "source": source, "empty": empty, "force": force}
    use = Use.READ if dry_run else Use.CHANGE
    call = functools.partial(
        tool_client.call, "prune_sessions", use, workspace, limit=SESSIONS_LISTED, **wanted
    )
    result: PruneResult = call()
    goes_on = not dry_run and "confirm" in result
    if not as_json:
        _print_sessions(result)
    if not (goes_on and yes):
        terminal.inform(result["message"])
    if goes_on:
        if not yes:
            terminal.confirm(
                "Delete for good, with their handoffs and exports?",
                "nothing was deleted. It cannot be undone: add --yes to go ahead.",
            )
        result = _confirm_all(call, result)
    if as_json:
        terminal.print_json(result)


def _confirm_all(call: Callable[..., "PruneResult"], result: "PruneResult") -> "PruneResult":
    """Each call deletes as much as it has time for. Returns their results as one."""
    deleted, count = [], 0
    while "confirm" in result:
        result = call(confirm=result["confirm"])
        terminal.inform(result["message"])
        deleted += result["sessions"]
        count += result["deleted_count"]
    return result | {"sessions": deleted, "deleted_count": count}


def _print_sessions(result: "PruneResult") -> None:
    rows = [
        [
            old["session_id"],
            datetime.fromisoformat(old["updated_at"]),
            old["step_count"],
            old["author"],
            f"keep: {old['kept_for']}" if "kept_for" in old else "delete",
            text.line(old["title"], 70),
        ]
        for old in (*result["sessions"], *result["kept"])
    ]
    if rows:
        terminal.print_table(["session", "last step", "steps", "author", "plan", "title"], rows)
        sys.stdout.flush()
