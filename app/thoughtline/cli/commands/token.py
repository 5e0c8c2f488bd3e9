"""`thoughtline token`. It works on the database, server running or not."""

from typing import Annotated

import typer

from thoughtline.cli import access, target, terminal
from thoughtline.cli.options import AsJson, GivenRole, InWorkspace
from thoughtline.cli.target import Use
from thoughtline.errors import InvalidInput
from thoughtline.models import Role

commands = typer.Typer(name="token", help="Create, list and revoke tokens.", no_args_is_help=True)

_IN_JSON_ONLY = ("created_at", "revoked_at", "parent_id")


@commands.command("create")
def create_token(
    member: Annotated[str, typer.Option("--member", "-m", help="The person or bot that holds it.")],
    workspace: InWorkspace = None,
    role: GivenRole = Role.WRITER,
    expires: Annotated[
        str, typer.Option(help="A span such as 30m (minutes), 12h, 90d or 1y, or a date.")
    ] = "never",
    same_person: access.SamePerson = False,
) -> None:
    """Create a token and print it. It is shown only this once."""
    from thoughtline.core.accounts import tokens

    expires_at = tokens.parse_expiry(expires, zone=None)
    with access.giving(workspace, member) as (local, caller):
        _, secret = local.run(
            tokens.create, caller, member, role, expires_at, same_person=same_person
        )
    print(secret)


@commands.command("list")
def list_tokens(
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Only this workspace's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List tokens, approved clients, accounts and invitations, with their state and last use."""
    from thoughtline.core.accounts import grants

    with target.database(Use.READ) as local:
        found = [each for at in local.callers(workspace) for each in local.run(grants.list_all, at)]
    columns = ["id", "workspace", "member", "role", "status", "expires_at", "last_used_at"]
    columns += ["kind", "name"]
    rows = [
        {name: getattr(each, name) for name in (*columns, *_IN_JSON_ONLY)}
        | {"status": each.status_under(local.settings)}
        for each in found
    ]
    terminal.print_records(rows, columns, as_json)
    if any(row["status"] == "off" for row in rows):
        terminal.inform(
            "Those that are off need OAuth or single sign-on, which these settings lack."
        )


@commands.command("revoke")
def revoke_token(
    which: Annotated[
        str | None, typer.Argument(metavar="[TOKEN]", help="A listed id, or the token itself.")
    ] = None,
    member: Annotated[
        str | None,
        typer.Option("--member", "-m", help="End all of this person's access, and bar them."),
    ] = None,
    address: Annotated[
        list[str] | None,
        typer.Option(help="With --member: an address of theirs to bar. It can be repeated."),
    ] = None,
    workspace: Annotated[
        str | None,
        typer.Option("--workspace", "-w", help="With --member: only there. Default: everywhere."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --member: report, and change nothing.")
    ] = False,
) -> None:
    """Revoke a token, or all of a person's. Every replica refuses them within five seconds."""
    if which is not None and member is None and workspace is None and not (address or dry_run):
        _revoke_one(which)
    elif which is None and member is not None:
        access.end(workspace, member, address or [], dry_run)
    else:
        raise InvalidInput("give either a token alone, or --member with its options.")


def _revoke_one(which: str) -> None:
    from thoughtline.core.access import leaving
    from thoughtline.core.accounts import bars, grants

    with target.database() as local:
        grant = local.run(grants.locate, which)
        caller = local.caller(grant.workspace)
        local.run(leaving.revoke, caller, grant.id)
        terminal.inform(f"Revoked {grant.id}, the {grant.role} {grant.kind} of {grant.member}.")
        if warning := grants.still_open(grant, local.run(grants.list_all, caller)):
            terminal.inform(f"Warning: {warning}")
        if grant.person:
            server = bars.whole_server(local.settings.member)
            others = local.run(leaving.follow_account, server, grant)
            where = grant.workspace if others else "every workspace, later ones too"
            terminal.inform(f"That account is barred from {where}.")
            for other in others:
                terminal.inform(f"Warning: {other.described} still works.")
