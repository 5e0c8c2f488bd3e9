"""People as the identity provider knows them."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pydantic
import sqlalchemy as sa

from thoughtline.core.accounts import grants
from thoughtline.core.accounts.admission_rules import Claim
from thoughtline.db import Tx, reads, writes
from thoughtline.db.tables import arrivals
from thoughtline.models import now

TIME_TO_ANSWER = timedelta(minutes=15)


@dataclass(frozen=True, slots=True, kw_only=True)
class Person:
    """What the provider has just said of someone."""

    issuer: str
    subject: str
    name: str
    """Their address, or whatever else the provider calls them."""
    other_names: frozenset[str] = frozenset()
    """Their full name and their user name."""
    domain: str | None
    """The domain of their address, if the provider vouches for it."""
    groups: frozenset[str]
    unknown: dict[Claim, str] = field(default_factory=dict)
    """Why the provider left a claim out, which is not to say that the person lacks it."""
    recheck_at: datetime

    @property
    def key(self) -> str:
        return f"{self.issuer} {self.subject}"


@writes
def remember(tx: Tx, secret: str, person: Person) -> None:
    """Keeps what the provider said while the browser that has `secret` is asked a question."""
    _forget(tx, secret)
    said = pydantic.TypeAdapter(Person).dump_json(person).decode()
    row = {"hash": grants.hashed(secret), "person": said, "expires_at": now() + TIME_TO_ANSWER}
    tx.run(arrivals.insert().values(row))


@reads
def remembered(tx: Tx, secret: str) -> Person | None:
    query = sa.select(arrivals.c.person).filter_by(hash=grants.hashed(secret))
    said = tx.value(query.where(arrivals.c.expires_at > now()))
    return pydantic.TypeAdapter(Person).validate_json(said) if said else None


def _forget(tx: Tx, secret: str) -> None:
    tx.run(arrivals.delete().filter_by(hash=grants.hashed(secret)))


forget = writes(_forget)
