"""`thoughtline setup`: installs the server, the hooks and the skill in a coding agent."""

import asyncio
import contextlib
import difflib
import os
import re
import shlex
import stat
from collections.abc import AsyncIterator, Collection, Iterator
from pathlib import Path
from typing import Annotated

import typer

from thoughtline.cli import client_target, terminal
from thoughtline.cli.commands import doctor
from thoughtline.cli.options import ConnectionProject, MaxThoughts, Private, Toolsets, WrittenToken
from thoughtline.clients import (
    agents,
    configurations,
    credentials,
    hook_command,
    hook_events,
    logins,
)
from thoughtline.clients.configurations import VARIABLE, Target
from thoughtline.clients.installation import Change, Installation, is_ours
from thoughtline.errors import Conflict, InvalidInput
from thoughtline.formats.files import writing

_TOKEN = re.compile(r"\btl_[\w-]+")
_LAST_STEPS = {
    "claude-code": "Restart Claude Code.",
    "codex": "Restart Codex, and trust the hooks with /hooks. Until then it skips them silently.",
    "gemini": "Restart Gemini CLI. It uses servers and hooks only in folders that you trust.",
}
_SENT = {
    "prompts": "With each prompt: its text, with credentials masked.",
    "errors": "After a command fails: the start and end of its output, masked. Not the command.",
    "edits": "When a file is edited: its path within the repository. Not its content.",
    "reminder": "At the end of a turn: no text. The model may be asked, once, for its finding.",
}


