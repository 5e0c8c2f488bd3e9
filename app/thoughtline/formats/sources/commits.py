"""The commits of a repository whose messages explain something."""

import re
from collections.abc import Iterator, Sequence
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


class _Commit(NamedTuple):
    id: str
    author: str = ""
    time: datetime = git.time("0")
    subject: str = ""
    steps: Sequence[JsonObject] = ()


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
            taken = _Commit(commit, author, git.time(seconds), subject, steps)
            yield _entry(repository, taken, reverts.pop(commit, None))
    # An earlier run may have stored a commit from before `since`, or from a deeper clone.
    for commit, revert in reverts.items():
        yield _entry(repository, _Commit(commit), revert)


def _period(since: datetime | None) -> list[str]:
    return [f"--since={since.isoformat(timespec='seconds')}"] if since else []


def _reverts(repository: git.Repository) -> dict[str, _Commit | None]:
    """By the commit that was reverted. None if that revert has been reverted in turn."""
    found: dict[str, _Commit | None] = {}
    by_subject: dict[str, _Commit | None] = {}
    log = repository.log("%H %aN %at %s %b", "--topo-order", "HEAD", "--")
    for commit, author, seconds, subject, body in log:
        title = history.PULL_NUMBER.sub("", subject)
        for name in by_subject.keys() & {subject, title}:
            found[commit] = by_subject.pop(name) or found.get(commit)
        revert = None if found.get(commit) else _Commit(commit, author, git.time(seconds))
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


def _entry(repository: git.Repository, commit: _Commit, revert: _Commit | None) -> JsonObject:
    source = SessionSource(
        kind="commit",
        collection=f"git:{repository.name}",
        ref=commit.id,
        url=repository.url(f"commit/{commit.id}"),
        status="reverted" if revert else "",
        as_of=repository.as_of,
    )
    mark = None
    if revert:
        reason, successor = f"Reverted by commit {revert.id[:12]}.", entries.session_id(revert.id)
        mark = entries.outdated(reason, revert.author, revert.time, successor)
    key, signed = entries.session_id(commit.id), (commit.author, commit.time)
    return entries.entry(
        key, source, commit.subject, *signed, commit.steps, project=repository.name, mark=mark
    )
