"""What the commands that give and end access share."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.target import Use
from thoughtline.errors import Conflict
from thoughtline.models import Caller

if TYPE_CHECKING:
    from thoughtline.core.accounts.bars import Barred

SamePerson = Annotated[
    bool,
    typer.Option(
        "--same-person", help="The name is taken, and this is for that member and all they have."
    ),
]
OnlyThere = Annotated[
    str | None, typer.Option("--workspace", "-w", help="Only there. Default: everywhere.")
]


@contextlib.contextmanager
def giving(workspace: str | None, member: str) -> Iterator[tuple[target.Local, Caller]]:
    """For making a secret for the member. It warns of what they get along with the name."""
    from thoughtline.core.accounts import handover

    with target.database(Use.ADD) as local:
        caller = local.caller(workspace, creates=True)
        notice = local.run(handover.notice, caller, member)
        try:
            yield local, caller
        except handover.NameTaken as taken:
            raise Conflict(f"{taken.message} For the same person, add --same-person.") from None
    if notice:
        terminal.inform(f"Warning: {notice}")


def end(workspace: str | None, member: str | None, addresses: Sequence[str], dry_run: bool) -> None:
    from thoughtline.core.access import leaving
    from thoughtline.core.accounts import accounts

    with target.database(Use.READ if dry_run else Use.CHANGE) as local:
        places, elsewhere = local.run(accounts.reach, workspace, local.settings.member)
        request = leaving.Request(places, elsewhere, member, addresses)
        departure = local.run(leaving.preview if dry_run else leaving.end, request)
    for grant in departure.ended:
        terminal.inform(f"{'Would revoke' if dry_run else 'Revoked'} {grant.described}.")
    if not departure.ended:
        terminal.inform(f"They have no token left to revoke in {workspace or 'any workspace'}.")
    # A bar on the whole server takes in those on each workspace.
    tell_of("Would bar" if dry_run else "Barred", departure.barred[:1])
    for line in departure.remains:
        terminal.inform(f"Warning: {line}")
    if not departure.remains:
        terminal.inform("No access of theirs remains. What they wrote stays.")


def tell_of(action: str, found: "Sequence[Barred]") -> None:
    for each in found:
        where = (
            f"from {each.workspace}" if each.workspace else "from every workspace, later ones too"
        )
        terminal.inform(f"{action} {' and '.join(each.covers)} {where}.")
