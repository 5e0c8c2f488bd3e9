"""Migrations and restores bring old rows up to date, and a newer schema is refused."""

import asyncio
import gzip
import hashlib
import json

import pytest
import sqlalchemy as sa

from tests.harness import databases, servers
from tests.releases import record
from tests.releases.test_releases import unpack_database
from thoughtline.core import ids
from thoughtline.core.log import steps
from thoughtline.db import engine, reads, tables, writes
from thoughtline.settings import Settings

FIRST, SECOND = record.FOLDER / "0.1.0", record.FOLDER / "0.2.0"
# The recorded workspace, and two of its sessions.
BAKERY, LOAVES, FLOUR = 2, "rvew797f", "tspsd0r5"
THEN = "2026-01-01T00:00:00.000000+00:00"
RECALLS = [
    [BAKERY, LOAVES, state, FLOUR, 3, True, state, "call", THEN]
    for state in ("told", "forgotten", "late")
]
LINKS = {(LOAVES, "told", FLOUR, FLOUR, False), (LOAVES, "forgotten", FLOUR, FLOUR, True)}


def after_opening(url, read):
    async def run():
        async with databases.connect(url) as db:
            return await reads(read)(db)

    return asyncio.run(run())


def before_migrating(url, *statements):
    @writes
    def store(tx):
        for statement in statements:
            tx.connection.exec_driver_sql(statement)

    async def run():
        await store(db := engine.create(Settings(database_url=url)))
        await db.close()

    asyncio.run(run())


def told(tx):
    columns = tables.told.c["session_id", "reader", "item", "earlier_id", "is_forgotten"]
    return set(map(tuple, tx.rows(sa.select(*columns))))


def restored(release, database, folder, edit):
    """`edit` is given the name, columns and rows of each table, and may change the rows."""
    header, *lines, _ = map(
        json.loads, gzip.decompress((release / "backup.gz").read_bytes()).splitlines()
    )
    parts = []
    for line in lines:
        if isinstance(line, dict):
            parts.append((line, []))
        else:
            parts[-1][1].append(dict(zip(parts[-1][0]["columns"], line, strict=True)))
    written = [header]
    for heading, rows in parts:
        edit(heading["table"], heading["columns"], rows)
        written += [heading, *(list(row.values()) for row in rows)]
    body = "".join(json.dumps(line) + "\n" for line in written)
    checksum = hashlib.sha256(body.encode()).hexdigest()
    (folder / "backup").write_text(f'{body}{{"sha256":"{checksum}"}}\n')
    servers.cli("restore", folder / "backup", database_url=(url := database.create()))
    return url


@pytest.mark.parametrize("arguments", [["serve", "--port", "0"], ["migrate"], ["backup", "all.gz"]])
def test_a_newer_schema_is_refused(database, command, arguments):
    url = database.create()
    after_opening(url, lambda tx: None)
    before_migrating(url, "UPDATE alembic_version SET version_num = '9001'")
    done = command(*arguments, database_url=url)
    assert done.returncode == 1
    assert "UNSUPPORTED_SCHEMA: the database has schema 9001" in done.stderr


def test_a_migration_keeps_vectors_queued_documents_and_what_was_told(database):
    url, key = unpack_database(SECOND, database), ids.search_key(LOAVES)
    vector = "x'0102'" if database.kind == "sqlite" else r"'\x0102'"
    before_migrating(
        url,
        "INSERT INTO session_vectors (workspace_id, session_id, search_key, version, model, digest,"
        f" vector) VALUES ({BAKERY}, '{LOAVES}', {key}, 9, 'model', 'digest', {vector})",
        "INSERT INTO search_queue (workspace_id, document, terms)"
        f" VALUES ({BAKERY}, {2 << 39 | key}, 'timer drift')",
        *(f"INSERT INTO recalls VALUES {tuple(row)}" for row in RECALLS),
        *(
            f"INSERT INTO mentions VALUES ({BAKERY}, 'hook', '{item}', '{THEN}')"
            for item in (ids.digest(FLOUR), "entry")
        ),
    )

    def read(tx):
        card = sa.select(*tables.cards.c["session_id", "model", "digest", "vector"])
        queued = sa.select(*tables.search_queue.c["session_id", "version"])
        return list(map(tuple, tx.rows(card))), tx.pairs(queued), told(tx)

    cards, queued, was_told = after_opening(url, read)
    assert cards == [(LOAVES, "model", "digest", b"\x01\x02")]
    assert queued[LOAVES] == 2
    assert was_told == LINKS | {
        ("", "hook", FLOUR, FLOUR, False),
        ("", "hook", "entry", None, False),
    }


