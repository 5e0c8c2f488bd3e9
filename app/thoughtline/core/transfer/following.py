"""Keeps a session in step with its source, such as a decision record that is edited.

What members have said of it stays: their steps, their mark, their title and their redactions.
"""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Container, Iterator, Sequence

from thoughtline.core import ids
from thoughtline.core.accounts import audit
from thoughtline.core.log import sessions, steps
from thoughtline.core.log.visibility import visible
from thoughtline.core.transfer import import_diff, markers
from thoughtline.core.transfer.import_diff import Addition, Incoming
from thoughtline.core.transfer.previously_deleted import Deletions
from thoughtline.credentials import REDACTED
from thoughtline.db import Tx, one_of, tables
from thoughtline.models import Caller, Kind, Mark, Session, Step, Transcript, is_imported, now

KNOWN = "here already"
IN_A_MEMBERS_NAME = "a source cannot write in a member's name"
FROZEN = "edited, but not followed since a text in it was redacted"


class Follower:
    def __init__(self, tx: Tx, caller: Caller, moved: Container[str], deletions: Deletions) -> None:
        self._tx, self._caller, self._moved = tx, caller, moved
        self._has_redactions = deletions.has_redactions
        self._renamed = audit.by_subject(tx, caller, ["session.rename"])

    def changes(
        self, incoming: Sequence[Incoming], objection: Callable[[Incoming], str | None]
    ) -> Iterator[tuple[Incoming, Addition | str | None]]:
        """For each: its change, why there is none, or None if it is to be added as a file's is.

        One with no steps only brings news of a session that may be stored.
        """
        stored = self._stored(incoming)
        # A mark links only to a successor that all its readers can see.
        successors = {key: it.session.id for key, it in stored.items() if not it.session.private_to}
        for each in incoming:
            key = each.session.id
            if key not in stored and each.steps and not objection(each):
                successors[key] = key
        for each in incoming:
            given = each.session
            if given.mark:
                successor = successors.get(given.mark.replaced_by or "")
                given.mark = dataclasses.replace(given.mark, replaced_by=successor)
            change = self._change(each, stored[given.id]) if given.id in stored else None
            if each.steps or isinstance(change, Addition):
                yield each, change

    def _stored(self, incoming: Sequence[Incoming]) -> dict[str, Transcript]:
        """The sessions and the successors that `incoming` names, by the ids that it gives them."""
        marks = filter(None, (each.session.mark for each in incoming))
        names = {mark.replaced_by: [mark.replaced_by] for mark in marks if mark.replaced_by}
        for each in incoming:
            names[each.session.id] = [*each.former_ids, each.session.id]
        found = sessions.by_ids(self._tx, self._caller, itertools.chain(*names.values()))
        logs = {key: Transcript(session, []) for key, session in found.items()}
        step = tables.steps.c
        query = steps.ALL.where(visible(tables.steps, self._caller), one_of(step.session_id, found))
        for entry in steps.fetch(self._tx, query.order_by(step.version)):
            logs[entry.session_id].steps.append(entry)
        return {key: logs[name] for key, known in names.items() for name in known if name in logs}

    def _change(self, incoming: Incoming, stored: Transcript) -> Addition | str | None:
        given, session = incoming.session, stored.session
        would_share = (given.private_to or self._caller.private) and not session.private_to
        old, new = session.source, given.source
        if not (old and new) or new.as_of < old.as_of or would_share:
            return KNOWN
        if "chat" in (old.kind, new.kind):
            has_more = _edits(incoming.transcript, stored, self._moved)
            return None if has_more and session.status == "active" else KNOWN
        signed: list[Step | Mark] = [*incoming.steps, *filter(None, [given.mark])]
        if not all(is_imported(each.author) for each in signed):
            return IN_A_MEMBERS_NAME
        # A commit cannot change, though another clone may read it differently.
        is_read = bool(incoming.steps) and new.kind != "commit"
        edits = _edits(incoming.transcript, stored, self._moved) if is_read else []
        is_frozen = self._has_redactions and REDACTED in repr(stored)
        if is_frozen or not is_read:
            given.source = dataclasses.replace(old, status=new.status, as_of=new.as_of)
        if is_frozen and given.mark:
            given.mark = dataclasses.replace(given.mark, reason="")
        taken = [] if is_frozen else edits
        has_a_members_step = not all(is_imported(step.author) for step in stored.steps)
        is_ours = has_a_members_step or session.id in self._renamed
        title = given.title if taken and not is_ours else session.title
        addition = _addition(self._caller, incoming, stored, taken, title)
        return addition if addition.changes_session else FROZEN if edits else KNOWN


