"""A handoff is a session as it stood at one version, with a note to the next reader."""

import dataclasses
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa

from thoughtline.core import findings, projects, subjects, text
from thoughtline.core.knowledge import knowledge, matchers
from thoughtline.core.log import branches, chains, private_work, reading, sessions, visibility
from thoughtline.core.log.chains import Chain, SessionChain
from thoughtline.core.log.visibility import visible
from thoughtline.core.views import past
from thoughtline.core.writing import forks
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Row, Tx, reads, snapshots, tables, writes
from thoughtline.db.tables import handoffs
from thoughtline.errors import NotFound
from thoughtline.models import Caller, Handoff, JsonObject, Position, Role, Session, Transcript, now

GENERATED_NAME = re.compile(r"handoff-[0-9T-]+Z\.md")
# After this long, a handoff that nobody has continued is taken to be given up.
WAITS_FOR = timedelta(days=14)

# A handoff's branches and knowledge can be large, and lists do not need them.
_WITHOUT_CONTENTS = sa.select(
    *(c for c in handoffs.c if c.name not in ("branches", "knowledge", "knowledge_refs"))
)


def name_at(time: datetime) -> str:
    return f"handoff-{time:%Y-%m-%dT%H-%M-%S}-{time.microsecond // 1000:03}Z.md"


def to_row(workspace_id: int, handoff: Handoff) -> JsonObject:
    return {
        "workspace_id": workspace_id,
        "name": handoff.name,
        "session_id": handoff.session_id,
        "version": handoff.version,
        "track": handoff.position.branch,
        "number": handoff.position.number,
        "note": handoff.note,
        "branches": list(handoff.branches.values()),
        "knowledge": handoff.knowledge,
        "author": handoff.author,
        "created_at": handoff.created_at,
    }


def _from_row(row: Row) -> Handoff:
    values = row._asdict()
    del values["workspace_id"]
    values.pop("knowledge_refs", None)
    values["position"] = Position(values.pop("track"), values.pop("number"))
    values["branches"] = sessions.branches_from_json(values.get("branches", ()))
    values.setdefault("knowledge", {})
    return Handoff(**values)


@writes
def create(
    tx: Tx, caller: Caller, session_id: str | None, *, note: str
) -> tuple[Handoff, Session, list[str]]:
    """Also returns warnings."""
    caller.require(Role.WRITER)
    (session, chain, _), warnings = _find_session(tx, caller, session_id)
    # The lock keeps a guessed thought from being withdrawn while the handoff is being made.
    session = sessions.locked(tx, caller, session.id)
    entries = matchers.current(tx, caller, session.project or caller.current_project).entries()
    created_at = now()
    handoff = Handoff(
        name=_unused_name(tx, caller, created_at),
        session_id=session.id,
        version=session.version,
        position=branches.position_on(session, chain.track),
        note=note,
        author=caller.member,
        created_at=created_at,
        branches=session.branches,
        knowledge={},
    )
    row = to_row(caller.workspace_id, handoff) | {"knowledge_refs": knowledge.refs(entries)}
    tx.run(handoffs.insert(), row)
    sessions.announce(tx, caller.workspace_id, session, relisted=True)
    return handoff, session, warnings


def _find_session(tx: Tx, caller: Caller, session_id: str | None) -> tuple[SessionChain, list[str]]:
    if session_id:
        return chains.in_session(tx, caller, session_id), []
    recent, _ = chains.candidates(tx, caller)
    target, warnings = forks.latest_session(caller, recent)
    if target:
        return target, warnings
    session, warnings = private_work.new_session(tx, caller, [], subjects.UNTITLED)
    if (
        (last := chains.last_used(tx, caller))
        and (last.session.private_to or not session.private_to)
        and not projects.differ(last.session.project, session.project)
    ):
        title = text.quoted(last.session.title, 40)
        return last, [f"This conversation has no session, so this hands off your last, {title}."]
    chain = Chain(has_started=True)
    LogWriter(tx, caller, session, is_new=True).commit(chains.save(caller, session, chain))
    warnings.insert(0, "You had no session, so this hands off a new, empty one.")
    return SessionChain(session, chain), warnings


def _unused_name(tx: Tx, caller: Caller, time: datetime) -> str:
    tx.lock(f"handoff names {caller.workspace_id}")
    everyone = visibility.whole_workspace(caller.workspace_id)
    while find(tx, everyone, name_at(time)):
        time += timedelta(milliseconds=1)
    return name_at(time)


