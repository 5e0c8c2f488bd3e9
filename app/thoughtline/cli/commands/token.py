"""`thoughtline token`. It works on the database, server running or not."""

from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.options import AsJson, GivenRole, InWorkspace
from thoughtline.cli.target import Use
from thoughtline.errors import InvalidInput
from thoughtline.models import JsonObject, Role

if TYPE_CHECKING:
    from thoughtline.db import Database
    from thoughtline.settings import Settings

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
) -> None:
    """Create a token and print it. It is shown only this once."""
    from thoughtline.core.accounts import accounts, members, tokens

    expires_at = tokens.parse_expiry(expires, zone=None)

    async def create(db: "Database", own: "Settings") -> str:
        caller = await accounts.local_caller(db, workspace or own.workspace, own.member)
        warning = await members.name_warning(db, caller, member)
        _, secret = await tokens.create(db, caller, member, role, expires_at)
        if warning:
            terminal.inform(f"Warning: {warning}")
        return secret

    print(target.on_database(create, Use.ADD))


@commands.command("list")
def list_tokens(
    workspace: Annotated[
        str | None, typer.Option("--workspace", "-w", help="Only this workspace's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List tokens, approved clients, accounts and invitations, with their state and last use."""
    from thoughtline.core.accounts import accounts, grants

    columns = ["id", "workspace", "member", "role", "status", "expires_at", "last_used_at"]
    columns += ["kind", "name"]

    async def collect(db: "Database", own: "Settings") -> list[JsonObject]:
        names = [workspace] if workspace else [w.name for w in await accounts.list_workspaces(db)]
        return [
            {field: getattr(each, field) for field in (*columns, *_IN_JSON_ONLY)}
            for name in names
            for each in await grants.list_all(db, await accounts.operator(db, name, own.member))
        ]

    terminal.print_records(target.on_database(collect, Use.READ), columns, as_json)


@commands.command("revoke")
def revoke_token(
    which: Annotated[
        str | None, typer.Argument(metavar="[TOKEN]", help="A listed id, or the token itself.")
    ] = None,
    member: Annotated[
        str | None, typer.Option("--member", "-m", help="Revoke every token of this member.")
    ] = None,
    workspace: Annotated[
        str | None,
        typer.Option("--workspace", "-w", help="With --member: only there. Default: everywhere."),
    ] = None,
) -> None:
    """Revoke a token, or all of a member's. Every replica refuses them within five seconds."""
    if which is not None and member is None and workspace is None:
        _revoke_one(which)
    elif which is None and member is not None:
        _revoke_member(member, workspace)
    else:
        raise InvalidInput("give either a token, or --member with or without --workspace.")


def _revoke_one(which: str) -> None:
    from thoughtline.core.accounts import accounts, grants

    async def revoke(db: "Database", own: "Settings") -> None:
        grant = await grants.locate(db, which)
        caller = await accounts.operator(db, grant.workspace, own.member)
        await grants.revoke(db, caller, grant.id)
        terminal.inform(f"Revoked {grant.id}, the {grant.role} {grant.kind} of {grant.member}.")
        if warning := grants.account_warning(grant, await grants.list_all(db, caller)):
            terminal.inform(f"Warning: {warning}")

    target.on_database(revoke)


def _revoke_member(member: str, workspace: str | None) -> None:
    from thoughtline.core.accounts import accounts, grants, members

    async def revoke(db: "Database", own: "Settings") -> None:
        for name in await members.locate(db, member) if workspace is None else [workspace]:
            caller = await accounts.operator(db, name, own.member)
            revoked = await grants.revoke_member(db, caller, member)
            for token in revoked:
                terminal.inform(
                    f"Revoked {token.id}, the {token.role} {token.kind} of {member} in {name}."
                )
            if not revoked:
                terminal.inform(f"{member} has no token left to revoke in {name}.")
            tokens = await grants.list_all(db, caller)
            with_access = [token.member for token in tokens if token.status == "active"]
            for other in members.namesakes(member.strip(), with_access):
                terminal.inform(f"Warning: {other} is another member, and keeps access to {name}.")

    target.on_database(revoke)
