"""How `read_session` shows a step or a branch. Optional fields appear only when set."""

from thoughtline.core import text
from thoughtline.core.log.reading import Excerpt
from thoughtline.models import Branch, JsonObject, Kind, Step, iso, without_empty
from thoughtline.tools.calling import budgets


def brief(excerpt: Excerpt, dead_ends: set[str], room: int) -> JsonObject:
    step = excerpt.step
    return {
        **_common(step),
        "content_truncated": len(step.content) < excerpt.total_chars,
        **_when_set(step, dead_ends),
        **recorded(step, room),
    }


def full(excerpt: Excerpt, dead_ends: set[str], room: int, offset: int | None) -> JsonObject:
    """With an `offset`, or if the content was cut, extra fields say which chunk is shown."""
    step = excerpt.step
    shown = {
        "sequence": step.version,
        **_common(step),
        "session_id": step.session_id,
        "parent_id": step.parent_id,
        "sources": step.sources,
        "superseded": step.superseded_by is not None,
        **_when_set(step, dead_ends),
        **recorded(step, room),
        **without_empty(
            {name: step.details.get(name) for name in ("summary", "technique", "completion")}
        ),
    }
    is_partial = len(step.content) < excerpt.total_chars
    if offset is None and not is_partial:
        return shown
    end = (offset or 0) + len(step.content)
    return shown | {
        "content_offset": offset or 0,
        "content_total_chars": excerpt.total_chars,
        "next_content_offset": end if end < excerpt.total_chars else None,
        "content_truncated": is_partial,
    }


def recorded(step: Step, room: int) -> JsonObject:
    """What a finding holds beside its answer, with each part in about `room` bytes."""

    def cut(said: str, size: int = room) -> str:
        return said if text.wire_size(said) <= size else text.line_of_bytes(said, size)

    if step.kind is not Kind.FINDING:
        return {}
    details: JsonObject = dict(step.details)
    shown: JsonObject = {name: cut(details.get(name, "")) for name in ("problem", "checked")}
    for name in ("ruled_out", "files"):
        shown[name] = budgets.fitting((cut(each, room - 4) for each in details.get(name, ())), room)
    is_cut = any(details[name] != value for name, value in shown.items() if name in details)
    return without_empty(shown | {"details_truncated": is_cut})


def branch(shown: Branch) -> JsonObject:
    closed = {} if shown.status == "open" else {"status": shown.status}
    return {"branch_id": shown.name, "branch_from_step_id": shown.origin_id, **closed}


def _common(step: Step) -> JsonObject:
    return {
        "id": step.id,
        "branch_id": step.branch,
        "position": step.position,
        "kind": step.kind.value,
        "content": step.content,
        "supersedes_id": step.supersedes_id,
        "created_at": iso(step.created_at),
        "author": step.author,
    }


def _when_set(step: Step, dead_ends: set[str]) -> JsonObject:
    return without_empty(
        {
            "thought_number": step.number if step.kind is Kind.THOUGHT else None,
            "closes_branch": step.details.get("branch"),
            "superseded_by": step.superseded_by,
            "resolves_id": step.resolves_id or step.details.get("resolves_action"),
            "assignee": step.assignee,
            "resolved_by": step.resolved_by,
            "outdated": step.outdated_by is not None,
            "outdated_by": step.outdated_by,
            "dead_end": step.branch in dead_ends,
            "legacy_metadata": _staged(step),
        }
    )


def _staged(step: Step) -> JsonObject | None:
    details = step.details
    if "stage" not in details:
        return None
    shown = {
        "stage": details["stage"],
        "tags": details.get("tags"),
        "axioms_used": details.get("axioms_used"),
        "assumptions_challenged": details.get("assumptions_challenged"),
        "total_thoughts": details.get("total"),
        "revises_thought_number": details.get("revises"),
        "branch_from_thought": details.get("branch_from"),
        "thought_number": step.number,
        "is_revision": "revises" in details,
    }
    return without_empty(shown) | {"next_thought_needed": details.get("next", False)}
