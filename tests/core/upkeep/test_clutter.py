"""Every way of tidying, in a random order, on a workspace that three members keep cluttering."""

import json
import random

import pytest

from tests.harness import fakes, index_check, traces
from tests.tools import calls
from tests.web.visitors import Visitor

ROUNDS = 120
SUBJECTS = ("Checkout times out", "Invoices lose their VAT line", "Mail arrives an hour late")
PROJECTS = ("shop", "web shop", "Web-Shop", "mail")
FORMATS = ("json", "markdown", "mermaid", "decision")
PAGES = ("/", "/?q=checkout", "/decisions", "/actions", "/digest", "/projects", "/audit")


class Clutter:
    """A call may be refused, but never fail. Each text has a word that no other has."""

    def __init__(self, team, seed):
        self.team, self.chance = team, random.Random(seed)
        self.members = [team.join(name, toolsets="all") for name in ("ana", "ben")]
        self.root = team.join("root", "admin", toolsets="all")
        self.words, self.archives = [], []

    def text(self):
        self.words.append(fakes.password())
        return f"{self.chance.choice(SUBJECTS)} because of {self.words[-1]}."

    def pick(self, choices):
        return self.chance.choice(list(choices) or [None])

    def session(self):
        listed = self.member.call("list_sessions", limit=50)["sessions"]
        return self.pick(each["id"] for each in listed) or calls.create(self.member)

    def step(self, session):
        return self.pick(step["id"] for step in calls.steps(self.member, session))

    def attempt(self, tool, member=None, **arguments):
        given = {name: value for name, value in arguments.items() if value is not None}
        result = (member or self.member).result(tool, **given)
        said = calls.texts(result)[0]
        assert not said.startswith(("INTERNAL", "STORAGE")), (tool, given, said)
        return result.structured_content or {}

    def go_on(self):
        self.member = self.pick(self.members)
        writing = [self.solve, self.think, self.note, self.note, self.note, self.branch]
        keeping = [self.conclude, self.hand_off, self.export, self.learn, self.import_again]
        tidying = [self.update, self.update, self.move, self.move, self.rename, self.take]
        removing = [self.redact, self.redact_own, self.delete, self.forget]
        self.pick([*writing, *writing, *keeping, *tidying, *removing])(self.session())

    def solve(self, _):
        for number in (1, 2):
            self.attempt(
                "sequentialthinking", **calls.thought(self.text(), number, more=number < 2)
            )

    def think(self, session):
        thought = calls.thought(self.text(), self.chance.randint(1, 4))
        self.attempt("sequentialthinking", **thought, sessionId=session)

    def note(self, session):
        link = self.pick(["parent_step_id", "supersedes_step_id", "resolves_step_id", None, None])
        self.attempt(
            "add_step",
            session_id=session,
            content=self.text(),
            kind=self.pick(["note", "decision", "next_action", "assumption"]),
            request_id=fakes.password(),
            **({link: self.step(session)} if link else {}),
        )

    def branch(self, session):
        its = {"sessionId": session, "branchName": self.text()[-20:]}
        self.attempt("sequentialthinking_branch", **its)
        self.think(session)
        if self.pick([True, False]):
            self.attempt(
                "sequentialthinking_merge", **its, outcome=self.pick(["merged", "abandoned"])
            )

    def conclude(self, session):
        its = {"session_id": session, "expected_version": calls.version(self.member, session)}
        completion = {"outcome": self.text(), "next_actions": [self.text()]}
        if not self.attempt("finalize_session", **its, completion=completion):
            self.attempt("reopen_session", **its, reason=self.text())

    def hand_off(self, session):
        self.attempt("sequentialthinking_handoff", sessionId=session, note=self.text())

    def export(self, session):
        self.attempt("export_session", session_id=session, format=self.pick(FORMATS))
        self.archives.append(calls.exported(self.member, session))

    def import_again(self, _):
        self.attempt("import_session", content=self.pick(self.archives))

    def learn(self, session):
        entry = {"key": self.pick(["checkout", "mail"]), "project": self.pick(PROJECTS)}
        self.attempt("set_knowledge", **entry, value=self.text(), step_id=self.step(session))

    def forget(self, _):
        entry = {"key": self.pick(["checkout", "mail"]), "project": self.pick(PROJECTS)}
        self.attempt("delete_knowledge", self.root, **entry, purge=self.pick([True, False]))

    def update(self, session):
        changes = [
            {"title": self.text()},
            {"project": self.pick(PROJECTS)},
            {"private": self.pick([True, True, False])},
            {"mark": self.pick(["confirmed", "wrong"]), "reason": self.text()},
            {"duplicate_of": self.session()},
        ]
        self.attempt("update_session", session_id=session, **self.pick(changes))

    def move(self, session):
        step = self.step(session)
        self.attempt("move_step", session_id=session, step_id=step, to_session_id=self.session())

    def rename(self, _):
        self.attempt("rename_project", project=self.pick(PROJECTS), to=self.pick(PROJECTS))

    def take(self, session):
        action = self.pick(each["id"] for each in self.member.call("list_actions")["actions"])
        self.attempt("take_action", action_id=action)

    def redact(self, _):
        word = self.pick(self.words) or "nothing yet"
        self.root.call("redact", text=word, everywhere=True)
        assert traces.columns_with(self.team, word) == set()

    def redact_own(self, session):
        self.attempt("redact", step_id=self.step(session))

    def delete(self, session):
        version = calls.version(self.member, session)
        self.attempt("delete_session", session_id=session, expected_version=version)


def check_that_each_session_still_reads(member, browser, stranger):
    for session in (each["id"] for each in member.call("list_sessions", limit=50)["sessions"]):
        browser.read(f"/sessions/{session}")
        archive = calls.exported(member, session)
        assert member.call("import_session", content=archive)["added_count"] == 0
        copy = stranger.call("import_session", content=archive)["session_id"]
        assert calls.contents(stranger, copy) == calls.contents(member, session)
        for handoff in json.loads(archive)["sessions"][0].get("handoffs", []):
            member.call("sequentialthinking_resume", filename=handoff["name"], readOnly=True)


@pytest.mark.slow
def test_tidying_in_any_order_leaves_a_sound_workspace(team, rivals):
    clutter = Clutter(team, seed=1)
    for _ in range(ROUNDS):
        clutter.go_on()
    assert index_check.faults_of(team) == []
    for member in clutter.members:
        with Visitor(team.server) as browser:
            browser.sign_in(member.token)
            check_that_each_session_still_reads(member, browser, rivals.join("rex"))

    # Once the shared sessions are pruned, a text that an admin sees is from a private one.
    root, everything = clutter.root, {"older_than": "0s", "force": True}
    # The audit record keeps their titles.
    titles = str([each["title"] for each in root.call("list_sessions", limit=100)["sessions"]])
    confirm = root.call("prune_sessions", **everything)["confirm"]
    root.call("prune_sessions", **everything, confirm=confirm)
    assert index_check.faults_of(team) == []
    with Visitor(team.server) as browser:
        seen = list(map(browser.sign_in(root.token).read, PAGES))
    seen += [root.call("recall", query=subject) for subject in SUBJECTS]
    seen += [calls.search(root), root.call("list_actions"), root.call("read_digest")]
    assert [word for word in clutter.words if word in str(seen) and word not in titles] == []
