"""`thoughtline workspace`. It works on the database, server running or not."""

import dataclasses
import sys
from typing import Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.options import AsJson
from thoughtline.cli.target import Use
from thoughtline.errors import InvalidInput
from thoughtline.models import Secrets, without_none

commands = typer.Typer(
    name="workspace", help="Create, list, set and delete workspaces.", no_args_is_help=True
)

WorkspaceName = Annotated[str, typer.Argument(metavar="NAME", help="The workspace's name.")]


@commands.command("create")
def create_workspace(name: WorkspaceName) -> None:
    """Create an empty workspace."""
    from thoughtline.core.accounts import accounts

    made = target.on_database(
        lambda db, own: accounts.create_workspace(db, name, own.member), Use.ADD
    )
    terminal.inform(f"Created the workspace {made.workspace}. Next: `thoughtline token create`.")


@commands.command("list")
def list_workspaces(as_json: AsJson = False) -> None:
    """List the workspaces, with their numbers of members and sessions."""
    from thoughtline.core.accounts import accounts

    found = target.on_database(lambda db, _: accounts.list_workspaces(db), Use.READ)
    rows = [dataclasses.asdict(each) for each in found]
    terminal.print_records(rows, ["name", "members", "sessions", "created_at"], as_json)


@commands.command("set")
def set_policy(
    name: WorkspaceName,
    secrets: Annotated[
        Secrets | None, typer.Option(help="What to do when a credential is written.")
    ] = None,
    prune: Annotated[
        str | None,
        typer.Option(
            "--prune",
            "--prune-older-than",
            metavar="AGE",
            help="Every hour, delete sessions older than this, such as 90d. Or `off`.",
        ),
    ] = None,
    prune_empty: Annotated[
        bool | None,
        typer.Option("--prune-empty/--prune-all", help="Prune only sessions with no finding."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change a workspace's rules. With no option, show them."""
    from thoughtline.core.accounts import accounts, policies
    from thoughtline.core.upkeep import ages, pruning

    age = None if prune is None else ages.of_rule(prune)
    changes = without_none({"secrets": secrets, "prune": age, "prune_empty": prune_empty})
    use = Use.CHANGE if changes else Use.READ
    caller = target.on_database(lambda db, own: accounts.operator(db, name, own.member), use)
    policy = target.on_database(lambda db, _: policies.change(db, caller, **changes), use)
    row = {"name": caller.workspace, **dataclasses.asdict(policy)}
    if as_json:
        terminal.print_json(row)
    else:
        terminal.print_table(list(row), [list(row.values())])
    if warning := target.on_database(lambda db, _: pruning.rule_warning(db, caller, policy), use):
        terminal.inform(warning)


@commands.command("delete")
def delete_workspace(
    name: WorkspaceName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a workspace and everything in it, for good."""
    from thoughtline.core.accounts import accounts
    from thoughtline.core.upkeep import workspace_deletion

    caller = target.on_database(lambda db, own: accounts.operator(db, name, own.member))
    if not yes:
        if not sys.stdin.isatty():
            raise InvalidInput("deleting a workspace cannot be undone. Add --yes to go ahead.")
        typer.confirm(f"Delete {name} with all its sessions, knowledge and tokens?", abort=True)
    target.on_database(lambda db, _: workspace_deletion.delete(db, caller))
    terminal.inform(f"Deleted the workspace {caller.workspace}.")
