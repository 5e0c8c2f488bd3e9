"""Fills a database with a team's past work, in bulk but into the rows that calls would leave."""

import asyncio
import multiprocessing
import random
import secrets
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import sqlalchemy as sa

from benchmarks import blends, corpus, load
from thoughtline.core import ids, subjects
from thoughtline.core.accounts import accounts, tokens
from thoughtline.core.derived import queue, segments
from thoughtline.core.knowledge import knowledge
from thoughtline.core.log import chains, sessions, steps
from thoughtline.core.transfer.replay import Replay
from thoughtline.db import engine, tables
from thoughtline.db.database import reads, writes
from thoughtline.models import Kind, Role, Step, now
from thoughtline.settings import Settings

WORKSPACE = "team"
KNOWLEDGE_ENTRIES = 1_000
STEPS_AT_ONCE = 10_000
SPAN = timedelta(days=365)
# Four sessions in five are chains, so that about half of all steps are thoughts.
CHAINS_SHARE = 0.8


def create(database, count, *, long_session=0):
    """The URL of a new database with `count` steps in one workspace, `long_session` in one."""
    return _filled(database.create(), count, long_session)


def empty(database):
    """The URL of a new database with only the workspace."""

    async def add_workspace(url):
        async with connect(url) as db:
            await accounts.create_workspace(db, WORKSPACE, "operator")
        return url

    return asyncio.run(add_workspace(database.create()))


_shared = {}


def shared(databases, count):
    """A URL for each. Large ones take minutes, so they are filled side by side, and only once."""
    missing = [database for database in databases if (database, count) not in _shared]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        filling = {each: pool.submit(_filled, each.create(), count, 0) for each in missing}
        _shared.update({(each, count): url.result() for each, url in filling.items()})
    return {database: _shared[database, count] for database in databases}


def _filled(url, count, long_session):
    asyncio.run(_fill(url, list(_lengths(count, long_session))))
    return url


def connect(url):
    return engine.connect(Settings(database_url=url, _env_file=None), long_running=True)


async def new_tokens(db, count):
    operator = await accounts.operator(db, WORKSPACE, "operator")
    members = (f"member-{number}" for number in range(count))
    return [(await tokens.create(db, operator, m, Role.WRITER, None))[1] for m in members]


@reads
def longest_sessions(tx, caller):
    """Up to 100 of those that share the greatest length."""
    ours = tables.sessions.c.workspace_id == caller.workspace_id
    longest = sa.select(*sessions.COLUMNS).where(ours).order_by(tables.sessions.c.step_count.desc())
    found = [sessions.from_row(row) for row in tx.rows(longest.limit(100))]
    return [session for session in found if session.step_count == found[0].step_count]


def of_short_sessions(url, count, length):
    """Fills the database with `count` sessions of `length` steps."""
    asyncio.run(_fill(url, [length] * count))


async def _fill(url, lengths):
    count = sum(lengths)
    author = corpus.Author("history")
    async with connect(url) as db:
        caller = await accounts.create_workspace(db, WORKSPACE, "operator")
        edits = [knowledge.Edit(**entry) for entry in author.knowledge(KNOWLEDGE_ENTRIES)]
        await knowledge.set_many(db, caller, None, edits)
        batch, written = [], 0
        for length in lengths:
            began = now() - SPAN * (1 - written / count) - timedelta(hours=1)
            batch.append(transcript(caller, author, length, began))
            written += length
            if written == count or written // STEPS_AT_ONCE > (written - length) // STEPS_AT_ONCE:
                await _store(db, caller, batch)
                await segments.catch_up(db, caller.workspace_id)
                batch = []
        await blends.add(db)
        if url.startswith("postgres"):
            # Autovacuum would have done this long ago for a year of work.
            await _analyze(db)


def _lengths(count, long_session):
    chance, left = random.Random("lengths"), count - long_session
    while left:
        usual = chance.random() < CHAINS_SHARE
        length = min(left, load.THOUGHTS_PER_CHAIN if usual else load.NOTES_PER_SESSION)
        left -= length
        yield length
    if long_session:
        yield long_session


def transcript(caller, author, length, began):
    author.change_subject()
    session = sessions.new(caller, subjects.title(author.sentence()))
    session.created_at = session.updated_at = began
    replay, previous = Replay(session), None
    is_chain = length == load.THOUGHTS_PER_CHAIN
    for position in range(length):
        step = Step(
            id=ids.step_id(),
            session_id=session.id,
            version=0,
            kind=Kind.THOUGHT if is_chain else Kind(author.chance.choice(load.NOTE_KINDS)),
            content=author.paragraph(),
            author=caller.member,
            created_at=began + timedelta(milliseconds=position),
            parent_id=previous if not is_chain and position % 4 else None,
            supersedes_id=previous if not is_chain and position % 20 == 19 else None,
        )
        replay.add(step)
        previous = step.id
    return replay.transcript()


@writes
def _store(tx, caller, transcripts):
    ours = caller.workspace_id
    written = [step for each in transcripts for step in each.steps]
    tx.insert_many(tables.sessions, [sessions.to_row(ours, each.session) for each in transcripts])
    tx.insert_many(tables.steps, [steps.to_row(ours, step) for step in written])
    tx.insert_many(tables.chains, [_chain(caller, each.session) for each in transcripts])
    keys = [_retry_key(caller, step) for step in written if step.kind is not Kind.THOUGHT]
    tx.insert_many(tables.retry_keys, keys)
    queue.add(tx, ours, [each.session.id for each in transcripts], [step.id for step in written])


@writes
def _analyze(tx):
    """Like autovacuum, it leaves out empty tables, whose plans would be scans as they grow."""
    for table in tables.metadata.sorted_tables:
        if tx.row(table.select().limit(1)):
            tx.run(sa.text(f"ANALYZE {table.name}"))


def _chain(caller, session):
    chain = chains.Chain(used_at=session.updated_at)
    row = {name: getattr(chain, name) for name in chains.FIELDS}
    key = {"workspace_id": caller.workspace_id, "session_id": session.id}
    return row | key | {"holder": caller.grant_id}


def _retry_key(caller, step):
    return {
        "workspace_id": caller.workspace_id,
        "scope": f"add {step.session_id}",
        "key": secrets.token_hex(8),
        "digest": ids.digest(step.content),
        "result": {"step_id": step.id, "session_id": step.session_id, "version": step.version},
        "created_at": now(),
    }
