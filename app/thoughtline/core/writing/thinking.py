"""Records a thought. An ordinary one costs one read and one write."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from thoughtline.core import ids, subjects, text
from thoughtline.core.derived.service import Meaning
from thoughtline.core.knowledge import triggers
from thoughtline.core.log import branches, chains, private_work, sessions, sketches, steps
from thoughtline.core.log.chains import Chain, SessionChain
from thoughtline.core.retrieval import subject_changes
from thoughtline.core.writing import bursts, loops, session_choice, withdrawal
from thoughtline.core.writing.calls import Call, Thought, is_new_sender
from thoughtline.core.writing.session_choice import Choice, Reason
from thoughtline.core.writing.writer import LogWriter
from thoughtline.db import Bound, Database, Tx, appends
from thoughtline.limits import MAX_NUMBER
from thoughtline.models import Caller, Details, Kind, Knowledge, Session, Step, now, without_empty

_UNCERTAIN = (Reason.UNEXPECTED_NUMBER, Reason.NO_CANDIDATE)
_SESSION_AND_GUESS = chains.IN_SESSION.add_columns(withdrawal.GUESSED_SESSION)


@dataclass(slots=True)
class Recorded:
    session: Session
    branch: str
    number: int
    total: int
    more: bool
    to_recall: subject_changes.RecallRequest | None = None
    stop: loops.Stop | None = None
    knowledge: list[Knowledge] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _TooEarly(NamedTuple):
    """An earlier thought of the same turn may be about to arrive."""


class _Tie(NamedTuple):
    """Meaning should decide between these sessions."""

    titles: dict[str, str]


async def think(
    db: Database,
    meaning: Meaning,
    caller: Caller,
    thought: Thought,
    session_id: str | None = None,
    default_budget: int | None = None,
    *,
    private: bool | None = None,
) -> Recorded:
    digest = ids.digest(thought)
    call = Call(
        thought,
        sketches.words(thought.text),
        digest,
        chains.client_key(caller),
        now(),
        is_conversation_known=bool(caller.conversation),
        is_new_sender=is_new_sender(caller, digest),
        private=private,
        default_budget=default_budget,
        similarities={} if meaning.is_off else None,
    )
    sender = db, caller.workspace_id, caller.chain_holder, caller.connection, session_id
    with bursts.taking_turn(sender, thought.number or 0) as previous_is_stored:
        while True:
            await previous_is_stored()
            match await _record(db, caller, call, session_id):
                case Recorded() as recorded:
                    return recorded
                case _Tie(titles):
                    call = call._replace(similarities=await meaning.compare(thought.text, titles))
                case _TooEarly():
                    await asyncio.sleep(bursts.POLL_SECONDS)


@appends
def _record(
    tx: Tx, caller: Caller, call: Call, session_id: str | None
) -> Recorded | _TooEarly | _Tie:
    thought, guessed_in, version = call.thought, None, 0
    is_asked = call.private or caller.private
    if session_id:
        params = chains.params(caller, session_id) | {"digest": call.digest}
        advice = "To start a session, leave sessionId out."
        given, (guessed_in,) = chains.read(tx, _SESSION_AND_GUESS, params, advice)
        if call.private and not given.session.private_to:
            raise private_work.cannot_go_to(given.session)
        is_retry = given.chain.digest == call.digest
        choice = Choice(Reason.RETRY if is_retry else Reason.ID_GIVEN, given)
        given.chain.rivals, recent = None, [given]
    else:
        number = thought.number if thought.is_plain and not thought.track else None
        recent, version = chains.candidates(tx, caller, number=number or None, digest=call.digest)
        choice = session_choice.choose(caller, call, recent)
    if bursts.should_wait(call, choice):
        return _TooEarly()
    if choice.tied and call.similarities is None:
        return _Tie({each.session.id: each.session.title for each in choice.tied})

    if _is_astray(tx, caller, call, choice):
        call = call._replace(private=True)
        choice = Choice(Reason.NO_CANDIDATE, passed_over=choice.target)

    target = choice.target or SessionChain(
        _new_session(tx, caller, call, choice, recent), Chain(has_started=True), version
    )
    doubts = [] if session_id else session_choice.warnings(call, choice)
    withdrawn = []
    if guessed_in:
        # Sessions are locked before the index is, as everywhere, or two calls could deadlock.
        tx.require_lock(sessions.lock(caller, target.session.id))
        withdrawn = withdrawal.withdraw(tx, caller, guessed_in)
    if choice.reason is Reason.RETRY:
        recorded = _count_retry(tx, caller, call, target)
    else:
        is_guess = bool(doubts) or choice.reason in _UNCERTAIN
        recorded = _store(tx, caller, call, choice, target, is_guess=is_guess)
    recorded.warnings[:0] = doubts + withdrawn
    if choice.target is None and target.session.private_to and not (is_asked or choice.passed_over):
        recorded.warnings.append(private_work.INHERITED)
    return recorded


def _is_astray(tx: Tx, caller: Caller, call: Call, choice: Choice) -> bool:
    """Whether a thought that no chain here expects may have been cut off from a private one."""
    number, is_private = call.thought.number, choice.target and choice.target.session.private_to
    if choice.reason not in _UNCERTAIN or is_private or call.private is not None or not number:
        return False
    return private_work.is_expected_elsewhere(tx, caller, number)


def _new_session(
    tx: Tx, caller: Caller, call: Call, choice: Choice, recent: Sequence[SessionChain]
) -> Session:
    private = call.private
    if private is None:
        private = bool(choice.passed_over) or private_work.goes_on(tx, caller, recent)
    # A concurrent retry derives the same id, so its insert fails and it reruns as a retry.
    minute = call.time.replace(second=0, microsecond=0)
    derived = ids.derived(caller.chain_holder, call.digest, minute, chars=ids.SESSION_ID_CHARS)
    title = subjects.title(call.thought.text)
    return sessions.new(
        caller, title, session_id=None if tx.contended else derived, private=private
    )


def _count_retry(tx: Tx, caller: Caller, call: Call, target: SessionChain) -> Recorded:
    session, chain, _ = target
    thought = call.thought
    branch = thought.branch_id if thought.branch_id in session.branches else None
    recorded = _counters(thought, target, branch or chain.track, chain.next_number - 1)
    recorded.to_recall = subject_changes.of_retry(session, call.digest)
    chain.repeats += 1
    recorded.warnings.append(
        f"This call repeats the last one, {recorded.branch}:{recorded.number}, and is stored once."
    )
    shown = _complete_reply(tx, caller, call, target, recorded)
    saved = chains.save(caller, session, chain)
    tx.commit_together([saved, *shown], lock=sessions.lock(caller, session.id))
    return recorded


def _store(
    tx: Tx, caller: Caller, call: Call, choice: Choice, target: SessionChain, *, is_guess: bool
) -> Recorded:
    session, chain, _ = target
    thought = call.thought
    undo = withdrawal.undo_record(target, started=choice.target is None) if is_guess else None
    writer = LogWriter(tx, caller, session, is_new=choice.target is None)

    branch, parent = _choose_branch(writer, chain, thought)
    following = chain.next_on_track if branch == chain.track else session.next_number(branch)
    recorded = _counters(thought, target, branch, thought.number or min(following, MAX_NUMBER))
    step = writer.append(
        Kind.THOUGHT,
        thought.text,
        branch=branch,
        number=recorded.number,
        parent=parent,
        supersedes=_revised(writer, branch, thought),
        details=_details(thought, recorded),
    )
    recorded.to_recall = subject_changes.notice(session, chain, thought.text, call.digest, branch)
    recorded.warnings += writer.warnings
    recorded.warnings += loops.count(target, thought, call.words)
    sketches.remember(session, step, call.words)

    chain.next_number, chain.total = recorded.number + 1, recorded.total
    if branch == chain.track:
        chain.next_on_track = chain.next_number
    chain.fresh = chain.was_resumed = False
    chain.digest, chain.sent_number = call.digest, thought.number
    # A rival also keeps a private chain open, after the other chat's last thought has come to it.
    if choice.passed_over:
        chain.rivals = [choice.passed_over.session.id]
    elif choice.target and choice.rivals:
        chain.rivals = [rival.session.id for rival in choice.rivals]
    if undo:
        chain.guess_digest, chain.guess = call.digest, undo | {"step_id": step.id}
    shown = _complete_reply(tx, caller, call, target, recorded)
    writer.commit(chains.save(caller, session, chain), *shown)
    return recorded


def _complete_reply(
    tx: Tx, caller: Caller, call: Call, target: SessionChain, recorded: Recorded
) -> list[Bound]:
    """Finishes the chain if it is done or over a limit, and adds triggered knowledge."""
    chain, said = target.chain, call.thought.text
    if not recorded.more:
        chain.length = 0
    elif stop := loops.stop(chain, call.default_budget):
        recorded.stop, recorded.more = stop, False
        recorded.warnings.append(stop.advice)
    chain.finished = not recorded.more
    recorded.knowledge, shown = triggers.newly_triggered(tx, caller, target, said, call.digest)
    return shown


def _counters(thought: Thought, target: SessionChain, branch: str, number: int) -> Recorded:
    total = max(thought.total or target.chain.total, number)
    more = thought.more if thought.more is not None else (not thought.total or number < total)
    filled = (
        ("thoughtNumber", thought.number or None, number),
        ("totalThoughts", thought.total, total),
        ("nextThoughtNeeded", thought.more, str(more).lower()),
    )
    warnings = [
        f"{name} was missing or 0, so {used} was used."
        for name, given, used in filled
        if given is None
    ]
    return Recorded(target.session, branch, number, total, more, warnings=warnings)


def _choose_branch(writer: LogWriter, chain: Chain, thought: Thought) -> tuple[str, Step | None]:
    """The branch that the thought goes on, opened if need be, and the step that it derives from."""
    session, name, fork = writer.session, thought.branch_id, thought.branch_from
    opens = bool(name and fork and name not in session.branches)
    if thought.track and not (opens and thought.track == name):
        branches.require(session, thought.track)
    if name in session.branches:
        branch, parent = name, None
    else:
        current = thought.track if thought.track in session.branches else chain.track
        origin = _find_thought(writer, current, fork, "branchFromThought") if fork else None
        branch, parent = (name, None) if name and opens else (current, origin)
        if opens:
            writer.open_branch(branch, origin.branch if origin else current, origin)
        elif name:
            writer.warnings.append(
                f"There is no branch {text.quoted(name)}, so this thought is on "
                f"{text.quoted(current)}. To start one, send branchFromThought too."
            )
    if thought.track and thought.track != chain.track:
        chain.track, chain.next_on_track = thought.track, session.next_number(thought.track)
    return branch, parent


def _revised(writer: LogWriter, branch: str, thought: Thought) -> Step | None:
    if not thought.is_revision:
        return None
    if thought.revises is None:
        writer.warnings.append("isRevision came without revisesThought, so nothing was superseded.")
        return None
    target = _find_thought(writer, branch, thought.revises, "revisesThought")
    # Revising a thought again replaces its latest revision.
    return steps.latest_revision(writer.tx, writer.caller, target) if target else None


def _find_thought(writer: LogWriter, branch: str, number: int, argument: str) -> Step | None:
    """Looks on `branch`, then on its ancestors, then anywhere. Warns if there is none."""
    lineage = branches.lineage(writer.session, branch)
    step = steps.nearest_numbered(writer.tx, writer.caller, writer.session, lineage, number)
    if step is None:
        writer.warnings.append(
            f"{argument} names thought {number}, which this session does not have."
        )
    return step


def _details(thought: Thought, recorded: Recorded) -> Details:
    sent = Details(
        revises=thought.revises or 0,
        branch_from=thought.branch_from or 0,
        branch_id="" if thought.branch_id == recorded.branch else thought.branch_id or "",
        needs_more=bool(thought.needs_more),
        summary=thought.summary or "",
    )
    return Details(total=recorded.total, next=recorded.more) | without_empty(sent)
