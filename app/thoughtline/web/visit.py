"""One request for a page: who is asking, what they sent, and the ways to answer."""

import asyncio
import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from thoughtline.core import dates, links, projects, text
from thoughtline.core.accounts.grants import Grant
from thoughtline.core.derived.service import Meaning
from thoughtline.core.log import labels, sessions
from thoughtline.core.retrieval import listing
from thoughtline.core.writing import legacy
from thoughtline.db import Database
from thoughtline.errors import (
    Conflict,
    InvalidInput,
    InvalidReference,
    ThoughtlineError,
    Unauthorized,
)
from thoughtline.models import Caller, Role, Session, Step
from thoughtline.settings import Settings
from thoughtline.web import cookies
from thoughtline.web.forms import MAX_NUMBER, Form, whole_number

S = TypeVar("S", bound=str)

MAX_PARAMETER_CHARS = 10_000

# A path on this site. A second slash or a backslash would redirect to another host.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")

# Pages render off the event loop, on few threads so that the loop still gets the GIL.
_RENDERERS = ThreadPoolExecutor(2, thread_name_prefix="pages")


@dataclass(slots=True)
class Visit:
    request: Request
    secret: str
    """The cookie's secret, or "" without a cookie."""
    signed_in: Caller | None = None
    others: list[Grant] = field(default_factory=list)
    """The browser's grants for its other workspaces."""
    form: Form = field(default_factory=Form)
    error: ThoughtlineError | None = None
    """Why the form was refused, when its page is being shown again."""
    notices: list[str] = field(default_factory=list)
    """What to tell of a form that succeeded, on this page or on the one that it redirects to."""
    way_back: str = ""
    """The address of the session or handoff that was found, for an error page to lead back to."""
    has_asked: bool = False
    """Whether the form was answered with a question, and so has not acted yet."""

    @property
    def caller(self) -> Caller:
        if self.signed_in is None:
            raise Unauthorized("you are not signed in.")
        return self.signed_in

    @property
    def workspace(self) -> str:
        """The one that the page is drawn for, which each of its links and forms names."""
        return self.signed_in.workspace if self.signed_in else ""

    @property
    def db(self) -> Database:
        db: Database = self.request.app.state.db
        return db

    @property
    def settings(self) -> Settings:
        settings: Settings = self.request.app.state.settings
        return settings

    @property
    def meaning(self) -> Meaning:
        meaning: Meaning = self.request.app.state.meaning
        return meaning

    @property
    def base_url(self) -> str:
        return str(self.request.state.base_url)

    @property
    def prefix(self) -> str:
        return quote(self.request.scope["root_path"])

    @property
    def path(self) -> str:
        """The request's path, without the prefix that the site is mounted under."""
        return quote(self.request.scope["path"].removeprefix(self.request.scope["root_path"]))

    @property
    def here(self) -> str:
        """The path with its query."""
        query = urlencode(self.request.query_params.multi_items())
        return f"{self.path}?{query}" if query else self.path

    @property
    def next(self) -> str:
        """Where the address asks to go on to, if that is on this site."""
        return own_path(self.query("next"))

    @property
    def cursor(self) -> str | None:
        return self.query("cursor") or None

    @property
    def project(self) -> str | None:
        """The one that a list is narrowed to."""
        return projects.label(self.query("project"))

    @property
    def wants_html(self) -> bool:
        return "text/html" in self.request.headers.get("accept", "")

    @property
    def wants_all(self) -> bool:
        """Whether the reader has followed the link at the end of a list that was cut."""
        return bool(self.query("all"))

    @property
    def wants_text_as_written(self) -> bool:
        return self.request.query_params.get("text") == "written"

    @property
    def zone(self) -> tzinfo:
        """site.js puts the browser's time zone in a cookie. Without one that we know, it is UTC."""
        try:
            return dates.zone_of(self.request.cookies.get("thoughtline_zone"))
        except InvalidInput:
            return UTC

    @property
    def csrf(self) -> str:
        return cookies.csrf_token(self.secret)

    @property
    def is_confirmed(self) -> bool:
        """Whether the form comes from the page that `ask` answered it with."""
        return "confirmed" in self.form.typed

    def version_seen(self, current: int) -> int:
        """A redisplayed form keeps the version it sent, unless it is reporting a conflict."""
        sent = whole_number(self.form.typed.get("version", ""))
        return current if sent is None or isinstance(self.error, Conflict) else sent

    def path_param(self, name: str) -> str:
        return text.storable(self.request.path_params[name])

    async def session_id(self) -> str:
        return await legacy.resolve(self.db, self.caller, self.path_param("session_id"))

    async def session(self) -> Session:
        session = await sessions.get(self.db, self.caller, await self.session_id())
        self.way_back = self.url(links.session_path(session.id))
        return session

    async def step(self, reference: str) -> Step:
        """A step of the page's session. A label that several share is refused with a question."""
        try:
            session_id = await self.session_id()
            return await labels.step_or_action(self.db, self.caller, reference, session_id)
        except InvalidReference:
            raise InvalidReference(
                f"this session does not have a step {text.quoted(reference)}. "
                "Give a label such as main:5."
            ) from None

    async def ordinals(self, steps: Iterable[Step]) -> dict[str, int]:
        """For a page that names `steps`."""
        return await labels.ordinals(self.db, self.caller, steps)

    async def project_names(self) -> list[str]:
        return await listing.project_names(self.db, self.caller)

    def query(self, name: str) -> str:
        """A query parameter, or "" without it."""
        value = self.request.query_params.get(name, "")
        if len(value) > MAX_PARAMETER_CHARS:
            raise InvalidInput(f"“{name}” has at most {MAX_PARAMETER_CHARS:,} characters.")
        return text.storable(value)

    def number(self, name: str) -> int | None:
        value = self.query(name)
        if not value:
            return None
        if number := whole_number(value):
            return number
        raise InvalidInput(f"“{name}” in the address is a number from 1 to {MAX_NUMBER:,}.")

    def choice(self, name: str, choices: Collection[S]) -> S | None:
        value = self.query(name)
        if value and value not in choices:
            raise InvalidInput(f"“{name}” in the address is one of {', '.join(choices)}.")
        return next((choice for choice in choices if choice == value), None)

    def url(self, path: str, /, **query: object) -> str:
        """For a link on a page. `query` goes over that of `path`, and empty values are left out."""
        parts = urlsplit(path)
        given: list[tuple[str, object]] = [p for p in parse_qsl(parts.query) if p[0] not in query]
        given += [(name, value) for name, value in query.items() if value]
        if self.workspace and "workspace" not in dict(given):
            given.append(("workspace", self.workspace))
        return self.prefix + parts._replace(query=urlencode(given)).geturl()

    def url_with(self, **changes: object) -> str:
        """This page's URL, with some parameters changed."""
        return self.url(self.path, **{**self.request.query_params, **changes})

    def step_url(self, path: str, step_id: str) -> str:
        """A step's permalink, on the page at `path`."""
        return f"{self.url(path, step=step_id)}#step-{quote(step_id, safe='')}"

    def go_to(self, path: str, /, *notices: str, **query: object) -> Response:
        self.notices += notices
        return redirect(self.url(path, **query))

    def go_to_session(self, session_id: str, *notices: str, step_id: str = "") -> Response:
        self.notices += notices
        path = links.session_path(session_id)
        return redirect(self.step_url(path, step_id) if step_id else self.url(path))

    async def ask(self, template: str, /, **values: Any) -> Response:
        """Before what cannot be undone. The template extends question.html."""
        self.has_asked = True
        return await self.page(template, **values)

    async def page(self, template: str, /, status_code: int = 200, **values: Any) -> Response:
        def render() -> str:
            # Imported late to save memory: a worker that serves no pages needs no Jinja.
            from thoughtline.web import rendering

            return rendering.render(template, shared | values)

        role = self.signed_in.role if self.signed_in else Role.READER
        shared = {
            "visit": self,
            "url": self.url,
            "typed": self.form.typed,
            "can_write": role.covers(Role.WRITER),
            "is_admin": role is Role.ADMIN,
        }
        html = await asyncio.get_running_loop().run_in_executor(_RENDERERS, render)
        return HTMLResponse(html, status_code)


def own_path(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


def redirect(url: str) -> Response:
    return RedirectResponse(url, 303)
