"""A chain is one caller's state in one session: its branch, next number and knowledge shown.

The caller is a conversation where that is known, and otherwise all else that a token sends.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from thoughtline.core import projects
from thoughtline.core.log import history, sessions, told, visibility
from thoughtline.core.log.visibility import visible
from thoughtline.db import Bound, Tx, one_of, statements, tables
from thoughtline.db.columns import Name, Time, opaque_limit, opaque_parameter
from thoughtline.models import MAIN, Caller, JsonObject, Position, Session, member_key, now

CANDIDATE_LIFETIME = timedelta(days=1)
# Bounds on what one call looks at, however busy its token is.
OPEN_CANDIDATES = 100
FINISHED_CANDIDATES = 20
CONCURRENT_CANDIDATES = 10

_PRIVATE = "(private)"


@dataclass(slots=True, kw_only=True)
class Chain:
    connection: str | None = None
    """The client that made the latest call: see `client_key`."""
    has_reconnected: bool | None = None
    """Whether its last two calls came on different connections. None after one call."""
    track: str = MAIN
    next_on_track: int = 1
    next_number: int = 1
    """The number after the latest thought, which `branchId` may have put on another branch."""
    sent_number: int | None = None
    """The latest thought's number as the caller sent it, which may be 0 or missing."""
    total: int = 0
    length: int = 0
    """Thoughts since the chain last started or finished, as counted against `budget`."""
    budget: int | None = None
    repeats: int = 0
    finished: bool = True
    fresh: bool = False
    """The caller has branched, resumed or created the session, and written nothing since."""
    was_resumed: bool | None = None
    """It is `fresh` by a resume."""
    has_started: bool | None = None
    """The caller started this session, and did not just come to it."""
    digest: str | None = None
    """The digest of the latest call, if that was a thought."""
    guess_digest: str | None = None
    """The digest of the latest thought that was put in this session by a guess."""
    guess: JsonObject | None = None
    """The record needed to undo that thought: see `core.writing.withdrawal`."""
    rivals: list[str] | None = None
    """Sessions whose thoughts a guess may have mixed up with those of this one."""
    subject_terms: bytes | None = None
    """Hashes of what the chain has been about: see `core.retrieval.subject_changes`."""
    used_at: datetime = field(default_factory=now)
    shown: str = ""
    """The knowledge that it has been told, read with it from `told`: see `told.shown`."""
    is_overtaken: bool = False
    """Another of the caller's chains has begun and ended since. Only `candidates` works it out."""

    def expects(self, number: int | None) -> bool:
        return number in (self.next_number, self.next_on_track)

    def move_to(self, position: Position, *, fresh: bool, was_resumed: bool = False) -> None:
        self.was_resumed, self.sent_number = was_resumed, None
        self.track = position.branch
        self.next_on_track = self.next_number = position.number
        self.finished, self.fresh, self.digest, self.repeats = False, fresh, None, 0

    def wrote_note(self) -> None:
        self.fresh, self.digest = False, None
        # A chain with only notes stays finished, so that no thought is guessed to continue it.
        self.finished = self.finished or not self.total


class SessionChain(NamedTuple):
    """A session, with the caller's chain in it."""

    session: Session
    chain: Chain
    knowledge_version: int = 0
    """The workspace's version, read in the same query to validate the cached matcher."""


FIELDS = [each.name for each in dataclasses.fields(Chain) if each.name in tables.chains.c]
_SAVE = statements.upsert_one(tables.chains, "chain")
IS_OF_A_CONVERSATION = tables.chains.c.holder.contains(" ")
"""See `Caller.chain_holder`."""


def client_key(caller: Caller) -> str | None:
    """Tells one token's clients apart, as far as their requests allow."""
    if caller.conversation:
        return None
    parts = _PRIVATE * caller.private, caller.connection, caller.current_project
    return " ".join(filter(None, parts)) or None


def is_private(chain: Chain) -> bool:
    """Whether its latest call came on a connection that has the `private` option."""
    return (chain.connection or "").startswith(_PRIVATE)


def save(caller: Caller, session: Session, chain: Chain) -> Bound:
    connection = client_key(caller)
    chain.has_reconnected = connection != chain.connection if chain.connection else None
    chain.connection, chain.used_at = connection, now()
    return write(caller, session, chain)


def write(caller: Caller, session: Session, chain: Chain) -> Bound:
    """Like `save`, but leaves `connection` and `used_at` as they are."""
    row = {name: getattr(chain, name) for name in FIELDS}
    return _SAVE(row | params(caller, session.id))


def from_row(row: Sequence[Any]) -> SessionChain:
    """Reads a row that starts with the columns of `IN_SESSION`."""
    session = sessions.from_row(row)
    *values, shown, knowledge_version = row[len(sessions.FIELDS) : _WIDTH]
    stored = dict(zip(FIELDS, values, strict=True))
    if stored["used_at"]:
        chain = Chain(**stored, shown=shown or "")
        return SessionChain(session, chain, knowledge_version)
    number = session.next_number(MAIN)
    return SessionChain(session, Chain(next_on_track=number, next_number=number), knowledge_version)


