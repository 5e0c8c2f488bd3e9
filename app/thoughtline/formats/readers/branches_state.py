"""Merges the branches server's tracks, its lists of thoughts for each branch, into one log.

The file does not say in which order tracks were written, so it is inferred from forks and merges.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import Field

from thoughtline.core import subjects
from thoughtline.core.transfer import replay
from thoughtline.core.writing import placement
from thoughtline.formats.parsing import fields
from thoughtline.formats.readers import building
from thoughtline.models import MAIN, Details, Kind, Position, Step, Transcript

_MARKER = re.compile(
    r"=== MERGED BRANCH: (.*) ===\nBranch created from \[.*\]\nContained (\d{1,9}) thoughts",
    re.DOTALL,
)
_LONGEST_MARKER = 20_000


class _Thought(building.NumberedThought):
    # The server stored these as they came, of whatever type.
    is_revision: Any = None
    revises_thought: fields.LooseNumber = None
    branch_id: Any = None
    needs_more_thoughts: Any = None


class _Branch(fields.CamelRecord):
    thoughts: list[_Thought] = Field(default_factory=list)
    parent_track: fields.Text = MAIN
    parent_number: fields.LooseNumber = None
    created: fields.Time | None = None
    merged: bool = False


class State(fields.CamelRecord):
    main: list[_Thought]
    branches: dict[str, _Branch] = Field(default_factory=dict)
    current_track: fields.Text = MAIN
    current_number: fields.LooseNumber = None


@dataclass(eq=False, slots=True)
class _Track:
    old_name: str | None
    """None for the main line, since a branch could be called main too."""
    branch: _Branch
    parent: "_Track | None" = None
    origin: int | None = None
    """The index of the parent's record that it was forked from."""
    forks: defaultdict[int, list["_Track"]] = field(default_factory=lambda: defaultdict(list))
    """The tracks to write before the record at each index."""
    name: str = MAIN
    steps: dict[int, Step] = field(default_factory=dict)


_Event = tuple[_Track, int | None]
"""A track with the index of one of its thoughts, or with None for the track's creation."""


