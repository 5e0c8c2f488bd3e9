"""The store against a plain list that follows the documented rules."""

import copy
import dataclasses

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from thoughtline.core.transfer.replay import Replay, as_forked
from thoughtline.core.views import documents
from thoughtline.errors import ThoughtlineError
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context

earlier = st.none() | st.integers(0, 5)
notes = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["decision", "risk"]),
        "branch": st.sampled_from(["main", "main", "side"]),
        "origin": st.sampled_from([None, None, None, 0, 1]),
        "parent": earlier,
        "supersedes": st.none() | earlier,
        "resolves": st.none() | st.none() | earlier,
        "key": st.sampled_from([None, None, None, "k1", "k2"]),
    }
)
actions = st.lists(
    st.one_of(*[notes] * 6, st.sampled_from(["finalize", "reopen"]), st.just("abandon")),
    min_size=6,
    max_size=20,
)
LINKS = {
    "origin": "branch_from_step_id",
    "parent": "parent_step_id",
    "supersedes": "supersedes_step_id",
    "resolves": "resolves_step_id",
}


class Model:
    def __init__(self):
        self.steps, self.keys, self.origins = [], {}, {"main": None}
        self.version, self.finalized, self.abandoned = 0, False, False
        self.markers = 0

    def is_dead(self, at):
        return self.abandoned and self.steps[at]["branch"] == "side"

    def targets(self, link):
        """A dead end has no say outside itself, and a superseded step resolves nothing."""
        void = self.targets("supersedes") if link == "resolves" else ()
        return {
            target
            for at, step in enumerate(self.steps)
            if (target := step[link]) is not None
            and at not in void
            and (self.is_dead(target) or not self.is_dead(at))
        }

    def resolver(self, target):
        return next(
            at
            for at, step in enumerate(self.steps)
            if step["resolves"] == target
            and at not in self.targets("supersedes")
            and (self.is_dead(target) or not self.is_dead(at))
        )

    def refusal(self, note):
        if note["key"] in self.keys:
            return "replay" if self.keys[note["key"]][0] == note else "IDEMPOTENCY_CONFLICT"
        if self.finalized:
            return "SESSION_FINALIZED"
        known = note["branch"] in self.origins
        if (note["origin"] is None and not known) or (
            known and note["origin"] not in (None, self.origins[note["branch"]])
        ):
            return "INVALID_REFERENCE"
        if note["supersedes"] in self.targets("supersedes"):
            return "CONFLICT"
        if (resolves := note["resolves"]) is not None:
            if self.steps[resolves]["kind"] != "risk":
                return "INVALID_REFERENCE"
            taken = resolves in self.targets("resolves")
            if resolves in self.targets("supersedes") or (
                taken and self.resolver(resolves) != note["supersedes"]
            ):
                return "CONFLICT"
        return None

    def add(self, note):
        position = 1 + sum(step["branch"] == note["branch"] for step in self.steps)
        position += self.markers if note["branch"] == "main" else 0
        fork = note["origin"] if position == 1 else None
        self.origins.setdefault(note["branch"], note["origin"])
        basis = fork if note["parent"] is None else note["parent"]
        self.steps.append(note | {"position": position, "basis": basis})
        self.abandoned &= note["branch"] != "side"
        self.version += 1

    def outdated_by(self, at):
        """The nearest superseded step that it rests on. A correction looks past its target."""
        if (basis := self.steps[at]["basis"]) is None:
            return None
        cause = basis if basis in self.targets("supersedes") else self.outdated_by(basis)
        is_corrected = cause is not None and cause == self.steps[at]["supersedes"]
        return self.outdated_by(cause) if is_corrected else cause

    def shown(self):
        return [
            (
                step["branch"],
                step["position"],
                at in self.targets("supersedes"),
                at in self.targets("resolves"),
                self.outdated_by(at) is not None,
            )
            for at, step in enumerate(self.steps)
        ]


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(actions)
def test_the_store_agrees_with_the_model(team, script):
    caller = team.caller("ana")

    def call(tool, **arguments):
        try:
            return team.run(lambda db: catalog.call(Context(db, caller), tool, arguments)).data
        except ThoughtlineError as error:
            return error.code

    session = {"session_id": call("create_session", title="Model")["session_id"]}
    model, ids = Model(), []
    for action in script:
        if action == "finalize":
            result = call(
                "finalize_session", **session, completion={}, expected_version=model.version
            )
            assert (result == "SESSION_FINALIZED") == model.finalized
            model.version, model.finalized = model.version + (not model.finalized), True
        elif action == "reopen":
            model.version, model.finalized = model.version + model.finalized, False
            assert call("reopen_session", **session)["version"] == model.version
        elif action == "abandon":
            result = call(
                "sequentialthinking_merge", **session, branchName="side", outcome="abandoned"
            )
            is_open = "side" in model.origins and not (model.abandoned or model.finalized)
            assert isinstance(result, dict) == is_open
            if is_open:
                model.version, model.markers, model.abandoned = (
                    model.version + 1,
                    model.markers + 1,
                    True,
                )
        else:
            add(call, session, model, ids, action)

    page = call("read_session", **session, view="steps")
    assert page["version"] == model.version
    assert model.shown() == [
        (s["branch_id"], s["position"], s["superseded"], "resolved_by" in s, "outdated" in s)
        for s in page["steps"]
        if s["kind"] != "abandon"
    ]

    # An import derives the marks afresh, and must arrive at those that were stored one by one.
    stored = team.run(lambda db: documents.transcript(db, caller, session["session_id"]))
    replay = Replay(
        dataclasses.replace(stored.session, status="active", version=0, outcome_id=None)
    )
    replay.session.branches = {n: as_forked(b) for n, b in stored.session.branches.items()}
    for step in copy.deepcopy(stored.steps):
        replay.add(step)
    assert replay.transcript().steps == stored.steps


def add(call, session, model, ids, drawn):
    note = drawn | {k: None if drawn[k] is None or not ids else drawn[k] % len(ids) for k in LINKS}
    links = {name: ids[note[link]] for link, name in LINKS.items() if note[link] is not None}
    plain = {"content": "x", "kind": note["kind"], "branch_id": note["branch"]}
    result = call("add_step", **session, **plain, **links, request_id=note["key"])

    refusal = model.refusal(note)
    if refusal:
        assert result == (model.keys[note["key"]][1] if refusal == "replay" else refusal)
        return
    model.add(note)
    ids.append(result["step_id"])
    assert (result["version"], result["position"]) == (model.version, model.steps[-1]["position"])
    if note["key"]:
        model.keys[note["key"]] = note, result
