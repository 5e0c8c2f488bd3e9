"""The records that every layer shares. docs/architecture.md defines the words."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, cast, get_args

from thoughtline.errors import Forbidden

JsonObject: TypeAlias = dict[str, Any]
M = TypeVar("M", bound=Mapping[str, object])

MAIN = "main"
IMPORTED = " (imported)"
"""Ends the name of a commit's or a record's author. No member's name may end so."""


def is_imported(author: str) -> bool:
    return author.endswith(IMPORTED)


def without_none(values: M) -> M:
    return cast(M, {key: value for key, value in values.items() if value is not None})


def without_empty(values: M) -> M:
    return cast(M, {key: value for key, value in values.items() if value})


def now() -> datetime:
    return datetime.now(UTC)


def iso(time: datetime) -> str:
    return time.isoformat(timespec="microseconds")


class Role(StrEnum):
    READER = "reader"
    WRITER = "writer"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        """Whether this role may do all that `other` may."""
        return self is other or self is Role.ADMIN or other is Role.READER


@functools.lru_cache(maxsize=1_000)
def member_key(workspace: str, member: str) -> str:
    """Stands for a member where a grant's id would, and like one is unique across workspaces."""
    return "@" + hashlib.sha256(f"{workspace}\n{member}".encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Caller:
    """Who is calling. The optional fields come from the request, and the rest from the token."""

    workspace_id: int
    workspace: str
    member: str
    role: Role
    grant_id: str
    """Identifies the access that was granted, whatever secret proves it.

    Chains, rate limits and streams go by it, so they outlast a secret that is replaced.
    """
    project: str | None = None
    """The project that the connection names. Knowledge is written there."""
    repository: str | None = None
    """The project of the repository that the client or a hook reports."""
    connection: str | None = None
    socket: object = None
    """Tells this process's HTTP sockets apart, which is all there is where no connection is."""
    conversation: str | None = None
    parent_conversation: str | None = None
    """The conversation that started this one, if it is a sub-agent's."""
    private: bool = False
    """The connection's option that makes its new sessions private."""

    @property
    def current_project(self) -> str | None:
        """It tags new sessions, ranks recall, and chooses the knowledge to read."""
        return self.project or self.repository

    @property
    def chain_holder(self) -> str:
        """The key of the caller's chains. Each known conversation has chains of its own.

        Those go by member, since a client and its hooks may each have their own grant.
        """
        if self.conversation:
            return f"{member_key(self.workspace, self.member)} {self.conversation}"
        return self.grant_id

    def require(self, role: Role) -> None:
        if not self.role.covers(role):
            raise Forbidden(
                f"this needs the {role} role, and the token's role is {self.role}. "
                "Ask a workspace admin for another token."
            )


class Kind(StrEnum):
    THOUGHT = "thought"
    FINDING = "finding"

    NOTE = "note"
    OBSERVATION = "observation"
    EVIDENCE = "evidence"
    ASSUMPTION = "assumption"
    OPTION = "option"
    RISK = "risk"
    DECISION = "decision"
    NEXT_ACTION = "next_action"

    # Markers, each of which closes a branch.
    MERGE = "merge"
    ABANDON = "abandon"

    # Finalizing and reopening are entries of the log too, so that no earlier outcome is lost.
    # They take no position and are not counted as steps.
    OUTCOME = "outcome"
    REOPEN = "reopen"

    @property
    def is_marker(self) -> bool:
        return self in ("merge", "abandon")

    @property
    def is_status(self) -> bool:
        return self in ("outcome", "reopen")

    @property
    def can_state_a_problem(self) -> bool:
        return self.has_number and self not in ("decision", "next_action", "risk", "assumption")

    @property
    def has_number(self) -> bool:
        """True of thoughts, notes and findings."""
        return not (self.is_marker or self.is_status)


NoteKind: TypeAlias = Literal[
    "note", "observation", "evidence", "assumption", "option", "risk", "decision", "next_action"
]
NOTE_KINDS = tuple(map(Kind, get_args(NoteKind)))
RESOLVABLE = (Kind.NEXT_ACTION, Kind.RISK, Kind.ASSUMPTION)

Secrets: TypeAlias = Literal["mask", "warn", "off"]
"""What a workspace does when a credential is written to it."""

SessionStatus: TypeAlias = Literal["active", "finalized"]
BranchStatus: TypeAlias = Literal["open", "merged", "abandoned"]
MarkKind: TypeAlias = Literal["confirmed", "outdated", "wrong", "duplicate"]
MarkChoice: TypeAlias = Literal[MarkKind, "none"]
SourceKind: TypeAlias = Literal[
    "commit", "decision record", "postmortem", "issue", "pull request", "chat"
]
SourceStatus: TypeAlias = Literal[
    "", "proposed", "rejected", "deprecated", "superseded", "reverted", "reopened", "not planned"
]


class StagedDetails(TypedDict, total=False):
    stage: str
    tags: list[str]
    axioms_used: list[str]
    assumptions_challenged: list[str]


class FindingDetails(TypedDict, total=False):
    """The step's content is the answer."""

    problem: str
    checked: str
    ruled_out: list[str]
    files: list[str]


class Details(FindingDetails, StagedDetails, total=False):
    """What only some kinds of step have. It is stored as JSON, without the keys that are unset."""

    # The counters and optional arguments that came with a thought.
    total: int
    next: bool
    revises: int
    branch_from: int
    branch_id: str
    needs_more: bool
    summary: str

    # Lateral thinking.
    technique: str
    direction: str
    problem: str
    assumption_id: str
    provocation: str
    """Set on a step that answers the provocation. An unanswered one is the step's content."""

    # Markers.
    branch: str
    """The branch that the marker closes. The marker itself is on that branch's parent."""
    steps: int

    # Next actions.
    assignee: str
    assignees: list[str]
    """On an outcome: who has each of its next actions, in their order, or "" for nobody."""
    resolvers: list[str]
    """On an outcome: the id of the step that resolved each of its next actions, or ""."""
    resolves_action: str
    """The id of an outcome's next action. `resolves_id` can name only a step of the log."""

    completion: JsonObject
    """Set on an outcome step. Read it with `outcomes.completion_of`."""
    is_edit: bool
    """It takes the place of the step that it supersedes: see `core.writing.notes`."""
    is_correction: bool
    """A finding that took a warning off its session. The steps before it keep one."""
    is_aside: bool
    """It was moved into a session that had its answer, and so does not replace that."""


class Source(TypedDict):
    uri: str
    locator: str
    excerpt: str
    provenance: Literal["caller_supplied_unverified"]


@dataclass(slots=True, kw_only=True)
class Step:
    id: str
    session_id: str
    version: int
    """The session's version after this write: the order of writing."""
    kind: Kind
    content: str
    author: str
    created_at: datetime
    branch: str = MAIN
    position: int = 0
    """Counts from 1 on each branch."""
    number: int | None = None
    """The 5 in `main:5`: a thought's own number, a note's position, and nothing for a marker."""
    parent_id: str | None = None
    supersedes_id: str | None = None
    resolves_id: str | None = None
    basis_id: str | None = None
    """The step that this one derives from: its parent, or else a new branch's fork point."""
    superseded_by: str | None = None
    resolved_by: str | None = None
    outdated_by: str | None = None
    """The superseded step that this one derives from, directly or not."""
    is_rebellion: bool = False
    challenges_assumption: bool = False
    sources: list[Source] = field(default_factory=list)
    details: Details = field(default_factory=Details)

    @property
    def label(self) -> str:
        return self.id if self.number is None else f"{self.branch}:{self.number}"

    @property
    def assignee(self) -> str | None:
        return self.details.get("assignee")

    @property
    def is_edit(self) -> bool:
        return self.supersedes_id is not None and self.details.get("is_edit") is True

    @property
    def is_aside(self) -> bool:
        return self.details.get("is_aside") is True

    @property
    def entry_id(self) -> str:
        """The id of the log's entry that holds it: its own, but for an outcome's next action."""
        is_of_outcome = self.kind is Kind.NEXT_ACTION and self.number is None
        return self.parent_id if is_of_outcome and self.parent_id else self.id

    @property
    def is_a_claim(self) -> bool:
        """It reads as the session's result, so the answer that holds now is told beside it."""
        return self.kind in (Kind.FINDING, Kind.OUTCOME) or "summary" in self.details

    @property
    def states_a_finding(self) -> bool:
        """It concludes, corrects or rules out, where most steps only move the work along."""
        is_stated = self.kind in ("finding", "decision", "abandon") or self.kind.is_status
        is_last = self.details.get("next") is False or "summary" in self.details
        return is_stated or is_last or bool(self.supersedes_id)

    @property
    def is_provocation(self) -> bool:
        """Whether the content is a question that the server posed, and not a caller's words."""
        return "technique" in self.details and "provocation" not in self.details


@dataclass(slots=True, kw_only=True)
class Branch:
    name: str
    parent: str | None = None
    origin_id: str | None = None
    origin_number: int = 0
    status: BranchStatus = "open"
    marker_id: str | None = None
    """The step that closed the branch, which holds the conclusion."""
    length: int = 0
    last_number: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Mark:
    """A member's word on whether a session's finding holds."""

    kind: MarkKind
    author: str
    created_at: datetime
    reason: str = ""
    duplicate_of: str | None = None
    replaced_by: str | None = None
    """For an outdated finding, the session that corrects it."""

    @property
    def is_warning(self) -> bool:
        return self.kind in ("outdated", "wrong")

    def confirms(self, written_at: datetime) -> bool:
        """A confirmation that is older than an answer was for another."""
        return self.kind == "confirmed" and self.created_at >= written_at

    @property
    def name(self) -> str:
        return f"duplicate of {self.duplicate_of}" if self.duplicate_of else self.kind

    def __str__(self) -> str:
        signed = f"{self.name} by {self.author} on {self.created_at:%Y-%m-%d}"
        signed += f", replaced by session {self.replaced_by}" if self.replaced_by else ""
        return f"{signed}: {self.reason}" if self.reason else signed


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionSource:
    """Where an imported session came from."""

    kind: SourceKind
    collection: str
    """What was imported together, such as `git:shop`."""
    ref: str
    """A commit id, a path, a number or a chat."""
    url: str = ""
    """Empty, or http or https."""
    status: SourceStatus = ""
    """What the source itself says of it, whatever mark a member has set."""
    as_of: str = ""
    """The time of the copy that was read, so that an older copy undoes nothing."""

    def __str__(self) -> str:
        ref = self.ref[:12] if self.kind == "commit" else self.ref
        return f"{self.status} {self.kind} {ref}".lstrip()


@dataclass(slots=True, kw_only=True)
class Session:
    id: str
    title: str
    author: str
    owner: str
    """The member who may delete the session: its author, or whoever imported it."""
    created_at: datetime
    updated_at: datetime
    """The time of its latest step, or `created_at`."""
    project: str | None = None
    status: SessionStatus = "active"
    version: int = 0
    step_count: int = 0
    thought_count: int = 0
    outcome_id: str | None = None
    branches: dict[str, Branch] = field(default_factory=lambda: {MAIN: Branch(name=MAIN)})
    """Main first, then in order of creation."""
    sketches: bytes = b""
    """Samples of the words of its thoughts: see `core.log.sketches`."""
    private_to: str | None = None
    """Its owner while it is private, and None while it is shared."""
    mark: Mark | None = None
    source: SessionSource | None = None

    def next_number(self, branch: str) -> int:
        return self.branches[branch].last_number + 1

    @property
    def side_branches(self) -> list[Branch]:
        return [branch for branch in self.branches.values() if branch.name != MAIN]

    @property
    def open_branches(self) -> list[str]:
        return [branch.name for branch in self.side_branches if branch.status == "open"]

    def dead_ends(self) -> set[str]:
        """Abandoned branches, and those forked from one."""
        dead: set[str] = set()
        for branch in self.side_branches:
            if branch.status == "abandoned" or branch.parent in dead:
                dead.add(branch.name)
        return dead


@dataclass(frozen=True, slots=True)
class Transcript:
    """A whole session: every entry of its log, in order of writing."""

    session: Session
    steps: list[Step]


@dataclass(frozen=True, slots=True)
class Position:
    """Where the next thought goes."""

    branch: str
    number: int

    def __str__(self) -> str:
        return f"{self.branch}:{self.number}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Handoff:
    name: str
    session_id: str
    version: int
    position: Position
    note: str
    author: str
    created_at: datetime
    branches: dict[str, Branch]
    knowledge: JsonObject


@dataclass(frozen=True, slots=True, kw_only=True)
class Knowledge:
    """One version of one entry. A deletion is a version too."""

    key: str
    project: str | None
    version: int
    value: Any
    keywords: list[str]
    step_id: str | None
    deleted: bool
    author: str
    created_at: datetime
    is_promoted: bool = False
    """For a copy that all members share, and that so cannot have its `step_id`."""
    mark: Mark | None = None
    """The warning on the session that it was promoted from: see `knowledge.with_marks`."""
