"""Runs the `git` program."""

import contextlib
import functools
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from thoughtline.errors import InvalidInput, NotFound
from thoughtline.formats.parsing import decoding
from thoughtline.formats.sources import entries

# No path is this, so it tells where a commit's files end and the next commit begins.
_START = "/commit"
# Only these hosts' addresses are known. Nothing before the host is kept: it may be a credential.
_REMOTE = re.compile(
    r"(?:[\w+]+://)?(?:[^/]*@)?([\w.-]*git(?:hub|lab)[\w.-]*\.[a-z]+)(?::\d+)?[:/]([\w./-]+?)"
    r"(?:\.git)?/?"
)


@dataclass(frozen=True)
class Repository:
    path: Path
    name: str
    """Its project."""

    def fields(self, *arguments: str, check: bool = True) -> Iterator[str]:
        """What git prints, split at each NUL, as it comes."""
        with tempfile.TemporaryFile() as errors:
            command = ["git", "-C", str(self.path), *arguments]
            try:
                process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
            except FileNotFoundError:
                raise NotFound("the git program is not installed, or not on the PATH.") from None
            with process:
                assert process.stdout
                rest = b""
                while chunk := process.stdout.read(2**16):
                    *whole, rest = (rest + chunk).split(b"\0")
                    yield from map(_decoded, whole)
                yield from [_decoded(rest)] * bool(rest)
            if process.returncode and check:
                errors.seek(0)
                cause = _decoded(errors.read(1_000)).strip().removeprefix("fatal: ")
                raise InvalidInput(f"git cannot read {self.path}: {cause}")

    def ask(self, *arguments: str) -> str:
        """Empty if git has no answer."""
        return "".join(self.fields(*arguments, check=False)).strip()

    def log(self, placeholders: str, *options: str) -> Iterator[list[str]]:
        """For each commit, newest first: its `placeholders`, then what `options` add."""
        # The oldest commits of a shallow clone seem to have added every file.
        is_whole = self.ask("rev-parse", "--is-shallow-repository") == "false"
        settings = f"log.showRoot={is_whole}", "log.follow=false", "diff.relative=false"
        form = "%x00".join([_START, *placeholders.split()])
        fixed = "-z", "--encoding=UTF-8", "--no-show-signature", "--no-color", f"--format={form}"
        configured = (part for setting in settings for part in ("-c", setting))
        commit: list[str] = []
        for field in self.fields(*configured, "log", *fixed, *options):
            if field == _START and len(commit) >= len(placeholders.split()):
                yield commit
                commit = []
            elif commit or field != _START:
                commit.append(field.removeprefix("\n"))
        yield from [commit] * bool(commit)

    @functools.cached_property
    def as_of(self) -> str:
        """A branch knows the team's history only up to where it left it, however new it is."""
        base = self.ask("merge-base", "HEAD", "refs/remotes/origin/HEAD") or "HEAD"
        seconds = self.ask("log", "-1", "--no-show-signature", "--format=%ct", base, "--")
        return entries.time(time(seconds)) if seconds else ""

    @functools.cached_property
    def _remote(self) -> re.Match[str] | None:
        return _REMOTE.fullmatch(self.ask("config", "remote.origin.url"))

    def url(self, page: str) -> str:
        return f"https://{self._remote[1]}/{self._remote[2]}/{page}" if self._remote else ""


def time(seconds: str) -> datetime:
    with contextlib.suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(int(seconds), UTC)
    return datetime.fromtimestamp(0, UTC)


def _decoded(field: bytes) -> str:
    """Git converts a message that names its encoding, and passes any other on as it is."""
    try:
        return decoding.decode(field, [])
    except InvalidInput:
        return field.decode(errors="replace")
