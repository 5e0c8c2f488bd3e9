"""`thoughtline knowledge`: the team's lasting facts, from a terminal or a file."""

import json
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thoughtline.cli import found_files, terminal, tool_client
from thoughtline.cli.options import AsJson, DryRun, Overwrite
from thoughtline.cli.target import Use
from thoughtline.core import text
from thoughtline.errors import Forbidden, InvalidInput
from thoughtline.formats import files
from thoughtline.formats.parsing import decoding

if TYPE_CHECKING:
    from thoughtline.formats.knowledge_file import Fact
    from thoughtline.tools.toolsets.knowledge.knowledge import Entry, SetCounts, SetResult

commands = typer.Typer(
    name="knowledge", help="Import, export, list, set and delete knowledge.", no_args_is_help=True
)

Key = Annotated[str, typer.Argument(help="A dotted key, such as db.pool_size.")]
Project = Annotated[str | None, typer.Option(help="A project. Default: the whole workspace.")]
Expected = Annotated[
    int | None, typer.Option("--expected-version", min=1, help="Fail at any other version.")
]


@commands.command("import")
def import_entries(
    file: Annotated[Path, typer.Argument(help="JSON, YAML, TOML or a handoff. `-` is stdin.")],
    project: Project = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Set every entry of a file, or none. A changed value stays in its entry's history."""
    repairs: list[str] = []
    facts = _read(file, repairs)
    entries = [{"key": f.key, "value": f.value, "keywords": f.keywords or None} for f in facts]
    if dry_run or not entries:
        left_out, remarks = _predicted_remarks(facts, project)
        result: Any = _predicted_counts([f for f in facts if f.key not in left_out], project)
        result["unchanged"] += len(left_out)
        repairs += remarks
    else:
        result = tool_client.call("set_knowledge", Use.ADD, entries=entries, project=project)
    repairs += result.pop("warnings", ())
    counts: SetCounts = result
    if as_json:
        terminal.print_json({**counts, "dry_run": dry_run, "repairs": repairs})
        return
    told = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    lines = [f"{file}: {told}{' (dry run: nothing was stored)' if dry_run else ''}."]
    print(terminal.escape_controls("\n".join(lines + [f"  note: {repair}" for repair in repairs])))


@commands.command("export")
def export_entries(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file. Default: standard output.")
    ] = None,
    project: Project = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write the entries in force as a config.json, which `knowledge import` reads."""
    from thoughtline.formats import knowledge_file

    entries = _in_force(project=project)
    facts = [knowledge_file.Fact(e["key"], e["value"], e.get("keywords", [])) for e in entries]
    content = knowledge_file.dumps(facts)
    if output is None or output == files.STANDARD_STREAM:
        print(terminal.escape_controls(content), end="")
        return
    with files.writing(output, overwrite=overwrite) as file:
        file.write(content.encode())
    if as_json:
        terminal.print_json({"file": str(output), "count": len(facts)})
    else:
        terminal.inform(f"Exported {text.counted(len(facts), 'entry', 'entries')} to {output}.")


@commands.command("list")
def list_entries(
    key: Annotated[str | None, typer.Argument(help="Only this key, and those under it.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """List the entries in force: a project's own, and the workspace's that those leave."""
    entries = _in_force(key=key, project=project)
    if as_json:
        terminal.print_json(entries)
    elif entries:
        headings = ["key", "project", "version", "author", "updated", "value"]
        terminal.print_table(headings, map(_row, entries))
    else:
        terminal.inform("No knowledge yet.")


@commands.command("set")
def set_entry(
    key: Key,
    value: Annotated[str, typer.Argument(help="Text, or with --parse any JSON value.")],
    keywords: Annotated[
        list[str] | None, typer.Option("--keyword", "-k", help="A word that brings it up. Repeat.")
    ] = None,
    parse: Annotated[bool, typer.Option("--parse", help="Read the value as JSON.")] = False,
    project: Project = None,
    expected_version: Expected = None,
    as_json: AsJson = False,
) -> None:
    """Add an entry or change one."""
    from thoughtline.formats.parsing import json_text

    given = json_text.parse(value, []).value if parse else value
    if given in (None, ""):
        raise InvalidInput("the value is empty. To remove an entry, use `knowledge delete`.")
    arguments = {"keywords": keywords, "project": project, "expected_version": expected_version}
    entry: SetResult = tool_client.change(
        "set_knowledge", as_json, Use.ADD, key=key, value=given, **arguments
    )
    state = "is now" if entry["changed"] else "had that value already, and stays"
    terminal.inform(f"{entry['key']} {state} at version {entry['version']}.")


@commands.command("delete")
def delete_entry(
    key: Key,
    project: Project = None,
    expected_version: Expected = None,
    purge: Annotated[
        bool, typer.Option("--purge", help="Remove its history and its copies too, for good.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Delete an entry. Its history stays, unless it is purged."""
    arguments = {"project": project, "expected_version": expected_version, "purge": purge or None}
    result = tool_client.change("delete_knowledge", as_json, key=key, **arguments)
    deleted = f"Deleted {result['key']}. Its history stays. To remove that too, add --purge."
    terminal.inform(f"Purged {result['key']}." if result.get("purged") else deleted)


def _read(file: Path, repairs: list[str]) -> "list[Fact]":
    from thoughtline.formats import knowledge_file
    from thoughtline.formats.readers import branches_handoff

    source = decoding.decode(found_files.read_bytes(file), repairs)
    if source.lstrip().startswith("#") and branches_handoff.recognises(source):
        return knowledge_file.read(branches_handoff.knowledge(source), repairs)
    return knowledge_file.read(source, repairs, file.name)


def _predicted_counts(facts: "list[Fact]", project: str | None) -> "SetCounts":
    from thoughtline.core.accounts.screening import Screen

    in_force = _in_force(Use.PREVIEW, project=project)
    stored = {e["key"]: e for e in in_force if "project" in e or project in (None, "*")}
    known = [(fact, stored[fact.key]) for fact in facts if fact.key in stored]
    same = sum(
        e["value"] in (f.value, Screen().masked(f).value) and f.keywords in ([], e.get("keywords"))
        for f, e in known
    )
    return {"added": len(facts) - len(known), "updated": len(known) - same, "unchanged": same}


def _predicted_remarks(facts: "list[Fact]", project: str | None) -> tuple[list[str], list[str]]:
    """The keys to leave out, and the remarks on those and on keys that would come back.

    `set_knowledge` has no dry run, so this asks `import_session`, which a reader may not.
    """
    from thoughtline.formats import knowledge_file

    file = knowledge_file.dumps(facts)
    project = None if project == "*" else project
    try:
        result = tool_client.call(
            "import_session", Use.PREVIEW, content=file, project=project, dry_run=True
        )
    except Forbidden:
        return [], []
    # Each of these lists has one remark, and they come first.
    count = len(result.keys() & {"came_back", "left_out"})
    return result.get("left_out", []), result["repairs"][:count]


def _in_force(use: Use = Use.READ, /, **arguments: str | None) -> "list[Entry]":
    async def collect(tools: tool_client.Tools) -> "list[Entry]":
        entries = tools.items("get_knowledge", "entries", whole_values=True, **arguments)
        return [entry async for entry in entries]

    return tool_client.run(collect, use)


def _row(entry: "Entry") -> list[object]:
    value = entry["value"]
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    shown = f"[its session is marked {entry['mark']}] {shown}" if "mark" in entry else shown
    facts = [entry["key"], entry.get("project"), entry["version"], entry["author"]]
    return [*facts, datetime.fromisoformat(entry["updated_at"]), text.line(shown, 80)]
