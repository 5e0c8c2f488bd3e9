"""Reads the age at which sessions are pruned."""

import contextlib
import re
from datetime import UTC, datetime, timedelta, tzinfo

from thoughtline.core import dates, text
from thoughtline.errors import InvalidInput
from thoughtline.models import now

OFF = "off"

_DAY = 86_400
# There is no `m`: whoever meant months by it would lose nearly everything.
_SECONDS = {"s": 1, "min": 60, "h": 3_600, "d": _DAY, "w": 7 * _DAY, "y": 365 * _DAY}
_AGE = re.compile(rf"([0-9]{{1,6}}) ?({'|'.join(_SECONDS)})")
_ADVICE = "Give an age such as 12h, 90d, 26w or 1y"


def cutoff(older_than: str, zone: tzinfo | None = UTC) -> datetime:
    """From an age, or a date in `zone`."""
    typed = older_than.strip().lower()
    with contextlib.suppress(InvalidInput, OverflowError):
        if age := _AGE.fullmatch(typed):
            return now() - timedelta(seconds=int(age[1]) * _SECONDS[age[2]])
        if not typed.endswith("m") and (day := dates.parse(older_than, "", zone)) <= now():
            return day
    raise InvalidInput(
        f"{text.quoted(text.storable(older_than))} is not an age. {_ADVICE}, or a past date "
        "such as 2026-01-31.",
        fields="older_than",
    )


def of_rule(given: str) -> str:
    """The age of a standing rule as it is stored, or `OFF`."""
    typed = given.strip().lower()
    if typed in ("", "never", OFF):
        return OFF
    if not _AGE.fullmatch(typed):
        raise InvalidInput(f"{text.quoted(text.storable(given))} is not an age. {_ADVICE}, or off.")
    cutoff(typed)
    return typed.replace(" ", "")
