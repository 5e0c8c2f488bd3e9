import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.errors import Conflict
from thoughtline.models import Role

if TYPE_CHECKING:
    from thoughtline.db import Database
    from thoughtline.settings import Settings

VISITOR = "visitor"
TOKEN_LIFETIME = "30d"


def demo(
    workspace: Annotated[
        str, typer.Option("--workspace", "-w", help="The name of the workspace to create.")
    ] = "demo",
) -> None:
    """Create a workspace with an invented investigation, and print a token to look at it."""
    target.on_database(lambda db, own: _create(db, own, workspace), Use.ADD)


async def _create(db: "Database", own: "Settings", workspace: str) -> None:
    from thoughtline.cli import demo_story
    from thoughtline.core.accounts import accounts, tokens
    from thoughtline.core.upkeep import workspace_deletion

    # `serve` prints the first admin token only on a database with no other workspace.
    if first_token := await accounts.set_up(db, own.member):
        terminal.inform(
            f"For your own work there is now the workspace {accounts.DEFAULT_WORKSPACE}. "
            f"Keep its admin token, which is shown only this once: {first_token}\n"
        )
    name = shlex.quote(workspace)
    try:
        operator = await accounts.create_workspace(db, workspace, own.member)
    except Conflict:
        raise Conflict(
            f"there is a workspace {text.quoted(workspace)} already, and it was left alone. Choose "
            "another name with --workspace, or get a new token for this one with "
            f"`thoughtline token create --workspace {name} --member {VISITOR}`."
        ) from None
    expires_at = tokens.parse_expiry(TOKEN_LIFETIME)
    try:
        await demo_story.play(db, operator, expires_at)
        _, secret = await tokens.create(db, operator, VISITOR, Role.ADMIN, expires_at)
    except BaseException:
        await workspace_deletion.delete(db, operator)
        raise
    terminal.inform(
        f"The demo is ready. With `thoughtline serve` running, open {own.base_url()}/ "
        "and sign in with this token:\n"
    )
    print(secret, flush=True)
    terminal.inform(
        f"\nAll of it is invented. To remove it: `thoughtline workspace delete {name}`."
    )
