import asyncio
from datetime import timedelta

import pytest
import sqlalchemy as sa

from tests.harness import teams, waiting
from tests.tools import calls
from thoughtline.core.accounts import grants, sign_ins
from thoughtline.core.log import told
from thoughtline.core.transfer import uploads
from thoughtline.core.upkeep import expiry
from thoughtline.db import tables
from thoughtline.db.database import Mode
from thoughtline.models import now

KEYS = tables.retry_keys


def execute(team, statement):
    return team.run(lambda db: db.run(Mode.WRITE, lambda tx: tx.run(statement)))


def values(team, column):
    query = sa.select(column).where(of(team, column.table))
    return team.run(lambda db: db.run(Mode.READ, lambda tx: tx.values(query)))


def of(team, table):
    if table is tables.sign_ins:
        return table.c.token_id == team.caller("ana").grant_id
    return table.c.workspace_id == team.operator.workspace_id


def set_age(team, column, age):
    execute(team, column.table.update().where(of(team, column.table)).values({column: now() - age}))


@pytest.mark.parametrize(
    ("column", "lifetime"),
    [
        (KEYS.c.created_at, timedelta(days=30)),
        (tables.chains.c.used_at, timedelta(days=90)),
        (tables.told.c.created_at, timedelta(days=30)),
        (tables.uploads.c.created_at, timedelta(hours=1)),
        (tables.sign_ins.c.expires_at, timedelta(0)),
    ],
    ids=str,
)
def test_a_row_lasts_for_its_documented_time(team, ana, column, lifetime):
    caller = team.caller("ana", conversation="chat")
    ana.call("create_session", title="Slow checkout", request_id="first")
    team.run(
        lambda db: told.claim(db, caller, [told.row(caller, told.NO_SESSION, told.COMPACTION)])
    )
    team.run(lambda db: uploads.add_part(db, caller, "file", 1, "{"))
    grant = team.run(lambda db: grants.locate(db, ana.token))
    team.run(lambda db: sign_ins.begin(db, [grant]))

    for margin, left in ((-1, 1), (1, 0)):
        set_age(team, column, lifetime + timedelta(minutes=margin))
        team.run(expiry.sweep)
        assert len(values(team, column)) == left


def test_a_session_goes_on_after_its_chain_and_keys_have_expired(team, ana):
    session_id = calls.solve(ana, "Checkout is slow on Mondays.", "The cause is the cache.")
    noted = {"session_id": session_id, "content": "Seen again.", "request_id": "note"}
    first = ana.call("add_step", **noted)
    for column in (KEYS.c.created_at, tables.chains.c.used_at):
        set_age(team, column, timedelta(days=100))
    team.run(expiry.sweep)

    assert session_id in str(ana.call("sequentialthinking_resume"))
    assert ana.call("add_step", **noted)["version"] == first["version"] + 1


def test_replicas_sweep_at_once(team):
    row = {"workspace_id": team.operator.workspace_id, "scope": "add x", "digest": "", "result": {}}
    times = [now(), now() - timedelta(days=31), now()]
    rows = [row | {"key": str(n), "created_at": times[n % 3]} for n in range(750)]
    execute(team, KEYS.insert().values(rows))

    async def sweep_together(db):
        await asyncio.gather(*(expiry.sweep(db) for _ in range(3)))

    team.run(sweep_together)

    assert {int(key) for key in values(team, KEYS.c.key)} == {n for n in range(750) if n % 3 != 1}


@pytest.mark.slow
def test_a_server_sweeps_by_itself(start_server, database):
    server = start_server(database.create())
    with teams.Team(server, "swept") as team:
        team.join("ana").call("create_session", title="Slow checkout", request_id="first")
        set_age(team, KEYS.c.created_at, timedelta(days=31))
    server.stop()
    server.start()
    waiting.until(lambda: not values(team, KEYS.c.key))
