"""Clients, accounts and invitations through a backup, a sweep and their workspace's deletion."""

import gzip
import json

import pytest
import sqlalchemy as sa

from tests.oauth import people
from tests.oauth.flows import OAuthClient, error_of, status_of
from tests.web.visitors import secret_on
from thoughtline.core.upkeep import expiry
from thoughtline.db.tables import admission_rules, oauth_secrets, tokens
from thoughtline.models import now


@pytest.mark.slow
def test_a_restore_keeps_what_depends_on_what_and_no_clients_secret(
    team, visitor, database, start_server, tmp_path
):
    first = team.token("ana")
    browser = visitor(team).sign_in(first)
    second = secret_on(browser.submit("/account", name="Script"))
    third = secret_on(visitor(team).sign_in(second).submit("/account", name="Other"))
    issued = OAuthClient(team.server).tokens(browser)
    invitation = team.cli("invite", "cat").stdout.strip().rpartition("/")[2]
    team.cli("admit", "add", "--group", team.name)
    team.cli("backup", str(file := tmp_path / "backup.gz"), "--workspace", team.name)
    stored = gzip.decompress(file.read_bytes()).decode()
    assert not any(each[-48:] in stored for each in (third, invitation, issued["refresh_token"]))

    other = start_server(database.create(), oauth=True)
    other.cli("restore", str(file))
    assert (status_of(other, third), status_of(other, issued["access_token"])) == (200, 401)
    assert other.http.get(f"/{invitation}").status_code == 200
    rules = json.loads(other.cli("admit", "list", "--json", workspace=team.name).stdout)
    assert [rule["value"] for rule in rules] == [team.name]
    other.cli("token", "revoke", first)
    listed = json.loads(other.cli("token", "list", "--json", "-w", team.name).stdout)
    assert [each["status"] for each in listed if each["member"] == "ana"] == ["revoked"] * 4


def test_a_sweep_and_a_deleted_workspace_leave_no_secret_behind(team, visitor):
    client, server = OAuthClient(team.server), team.server
    issued = client.tokens(visitor(team, "ana"))
    team.cli("admit", "add", "--group", team.name)
    (grant,) = server.sql(sa.select(tokens.c.id).filter_by(client_id=client.id))
    kinds = sa.select(oauth_secrets.c.kind).filter_by(token_id=grant.id).order_by("kind")
    server.sql(
        oauth_secrets.update().filter_by(token_id=grant.id, kind="code").values(expires_at=now())
    )
    server.run(expiry.sweep)
    assert [row.kind for row in server.sql(kinds)] == ["access", "refresh"]

    team.cli("workspace", "delete", team.name, "--yes")
    assert not server.sql(kinds)
    assert not server.sql(admission_rules.select().filter_by(value=team.name))
    assert error_of(client.refresh(issued)) == "invalid_grant"


@pytest.mark.slow
def test_a_restore_keeps_later_bars_lifts_and_unlinking(
    team, visitor, arrive, cat, domain, tmp_path
):
    ana, dan, eve, fay, gus = (
        cat | {"sub": f"{name} {domain}", "email": f"{name}@{domain}"}
        for name in ("ana", "dan", "eve", "fay", "gus")
    )
    people.admit(team, "--domain", domain)
    arrive(linked := visitor(team, "ana"), ana, "/account/link")
    scripts = []
    for person in (cat, eve, gus):
        arrive(browser := visitor(team), person)
        scripts.append(secret_on(browser.submit("/account", name="Script")))
    team.cli("admit", "bar", fay["email"])
    team.cli("backup", file := tmp_path / "backup.gz", "--workspace", team.name)

    account = linked.fields("/account")["token_id"]
    linked.confirm(linked.submit("/account/unlink", token_id=account))
    people.revoke(team, cat["email"])
    team.cli("admit", "bar", dan["email"], "-w", team.name)
    people.revoke(team, eve["email"])
    team.cli("admit", "lift", eve["email"], "-w", team.name)
    team.cli("admit", "lift", fay["email"])
    team.cli("workspace", "delete", team.name, "--yes")
    team.cli("admit", "bar", gus["email"])
    assert "came back for: ana, the domain" in team.cli("restore", file).stderr

    assert [status_of(team.server, script) for script in scripts] == [401] * 3
    assert [arrive(visitor(team), each).status_code for each in (cat, dan, gus)] == [403] * 3
    for person in (ana, eve, fay):
        arrive(browser := visitor(team), person)
        assert people.whoami(browser)[0] == person["email"]
