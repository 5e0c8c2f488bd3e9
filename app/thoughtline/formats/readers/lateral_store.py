"""The `thoughts.json` of the unconventional-thinking server. Each root becomes a session."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import RootModel

from thoughtline.core import json_values, subjects
from thoughtline.core.transfer.import_diff import Incoming
from thoughtline.formats.parsing import fields, json_text
from thoughtline.formats.readers import building
from thoughtline.formats.readers.building import ReadContext, SessionBuilder
from thoughtline.models import MAIN, Details, Kind, without_empty

# The server did not store a fork's direction, but began its text with one of these phrases.
_DIRECTIONS = {"Taking it further:": "more_extreme", "Complete reversal:": "opposite"}


class _Thought(fields.CamelRecord):
    content: fields.Text
    is_rebellion: bool = False
    challenges_assumption: bool = False
    branch_from_thought: fields.Text | None = None
    branch_id: fields.Text = ""
    timestamp: fields.Time | None = None


class _Store(RootModel[dict[str, _Thought]], json_values.Model):
    model_config = fields.Record.model_config


class _Tree:
    """The thoughts that descend from one root."""

    def __init__(self, root_id: str, root: _Thought, context: ReadContext) -> None:
        title = subjects.title(root.content.removeprefix("Building on: "))
        time = root.timestamp or context.started_at
        self.builder = SessionBuilder(context, building.session_id_from(root_id), title, time)
        self._old_branches: dict[str, str] = {}

    def add(self, old_id: str, thought: _Thought) -> None:
        parent = self.builder.find(thought.branch_from_thought)
        same_line = self._old_branches.get(thought.branch_from_thought or "") == thought.branch_id
        details = Details()
        if parent and same_line:
            branch = parent.branch
        elif thought.branch_id:
            # The counter behind these names restarted with the server, so each fork gets a branch.
            branch = self.builder.fork(thought.branch_id, parent)
            details = without_empty(Details(direction=_direction(thought.content)))
        else:
            branch = MAIN
        self._old_branches[old_id] = thought.branch_id
        self.builder.add(
            old_id,
            Kind.THOUGHT,
            thought.content,
            thought.timestamp or self.builder.session.updated_at,
            branch=branch,
            number=self.builder.session.branches[branch].last_number + 1,
            parent_id=parent.id if parent else None,
            is_rebellion=thought.is_rebellion,
            challenges_assumption=thought.challenges_assumption,
            details=details,
        )


def read(document: json_text.Document, context: ReadContext) -> list[Incoming]:
    roots: list[_Tree] = []
    trees: dict[str, _Tree] = {}
    thoughts = document.validated(_Store).root
    building.check_session_count(
        sum(t.branch_from_thought not in thoughts for t in thoughts.values())
    )
    for old_id, thought in _parents_first(thoughts):
        tree = trees.get(thought.branch_from_thought or "")
        if tree is None:
            if thought.branch_from_thought:
                context.note_repair(building.DANGLING, old_id)
            roots.append(tree := _Tree(old_id, thought, context))
        trees[old_id] = tree
        tree.add(old_id, thought)
    return [Incoming(tree.builder.log.transcript()) for tree in roots]


def _parents_first(thoughts: dict[str, _Thought]) -> Iterator[tuple[str, _Thought]]:
    """Sorts by time, as a formatter may have reordered the keys, but puts parents first."""
    waiting = dict(thoughts)
    for old_id in sorted(thoughts, key=lambda key: _seconds(thoughts[key].timestamp)):
        line = []
        ancestor: str | None = old_id
        while ancestor is not None and ancestor in waiting:
            line.append((ancestor, waiting.pop(ancestor)))
            ancestor = line[-1][1].branch_from_thought
        yield from reversed(line)


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _direction(content: str) -> str:
    return next((name for start, name in _DIRECTIONS.items() if content.startswith(start)), "")
