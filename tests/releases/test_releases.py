"""What each release offered still works, and what it stored still opens."""

import asyncio
import gzip
import json
from pathlib import Path

import asyncpg
import pytest

import thoughtline
from tests.harness import databases, fakes, index_check, servers
from tests.releases import interface, record
from tests.tools import calls
from thoughtline.core.accounts.token_cache import TokenCache
from thoughtline.settings import Settings
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Context

RELEASES = sorted(path.parent for path in record.FOLDER.glob("*/interface.json"))
# The changelog says what to do about each.
ON_PURPOSE = {
    "/tools/import_session/arguments/properties/split/default was False and is None",
    # A writer may take out their own imports. Pruning by age still takes an admin.
    "/tools/prune_sessions/role was 'admin' and is 'writer'",
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_this_version_is_recorded():
    assert thoughtline.__version__ in [folder.name for folder in RELEASES]


def test_no_public_name_is_gone_and_no_limit_is_stricter(release):
    found = interface.breaks(load(release / "interface.json"), interface.current())
    assert set(found) - ON_PURPOSE == set()


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ({"a": {"maximum": 9, "enum": [1, 2, 3]}, "b": [1, 2], "c": 0}, False),
        ({"a": {"maximum": 4, "enum": [1, 2]}, "b": [1]}, True),
        ({"a": {"enum": [1]}, "b": [1]}, True),
        ({"a": {"required": ["x"]}, "b": [1]}, True),
        ({"a": {}, "b": [2]}, True),
        ({"a": {}}, True),
    ],
)
def test_a_removal_or_a_tighter_limit_is_a_break_and_an_addition_is_not(now, broken):
    assert any(interface.breaks({"a": {"maximum": 5, "enum": [1, 2]}, "b": [1]}, now)) == broken


def unpack_database(release, database):
    url = database.create()
    if database.kind == "sqlite":
        stored = gzip.decompress((release / "sqlite.db.gz").read_bytes())
        Path(url.removeprefix("sqlite:///")).write_bytes(stored)
        return url

    async def run_dump():
        connection = await asyncpg.connect(url)
        await connection.execute(
            gzip.decompress((release / "postgres.sql.gz").read_bytes()).decode()
        )
        await connection.close()

    asyncio.run(run_dump())
    return url


def restore_backup(release, database):
    url = database.create()
    servers.cli("restore", release / "backup.gz", database_url=url)
    return url


@pytest.mark.parametrize("opening", [unpack_database, restore_backup])
def test_its_data_answers_as_it_did_and_takes_more(release, database, opening):
    recorded = load(release / "replies.json")

    async def check(url):
        async with databases.connect(url) as db:
            tokens = TokenCache(db, Settings(_env_file=None))
            context = Context(db, await tokens.authenticate(recorded["token"]))
            for tool, arguments, then in recorded["replies"]:
                reply = (await catalog.call(context, tool, arguments)).data
                assert list(interface.breaks(then, json.loads(json.dumps(reply)), tool)) == []
            onward = await catalog.call(context, "sequentialthinking", calls.thought("Onward.", 6))
            assert onward.data["sessionId"] == reply["sessionId"]
            leak = calls.thought(f"CI uses {fakes.github_token()}", 7)
            masked = await catalog.call(context, "sequentialthinking", leak)
            assert "was masked" in masked.warnings[0]
            assert await index_check.faults(db, context.caller.workspace_id) == []

    asyncio.run(check(opening(release, database)))


def test_its_archive_imports_whole(release, team):
    ana = team.join("ana")
    ana.call("import_session", content=(release / "archive.json").read_text(encoding="utf-8"))
    for tool, arguments, then in load(release / "replies.json")["replies"]:
        if tool == "read_session":
            assert list(interface.breaks(then, ana.call(tool, **arguments))) == []
