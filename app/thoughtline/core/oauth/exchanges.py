"""An approved client's secrets: a code, traded for tokens, which are traded for newer ones.

They all open one grant, so a refresh disturbs no chain, stream or rate limit.
"""

import base64
import hashlib
import hmac
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from thoughtline.core.accounts import grants
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.core.oauth import clients
from thoughtline.core.oauth.clients import Client
from thoughtline.db import Database, Row, Tx, reads, writes
from thoughtline.db.tables import oauth_secrets, tokens
from thoughtline.errors import OAuthRefusal, RateLimited
from thoughtline.models import Caller, Role, now

CODE_LIFETIME = timedelta(minutes=5)
ACCESS_LIFETIME = timedelta(hours=1)
REFRESH_LIFETIME = timedelta(days=30)
REUSE_GRACE = timedelta(hours=1)
"""A client's processes share one refresh token, and each presents it in its own time."""
LOGIN_LIFETIME = timedelta(days=90)
"""A hook has no time to refresh, so `thoughtline login` gets one access token that lasts."""
MOST_ACCESS_TOKENS = 600


@dataclass(frozen=True, slots=True)
class Issued:
    grant_id: str
    access_token: str
    expires_in: int
    refresh_token: str | None


@writes
def approve(
    tx: Tx,
    caller: Caller,
    client: Client,
    role: Role,
    *,
    audience: str,
    challenge: str,
    redirect_uri: str,
) -> str:
    """Returns the code. The grant expires with it, unless it is redeemed."""
    columns = {"name": client.name, "client_id": client.id, "audience": audience}
    expires_at = now() + CODE_LIFETIME
    grant = grants.derive(
        tx, caller, "client.approve", role, GrantKind.CLIENT, expires_at=expires_at, **columns
    )
    return _issue(tx, grant, "code", CODE_LIFETIME, challenge=challenge, redirect_uri=redirect_uri)


async def redeem(
    db: Database, client_id: str, code: str, verifier: str, redirect_uri: str | None
) -> Issued:
    row = await _find(db, client_id, "code", code)
    if not hmac.compare_digest(challenge_of(verifier), row.challenge):
        raise _invalid("the code_verifier does not fit the code_challenge.")
    if redirect_uri not in (None, row.redirect_uri):
        raise _invalid("the redirect_uri differs from the one that the code was sent to.")
    if issued := await _trade(db, row.hash, client_id, grace=None):
        return issued
    raise _invalid("the code was used before, so the tokens that it gave have been revoked.")


async def refresh(db: Database, client_id: str, refresh_token: str, audience: str | None) -> Issued:
    row = await _find(db, client_id, "refresh", refresh_token)
    if audience not in (None, row.audience):
        raise _invalid("the refresh token was issued for another address.")
    if issued := await _trade(db, row.hash, client_id, grace=REUSE_GRACE):
        return issued
    raise _invalid("the refresh token was replaced long ago, so the client's access was revoked.")


async def revoke(db: Database, client_id: str, secret: str) -> None:
    """Ends the whole grant of an access or refresh token, if it is this client's."""
    if row := await _look_up(db, client_id, secret):
        await _revoke(db, row.token_id)


def lasting_days(client: Client) -> int | None:
    """None for a client whose access lasts for as long as it is used."""
    return LOGIN_LIFETIME.days if client is clients.COMMAND_LINE else None


def challenge_of(verifier: str) -> str:
    """PKCE's S256."""
    digest = hashlib.sha256(verifier.encode(errors="replace")).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


@reads
def _look_up(tx: Tx, client_id: str, secret: str) -> Row | None:
    """A read comes before any write, so that a stranger's guess never holds up writers."""
    query = sa.select(oauth_secrets, tokens.c.audience).join_from(oauth_secrets, tokens)
    is_it = oauth_secrets.c.hash == grants.hashed(secret)
    return tx.row(query.where(is_it, tokens.c.client_id == client_id))


async def _find(db: Database, client_id: str, kind: str, secret: str) -> Row:
    row = await _look_up(db, client_id, secret)
    if row is None or row.kind != kind or row.expires_at <= now():
        noun = "code" if kind == "code" else "refresh token"
        raise _invalid(f"the {noun} is unknown, has expired, or is another client's.")
    return row


@writes
def _trade(tx: Tx, digest: str, client_id: str, grace: timedelta | None) -> Issued | None:
    """None for a secret that comes again after its `grace`: it has leaked, so its grant ends."""
    row = tx.row(oauth_secrets.select().filter_by(hash=digest).with_for_update())
    if row is None:
        raise _invalid("the client's access has ended.")
    (grant,) = grants.select(tx, tokens.c.id == row.token_id)
    if grant.status != "active":
        raise _invalid(f"the client's access is {grant.status}.")
    if row.used_at and (grace is None or row.used_at + grace < now()):
        grants.end(tx, grant.caller, tokens.c.id == grant.id, "client.replay")
        return None
    tx.run(oauth_secrets.update().filter_by(hash=digest, used_at=None).values(used_at=now()))
    clients.keep(tx, client_id)
    _check_room(tx, grant)
    is_login = client_id == clients.COMMAND_LINE.id
    lifetime = LOGIN_LIFETIME if is_login else ACCESS_LIFETIME
    expires_at = now() + max(lifetime, REFRESH_LIFETIME)
    tx.run(tokens.update().filter_by(id=grant.id).values(expires_at=expires_at))
    return Issued(
        grant.id,
        _issue(tx, grant, "access", lifetime),
        int(lifetime.total_seconds()),
        None if is_login else _issue(tx, grant, "refresh", REFRESH_LIFETIME),
    )


@writes
def _revoke(tx: Tx, grant_id: str) -> None:
    for grant in grants.select(tx, tokens.c.id == grant_id):
        grants.end(tx, grant.caller, tokens.c.id == grant_id)


def _check_room(tx: Tx, grant: Grant) -> None:
    count = sa.select(sa.func.count()).select_from(oauth_secrets)
    valid = count.filter_by(token_id=grant.id, kind="access").where(
        oauth_secrets.c.expires_at > now()
    )
    if tx.value(valid) >= MOST_ACCESS_TOKENS:
        raise RateLimited(
            f"a client may refresh {MOST_ACCESS_TOKENS} times an hour. Use the last access token."
        )


def _issue(tx: Tx, grant: Grant, kind: str, lifetime: timedelta, **columns: str) -> str:
    secret = f"tl_{kind}_{grants.new_secret()}"
    row = {"hash": grants.hashed(secret), "token_id": grant.id, "kind": kind, **columns}
    tx.run(oauth_secrets.insert().values(**row, expires_at=now() + lifetime))
    return secret


def _invalid(cause: str) -> OAuthRefusal:
    return OAuthRefusal("invalid_grant", f"{cause} Authorize again.")
