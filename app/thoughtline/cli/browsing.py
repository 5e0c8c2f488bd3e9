"""`thoughtline sessions`, `show` and `search`: the team's work, for people at a terminal."""

import json
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thoughtline.cli import exporting, terminal
from thoughtline.core import text
from thoughtline.models import JsonObject

if TYPE_CHECKING:
    from thoughtline.cli.calls import Tools

PAGE = 100
_FLAGS = {"superseded": "superseded", "deadEnd": "dead end", "resolved": "resolved"}

Author = Annotated[str | None, typer.Option(help="Only this member's.")]
Project = Annotated[str | None, typer.Option(help="Only this project's.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="The most to show.")]


class Status(StrEnum):
    ACTIVE = "active"
    FINALIZED = "finalized"


def sessions(
    words: Annotated[list[str] | None, typer.Argument(help="Words of the title.")] = None,
    status: Annotated[Status | None, typer.Option(help="Only those with this status.")] = None,
    author: Author = None,
    project: Project = None,
    limit: Limit = 50,
    as_json: terminal.AsJson = False,
) -> None:
    """List sessions, latest activity first."""
    filters = {"status": status, "author": author, "project": project}
    found = _first(limit, "list_sessions", "sessions", search=" ".join(words or ()), **filters)
    if as_json:
        terminal.print_json(found)
    elif found:
        headings = ["id", "last step", "author", "status", "project", "title"]
        terminal.print_table(headings, map(_row, found))
    else:
        terminal.tell("No session fits." if words or any(filters.values()) else "No sessions yet.")


def show(
    session: Annotated[str, typer.Argument(help="A session's id.")],
    full: Annotated[bool, typer.Option("--full", help="Whole steps, not one line each.")] = False,
    as_json: terminal.AsJson = False,
) -> None:
    """Show a session as a tree of its branches."""
    from thoughtline.cli import calls, tree
    from thoughtline.formats import detection, drafts

    content = calls.run(lambda tools: exporting.fetch(tools, session, exporting.Format.JSON))
    if as_json:
        terminal.print_json(json.loads(content)["sessions"][0])
        return
    (incoming,) = detection.read(content, drafts.Reading(author="")).sessions
    typer.echo("\n".join(tree.lines(incoming.transcript, full=full)))


def search(
    query: Annotated[
        list[str] | None, typer.Argument(help="Words or an error. None lists the latest steps.")
    ] = None,
    session: Annotated[str | None, typer.Option(help="Only in this session.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as thought or decision.")] = None,
    branch: Annotated[str | None, typer.Option(help="Only on branches of this name.")] = None,
    author: Author = None,
    project: Project = None,
    since: Annotated[str | None, typer.Option(help="A date, or an age such as 7d.")] = None,
    until: Annotated[str | None, typer.Option(help="A date, or an age such as 7d.")] = None,
    limit: Limit = 10,
    as_json: terminal.AsJson = False,
) -> None:
    """Search thoughts, notes, titles and outcomes, best match first."""
    where = {"sessionId": session, "branchId": branch, "project": project}
    what = {"kind": kind, "author": author, "since": since, "until": until}
    hits = _first(
        limit, "search_thoughts", "thoughts", query=" ".join(query or ()), **where, **what
    )
    if as_json:
        terminal.print_json(hits)
    elif hits:
        typer.echo("\n\n".join(map(_hit, hits)))
    else:
        terminal.tell("Nothing was found.")


def _first(limit: int, tool: str, key: str, **arguments: Any) -> list[JsonObject]:
    from thoughtline.cli import calls

    async def collect(tools: "Tools") -> list[JsonObject]:
        found: list[JsonObject] = []
        async for item in tools.items(tool, key, limit=min(limit, PAGE), **arguments):
            if len(found) == limit:
                terminal.tell(f"There are more than these {limit}. Raise --limit to see them.")
                break
            found.append(item)
        return found

    return calls.run(collect)


def _row(session: JsonObject) -> list[object]:
    active_at = datetime.fromisoformat(session["updated_at"])
    title = text.line(session["title"], 80)
    return [session["id"], active_at, *map(session.get, ("author", "status", "project")), title]


def _hit(hit: JsonObject) -> str:
    time = datetime.fromtimestamp(hit["timestamp"] / 1000, UTC).astimezone()
    facts = [f"{hit['kind']} on {hit['branchId']}", hit["author"], f"{time:%Y-%m-%d}"]
    facts += (label for flag, label in _FLAGS.items() if hit.get(flag))
    return "\n".join(
        [
            f"{hit['sessionId']}  {terminal.styled(hit['title'], bold=True)}",
            f"  {terminal.styled(', '.join(facts), dim=True)}",
            f"  {terminal.styled(hit['snippet'])}",
        ]
    )
