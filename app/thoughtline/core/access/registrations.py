"""OAuth clients. Anyone may register one, which gives it nothing until a member approves it."""

import hmac
from dataclasses import asdict, dataclass
from datetime import timedelta

import sqlalchemy as sa

from thoughtline.core.accounts import grants
from thoughtline.db import Tx, reads, writes
from thoughtline.db.tables import oauth_clients
from thoughtline.models import now

UNUSED_LIFETIME = timedelta(days=1)
USED_LIFETIME = timedelta(days=365)
MOST_UNUSED = 5_000


@dataclass(frozen=True, slots=True)
class Client:
    id: str
    name: str
    redirect_uris: list[str]
    secret_hash: str | None = None

    def is_proved_by(self, secret: str) -> bool:
        return not self.secret_hash or hmac.compare_digest(self.secret_hash, grants.hashed(secret))


COMMAND_LINE = Client("thoughtline", "Thoughtline command line", ["http://127.0.0.1/callback"])
"""The client of `thoughtline login`, which needs no registration."""


@writes
def register(
    tx: Tx, name: str, redirect_uris: list[str], *, with_secret: bool
) -> tuple[Client, str | None]:
    """The client and its secret. The oldest unused registrations make room for it."""
    expires_at = now() + UNUSED_LIFETIME
    unused = sa.select(oauth_clients.c.id).where(oauth_clients.c.expires_at <= expires_at)
    surplus = unused.order_by(oauth_clients.c.expires_at.desc()).offset(MOST_UNUSED - 1)
    tx.run(oauth_clients.delete().where(oauth_clients.c.id.in_(surplus)))
    secret = f"tl_secret_{grants.new_secret()}" if with_secret else None
    client = Client(grants.new_secret(), name, redirect_uris, secret and grants.hashed(secret))
    tx.run(oauth_clients.insert().values(**asdict(client), expires_at=expires_at))
    return client, secret


@reads
def find(tx: Tx, client_id: str) -> Client | None:
    if client_id == COMMAND_LINE.id:
        return COMMAND_LINE
    query = sa.select(*oauth_clients.c["id", "name", "redirect_uris", "secret_hash"])
    row = tx.row(query.where(oauth_clients.c.id == client_id, oauth_clients.c.expires_at > now()))
    return Client(*row) if row else None


def keep(tx: Tx, client_id: str) -> None:
    """Keeps the registration of a client that is in use from expiring."""
    tx.run(oauth_clients.update().filter_by(id=client_id).values(expires_at=now() + USED_LIFETIME))
