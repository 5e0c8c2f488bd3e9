"""Clients that write without pause and retry until they are answered, and the check afterwards."""

import asyncio
import collections
import itertools
import time

from tests.harness import index_check, light, raw, waiting
from tests.tools import calls

WRITERS = 9
RETRYABLE = ("STORAGE_BUSY", "STORAGE_UNAVAILABLE")
PATIENCE_SECONDS = 120


class Writers:
    """A third add notes to one session, a third think in another, and a third send no sessionId.

    When the `with` ends, all that was acknowledged must be stored and indexed, exactly once. Only
    an opening with no id that was sent again on a new socket may also leave a spare session.
    """

    def __init__(self, team, ports=()):
        self.team = team
        self.failures = collections.Counter()
        """The attempts that failed, by error code or as `no answer`."""
        self._ports = ports or [team.server.port]
        self._acknowledged = [[] for _ in range(WRITERS)]
        self._resent_openings = set()
        self._stopping = False

    def __enter__(self):
        with self.team.join("organiser") as organiser:
            self._notes, self._thoughts = (calls.create(organiser, title) for title in "AB")
        self._running = [
            self.team.server.portal.start_task_soon(self._write, at, self.team.token(f"w{at}"))
            for at in range(WRITERS)
        ]
        self.carry_on()
        return self

    def __exit__(self, error, *_):
        self._stopping = True
        for writer in self._running:
            writer.cancel() if error else writer.result(PATIENCE_SECONDS)
        if not error:
            self._check()

    def carry_on(self, writes=8):
        """Wait until each writer has had that many more writes acknowledged."""
        goals = [len(done) + writes for done in self._acknowledged]

        def reached():
            for writer in filter(lambda writer: writer.done(), self._running):
                writer.result()
            return all(map(lambda done, goal: len(done) >= goal, self._acknowledged, goals))

        waiting.until(reached, "the writers to carry on", PATIENCE_SECONDS)

    def await_failure(self, cause):
        seen = self.failures[cause]
        waiting.until(lambda: self.failures[cause] > seen, f"a call to fail with {cause}")

    async def _write(self, at, token):
        async with light.Client(self._ports[at % len(self._ports)], token) as client:
            for count in itertools.takewhile(lambda _: not self._stopping, itertools.count()):
                text = f"Finding {count} of writer {at} is w{at}n{count}."
                tool, arguments = self._call(at, count, text)
                reply = await self._insist(client, tool, arguments)
                session_id = reply.get("sessionId") or reply["session_id"]
                self._acknowledged[at].append((session_id, text))

    def _call(self, at, count, text):
        match at % 3:
            case 0:
                return "add_step", {"session_id": self._notes, "content": text, "request_id": text}
            case 1:
                return "sequentialthinking", raw.thought(text, count + 1, sessionId=self._thoughts)
        return "sequentialthinking", raw.thought(
            text, count % 4 + 1, nextThoughtNeeded=count % 4 < 3
        )

    async def _insist(self, client, tool, arguments):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                return await client.call(tool, **arguments)
            except OSError:
                self.failures["no answer"] += 1
                if arguments.get("thoughtNumber") == 1 and "sessionId" not in arguments:
                    self._resent_openings.add(arguments["thought"])
            except light.Refused as refusal:
                if refusal.code not in RETRYABLE:
                    raise
                self.failures[refusal.code] += 1
            await asyncio.sleep(0.05)
        raise TimeoutError(f"{tool} was never answered")

    def _check(self):
        acknowledged = list(itertools.chain(*self._acknowledged))
        with self.team.join("auditor") as auditor:
            stored = list(_stored(auditor))
            spares = {each for each in stored if each[1] in self._resent_openings} - {*acknowledged}
            assert sorted(each for each in stored if each not in spares) == sorted(acknowledged)
            assert all(len(calls.steps(auditor, session_id)) == 1 for session_id, _ in spares)
            for session_id, text in (done[-1] for done in self._acknowledged):
                best = auditor.call("search_thoughts", query=text.split()[-1])["thoughts"][0]
                assert best["sessionId"] == session_id
        workspace_id = self.team.operator.workspace_id
        assert self.team.run(lambda db: index_check.faults(db, workspace_id)) == []
        if self.team.server.settings.get("embedding_model"):
            self.team.wait_for_vectors(PATIENCE_SECONDS)
        print(f"{len(acknowledged):,} writes, each stored once. Retried: {dict(self.failures)}")


def _stored(member):
    for listing in calls.pages(member, "list_sessions", limit=100):
        for session_id in (session["id"] for session in listing["sessions"]):
            steps = calls.steps(member, session_id)
            assert steps, f"session {session_id} is empty"
            assert [step["position"] for step in steps] == list(range(1, len(steps) + 1))
            yield from ((session_id, step["content"]) for step in steps)
