"""The demo's invented investigations, written through the tools as assistants would write them."""

import dataclasses
from collections import Counter
from datetime import datetime
from typing import Any

from thoughtline.core.accounts import tokens
from thoughtline.db import Database
from thoughtline.models import MAIN, Caller, Role
from thoughtline.tools import catalog
from thoughtline.tools.calling import registry

ON_CALL, BACKEND, DBA, RELEASE_BOT = MEMBERS = "on-call", "backend", "dba", "release-bot"


class _Team:
    """Calls tools as the demo's members, on the session that `begin` created last."""

    def __init__(self, db: Database, callers: dict[str, Caller]) -> None:
        self._db = db
        self._callers = callers
        self._project: str | None = None
        self._numbers: Counter[str] = Counter()
        self._session_id = ""
        self.version = 0

    async def call(self, member: str, tool: str, /, **arguments: Any) -> Any:
        caller = dataclasses.replace(self._callers[member], project=self._project)
        return (await catalog.call(registry.Context(self._db, caller), tool, arguments)).data

    async def do(self, member: str, tool: str, /, **arguments: Any) -> Any:
        return await self.call(member, tool, session_id=self._session_id, **arguments)

    async def begin(self, member: str, project: str, title: str) -> None:
        self._project = project
        self._numbers.clear()
        self._session_id = (await self.call(member, "create_session", title=title))["session_id"]

    async def think(self, member: str, thought: str, on: str = MAIN, **more: Any) -> None:
        self._numbers[on] += 1
        place = {"track": on, "thoughtNumber": self._numbers[on], "totalThoughts": 8}
        arguments = {"thought": thought, "nextThoughtNeeded": True, **place, **more}
        await self.do(member, "sequentialthinking", **arguments)

    async def note(self, member: str, kind: str, content: str, on: str = MAIN, **more: Any) -> str:
        self._numbers[on] += 1
        receipt = await self.do(
            member, "add_step", kind=kind, content=content, branch_id=on, **more
        )
        self.version = receipt["version"]
        return str(receipt["step_id"])

    async def fork(self, member: str, branch: str, origin: str) -> None:
        await self.do(member, "sequentialthinking_branch", branchName=branch, fromStep=origin)

    async def close(self, member: str, branch: str, outcome: str, conclusion: str) -> None:
        arguments = {"branchName": branch, "outcome": outcome, "conclusion": conclusion}
        await self.do(member, "sequentialthinking_merge", **arguments)


async def play(db: Database, operator: Caller, expires_at: datetime | None) -> None:
    callers = {}
    for member in MEMBERS:
        token, _ = await tokens.create(db, operator, member, Role.WRITER, expires_at)
        callers[member] = dataclasses.replace(
            operator, member=member, role=token.role, grant_id=token.id
        )
    team = _Team(db, callers)
    for story in (_double_receipts, _search_engine, _flaky_test):
        await story(team)
    # These share a problem, so recall tells each of the ones before it.
    for story in (_slow_refunds, _slow_checkout, _slow_staging):
        await story(team)


async def _double_receipts(team: _Team) -> None:
    await team.begin(BACKEND, "shop", "Some customers get two receipt emails")
    await team.think(BACKEND, "About one order in 400 sends its receipt twice, 30 seconds apart.")
    await team.fork(BACKEND, "double-click", "main:1")
    await team.think(BACKEND, "Perhaps the pay button submits twice.", "double-click")
    await team.close(BACKEND, "double-click", "abandoned", "Each of these orders was charged once.")
    evidence = await team.note(
        ON_CALL,
        "evidence",
        "The queue hands a job out again after 30 s, and the slowest sends take 34 s.",
    )
    await team.note(BACKEND, "decision", "Send the order id as the mailer's idempotency key.")
    completion = {
        "outcome": "The queue redelivered slow jobs. Receipts now carry an idempotency key.",
        "rationale": "A longer timeout would make duplicates rarer, and not impossible.",
        "evidence_step_ids": [evidence],
        "rejected_options": ["Raise the visibility timeout to two minutes."],
    }
    await team.do(BACKEND, "finalize_session", completion=completion, expected_version=team.version)
    await team.call(
        BACKEND,
        "set_knowledge",
        key="queue.redelivery",
        value="A job that runs past 30 s is delivered again, so every job must be idempotent.",
        keywords=["duplicate", "retry", "twice"],
        project="*",
    )


async def _search_engine(team: _Team) -> None:
    await team.begin(DBA, "catalog", "Should product search move out of Postgres?")
    await team.think(DBA, "Search takes 400 ms at 2 million products, and cannot forgive a typo.")
    await team.fork(DBA, "trigram-index", "main:1")
    await team.note(DBA, "option", "Stay, and add a `pg_trgm` index on names.", "trigram-index")
    await team.fork(BACKEND, "search-service", "main:1")
    await team.note(
        BACKEND, "option", "Run a search engine, fed from the order outbox.", "search-service"
    )
    await team.note(DBA, "risk", "A second store can show a price that is no longer true.")
    await team.note(DBA, "next_action", "Replay a day of real queries against both options.")


