"""Workspaces and tokens: making them, presenting them, and taking them away."""

import asyncio
import functools
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from tests.harness import databases, raw, waiting
from thoughtline.core.access import leaving
from thoughtline.core.accounts import accounts, audit, bars, grants, members, token_cache, tokens
from thoughtline.core.upkeep import workspace_deletion
from thoughtline.db import tables
from thoughtline.db.database import Mode
from thoughtline.errors import Forbidden, InvalidInput, NotFound
from thoughtline.models import Role, now
from thoughtline.settings import Settings


def rows(team, query):
    return team.run(lambda db: db.run(Mode.READ, lambda tx: tx.rows(query)))


def test_commands_take_a_token_through_its_life(server, command):
    run = functools.partial(command, database_url=server.database_url, member="ops")
    assert run("workspace", "create", "Équipe 7").returncode == 0
    made = run("token", "create", "--workspace", "Équipe 7", "--member", "ana")
    assert re.fullmatch(r"tl_\w{48}\n", made.stdout)
    secret = made.stdout.strip()
    assert raw.post(server, secret).status_code == 200

    (listed,) = json.loads(run("token", "list", "--workspace", "Équipe 7", "--json").stdout)
    assert (listed["member"], listed["role"], listed["status"]) == ("ana", "writer", "active")
    assert listed["id"] in run("token", "list").stdout

    assert run("token", "revoke", secret).returncode == 0
    assert run("token", "revoke", listed["id"]).returncode == 0
    waiting.until(lambda: raw.post(server, secret).status_code == 401)

    assert "--yes" in run("workspace", "delete", "Équipe 7").stderr
    assert "Équipe 7" in run("workspace", "list").stdout
    assert run("workspace", "delete", "Équipe 7", "--yes").returncode == 0
    assert "Équipe 7" not in run("workspace", "list").stdout

    record = json.loads(run("audit", "--workspace", "Équipe 7", "--json").stdout)
    actions = ["workspace.delete", "token.revoke", "token.create", "workspace.create"]
    assert [(event["actor"], event["action"]) for event in record] == [("ops", a) for a in actions]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["token", "create", "-w", "nowhere", "-m", "ana"], "NOT_FOUND: there is no workspace"),
        (["token", "create", "-m", "two\nlines"], "INVALID_INPUT: a member's name"),
        (["token", "create", "-m", "ana", "--expires", "soon"], 'INVALID_INPUT: "soon" is not'),
        (["token", "create", "-m", "ana", "--expires", "2001-01-01"], "INVALID_INPUT: that expiry"),
        (["token", "revoke", "tl_nothing"], "NOT_FOUND: there is no such token"),
        (["token", "revoke"], "INVALID_INPUT: give either"),
        (["token", "revoke", "tl_nothing", "-m", "ana"], "INVALID_INPUT: give either"),
        (["token", "revoke", "-m", "nobody"], "NOT_FOUND: there is no member"),
        (["token", "revoke", "-m", "nobody", "-w", "default"], "NOT_FOUND: there is no member"),
        (["workspace", "create", " "], "INVALID_INPUT: a workspace's name"),
        (["workspace", "create", "default"], "CONFLICT: there is a workspace"),
        (["workspace", "delete", "nowhere", "--yes"], "NOT_FOUND: there is no workspace"),
    ],
)
def test_a_bad_admin_command_fails_in_one_line(plain, command, arguments, expected):
    done = command(*arguments, database_url=plain.database_url)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith(expected)


def test_revoking_a_member_ends_all_their_access_and_nobody_elses(team, rivals, command):
    run = functools.partial(command, database_url=team.server.database_url)
    # The bar on this name outlasts the test, so no other test may use one like it.
    name = f"noëlle of {team.name}"
    here = [team.token(name), team.token(name, "admin")]
    elsewhere, namesake = rivals.token(name), team.token(name.upper())

    def statuses():
        return [raw.post(team.server, each).status_code for each in (*here, elsewhere, namesake)]

    done = run("token", "revoke", "--member", name, "--workspace", team.name)
    assert done.stderr.count("Revoked") == 2
    assert f"Warning: {name.upper()} is another member" in done.stderr
    waiting.until(lambda: statuses() == [401, 401, 200, 200])
    events = team.run(lambda db: audit.latest(db, team.operator))
    assert [event.action for event in events].count("token.revoke") == 2

    done = run("token", "revoke", "--member", name)
    assert done.stderr.count("Revoked") == 1
    waiting.until(lambda: statuses() == [401, 401, 401, 200])


def test_a_new_name_that_differs_only_in_case_is_warned_of_once(sqlite_team, command):
    def warning(name):
        where = {"database_url": sqlite_team.server.database_url, "workspace": sqlite_team.name}
        made = command("token", "create", "--member", name, **where)
        assert re.fullmatch(r"tl_\w{48}\n", made.stdout)
        return made.stderr

    assert "Warning" not in warning("émile") + warning("emile")
    assert re.match('Warning: "Émile" .* from "?émile"? only in case', warning(" Émile"))
    assert "Warning" not in warning("Émile")


def test_expiries_are_spans_or_dates():
    assert tokens.parse_expiry("never") is None
    assert tokens.parse_expiry("2040-01-31") == datetime(2040, 1, 31, tzinfo=UTC)
    assert tokens.parse_expiry("2040-01-31T02:00+02:00") == datetime(2040, 1, 31, tzinfo=UTC)
    assert round((tokens.parse_expiry("90D") - now()) / timedelta(days=1)) == 90
    with pytest.raises(InvalidInput):
        tokens.parse_expiry("999999y")


