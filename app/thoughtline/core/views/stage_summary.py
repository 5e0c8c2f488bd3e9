"""Summarises a staged history, in the reply format of mcp-sequential-thinking."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from thoughtline.core.views.stage_analysis import excerpt, number_of, stage_of, transitions
from thoughtline.core.writing import stages
from thoughtline.core.writing.stages import STAGES
from thoughtline.models import JsonObject, Step

MOST_TAGS = 5
MOST_ITEMS = 20


class Summary(TypedDict):
    truncated: bool
    content: NotRequired[Any]
    structure: NotRequired[Any]


def of_history(history: Sequence[Step]) -> tuple[JsonObject, JsonObject]:
    """The `content` and `structure` of a history that is not empty."""
    ordered = sorted(history, key=number_of)
    by_stage, by_branch = defaultdict[str, list[Step]](list), defaultdict[str, list[Step]](list)
    for step in ordered:
        by_stage[stage_of(step)].append(step)
        if name := stages.branch_id(step):
            by_branch[name].append(step)
    used = [name for name in STAGES if name in by_stage]
    branches = [_branch(name, line) for name, line in by_branch.items()]
    challenged = (item for s in ordered for item in s.details.get("assumptions_challenged", ()))
    tags = Counter(tag for step in history for tag in step.details.get("tags", ()))
    content = {
        "stage_content": [_content(name, by_stage[name]) for name in used],
        "assumptions_challenged": list(dict.fromkeys(challenged)),
        "open_branches": [b["branch_id"] for b in branches if not b["has_conclusion"]],
        "revision_chains": _revision_chains(ordered),
        "stage_transitions": list(transitions(history, history)),
    }
    structure = {
        "total_thoughts": len(history),
        "stages": {name: len(by_stage[name]) for name in used},
        "timeline": [_timeline_entry(step) for step in ordered],
        "branches": branches,
        "revision_count": sum("revises" in step.details for step in history),
        "top_tags": [{"tag": tag, "count": n} for tag, n in tags.most_common(MOST_TAGS)],
        "completion": {
            "stages_used": len(used),
            "stages_total": len(STAGES),
            "stages_used_percent": len(used) * 100 / len(STAGES),
            "uses_all_stages": len(used) == len(STAGES),
            "stages_not_used": [name for name in STAGES if name not in used],
        },
    }
    return content, structure


def shorten(result: Summary, max_chars: int) -> None:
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


def _content(stage: str, steps: list[Step]) -> JsonObject:
    return {
        "stage": stage,
        "thought_numbers": [step.number for step in steps],
        "excerpts": [excerpt(step.content) for step in steps],
    }


def _timeline_entry(step: Step) -> JsonObject:
    return {
        "number": step.number,
        "stage": stage_of(step),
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
            chains[stages.branch_id(step) or "", step.details["revises"]].append(number_of(step))
    return [
        {"branch_id": branch or None, "original_thought_number": number, "replaced_by": later}
        for (branch, number), later in sorted(chains.items())
    ]