async def _flaky_test(team: _Team) -> None:
    await team.begin(RELEASE_BOT, "shop", "The coupon test fails in the nightly build only")
    await team.think(RELEASE_BOT, "`test_coupon_expiry` failed on 6 of the last 30 nightly runs.")
    await team.note(RELEASE_BOT, "observation", "Every failing run crossed midnight UTC.")
    await team.note(RELEASE_BOT, "next_action", "Freeze the clock in the coupon fixtures.")
    await team.note(BACKEND, "note", "Frozen at noon. 50 runs pass.", resolves_step_id="main:3")


async def _slow_refunds(team: _Team) -> None:
    await team.begin(BACKEND, "shop", "Refunds time out under load at the evening peak")
    await team.think(
        BACKEND,
        "`POST /refund` times out at the evening peak. Its p99 went from 0.4 s to 7 s, "
        "and other endpoints slow down with it.",
    )
    await team.do(
        BACKEND,
        "record_finding",
        problem="`POST /refund` times out at the evening peak, and other endpoints slow down",
        answer="Each refund held a database connection while it called the bank, so the pool "
        "ran dry. The call now comes before the transaction.",
        checked="The p99 stayed at 0.4 s through three evening peaks.",
        files=["shop/refunds/service.py"],
    )


async def _slow_checkout(team: _Team) -> None:
    await team.begin(ON_CALL, "shop", "Checkout times out under load since release 4.12")
    await team.think(
        ON_CALL,
        "Since release 4.12, `POST /checkout` times out for 3% of orders at the evening peak. "
        "Its p99 went from 0.6 s to 9 s, and other endpoints slow down with it.",
    )
    await team.note(ON_CALL, "assumption", "The database is overloaded at the peak.")
    await team.note(
        ON_CALL, "option", "Move to the next size of database server.", parent_step_id="main:2"
    )
    await team.fork(DBA, "missing-index", "main:1")
    await team.think(
        DBA, "4.12 added a filter on `orders.coupon_id`. Is it indexed?", "missing-index"
    )
    await team.fork(BACKEND, "pool-exhaustion", "main:1")
    await team.think(
        BACKEND,
        "Recall brought up the refunds, where the pool ran dry. "
        "Here too, traces show 8 s spent waiting for a connection.",
        "pool-exhaustion",
    )
    await team.close(
        DBA, "missing-index", "abandoned", "It is indexed, and the query takes 2 ms at the peak."
    )
    await team.note(
        BACKEND,
        "evidence",
        "4.12 moved the tax lookup **inside** the order's transaction:\n\n"
        "| Release | Connection held | Pool in use |\n|---|--:|--:|\n"
        "| 4.11 | 14 ms | 3 of 20 |\n| 4.12 | 820 ms | 20 of 20 |",
        "pool-exhaustion",
        sources=[{"uri": "shop/checkout/service.py", "locator": "lines 88 to 104"}],
    )
    await team.close(
        BACKEND,
        "pool-exhaustion",
        "merged",
        "Each checkout holds a connection while it waits for the tax service.",
    )
    cause = await team.note(
        DBA,
        "observation",
        "The database idles at 12% CPU. It is the application's pool that runs out.",
        supersedes_step_id="main:2",
    )
    decision = await team.note(
        BACKEND,
        "decision",
        "Look the tax up before the transaction opens, and leave the pool at 20.",
        parent_step_id=cause,
    )
    await team.do(
        BACKEND,
        "record_finding",
        problem="`POST /checkout` times out at the evening peak since release 4.12",
        answer="4.12 moved the tax lookup inside the order's transaction, so each checkout held a "
        "connection for 820 ms and the pool ran dry. Look the tax up before the transaction opens.",
        checked="On staging at the peak's rate, 3 of 20 connections are in use, and all pass.",
        ruledOut=["A larger database server: it idles at 12% CPU."],
        files=["shop/checkout/service.py"],
    )
    await team.note(ON_CALL, "next_action", "Load-test the fix at twice the evening peak.")
    await team.do(
        ON_CALL,
        "sequentialthinking_handoff",
        note="The cause is found and the fix is written. Only the load test is left.",
    )
    pool = {"key": "db.pool_size", "keywords": ["connection", "timeout"], "project": "*"}
    await team.call(DBA, "set_knowledge", value="20 connections for each worker.", **pool)
    await team.do(
        BACKEND,
        "set_knowledge",
        value="20 connections for each worker. Never call another service while holding one.",
        step_id=decision,
        **pool,
    )
    await team.call(
        ON_CALL,
        "set_knowledge",
        key="tax_service",
        value={"p99_ms": 800, "timeout_s": 5, "owner": "payments"},
        keywords=["vat", "checkout"],
    )


async def _slow_staging(team: _Team) -> None:
    await team.begin(RELEASE_BOT, "shop", "Staging shows checkout timeouts with release 4.12")
    await team.think(
        RELEASE_BOT, "On staging, `POST /checkout` times out for some orders since release 4.12."
    )
    await team.think(RELEASE_BOT, "Recall brought up on-call's session, which has the cause.")
    await team.think(
        RELEASE_BOT,
        "The cause is the tax lookup, as in production. Indexes are ruled out, and a fix is ready.",
        nextThoughtNeeded=False,
    )
