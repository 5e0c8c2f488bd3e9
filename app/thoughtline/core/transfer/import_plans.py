"""Decides which session each of a file's sessions joins, and under which ids and names."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa

from thoughtline.core import ids, text
from thoughtline.core.log import reading, sessions, visibility
from thoughtline.core.transfer import (
    following,
    import_diff,
    import_moves,
    markers,
    previously_deleted,
)
from thoughtline.core.transfer.import_diff import Addition, Incoming
from thoughtline.core.views import handoffs
from thoughtline.credentials import REDACTED
from thoughtline.db import Tx, one_of, snapshots, tables
from thoughtline.errors import InvalidInput
from thoughtline.models import Caller, Handoff, Session, Transcript


class Options(NamedTuple):
    follows: bool = False
    """The sessions were read from their sources, and not from a file that someone chose."""
    bring_back: bool = False
    """Also import what was deleted here, even if it may hold a text that was redacted."""


@dataclass(frozen=True, slots=True)
class Plan:
    additions: list[Addition] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by session id."""


class Earlier(NamedTuple):
    """The stored session that one of a file's sessions would join."""

    step_ids: set[str]
    """The file's steps that it has, or had until they were moved."""
    private_to: str | None = None


class _Destination(NamedTuple):
    session_id: str
    stored: Transcript | None
    gone: set[str]
    """The file's steps that have been moved elsewhere."""
    new_ids: dict[str, str]


@snapshots
def make(tx: Tx, caller: Caller, incoming: Sequence[Incoming], options: Options) -> Plan:
    planner = _Planner(tx, caller, incoming, options)
    if options.follows:
        planner.follow(incoming)
    else:
        for each in incoming:
            planner.add(each)
    return planner.plan


@snapshots
def imported_before(tx: Tx, caller: Caller, incoming: Sequence[Incoming]) -> list[Earlier]:
    planner, found = _Planner(tx, caller, incoming, Options()), []
    for _, stored, gone, new_ids in map(planner.destination, incoming):
        present = {step.id for step in stored.steps} if stored else set()
        kept = {old for old, new in new_ids.items() if new in present}
        found.append(Earlier(kept | gone, stored.session.private_to) if stored else Earlier(set()))
    return found


