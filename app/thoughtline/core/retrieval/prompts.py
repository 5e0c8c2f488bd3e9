"""What a user's prompt brings up that its conversation has not had, from a hook or from a tool."""

from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import subjects
from thoughtline.core.derived.matrix import Similarities
from thoughtline.core.derived.service import Meaning
from thoughtline.core.knowledge import triggers
from thoughtline.core.log import told
from thoughtline.core.log.visibility import visible
from thoughtline.core.retrieval import selection
from thoughtline.core.retrieval.selection import Related
from thoughtline.db import Database, Tx, reads, writes
from thoughtline.db.tables import chains
from thoughtline.limits import PROMPT_CHARS
from thoughtline.models import Caller, Knowledge

CHAINS_READ = 50


class News(NamedTuple):
    """Both lists are best first."""

    related: list[Related]
    knowledge: list[Knowledge]
    is_brief_owed: bool


async def news(db: Database, meaning: Meaning, caller: Caller, prompt: str) -> News:
    """Stores nothing. Whoever passes some of it on records that with `told.claim`."""
    said = prompt.strip()[:PROMPT_CHARS]
    gist = subjects.gist(said)
    async with db.turn("recall", caller.workspace_id):
        alike = await meaning.similarities(db, caller, gist) if gist else None
        return await _news(db, caller, said, gist, alike)


@reads
def _news(tx: Tx, caller: Caller, said: str, gist: str, alike: Similarities | None) -> News:
    own = tx.values(_latest_chains(caller).limit(CHAINS_READ))
    project = caller.current_project
    found = selection.choose(tx, caller, gist, alike, project, own_ids=own) if gist else []
    sure = {each.session.id: each for each in found if each.is_sure}
    entries = {told.knowledge_item(e): e for e in triggers.triggered(tx, caller, said)}
    known = told.known(tx, caller, [told.NO_SESSION, *own], [*sure, *entries, told.COMPACTION])
    return News(
        [related for item, related in sure.items() if item not in known],
        [entry for item, entry in entries.items() if item not in known][: triggers.MOST_SHOWN],
        told.COMPACTION in known,
    )


@reads
def own_session_id(tx: Tx, caller: Caller) -> str | None:
    """The session that the conversation last worked in, however long ago."""
    session_id: str | None = tx.value(_latest_chains(caller).limit(1))
    return session_id


@writes
def start_afresh(tx: Tx, caller: Caller, *, is_brief_owed: bool = False) -> None:
    """The model has lost what it was told, so hooks and tools may tell all of it again."""
    tx.run(chains.update().where(_mine(caller)).values(subject_terms=None))
    own = tx.values(_latest_chains(caller).limit(CHAINS_READ))
    tx.run(*told.forget(caller, [told.NO_SESSION, *own]))
    if is_brief_owed:
        told.add(tx, [told.row(caller, told.NO_SESSION, told.COMPACTION)])


def _mine(caller: Caller) -> sa.ColumnElement[bool]:
    return visible(chains, caller) & (chains.c.holder == caller.chain_holder)


def _latest_chains(caller: Caller) -> sa.Select[str]:
    return sa.select(chains.c.session_id).where(_mine(caller)).order_by(chains.c.used_at.desc())
