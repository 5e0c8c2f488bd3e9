"""Finds the session that a caller wants to carry on, and puts the caller's chain at its end."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.derived.service import Meaning
from thoughtline.core.log import branches, chains, sessions, steps, told
from thoughtline.core.log.chains import SessionChain
from thoughtline.core.retrieval import fusion, listing, ranker
from thoughtline.core.views import brief, handoffs
from thoughtline.db import Database, Tx, appends, reads, tables
from thoughtline.errors import Ambiguous, NotFound, UnknownSession
from thoughtline.models import MAIN, Caller, Handoff, Position, Role, Session

CANDIDATES_NAMED = 5
# How far the best match must be ahead of the next to be taken without asking.
CLEAR_LEAD = 1.5

_LAST_BRANCH = (
    sa.select(tables.steps.c.branch)
    .where(steps.OF_SESSION, steps.IS_A_STEP)
    .order_by(tables.steps.c.version.desc())
    .limit(1)
)


class Resumed(NamedTuple):
    brief: brief.Brief
    position: Position


class Wanted(NamedTuple):
    """With none of these, the caller's latest session."""

    filename: str | None = None
    session_id: str | None = None
    query: str | None = None


async def resume(
    db: Database, meaning: Meaning, caller: Caller, wanted: Wanted, *, latest: int, read_only: bool
) -> Resumed:
    """`latest` is as for `brief.gather`. A reader's chain is never moved."""
    alike = await fusion.similarities(db, meaning, caller, wanted.query or "")
    resumed = await _read(db, caller, wanted, alike, latest)
    can_continue = caller.role.covers(Role.WRITER) and resumed.brief.session.status == "active"
    if can_continue and not read_only:
        await _move(db, caller, resumed.brief.session.id, resumed.position)
    return resumed


@reads
def _read(
    tx: Tx, caller: Caller, wanted: Wanted, alike: Similarities | None, latest: int
) -> Resumed:
    filename, session_id, query = wanted
    if not (filename and session_id):
        filename, session_id = _filename_or_id(tx, caller, filename, session_id, query)
    named = _find_handoff(tx, caller, filename) if filename else None
    if named and session_id and session_id != named.session_id:
        raise Ambiguous(
            f"{named.name} belongs to session {named.session_id}, not to "
            f"{text.quoted(session_id)}. Send only one of filename and sessionId."
        )
    if query and not (named or session_id):
        session_id = _find_by_query(tx, caller, query, alike)
    target = _find_session(tx, caller, named.session_id if named else session_id)
    session = target.session
    handoff = named or handoffs.latest(tx, caller, session.id)
    track = named.position.branch if named else _branch_to_resume(tx, caller, target, handoff)
    position = branches.position_on(session, track if track in session.branches else MAIN)
    return Resumed(brief.gather(tx, caller, session, handoff, latest), position)


@appends
def _move(tx: Tx, caller: Caller, session_id: str, position: Position) -> None:
    session, chain, _ = chains.in_session(tx, caller, session_id)
    chain.move_to(position, fresh=True, was_resumed=True)
    # Resuming usually starts a new conversation, which has used no budget and been told nothing.
    chain.length, chain.budget, chain.subject_terms = 0, None, None
    writes = [chains.save(caller, session, chain), told.forget(caller, [session_id])]
    tx.commit_together(writes, lock=sessions.lock(caller, session_id))


def _filename_or_id(
    tx: Tx, caller: Caller, filename: str | None, session_id: str | None, query: str | None
) -> tuple[str | None, str | None]:
    """Tells a handoff's name from a session id, whichever argument the caller put it in."""
    given = (filename or session_id or query or "").strip()
    if handoffs.GENERATED_NAME.fullmatch(given.removesuffix(".md") + ".md"):
        return given, None
    if session_id or (given and sessions.find(tx, caller, given)):
        return None, given
    return filename, None


def _find_handoff(tx: Tx, caller: Caller, filename: str) -> Handoff:
    """Also accepts what people paste: a path, a link, or a name without `.md`."""
    name = filename.strip().replace("\\", "/").rpartition("/")[2]
    for spelling in dict.fromkeys([filename, name, f"{name}.md"]):
        if handoff := handoffs.find(tx, caller, spelling):
            return handoff
    raise handoffs.unknown(tx, caller, name)


def _find_session(tx: Tx, caller: Caller, session_id: str | None) -> SessionChain:
    if session_id:
        try:
            return chains.in_session(tx, caller, session_id)
        except UnknownSession:
            raise UnknownSession(
                f"there is no session {text.quoted(session_id)}. {_latest_sessions(tx, caller)}"
            ) from None
    if target := chains.to_resume(tx, caller):
        return target
    raise NotFound(f"you have no session of your own to resume. {_latest_sessions(tx, caller)}")


def _find_by_query(tx: Tx, caller: Caller, query: str, alike: Similarities | None) -> str:
    """Matches titles first, and searches content only if no title has all the words."""
    found = listing.latest(tx, caller, listing.Filter(words=query), CANDIDATES_NAMED + 1)
    exact = [session for session in found if session.title.casefold() == query.strip().casefold()]
    if len(exact) == 1:
        return exact[0].id
    if not found:
        ranked = ranker.best_sessions(tx, caller, query, alike, CANDIDATES_NAMED)
        found = [match.session for match in ranked if match.score * CLEAR_LEAD > ranked[0].score]
    if len(found) == 1:
        return found[0].id
    if found:
        raise Ambiguous(
            f"several sessions match {text.quoted(query)}. Send one's sessionId: {_describe(found)}"
        )
    raise NotFound(f"no session matches {text.quoted(query)}. {_latest_sessions(tx, caller)}")


def _latest_sessions(tx: Tx, caller: Caller) -> str:
    latest = listing.latest(tx, caller, listing.Filter(), CANDIDATES_NAMED)
    if not latest:
        return "This workspace has no sessions yet."
    return f"Send a sessionId or a query. The latest are: {_describe(latest)}"


def _describe(candidates: Sequence[Session]) -> str:
    return "; ".join(
        f"{s.id} {text.quoted(s.title, 80)} ({text.line(s.author, 30)}, {s.updated_at:%Y-%m-%d})"
        for s in candidates[:CANDIDATES_NAMED]
    )


def _branch_to_resume(tx: Tx, caller: Caller, target: SessionChain, handoff: Handoff | None) -> str:
    """The branch of whatever came last: the caller's own visit, a handoff, or a teammate's step."""
    session, chain, _ = target
    has_visited = chain.total or chain.fresh or chain.track != MAIN
    if has_visited and not (handoff and handoff.created_at > chain.used_at):
        return chain.track
    if handoff and (handoff.version == session.version or handoff.created_at > session.updated_at):
        return handoff.position.branch
    return tx.value(_LAST_BRANCH, sessions.key(caller, session.id)) or MAIN
