"""Which knowledge entries a thought, a note or a prompt brings up, and how a reply shows them."""

from collections.abc import Iterable

from thoughtline.core import text
from thoughtline.core.knowledge import knowledge, matchers
from thoughtline.core.log import told
from thoughtline.core.log.chains import SessionChain
from thoughtline.db import Bound, Tx, reads
from thoughtline.models import Caller, JsonObject, Knowledge, without_empty

MOST_SHOWN = 3
SHOWN_VALUE_BYTES = 500
REASON_BYTES = 200
# One keyword can trigger thousands of entries.
MOST_CONSIDERED = 250


def newly_triggered(
    tx: Tx, caller: Caller, target: SessionChain, said: str, call: str
) -> tuple[list[Knowledge], list[Bound]]:
    """The entries that `said` triggers and the caller has not had, and the writes that note it."""
    session, chain, version = target
    if not version:
        return [], []
    matcher = matchers.at_version(tx, caller, session.project or caller.current_project, version)
    matches = matcher.matches(said)[:MOST_CONSIDERED]
    items = zip(map(told.knowledge_item, matches), matches, strict=True)
    due = {item: entry for item, entry in items if told.is_new(item, chain.shown, call)}
    hooked = told.by_hooks(tx, caller, due)
    found = [entry for item, entry in due.items() if item not in hooked][:MOST_SHOWN]
    rows = [told.row(caller, session.id, each, call=call) for each in found]
    return knowledge.with_marks(tx, caller, found), told.record(rows)


def triggered(tx: Tx, caller: Caller, said: str) -> list[Knowledge]:
    """What `said` triggers in the caller's project, best first."""
    found = matchers.current(tx, caller, caller.current_project).matches(said)[:MOST_CONSIDERED]
    return knowledge.with_marks(tx, caller, found)


@reads
def preview(tx: Tx, caller: Caller, project: str | None, said: str) -> list[Knowledge]:
    """What a session's first thought would get, if it were `said`."""
    found = matchers.current(tx, caller, project).matches(said)[:MOST_SHOWN]
    return knowledge.with_marks(tx, caller, found)


def shown(entries: Iterable[Knowledge], size: int = SHOWN_VALUE_BYTES) -> list[JsonObject]:
    """The entries as a reply carries them, with long values cut."""
    cut = ((entry, *bounded(entry.value, size)) for entry in entries)
    return [
        {"key": entry.key, "value": value} | without_empty({"truncated": is_cut}) | warning(entry)
        for entry, value, is_cut in cut
    ]


def warning(entry: Knowledge) -> JsonObject:
    """The fields which say that the session it was promoted from is wrong or outdated."""
    if (mark := entry.mark) is None:
        return {}
    reason = text.line_of_bytes(mark.reason, REASON_BYTES)
    return without_empty({"mark": mark.kind, "reason": reason, "replaced_by": mark.replaced_by})


def bounded(value: object, size: int) -> tuple[object, bool]:
    """The value, or the start of it as text, and whether it was cut."""
    written = knowledge.as_text(value)
    if len(written) <= size and text.wire_size(written) <= size:
        return value, False
    return text.line_of_bytes(written, size), True
