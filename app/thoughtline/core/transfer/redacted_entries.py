"""Finds the entries of a knowledge file that would bring back a redacted key, value or keyword."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import sqlalchemy as sa

from thoughtline.core import projects, text
from thoughtline.core.knowledge import knowledge
from thoughtline.core.knowledge.knowledge import Edit
from thoughtline.core.transfer import markers, previously_deleted
from thoughtline.credentials import MARKER, REDACTED
from thoughtline.db import Row, Tx, snapshots, tables
from thoughtline.models import Caller, Knowledge

_ENTRIES = tables.knowledge.c


@snapshots
def among(tx: Tx, caller: Caller, project: str | None, edits: Sequence[Edit]) -> dict[str, str]:
    """The stored key of each entry that must be left out, by its key in the file."""
    columns = _ENTRIES["key", "value", "keywords"]
    query = sa.select(*columns).filter_by(workspace_id=caller.workspace_id)
    query = query.where(projects.matches(_ENTRIES.project, project), markers.redacted_in(*columns))
    purged = (key for key in previously_deleted.purged_keys(tx, caller, project) if REDACTED in key)
    versions = defaultdict[str, list[Row]](list, {key: [] for key in purged})
    for row in tx.rows(query):
        versions[row.key].append(row)
    if not versions:
        return {}
    by_key = {edit.key.strip(): edit for edit in edits}
    latest = knowledge.latest_by_key(tx, caller, project, by_key)
    return tx.in_thread(lambda: dict(_left_out(by_key, latest, versions)))


def _left_out(
    edits: Mapping[str, Edit], latest: Mapping[str, Knowledge], versions: Mapping[str, list[Row]]
) -> Iterator[tuple[str, str]]:
    for key, entry in latest.items():
        if any(_undoes(edits[key], version, entry) for version in versions.get(key, ())):
            yield key, key
    new = {key: edit for key, edit in edits.items() if key not in latest}
    renamed = [key for key in versions if REDACTED in key and key not in edits]
    markers.check_comparisons(len(new), len(renamed))
    for stored in renamed:
        yield from ((key, stored) for key in _once_named(stored, versions[stored], new))


def _undoes(edit: Edit, version: Row, latest: Knowledge) -> bool:
    """What the entry holds now, or held when it was deleted, undoes nothing."""
    carried = markers.carried(version.value, edit.value, markers.could_be_same)
    new_words = [word for word in edit.keywords or () if word.strip() not in latest.keywords]
    return edit.value not in (latest.value, carried) or bool(
        markers.paired(version.keywords, new_words)
    )


def _once_named(stored: str, versions: Sequence[Row], new: Mapping[str, Edit]) -> list[str]:
    """Many keys may fit a redacted one, so its values tell which it was."""
    fitting = [key for key in new if markers.fits(stored, key)]
    same = [
        key
        for key in fitting
        for version in versions
        if markers.carried(version.value, new[key].value, markers.could_be_same) == version.value
    ]
    # The value may have been edited since, or purged. Then only what is left of the key can tell.
    is_telling = len(fitting) == 1 and any(map(str.isalnum, MARKER.sub("", markers.stem(stored))))
    return same or (fitting if is_telling else [])


def remarks(stored_keys: Collection[str]) -> list[str]:
    remark = (
        f"Left out {text.counted(len(stored_keys), 'entry', 'entries')} that may hold what was "
        f"redacted in {text.listed(dict.fromkeys(stored_keys))}. If one does not, set it by itself."
    )
    return [remark] if stored_keys else []
