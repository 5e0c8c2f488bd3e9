"""What commands share: tables, JSON, and how errors are printed."""

import json
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import typer
from rich.cells import cell_len, set_cell_size

from thoughtline.core import dates
from thoughtline.core.text import counted
from thoughtline.errors import InvalidInput
from thoughtline.models import JsonObject, iso

PROGRESS_SECONDS = 2


# Control characters but for tab and newline, and those that reorder the text around them.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def own_path() -> str:
    """The full path of this command, for desktop apps, which do not have the shell's PATH."""
    return shutil.which("thoughtline", path=Path(sys.executable).parent) or "thoughtline"


def own_name() -> str:
    """What to type for this command. After `scripts/serve` it is not on the PATH."""
    return "thoughtline" if shutil.which("thoughtline") else shlex.quote(own_path())


def period(since: str | None, until: str | None) -> dict[str, str]:
    """Tool arguments with the dates read in this machine's time zone, which no server knows."""
    given = {"since": since, "until": until}
    return {name: iso(dates.parse(typed, name, None)) for name, typed in given.items() if typed}


def escape_controls(text: str) -> str:
    """Escapes terminal control characters as JSON would, so that JSON output stays valid."""
    return _CONTROLS.sub(lambda hit: f"\\u{ord(hit[0]):04x}", text)


def styled(text: str, **style: Any) -> str:
    """Stored text on one line, for `typer.echo`, which drops the style outside a terminal."""
    plain = escape_controls(text).replace("\n", " ")
    return typer.style(plain, **style) if style else plain


def inform(*messages: str) -> None:
    """Prints each message to stderr, since stdout is only for results."""
    for message in messages:
        print(escape_controls(message), file=sys.stderr, flush=True)


def confirm(question: str, refusal: str) -> None:
    """Ends the command unless the user agrees. `refusal` is for when nobody can answer."""
    if not sys.stdin.isatty():
        raise InvalidInput(refusal)
    typer.confirm(question, abort=True, err=True)


def progress(action: str, noun: str, *, to_the_end: bool = False) -> Callable[[int, int], None]:
    """A function that is told how many are done of how many, and now and then says so."""
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if (to_the_end and done == total) or time.monotonic() - last >= PROGRESS_SECONDS:
            last = time.monotonic()
            inform(f"{action} {done:,} of {counted(total, noun)}.")

    return report


def print_json(value: object) -> None:
    print(escape_controls(json.dumps(value, indent=2, ensure_ascii=False, default=iso)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut or wrapped, so that an id can be copied or piped."""
    lines = [[heading.upper() for heading in headings], *([*map(_cell, row)] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(set_cell_size, line, widths)).rstrip())


def print_records(rows: list[JsonObject], columns: list[str], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        headings = [column.removesuffix("_at").replace("_", " ") for column in columns]
        print_table(headings, ([row[column] for column in columns] for row in rows))


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return "-" if value is None else "".join(c if c.isprintable() else " " for c in str(value))
