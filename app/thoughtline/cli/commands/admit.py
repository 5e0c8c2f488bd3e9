"""`thoughtline invite` and `thoughtline admit`. They work on the database."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import access, target, terminal
from thoughtline.cli.options import AsJson, DryRun, GivenRole, InWorkspace, OnlyWorkspace
from thoughtline.cli.target import Use
from thoughtline.core import links
from thoughtline.errors import Conflict, InvalidInput
from thoughtline.models import Role

if TYPE_CHECKING:
    from thoughtline.core.accounts.admission_rules import Claim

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
    from thoughtline.core.accounts import invitations

    with access.giving(workspace, member) as (local, caller):
        _, code = local.run(invitations.create, caller, member, role, same_person=same_person)
    print(local.settings.base_url() + links.invitation_path(code))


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
    from thoughtline.core.accounts import admission_rules

    claim, value = _claim(domain, group)
    with target.database(Use.ADD) as local:
        rule = local.caller(workspace, creates=True), claim, value, role or Role.WRITER
        try:
            terminal.inform(local.run(admission_rules.put, *rule, may_change=role is not None))
        except admission_rules.RuleExists as exists:
            raise Conflict(f"{exists.message} To change it, give --role.") from None


@commands.command("list")
def list_rules(workspace: InWorkspace = None, as_json: AsJson = False) -> None:
    """List a workspace's rules."""
    from thoughtline.core.accounts import admission_rules

    with target.database(Use.READ) as local:
        rules = local.run(admission_rules.list_rules, local.caller(workspace))
    columns = ["workspace", "claim", "value", "role"]
    rows = [{column: getattr(rule, column) for column in columns} for rule in rules]
    terminal.print_records(rows, columns, as_json)


@commands.command("remove")
def remove_rule(domain: Domain = None, group: Group = None, workspace: InWorkspace = None) -> None:
    """Remove a rule. Those whom it admitted lose access, unless another rule fits them."""
    from thoughtline.core.accounts import admission_rules

    claim, value = _claim(domain, group)
    with target.database() as local:
        terminal.inform(local.run(admission_rules.remove, local.caller(workspace), claim, value))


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

    with target.database(Use.READ) as local:
        places, _ = local.run(accounts.reach, workspace, local.settings.member)
        found = local.run(bars.list_all, [bars.whole_server(local.settings.member), *places])
    rows = [dataclasses.asdict(each) | {"covers": ", ".join(each.covers)} for each in found]
    terminal.print_records(rows, ["workspace", "name", "covers", "created_at"], as_json)


@commands.command("lift")
def lift_bar(
    who: Annotated[str, typer.Argument(help="A name or an address that `admit bars` lists.")],
    workspace: access.OnlyThere = None,
) -> None:
    """Let the rules admit someone again. What was revoked stays revoked."""
    from thoughtline.core.accounts import accounts, bars

    with target.database() as local:
        places, _ = local.run(accounts.reach, workspace, local.settings.member)
        lifted, is_still_barred = local.run(bars.lift, places, who)
    access.tell_of("No longer barring", lifted)
    if is_still_barred:
        terminal.inform(f"Warning: {bars.STILL_BARRED}")


def _claim(domain: str | None, group: str | None) -> tuple["Claim", str]:
    from thoughtline.core.accounts.admission_rules import Claim

    if domain is not None and group is None:
        return Claim.DOMAIN, domain
    if group is not None and domain is None:
        return Claim.GROUP, group
    raise InvalidInput("give either --domain or --group.")
