import shlex
from typing import Annotated

import typer

from thoughtline.cli import target, terminal
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.errors import Conflict
from thoughtline.models import Role

VISITOR = "visitor"
TOKEN_LIFETIME = "30d"


def demo(
    workspace: Annotated[
        str, typer.Option("--workspace", "-w", help="The name of the workspace to create.")
    ] = "demo",
) -> None:
    """Create a workspace with an invented investigation, and print a token to look at it."""
    with target.database(Use.ADD) as local:
        _create(local, workspace)


def _create(local: target.Local, workspace: str) -> None:
    from thoughtline.cli import demo_story
    from thoughtline.core.accounts import accounts, tokens
    from thoughtline.core.upkeep import workspace_deletion

    # `serve` prints the first admin token only on a database with no other workspace.
    if first_token := local.run(accounts.set_up, local.settings.member):
        terminal.inform(
            f"For your own work there is now the workspace {accounts.DEFAULT_WORKSPACE}. "
            f"Keep its admin token, which is shown only this once: {first_token}\n"
        )
    name = shlex.quote(workspace)
    try:
        operator = local.run(accounts.create_workspace, workspace, local.settings.member)
    except Conflict:
        raise Conflict(
            f"there is a workspace {text.quoted(workspace)} already, and it was left alone. Choose "
            "another name with --workspace, or get a new token for this one with "
            f"`thoughtline token create --workspace {name} --member {VISITOR}`."
        ) from None
    expires_at = tokens.parse_expiry(TOKEN_LIFETIME)
    try:
        local.run(demo_story.play, operator, expires_at)
        _, secret = local.run(tokens.create, operator, VISITOR, Role.ADMIN, expires_at)
    except BaseException:
        local.run(workspace_deletion.delete, operator)
        raise
    terminal.inform(
        f"The demo is ready. With `thoughtline serve` running, open "
        f"{local.settings.base_url()}/ and sign in with this token:\n"
    )
    print(secret, flush=True)
    terminal.inform(
        f"\nAll of it is invented. To remove it: `thoughtline workspace delete {name}`."
    )
