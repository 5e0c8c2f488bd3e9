"""Builds a session step by step for a reader, and repairs and reports what cannot be stored."""

import dataclasses
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from thoughtline import credentials
from thoughtline.core import ids, subjects, text
from thoughtline.core.transfer.replay import SPLIT_ADVICE, Replay
from thoughtline.core.writing import legacy
from thoughtline.errors import LimitExceeded
from thoughtline.formats.parsing import fields
from thoughtline.limits import (
    MAX_BRANCH_NAME_CHARS,
    MAX_FILE_SESSIONS,
    MAX_STEP_CHARS,
    MAX_TITLE_CHARS,
)
from thoughtline.models import MAIN, Branch, Details, Kind, Session, Step, now, without_empty

EXAMPLES_PER_REPAIR = 5

_USABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")

DANGLING = "Kept without a link that points to no earlier step in the file"
REPEATED = "Kept thoughts whose number repeats"


class NumberedThought(fields.CamelRecord):
    """What the branches server and the staged history both store of a thought."""

    thought: fields.Text
    thought_number: fields.LooseNumber = None
    total_thoughts: fields.LooseNumber = None
    next_thought_needed: bool = True
    branch_from_thought: fields.LooseNumber = None


@dataclass(slots=True)
class ReadContext:
    """One file being read: who imports it, what it is called, and the repairs made so far."""

    author: str
    name: str = ""
    started_at: datetime = field(default_factory=now)
    repairs: list[str] = field(default_factory=list)
    _places: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def note_repair(self, repair: str, place: str) -> None:
        """Repairs of one kind share one message, so that a common one cannot hide a rare one."""
        self._places[repair].append(place)

    def forget_repair(self, repair: str) -> None:
        self._places.pop(repair, None)

    def all_repairs(self) -> list[str]:
        return self.repairs + [
            f"{repair}: {text.listed(places, EXAMPLES_PER_REPAIR)}."
            for repair, places in self._places.items()
        ]


def session_id_from(*parts: object) -> str:
    """Derives an id for a format with none, so that later copies of a file find its session."""
    return step_id_from("session", *parts)


def step_id_from(*parts: object) -> str:
    return ids.derived(*parts, chars=ids.STEP_ID_CHARS)


def check_session_count(count: int) -> None:
    if count > MAX_FILE_SESSIONS:
        raise LimitExceeded(f"a file has at most {MAX_FILE_SESSIONS:,} sessions. {SPLIT_ADVICE}")


def _is_usable(given_id: str) -> bool:
    return bool(_USABLE_ID.fullmatch(given_id)) and not credentials.find(given_id)


