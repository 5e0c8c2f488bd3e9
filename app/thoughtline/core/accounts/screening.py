"""Applies a workspace's `secrets` rule to what a caller is about to store.

Tool calls, posted forms and imported files each pass through a `Screen` whole, so a new argument
or field is covered without a thought for it.
"""

import asyncio
import contextlib
import dataclasses
import functools
import re
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pydantic_core
import sqlalchemy as sa

from thoughtline import credentials
from thoughtline.core import text
from thoughtline.core.accounts import audit, policies
from thoughtline.db import Database, Tx, tables, writes
from thoughtline.errors import StorageError
from thoughtline.models import Caller, JsonObject, Secrets

T = TypeVar("T")

ON_THE_LOOP_BYTES = 4_000
NAME_CHARS = 100

# What may follow the first half of a credential: part of a line, or of a private key's last line.
_CUT_OFF = re.compile(r"(?:\s|\\[nr])*+(?:\S{0,64}|[\w\\+/=.-]{0,64} [A-Z ]{0,40}-{0,4})")
# In YAML, a marker in place of a whole bare value would be read as a list.
_YAML_KEY = re.compile(r"(?:^|\n)[ \w.-]*[:-] +$")
# Each call repeats the same names of arguments, counters and ids.
_find_in_short = functools.lru_cache(maxsize=256)(credentials.find)


@dataclass(slots=True)
class Screen:
    """Call `masked` on the input, then `settle`, and use the masked input if that says so."""

    found: dict[str, str] = field(default_factory=dict)
    """The kind of each credential, by its value."""
    rule: Secrets = "off"

    def masked(self, value: T) -> T:
        """A copy of text, JSON or dataclasses, or `value` itself if it holds no credential."""
        result: T = self._masked(value)
        return result

    async def masked_aside(self, value: T) -> T:
        """For JSON. A hop to a thread costs more than an ordinary call's screening does."""
        if len(pydantic_core.to_json(value)) <= ON_THE_LOOP_BYTES:
            return self.masked(value)
        return await asyncio.to_thread(self.masked, value)

    def masked_part(self, part: str) -> str:
        """Leaves to the whole file what may go on in the next part, or change how it is read."""
        whole = [
            found
            for found in credentials.find(part)
            if not _CUT_OFF.fullmatch(part, found.end)
            and not _YAML_KEY.search(part[max(0, found.start - NAME_CHARS) : found.start])
        ]
        return self._without(part, whole)

    async def settle(self, db: Database, caller: Caller) -> bool:
        """Whether to mask. The rule is read only now, so an ordinary write costs no statement."""
        if self.found:
            self.rule = (await policies.get(db, caller.workspace_id)).secrets
        return self.rule == "mask"

    @property
    def warnings(self) -> list[str]:
        if self.rule == "mask":
            return [f"Credentials are not stored here, so this was masked: {self._kinds}."]
        if self.rule == "warn":
            return [
                f"This holds a credential ({self._kinds}), which the workspace stores as it is. "
                "Replace the credential, and take it out with redact."
            ]
        return []

    async def record(
        self, db: Database, caller: Caller, way_in: str, session_id: str | None = None
    ) -> None:
        """Call this after the write, which a failure here must not seem to have undone."""
        if self.rule != "off":
            event = f"credential.{self.rule}", f"{self._kinds}, in {way_in}"
            with contextlib.suppress(StorageError):
                await _record(db, caller, *event, session_id)

    @property
    def _kinds(self) -> str:
        return ", ".join(dict.fromkeys(self.found.values()))

    def _masked(self, value: Any, name: str = "") -> Any:
        """`name` is the dotted path of keys that leads to `value`."""
        if isinstance(value, str):
            find = _find_in_short if len(value) <= NAME_CHARS else credentials.find
            return self._without(value, find(value, name))
        if type(value) is int and name and (found := _find_in_short(str(value), name)):
            return self._without(str(value), found)
        if isinstance(value, list | tuple):
            items = [self._masked(item, name) for item in value]
            return value if items == list(value) else type(value)(items)
        if isinstance(value, dict):
            keys = text.renamed(value, self._masked)
            entries = {keys.get(key, key): item for key, item in self._items(value, name).items()}
            return value if entries == value else entries
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            old = {key: getattr(value, key) for key in value.__dataclass_fields__}
            changes = {key: new for key, new in self._items(old, "").items() if new is not old[key]}
            return dataclasses.replace(value, **changes) if changes else value
        return value

    def _items(self, entries: JsonObject, name: str) -> JsonObject:
        """In a pair such as a knowledge entry, the `key` or `name` beside a `value` names it."""
        label = entries.get("key") or entries.get("name") or entries.get("Name")
        names = dict.fromkeys(("value", "Value"), label) if isinstance(label, str) else {}
        return {
            key: self._masked(item, f"{name}.{names.get(key, key)}"[-NAME_CHARS:])
            for key, item in entries.items()
        }

    def _without(self, said: str, found: list[credentials.Credential]) -> str:
        if not found:
            return said
        self.found |= {said[start:end]: kind for start, end, kind in found}
        return credentials.masked(said, found)


@writes
def _record(tx: Tx, caller: Caller, action: str, subject: str, session_id: str | None) -> None:
    """The event is as private as the connection, or as the session that was written to."""
    query = sa.select(tables.sessions.c.private_to)
    private_to = tx.value(query.filter_by(workspace_id=caller.workspace_id, id=session_id))
    audit.record(tx, caller, action, subject, caller.member if caller.private else private_to)
