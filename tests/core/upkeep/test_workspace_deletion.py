"""Deleting a workspace waits for whoever is indexing it."""

import asyncio

import asyncpg
import pytest

from tests.tools import calls
from thoughtline.core.accounts import accounts
from thoughtline.core.derived import refresh, segments
from thoughtline.core.derived.service import Meaning
from thoughtline.core.upkeep import workspace_deletion

WAITING = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


@pytest.mark.slow
@pytest.mark.parametrize("work", ["postings", "cards"])
def test_a_deletion_does_not_deadlock_with_indexing(postgres, start_server, work):
    server = start_server(postgres.create())
    team = server.team()
    with team.join("ana") as ana:
        ids = [calls.create(ana, title) for title in ("Cold cache", "Slow checkout")]
    server.wait_for_vectors()
    assert server.stop() == 0
    workspace_id = team.operator.workspace_id

    async def collide(db):
        holder, watcher = [await asyncpg.connect(server.database_url) for _ in range(2)]
        await holder.execute("UPDATE cards SET version = NULL")
        await holder.execute("DELETE FROM cards WHERE session_id = $1", ids[1])
        # This stalls the indexing between two of its statements, until the deletion has begun.
        await holder.execute("BEGIN")
        if work == "postings":
            await holder.execute("LOCK TABLE search_segments IN SHARE MODE")
            indexing = segments.flush(db, workspace_id)
        else:
            await holder.execute("SELECT FROM cards FOR UPDATE")
            indexing = refresh.refresh(db, Meaning(), workspace_id, ids)
        tasks = []
        async with asyncio.timeout(30):
            for each in (indexing, workspace_deletion.delete(db, team.operator)):
                tasks.append(asyncio.create_task(each))
                while await watcher.fetchval(WAITING) < len(tasks):
                    pass
        await holder.close()
        await watcher.close()
        await asyncio.gather(*tasks)

    team.run(collide)
    assert team.name not in [each.name for each in team.run(accounts.list_workspaces)]