def _edits(given: Transcript, stored: Transcript, elsewhere: Container[str]) -> list[Step]:
    """The steps that the source has gained or changed. Those in `elsewhere` have been moved."""
    by_id = {step.id: step for step in stored.steps}
    is_answered_here = any(s.states_a_finding and not is_imported(s.author) for s in stored.steps)
    found = []
    for step in given.steps:
        old = None
        for step_id in _ids_of_versions(step.id):
            if step_id not in by_id:
                break
            old = by_id[step_id]
        if step_id in elsewhere or (old and _says_the_same(old, step)):
            continue
        is_revised_here = bool(old and old.superseded_by)
        is_finding = step.kind is Kind.FINDING
        if not is_finding and (is_revised_here or stored.session.status == "finalized"):
            continue
        new = dataclasses.replace(step, id=step_id, version=0, details=step.details.copy())
        if old:
            new.created_at, new.supersedes_id = now(), None if is_revised_here else old.id
        if old and not is_finding:
            new.details["is_edit"] = True
        elif is_answered_here:
            new.details["is_aside"] = True
        found.append(new)
    return found


def _ids_of_versions(first: str) -> Iterator[str]:
    """None is derived from the text, which an id would let anyone guess after a redaction."""
    yield first
    yield from (ids.derived(first, n, chars=ids.STEP_ID_CHARS) for n in itertools.count(1))


def _says_the_same(old: Step, new: Step) -> bool:
    texts = [
        [step.content, step.details.get("problem", ""), *step.details.get("ruled_out", ())]
        for step in (old, new)
    ]
    return len(texts[0]) == len(texts[1]) and all(map(markers.could_be_same, *texts))


def _addition(
    caller: Caller, given: Incoming, stored: Transcript, new: Sequence[Step], title: str
) -> Addition:
    """Adds the `new` steps, and takes over the title, the source's status and its mark."""
    before, theirs = copy.copy(stored.session), given.session
    log = [*stored.steps, *new]
    whole = Incoming(Transcript(before, log))
    added = import_diff.addition(caller, whole, before.id, stored, {s.id: s.id for s in log})
    added.given, added.before, session = given, before, added.session
    session.title, session.mark = title, _mark(before, theirs, log)
    if session != before or _status(theirs) != _status(before):
        session.version = max(session.version, before.version + 1)
        session.source = theirs.source
    return added


def _status(session: Session) -> object:
    return session.source and (session.source.status, session.source.ref)


def _mark(ours: Session, theirs: Session, log: Sequence[Step]) -> Mark | None:
    assert ours.source
    assert theirs.source
    old, new = ours.mark, theirs.mark
    has_news = ours.source.status != theirs.source.status
    if old and not is_imported(old.author):
        return old
    if not has_news:
        # A member may have taken the mark away. A successor may have been imported since.
        return new if old and new and new.replaced_by not in (None, old.replaced_by) else old
    if theirs.source.status == "proposed" and any(step.kind is Kind.FINDING for step in log):
        reason = "The record is only a proposal now."
        return Mark(kind="outdated", author=theirs.author, created_at=now(), reason=reason)
    return new
