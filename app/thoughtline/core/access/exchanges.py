"""An approved client's secrets: a code, traded for tokens, which are traded for newer ones.

They all open one grant, so a refresh disturbs no chain, stream or rate limit.
"""

import base64
import hashlib
import hmac
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from thoughtline.core.access import registrations
from thoughtline.core.access.registrations import Client
from thoughtline.core.accounts import grants
from thoughtline.core.accounts.grants import Grant, GrantKind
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
    asked_with = {"challenge": challenge, "redirect_uri": redirect_uri}
    return _issue(tx, grant, "code", grants.new_secret(), CODE_LIFETIME, **asked_with)


async def redeem(
    db: Database, client_id: str, code: str, verifier: str, redirect_uri: str | None
) -> Issued:
    row = await _find(db, client_id, "code", code)
    if not hmac.compare_digest(challenge_of(verifier), row.challenge):
        raise _invalid("the code_verifier does not fit the code_challenge.")
    if redirect_uri not in (None, row.redirect_uri):
        raise _invalid("the redirect_uri differs from the one that the code was sent to.")
    if issued := await _trade(db, row.token_id, code, client_id):
        return issued
    raise _invalid("the code was used before, so the tokens that it gave have been revoked.")


async def refresh(db: Database, client_id: str, refresh_token: str, audience: str | None) -> Issued:
    row = await _find(db, client_id, "refresh", refresh_token)
    if audience not in (None, row.audience):
        raise _invalid("the refresh token was issued for another address.")
    if issued := await _trade(db, row.token_id, refresh_token, client_id):
        return issued
    raise _invalid("the refresh token was replaced long ago, so the client's access was revoked.")


async def revoke(db: Database, client_id: str, secret: str) -> None:
    """Ends the whole grant of an access or refresh token, if it is this client's."""
    if row := await _look_up(db, client_id, secret):
        await _revoke(db, row.token_id)


def lasting_days(client: Client) -> int | None:
    """None for a client whose access lasts for as long as it is used."""
    return LOGIN_LIFETIME.days if client is registrations.COMMAND_LINE else None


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
def _trade(tx: Tx, grant_id: str, secret: str, client_id: str) -> Issued | None:
    """None for a secret that comes again when it may not: it has leaked, so its grant ends."""
    # A grant's trades take turns, on any replica.
    tx.rows(sa.select(tokens.c.id).filter_by(id=grant_id).with_for_update(key_share=True))
    row = tx.row(oauth_secrets.select().filter_by(hash=grants.hashed(secret)))
    if row is None:
        raise _invalid("the client's access has ended.")
    (grant,) = grants.select(tx, id=grant_id)
    is_replay = row.used_at and (row.kind == "code" or row.used_at + REUSE_GRACE < now())
    if is_replay and not grant.has_ended:
        grants.end(tx, grant.caller, tokens.c.id == grant.id, "client.replay")
        return None
    if grant.status != "active":
        raise _invalid(f"the client's access is {grant.status}.")
    tx.run(oauth_secrets.update().filter_by(hash=row.hash, used_at=None).values(used_at=now()))
    registrations.keep(tx, client_id)
    _check_room(tx, grant)
    is_login = client_id == registrations.COMMAND_LINE.id
    lifetime = LOGIN_LIFETIME if is_login else ACCESS_LIFETIME
    expires_at = now() + max(lifetime, REFRESH_LIFETIME)
    tx.run(tokens.update().filter_by(id=grant.id).values(expires_at=expires_at))
    if row.kind == "refresh":
        refresh_token = _successor(tx, grant, secret)
    elif is_login:
        refresh_token = None
    else:
        refresh_token = _issue(tx, grant, "refresh", grants.new_secret(), REFRESH_LIFETIME)
    access_token = _issue(tx, grant, "access", grants.new_secret(), lifetime)
    return Issued(grant.id, access_token, int(lifetime.total_seconds()), refresh_token)


def _successor(tx: Tx, grant: Grant, token: str) -> str:
    """The one unused refresh token that follows from this one, for all who present it.

    It is derived from the token and a stored salt, so neither alone gives it away.
    """
    is_salted = (oauth_secrets.c.token_id == grant.id) & oauth_secrets.c.salt.is_not(None)
    salts = tx.pairs(sa.select(*oauth_secrets.c["hash", "salt"]).where(is_salted))
    if grants.hashed(token) in salts:
        # A process that comes late skips ahead, or its next refresh would look like a replay.
        while salt := salts.get(grants.hashed(token)):
            token = f"tl_refresh_{_derived(token, salt)}"
        return token
    is_spent = oauth_secrets.c.used_at < now() - REUSE_GRACE
    tx.run(oauth_secrets.update().where(is_salted, is_spent).values(salt=None))
    salt = grants.new_secret()
    # The token is kept for as long as its successor, so that a replay is known for one.
    replaced = oauth_secrets.update().filter_by(hash=grants.hashed(token))
    tx.run(replaced.values(salt=salt, expires_at=now() + REFRESH_LIFETIME))
    return _issue(tx, grant, "refresh", _derived(token, salt), REFRESH_LIFETIME)


def _derived(token: str, salt: str) -> str:
    return hmac.new(token.encode(), salt.encode(), "sha256").hexdigest()[: len(salt)]


@writes
def _revoke(tx: Tx, grant_id: str) -> None:
    for grant in grants.select(tx, id=grant_id):
        grants.end(tx, grant.caller, tokens.c.id == grant_id)


def _check_room(tx: Tx, grant: Grant) -> None:
    issued = sa.select(sa.func.count(oauth_secrets.c.hash)).where(
        oauth_secrets.c.expires_at > now()
    )
    if tx.value(issued.filter_by(token_id=grant.id, kind="access")) >= MOST_ACCESS_TOKENS:
        raise RateLimited(
            f"a client may refresh {MOST_ACCESS_TOKENS} times an hour. Use the last access token."
        )


def _issue(tx: Tx, grant: Grant, kind: str, seed: str, lifetime: timedelta, **columns: str) -> str:
    secret = f"tl_{kind}_{seed}"
    row = {"hash": grants.hashed(secret), "token_id": grant.id, "kind": kind, **columns}
    tx.run(oauth_secrets.insert().values(**row, expires_at=now() + lifetime))
    return secret


def _invalid(cause: str) -> OAuthRefusal:
    return OAuthRefusal("invalid_grant", f"{cause} Authorize again.")
