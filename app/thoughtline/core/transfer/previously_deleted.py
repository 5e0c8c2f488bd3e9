"""What an import brings back that had been deleted on purpose, so that its report can say so."""

from collections.abc import Collection, Sequence

from thoughtline.core import projects, text
from thoughtline.core.accounts import audit
from thoughtline.core.knowledge import knowledge
from thoughtline.db import Tx, reads
from thoughtline.models import Caller, Knowledge, Session

NAMED = 20


@reads
def of_sessions(tx: Tx, caller: Caller, new: Sequence[Session]) -> dict[str, str]:
    """A description of each, by id. It never tells of another member's private session."""
    events = audit.by_subject(tx, caller, ("session.delete", "session.prune")) if new else {}
    in_order = sorted(events.values(), key=lambda event: event.id)
    deletions = {each: event for event in in_order for each in event.about.session_ids}
    return {
        session.id: f"{session.id} {text.quoted(session.title)} ({_by(deletions[session.id])})"
        for session in new
        if session.id in deletions
    }


@reads
def of_keys(tx: Tx, caller: Caller, project: str | None, keys: Collection[str]) -> dict[str, str]:
    """A description of each, by key. Call this before they are set."""
    latest = knowledge.latest_by_key(tx, caller, project, keys)
    ended = {key: _by(entry) for key, entry in latest.items() if entry.deleted}
    purged = purged_keys(tx, caller, project)
    ended |= {key: _by(event) for key, event in purged.items() if key not in latest}
    return {key: f"{text.quoted(key)} ({ended[key]})" for key in keys if key in ended}


def purged_keys(tx: Tx, caller: Caller, project: str | None) -> dict[str, audit.Event]:
    """A purge leaves nothing of an entry but its event."""
    found = {}
    for subject, event in audit.by_subject(tx, caller, ("knowledge.purge",)).items():
        key, _, its_project = subject[:-1].rpartition(" (") if project else (subject, "", "")
        if projects.are_same(its_project, project):
            found[key] = event
    return found


def _by(deletion: audit.Event | Knowledge) -> str:
    who = deletion.actor if isinstance(deletion, audit.Event) else deletion.author
    return f"by {who} on {deletion.created_at:%Y-%m-%d}"


def remarks(described: Collection[str], noun: str, *, dry_run: bool = False) -> list[str]:
    if not described:
        return []
    named = ", ".join(list(described)[:NAMED])
    more = f" and {len(described) - NAMED:,} more" if len(described) > NAMED else ""
    verb = "Would bring" if dry_run else "Brought"
    return [
        f"{verb} back {text.counted(len(described), noun)} that had been deleted: {named}{more}."
    ]
