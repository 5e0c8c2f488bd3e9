"""What had been deleted on purpose: an import leaves it out, or says that it brings it back."""

from collections.abc import Collection, Iterable, Sequence

from thoughtline.core import projects, text
from thoughtline.core.accounts import audit
from thoughtline.core.knowledge import knowledge
from thoughtline.core.writing import erasure
from thoughtline.db import Tx, reads
from thoughtline.models import Caller, Knowledge, Session, Step

NAMED = 20
DELETED = "deleted here"
UNCHECKED = "deleted here, and may hold a text that was redacted"

_DELETIONS = "session.delete", "session.prune"


class Deletions:
    """Nothing is kept of a redacted text, so a session that is gone cannot be cleared of it."""

    def __init__(self, tx: Tx, caller: Caller) -> None:
        def every(action: str) -> list[audit.Event]:
            return audit.of_action(tx, caller.workspace_id, action)

        self._deleted = _by_session(audit.by_subject(tx, caller, _DELETIONS).values())
        # To teammates, a session that was made private is as good as deleted.
        shown_or_removed = audit.by_subject(tx, caller, ["session.share", "session.remove"])
        latest = _by_session([*every("session.private"), *shown_or_removed.values()])
        self._hidden = {key for key, event in latest.items() if event.action == "session.private"}
        ended = audit.by_subject(tx, caller, [*_DELETIONS, "session.remove"])
        self._ended = _by_session(ended.values())
        self._redacted = _by_session(every(erasure.WAS_REDACTED))
        self._last_redaction = max((event.id for event in every("text.redact")), default=0)
        self.has_redactions = bool(self._last_redaction or every("step.redact"))

    def objection(self, ids: Collection[str], log: Iterable[Step], *, follows: bool) -> str | None:
        """Why a session that is not here, and that may have had any of `ids`, must stay out."""
        if follows and any(each in self._deleted or each in self._hidden for each in ids):
            return DELETED
        # A file's step that was redacted by its id comes back blank. A source's may have changed.
        had_a_marker = not self._redacted.keys().isdisjoint([*ids, *(step.id for step in log)])
        if had_a_marker and (self.has_redactions if follows else self._last_redaction):
            return UNCHECKED
        ends = (self._ended[each].id for each in ids if each in self._ended)
        return UNCHECKED if any(end < self._last_redaction for end in ends) else None


def _by_session(events: Iterable[audit.Event]) -> dict[str, audit.Event]:
    """The latest that names each session."""
    in_order = sorted(events, key=lambda event: event.id)
    return {each: event for event in in_order for each in event.about.session_ids}


@reads
def of_sessions(tx: Tx, caller: Caller, new: Sequence[Session]) -> dict[str, str]:
    """A description of each, by id. It never tells of another member's private session."""
    deletions = _by_session(audit.by_subject(tx, caller, _DELETIONS).values())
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
