"""`thoughtline invite` and `thoughtline admit`. They work on the database."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import access, target, terminal
from thoughtline.cli.options import AsJson, DryRun, GivenRole, InWorkspace, OnlyWorkspace
from thoughtline.cli.target import Use
from thoughtline.errors import Conflict, InvalidInput
from thoughtline.models import Caller, JsonObject, Role

if TYPE_CHECKING:
    from thoughtline.core.accounts.admission_rules import Claim
    from thoughtline.db import Database
    from thoughtline.settings import Settings

commands = typer.Typer(
    name="admit", help="Rules for who may sign in with a company account.", no_args_is_help=True
)

Domain = Annotated[str | None, typer.Option(help="A verified e-mail domain, such as example.com.")]
Group = Annotated[str | None, typer.Option(help="A group at the identity provider.")]


def invite(
    member: Annotated[str, typer.Argument(help="The name that they will have, or have already.")],
    workspace: InWorkspace = None,
    role: GivenRole = Role.WRITER,
    same_person: access.SamePerson = False,
) -> None:
    """Print a link that makes someone a member. It works once, within seven days."""
    from thoughtline.core import links
    from thoughtline.core.accounts import invitations

    async def create(db: "Database", own: "Settings", caller: Caller) -> str:
        _, code = await invitations.create(db, caller, member, role, same_person=same_person)
        return own.base_url() + links.invitation_path(code)

    access.give(workspace, member, create)


@commands.command("add")
def add_rule(
    domain: Domain = None,
    group: Group = None,
    workspace: InWorkspace = None,
    role: Annotated[
        Role | None,
        typer.Option(case_sensitive=False, help="What they may do. For a new rule: writer."),
    ] = None,
) -> None:
    """Admit everyone in a domain or a group, or with --role change the role that they get."""
    from thoughtline.core.accounts import accounts, admission_rules

    claim, value = _claim(domain, group)

    async def put(db: "Database", own: "Settings") -> str:
        caller = await accounts.local_caller(db, workspace or own.workspace, own.member)
        try:
            return await admission_rules.put(
                db, caller, claim, value, role or Role.WRITER, may_change=role is not None
            )
        except admission_rules.RuleExists as exists:
            raise Conflict(f"{exists.message} To change it, give --role.") from None

    terminal.inform(target.on_database(put, Use.ADD))


@commands.command("list")
def list_rules(workspace: InWorkspace = None, as_json: AsJson = False) -> None:
    """List a workspace's rules."""
    from thoughtline.core.accounts import accounts, admission_rules

    columns = ["workspace", "claim", "value", "role"]

    async def collect(db: "Database", own: "Settings") -> list[JsonObject]:
        caller = await accounts.operator(db, workspace or own.workspace, own.member)
        rules = await admission_rules.list_rules(db, caller)
        return [{column: getattr(rule, column) for column in columns} for rule in rules]

    terminal.print_records(target.on_database(collect, Use.READ), columns, as_json)


@commands.command("remove")
def remove_rule(domain: Domain = None, group: Group = None, workspace: InWorkspace = None) -> None:
    """Remove a rule. Those whom it admitted lose access, unless another rule fits them."""
    from thoughtline.core.accounts import accounts, admission_rules

    claim, value = _claim(domain, group)

    async def remove(db: "Database", own: "Settings") -> None:
        caller = await accounts.operator(db, workspace or own.workspace, own.member)
        terminal.inform(await admission_rules.remove(db, caller, claim, value))

    target.on_database(remove)


@commands.command("bar")
def bar(
    address: Annotated[str, typer.Argument(help="An e-mail address. It need not have signed in.")],
    workspace: access.OnlyThere = None,
    dry_run: DryRun = False,
) -> None:
    """Keep an address out whatever the rules say, and end any access that it has."""
    access.end(workspace, None, [address], dry_run)


@commands.command("bars")
def list_bars(workspace: OnlyWorkspace = None, as_json: AsJson = False) -> None:
    """List who is barred. A bar with no workspace is on the whole server."""
    from thoughtline.core.accounts import accounts, bars

    async def collect(db: "Database", own: "Settings") -> list[JsonObject]:
        places, _ = await accounts.reach(db, workspace, own.member)
        found = await bars.list_all(db, [bars.whole_server(own.member), *places])
        return [dataclasses.asdict(each) | {"covers": ", ".join(each.covers)} for each in found]

    columns = ["workspace", "name", "covers", "created_at"]
    terminal.print_records(target.on_database(collect, Use.READ), columns, as_json)


@commands.command("lift")
def lift_bar(
    who: Annotated[str, typer.Argument(help="A name or an address that `admit bars` lists.")],
    workspace: access.OnlyThere = None,
) -> None:
    """Let the rules admit someone again. What was revoked stays revoked."""
    from thoughtline.core.accounts import accounts, bars

    async def lift(db: "Database", own: "Settings") -> None:
        places, _ = await accounts.reach(db, workspace, own.member)
        lifted, is_still_barred = await bars.lift(db, places, who)
        access.tell_of("No longer barring", lifted)
        if is_still_barred:
            terminal.inform(f"Warning: {bars.STILL_BARRED}")

    target.on_database(lift)


def _claim(domain: str | None, group: str | None) -> tuple["Claim", str]:
    from thoughtline.core.accounts.admission_rules import Claim

    if domain is not None and group is None:
        return Claim.DOMAIN, domain
    if group is not None and domain is None:
        return Claim.GROUP, group
    raise InvalidInput("give either --domain or --group.")
