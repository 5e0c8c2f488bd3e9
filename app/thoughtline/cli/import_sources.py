"""Reads commits, records, issues and chats on this machine, and sends them in batches."""

import contextlib
import functools
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pydantic_core

from thoughtline.cli import found_files, terminal, tool_client
from thoughtline.cli.found_files import Found
from thoughtline.clients import repository
from thoughtline.core import projects, text
from thoughtline.errors import InvalidInput, NotFound
from thoughtline.formats.parsing import json_text
from thoughtline.formats.readers import branches_handoff
from thoughtline.formats.sources import commits, git, github, records, transcripts
from thoughtline.formats.sources.entries import Item, Skipped
from thoughtline.formats.writers import archive
from thoughtline.models import JsonObject

# A batch is one write, which teammates' writes may have to wait for.
SESSIONS_AT_ONCE = 100
BYTES_AT_ONCE = 1_000_000


class Source(NamedTuple):
    name: str
    items: Iterable[Item]
    total: int
    """About how many items there are."""


def of_git(path: Path, since: datetime | None) -> Source:
    if not path.is_dir():
        raise NotFound(f"there is no folder {path}. Give --git the folder of a clone.")
    name = repository.name(str(path)) or path.resolve().name
    found = git.Repository(path, projects.of_repository(name) or "none")
    return Source(f"git:{found.name}", commits.read(found, since), commits.count(found, since))


class FileReader:
    """Reads the files that are sources. Outside a repository, `project` stands for one."""

    def __init__(self, project: str | None) -> None:
        self._project = project
        self._shelves: dict[Path, records.Shelf] = {}

    def __call__(self, found: Found, content: str) -> list[Item] | None:
        uncommented = json_text.without_hash_comments(content)
        if uncommented.strip() == "[]" and not found.in_folder:
            return []
        document = None
        if '"number"' in content:
            with contextlib.suppress(InvalidInput):
                document = json_text.parse(uncommented, [])
        if document and github.recognises(document.value):
            return list(github.read(document, self._project or _project(".") or "none"))
        may_be_markdown = found.path.suffix.lower() in records.SUFFIXES or not found.in_folder
        if not (may_be_markdown and found.path.is_file()) or branches_handoff.recognises(content):
            return None
        folder = found.path.parent.resolve()
        entry = self._shelf(folder).read(folder / found.path.name, content)
        return [entry] if entry else None

    def _shelf(self, folder: Path) -> records.Shelf:
        top = _top(folder)
        if (root := top or folder) not in self._shelves:
            name = _project(str(top)) if top else self._project
            name = name or projects.of_repository(root.name) or "none"
            clone = git.Repository(top, name) if top else None
            self._shelves[root] = records.Shelf(root, name, clone)
        return self._shelves[root]


def _top(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def _project(folder: str) -> str:
    return projects.of_repository(repository.name(folder) or "") or ""


def of_chats(named: Iterable[Path], *, here: bool, everywhere: bool) -> list[Item]:
    """`here` is this repository with its worktrees, or outside one, this folder."""
    folder = Path.cwd()
    top = _top(folder)
    listed = git.Repository(top, "").fields("worktree", "list", "--porcelain") if top else ()
    lines = (line.partition(" ") for line in "".join(listed).splitlines())
    roots = [Path(path) for key, _, path in lines if key == "worktree"] or [folder]

    @functools.cache
    def anywhere(cwd: str) -> str:
        return _project(cwd) if cwd else ""

    @functools.cache
    def if_here(cwd: str) -> str | None:
        path = Path(text.storable(cwd)).resolve()
        # A folder below may be another repository, or in a home folder, anything at all.
        is_here = _top(path) in roots if top else path == folder
        return anywhere(cwd) if cwd and is_here else None

    paths = map(str, (*roots, folder))
    by_hash = {hashlib.sha256(each.encode(errors="replace")).hexdigest(): each for each in paths}
    own = transcripts.files() if here or everywhere else ()
    return [
        *transcripts.read(named, anywhere, by_hash),
        *transcripts.read(own, anywhere if everywhere else if_here, by_hash),
    ]


def confirm_chats(items: Sequence[Item], *, private: bool, ask: bool) -> None:
    chains = [item for item in items if not isinstance(item, Skipped)]
    for chain in chains:
        chain["private"] |= private
        thoughts = text.counted(len(chain["steps"]), "thought")
        facts = [chain["created_at"][:10], chain.get("project", "no project"), thoughts]
        facts += ["private"] * chain["private"]
        terminal.inform(f"{text.line(chain['title'], 70)} ({', '.join(facts)})")
    if chains and ask:
        verb = "Store privately" if private else "Share with your team"
        question = f"{verb}: {text.counted(len(chains), 'chain')} of thoughts?"
        terminal.confirm(question, f"nothing was imported. {question} Add --yes to go ahead.")


def by_collection(items: Iterable[Item], name: str) -> list[Source]:
    """What was skipped is told with the first, or under `name` if nothing was found."""
    found: dict[str, list[Item]] = {}
    skipped: list[Item] = []
    for item in items:
        if isinstance(item, Skipped):
            skipped.append(item)
        else:
            found.setdefault(item["source"]["collection"], []).append(item)
    found.setdefault(next(iter(found), name), []).extend(skipped)
    return [Source(key, listed, len(listed)) for key, listed in found.items()]


async def send(
    tools: tool_client.Tools | None, source: Source, project: str | None, **options: object
) -> JsonObject:
    """With no `tools`, it only counts: a dry run must not send chats that nobody has agreed to."""
    counts, skipped, notes = Counter[str](), Counter[str](), list[str]()
    for batch in _batches(source.items, project, skipped):
        if tools is None:
            counts["new_count"] += len(batch)
            continue
        document = {"format": archive.SOURCE_FORMAT, "version": archive.VERSION}
        content = pydantic_core.to_json(document | {"sessions": list(batch.values())}).decode()
        result = await found_files.send(tools, content, **options)
        counts.update({name: result[name] for name in ("new_count", "updated_count")})
        skipped.update(result.get("skipped", {}))
        notes += (n for n in (*result.get("warnings", ()), *result["repairs"]) if n not in notes)
    counted = {name: counts[name] for name in ("new_count", "updated_count")}
    told = {"skipped": dict(skipped.most_common()), "repairs": notes}
    return {"source": source.name, "status": "success", **counted, **told}


def _batches(
    items: Iterable[Item], project: str | None, skipped: Counter[str]
) -> Iterator[dict[str, JsonObject]]:
    """By id, since a file may have been named twice."""
    batch: dict[str, JsonObject] = {}
    size = 0
    for item in items:
        if isinstance(item, Skipped):
            skipped[item.reason] += 1
            continue
        batch[item["id"]] = item | {"project": project} if project else item
        size += len(pydantic_core.to_json(item))
        if len(batch) == SESSIONS_AT_ONCE or size > BYTES_AT_ONCE:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def report(result: JsonObject, *, dry_run: bool) -> list[str]:
    added, updated = ("Would add", "update") if dry_run else ("Added", "updated")
    new = text.counted(result["new_count"], "session")
    return [
        f"{result['source']}: {added} {new}, and {updated} {result['updated_count']:,}.",
        *(f"  skipped {count:,}: {reason}" for reason, count in result["skipped"].items()),
    ]
