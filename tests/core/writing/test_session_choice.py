"""Properties of the rule that finds a thought's session."""

import copy
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from thoughtline.core.log import sketches
from thoughtline.core.log.chains import Chain, SessionChain
from thoughtline.core.writing import session_choice
from thoughtline.core.writing.calls import Call, Thought
from thoughtline.core.writing.session_choice import Reason
from thoughtline.models import Branch, Caller, Role, Session

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ANA = Caller(workspace_id=1, workspace="team", member="ana", role=Role.WRITER, grant_id="hers")
SUBJECTS = ["invoice rounding", "blurry thumbnail", "email queue", "login cookie"]

numbers = st.integers(1, 4)
origins = st.sampled_from([None, "one", "two"])
names = st.sampled_from([None, "main", "side"])
thoughts = st.builds(
    Thought,
    text=st.sampled_from([*SUBJECTS, ""]),
    number=st.none() | numbers,
    total=st.none() | numbers,
    is_revision=st.booleans(),
    revises=st.none() | numbers,
    branch_from=st.none() | numbers,
    branch_id=names,
    track=names,
)


def call_of(thought, origin=None):
    return Call(thought, sketches.words(thought.text), "this call", origin, NOW)


def place(rank, title, status="active", branched=False, **chain):
    used_at = NOW - timedelta(minutes=rank)
    times = {"created_at": used_at, "updated_at": used_at}
    session = Session(id=f"s{rank}", title=title, author="a", owner="a", status=status, **times)
    if branched:
        session.branches["side"] = Branch(name="side", parent="main")
    chain.setdefault("next_on_track", chain["next_number"])
    return SessionChain(session, Chain(used_at=used_at, **chain))


def places(**fixed):
    one = {
        "title": st.sampled_from(SUBJECTS),
        "status": st.sampled_from(["active", "active", "finalized"]),
        "branched": st.booleans(),
        "connection": origins,
        "next_number": numbers,
        "total": numbers,
        "finished": st.booleans(),
        "fresh": st.booleans(),
        "has_reconnected": st.none() | st.booleans(),
        "digest": st.sampled_from([None, "this call", "another call"]),
    } | {name: st.just(value) for name, value in fixed.items()}
    listed = st.lists(st.fixed_dictionaries(one), max_size=5)
    return listed.map(lambda each: [place(rank, **fields) for rank, fields in enumerate(each)])


@settings(max_examples=300)
@given(thoughts, origins, places())
def test_it_never_refuses_changes_nothing_and_chooses_only_a_candidate(thought, origin, known):
    before = copy.deepcopy(known)
    reason, chosen, rivals, tied, _ = session_choice.choose(ANA, call_of(thought, origin), known)

    assert known == before
    assert (chosen is None) == (reason in (Reason.OPENING, Reason.NO_CANDIDATE))
    assert all(other in known and other is not chosen for other in rivals)
    assert not tied or (tied[0] is chosen and len(tied) > 1)
    if reason is Reason.RETRY:
        assert chosen.chain.digest == "this call"
    elif chosen:
        assert chosen.session.status == "active"
        here = [p for p in known if origin and p.chain.connection == origin]
        assert not chosen.chain.finished or chosen in [known[0], *here[:1]]


@given(origins, places(fresh=False, digest=None))
def test_thought_one_starts_a_session(origin, known):
    assert (
        session_choice.choose(ANA, call_of(Thought(text="email", number=1), origin), known).target
        is None
    )


@given(origins, places(digest=None), st.integers(0, 5))
def test_the_only_chain_that_expects_the_number_gets_it(origin, known, at):
    expecting = place(at, "x", next_number=9, finished=False, connection=origin)
    known.insert(at, expecting)
    choice = session_choice.choose(ANA, call_of(Thought(text="Hm.", number=9), origin), known)

    assert (choice.reason, choice.target) == (Reason.MATCHED, expecting)


@given(st.permutations(SUBJECTS), st.sampled_from(SUBJECTS))
def test_shared_words_decide_whichever_chat_was_last(order, subject):
    known = [place(rank, title, next_number=2, finished=False) for rank, title in enumerate(order)]
    choice = session_choice.choose(
        ANA, call_of(Thought(text=f"More on the {subject}.", number=2)), known
    )

    assert (choice.reason, choice.target.session.title) == (Reason.MATCHED, subject)


@given(places(digest=None, finished=False, status="active", connection=None).filter(bool))
def test_a_number_that_nobody_expects_continues_the_latest(known):
    choice = session_choice.choose(ANA, call_of(Thought(text="Hm.", number=9)), known)
    assert (choice.reason, choice.target) == (Reason.UNEXPECTED_NUMBER, known[0])
