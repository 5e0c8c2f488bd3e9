"""`thoughtline workspace`. It works on the database, server running or not."""

import dataclasses
from typing import Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.options import AsJson, Yes
from thoughtline.cli.target import Use
from thoughtline.models import Secrets, without_none

commands = typer.Typer(
    name="workspace", help="Create, list, set and delete workspaces.", no_args_is_help=True
)

WorkspaceName = Annotated[str, typer.Argument(metavar="NAME", help="The workspace's name.")]


@commands.command("create")
def create_workspace(name: WorkspaceName) -> None:
    """Create an empty workspace."""
    from thoughtline.core.accounts import accounts

    with target.database(Use.ADD) as local:
        made = local.run(accounts.create_workspace, name, local.settings.member)
    terminal.inform(f"Created the workspace {made.workspace}. Next: `thoughtline token create`.")


@commands.command("list")
def list_workspaces(as_json: AsJson = False) -> None:
    """List the workspaces, with their numbers of members and sessions."""
    from thoughtline.core.accounts import accounts

    with target.database(Use.READ) as local:
        rows = [dataclasses.asdict(each) for each in local.run(accounts.list_workspaces)]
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
    with target.database(Use.CHANGE if changes else Use.READ) as local:
        caller = local.run(accounts.operator, name, local.settings.member)
        policy = local.run(policies.change, caller, **changes)
        row = {"name": caller.workspace, **dataclasses.asdict(policy)}
        if as_json:
            terminal.print_json(row)
        else:
            terminal.print_table(list(row), [list(row.values())])
        if warning := local.run(pruning.rule_warning, caller, policy):
            terminal.inform(warning)


@commands.command("delete")
def delete_workspace(name: WorkspaceName, yes: Yes = False) -> None:
    """Delete a workspace and everything in it, for good."""
    from thoughtline.core.accounts import accounts
    from thoughtline.core.upkeep import workspace_deletion

    with target.database() as local:
        caller = local.run(accounts.operator, name, local.settings.member)
        if not yes:
            terminal.confirm(
                f"Delete {name} with all its sessions, knowledge and tokens?",
                "deleting a workspace cannot be undone. Add --yes to go ahead.",
            )
        local.run(workspace_deletion.delete, caller)
    terminal.inform(f"Deleted the workspace {caller.workspace}.")