def test_an_old_backup_keeps_recall_links_and_keeps_the_revoked_out(database, tmp_path):
    def edit(table, columns, rows):
        if table == "recalls":
            rows += [dict(zip(columns, row, strict=True)) for row in RECALLS]
        if table == "tokens":
            account = {"kind": "account", "person": "issuer cat", "revoked_at": THEN}
            rows.append(rows[-1] | account | {"id": "gone", "hash": "gone", "name": "cat"})
            rows.append(rows[-1] | {"id": "by_admin", "hash": "out", "person": "issuer dan"})
        if table == "audit":
            revoked = {"actor": "ana", "action": "token.revoke", "subject": "by_admin of dan"}
            rows.append(rows[-1] | revoked | {"id": 1_000})

    url = restored(SECOND, database, tmp_path, edit)
    assert after_opening(url, told) == LINKS
    bars = sa.select(*tables.bars.c["value", "workspace_id"])
    assert after_opening(url, lambda tx: tx.pairs(bars)) == {"issuer cat": None}


def test_an_old_backup_joins_an_action_and_its_repeat_in_the_outcome(database, tmp_path):
    made = {}

    def edit(table, columns, rows):
        if table == "steps":
            outcome = next(row for row in rows if row["kind"] == "outcome")
            note, resolver = [row for row in rows if row["session_id"] == FLOUR][1:3]
            note |= {"kind": "next_action", "content": "Dry it", "superseded_by": None}
            outcome["details"]["completion"]["next_actions"] = ["Dry it."]
            outcome["details"]["resolvers"] = [resolver["id"]]
            made.update({note["id"]: resolver["id"]})

    url = restored(SECOND, database, tmp_path, edit)
    resolved = sa.select(*tables.steps.c["id", "resolved_by"])
    assert made.items() <= after_opening(url, lambda tx: tx.pairs(resolved)).items()


def test_a_migration_flags_a_step_by_its_keys_and_not_by_its_text(database):
    quoted = {"problem": '"next":false "summary": "is_edit":true "technique": "assignee"'}
    stated = {"next": False, "summary": "", "is_edit": True, "technique": "x", "assignees": [""]}
    stated["completion"] = {"next_actions": ["Go."]}
    update = "UPDATE steps SET details = '{}' WHERE session_id = '{}' AND version = {}"
    before_migrating(
        url := unpack_database(SECOND, database),
        *(
            update.format(json.dumps(details, separators=(",", ":")), LOAVES, version)
            for version, details in ((1, quoted), (2, stated))
        ),
    )
    query = sa.select(*tables.steps.c[tuple(steps.flags({}))]).filter_by(session_id=LOAVES)
    rows = after_opening(url, lambda tx: tx.rows(query.order_by(tables.steps.c.version)))
    assert (set(rows[0]), set(rows[1])) == ({False}, {True})


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda folder: folder.name)
@pytest.mark.parametrize("is_backup", [False, True])
def test_old_rows_become_what_this_release_would_store(database, tmp_path, release, is_backup):
    def check(tx):
        rows = [row._asdict() for row in tx.rows(tables.steps.select())]
        assert any(any(steps.flags(row["details"]).values()) for row in rows)
        assert all(steps.flags(row["details"]).items() <= row.items() for row in rows)
        assert set(tx.values(sa.select(tables.tokens.c.kind))) == {"token"}
        policies = sa.select(*tables.workspaces.c["secrets", "prune", "prune_empty"])
        assert set(map(tuple, tx.rows(policies))) == {("mask", "off", False)}
        keys = tx.rows(tables.retry_keys.select())
        assert keys
        assert all(key.created_at.tzinfo for key in keys)
        assert not any(key.digest for key in keys if key.scope.startswith("create "))

    if is_backup:
        after_opening(restored(release, database, tmp_path, lambda *_: None), check)
    else:
        after_opening(unpack_database(release, database), check)
