"""Declares tools, and runs a call: the role check, argument clean-up, validation, the handler."""

import asyncio
import dataclasses
import functools
import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar

import pydantic
from pydantic_core import ErrorDetails

from thoughtline.core import json_values, projects, text
from thoughtline.core.accounts.screening import Screen
from thoughtline.core.derived.service import Meaning
from thoughtline.db import Database
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.models import Caller, JsonObject, Role
from thoughtline.tools.calling import cleanup, legacy_id, origin, privacy_requests, schemas

A = TypeVar("A", bound=schemas.Arguments)
R = TypeVar("R", bound=Mapping[str, object], covariant=True)

_ON_BY_DEFAULT = ("thinking", "notes", "knowledge", "lateral")
TOOLSETS = (*_ON_BY_DEFAULT, "follow_up", "stages", "curating", "research")
DEFAULT_TOOLSETS = frozenset(_ON_BY_DEFAULT)
MAX_ERRORS_NAMED = 5
MAX_ARGUMENTS = 10_000
CHARS_WORTH_A_THREAD = 20_000


@dataclass(frozen=True, slots=True)
class Context:
    """All that a call knows besides its arguments. Each transport makes one per request."""

    db: Database
    caller: Caller
    toolsets: frozenset[str] = DEFAULT_TOOLSETS
    max_thoughts: int | None = None
    public_url: str | None = None
    """The web pages' base URL, with no trailing slash. None when there is no server."""
    meaning: Meaning = field(default_factory=Meaning)

    def url(self, path: str) -> str | None:
        return self.public_url + path if self.public_url else None

    def of(self, caller: Caller) -> "Context":
        return self if caller is self.caller else dataclasses.replace(self, caller=caller)


class Link(NamedTuple):
    uri: str
    name: str
    mime_type: str
    description: str

    def as_json(self) -> JsonObject:
        uri, name, mime_type, description = self
        return {"uri": uri, "name": name, "description": description, "mimeType": mime_type}


@dataclass(frozen=True, slots=True)
class Reply(Generic[R]):
    data: R
    """The structured result. Its compact JSON is also the text, unless `prose` is given."""
    prose: str | None = None
    """Text to send in place of the JSON. Some models see only the text, and some only `data`, so
    each must say all that the other does."""
    footer: str | None = None
    links: list[Link] = field(default_factory=list)
    links_first: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def structured(self) -> JsonObject:
        return {**self.data, "warnings": self.warnings} if self.warnings else dict(self.data)