def setup(
    client: Annotated[
        str, typer.Argument(metavar="CLIENT", help=f"One of {', '.join(_LAST_STEPS)}.")
    ],
    url: Annotated[
        str | None,
        typer.Option(
            help="Default: THOUGHTLINE_URL, the one set up before, a login, or this machine's."
        ),
    ] = None,
    token: WrittenToken = None,
    project: ConnectionProject = "",
    toolsets: Toolsets = "",
    max_thoughts: MaxThoughts = "",
    private: Private = False,
    allow: Annotated[
        bool, typer.Option("--allow", help="Let the client call the tools without asking.")
    ] = False,
    errors: Annotated[
        bool | None,
        typer.Option(help="Look up a failed command's output. Default: as before, or on."),
    ] = None,
    edits: Annotated[
        bool | None, typer.Option(help="Look up an edited file's path. Default: as before, or on.")
    ] = None,
    reminder: Annotated[
        bool | None,
        typer.Option(help="Ask for a finding at the end of a turn. Default: as before, or on."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Replace another server or skill of the same name.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the changes, and make none.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take it all out again.")] = False,
) -> None:
    """Install the server, hooks and skill in a coding agent, for all your folders."""
    agent = _agent(client)
    files = Installation(agent)
    if remove:
        files.remove()
        _apply(files, dry_run)
        if files.entry:
            print(f"Left the server {agents.KEY}, which setup did not install.")
        if files.has_another_skill:
            print(f"Left {files.skill_path}, which differs from ours.")
        return
    earlier = agents.address(files.entry) if is_ours(files.entry) else None
    to = client_target.of_options(url, token, project, toolsets, max_thoughts, private, earlier)
    to = to._replace(token=to.token or agents.written_token(files.entry, to.url))
    to = to._replace(signs_in=not to.token and logins.token_for(to.url) is not None)
    _offer_to_replace_server(files, to, ask=not (yes or dry_run))
    replace_skill = files.has_another_skill and (
        yes or (not dry_run and _agrees(f"{files.skill_path} differs from ours. Replace it?"))
    )
    # A running client may have rewritten its files while the user was answering.
    files = Installation(agent)
    chosen = {"errors": errors, "edits": edits, "reminder": reminder}
    left_out = {moment for moment in files.left_out if not chosen[moment]}
    left_out |= {moment for moment, is_on in chosen.items() if is_on is False}
    files.add(to, allow=allow, replace_skill=replace_skill, left_out=left_out)
    _apply(files, dry_run)
    _say_what_is_sent(to, left_out)
    if not dry_run:
        works = _check(files, to)
        print("\nLeft to do:")
        for step in _steps_left(files, to, works):
            print(f"- {terminal.escape_controls(step)}")
        server = "" if to.signs_in else f"THOUGHTLINE_URL={shlex.quote(to.url)} "
        print(
            "\nTo start with what your team already knows, run this in a clone:\n"
            f"  {server}{terminal.own_name()} import --git ."
        )
        raise typer.Exit(0 if works else 1)


def _agent(client: str) -> agents.Agent:
    name = client_target.client_named(client)
    if name not in _LAST_STEPS:
        raise InvalidInput(
            f"setup knows {', '.join(_LAST_STEPS)}. "
            f"Run `{terminal.own_name()} connect {name}` for this client's configuration."
        )
    return agents.named(name)


def _offer_to_replace_server(files: Installation, to: Target, *, ask: bool) -> None:
    """Our own entry is simply updated, unless that would lose the token that is written in it."""
    entry = files.entry
    loses_token = agents.credential(entry).startswith("tl_") and not to.token
    if not entry or (is_ours(entry) and not loses_token):
        return
    what = agents.address(entry).partition("?")[0] or entry.get("command", "")
    terminal.inform(f"{files.agent.servers_file} has another server {agents.KEY}: {what}")
    if ask and not _agrees("Replace it?"):
        raise Conflict("that server was kept, and nothing was changed. --yes replaces it.")


def _agrees(question: str) -> bool:
    """No, if there is nobody to answer."""
    try:
        return typer.confirm(question, err=True)
    except typer.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise
        terminal.inform("")
        return False


def _apply(files: Installation, dry_run: bool) -> None:
    changes = files.changes()
    for change in changes:
        _check_writable(change.path)
    for change in changes:
        verb = "delete" if change.after is None else "create" if change.before is None else "update"
        if dry_run:
            print(f"Would {verb} {change.path}")
            if change.path != files.skill_path:
                print(_difference(change))
        else:
            _write(change)
            print(f"{verb.capitalize()}d {change.path}")
    if not changes:
        print("No file needs to change.")
    if not dry_run:
        with contextlib.suppress(OSError):
            files.skill_path.parent.rmdir()  # Only an empty folder goes.


def _check_writable(path: Path) -> None:
    """All files are checked first, so that a read-only one leaves none half set up."""
    target = path.resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    if not all(os.access(each, os.W_OK) for each in (target, folder) if each.exists()):
        raise InvalidInput(f"cannot write {path}: it is read-only. Nothing was changed.")


def _write(change: Change) -> None:
    """A file keeps its permissions, unless it gains a token: then only its owner may read it."""
    path, before, after = change
    if after is None:
        path.unlink()
        return
    mode = None if before is None else stat.S_IMODE(path.stat().st_mode)
    with writing(path, overwrite=True) as file:
        file.write(after)
    if mode and set(_TOKEN.findall(str(after))) <= set(_TOKEN.findall(str(before))):
        path.chmod(mode)


def _difference(change: Change) -> str:
    """Only the lines that change by more than a comma, since others can hold secrets."""
    before, after = ((text or b"").decode("utf-8-sig").splitlines() for text in change[1:])
    old, new = ([line.replace(",", "") for line in lines] for lines in (before, after))
    shown = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(a=old, b=new).get_opcodes():
        if kind != "equal":
            shown += [f"- {line}" for line in before[start:end]]
            shown += [f"+ {line}" for line in after[new_start:new_end]]
    return terminal.escape_controls(_TOKEN.sub("tl_...", "\n".join(shown)))


def _say_what_is_sent(to: Target, left_out: Collection[str]) -> None:
    print(f"\nEach hook sends the chat's id and the repository's name to {to.url}.")
    print("Some send more, which the server neither stores nor logs:")
    for moment, sent in _SENT.items():
        if moment in left_out:
            print(f"- {sent.partition(':')[0]}: nothing. --{moment} turns this hook on.")
        else:
            print(f"- {sent}" + f" --no-{moment} leaves it out." * (moment in hook_events.OPTIONAL))
    print()


def _check(files: Installation, to: Target) -> bool:
    """Tries what the tools and the hooks will do. False if that fails."""
    token = to.token or credentials.find(files.agent.name, to.url)[1]
    if not token:
        print(f"{to.url} was not checked, since {VARIABLE} is not set.")
        return True
    return asyncio.run(doctor.report(_findings(files, to.url, token)))


async def _findings(files: Installation, url: str, token: str) -> AsyncIterator[doctor.Finding]:
    async for finding in doctor.check_server(url, token):
        yield finding
        if finding.level == "FAIL":
            return
    if fault := hook_command.fault(files.hooks[0]):
        yield doctor.Finding("FAIL", "hooks", fault)
    else:
        yield doctor.Finding("ok", "hooks", "start, and are answered.")


def _steps_left(files: Installation, to: Target, works: bool) -> Iterator[str]:
    name = files.agent.name
    title = configurations.CLIENTS[name].title
    hooks_token = credentials.find(name, to.url)[1]
    if not works:
        yield "Correct what failed, and run this again."
    if to.signs_in:
        if hooks_token != logins.token_for(to.url):
            yield f"Unset {VARIABLE} where {title} starts: it comes before your login."
    elif not to.token:
        yield (
            f"Set {VARIABLE} to your token wherever {title} starts, such as in your shell's "
            "profile. Or run this again with --token."
        )
    elif hooks_token not in (None, to.token):
        yield f"Unset {VARIABLE} where {title} starts: the hooks would send it, and the tools not."
    if files.has_another_skill:
        yield f"{files.skill_path} differs from our skill, and was kept. --yes replaces it."
    yield from files.obstacles()
    yield _LAST_STEPS[name]