class TrackMerger:
    def __init__(self, state: State, context: building.ReadContext, generated: datetime) -> None:
        placement.check_branch_limit(len(state.branches), replay.SPLIT_ADVICE)
        self._state = state
        self._context = context
        self._main = _Track(None, _Branch(thoughts=state.main))
        by_age = sorted(state.branches.items(), key=lambda item: item[1].created or generated)
        self._tracks = {name: _Track(name, branch) for name, branch in by_age}
        self._merges = self._find_merges()
        self._place_forks()
        self._events = list(self._in_order())
        self._times = _times(self._events, generated)
        self._builder = self._start(generated)

    def transcript(self) -> Transcript:
        for (track, index), time in zip(self._events, self._times, strict=True):
            if index is None:
                self._fork(track)
            elif track is self._main and index in self._merges:
                self._merge(self._merges[index][0], time, index)
            else:
                self._think(track, index, time)
        # A branch that is flagged as merged gets a merge step even if its marker was removed.
        for track in self._tracks.values():
            if track.branch.merged and self._builder.session.branches[track.name].status == "open":
                self._merge(track, self._builder.session.updated_at, None)
        return self._builder.log.transcript()

    def position(self) -> Position:
        track = self._track(self._state.current_track) or self._main
        last = self._state.current_number or self._builder.session.branches[track.name].last_number
        return Position(track.name, last + 1)

    def _track(self, name: str) -> _Track | None:
        return self._main if name == MAIN else self._tracks.get(name)

    def _find_merges(self) -> dict[int, tuple[_Track, int]]:
        """Maps the index of each merge marker in main to its track and the number of copies."""
        records = self._state.main
        # A branch merges only once, so the last match wins. An earlier one only quotes a marker.
        found: dict[_Track, tuple[int, int]] = {}
        index = 0
        while index < len(records):
            marker = _MARKER.fullmatch(records[index].thought[:_LONGEST_MARKER])
            track = self._tracks.get(marker[1]) if marker else None
            if marker and track and self._is_merge(track, index, count := int(marker[2])):
                found[track] = index, count
                index += count
            index += 1
        return dict(sorted((index, (track, count)) for track, (index, count) in found.items()))

    def _is_merge(self, track: _Track, index: int, count: int) -> bool:
        """A real marker is followed by copies of the branch's thoughts. A quoted one is not."""
        main, originals = self._state.main, track.branch.thoughts
        if not track.branch.merged or count > len(originals) or index + count >= len(main):
            return False
        return all(
            main[index + 1 + i].thought == f"[from {track.old_name}] {originals[i].thought}"
            for i in range(count)
        )

    def _place_forks(self) -> None:
        placed = {self._main}
        for track in self._tracks.values():
            parent = self._track(track.branch.parent_track)
            track.parent = parent if parent in placed else None
            placed.add(track)
        # A branch and its descendants are placed together, before the first merge of any of them.
        deadlines = {track: len(self._state.main) for track in self._tracks.values()}
        for index, (track, _) in reversed(self._merges.items()):
            deadlines[self._root(track)] = index
        current = self._tracks.get(self._state.current_track)
        latest = self._root(current) if current and not current.branch.merged else None
        for track in self._tracks.values():
            parent = track.parent or self._main
            end = deadlines[track] if parent is self._main else len(parent.branch.thoughts)
            track.origin = _origin(track, end)
            if track.origin is None:
                parent.forks[end if track.branch.parent_number else 0].append(track)
            else:
                parent.forks[end if track is latest else track.origin + 1].append(track)

    def _root(self, track: _Track) -> _Track:
        while track.parent and track.parent is not self._main:
            track = track.parent
        return track

    def _in_order(self) -> Iterator[_Event]:
        copies = {at + 1 + i for at, (_, count) in self._merges.items() for i in range(count)}
        # A stack, because branches can nest deeper than Python recurses.
        stack: list[tuple[_Track, int, bool]] = [(self._main, 0, False)]
        while stack:
            track, index, forked = stack.pop()
            if not forked:
                if index == 0 and track is not self._main:
                    yield track, None
                stack.append((track, index, True))
                stack += [(fork, 0, False) for fork in reversed(track.forks.get(index, ()))]
            elif index < len(track.branch.thoughts):
                if track is not self._main or index not in copies:
                    yield track, index
                stack.append((track, index + 1, False))

    def _start(self, generated: datetime) -> building.SessionBuilder:
        """Successive handoffs of one investigation start alike, and so get the same id."""
        written = (track.branch.thoughts[i].thought for track, i in self._events if i is not None)
        first = next(written, "")
        session_id = building.session_id_from(first or generated)
        time = self._times[0] if self._times else generated
        return building.SessionBuilder(
            self._context, session_id, subjects.title(first, *written), time
        )

    def _fork(self, track: _Track) -> None:
        parent = track.parent or self._main
        origin = None if track.origin is None else parent.steps[track.origin]
        number = track.branch.parent_number or 0
        track.name = self._builder.fork(track.old_name or "", origin, parent.name, number)
        if not track.parent or (number and not origin):
            self._context.note_repair(
                "Kept branches whose fork point is not in the file", track.name
            )

    def _merge(self, track: _Track, time: datetime, index: int | None) -> None:
        length = self._builder.session.branches[track.name].length
        step_id = building.step_id_from(self._builder.session.id, "merge", track.old_name)
        details = Details(branch=track.name, steps=length)
        marker = self._builder.add(step_id, Kind.MERGE, "", time, details=details)
        if index is None:
            return
        count = self._merges[index][1]
        self._context.note_repair("Made one marker of a merge and its copied thoughts", track.name)
        if count < len(track.branch.thoughts):
            self._context.note_repair(
                "Put the merge after thoughts that were written later", track.name
            )
        self._main.steps.update(dict.fromkeys(range(index, index + count + 1), marker))
        for offset, copy in enumerate(self._state.main[index + 1 : index + 1 + count]):
            self._builder.stand_in(MAIN, copy.thought_number or 0, track.steps[offset])

    def _think(self, track: _Track, index: int, time: datetime) -> None:
        record = track.branch.thoughts[index]
        revises = None if record.is_revision is False else record.revises_thought
        details = Details(
            revises=revises or 0,
            branch_from=record.branch_from_thought or 0,
            branch_id=str(record.branch_id or ""),
            needs_more=record.needs_more_thoughts is True,
        )
        step_id = building.step_id_from(self._builder.session.id, track.old_name, index)
        track.steps[index] = self._builder.think(step_id, record, time, track.name, details)


def _origin(track: _Track, end: int) -> int | None:
    """The index of the parent's last thought before `end` that has the fork point's number."""
    number = track.branch.parent_number
    records = track.parent.branch.thoughts if track.parent and number else []
    earlier = reversed(range(min(end, len(records))))
    return next((index for index in earlier if records[index].thought_number == number), None)


def _times(events: list[_Event], generated: datetime) -> list[datetime]:
    """The file has times only for branches, so each thought takes the next known time."""
    times, time = [], generated
    for track, index in reversed(events):
        if not index:
            time = min(time, track.branch.created or time)
        times.append(time)
    return times[::-1]
