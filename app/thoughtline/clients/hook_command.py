"""The command in a client's hooks: written for the shell that will run it, and tried in one."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection

from thoughtline.clients import hook_events, relay
from thoughtline.models import JsonObject

IS_WINDOWS = sys.platform == "win32"
TRIAL_SECONDS = 60

_OURS = re.compile(r"\bthoughtline(?:\.exe)?['\"]? hook ", re.IGNORECASE)


def fields(program: str, client: str, url: str, left_out: Collection[str]) -> JsonObject:
    """What a hook's entry needs to start the command."""
    options = [f"--no-{moment}" for moment in hook_events.OPTIONAL if moment in left_out]
    arguments = ["hook", client, "--url", url, *options]
    if not IS_WINDOWS:
        return {"command": shlex.join([program, *arguments])}
    # Claude Code's shell is Git Bash or PowerShell, whichever it finds. With `args` it uses none.
    if client == "claude-code":
        return {"command": program, "args": arguments}
    return {"command": " ".join(["&", *map(_for_powershell, [program, *arguments])])}


def _for_powershell(word: str) -> str:
    """It takes typographic quotes for plain ones."""
    if re.fullmatch("[a-z-]+", word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OURS.search(_line(hook)))


def is_in(settings: bytes | None) -> bool:
    """For another client's file, which need not be valid."""
    return bool(_OURS.search((settings or b"").decode(errors="replace")))


def left_out(hook: JsonObject) -> set[str]:
    return {moment for moment in hook_events.OPTIONAL if f"--no-{moment}" in _line(hook).split()}


def _line(hook: JsonObject) -> str:
    arguments = hook.get("args")
    return " ".join(
        map(str, [hook.get("command"), *(arguments if type(arguments) is list else [])])
    )


def fault(hook: JsonObject) -> str | None:
    """Runs a hook's entry as its client would. None if the server has answered it."""
    if "args" in hook:
        command = [hook["command"], *hook["args"]]
    elif IS_WINDOWS:
        shell = shutil.which("pwsh") or "powershell"
        command = [shell, "-NoProfile", "-NonInteractive", "-Command", hook["command"]]
    else:
        command = ["/bin/sh", "-c", hook["command"]]
    event = {"hook_event_name": "SessionStart", "source": "startup", "session_id": "setup"}
    try:
        done = subprocess.run(
            command,
            input=json.dumps(event),
            env=os.environ,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TRIAL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode or relay.COMPLAINT in done.stderr or not done.stdout.startswith("{"):
        return " ".join((done.stderr or done.stdout).split()) or "it printed no answer."
    return None
