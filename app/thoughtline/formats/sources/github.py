"""Closed issues and merged pull requests, as `gh issue list` and `gh pr list` print them."""

import dataclasses
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from thoughtline.core import projects
from thoughtline.formats.parsing import fields, json_text
from thoughtline.formats.sources import entries, outline
from thoughtline.formats.sources.entries import Item, Skipped
from thoughtline.models import JsonObject, Kind, SessionSource, now

CLOSING_COMMENTS = 3
# `gh` lists only so many comments of a thread, and they are the first.
COMMENTS_LISTED = 100
# Whoever closes an issue often says why just afterwards.
AFTERWORD = timedelta(hours=1)

_ADDRESS = re.compile(r"https?://[^/]+/([^/]+/[^/]+)/(?:issues|pull)/\d+")
_CHECKLIST = re.compile(r"^[ \t]*[-*] \[[ xX]\][^\n]*\n?", re.MULTILINE)
_REVERTS = re.compile(r"Reverts (\S+)#(\d{1,9})\b")
_HEADING = re.compile(r"^#+ .*", re.MULTILINE)

# An older `gh` prints the year 1 for a time that is not set.
_Time = Annotated[fields.Time | None, BeforeValidator(lambda t: None if str(t) < "1" else t)]


class _User(fields.Record):
    login: str = ""
    is_bot: bool = False

    @property
    def name(self) -> str:
        """`gh` prints a deleted account as an app with no name."""
        return self.login.removesuffix("app/")


class _Comment(fields.CamelRecord):
    body: str
    id: fields.Text = ""
    author: _User = _User()
    created_at: _Time = None
    is_minimized: bool = False


class _File(fields.Record):
    path: str


class _Thread(fields.CamelRecord):
    number: int
    title: str
    state: str
    body: str = ""
    url: str = ""
    state_reason: str = ""
    author: _User = _User()
    closed_at: _Time = None
    merged_at: _Time = None
    updated_at: _Time = None
    comments: list[_Comment] = Field(default_factory=list)
    files: list[_File] = Field(default_factory=list)


class _Revert(NamedTuple):
    of: SessionSource
    by: _Thread | None
    """None if it has been reverted in turn."""
    as_of: datetime


def recognises(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    keys = first.keys() if isinstance(first, dict) else set()
    return keys >= {"number", "title"} and bool(keys & {"state", "url"})


def read(document: json_text.Document, project: str) -> Iterator[Item]:
    """`project` stands for the repository where the file has no `url`."""
    threads = [document.validated(_Thread, index) for index in range(len(document.value))]
    for index, thread in enumerate(threads):
        if thread.state.upper() != "OPEN" and not (thread.merged_at or thread.closed_at):
            raise document.fault([index, "closedAt"], "is missing. Ask gh for it")
    reverts = _reverts(threads, project)
    for item in (each for thread in threads for each in _items(thread, project)):
        revert = None if isinstance(item, Skipped) else reverts.pop(item["id"], None)
        yield item if isinstance(item, Skipped) or not revert else _reverted(item, revert)
    # An earlier run may have stored a pull request that this file does not have.
    for key, revert in reverts.items():
        yield _reverted(entries.entry(key, revert.of, "", "", now(), []), revert)


def _reverts(threads: list[_Thread], project: str) -> dict[str, _Revert]:
    """By the id of the session that was reverted."""
    found: dict[str, _Revert] = {}
    for thread in sorted(threads, key=lambda each: each.number, reverse=True):
        named = _REVERTS.match(thread.body)
        if named and thread.state.upper() == "MERGED" and f"/{named[1]}/" in thread.url:
            source = _source(thread, project)
            later = found.get(entries.session_id(source.collection, thread.number))
            as_of = later.as_of if later else thread.merged_at or thread.closed_at or now()
            of = dataclasses.replace(source, ref=f"#{named[2]}")
            revert = _Revert(of, None if later and later.by else thread, as_of)
            found.setdefault(entries.session_id(source.collection, int(named[2])), revert)
    return found


def _reverted(entry: JsonObject, revert: _Revert) -> JsonObject:
    entry["source"]["as_of"] = max(entry["source"]["as_of"], entries.time(revert.as_of))
    if by := revert.by:
        entry["source"]["status"] = "reverted"
        reason = f"Reverted by pull request #{by.number}."
        successor = entries.session_id(revert.of.collection, by.number)
        entry["mark"] = entries.outdated(reason, by.author.name, revert.as_of, successor)
    return entry


def _source(thread: _Thread, project: str) -> SessionSource:
    address = _ADDRESS.fullmatch(thread.url)
    is_pull = thread.state.upper() == "MERGED" or "/pull/" in thread.url
    as_of = thread.updated_at or thread.merged_at or thread.closed_at
    return SessionSource(
        kind="pull request" if is_pull else "issue",
        collection=f"github:{address[1] if address else project}".casefold(),
        ref=f"#{thread.number}",
        url=thread.url,
        status="not planned" if thread.state_reason.upper() == "NOT_PLANNED" else "",
        as_of=entries.time(as_of) if as_of else "",
    )


def _items(thread: _Thread, project: str) -> Iterator[Item]:
    source, state = _source(thread, project), thread.state.upper()
    is_pull, ended = source.kind == "pull request", thread.merged_at or thread.closed_at
    key, by = entries.session_id(source.collection, thread.number), thread.author.name
    body = _CHECKLIST.sub("", outline.without_comments(thread.body.replace("\r\n", "\n"))).strip()
    if state == "OPEN" or ended is None or (is_pull and state != "MERGED"):
        yield Skipped(source.ref, "not merged" if is_pull else "still open")
        if (as_of := thread.updated_at) and not is_pull:
            mark = entries.outdated("The issue was reopened.", "GitHub", as_of)
            source = dataclasses.replace(source, status="reopened")
            yield entries.entry(key, source, thread.title, by, as_of, [], mark=mark)
        return
    if (by and thread.author.is_bot) or entries.is_bot(by):
        yield Skipped(source.ref, "by a bot")
        return
    if is_pull:
        steps = entries.finding(thread.title, body, files=[file.path for file in thread.files])
        reason = "" if entries.explains(_HEADING.sub("", body)) else "no explanation"
    else:
        steps = [entries.step("text", Kind.THOUGHT, f"{thread.title}\n\n{body}".strip())]
        said = [
            (comment.id or at, comment)
            for at, comment in enumerate(thread.comments)
            if comment.body.strip()
            and not (comment.is_minimized or entries.is_bot(comment.author.login))
            and (comment.created_at or ended) <= ended + AFTERWORD
        ]
        for role, comment in said[-CLOSING_COMMENTS:]:
            signed = {"author": entries.author(comment.author.login)}
            signed["created_at"] = entries.time(comment.created_at or ended)
            details = {"next": comment is not said[-1][1]}
            content = comment.body.replace("\r\n", "\n")
            steps.append(entries.step(role, Kind.THOUGHT, content, details=details, **signed))
        reason = "" if said else "no closing comment"
        if len(thread.comments) == COMMENTS_LISTED:
            reason = "gh left out its last comments"
        ended = min([ended, *(c.created_at for _, c in said[-CLOSING_COMMENTS:] if c.created_at)])
    label = projects.of_repository(source.collection)
    entry = entries.entry(key, source, thread.title, by, ended, steps, project=label)
    yield Skipped(source.ref, reason) if reason else entry
