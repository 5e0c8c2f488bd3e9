"""Works out what a file's session adds to a workspace. It changes nothing that is stored."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from thoughtline.core import ids
from thoughtline.core.log import backlinks, outcomes, sessions
from thoughtline.core.transfer import markers, replay
from thoughtline.models import MAIN, Branch, Caller, Handoff, Kind, Session, Step, Transcript


@dataclass(frozen=True, slots=True)
class Incoming:
    """A session as a file has it."""

    transcript: Transcript
    handoffs: Sequence[Handoff] = ()
    named: bool = False
    """Whether the file gave the session its id. If not, the file's parser derived one."""
    is_part: bool = False
    """Whether it is one problem of a history that was split."""
    former_ids: Sequence[str] = ()
    """The ids that its source would have given it before a file was renamed."""

    @property
    def session(self) -> Session:
        return self.transcript.session

    @property
    def steps(self) -> list[Step]:
        return self.transcript.steps

    def with_log(self, session: Session, steps: list[Step]) -> "Incoming":
        return dataclasses.replace(self, transcript=Transcript(session, steps))


@dataclass(slots=True)
class Addition:
    given: Incoming
    session: Session
    """The session as it will be after the import."""
    stored_version: int | None
    """None if the session is new."""
    steps: list[Step]
    relinked: list[Step]
    """Stored steps that the new ones supersede, resolve or outdate."""
    handoffs: list[Handoff] = field(default_factory=list)
    handoff_names: list[str] = field(default_factory=list)
    """Every name under which the file's handoffs can now be resumed."""
    before: Session | None = None
    """The stored session, if it follows its source, which may change its title and its mark."""

    @property
    def changes_session(self) -> bool:
        return self.session.version != self.stored_version

    @property
    def adds_anything(self) -> bool:
        return self.changes_session or bool(self.handoffs)


def other_id(session_id: str, step_id: str) -> str:
    """A step's id in a session, if another session has its own."""
    return ids.derived(session_id, step_id, chars=ids.STEP_ID_CHARS)


def other_name(session_id: str, name: str) -> str:
    """A handoff's name in a session, if another session has its own."""
    return f"{name.removesuffix('.md')}-{session_id}.md"


def step_ids(
    incoming: Incoming, session_id: str, stored: Transcript | None, step_owners: Mapping[str, str]
) -> dict[str, str]:
    """The id that each step has in that session: its own, unless another session holds it."""
    present = {step.id for step in stored.steps} if stored else set()

    def id_of(step_id: str) -> str:
        if step_id in present or not (present or step_id in step_owners):
            return step_id
        other = other_id(session_id, step_id)
        return other if other in present or step_id in step_owners else step_id

    return {step.id: id_of(step.id) for step in incoming.steps}


def contradiction(
    incoming: Incoming, stored: Transcript, new_ids: Mapping[str, str]
) -> Step | None:
    """The first step that the stored session has too, but with other text.

    Masking and redaction make no difference, so an old file does not bring back what they took.
    """
    contents = {step.id: step.content for step in stored.steps}
    for step in incoming.steps:
        content = contents.get(new_ids.get(step.id, ""), step.content)
        if not markers.could_be_same(content, step.content):
            return step
    return None


def addition(
    caller: Caller,
    incoming: Incoming,
    session_id: str,
    stored: Transcript | None,
    new_ids: Mapping[str, str],
) -> Addition:
    session = stored.session if stored else _blank(caller, incoming.session, session_id)
    incoming = with_branch_names(incoming, _masked_names(incoming, session))
    given = incoming.session
    log = replay.Replay(session, stored.steps if stored else ())
    stored_version = session.version if stored else None
    before = {step.id: _links(step) for step in log.steps.values()}

    forks = [branch for branch in given.side_branches if branch.name not in session.branches]
    for branch in map(replay.as_forked, forks):
        branch.origin_id = new_ids.get(branch.origin_id or "")
        log.fork(branch)
    steps = [_with_new_ids(s, new_ids) for s in incoming.steps if new_ids[s.id] not in before]
    for step in steps:
        # A note's number is its position, which steps that were written here may have moved.
        step.number = None if stored and step.kind is not Kind.THOUGHT else step.number
        log.add(step)
    if stored_version is None:
        session.version = max(session.version, given.version)
    elif forks or steps:
        session.version = max(session.version, given.version, stored_version + 1)

    whole = log.transcript()
    relinked = [s for s in whole.steps if s.id in before and _links(s) != before[s.id]]
    versions = {s.version: log.steps[new_ids[s.id]].version for s in incoming.steps}
    handoffs = [_renumbered(handoff, whole, versions) for handoff in incoming.handoffs]
    return Addition(incoming, session, stored_version, steps, relinked, handoffs)


