"""What a prompt, an error or a file brings up that its conversation has not been told."""

from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import failures, subjects, text
from thoughtline.core.derived.service import Meaning
from thoughtline.core.knowledge import everyday_words, triggers
from thoughtline.core.log import told
from thoughtline.core.log.visibility import visible
from thoughtline.core.retrieval import files, queries, selection
from thoughtline.core.retrieval.closeness import Grade
from thoughtline.core.retrieval.queries import Query
from thoughtline.core.retrieval.selection import Asker, Related
from thoughtline.db import Database, Tx, reads, writes
from thoughtline.db.tables import chains
from thoughtline.limits import PROMPT_CHARS
from thoughtline.models import Caller, Knowledge

CHAINS_READ = 50
# A long paste would mention every key.
KNOWLEDGE_CHARS = 2_000


class News(NamedTuple):
    """Both lists are best first. A session that is not sure is a hint."""

    related: list[Related]
    knowledge: list[Knowledge]
    is_brief_owed: bool


async def news(db: Database, meaning: Meaning, caller: Caller, prompt: str) -> News:
    """Like the two below, it stores nothing. Whoever passes it on calls `told.claim`."""
    said = text.ends(prompt, PROMPT_CHARS)
    async with db.turn("recall", caller.workspace_id):
        return await _news(db, caller, await queries.of_text(db, meaning, caller, said))


async def on_error(db: Database, meaning: Meaning, caller: Caller, output: str) -> list[Related]:
    if not (errors := failures.read(text.ends(output, PROMPT_CHARS)).errors):
        return []
    async with db.turn("recall", caller.workspace_id):
        return await _on_error(db, caller, await queries.of_parts(db, meaning, caller, errors))


@reads
def on_file(tx: Tx, caller: Caller, path: str) -> list[Related]:
    own = _own_ids(tx, caller)
    return _untold(tx, caller, own, files.findings(tx, caller, [path], own_ids=own))


@reads
def _on_error(tx: Tx, caller: Caller, query: Query) -> list[Related]:
    own = _own_ids(tx, caller)
    asker = Asker(caller.current_project, own, least=Grade.SURE)
    found = selection.choose(tx, caller, query, asker)
    return _untold(tx, caller, own, [each for each in found if each.is_sure])


@reads
def _news(tx: Tx, caller: Caller, query: Query) -> News:
    own = _own_ids(tx, caller)
    asker = Asker(caller.current_project, own, least=Grade.LIKELY)
    specific = list(filter(_is_specific, query.passages))
    best = selection.choose(tx, caller, query._replace(passages=specific), asker)
    sure = [each for each in best if each.is_sure]
    hint = [each for each in best if each.card.is_answered][:1]
    of_files = files.findings(tx, caller, files.named_in(query.typed), own_ids=own)
    related = _untold(tx, caller, own, selection.once([*sure, *of_files, *hint]))
    typed = "\n".join([*query.errors[:1], text.ends(query.typed, KNOWLEDGE_CHARS)])
    entries = {told.knowledge_item(e): e for e in triggers.triggered(tx, caller, typed)}
    known = told.known(tx, caller, [told.NO_SESSION, *own], [*entries, told.COMPACTION])
    knowledge = [entry for item, entry in entries.items() if item not in known]
    return News(related, knowledge[: triggers.MOST_SHOWN], told.COMPACTION in known)


def _is_specific(passage: queries.Passage) -> bool:
    """Most prompts are about no problem. In an order, or with no model, one word is too little."""
    is_order = not everyday_words.ACTIONS.isdisjoint(subjects.all_terms(passage.text)[:1])
    needed = 2 if is_order or not passage.alike else 1
    return passage.is_error or queries.count_telling_words(passage.text) >= needed


def _untold(tx: Tx, caller: Caller, own: list[str], found: list[Related]) -> list[Related]:
    known = told.known(tx, caller, [told.NO_SESSION, *own], [each.session.id for each in found])
    return [each for each in found if told.tells_more(each.session.id, each.is_sure, known)]


def _own_ids(tx: Tx, caller: Caller) -> list[str]:
    return tx.values(_latest_chains(caller).limit(CHAINS_READ))


@reads
def own_session_id(tx: Tx, caller: Caller) -> str | None:
    """The session that the conversation last worked in, however long ago."""
    session_id: str | None = tx.value(_latest_chains(caller).limit(1))
    return session_id


@writes
def start_afresh(tx: Tx, caller: Caller, *, is_brief_owed: bool = False) -> None:
    """The model has lost what it was told, so hooks and tools may tell all of it again."""
    tx.run(chains.update().where(_mine(caller)).values(subject_terms=None))
    tx.run(*told.forget(caller, [told.NO_SESSION, *_own_ids(tx, caller)]))
    if is_brief_owed:
        told.add(tx, [told.row(caller, told.NO_SESSION, told.COMPACTION)])


def _mine(caller: Caller) -> sa.ColumnElement[bool]:
    return visible(chains, caller) & (chains.c.holder == caller.chain_holder)


def _latest_chains(caller: Caller) -> sa.Select[str]:
    return sa.select(chains.c.session_id).where(_mine(caller)).order_by(chains.c.used_at.desc())
