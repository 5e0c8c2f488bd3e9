"""The options of a connection, from its URL, its headers or a command's flags."""

import difflib
import functools
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl

from thoughtline.core import projects, text
from thoughtline.errors import InvalidInput
from thoughtline.limits import MAX_STEPS
from thoughtline.tools import catalog
from thoughtline.tools.calling import privacy_requests

NAMES = ("project", "toolsets", "max_thoughts", "repository", "private")
HEADERS = tuple(f"thoughtline-{name.replace('_', '-')}".encode() for name in NAMES)
NEAR_MISS = 0.85

_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class Options(NamedTuple):
    project: str | None
    toolsets: frozenset[str]
    max_thoughts: int | None
    repository: str | None
    private: bool


def parse(
    project: str = "",
    toolsets: str = "",
    max_thoughts: str = "",
    repository: str = "",
    private: str = "false",
) -> Options:
    budget = max_thoughts.strip() or "0"
    if not (budget.isascii() and budget.isdigit() and len(budget) < 10):
        raise InvalidInput(
            f"max_thoughts is a whole number such as 20, not {text.quoted(budget)}. "
            f"Leave it out for no budget below a session's {MAX_STEPS:,} steps."
        )
    if (is_private := _BOOLEANS.get(private.strip().lower())) is None:
        raise InvalidInput(f"private is true or false, not {text.quoted(private)}.")
    return Options(
        projects.label(project),
        catalog.parse_toolsets(toolsets),
        int(budget) or None,
        projects.of_repository(repository),
        is_private,
    )


def of_request(query: bytes, headers: Mapping[bytes, bytes]) -> Options:
    return _parse_request(query, *map(headers.get, HEADERS))


@functools.lru_cache(maxsize=256)
def _parse_request(query: bytes, *headers: bytes | None) -> Options:
    given = {
        name: value.decode(errors="replace")
        for name, value in zip(NAMES, headers, strict=True)
        if value
    }
    for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        # A bare `private` is refused, because ignoring it would share what was meant not to be.
        if (value or name.lower() == "private") and (option := _option_named(name)):
            given[option] = value
        elif privacy_requests.is_one(name, value or "true"):
            raise InvalidInput(f"the URL has no option {text.quoted(name)}. Use private=true.")
    return parse(**given)


def _option_named(name: str) -> str | None:
    """Proxies and clients add parameters of their own, so only a near miss is refused."""
    spelled = name[:100].lower().replace("-", "_").replace("maxthoughts", "max_thoughts")
    if spelled in NAMES:
        return spelled
    if near := difflib.get_close_matches(spelled, NAMES, n=1, cutoff=NEAR_MISS):
        raise InvalidInput(f"the URL has no option {text.quoted(name)}. Did you mean {near[0]}?")
    return None
