"""Keeps a session in step with its source, such as a decision record that is edited.

What members have said of it stays: their steps, their mark, their title and their redactions.
"""

import copy
import dataclasses
import itertools
from collections.abc import Container, Iterator, Sequence

from thoughtline.core import ids
from thoughtline.core.transfer import import_diff, markers
from thoughtline.core.transfer.import_diff import Addition, Incoming
from thoughtline.models import Caller, Kind, Mark, Session, Step, Transcript, is_imported, now


def edits(given: Transcript, stored: Transcript, elsewhere: Container[str]) -> list[Step]:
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


def addition(
    caller: Caller, given: Incoming, stored: Transcript, new: Sequence[Step], title: str
) -> Addition:
    """Adds the `new` steps, and takes over the title, the source's status and its mark."""
    before, theirs = copy.copy(stored.session), given.transcript.session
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
