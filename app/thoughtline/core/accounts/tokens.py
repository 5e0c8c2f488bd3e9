"""Bearer tokens: the grants that a lasting secret opens."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from thoughtline.core import dates, text
from thoughtline.core.accounts import grants, handover, members
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.db import Tx, writes
from thoughtline.errors import InvalidInput
from thoughtline.models import Caller, Role, now

PREFIX = "tl_"
ACCESS_PREFIX = "tl_access_"
"""An OAuth client's token, which opens its grant only for a while."""

_SPAN = re.compile(r"([0-9]{1,6}) ?([smhdwy])")
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}


def parse_expiry(when: str, zone: tzinfo | None = UTC) -> datetime | None:
    """From a span such as `90d`, a date or time (UTC unless it says otherwise), or `never`.

    `today` lasts to the end of the day in `zone`.
    """
    when = when.strip()
    if when.lower() in ("", "never"):
        return None
    if when.lower() in dates.DAYS_AGO:
        return dates.parse(when, "until", zone).astimezone(UTC)
    try:
        if span := _SPAN.fullmatch(when.lower()):
            return now() + timedelta(seconds=int(span[1]) * _SECONDS[span[2]])
        time = datetime.fromisoformat(when)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"{text.quoted(text.storable(when))} is not an expiry. Give a span such as 30m "
            "(minutes), 12h, 90d, 2w or 1y, a date such as 2030-01-31, or never."
        ) from None


def add(
    tx: Tx,
    caller: Caller,
    member: str,
    role: Role,
    expires_at: datetime | None = None,
    *,
    same_person: bool = False,
) -> tuple[Grant, str]:
    """An admin's token for anyone, and its secret."""
    caller.require(Role.ADMIN)
    member = members.checked_name("member", member)
    secret = PREFIX + grants.new_secret()
    columns = {"hash": grants.hashed(secret), "expires_at": _checked(expires_at)}
    if not same_person:
        handover.check(tx, caller, member, GrantKind.TOKEN)
    return grants.add(tx, caller, "token.create", member, role, GrantKind.TOKEN, **columns), secret


create = writes(add)


@writes
def create_own(
    tx: Tx, caller: Caller, name: str, role: Role, expires_at: datetime | None
) -> tuple[Grant, str]:
    """A member's further token, for hooks or scripts, and its secret."""
    secret = PREFIX + grants.new_secret()
    columns = {
        "name": members.checked_name("token", name),
        "hash": grants.hashed(secret),
        "expires_at": _checked(expires_at),
    }
    return grants.derive(tx, caller, "token.create", role, GrantKind.TOKEN, **columns), secret


def _checked(expires_at: datetime | None) -> datetime | None:
    if expires_at and expires_at <= now():
        raise InvalidInput("that expiry has passed already. Give a later one.")
    return expires_at
