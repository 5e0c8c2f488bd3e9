"""Reads a point in time as people type one."""

import contextlib
import re
import zoneinfo
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo

from thoughtline.core import text
from thoughtline.errors import InvalidInput
from thoughtline.models import now

_AGE = re.compile(r"([0-9]{1,4})\s*([mhdw])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
DAYS_AGO = {"today": 0, "yesterday": 1}
_FURTHEST_EAST = timezone(timedelta(hours=14))
_ADVICE = "For the user's own days, send timezone, such as America/Chicago."
_DATE_CHARS = len("2026-01-31")


def parse(given: str, argument: str, zone: tzinfo | None = UTC) -> datetime:
    """A day is its first moment, or as `until` its last. A `zone` of None is this machine's."""
    typed = given.strip()
    if age := _AGE.fullmatch(typed.lower()):
        return (now() - timedelta(**{_UNITS[age[2]]: int(age[1])})).astimezone(zone)
    with contextlib.suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(_spelled_out(typed, zone))
        if argument == "until" and len(typed) <= _DATE_CHARS:
            moment = datetime.combine(moment, time.max)
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone) if zone else moment.astimezone()
        # This raises for a time at the edge of the calendar that the databases could not store.
        moment.astimezone(UTC)
        return moment
    raise InvalidInput(
        f"{argument} is {text.quoted(given)}. Write it as 2026-01-31, 2026-01-31T09:00:00Z, "
        "today, yesterday, or an age such as 12h or 7d.",
        fields=argument,
    )


def span(
    since: str | None, until: str | None, zone_name: str | None
) -> tuple[datetime | None, datetime | None, list[str]]:
    """For a caller whose time zone may be unknown. Also returns warnings."""

    def read(zone: tzinfo) -> tuple[datetime | None, datetime | None]:
        start = parse(since, "since", zone) if since else None
        return start, parse(until, "until", zone) if until else None

    start, end = read(zone_of(zone_name))
    if zone_name or not any(_depends_on_zone(each) for each in (since, until) if each):
        return start, end, []
    # A day that has yet to begin in UTC is today for a caller further east.
    if start and (early := read(_FURTHEST_EAST)[0]) and early <= now() < start:
        start = early
    ends = (
        f"{name} {at.astimezone(UTC):%Y-%m-%d %H:%M}"
        for name, at in (("from", start), ("until", end))
        if at
    )
    warning = f"With no time zone, the dates were read as {' '.join(ends)} UTC. {_ADVICE}"
    return start, end, [warning]


def _depends_on_zone(given: str) -> bool:
    typed = given.strip()
    if _AGE.fullmatch(typed.lower()):
        return False
    return datetime.fromisoformat(_spelled_out(typed, UTC)).tzinfo is None


def _spelled_out(typed: str, zone: tzinfo | None) -> str:
    """`today` and `yesterday` as ISO dates, and any other text as it is."""
    if (days := DAYS_AGO.get(typed.lower())) is None:
        return typed
    return (now().astimezone(zone).date() - timedelta(days)).isoformat()


def zone_of(name: str | None) -> tzinfo:
    try:
        return zoneinfo.ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        raise InvalidInput(
            f"there is no time zone {text.quoted(name or '')}. Name one such as Europe/Berlin.",
            fields="timezone",
        ) from None