def _with_sessions(chains: sa.FromClause) -> sa.Select[*tuple[Any, ...]]:
    version = tables.workspaces.c.knowledge_version
    return sa.select(*sessions.COLUMNS, *chains.c[tuple(FIELDS)], told.shown(chains), version)


_OF_SESSION = sessions.owns(tables.chains)
_MINE = visible(tables.chains) & (tables.chains.c.holder == sa.bindparam("holder"))

_WIDTH = len(sessions.FIELDS) + len(FIELDS) + 2
IN_SESSION = (
    _with_sessions(tables.chains)
    .select_from(tables.sessions.join(tables.workspaces))
    .outerjoin(tables.chains, sa.and_(_OF_SESSION, _MINE))
    .where(sessions.BY_KEY)
)


def params(caller: Caller, session_id: str) -> JsonObject:
    return sessions.key(caller, session_id) | {"holder": caller.chain_holder}


def in_session(tx: Tx, caller: Caller, session_id: str) -> SessionChain:
    """The session and the caller's chain, which on a first visit starts at the end of main."""
    return read(tx, IN_SESSION, params(caller, session_id))[0]


def read(
    tx: Tx, query: sa.Executable, given: JsonObject, *advice: str
) -> tuple[SessionChain, Sequence[Any]]:
    """Also returns the columns that `query` adds to `IN_SESSION`."""
    rows = tx.compiled_rows(query, given)
    if not rows:
        raise sessions.unknown(given["session_id"], *advice)
    return from_row(rows[0]), rows[0][_WIDTH:]


def _latest(finished: sa.ColumnElement[bool], most: int) -> sa.Subquery:
    chain = tables.chains.c
    # The workspace is checked later, in the join to sessions. A filter on it here, or a limit that
    # the planner could see, would keep it from reading the index `chains_by_use` in order.
    return (
        tables.chains.select()
        .where(
            chain.holder == opaque_parameter("holder", Name),
            chain.finished == finished,
            chain.used_at > opaque_parameter("since", Time),
        )
        .order_by(chain.used_at.desc())
        .limit(opaque_limit(most))
        .subquery()
    )


def _candidates() -> sa.Select[*tuple[Any, ...]]:
    pool = sa.union_all(
        _latest(sa.false(), OPEN_CANDIDATES).select(),
        _latest(sa.true(), FINISHED_CANDIDATES).select(),
    ).subquery()
    session, last_ended = tables.sessions.alias().c, _latest(sa.true(), 1).c
    its_start = sa.select(session.created_at).where(
        session.workspace_id == last_ended.workspace_id,
        session.id == last_ended.session_id,
        last_ended.total > sa.literal_column("0"),
    )
    # Both functions have the same window, so they share one pass.
    window: dict[str, Any] = {"order_by": pool.c.used_at.desc(), "rows": (None, None)}
    last_use_here = sa.func.max(pool.c.used_at).filter(pool.c.connection == sa.bindparam("client"))
    ranked = sa.select(
        pool,
        sa.func.rank().over(**window).label("rank"),
        last_use_here.over(**window).label("last_use_here"),
        (pool.c.used_at < its_start.scalar_subquery()).label("is_overtaken"),
    ).subquery()
    chain = ranked.c
    is_concurrent = chain.rank <= sa.literal_column(str(CONCURRENT_CANDIDATES))
    number = opaque_parameter("number", sa.BigInteger())
    expects = number.is_(None) | (chain.next_number == number) | (chain.next_on_track == number)
    is_in_doubt = chain.rivals != sa.literal_column("'null'")
    is_in_private = sa.exists().where(
        session.workspace_id == chain.workspace_id,
        session.id == chain.session_id,
        session.private_to.is_not(None),
    )
    matters = sa.or_(
        chain.rank == sa.literal_column("1"),
        chain.used_at == chain.last_use_here,
        chain.digest == sa.bindparam("digest"),
        ~chain.finished & expects,
        (~chain.finished | is_in_doubt) & is_concurrent & chain.is_overtaken.is_not(True),
        opaque_parameter("is_shared", sa.Boolean()) & is_in_private,
    )
    # The limit cuts nothing. Expecting few rows, Postgres looks each up and scans no table.
    most = opaque_limit(OPEN_CANDIDATES + FINISHED_CANDIDATES)
    wanted = sa.select(ranked).where(matters).limit(most).subquery()
    return (
        _with_sessions(wanted)
        .add_columns(wanted.c.is_overtaken)
        .select_from(tables.workspaces)
        .outerjoin(wanted, sa.true())
        .outerjoin(tables.sessions, sessions.owns(wanted) & visible(tables.sessions))
        .where(tables.workspaces.c.id == sa.bindparam("workspace_id"))
    )


_CANDIDATES = _candidates()
_EVER = datetime.fromtimestamp(0, UTC)


