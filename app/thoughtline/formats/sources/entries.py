"""What the readers share: the form of an entry, and what is taken out of every text."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeAlias

from thoughtline.core import text
from thoughtline.formats.readers import building
from thoughtline.limits import MAX_FINDING_CHARS, MAX_FINDING_POINTS, MAX_TITLE_CHARS
from thoughtline.models import IMPORTED, JsonObject, Kind, SessionSource, iso, now, without_empty

# Bytes, since a script that says more with a character also takes more bytes for one.
EXPLANATION_BYTES = 80
NAME_CHARS = 80
REASON_CHARS = 300

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The first choice passes over a URL's user and password, which masking needs to see whole.
_ADDRESS = re.compile(
    r"(://[^\s/]*+)"
    r"|[ ]?<(?:mailto:)?[^\s<>@/]++@[^\s<>@]++>"
    r"|(?<![\w.+%-])(?:mailto:)?(?!git@)(?:[\w.+%-]|\[bot\])++(?:@|%40)(?!\dx\.)"
    r"(?:[\w-]++\.)+[^\W\d_]{2,}"
)
_WRAPPED = re.compile(r"^([^\s|#>$].{44,118}[^\s:;{}])[ ]?\n(?=[^\W\d]|[`'\"(])", re.MULTILINE)
_BOT = re.compile(
    r"(?<![a-z])bot(?![a-z])|dependabot|renovate|automation|github.actions|^(?:stale|codecov)$",
    re.IGNORECASE,
)


class Skipped(NamedTuple):
    name: str
    reason: str


Item: TypeAlias = JsonObject | Skipped


def without_addresses(said: str) -> str:
    def replaced(found: re.Match[str]) -> str:
        return found[1] or ("" if found[0].endswith(">") else "[e-mail]")

    return _ADDRESS.sub(replaced, text.storable(said))


def unwrapped(said: str) -> str:
    """Joins the lines of prose that an editor broke. Code, lists and tables keep theirs."""
    parts = said.split("```")
    parts[::2] = (_WRAPPED.sub(_joined, part) for part in parts[::2])
    return "```".join(parts)


def _joined(line: re.Match[str]) -> str:
    """A line with no space may be of a key, which masking knows by its lines."""
    return f"{line[1]} " if " " in line[1] else line[0]


def is_bot(*names: str) -> bool:
    return any(_BOT.search(name.partition("@")[0]) for name in names)


def explains(body: str) -> bool:
    """In a squashed commit, the lines that start with a star are the subjects of its parts."""
    prose = (line for line in body.splitlines() if not line.startswith("* "))
    return len(" ".join(" ".join(prose).split()).encode(errors="replace")) >= EXPLANATION_BYTES


def author(name: str) -> str:
    plain = without_addresses(name).replace("[e-mail]", "").strip(" ,") or name.partition("@")[0]
    return (text.line(text.storable(plain), NAME_CHARS) or "unknown") + IMPORTED


def session_id(*identity: object) -> str:
    return building.session_id_from("source", *identity)


def step(role: object, kind: Kind, content: str, **fields: object) -> JsonObject:
    """`role` tells a step from the others of its session, however its text is edited."""
    return {"id": role, "kind": kind, "content": without_addresses(content), **fields}


def finding(
    problem: str,
    answer: str,
    *,
    whole: str = "",
    ruled_out: Sequence[str] = (),
    files: Sequence[str] = (),
) -> list[JsonObject]:
    """A note before the finding keeps the `whole` text, or an answer that is too long."""
    whole = whole or answer * (len(answer) > MAX_FINDING_CHARS)
    dead_ends = (text.line(without_addresses(each), REASON_CHARS) for each in ruled_out)
    details = {
        "problem": _prose(problem),
        "ruled_out": list(dead_ends)[:MAX_FINDING_POINTS],
        "files": list(map(without_addresses, files[:MAX_FINDING_POINTS])),
    }
    stated = step("finding", Kind.FINDING, _prose(answer), details=without_empty(details))
    return [step("text", Kind.NOTE, whole), stated] if whole else [stated]


def _prose(said: str) -> str:
    """Cut between words, since masking would not know half of a credential."""
    return text.cut(without_addresses(unwrapped(said)), MAX_FINDING_CHARS)


def outdated(reason: str, by: str, at: datetime, replaced_by: str | None = None) -> JsonObject:
    said = {"kind": "outdated", "reason": text.line(without_addresses(reason), REASON_CHARS)}
    return said | {"author": author(by), "created_at": time(at), "replaced_by": replaced_by}


def time(given: datetime) -> str:
    """A clock that was wrong must not have an entry refused, or kept at the top of every list."""
    return iso(min(max(given, _EPOCH), now()))


def entry(
    key: str,
    source: SessionSource,
    title: str,
    by: str,
    at: datetime,
    steps: Iterable[JsonObject],
    **fields: object,
) -> JsonObject:
    """With no steps, it only brings the mark and the status of a session that may be stored."""
    signed = {"author": author(by), "created_at": time(at)}
    return {
        "id": key,
        "title": text.line(without_addresses(title), MAX_TITLE_CHARS),
        "source": without_empty(dataclasses.asdict(source)),
        "steps": [signed | each | {"id": building.step_id_from(key, each["id"])} for each in steps],
        **signed,
        **fields,
    }