def find(tx: Tx, caller: Caller, name: str) -> Handoff | None:
    """The handoff of this name, without its branches and knowledge."""
    row = tx.row(_WITHOUT_CONTENTS.where(visible(handoffs, caller), handoffs.c.name == name))
    return _from_row(row) if row else None


def load(tx: Tx, caller: Caller, **wanted: str) -> Iterator[Handoff]:
    """The handoffs with this `name` or `session_id`, with their branches and knowledge."""
    query = handoffs.select().where(visible(handoffs, caller)).filter_by(**wanted)
    for row in tx.rows(query.order_by(handoffs.c.name)):
        handoff, entries = _from_row(row), knowledge.by_refs(tx, caller, row.knowledge_refs)
        values = handoff.knowledge | {entry.key: entry.value for entry in entries}
        yield dataclasses.replace(handoff, knowledge=knowledge.without_deleted(tx, caller, values))


def names(tx: Tx, caller: Caller, session_id: str) -> list[str]:
    query = sa.select(handoffs.c.name).where(visible(handoffs, caller))
    return tx.values(query.filter_by(session_id=session_id))


def latest(tx: Tx, caller: Caller, session_id: str) -> Handoff | None:
    """A session's latest handoff, without its branches and knowledge."""
    query = _WITHOUT_CONTENTS.where(visible(handoffs, caller), handoffs.c.session_id == session_id)
    row = tx.row(query.order_by(handoffs.c.version.desc(), handoffs.c.name.desc()).limit(1))
    return _from_row(row) if row else None


@reads
def page(tx: Tx, caller: Caller, *, starting: str = "", limit: int) -> list[Handoff]:
    """By name, latest first, and without their branches and knowledge."""
    query = _WITHOUT_CONTENTS.where(visible(handoffs, caller))
    if starting:
        query = query.where(handoffs.c.name.startswith(starting, autoescape=True))
    return list(map(_from_row, tx.rows(query.order_by(handoffs.c.name.desc()).limit(limit))))


@reads
def waiting(tx: Tx, caller: Caller, *, limit: int) -> list[tuple[Handoff, Session]]:
    """The member's recent handoffs in this project that nobody has added to, latest first."""
    owned = tables.sessions.c
    query = _WITHOUT_CONTENTS.join(tables.sessions).where(
        visible(handoffs, caller),
        handoffs.c.author == caller.member,
        handoffs.c.created_at > now() - WAITS_FOR,
        (handoffs.c.version == owned.version) | (handoffs.c.created_at > owned.updated_at),
        owned.status == "active",
        projects.matches(sa.func.coalesce(owned.project, ""), caller.current_project),
    )
    latest: dict[str, Handoff] = {}
    for handoff in map(_from_row, tx.rows(query.order_by(handoffs.c.created_at.desc()).limit(100))):
        latest.setdefault(handoff.session_id, handoff)
    found = sessions.by_ids(tx, caller, list(latest)[:limit]) if latest else {}
    return [(handoff, found[each]) for each, handoff in latest.items() if each in found]


def unknown(tx: Tx, caller: Caller, name: str) -> NotFound:
    query = sa.select(handoffs.c.name).where(visible(handoffs, caller))
    names = tx.values(query.order_by(handoffs.c.name.desc()).limit(200))
    candidates = list(dict.fromkeys(text.nearest(name, names, 2) + names))[:5]
    advice = f"Candidates: {', '.join(candidates)}." if names else "This workspace has none yet."
    return NotFound(
        f"there is no handoff {text.quoted(name, 100)}. {advice} "
        "A handoff file from another server must be imported first, with import_session."
    )


@snapshots
def view(tx: Tx, caller: Caller, name: str) -> tuple[Handoff, Transcript]:
    """The handoff, and its session as it was at the handoff's version."""
    handoff = next(load(tx, caller, name=name), None)
    if handoff is None:
        raise unknown(tx, caller, name)
    current = sessions.resolve(tx, caller, handoff.session_id)
    log = reading.all_steps(tx, caller, current, up_to=handoff.version)
    finding = findings.load(tx, caller, [current])[current.id]
    then = past.rewound(finding.session, log, handoff.branches)
    then.session.version, mark = handoff.version, finding.session.mark
    is_newer = finding.answer and finding.answer.id not in {step.id for step in log}
    if is_newer and mark and mark.kind == "confirmed":
        then.session.mark = None
    refs = sa.select(handoffs.c.knowledge_refs).where(visible(handoffs, caller))
    entries = knowledge.by_refs(tx, caller, tx.value(refs.filter_by(name=name)))
    values = knowledge.with_marks_listed(tx, caller, handoff.knowledge, entries)
    return dataclasses.replace(handoff, knowledge=values), then
