"""Finds credentials, and redacts a text from a whole workspace or from one step."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import sqlalchemy as sa

from thoughtline.core import text
from thoughtline.core.accounts import audit
from thoughtline.core.accounts.screening import Screen
from thoughtline.core.upkeep import inventory, occurrences, rewriting
from thoughtline.core.upkeep.occurrences import Place
from thoughtline.core.upkeep.spellings import Spellings
from thoughtline.credentials import REDACTED
from thoughtline.db import Database, tables, writes
from thoughtline.errors import InvalidInput, LimitExceeded
from thoughtline.models import MAIN, Caller, JsonObject, Role

MIN_CHARS = 4
MAX_CHARS = 20_000
# Many titles are cut, and one on another subject can end in the text's first word or two.
SHORTEST_CUT_IN_A_TITLE = 20


@dataclass(frozen=True, slots=True)
class Report:
    places: list[Place]
    """Only those that the caller may see."""
    warnings: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        """Such as "2 steps, 1 export"."""
        counts = Counter(place.kind for place in self.places).items()
        plurals = {"knowledge entry": "knowledge entries"}
        return ", ".join(text.counted(count, kind, plurals.get(kind)) for kind, count in counts)


class Redactor:
    """Takes one text out of rows."""

    def __init__(self, wanted: str) -> None:
        self.spellings = Spellings(checked(wanted))
        self._names: set[str] = set()
        self._new_names = {MAIN: MAIN}

    def check(self, table: sa.Table, row: JsonObject) -> JsonObject:
        """Like `edit`, and notes the names that could collide, for `settle_names`."""
        changes = self.edit(table, row)
        names = inventory.names(table, row)
        self._names.update(names if changes else (name for name in names if REDACTED in name))
        return changes

    def settle_names(self) -> None:
        self._new_names = text.renamed(sorted(self._names), self.spellings.redact) | {MAIN: MAIN}

    def edit(self, table: sa.Table, row: JsonObject) -> JsonObject:
        is_lateral = "technique" in row.get("details", ())
        is_copy = is_lateral or table in (tables.exports, tables.retry_keys)
        redact = self.spellings.redact_in_copy if is_copy else self.spellings.redact
        changes = inventory.rewritten(
            table, row, lambda old: self._new_names.get(old) or redact(old)
        )
        if table is tables.sessions:
            title = self.spellings.redact_in_copy(row["title"], SHORTEST_CUT_IN_A_TITLE)
            changes |= {"title": title} if title != row["title"] else {}
        return changes


def checked(wanted: str) -> str:
    wanted = text.storable(wanted).strip()
    if len(wanted) < MIN_CHARS:
        raise InvalidInput(
            f"the text to redact has at least {MIN_CHARS} characters, since a shorter one is part "
            "of too much else. Give more of it.",
            fields="text",
        )
    if len(wanted) > MAX_CHARS:
        raise LimitExceeded(
            f"the text to redact has at most {MAX_CHARS:,} characters. Redact it in parts.",
            fields="text",
        )
    if wanted.lower() in REDACTED:
        raise InvalidInput(f"that text is part of {REDACTED}, which replaces it.", fields="text")
    return wanted


async def find_credentials(db: Database, caller: Caller) -> Report:
    """Each place's `found` has the kinds of its credentials."""
    caller.require(Role.ADMIN)
    async with db.heavy_call(caller.workspace_id):
        hits = await occurrences.hits(db, caller.workspace_id, _kinds_of_credentials)
    return Report(await occurrences.places(db, caller, hits, Screen().masked))


def _kinds_of_credentials(table: sa.Table, row: JsonObject) -> list[str]:
    screen = Screen()
    inventory.rewritten(table, row, screen.masked)
    # These values go by their keys, which the texts alone do not show.
    screen.masked([row.get("knowledge"), {row["key"]: row["value"]} if "value" in row else None])
    return sorted(set(screen.found.values()))


async def everywhere(db: Database, caller: Caller, wanted: str, *, dry_run: bool = False) -> Report:
    """It reaches private sessions too, and tells nobody but their owner that it has."""
    caller.require(Role.ADMIN)
    redactor = Redactor(wanted)
    async with db.heavy_call(caller.workspace_id):
        hits = await occurrences.hits(db, caller.workspace_id, redactor.check)
        places = await occurrences.places(db, caller, hits, redactor.spellings.redact_in_copy)
        report = Report(places)
        if dry_run:
            return report
        # Recorded first, so that a run that is interrupted is on the record too.
        await writes(audit.record)(db, caller, "text.redact", report.summary or "nowhere listed")
        await asyncio.to_thread(redactor.settle_names)
        await rewriting.apply(db, caller.workspace_id, hits, redactor.edit)
        return Report(places, await db.erase_traces())
