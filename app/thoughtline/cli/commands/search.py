from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from thoughtline.cli import terminal, tool_client
from thoughtline.cli.options import AsJson, Limit, Moment, OnlyAuthor, OnlyProject
from thoughtline.core.views import answers

if TYPE_CHECKING:
    from thoughtline.tools.toolsets.knowledge.search import SearchHit


LINE_CHARS = 200

_FLAGS = {"superseded": "superseded", "deadEnd": "dead end", "resolved": "resolved"}


def search(
    query: Annotated[
        list[str] | None, typer.Argument(help="Words or an error. None lists the latest steps.")
    ] = None,
    session: Annotated[str | None, typer.Option(help="Only in this session.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as thought or decision.")] = None,
    branch: Annotated[str | None, typer.Option(help="Only on branches of this name.")] = None,
    author: OnlyAuthor = None,
    project: OnlyProject = None,
    since: Moment = None,
    until: Moment = None,
    limit: Limit = 10,
    as_json: AsJson = False,
) -> None:
    """Search thoughts, notes, titles and outcomes, best match first."""
    where = {"sessionId": session, "branchId": branch, "project": project}
    what = {"kind": kind, "author": author, **terminal.period(since, until)}
    hits = tool_client.first(
        limit, "search_thoughts", "thoughts", query=" ".join(query or ()), **where, **what
    )
    if as_json:
        terminal.print_json(hits)
    elif hits:
        typer.echo("\n\n".join(map(_hit, hits)))
    else:
        terminal.inform("Nothing was found.")


def _hit(hit: "SearchHit") -> str:
    time = datetime.fromtimestamp(hit["timestamp"] / 1000, UTC).astimezone()
    facts = [f"{hit['kind']} on {hit['branchId']}", hit["author"], f"{time:%Y-%m-%d}"]
    facts += (label for flag, label in _FLAGS.items() if hit.get(flag))
    facts += [f"project {hit['project']}"] if "project" in hit else []
    facts += [hit["source"]] if "source" in hit else []
    facts += ["private"] if hit.get("private") else []
    facts += [f"session marked {hit['mark']}"] if "mark" in hit else []
    told = answers.line(hit, LINE_CHARS)
    lines = [] if told and hit["snippet"] in (hit["title"], hit.get("answer")) else [hit["snippet"]]
    recorded = {
        "Problem": hit.get("problem") != hit["title"] and hit.get("problem"),
        answers.CHECKED: hit.get("checked"),
        "Ruled out": " · ".join(hit.get("ruledOut", ())),
        "Files": ", ".join(hit.get("files", ())),
    }
    lines += [told, *(f"{name}: {said}" for name, said in recorded.items() if said)]
    return "\n".join(
        [
            f"{hit['sessionId']}  {terminal.styled(hit['title'], bold=True)}",
            f"  {terminal.styled(', '.join(facts), dim=True)}",
            *(f"  {terminal.styled(line)}" for line in lines if line),
        ]
    )
