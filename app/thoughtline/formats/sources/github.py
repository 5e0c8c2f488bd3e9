"""Closed issues and merged pull requests, as `gh issue list` and `gh pr list` print them."""

import dataclasses
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field

from thoughtline.core import projects
from thoughtline.formats.parsing import fields, json_text
from thoughtline.formats.sources import entries
from thoughtline.formats.sources.entries import Item, Skipped
from thoughtline.models import Kind, SessionSource

CLOSING_COMMENTS = 3
# `gh` lists only so many comments of a thread, and they are the first.
COMMENTS_LISTED = 100
# Whoever closes an issue often says why just afterwards.
AFTERWORD = timedelta(hours=1)

_ADDRESS = re.compile(r"https?://[^/]+/([^/]+/([^/]+))/(?:issues|pull)/\d+")
# What a pull request's template leaves behind.
_FORM = re.compile(r"<!--.*?(?:-->|\Z)|^[ \t]*[-*] \[[ xX]\][^\n]*\n?", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^#+ .*", re.MULTILINE)

# An older `gh` prints the year 1 for a time that is not set.
_Time = Annotated[fields.Time | None, BeforeValidator(lambda t: None if str(t) < "1" else t)]


class _User(fields.Record):
    login: str = ""
    is_bot: bool = False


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


def recognises(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    keys = first.keys() if isinstance(first, dict) else set()
    return keys >= {"number", "title"} and bool(keys & {"state", "url"})


def read(document: json_text.Document, project: str) -> Iterator[Item]:
    """`project` stands for the repository where the file has no `url`."""
    for index in range(len(document.value)):
        thread = document.validated(_Thread, index)
        if thread.state.upper() != "OPEN" and not (thread.merged_at or thread.closed_at):
            raise document.fault([index, "closedAt"], "is missing. Ask gh for it")
        yield from _items(thread, project)


def _items(thread: _Thread, project: str) -> Iterator[Item]:
    address, state = _ADDRESS.fullmatch(thread.url), thread.state.upper()
    is_pull = state == "MERGED" or "/pull/" in thread.url
    ended = thread.merged_at or thread.closed_at
    as_of = thread.updated_at or ended
    source = SessionSource(
        kind="pull request" if is_pull else "issue",
        collection=f"github:{address[1] if address else project}".casefold(),
        ref=f"#{thread.number}",
        url=thread.url,
        status="not planned" if thread.state_reason.upper() == "NOT_PLANNED" else "",
        as_of=entries.time(as_of) if as_of else "",
    )
    key, by = entries.session_id(source.collection, thread.number), thread.author.login
    body = _FORM.sub("", thread.body.replace("\r\n", "\n")).strip()
    if state == "OPEN" or ended is None or (is_pull and state != "MERGED"):
        yield Skipped(source.ref, "not merged" if is_pull else "still open")
        if as_of and not is_pull:
            mark = entries.outdated("The issue was reopened.", by, as_of)
            source = dataclasses.replace(source, status="reopened")
            yield entries.entry(key, source, thread.title, by, as_of, [], mark=mark)
        return
    if thread.author.is_bot or entries.is_bot(by):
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
    label = projects.of_repository(address[2]) if address else project
    entry = entries.entry(key, source, thread.title, by, ended, steps, project=label)
    yield Skipped(source.ref, reason) if reason else entry
