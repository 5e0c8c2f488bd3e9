"""Reads a posted form, within the limits that the tools have."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from thoughtline import wire
from thoughtline.core import text
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.limits import MAX_REQUEST_BYTES

E = TypeVar("E", bound=StrEnum)

# Twice the longest step, at twelve encoded bytes a character, so that text which is too long for
# its field can still be shown again for editing.
MAX_TYPED_BYTES = 2_400_000
MAX_FIELDS = 40
MAX_NUMBER = 2**31 - 1

_NOT_FREE_TEXT = {
    "anyway",
    "answer",
    "claim",
    "confirm",
    "csrf",
    "nonce",
    "version",
    "token",
    "token_id",
    "kind",
    "branch",
    "listed",
    "mark",
    "private",
    "role",
    "shown_finding",
    "shown_project",
    "shown_title",
    "username",
    "workspace",
}


@dataclass(slots=True)
class Form:
    typed: dict[str, str] = field(default_factory=dict)
    file_name: str = ""
    file: bytes = b""

    @property
    def written(self) -> dict[str, str]:
        """The free text to show again after an error: no choices, hidden fields or tokens."""
        return {name: v for name, v in self.typed.items() if v and name not in _NOT_FREE_TEXT}

    def text(self, name: str, label: str, most: int, *, required: bool = False) -> str:
        value = self.typed.get(name, "")
        if required and not value.strip():
            raise InvalidInput(f"{label} is blank. Fill it in.")
        if len(value) > most:
            raise LimitExceeded(
                f"{label} has {len(value):,} characters, and may have {most:,}. Shorten it."
            )
        return value

    def lines(self, name: str, label: str, most: int, chars: int) -> list[str]:
        lines = [line.strip() for line in self.typed.get(name, "").split("\n") if line.strip()]
        if len(lines) > most or any(len(line) > chars for line in lines):
            raise LimitExceeded(f"{label} may have {most} lines of {chars:,} characters each.")
        return lines

    def choice(self, name: str, default: E) -> E:
        choices = type(default)
        if (value := self.typed.get(name, default)) not in list(choices):
            raise InvalidInput(f"the {name} is one of {', '.join(choices)}.")
        return choices(value)

    def version(self) -> int:
        """The version that the session or entry had when the form was shown."""
        if (version := whole_number(self.typed.get("version", ""))) is None:
            raise InvalidInput("the form came without its version. Send it again.")
        return version


def whole_number(digits: str) -> int | None:
    """None unless `digits` is a whole number that fits a database integer."""
    is_one = digits.isascii() and digits.isdigit() and len(digits) < 11
    return int(digits) if is_one and int(digits) <= MAX_NUMBER else None


async def read(request: Request, *, with_file: bool) -> Form:
    most = MAX_REQUEST_BYTES if with_file else MAX_TYPED_BYTES
    form = Form()

    async def parse(scope: Scope, receive: Receive, _: Send) -> None:
        async with Request(scope, receive).form(
            max_files=int(with_file), max_fields=MAX_FIELDS, max_part_size=MAX_TYPED_BYTES
        ) as sent:
            for name, value in sent.items():
                if isinstance(value, str):
                    # Browsers send every line break as CRLF.
                    form.typed[text.storable(name)] = text.storable(value).replace("\r\n", "\n")
                else:
                    form.file_name, form.file = value.filename or "", await value.read()

    async def refuse(_: Message) -> None:
        """Takes the place of Starlette's bare 413, so that the user gets a page with advice."""
        raise wire.RequestTooLarge(
            f"this form takes at most {most / 2**20:.0f} MiB. "
            "To bring in a larger file, run `thoughtline import`."
        )

    try:
        await RequestBodyLimitMiddleware(parse, most)(request.scope, request.receive, refuse)
    except (HTTPException, ValueError):
        raise InvalidInput("the form could not be read. Go back and send it again.") from None
    return form
