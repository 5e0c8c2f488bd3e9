"""`thoughtline invite` and `thoughtline admit`. They work on the database."""

from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.options import AsJson, GivenRole, InWorkspace
from thoughtline.cli.target import Use
from thoughtline.errors import InvalidInput
from thoughtline.models import JsonObject, Role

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
) -> None:
    """Print a link that makes someone a member. It works once, within seven days."""
    from thoughtline.core import links
    from thoughtline.core.accounts import accounts, invitations, members

    async def create(db: "Database", own: "Settings") -> str:
        caller = await accounts.local_caller(db, workspace or own.workspace, own.member)
        if warning := await members.name_warning(db, caller, member):
            terminal.inform(f"Warning: {warning}")
        _, code = await invitations.create(db, caller, member, role)
        return own.base_url() + links.invitation_path(code)

    print(target.on_database(create, Use.ADD))


@commands.command("add")
def add_rule(
    domain: Domain = None,
    group: Group = None,
    workspace: InWorkspace = None,
    role: GivenRole = Role.WRITER,
) -> None:
    """Admit everyone in a domain or a group, or change the role that they get."""
    from thoughtline.core.accounts import accounts, admission_rules

    claim, value = _claim(domain, group)

    async def put(db: "Database", own: "Settings") -> None:
        caller = await accounts.local_caller(db, workspace or own.workspace, own.member)
        rule = await admission_rules.put(db, caller, claim, value, role)
        terminal.inform(f"The {rule.name} is admitted to {rule.workspace}, as {rule.role}.")

    target.on_database(put, Use.ADD)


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
        await admission_rules.remove(db, caller, claim, value)
        terminal.inform(f"The {claim} {value} is no longer admitted to {caller.workspace}.")

    target.on_database(remove)


def _claim(domain: str | None, group: str | None) -> tuple["Claim", str]:
    from thoughtline.core.accounts.admission_rules import Claim

    if domain is not None and group is None:
        return Claim.DOMAIN, domain
    if group is not None and domain is None:
        return Claim.GROUP, group
    raise InvalidInput("give either --domain or --group.")
