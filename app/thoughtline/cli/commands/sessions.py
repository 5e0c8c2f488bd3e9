from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, Limit, OnlyAuthor, OnlyProject
from thoughtline.core import text
from thoughtline.core.views import answers
from thoughtline.models import SessionStatus

if TYPE_CHECKING:
    from thoughtline.tools.toolsets.notes.notes import ListedSession


def sessions(
    words: Annotated[list[str] | None, typer.Argument(help="Words of the title.")] = None,
    status: Annotated[
        SessionStatus | None, typer.Option(help="Only those with this status.")
    ] = None,
    author: OnlyAuthor = None,
    project: OnlyProject = None,
    source: Annotated[
        str | None, typer.Option(help="What was imported from it, such as git:shop. * is any.")
    ] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List sessions, latest activity first."""
    filters = {"status": status, "author": author, "project": project, "source": source}
    found = tool_client.first(
        limit, "list_sessions", "sessions", search=" ".join(words or ()), **filters
    )
    if as_json:
        terminal.print_json(found)
    elif found:
        headings = ["id", "last step", "author", "status", "project", "title", "found"]
        terminal.print_table(headings, map(_row, found))
    elif words or any(filters.values()):
        terminal.inform("No session fits.")
    else:
        terminal.inform("No sessions yet. `--source '*'` lists imported history.")


def _row(session: "ListedSession") -> list[object]:
    active_at = datetime.fromisoformat(session["updated_at"])
    title = text.line(session["title"], 80)
    privacy = "private" if session.get("private") else None
    is_concluded = session.get("concluded") and session["status"] == "active"
    status = "concluded" if is_concluded else session["status"]
    return [
        session["id"],
        active_at,
        session["author"],
        ", ".join(filter(None, [session.get("source") or status, privacy, session.get("mark")])),
        session.get("project"),
        title,
        answers.line(session, 80) or None,
    ]