class _Planner:
    def __init__(
        self, tx: Tx, caller: Caller, incoming: Sequence[Incoming], options: Options
    ) -> None:
        self._tx, self._caller, self._options = tx, caller, options
        self.plan = Plan()
        # These private sessions of others hold an id or a name of the file. No remark tells of one.
        self._hidden: set[str] = set()
        step_ids = [step.id for each in incoming for step in each.steps]
        self._step_owners = self._sessions_of(tables.steps.c.id, step_ids)
        self._handoff_owners: dict[str, str] = {}
        self._planned: set[str] = set()
        self._copies_of_private: set[str] = set()
        self._moves = import_moves.Moves(tx, caller)
        # Most of a file's sessions are new, and then need no statement of their own.
        named = [each.session.id for each in incoming]
        self._unused = set(named) - self._sessions_of(tables.sessions.c.id, named).keys()

    @functools.cached_property
    def _deletions(self) -> previously_deleted.Deletions:
        return previously_deleted.Deletions(self._tx, self._caller)

    def _objection(self, incoming: Incoming, *other_ids: str) -> str | None:
        if self._options.bring_back:
            return None
        known_as = incoming.session.id, *incoming.former_ids, *other_ids
        log, follows = incoming.steps, self._options.follows
        return self._deletions.objection(known_as, log, follows=follows)

    def follow(self, incoming: Sequence[Incoming]) -> None:
        follower = following.Follower(self._tx, self._caller, self._moves, self._deletions)
        for each, change in follower.changes(incoming, self._objection):
            if isinstance(change, Addition):
                self.plan.additions.append(change)
            elif change:
                self.plan.left_out[each.session.id] = change
            else:
                self.add(each)

    def add(self, incoming: Incoming) -> None:
        session_id, stored, gone, new_ids = self.destination(incoming)
        if not stored and (objection := self._objection(incoming, session_id)):
            self.plan.left_out[incoming.session.id] = objection
            return
        if gone:
            self.plan.remarks.append(
                f"Left out {text.counted(len(gone), 'step')} that had been moved elsewhere."
            )
            if not (stored or new_ids):
                return
        rest = import_moves.without(incoming, gone)
        addition = self._tx.in_thread(
            lambda: import_diff.addition(self._caller, rest, session_id, stored, new_ids)
        )
        addition.given = incoming
        if not stored and incoming.session.id in self._copies_of_private:
            addition.session.private_to = self._caller.member
            self.plan.remarks.append(f"Session {session_id} is private, like the one it copies.")
        added = {step.id for step in addition.steps}
        renamed = sum(
            new != old and new in added and self._step_owners.get(old) not in self._hidden
            for old, new in new_ids.items()
        )
        if incoming.is_part:
            self._note_whole(incoming, session_id)
        elif renamed:
            self.plan.remarks.append(
                f"Gave new ids to {text.counted(renamed, 'step')}, as another session has theirs."
            )
        is_meant_private = incoming.session.private_to or self._caller.private
        if is_meant_private and addition.steps and not addition.session.private_to:
            raise InvalidInput(
                f"session {session_id} is shared here, so private steps cannot be added to it. "
                "Make it private with update_session, or import a shared copy from a shared chat."
            )
        self._step_owners |= dict.fromkeys(new_ids.values(), session_id)
        self._planned.add(session_id)
        addition.handoff_names = self._name_handoffs(addition, incoming)
        self.plan.additions.append(addition)

    def _note_whole(self, part: Incoming, session_id: str) -> None:
        whole = self._step_owners.get(part.steps[0].id, session_id)
        remark = (
            f"The earlier session {whole}, which was not split, is still there and keeps the "
            "file's step ids. Delete it if nobody has added to it."
        )
        if whole != session_id and whole not in self._hidden and remark not in self.plan.remarks:
            self.plan.remarks.append(remark)

    def destination(self, incoming: Incoming) -> _Destination:
        """The session that the file names, or a derived one if their steps conflict."""
        session_id = incoming.session.id
        first = next((step.id for step in incoming.steps), "")
        holder = self._step_owners.get(first)
        may_follow = not (incoming.named or first in self._moves or holder in self._hidden)
        if holder and may_follow and not self._find(session_id):
            session_id = holder
        while True:
            stored = self._stored(session_id)
            found = self._tx.in_thread(functools.partial(self._as, incoming, session_id, stored))
            differs = import_diff.contradiction(incoming, stored, found.new_ids) if stored else None
            is_taken = session_id in self._planned or (not stored and self._is_hidden(session_id))
            if not (differs or is_taken):
                return found
            if differs:
                self.plan.remarks.append(
                    f"Session {session_id} has other text at {text.quoted(differs.label)}, "
                    "so the file has a session of its own."
                )
            if stored and stored.session.private_to:
                self._copies_of_private.add(incoming.session.id)
            cause = (differs.id, differs.content) if differs else ()
            session_id = ids.derived(session_id, *cause, chars=ids.STEP_ID_CHARS)

    def _as(self, incoming: Incoming, session_id: str, stored: Transcript | None) -> _Destination:
        gone = self._moves.gone(incoming, session_id, stored)
        new_ids = import_diff.step_ids(incoming, session_id, stored, self._step_owners)
        kept = {old: new for old, new in new_ids.items() if old not in gone}
        return _Destination(session_id, stored, gone, kept)

    def _is_hidden(self, session_id: str) -> bool:
        if session_id not in self._unused:
            self._sessions_of(tables.sessions.c.id, [session_id])
        return session_id in self._hidden

    def _find(self, session_id: str) -> Session | None:
        is_unused = session_id in self._unused
        return None if is_unused else sessions.find(self._tx, self._caller, session_id)

    def _stored(self, session_id: str) -> Transcript | None:
        if (session := self._find(session_id)) is None:
            return None
        return Transcript(session, reading.all_steps(self._tx, self._caller, session))

    def _name_handoffs(self, addition: Addition, incoming: Incoming) -> list[str]:
        """Leaves in `addition` only the handoffs that are new."""
        session_id = addition.session.id
        is_joined = addition.handoffs and addition.stored_version is not None
        stored = handoffs.names(self._tx, self._caller, session_id) if is_joined else []
        named = [self._with_unused_name(_as_stored(each, stored)) for each in addition.handoffs]
        new = {h.name: h for h in named if self._handoff_owners.get(h.name) != session_id}
        if len(new) < len(named) and not incoming.named:
            # The same handoff, saved under another name.
            new = {name: h for name, h in new.items() if handoffs.GENERATED_NAME.fullmatch(name)}
        addition.handoffs = list(new.values())
        self._handoff_owners |= dict.fromkeys(new, session_id)
        return [h.name for h in named if self._handoff_owners.get(h.name) == session_id]

    def _with_unused_name(self, handoff: Handoff) -> Handoff:
        other = import_diff.other_name(handoff.session_id, handoff.name)
        self._handoff_owners |= self._sessions_of(tables.handoffs.c.name, [handoff.name, other])
        holder = self._handoff_owners.get(handoff.name, handoff.session_id)
        if holder == handoff.session_id:
            return handoff
        if holder not in self._hidden:
            self.plan.remarks.append(
                f"Another session has a handoff {text.quoted(handoff.name, 255)}, "
                f"so this one is {text.quoted(other, 400)}."
            )
        return dataclasses.replace(handoff, name=other)

    def _sessions_of(self, key: sa.Column[str], values: Sequence[str]) -> dict[str, str]:
        table = key.table
        # Not `visible`: an id or a name is taken even if the caller cannot see its session.
        ours = table.c.workspace_id == self._caller.workspace_id
        holder = table.c.get("session_id", key)
        is_hidden = visibility.is_hidden(holder, self._caller)
        holders = sa.select(key, holder, is_hidden).where(ours, one_of(key, values))
        rows = self._tx.rows(holders)
        self._hidden.update(session_id for _, session_id, hidden in rows if hidden)
        return {value: session_id for value, session_id, _ in rows}


def _as_stored(handoff: Handoff, names: Sequence[str]) -> Handoff:
    """Gives it the name that it has here, if only one of the two is masked."""
    if handoff.name in names:
        return handoff
    # A redacted name has been carried over already, to the one handoff that it stands for.
    same = (n for n in names if REDACTED not in n and markers.could_be_same(n, handoff.name))
    return dataclasses.replace(handoff, name=next(same, handoff.name))
