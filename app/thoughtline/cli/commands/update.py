from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, SessionId
from thoughtline.errors import InvalidInput
from thoughtline.models import MarkChoice

if TYPE_CHECKING:
    from thoughtline.tools.toolsets.notes.updating import UpdateResult


def update(
    session: SessionId,
    title: Annotated[str | None, typer.Option(help="Its new title.")] = None,
    project: Annotated[str | None, typer.Option(help="Its new project. '' takes it out.")] = None,
    private: Annotated[
        bool | None, typer.Option("--private/--share", help="Hide it from teammates, or share it.")
    ] = None,
    mark: Annotated[MarkChoice | None, typer.Option(help="Whether its finding held.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why it has that mark.")] = None,
    duplicate_of: Annotated[
        str | None, typer.Option(metavar="SESSION", help="Mark it as a duplicate of this one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rename a session, change its project, hide or share it, or mark its finding."""
    from thoughtline.core.projects import EVERY_PROJECT

    changes = {
        "title": title,
        "project": EVERY_PROJECT if project == "" else project,
        "private": private,
        "mark": mark,
        "reason": reason,
        "duplicate_of": duplicate_of,
    }
    if all(value in (None, "") for value in changes.values()):
        raise InvalidInput(
            "say what to change, with --title, --project, --private, --share or --mark."
        )
    result: UpdateResult = tool_client.change(
        "update_session", as_json, session_id=session, **changes
    )
    facts = [
        "private" if result["private"] else "shared",
        *([f"in {result['project']}"] if "project" in result else []),
        *([f"marked {result['mark']}"] if "mark" in result else []),
    ]
    state = "is now" if result["changed"] else "was already"
    terminal.inform(f"{result['session_id']} {state}: {result['title']} ({', '.join(facts)})")
