"""Browser sign-ins. Each has its own secret, which is valid only while its grant is.

A browser holds one grant for each workspace that it has signed in to. The first is its default,
for an address that names no workspace.
"""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from thoughtline.core.accounts import grants
from thoughtline.core.accounts.grants import Grant, GrantKind
from thoughtline.db import Tx, one_of, reads, writes
from thoughtline.db.tables import sign_ins, tokens
from thoughtline.models import now

LIFETIME = timedelta(days=30)
MOST_PER_TOKEN = 50


@writes
def begin(tx: Tx, proved: Sequence[Grant], replacing: str = "") -> str:
    """Returns the secret of a sign-in whose default is the first of `proved`.

    The browser keeps the other workspaces of the sign-in that it is `replacing`, but not the
    accounts of an earlier person at the provider.
    """
    is_account = proved[0].kind is GrantKind.ACCOUNT
    kept = [
        grant
        for grant in _held(tx, replacing)
        if grant.status == "active"
        and all(grant.workspace_id != each.workspace_id for each in proved)
        and not (is_account and grant.kind is GrantKind.ACCOUNT)
    ]
    expires_at = now() + LIFETIME
    if is_account and (recheck_at := proved[0].recheck_at):
        # Someone who uses the pages then signs in again before their clients are paused.
        expires_at = min(expires_at, now() + (recheck_at - now()) / 2)
    _end(tx, replacing)
    in_use, *others = (grant.id for grant in (*proved, *kept))
    _make_room(tx, in_use)
    secret = grants.new_secret()
    row = {"hash": grants.hashed(secret), "token_id": in_use, "other_ids": others}
    tx.run(sign_ins.insert().values(**row, expires_at=expires_at))
    return secret


def _make_room(tx: Tx, grant_id: str) -> None:
    its_own = sign_ins.c.token_id == grant_id
    newest = sa.select(sign_ins.c.hash).where(its_own).order_by(sign_ins.c.expires_at.desc())
    tx.run(
        sign_ins.delete().where(its_own, sign_ins.c.hash.not_in(newest.limit(MOST_PER_TOKEN - 1)))
    )


@writes
def switch(tx: Tx, secret: str, grant_id: str) -> None:
    """Makes one of the browser's grants its default. Pages that are open keep their workspace."""
    held = [grant.id for grant in _held(tx, secret)]
    if grant_id in held:
        held.remove(grant_id)
        this = sign_ins.update().filter_by(hash=grants.hashed(secret))
        tx.run(this.values(token_id=grant_id, other_ids=held))


def _held(tx: Tx, secret: str) -> list[Grant]:
    """The browser's grants with its default first, and with those that have ended."""
    its = sign_ins.select().filter_by(hash=grants.hashed(secret))
    if (row := tx.row(its.where(sign_ins.c.expires_at > now()))) is None:
        return []
    found = grants.select(tx, one_of(tokens.c.id, [row.token_id, *(row.other_ids or ())]))
    return sorted(found, key=lambda grant: (grant.id != row.token_id, grant.workspace))


find = reads(_held)


def _end(tx: Tx, secret: str) -> None:
    tx.run(sign_ins.delete().where(sign_ins.c.hash == grants.hashed(secret)))


end = writes(_end)