class SessionBuilder:
    def __init__(
        self, context: ReadContext, session_id: str, title: str, created_at: datetime
    ) -> None:
        self.context = context
        if len(title) > MAX_TITLE_CHARS:
            context.note_repair(f"Cut a title to {MAX_TITLE_CHARS} characters", title)
            title = text.line(title, MAX_TITLE_CHARS)
        if session_id == legacy.ID or not _is_usable(session_id):
            context.note_repair("Gave a new id in place of one that cannot be used", session_id)
            session_id = session_id_from(session_id)
        self.session = Session(
            id=session_id,
            title=title if title.strip() else subjects.UNTITLED,
            author=context.author,
            owner=context.author,
            created_at=created_at,
            updated_at=created_at,
        )
        self.log = Replay(self.session)
        self._by_old_id: dict[str, Step] = {}
        self._by_number: dict[tuple[str, int | None], Step] = {}

    def find(self, old_id: str | None) -> Step | None:
        """The step that had `old_id` in the file. Outcomes and reopenings cannot be linked to."""
        step = self._by_old_id.get(old_id) if old_id else None
        return step if step and not step.kind.is_status else None

    def link(self, old_id: str | None, place: str) -> str | None:
        """The id that a link to `old_id` should hold. None, and a repair, if it dangles."""
        target = self.find(old_id)
        if old_id and not target:
            self.context.note_repair(DANGLING, place)
        return target.id if target else None

    def numbered(self, branch: str, number: int | None) -> Step | None:
        """The latest step with that number, on `branch` or else on those it was forked from."""
        line: str | None = branch
        while number is not None and line in self.session.branches:
            if found := self._by_number.get((line, number)):
                return found
            line = self.session.branches[line].parent
        return None

    def stand_in(self, branch: str, number: int, step: Step) -> None:
        """Let references to `branch:number` reach `step`."""
        self._by_number[branch, number] = step

    def fork(self, wanted: str, origin: Step | None, parent: str = MAIN, number: int = 0) -> str:
        """Start a branch, and return the name that it got."""
        name = self._free_name(wanted)
        if name != wanted:
            self.context.note_repair(
                "Renamed a branch whose name is taken, blank or too long", name
            )
        self.log.fork(
            Branch(
                name=name,
                parent=origin.branch if origin else parent,
                origin_id=origin.id if origin else None,
                origin_number=number or (origin and origin.number) or 0,
            )
        )
        return name

    def add(self, old_id: str, kind: Kind, content: str, time: datetime, **values: Any) -> Step:
        """Text past the limit of one step goes on in further steps with the same number."""
        step = Step(
            id=self._free_id(old_id),
            session_id=self.session.id,
            kind=kind,
            content=content[:MAX_STEP_CHARS],
            created_at=time,
            **{"version": 0, "author": self.context.author, **values},
        )
        self.log.add(step)
        self._by_old_id[old_id] = self._by_number[step.branch, step.number] = step
        for start in range(MAX_STEP_CHARS, len(content), MAX_STEP_CHARS):
            self._continue(step, start, content[start : start + MAX_STEP_CHARS])
        return step

    def think(
        self,
        old_id: str,
        thought: NumberedThought,
        time: datetime,
        branch: str,
        details: Details,
        fork: int | None = None,
    ) -> Step:
        """`fork` is the number of the thought on the main line that this one goes on from."""
        line = self.session.branches[branch]
        number = thought.thought_number or line.last_number + 1
        place = f"{branch}:{number}"
        if not thought.thought_number:
            self.context.note_repair("Numbered thoughts that had no usable number", place)
        links = self.links_by_number(branch, number, details["revises"] or None, fork)
        if (details["revises"] and not links["supersedes_id"]) or (
            fork and not self.numbered(MAIN, fork)
        ):
            self.context.note_repair(DANGLING, place)
        total = max(thought.total_thoughts or 0, number)
        stored = {"total": total, "next": thought.next_thought_needed, **without_empty(details)}
        return self.add(old_id, Kind.THOUGHT, thought.thought, time, details=stored, **links)

    def links_by_number(
        self, branch: str, number: int | None, revises: int | None, fork: int | None
    ) -> dict[str, Any]:
        """The fields that place a thought, for `add`. A number that repeats is noted."""
        if (branch, number or 0) in self._by_number:
            self.context.note_repair(REPEATED, f"{branch}:{number}")
        revised, parent = self.numbered(branch, revises), self.numbered(MAIN, fork)
        origin_id = self.session.branches[branch].origin_id
        return {
            "branch": branch,
            "number": number,
            "parent_id": parent.id if parent and parent.id != origin_id else None,
            "supersedes_id": revised.id if revised else None,
        }

    def _continue(self, step: Step, start: int, content: str) -> None:
        if start == MAX_STEP_CHARS:
            self.context.note_repair(f"Split text over {MAX_STEP_CHARS:,} characters", step.label)
        self.log.add(
            dataclasses.replace(
                step,
                id=self._free_id(step_id_from(step.id, start)),
                content=content,
                parent_id=step.id,
                supersedes_id=None,
                resolves_id=None,
                sources=[],
            )
        )

    def _free_id(self, old_id: str) -> str:
        step_id = old_id
        while step_id in self.log.steps or not _is_usable(step_id):
            step_id = step_id_from(step_id, len(self.log.steps))
        if step_id != old_id:
            self.context.note_repair(
                "Gave a new id in place of one that repeats or is unusable", old_id
            )
        return step_id

    def _free_name(self, wanted: str) -> str:
        name = wanted if wanted.strip() else "(unnamed)"
        if len(name) > MAX_BRANCH_NAME_CHARS:
            name = name[: MAX_BRANCH_NAME_CHARS - 10] + text.ELLIPSIS
        stem, count = name[: MAX_BRANCH_NAME_CHARS - 9], 1
        while name in self.session.branches:
            count += 1
            name = f"{stem} ({count})"
        return name