def candidates(
    tx: Tx, caller: Caller, *, number: int | None = None, digest: str | None = None
) -> tuple[list[SessionChain], int]:
    """The caller's recent chains, latest first, and the workspace's knowledge version.

    Included are the latest, the latest on this connection, any whose last call was `digest`, and
    the unfinished ones. A `number` narrows those to a few that are not overtaken, and any that
    expect it next. A connection that is not private itself also gets those in private sessions.
    """
    wanted = {"client": client_key(caller), "number": number, "digest": digest}
    wanted["is_shared"] = not caller.private
    rows = tx.compiled_rows(_CANDIDATES, _lately(caller) | wanted)
    recent = []
    for row in rows:
        if row[0] is not None:
            recent.append(from_row(row))
            recent[-1].chain.is_overtaken = bool(row[_WIDTH])
    recent = [target for target in recent if _may_default_to(caller, target)]
    recent.sort(key=lambda target: target.chain.used_at, reverse=True)
    return recent, rows[0][_WIDTH - 1] if rows else 0


def recent_sessions(tx: Tx, caller: Caller) -> list[Session]:
    """The sessions that the caller has worked in lately, latest first, whether ended or not."""
    used_at = tables.chains.c.used_at
    query = _with_sessions(tables.chains).select_from(tables.sessions.join(tables.workspaces))
    query = query.join(tables.chains, _OF_SESSION).where(_MINE, used_at > sa.bindparam("since"))
    rows = tx.rows(query.order_by(used_at.desc()).limit(FINISHED_CANDIDATES), _lately(caller))
    return [target.session for target in map(from_row, rows) if _may_default_to(caller, target)]


def _lately(caller: Caller) -> JsonObject:
    since = _EVER if caller.conversation else now() - CANDIDATE_LIFETIME
    return visibility.params(caller) | {"holder": caller.chain_holder, "since": since}


def _may_default_to(caller: Caller, target: SessionChain) -> bool:
    """A private connection keeps out of shared sessions, and any out of other projects'."""
    session, chain, _ = target
    if caller.private and not session.private_to:
        return False
    has_gone_there = chain.connection == client_key(caller)
    return has_gone_there or not projects.differ(caller.current_project, session.project)


def latest_of(recent: Sequence[SessionChain], client: str | None) -> SessionChain | None:
    """The latest chain of this client, or failing that the latest of all."""
    here = (target for target in recent if client and target.chain.connection == client)
    return next(here, recent[0] if recent else None)


def current(tx: Tx, caller: Caller) -> SessionChain | None:
    """The session that a call without an id is about: the caller's own, or else the member's."""
    return latest_of(candidates(tx, caller)[0], client_key(caller)) or last_used(tx, caller)


def to_resume(tx: Tx, caller: Caller) -> SessionChain | None:
    """Unlike `current`, this prefers the project to a chain that may be another chat's."""
    if caller.conversation or caller.connection:
        for target in candidates(tx, caller)[0]:
            if target.chain.connection == client_key(caller):
                return target
    return last_used(tx, caller)


def last_used(tx: Tx, caller: Caller) -> SessionChain | None:
    """The member's last session, with any token and however old, in this project if it has one."""
    chains, tokens, table = tables.chains, tables.tokens, tables.sessions
    member = tokens.c.workspace_id == caller.workspace_id, tokens.c.member == caller.member
    grant_ids = tx.values(sa.select(tokens.c.id).where(*member))
    its_own = (chains.c.holder == caller.grant_id) | _in_a_conversation(caller)
    is_recent = chains.c.used_at > now() - CANDIDATE_LIFETIME
    used = (
        sa.select(table.c.id)
        .join(chains, _OF_SESSION)
        .where(its_own | one_of(chains.c.holder, grant_ids))
        .order_by(sa.and_(its_own, is_recent).desc(), chains.c.used_at.desc())
    )
    started = sa.select(table.c.id).where(table.c.owner == caller.member, history.IS_OWN_WORK)
    choices = [used, started.order_by(table.c.updated_at.desc())]
    if project := caller.current_project:
        choices[:0] = [each.where(projects.matches(table.c.project, project)) for each in choices]
    for choice in choices:
        if session_id := tx.value(choice.where(visible(table, caller)).limit(1)):
            return in_session(tx, caller, session_id)
    return None


def _in_a_conversation(caller: Caller) -> sa.ColumnElement[bool]:
    """The holders that start with the member's key, as a range so that the index serves."""
    holder, key = tables.chains.c.holder, member_key(caller.workspace, caller.member)
    return sa.and_(holder >= key, holder < f"{key}!")


def forget_digests(tx: Tx, workspace_id: int, session_id: str) -> None:
    """Clears all that a session's chains have derived from the text of their last calls."""
    its = tables.chains.update().filter_by(workspace_id=workspace_id, session_id=session_id)
    tx.run(its, dict.fromkeys(("digest", "guess_digest", "guess", "subject_terms")))
