"""The commits of a repository whose messages explain something."""

import dataclasses
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from thoughtline.core.log import history
from thoughtline.formats.sources import entries, git
from thoughtline.formats.sources.entries import Item, Skipped
from thoughtline.models import JsonObject, SessionSource

_REVERTS = re.compile(r"^This reverts commit\s+([0-9a-f]{7,64})\b", re.MULTILINE)
_REVERTS_SUBJECT = re.compile(r'revert(?:: | (?="))"?(.+?)"?', re.IGNORECASE)
_TRAILER = re.compile(
    r"""^(?:(?:[\w-]+-by|cc):.*|diff[ ]--git[ ][\s\S]*
    |(?:[\w-]+-(?:to|on|id|revid)|link|refs?|bug|source-link):(?:[ ]*[^\s,]++,)*+[ ]*\S*(?:[ ]\[.*)?
    |(?:(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see):?[ ]+(?:\S*\#\d+|http\S+)[ ,.]*)+
    |fixes:[ ][0-9a-f]{7,}.*|\(cherry[ ]picked[ ]from.*|-{3,}|git-svn-id:.*)$\n?""",
    re.MULTILINE | re.IGNORECASE | re.VERBOSE,
)


class _Revert(NamedTuple):
    commit: str
    author: str
    time: datetime


def count(repository: git.Repository, since: datetime | None) -> int:
    return int(repository.ask("rev-list", "--count", *_period(since), "HEAD", "--") or 0)


def read(repository: git.Repository, since: datetime | None) -> Iterator[Item]:
    """Newest first, so that a revert is stored before the commit whose mark names it."""
    if not repository.as_of:
        # This raises, with git's own words, unless the repository only has no commit yet.
        list(repository.fields("rev-parse", "--git-dir"))
        return
    reverts = _reverts(repository)
    options = "--name-only", "--no-renames", *_period(since), "HEAD", "--"
    for fields in repository.log("%H %P %aN %aE %at %s %b", *options):
        commit, parents, author, address, seconds, subject, body, *files = fields
        body = _TRAILER.sub("", body).strip()
        # Where a shallow clone ends, a commit shows no parents.
        if " " in parents or (not parents and subject.startswith("Merge ")):
            yield Skipped(commit[:12], "a merge")
        elif entries.is_bot(author, address):
            yield Skipped(commit[:12], "by a bot")
        elif not entries.explains(_REVERTS.sub("", body)):
            yield Skipped(commit[:12], "no explanation")
        else:
            steps = entries.finding(subject, body, files=files)
            revert = reverts.pop(commit, None)
            yield _entry(repository, commit, revert, subject, author, git.time(seconds), steps)
    # An earlier run may have stored a commit from before `since`, or from a deeper clone.
    for commit, revert in reverts.items():
        yield _entry(repository, commit, revert, "", "", git.time("0"), [])


def _period(since: datetime | None) -> list[str]:
    return [f"--since={since.isoformat(timespec='seconds')}"] if since else []


def _reverts(repository: git.Repository) -> dict[str, _Revert | None]:
    """By the commit that was reverted. None if that revert has been reverted in turn."""
    found: dict[str, _Revert | None] = {}
    by_subject: dict[str, _Revert | None] = {}
    log = repository.log("%H %aN %at %s %b", "--topo-order", "HEAD", "--")
    for commit, author, seconds, subject, body in log:
        title = history.PULL_NUMBER.sub("", subject)
        for name in by_subject.keys() & {subject, title}:
            found[commit] = by_subject.pop(name) or found.get(commit)
        revert = None if found.get(commit) else _Revert(commit, author, git.time(seconds))
        named = _REVERTS.findall(body)
        for one in named:
            # To revert a merge is to revert all that it brought in.
            undone = repository.ask("rev-list", "--ignore-missing", one, f"^{one}^", "--")
            for each in undone.split() or [one]:
                found[each] = found.get(each) or revert
        # Squashing drops the id from a revert's message, and rebasing leaves a stale one.
        if (quoted := _REVERTS_SUBJECT.fullmatch(title)) and not any(
            repository.ask("merge-base", one, commit).startswith(one) for one in named
        ):
            by_subject.setdefault(quoted[1], revert)
    return found


def _entry(
    repository: git.Repository,
    commit: str,
    revert: _Revert | None,
    subject: str,
    author: str,
    time: datetime,
    steps: list[JsonObject],
) -> JsonObject:
    source = SessionSource(
        kind="commit",
        collection=f"git:{repository.name}",
        ref=commit,
        url=repository.url(f"commit/{commit}"),
        as_of=repository.as_of,
    )
    mark = None
    if revert:
        source = dataclasses.replace(source, status="reverted")
        reason, successor = f"Reverted by commit {revert.commit[:12]}.", revert.commit
        mark = entries.outdated(reason, revert.author, revert.time, entries.session_id(successor))
    key = entries.session_id(commit)
    return entries.entry(
        key, source, subject, author, time, steps, project=repository.name, mark=mark
    )
