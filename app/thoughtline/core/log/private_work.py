"""Keeps a call that names no session away from teammates, if it may come from a private chat.

Words are no evidence here, because a private chat and a shared one may well have the same subject.
"""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from thoughtline.core import text
from thoughtline.core.log import chains, sessions, told
from thoughtline.core.log.chains import SessionChain
from thoughtline.db import Tx, one_of, tables
from thoughtline.errors import InvalidInput
from thoughtline.models import Caller, Session, now

# Where chats cannot be told apart, a private one is taken to have ended after this long.
QUIET_FOR = timedelta(hours=1)

INHERITED = (
    "This session is private, because this chat may be working in private. "
    "If the user wants it shared, call update_session with private: false."
)

_TOLD = tables.told.c
_SHARED = sa.select(tables.sessions.c.id).where(
    tables.sessions.c.workspace_id == tables.chains.c.workspace_id,
    tables.sessions.c.id == tables.chains.c.session_id,
    tables.sessions.c.private_to.is_(None),
)
_DELETED = {"session_id": told.NO_SESSION, "item": "deleted private work"}
_LAST_IN_DELETED = sa.select(_TOLD.created_at).where(
    *(_TOLD[name] == sa.bindparam(name) for name in ("workspace_id", "reader", *_DELETED))
)


def new_session(
    tx: Tx, caller: Caller, recent: Sequence[SessionChain], title: str
) -> tuple[Session, list[str]]:
    """A session that is as private as the chat which starts it, and warnings for the caller."""
    inherits = not caller.private and goes_on(tx, caller, recent)
    return sessions.new(caller, title, private=inherits), [INHERITED] * inherits


def goes_on(tx: Tx, caller: Caller, recent: Sequence[SessionChain] | None = None) -> bool:
    """Whether the caller's chat is, or may be, working in private."""
    if recent is None:
        recent, _ = chains.candidates(tx, caller)
    if not caller.conversation:
        return any(_is_recent(each) and _may_open_here(caller, each) for each in _private(recent))
    if caller.parent_conversation and not any(each.chain.has_started for each in recent):
        parent = caller.parent_conversation
        if goes_on(tx, dataclasses.replace(caller, conversation=parent, parent_conversation=None)):
            return True
    if _of_conversation(recent):
        return True
    key = _DELETED | {"workspace_id": caller.workspace_id, "reader": caller.chain_holder}
    return any(
        _has_not_asked_since(at, recent) for (at,) in tx.compiled_rows(_LAST_IN_DELETED, key)
    )


def outlast(tx: Tx, workspace_id: int, doomed: Sequence[Session]) -> None:
    """Keeps the conversations in these sessions private, once their chains are deleted."""
    chain, private = tables.chains.c, [session.id for session in doomed if session.private_to]
    uses = sa.select(chain.holder, sa.func.max(chain.used_at)).group_by(chain.holder)
    uses = uses.where(chain.workspace_id == workspace_id, one_of(chain.session_id, private))
    for reader, used_at in tx.rows(uses.where(chains.IS_OF_A_CONVERSATION)) if private else ():
        # Otherwise its next thought would continue a shared session that it had left.
        its = tables.chains.delete().filter_by(workspace_id=workspace_id, holder=reader)
        tx.run(its.where(chain.used_at < used_at, _SHARED.exists()))
        row = told.BLANK | _DELETED | {"workspace_id": workspace_id, "reader": reader}
        insert = postgresql.insert(tables.told).values(row | {"created_at": used_at})
        key, later = tables.told.primary_key, _TOLD.created_at < used_at
        tx.run(insert.on_conflict_do_update(None, key, None, {"created_at": used_at}, later))


def is_known(tx: Tx, caller: Caller) -> bool:
    """Like `goes_on`, for a call that takes no guess: only a known conversation counts."""
    return bool(caller.conversation) and not caller.private and goes_on(tx, caller)


