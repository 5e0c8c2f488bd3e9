"""What the commands that give and end access share."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.target import Use
from thoughtline.errors import Conflict
from thoughtline.models import Caller

if TYPE_CHECKING:
    from thoughtline.core.access.leaving import Departure
    from thoughtline.core.accounts.bars import Barred
    from thoughtline.db import Database
    from thoughtline.settings import Settings

SamePerson = Annotated[
    bool,
    typer.Option(
        "--same-person", help="The name is taken, and this is for that member and all they have."
    ),
]
OnlyThere = Annotated[
    str | None, typer.Option("--workspace", "-w", help="Only there. Default: everywhere.")
]


def give(
    workspace: str | None,
    member: str,
    create: "Callable[[Database, Settings, Caller], Awaitable[str]]",
) -> None:
    """Prints the secret that `create` makes for the member."""
    from thoughtline.core.accounts import accounts, handover

    async def run(db: "Database", own: "Settings") -> str:
        caller = await accounts.local_caller(db, workspace or own.workspace, own.member)
        notice = await handover.notice(db, caller, member)
        try:
            secret = await create(db, own, caller)
        except handover.NameTaken as taken:
            raise Conflict(f"{taken.message} For the same person, add --same-person.") from None
        if notice:
            terminal.inform(f"Warning: {notice}")
        return secret

    print(target.on_database(run, Use.ADD))


def end(workspace: str | None, member: str | None, addresses: Sequence[str], dry_run: bool) -> None:
    from thoughtline.core.access import leaving
    from thoughtline.core.accounts import accounts

    async def run(db: "Database", own: "Settings") -> "Departure":
        places, elsewhere = await accounts.reach(db, workspace, own.member)
        request = leaving.Request(places, elsewhere, member, addresses)
        return await (leaving.preview if dry_run else leaving.end)(db, request)

    departure = target.on_database(run, Use.READ if dry_run else Use.CHANGE)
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
