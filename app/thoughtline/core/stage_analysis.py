"""What the staged tools say about a history, in the shapes that their first server gave."""

import bisect
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from thoughtline.core import stages, text
from thoughtline.core.stages import STAGES
from thoughtline.models import MAIN, JsonObject, Step

MOST_RELATED = 3
LEAST_OVERLAP = 0.2
EXCERPT_CHARS = 100
MOST_TAGS = 5
MOST_ITEMS = 20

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
    position = sum(_number(s) <= _number(step) for s in plain) if _is_plain(step) else len(plain)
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
            _stage(s) == _stage(step) and _number(s) < _number(step) for s in others
        ),
        "is_revision": revises is not None,
        "revised_thought": revises,
        "branch_id": stages.branch_id(step),
        "revision_of": revised
        and {
            **_identity(revised, "thought_number"),
            "stage": _stage(revised),
            "snippet": _excerpt(revised.content),
        },
    }


def transitions(thoughts: Sequence[Step], history: Sequence[Step]) -> Iterator[str]:
    """A warning for each of `thoughts` that skips a stage or goes back to an earlier one."""
    line = sorted((s for s in history if s.branch == MAIN and _stage(s) in STAGES), key=_number)
    for step in thoughts:
        place = bisect.bisect_left(line, _number(step), key=_number)
        if not (place and _is_plain(step) and _stage(step) in STAGES):
            continue
        before = line[place - 1]
        start, end = STAGES.index(_stage(before)), STAGES.index(_stage(step))
        move = (
            f"thought {step.number} is in {STAGES[end]}, after {before.number} in {STAGES[start]}"
        )
        if end < start:
            yield f"Stage regression: {move}."
        elif end > start + 1:
            yield f"Stage jump: {move}. It skips {', '.join(STAGES[start + 1 : end])}."


def summary(history: Sequence[Step]) -> JsonObject:
    """The `content` and `structure` of a history that is not empty."""
    ordered = sorted(history, key=_number)
    by_stage, by_branch = defaultdict[str, list[Step]](list), defaultdict[str, list[Step]](list)
    for step in ordered:
        by_stage[_stage(step)].append(step)
        if name := stages.branch_id(step):
            by_branch[name].append(step)
    branches = [_branch(name, line) for name, line in by_branch.items()]
    challenged = (item for s in ordered for item in s.details.get("assumptions_challenged", ()))
    tags = Counter(tag for step in history for tag in step.details.get("tags", ()))
    return {
        "content": {
            "stage_content": [
                _content(name, by_stage[name]) for name in STAGES if name in by_stage
            ],
            "assumptions_challenged": list(dict.fromkeys(challenged)),
            "open_branches": [b["branch_id"] for b in branches if not b["has_conclusion"]],
            "revision_chains": _revision_chains(ordered),
            "stage_transitions": list(transitions(history, history)),
        },
        "structure": {
            "total_thoughts": len(history),
            "stages": {name: len(by_stage[name]) for name in STAGES if name in by_stage},
            "timeline": [_moment(step) for step in ordered],
            "branches": branches,
            "revision_count": sum("revises" in step.details for step in history),
            "top_tags": [{"tag": tag, "count": n} for tag, n in tags.most_common(MOST_TAGS)],
            "completion": _coverage([name for name in STAGES if name not in by_stage]),
        },
    }


def shorten(result: JsonObject, max_chars: int) -> None:
    """Cut the lists of a summary from their ends until it fits. Its counters stay exact."""
    content, structure = result["content"], result["structure"]
    # A stage's numbers and excerpts are cut together, so that they stay in step.
    groups = [[s["excerpts"], s["thought_numbers"]] for s in content["stage_content"]]
    groups += [[chain["replaced_by"]] for chain in content["revision_chains"][:MOST_ITEMS]]
    groups += [[items] for key, items in content.items() if key != "stage_content"]
    groups += [[structure[key]] for key in ("timeline", "branches", "top_tags")]

    def keep(group: list[list[Any]], count: int) -> None:
        for items in group:
            result["truncated"] |= len(items) > count
            del items[count:]

    for group in groups:
        keep(group, MOST_ITEMS)
    while _size(result) > max_chars and (left := [group for group in groups if group[0]]):
        largest = max(left, key=_size)
        keep(largest, len(largest[0]) - 1)
    while _size(result) > max_chars and content["stage_content"]:
        keep([content["stage_content"]], len(content["stage_content"]) - 1)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def _number(step: Step) -> int:
    return step.number or 0


def _stage(step: Step) -> str:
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
        for other in sorted(others, key=_number)
        if (shared := mine.intersection(other.details.get("tags", ())))
    ][:MOST_RELATED]


def _excerpt(content: str) -> str:
    stop = _FULL_STOP.search(content, 0, EXCERPT_CHARS + 1)
    if stop and stop.end() <= EXCERPT_CHARS:
        return content[: stop.end()]
    return content[:EXCERPT_CHARS] + text.ELLIPSIS * (len(content) > EXCERPT_CHARS)


def _content(stage: str, steps: list[Step]) -> JsonObject:
    return {
        "stage": stage,
        "thought_numbers": [step.number for step in steps],
        "excerpts": [_excerpt(step.content) for step in steps],
    }


def _moment(step: Step) -> JsonObject:
    return {
        "number": step.number,
        "stage": _stage(step),
        "is_revision": "revises" in step.details,
        "branch_id": stages.branch_id(step),
    }


def _branch(name: str, line: list[Step]) -> JsonObject:
    return {
        "branch_id": name,
        "from_thought": line[0].details.get("branch_from"),
        "thought_count": len(line),
        "has_conclusion": not all(step.details.get("next", True) for step in line),
    }


def _revision_chains(ordered: list[Step]) -> list[JsonObject]:
    chains: dict[tuple[str, int], list[int]] = defaultdict(list)
    for step in ordered:
        if "revises" in step.details:
            chains[stages.branch_id(step) or "", step.details["revises"]].append(_number(step))
    return [
        {"branch_id": branch or None, "original_thought_number": number, "replaced_by": later}
        for (branch, number), later in sorted(chains.items())
    ]


def _coverage(unused: list[str]) -> JsonObject:
    used = len(STAGES) - len(unused)
    return {
        "stages_used": used,
        "stages_total": len(STAGES),
        "stages_used_percent": used * 100 / len(STAGES),
        "uses_all_stages": not unused,
        "stages_not_used": unused,
    }
