"""`thoughtline actions`: the open next actions of all sessions."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, Limit, OnlyProject, SessionId
from thoughtline.core import text
from thoughtline.errors import NotFound

if TYPE_CHECKING:
    from thoughtline.tools.toolsets.follow_up.actions import ListedAction

commands = typer.Typer(
    name="actions", help="List, add, take, release and resolve next actions.", no_args_is_help=True
)

Action = Annotated[str, typer.Argument(help="An id from `thoughtline actions list`.")]
Assignee = Annotated[str | None, typer.Option(help="A member, or `me`.")]


@commands.command("list")
def list_actions(
    assignee: Assignee = None,
    unassigned: Annotated[
        bool, typer.Option("--unassigned", help="Only those nobody has.")
    ] = False,
    session: Annotated[str | None, typer.Option(help="Only this session's.")] = None,
    project: OnlyProject = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List open next actions, newest first."""
    whose = {"assignee": assignee, "unassigned": unassigned}
    found = tool_client.first(
        limit, "list_actions", "actions", session_id=session, project=project, **whose
    )
    if as_json:
        terminal.print_json(found)
    elif found:
        terminal.print_table(["id", "written", "assignee", "session", "action"], map(_row, found))
    else:
        terminal.inform("There is no such open action.")


@commands.command()
def add(
    session: SessionId,
    content: Annotated[str, typer.Argument(help="What is to be done.")],
    assignee: Assignee = None,
) -> None:
    """Add a next action to a session, and print its id."""
    step = {"session_id": session, "content": content, "kind": "next_action", "assignee": assignee}
    added = tool_client.call("add_step", **step)
    terminal.inform(*added.get("warnings", ()))
    print(added["step_id"])


@commands.command()
def take(action: Action) -> None:
    """Take an action that nobody has."""
    taken = tool_client.call("take_action", action_id=action)
    terminal.inform(f"{taken['assignee']} has {action} now.")


@commands.command()
def release(action: Action) -> None:
    """Give an action up, so that another member can take it."""
    tool_client.call("take_action", action_id=action, release=True)
    terminal.inform(f"Nobody has {action} now.")


@commands.command()
def resolve(
    action: Action, note: Annotated[str, typer.Argument(help="What came of it.")] = "Done."
) -> None:
    """Close an action with a note in its session, even a finalized one."""

    async def close(tools: tool_client.Tools) -> list[str]:
        found = (await tools.call("list_actions", action_id=action))["actions"]
        if not found:
            raise NotFound(
                f"there is no open action {text.quoted(text.storable(action))}. "
                "Find its id with `thoughtline actions list`."
            )
        step = {"session_id": found[0]["session_id"], "content": note, "resolves_step_id": action}
        return list((await tools.call("add_step", **step)).get("warnings", ()))

    terminal.inform(*tool_client.run(close), f"Resolved {action}.")


def _row(action: "ListedAction") -> list[object]:
    written = datetime.fromisoformat(action["created_at"])
    content = text.line(action["content"], 100)
    return [action["id"], written, action.get("assignee"), action["session_id"], content]
