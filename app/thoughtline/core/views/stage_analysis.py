"""Analyses one staged thought, in the reply format of mcp-sequential-thinking."""

import bisect
import re
from collections.abc import Iterator, Sequence

from thoughtline.core import text
from thoughtline.core.writing import stages
from thoughtline.core.writing.stages import STAGES
from thoughtline.models import MAIN, JsonObject, Step

MOST_RELATED = 3
LEAST_OVERLAP = 0.2
EXCERPT_CHARS = 100

_WORD = re.compile(r"[^\W\d_]{3,}|\d{3,}")
_FULL_STOP = re.compile(r"[.!?](?!\S)")
_ENGLISH_AND_GERMAN_FILLER = """
    the and but for not are was were been being has have does did can could should will its their
    this that these those there then than with from into over under about after between through
    because while what when where which who why how all any both each some such more most very also
    der die das den dem des ein eine einem einen einer eines und oder aber doch dass weil wenn als
    wie ich sie wir ihr sich man ist sind war waren wird werden hat haben kann können muss soll
    nicht kein auch nur noch dann mit von vom für auf aus bei bis nach über unter durch zum zur
    diese dieser dieses hier
"""
_FILLER = frozenset(_ENGLISH_AND_GERMAN_FILLER.split())


def of_thought(step: Step, history: Sequence[Step]) -> JsonObject:
    """`history` is every staged thought of the session, `step` among them."""
    others = [other for other in history if other.id != step.id]
    plain = [other for other in history if _is_plain(other)]
    reached = [other for other in plain if number_of(other) <= number_of(step)]
    position = len(reached if _is_plain(step) else plain)
    revises = step.details.get("revises")
    revised = next((s for s in others if (s.branch, s.number) == (step.branch, revises)), None)
    return {
        "related_thoughts": _related(step, others),
        "same_category_thoughts": _same_category(step, others),
        "main_line_progress": position / step.details["total"] * 100,
        "main_line_progress_basis": (
            "non_revision_mainline_notes / caller_total_thoughts; not task completion"
        ),
        "main_line_position": position,
        "total_thoughts_recorded": len(history),
        "branch_count": len({s.branch for s in history} - {MAIN}),
        "revision_count": sum("revises" in s.details for s in history),
        "is_first_in_stage": not any(
            stage_of(s) == stage_of(step) and number_of(s) < number_of(step) for s in others
        ),
        "is_revision": revises is not None,
        "revised_thought": revises,
        "branch_id": stages.branch_id(step),
        "revision_of": revised
        and {
            **_identity(revised, "thought_number"),
            "stage": stage_of(revised),
            "snippet": excerpt(revised.content),
        },
    }


def transitions(thoughts: Sequence[Step], history: Sequence[Step]) -> Iterator[str]:
    """A warning for each of `thoughts` that skips a stage or goes back to an earlier one."""
    line = sorted((s for s in history if s.branch == MAIN and stage_of(s) in STAGES), key=number_of)
    for step in thoughts:
        place = bisect.bisect_left(line, number_of(step), key=number_of)
        if not (place and _is_plain(step) and stage_of(step) in STAGES):
            continue
        before = line[place - 1]
        start, end = STAGES.index(stage_of(before)), STAGES.index(stage_of(step))
        move = (
            f"thought {step.number} is in {STAGES[end]}, after {before.number} in {STAGES[start]}"
        )
        if end < start:
            yield f"Stage regression: {move}."
        elif end > start + 1:
            yield f"Stage jump: {move}. It skips {', '.join(STAGES[start + 1 : end])}."


def number_of(step: Step) -> int:
    return step.number or 0


def stage_of(step: Step) -> str:
    return str(step.details.get("stage", ""))


def _is_plain(step: Step) -> bool:
    return step.branch == MAIN and "revises" not in step.details


def _identity(step: Step, number_key: str = "number") -> JsonObject:
    return {"step_id": step.id, "branch_id": stages.branch_id(step), number_key: step.number}


def _words(content: str) -> set[str]:
    return set(_WORD.findall(content.lower())) - _FILLER


def _related(step: Step, others: list[Step]) -> list[JsonObject]:
    mine = _words(step.content)
    scored = []
    for other in others if mine else ():
        theirs = _words(other.content)
        if (overlap := len(mine & theirs) / len(mine | theirs)) >= LEAST_OVERLAP:
            scored.append({**_identity(other), "score": round(overlap, 4), "reason": "lexical"})
    return sorted(scored, key=lambda hit: (-hit["score"], -hit["number"]))[:MOST_RELATED]


def _same_category(step: Step, others: list[Step]) -> list[JsonObject]:
    mine = set(step.details.get("tags", ()))
    return [
        {**_identity(other), "reason": f"tag:{min(shared)}"}
        for other in sorted(others, key=number_of)
        if (shared := mine.intersection(other.details.get("tags", ())))
    ][:MOST_RELATED]


def excerpt(content: str) -> str:
    stop = _FULL_STOP.search(content, 0, EXCERPT_CHARS + 1)
    if stop and stop.end() <= EXCERPT_CHARS:
        return content[: stop.end()]
    return content[:EXCERPT_CHARS] + text.ELLIPSIS * (len(content) > EXCERPT_CHARS)