def test_only_a_hash_of_the_token_is_stored(team):
    secret = team.token("ana")
    stored = repr([rows(team, table.select()) for table in (tables.tokens, tables.audit)])
    assert grants.hashed(secret) in stored
    assert secret.removeprefix("tl_") not in stored


@pytest.mark.parametrize(
    ("header", "fault"),
    [
        (None, "missing"),
        ("Bearer", "missing"),
        ("Bearer ${THOUGHTLINE_TOKEN}", "unexpanded"),
        ("Bearer ${env:THOUGHTLINE_TOKEN}", "unexpanded"),
        ("Bearer $THOUGHTLINE_TOKEN", "unexpanded"),
        ("Bearer %THOUGHTLINE_TOKEN%", "unexpanded"),
        ("${THOUGHTLINE_AUTH}", "unexpanded"),
        ("Bearer tl_0123", "unknown"),
        ("Bearer sk-something-else", "unknown"),
        ("Basic YTpi", "malformed"),
    ],
)
@pytest.mark.parametrize("path", ["/mcp", "/sse", "/messages"])
def test_a_401_names_the_fault(plain, path, header, fault):
    response = raw.post(plain, None, path=path, headers={"Authorization": header} if header else {})
    assert response.status_code == 401
    assert response.headers["WWW-Authenticate"].startswith("Bearer")
    assert re.match(f"UNAUTHORIZED: .*{fault}", raw.refusal(response))


def test_revocation_reaches_every_replica_and_ends_its_streams(team, server, replica):
    secret, other = team.token("ana"), team.token("ben")
    with raw.sse(replica, secret) as legacy, raw.listen(server, secret) as listening:
        team.revoke("ana")
        assert legacy.data() is None
        assert "result" in listening.message()
        assert listening.data() is None
    for each in (server, replica):
        assert "revoked" in raw.refusal(raw.post(each, secret))
        assert raw.post(each, other).status_code == 200


def test_expiry_ends_a_stream_and_last_use_is_recorded(sqlite_team, plain):
    secret = sqlite_team.token("ana", expires_at=now() + timedelta(seconds=1.5))
    with raw.sse(plain, secret) as stream:
        assert stream.endpoint
        assert stream.data() is None
    assert "expired" in raw.refusal(raw.post(plain, secret))
    listing = functools.partial(grants.list_all, caller=sqlite_team.operator)
    waiting.until(lambda: sqlite_team.run(listing)[0].last_used_at)


def test_a_token_is_trusted_for_under_five_seconds_even_if_no_announcement_comes(team, monkeypatch):
    assert token_cache.TRUST_SECONDS < 5
    secret = team.token("ana")
    unannounced = tables.tokens.update().filter_by(hash=grants.hashed(secret))

    async def revoke_quietly(db):
        checks = token_cache.TokenCache(db, Settings(_env_file=None))
        await checks.authenticate(secret)
        await db.run(Mode.WRITE, lambda tx: tx.run(unannounced.values(revoked_at=now())))
        monkeypatch.setattr(token_cache, "TRUST_SECONDS", 3600)
        assert (await checks.authenticate(secret)).member == "ana"
        monkeypatch.setattr(token_cache, "TRUST_SECONDS", 0)
        with pytest.raises(token_cache.Unauthorized, match="revoked"):
            await checks.authenticate(secret)

    team.run(revoke_quietly)


def test_only_an_admin_of_the_workspace_manages_its_tokens(team, rivals):
    writer, admin, others = team.caller("ana"), rivals.operator, team.caller("ben").grant_id
    for attempt in (
        lambda db: tokens.create(db, writer, "ana", Role.ADMIN),
        lambda db: grants.list_all(db, writer),
        lambda db: members.list_names(db, writer),
        lambda db: leaving.revoke(db, writer, others),
        lambda db: leaving.end(db, leaving.Request([writer], [], writer.member, [])),
        lambda db: bars.lift(db, [writer], writer.member),
        lambda db: workspace_deletion.delete(db, writer),
        lambda db: audit.latest(db, writer),
    ):
        with pytest.raises(Forbidden):
            team.run(attempt)
    with pytest.raises(NotFound):
        team.run(lambda db: leaving.revoke(db, admin, writer.grant_id))
    assert team.run(lambda db: grants.list_all(db, admin)) == []


def test_deleting_a_workspace_leaves_only_its_audit_record(team, rivals, server):
    ana, rival = team.join("ana"), rivals.join("rex")
    for member in (ana, rival):
        member.call("create_session", title="Cold cache", request_id="once")
        member.call("sequentialthinking", **raw.thought())
        member.call("set_knowledge", key="cache", value="Redis")
    team.run(lambda db: workspace_deletion.delete(db, team.operator))

    def tables_with_rows_of(owner):
        owned = [table for table in tables.metadata.sorted_tables if "workspace_id" in table.c]
        mine = {"workspace_id": owner.operator.workspace_id}
        return {table.name for table in owned if rows(team, sa.select(table).filter_by(**mine))}

    assert tables_with_rows_of(team) == {"audit"}
    assert {"steps", "knowledge", "retry_keys"} <= tables_with_rows_of(rivals)
    waiting.until(lambda: raw.post(server, ana.token).status_code == 401)


def test_replicas_that_start_together_make_one_workspace_and_one_token(database):
    url = database.create()

    async def start():
        async with databases.connect(url) as db:
            return await accounts.set_up(db, "ops")

    async def start_four():
        secrets = await asyncio.gather(*(start() for _ in range(4)))
        async with databases.connect(url) as db:
            return secrets, await accounts.list_workspaces(db)

    secrets, workspaces = asyncio.run(start_four())
    assert len([secret for secret in secrets if secret]) == 1
    assert [(each.name, each.members) for each in workspaces] == [("default", 1)]
