"""Where a command works, on a server or on the database, and how it tells the user so."""

import asyncio
import contextlib
import enum
import os
import re
import tempfile
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from thoughtline.cli import terminal
from thoughtline.clients import logins
from thoughtline.errors import InvalidSetting, NotFound
from thoughtline.models import Caller

if TYPE_CHECKING:
    from thoughtline.db import Database
    from thoughtline.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")

_NAME_A_DATABASE = {"database_url", "data_dir"}
# Someone who sets any of these means the database, and not the server of their last login.
_FOR_THE_DATABASE = {*_NAME_A_DATABASE, "workspace", "member"}

# What the running command has to say of its target, and whether it has said it yet.
_notes: dict[str, bool] = {}


class Use(enum.Enum):
    READ = enum.auto()
    PREVIEW = enum.auto()
    """A dry run of an addition. An empty database stands in for one that is not there yet."""
    CHANGE = enum.auto()
    ADD = enum.auto()
    """A write that makes sense in an empty database, and so may create one."""

    @property
    def writes(self) -> bool:
        return self in (Use.CHANGE, Use.ADD)


@dataclass(frozen=True, slots=True)
class Local:
    """An open database. Its loop runs only in a call, so that Ctrl-C works at a prompt."""

    db: "Database"
    settings: "Settings"
    loop: asyncio.Runner

    def run(
        self,
        work: "Callable[Concatenate[Database, P], Coroutine[Any, Any, T]]",
        /,
        *arguments: P.args,
        **options: P.kwargs,
    ) -> T:
        return self.loop.run(work(self.db, *arguments, **options))

    def caller(self, workspace: str | None, *, creates: bool = False) -> Caller:
        """The operator there, or else in the configured workspace. `creates` makes `default`."""
        from thoughtline.core.accounts import accounts

        find = accounts.local_caller if creates else accounts.operator
        return self.run(find, workspace or self.settings.workspace, self.settings.member)

    def callers(self, workspace: str | None) -> list[Caller]:
        """The operator there, or else in each workspace."""
        from thoughtline.core.accounts import accounts

        names = [workspace] if workspace else [w.name for w in self.run(accounts.list_workspaces)]
        return list(map(self.caller, names))


def checked_settings(url: str | None) -> "Settings":
    """A repository that someone has cloned must not choose where their token goes."""
    from thoughtline import settings

    chosen = settings.load(url=url)
    is_from_the_folder = not (url or os.environ.get("THOUGHTLINE_URL"))
    if chosen.url and is_from_the_folder and os.environ.get("THOUGHTLINE_TOKEN"):
        raise InvalidSetting(
            f"this folder's .env names the server {shown(chosen.url)}, but THOUGHTLINE_TOKEN "
            "is from your environment, so it was not sent. Set both in the same place."
        )
    return chosen


def settings_for(url: str | None = None) -> "Settings":
    """The settings, with the URL and token of `thoughtline login` where they name none."""
    chosen = checked_settings(url)
    if chosen.url:
        return chosen.model_copy(update={"token": chosen.token or logins.token_for(chosen.url)})
    if chosen.model_fields_set.isdisjoint(_FOR_THE_DATABASE) and (latest := logins.latest()):
        return chosen.model_copy(update={"url": latest[0], "token": latest[1]})
    return chosen


def note_server(url: str, use: Use) -> None:
    if use.writes:
        _notes[f"Used the server at {shown(url)}."] = False


def closing_note() -> str:
    """Where the command wrote. It comes last, so that a failure still starts with its code."""
    unsaid = [note for note, is_said in _notes.items() if not is_said]
    _notes.clear()
    return " ".join(unsaid)


@contextlib.contextmanager
def database(use: Use = Use.CHANGE) -> Iterator[Local]:
    """The configured database, migrated and without time limits."""
    from thoughtline import settings
    from thoughtline.core.accounts import accounts
    from thoughtline.db import schema

    chosen = settings.load()
    is_named = not chosen.model_fields_set.isdisjoint(_NAME_A_DATABASE)
    server = _server_passed_over(chosen, is_named)
    with _open(chosen) as local, contextlib.ExitStack() as stack:
        name, is_new = local.db.name, not local.run(schema.is_present)
        if is_new and server and not (is_named and use is Use.ADD):
            raise NotFound(
                f"this command works on a database, not on the server at {server}, and there is "
                f"none here ({name}). Use that server's web pages, or run it with the server's "
                "THOUGHTLINE_DATABASE_URL or THOUGHTLINE_DATA_DIR. For a separate database, run "
                "`thoughtline migrate` with THOUGHTLINE_DATA_DIR set."
            )
        if use is Use.ADD or not is_new:
            local.run(schema.migrate)
        elif use is not Use.PREVIEW:
            raise NotFound(
                f"there is no database yet ({name}). To reach a server, run `thoughtline login "
                "URL` or set THOUGHTLINE_URL. For another database, set THOUGHTLINE_DATABASE_URL "
                "or THOUGHTLINE_DATA_DIR. `thoughtline serve` creates this one."
            )
        _note_database(name, use, is_new, server)
        if use is Use.PREVIEW and (is_new or not local.run(accounts.list_workspaces)):
            url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/empty.db"
            local = stack.enter_context(_open(chosen.model_copy(update={"database_url": url})))
            local.run(schema.migrate)
            local.caller(accounts.DEFAULT_WORKSPACE, creates=True)
        yield local


@contextlib.contextmanager
def _open(chosen: "Settings") -> Iterator[Local]:
    from thoughtline.db import engine

    with asyncio.Runner() as loop:
        db = engine.create(chosen, long_running=True)
        try:
            yield Local(db, chosen, loop)
        finally:
            loop.run(db.close())


def _note_database(name: str, use: Use, is_new: bool, server: str | None) -> None:
    """Someone who may have meant a server is told before anything is done."""
    if server:
        warning = f"Working on {name}, not on the server at {server}."
        if warning not in _notes:
            terminal.inform(warning)
        _notes[warning] = True
    elif use.writes:
        _notes[f"{'Created a new database,' if is_new else 'Used'} {name}."] = False


def _server_passed_over(chosen: "Settings", is_named: bool) -> str | None:
    """The server that the user may well expect a command on the database to reach."""
    if chosen.database_url:
        return None
    url = chosen.url or (None if is_named else next(reversed(logins.read()), None))
    return url and shown(url)


def shown(url: str) -> str:
    """Without a password or options. The URL need not be well formed."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url.strip())
