"""A finding as every reply, page and file gets it."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from thoughtline.core import conclusions, subjects
from thoughtline.core.findings import excerpts
from thoughtline.models import Kind, Mark, Session, Step

Basis: TypeAlias = Literal["checked", "stated", "excerpt"]
"""Seen to hold, given as a result by its author, or picked by us from the thoughts."""


class Quote(NamedTuple):
    step: Step
    text: str
    """Words of the step. For a dead end with no reason, it is empty."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    session: Session
    """If it only repeats another, it has that one's warning as its mark."""
    title: str
    """The session's title, or for a later problem of the same session, that problem."""
    steps: list[Step]
    """The thoughts, notes and findings that still stand, in order. Their content may be cut."""
    problem: Step | None
    """The first step that has a subject. Without one, the title is all there is."""
    answer: Step | None
    answer_text: str
    later: Quote | None
    """What was written after the answer. Whoever tells the answer tells this too."""
    earlier: Quote | None
    """A statement that the answer has overtaken, and that may say more than it does."""
    recorded: Step | None
    """The latest step of the kind `finding`, whether or not it is still the answer."""
    abandoned: list[Step]
    """The markers of abandoned branches."""
    outcome: Step | None
    """The entry that finalized the session, even if it says nothing."""
    reopened: Step | None
    """The entry that reopened the session, until it concludes again."""
    conclusion: Step | None
    """The outcome, or else the finding or the thought that ended the work."""
    is_concluded: bool
    """The session is finalized, or no chain has gone on since its `conclusion`."""
    has_other_problems: bool
    original: Session | None = None
    """The session that it was told of, if it only repeats that or has got nowhere itself."""

    @property
    def problem_text(self) -> str:
        step = self.recorded or self.problem
        return problem_in(step) if step else ""

    @property
    def problem_line(self) -> str:
        """For where it may be cut: a long thought without its narration and its stack frames."""
        said = self.problem_text
        is_plain = self.recorded or len(said) <= excerpts.LIST_CHARS
        return said if is_plain else subjects.problem(said, subjects.READ_CHARS)

    @property
    def checked(self) -> str:
        """How the answer was seen to hold, in its author's words."""
        return self.answer.details.get("checked", "") if self.answer else ""

    @property
    def files(self) -> list[str]:
        return self.recorded.details.get("files", []) if self.recorded else []

    @property
    def own_basis(self) -> Basis:
        """The basis before any teammate's word on it."""
        return basis_of(self.answer) if self.answer else "excerpt"

    @property
    def basis(self) -> Basis:
        answer = self.answer
        is_confirmed = answer and confirmed(self.session.mark, answer.author, answer.created_at)
        return "checked" if is_confirmed else self.own_basis

    @cached_property
    def ruled_out(self) -> list[Quote]:
        """What its authors gave as dead ends. Only without a list of theirs are thoughts read."""
        closed = [Quote(marker, marker.content) for marker in self.abandoned]
        if self.recorded and (listed := self.recorded.details.get("ruled_out")):
            # What was written since may have put the blame on one of them after all.
            since = "" if self.answer is self.recorded else self.answer_text
            named = set(subjects.terms(f"{since} {self.later.text if self.later else ''}"))
            standing = (each for each in listed if not excerpts.names(named, _suspect(each)))
            return [Quote(self.recorded, each) for each in standing] + closed
        # What the answer names was not ruled out after all, or is told already.
        answered = set(subjects.terms(self.answer_text))
        return closed + [
            Quote(step, sentence)
            for step in self.steps
            if step.kind is Kind.THOUGHT and step is not self.problem
            for sentence in conclusions.dead_ends(step.content)
            if not answered.issuperset(subjects.terms(sentence) or [""])
        ]

    @cached_property
    def latest(self) -> Step | None:
        """How far the work has got: its last step beyond the problem, from its telling words on.

        Once the work has ended a plan does not count, since it would pass for the result.
        """
        for step in reversed(self.steps):
            said = step.content
            is_progress = not self.is_concluded and subjects.statement(said)
            if step is not self.problem and (is_progress or excerpts.weight(said)):
                return replace(step, content=excerpts.telling(said))
        return None


def _suspect(dead_end: str) -> set[str]:
    """The terms of what was ruled out, without the reason that follows."""
    return set(subjects.terms(re.split(r"[:,;(：，]| - | — | because | since ", dead_end)[0]))


def statement(step: Step) -> str:
    """The text that a step's author gave as a result, if any."""
    is_stated = step.kind in (Kind.FINDING, Kind.OUTCOME, Kind.DECISION)
    return (step.details.get("summary", "").strip() or step.content * is_stated).strip()


def basis_of(answer: Step) -> Basis:
    if not statement(answer):
        return "excerpt"
    is_checked = conclusions.tells_of_a_check(answer.details.get("checked", ""))
    return "checked" if is_checked else "stated"


def problem_in(step: Step) -> str:
    return step.details.get("problem", "") if step.kind is Kind.FINDING else step.content


def is_resolution(step: Step) -> bool:
    return bool(step.resolves_id) or "resolves_action" in step.details


def can_state_a_problem(step: Step) -> bool:
    return step.kind.can_state_a_problem and not is_resolution(step)


def confirmed(mark: Mark | None, author: str, written_at: datetime) -> bool:
    """Whether a teammate has confirmed this very answer, and not one that came before it."""
    return mark is not None and mark.author != author and mark.confirms(written_at)