def claimants(
    caller: Caller,
    recent: Sequence[SessionChain],
    shared: SessionChain,
    *,
    number: int | None = None,
    branch: str | None = None,
) -> list[SessionChain]:
    """The private sessions that a call could belong to, though it seems to be for `shared`.

    `number` is a thought's own, and `branch` is one that the call takes to exist.
    """
    if caller.conversation:
        found = _of_conversation(recent)
    else:
        # A client that has kept its connection, and is in step there, is no other connection's.
        is_in_step = _is_here(caller, shared) and (not number or shared.chain.expects(number))
        found = [
            each
            for each in _private(recent)
            if (_is_here(caller, each) or not (is_in_step or chains.is_private(each.chain)))
            and _could_continue(each, shared, number)
        ]
    if branch in shared.session.branches:
        return [each for each in found if branch in each.session.branches]
    return found


def latest(
    caller: Caller, recent: Sequence[SessionChain], *, branch: str | None = None
) -> tuple[SessionChain | None, list[str]]:
    """Like `chains.latest_of`, for a call that writes. Also returns warnings."""
    target = chains.latest_of(recent, chains.client_key(caller))
    if target is None or target.session.private_to:
        return target, []
    private = claimants(caller, recent, target, branch=branch)
    return (private[0], [kept_out_of(target.session)]) if private else (target, [])


def kept_out_of(shared: Session) -> str:
    return (
        f"This may be private, so it was kept out of the shared session {shared.id} "
        f"{text.quoted(shared.title, 40)}. If it belongs there, repeat it with that sessionId."
    )


def cannot_go_to(shared: Session) -> InvalidInput:
    return InvalidInput(
        f"session {shared.id} is shared, so nothing private can go there. Nothing was stored. "
        "Make it private with update_session, or leave sessionId out.",
        fields="private",
    )


def is_expected_elsewhere(tx: Tx, caller: Caller, number: int) -> bool:
    """Whether a private chain under another of the member's conversations or grants awaits it.

    A hook that fails once, or a new token, cuts a thought off from its chain.
    """
    chain, session = tables.chains.c, tables.sessions.c
    awaiting = (
        sa.select(session.id)
        .join(tables.chains)
        .where(
            session.workspace_id == caller.workspace_id,
            session.private_to == caller.member,
            session.updated_at > now() - QUIET_FOR,
            chain.holder != caller.chain_holder,
            chain.next_number == number,
        )
    )
    return bool(tx.value(awaiting.limit(1)))


def _of_conversation(recent: Sequence[SessionChain]) -> list[SessionChain]:
    return [each for each in _private(recent) if _has_not_asked_since(each.chain.used_at, recent)]


def _has_not_asked_since(private_work: datetime, recent: Sequence[SessionChain]) -> bool:
    """A conversation can only have started a shared session after a private one by asking to."""
    started = (session for session, chain, _ in recent if chain.has_started)
    return all(each.private_to or each.created_at < private_work for each in started)


def _may_open_here(caller: Caller, private: SessionChain) -> bool:
    """A new connection is a new chat, unless the client makes one for each call."""
    chain = private.chain
    may_reconnect = chain.has_reconnected or (chain.fresh and chain.has_reconnected is None)
    return _is_here(caller, private) or (bool(may_reconnect) and not chains.is_private(chain))


def _could_continue(private: SessionChain, shared: SessionChain, number: int | None) -> bool:
    session, chain, _ = private
    is_open = session.status == "active" and (chain.fresh or chain.rivals or not chain.finished)
    if is_open:
        # Callers skip and repeat numbers, but thought 1 continues only what awaits it.
        return chain.expects(number) or (_is_recent(private) and number != 1)
    took_turns = _is_recent(private) and chain.used_at > shared.session.created_at
    return took_turns and (not number or chain.expects(number))


def _private(recent: Sequence[SessionChain]) -> list[SessionChain]:
    return [each for each in recent if each.session.private_to]


def _is_here(caller: Caller, target: SessionChain) -> bool:
    return target.chain.connection == chains.client_key(caller)


def _is_recent(target: SessionChain) -> bool:
    return now() - target.chain.used_at < QUIET_FOR