def _masked_names(incoming: Incoming, stored: Session) -> dict[str, str]:
    """The stored name of each of the file's branches that is masked in only one of the two."""
    given = incoming.session.branches
    ours = [name for name in stored.branches if name not in given]
    theirs = (name for name in given if name not in stored.branches)
    return {there: here for there in theirs for here in ours if markers.could_be_same(here, there)}


def with_branch_names(incoming: Incoming, names: Mapping[str, str]) -> Incoming:
    if not names:
        return incoming

    def new(name: str) -> str:
        return names.get(name, name)

    def moved(step: Step) -> Step:
        step = dataclasses.replace(step, branch=new(step.branch))
        if step.kind.is_marker:
            step.details = step.details | {"branch": new(step.details["branch"])}
        return step

    def renamed(branches: Mapping[str, Branch]) -> dict[str, Branch]:
        return {
            new(name): dataclasses.replace(b, name=new(name), parent=b.parent and new(b.parent))
            for name, b in branches.items()
        }

    session = dataclasses.replace(incoming.session, branches=renamed(incoming.session.branches))
    handoffs = [
        dataclasses.replace(
            each,
            position=dataclasses.replace(each.position, branch=new(each.position.branch)),
            branches=renamed(each.branches),
        )
        for each in incoming.handoffs
    ]
    transcript = Transcript(session, list(map(moved, incoming.steps)))
    return dataclasses.replace(incoming, transcript=transcript, handoffs=handoffs)


def _links(step: Step) -> object:
    return backlinks.stored_on(step), step.details.get("resolvers")


def _blank(caller: Caller, given: Session, session_id: str) -> Session:
    blank = sessions.new(caller, given.title, project=given.project, session_id=session_id)
    blank.author, blank.mark, blank.source = given.author, given.mark, given.source
    if given.private_to:
        blank.private_to = caller.member
    blank.created_at = blank.updated_at = given.created_at
    return blank


def _with_new_ids(step: Step, new_ids: Mapping[str, str]) -> Step:
    moved = copy.copy(step)
    moved.id = new_ids[step.id]
    moved.parent_id = new_ids.get(step.parent_id or "")
    moved.supersedes_id = new_ids.get(step.supersedes_id or "")
    moved.resolves_id = new_ids.get(step.resolves_id or "")
    if completion := outcomes.completion_of(step):
        evidence = [new_ids.get(cited, cited) for cited in completion.evidence_step_ids]
        moved.details = step.details | {"completion": completion.citing(evidence).model_dump()}
        # Replaying the steps that resolve its next actions sets these again.
        moved.details.pop("resolvers", None)
    if action_id := step.details.get("resolves_action"):
        outcome_id, dot, number = action_id.rpartition(".")
        renamed = new_ids.get(outcome_id, outcome_id) + dot + number
        moved.details = step.details | {"resolves_action": renamed}
    return moved


def _renumbered(handoff: Handoff, whole: Transcript, versions: Mapping[int, int]) -> Handoff:
    """`versions` gives each step's version here, by its version in the file."""
    seen = (here for there, here in versions.items() if there <= handoff.version)
    version = max([min(handoff.version, whole.session.version), *seen])
    names = MAIN, handoff.position.branch, *handoff.branches
    branches = replay.branches_at(whole, version, names)
    return dataclasses.replace(
        handoff, session_id=whole.session.id, version=version, branches=branches
    )