class Effect(Enum):
    READS = auto()
    ADDS = auto()
    DESTROYS = auto()


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    toolset: str
    description: str
    effect: Effect
    idempotent: bool
    role: Role
    verbatim: tuple[str, ...]
    """The arguments that are not screened for credentials, because they are not stored as sent."""
    arguments: type[schemas.Arguments]
    result: type
    handler: Callable[[Context, Any], Awaitable[Reply[Any]]]
    meta: JsonObject | None

    @functools.cached_property
    def schema(self) -> JsonObject:
        return schemas.complete(self.arguments)

    @functools.cached_property
    def listing(self) -> JsonObject:
        """The tool's entry in `tools/list`."""
        return {
            "name": self.name,
            "title": self.title,
            "description": self.description,
            "inputSchema": schemas.advertised({**self.schema, "description": None}),
            "outputSchema": schemas.of_result(self.result),
            "annotations": {
                "readOnlyHint": self.effect is Effect.READS,
                "destructiveHint": self.effect is Effect.DESTROYS,
                "idempotentHint": self.idempotent,
                "openWorldHint": False,
            },
            **({"_meta": self.meta} if self.meta else {}),
        }

    async def call(self, context: Context, arguments: JsonObject) -> Reply[Any]:
        context.caller.require(self.role)
        caller, arguments = origin.of_arguments(context.caller, arguments)
        warnings: list[str] = []
        read = functools.partial(self._read, arguments, warnings)
        is_large = len(str(arguments)) > CHARS_WORTH_A_THREAD
        # Validated before it is screened, so that what is past a limit is refused quickly.
        cleaned, parsed = await asyncio.to_thread(read) if is_large else read()
        screen = Screen()
        if self.effect is not Effect.READS:
            caller, screened = await self._screened(context.db, caller, cleaned, screen)
            parsed = parsed if screened is cleaned else self._parsed(screened, warnings)
        context = context.of(caller)
        args = await legacy_id.resolved(context.db, context.caller, self.name, parsed)
        reply = await self.handler(context, args)
        session_id = reply.data.get("sessionId") or reply.data.get("session_id")
        if args is not parsed:
            legacy_id.echo(reply.data)
        if not cleaned.get("dry_run"):
            await screen.record(context.db, caller, self.name, session_id)
        reply.warnings[:0] = screen.warnings + warnings
        return reply

    def _read(
        self, arguments: JsonObject, warnings: list[str]
    ) -> tuple[JsonObject, schemas.Arguments]:
        if len(arguments) > MAX_ARGUMENTS:
            raise LimitExceeded(f"a call has at most {MAX_ARGUMENTS:,} arguments. Send fewer.")
        if self.effect is not Effect.READS:
            declared = self.schema["properties"]
            arguments = privacy_requests.honoured(self.name, arguments, declared, warnings)
        cleaned = cleanup.clean(arguments, self.schema, warnings)
        return cleaned, self._parsed(cleaned, warnings)

    def _parsed(self, arguments: JsonObject, warnings: list[str]) -> schemas.Arguments:
        try:
            return self.arguments.model_validate(arguments)
        except pydantic.ValidationError as error:
            raise _invalid(error.errors(include_input=False), warnings) from None

    async def _screened(
        self, db: Database, caller: Caller, arguments: JsonObject, screen: Screen
    ) -> tuple[Caller, JsonObject]:
        stored = {name: value for name, value in arguments.items() if name not in self.verbatim}
        masked = arguments | await screen.masked_aside(stored)
        project, repository = screen.masked((caller.project, caller.repository))
        if await screen.settle(db, caller):
            project, repository = projects.label(project), projects.label(repository)
            return dataclasses.replace(caller, project=project, repository=repository), masked
        return caller, arguments


def tool(
    description: str,
    *,
    title: str,
    effect: Effect,
    idempotent: bool = False,
    role: Role | None = None,
    meta: JsonObject | None = None,
    verbatim: tuple[str, ...] = (),
) -> Callable[[Callable[[Context, A], Awaitable[Reply[Any]]]], Tool]:
    """Make a tool of `async def name(context, args)`, whose annotations give both schemas.

    Its toolset is the module or folder of `tools/toolsets/` that it is in.
    """

    def declare(handler: Callable[[Context, A], Awaitable[Reply[Any]]]) -> Tool:
        reads, hints = effect is Effect.READS, typing.get_type_hints(handler)
        return Tool(
            name=handler.__name__,
            title=title,
            toolset=handler.__module__.partition(".toolsets.")[2].partition(".")[0],
            description=description,
            effect=effect,
            idempotent=idempotent or reads,
            role=role or (Role.READER if reads else Role.WRITER),
            verbatim=verbatim,
            arguments=hints["args"],
            result=typing.get_args(hints["return"])[0],
            handler=handler,
            meta=meta,
        )

    return declare


def _invalid(errors: list[ErrorDetails], warnings: list[str]) -> InvalidInput:
    named = errors[:MAX_ERRORS_NAMED]
    causes = "; ".join(f"{_path(error)} {json_values.cause(error)}" for error in named)
    fields = ", ".join(sorted({_path(error) for error in named}))
    advice = " ".join([*warnings, "Nothing was stored. Correct the call and send it again."])
    return InvalidInput(f"{causes}. {advice}", fields=fields)


def _path(error: ErrorDetails) -> str:
    return text.line(".".join(map(str, error["loc"])), 80) or "arguments"
