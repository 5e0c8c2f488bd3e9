"""Keeps a call that names no session away from teammates, if it may come from a private chat.

Words are no evidence here, because a private chat and a shared one may well have the same subject.
"""

import dataclasses
from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.sessions import chains, sessions
from thoughtline.core.sessions.chains import SessionChain
from thoughtline.db import Tx, tables
from thoughtline.models import Caller, Session, now

# Where chats cannot be told apart, a private one is taken to have ended after this long.
QUIET_FOR = timedelta(hours=1)

INHERITED = (
    "This session is private, because this chat may be working in private. "
    "If the user wants it shared, call update_session with private: false."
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
    return bool(_of_conversation(recent))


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
            chain.token_id != caller.chain_owner,
            chain.next_number == number,
        )
    )
    return bool(tx.value(awaiting.limit(1)))


def _of_conversation(recent: Sequence[SessionChain]) -> list[SessionChain]:
    """A conversation can only have started a shared session after a private one by asking to."""
    shared = [each for each in recent if not each.session.private_to]
    asked = [each.session.created_at for each in shared if each.chain.has_started]
    return [each for each in _private(recent) if all(each.chain.used_at > at for at in asked)]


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
