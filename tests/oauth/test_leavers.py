"""Access that was ended stays ended, until an admin lets the person back in."""

import asyncio
import json
import secrets

import pytest
import sqlalchemy as sa
from alembic import command as alembic
from alembic.config import Config

from tests.harness import waiting
from tests.oauth.flows import status_of
from tests.oauth.people import admit, invite, revoke, whoami
from tests.web.visitors import hidden_fields, secret_on, words
from thoughtline.db import engine, schema, tables, writes
from thoughtline.models import now
from thoughtline.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture
def name():
    """A bar on the whole server outlasts a test, so each has a leaver of its own."""
    return f"ana{secrets.token_hex(3)}"


@pytest.fixture
def linked(team, rivals, visitor, arrive, cat, domain, name):
    """The browser of a member of `team`, whom a rule has also admitted to `rivals`."""
    admit(rivals, "--domain", domain)
    arrive(browser := visitor(team, name), cat, "/account/link")
    assert (whoami(browser, team)[0], whoami(browser, rivals)[0]) == (name, cat["email"])
    return browser


def barred(team):
    listed = json.loads(team.cli("admit", "bars", "-w", team.name, "--json").stdout)
    return [each["name"] for each in listed if each["workspace"]]


def test_revoking_a_member_ends_their_account_in_every_workspace(
    team, rivals, linked, visitor, arrive, cat, domain, name
):
    script = secret_on(linked.submit(f"/account?workspace={rivals.name}", name="Script"))
    preview = team.cli("token", "revoke", "-m", name, "--dry-run").stderr
    assert (preview.count("Would revoke"), status_of(team.server, script)) == (4, 200)

    said = team.cli("token", "revoke", "-m", name).stderr
    assert (said.count("Revoked"), "still works" in said) == (4, False)
    waiting.until(lambda: status_of(team.server, script) == 401)
    waiting.until(lambda: whoami(linked, team) is whoami(linked, rivals) is None)

    with team.server.team() as later:
        admit(later, "--domain", domain)
        for claims in (cat, cat | {"email": f"new@{domain}"}, cat | {"sub": f"again {domain}"}):
            assert "An admin has ended your access" in words(arrive(visitor(team), claims))
        assert cat["email"] not in visitor(later, "root", "admin").read("/members")
        assert cat["email"] not in later.cli("audit", "-w", later.name).stdout


def test_revoking_in_one_workspace_lists_what_remains(team, rivals, linked, cat, name):
    said = revoke(team, name)
    assert f'account "{cat["email"]}" of {cat["email"]} in {rivals.name} still works' in said
    assert "No access of theirs remains" not in said
    waiting.until(lambda: whoami(linked, team) is None)
    assert whoami(linked, rivals)


def test_an_admin_reaches_the_workspaces_that_they_govern_and_no_other(
    team, rivals, linked, visitor, name
):
    admin = visitor(rivals, "root").sign_in(team.token("root", "admin"))
    assert rivals.name not in words(admin.submit("/members/revoke-all", holder=name))

    admin.sign_in(rivals.token("root", "admin")).sign_in(team.token("root", "admin"))
    here = admin.submit("/members/revoke-all", holder=name, only_here="on")
    assert f"in {rivals.name} still works" in words(here)
    # The box is not ticked this time, so more would end than was shown.
    again = admin.confirm(here)
    assert "Nothing has ended yet" in words(again)
    assert "has ended" in words(admin.confirm(again))
    waiting.until(lambda: whoami(linked, team) is whoami(linked, rivals) is None)


def test_a_namesake_with_another_account_is_left_alone(
    team, rivals, visitor, arrive, cat, domain, name
):
    other = {"sub": f"other {domain}", "email": f"other@{domain}"}
    arrive(visitor(team, name), cat, "/account/link")
    arrive(namesake := visitor(rivals, name), other, "/account/link")
    admin = visitor(rivals, "root", "admin").sign_in(team.token("root", "admin"))
    done = admin.confirm(admin.submit("/members/revoke-all", holder=name))
    assert f"{name} is another member, and keeps access to {rivals.name}" in words(done)
    assert whoami(namesake)


@pytest.mark.parametrize("by_id", [False, True])
def test_a_member_who_had_only_a_token_does_not_come_back_by_a_rule(
    team, visitor, arrive, cat, domain, by_id
):
    team.token("Cat Ruiz")
    team.revoke("Cat Ruiz") if by_id else revoke(team, "Cat Ruiz")
    admit(team, "--domain", domain)
    claims = cat | {"email": f"cat.ruiz@{domain}"}
    assert "a name like yours" in words(arrive(visitor(team), claims))
    arrive(colleague := visitor(team), claims, f"/sign-in/sso?{invite(team, 'Another Cat')}")
    assert whoami(colleague)[0] == "Another Cat"
    assert barred(team) == ["Cat Ruiz"]


@pytest.mark.parametrize(
    ("member", "user", "claims", "status"),
    [
        ("zoe", "zoe.okafor", {}, 403),
        ("okafor", "zoe_okafor", {}, 403),
        ("zokafor", "zoe.okafor", {}, 403),
        ("Zoë Okafor", "z.okafor", {}, 403),
        ("Zoe A. Okafor", "okafor.zoe", {}, 403),
        ("zoe", "u48213", {"name": "Okafor, Zoë"}, 403),
        ("zed", "u48213", {"preferred_username": "zed"}, 403),
        ("Zoe Okafor", "zoe.lindqvist", {"name": "Zoe Lindqvist"}, 303),
        ("zoe", "zoey", {"name": "Zoey Z"}, 303),
        ("---", "zoe", {"name": ""}, 303),
    ],
)
def test_a_leaver_is_known_by_any_usual_form_of_their_name(
    sqlite_team, visitor, arrive, cat, domain, member, user, claims, status
):
    admit(sqlite_team, "--domain", domain)
    sqlite_team.token(member)
    sqlite_team.revoke(member)
    person = cat | claims | {"email": f"{user}@{domain}"}
    assert arrive(visitor(sqlite_team), person).status_code == status


def test_a_leaver_with_only_a_personal_address_is_not_said_to_be_out(
    sqlite_team, visitor, arrive, domain, name
):
    admit(sqlite_team, "--domain", domain)
    personal = {"sub": name, "email": f"{name}@home.example"}
    arrive(visitor(sqlite_team, name), personal, "/account/link")
    assert "Bar their company address" in revoke(sqlite_team, name)


def test_revoking_a_token_named_by_an_address_leaves_its_account_alone(team, visitor, arrive, cat):
    team.token(cat["email"])
    arrive(visitor(team, "Kit"), cat, "/account/link")
    team.revoke(cat["email"])
    arrive(browser := visitor(team), cat)
    assert (whoami(browser), barred(team)) == (("Kit", team.name, "writer"), [])


def test_lifting_a_bar_does_not_hand_back_a_name_that_another_has_had(
    team, visitor, arrive, cat, domain, name
):
    admit(team, "--domain", domain)
    arrive(visitor(team, name), cat, "/account/link")
    revoke(team, name)
    successor = team.cli("token", "create", "-m", name, "--same-person").stdout.strip()
    team.connect(successor, private="true").call("create_session", title="The successor's own")
    team.cli("token", "revoke", successor)
    team.cli("admit", "lift", cat["email"], "-w", team.name)
    arrive(browser := visitor(team), cat)
    assert whoami(browser)[0] == cat["email"]
    assert "successor" not in browser.read("/")


def test_a_restore_keeps_out_an_account_that_came_and_was_revoked_after_the_backup(
    team, visitor, arrive, cat, domain, tmp_path
):
    admit(team, "--domain", domain)
    team.cli("backup", file := tmp_path / "backup.gz", "--workspace", team.name)
    arrive(visitor(team), cat)
    (account,) = json.loads(team.cli("token", "list", "-w", team.name, "--json").stdout)
    visitor(team, "root", "admin").submit("/members/revoke", token_id=account["id"])
    team.cli("workspace", "delete", team.name, "--yes")
    team.cli("restore", file)
    assert "has ended your access" in words(arrive(visitor(team), cat))


def test_a_restore_ends_the_tokens_of_someone_who_left_while_the_workspace_was_gone(
    team, rivals, visitor, arrive, cat, name, tmp_path
):
    theirs, others = [team.token(name), team.token("Kit")], team.token("ben")
    arrive(visitor(team).sign_in(theirs[1]), cat, "/account/link")
    arrive(visitor(rivals, name), cat, "/account/link")
    team.cli("backup", file := tmp_path / "backup.gz", "--workspace", team.name)
    team.cli("workspace", "delete", team.name, "--yes")
    team.cli("token", "revoke", "-m", name)
    assert name in team.cli("restore", file).stderr.partition("Barred from every workspace")[2]
    assert [status_of(team.server, token) for token in (*theirs, others)] == [401, 401, 200]


def test_an_address_that_is_not_known_is_asked_for(team, visitor, arrive, cat, domain, name):
    admit(team, "--domain", domain)
    team.token(name)
    assert f"Their address is not known, so a rule of {team.name}" in revoke(team, name)
    assert "not known" not in revoke(team, name, "--address", cat["email"].upper())
    assert arrive(visitor(team), cat).status_code == 403
    assert "is not an address" in team.cli("admit", "bar", name, check=False).stderr


def test_a_bar_on_an_address_holds_until_it_is_lifted(team, visitor, arrive, cat, domain):
    admin = visitor(team, "root", "admin")
    admit(team, "--group", domain)
    claims = cat | {"groups": [domain], "email_verified": False}
    earlier = invite(team, cat["email"].title())
    question = admin.submit("/members/revoke-all", address=cat["email"])
    admin.post(question.url, data=admin.fields("/account") | _shown(question, cat["email"]))
    assert f"the address {cat['email']}" in admin.read("/members")
    assert arrive(visitor(team), claims).status_code == 403
    assert "no longer works" in admin.read(f"/join?{earlier}")

    admin.submit("/members/lift", holder=cat["email"].title())
    assert barred(team) == []
    arrive(browser := visitor(team), claims, f"/sign-in/sso?{invite(team, 'Cat')}")
    assert whoami(browser)[0] == "Cat"
    assert "Revoked" in team.cli("admit", "bar", cat["email"], "-w", team.name).stderr
    waiting.until(lambda: whoami(browser) is None)


def _shown(question, address):
    return {"version": hidden_fields(question)["version"], "address": address, "confirmed": ""}


def test_an_account_that_takes_a_barred_address_is_ended(team, visitor, arrive, cat, domain):
    admit(team, "--domain", domain)
    arrive(browser := visitor(team), cat)
    team.cli("admit", "bar", f"dog@{domain}")
    assert arrive(visitor(team), cat | {"email": f"Dog@{domain}"}).status_code == 403
    waiting.until(lambda: whoami(browser) is None)


def test_a_revoked_account_is_not_linked_again_with_a_token(
    team, rivals, visitor, arrive, cat, domain, name
):
    token = team.token(name)
    arrive(visitor(team).sign_in(token), cat, "/account/link")
    listed = json.loads(team.cli("token", "list", "-w", team.name, "--json").stdout)
    (account,) = (each["id"] for each in listed if each["kind"] == "account")
    assert "keeps access as writer, through a token" in team.cli("token", "revoke", account).stderr

    for browser in (visitor(team).sign_in(token), visitor(team, "someone else")):
        assert "has ended the access" in words(arrive(browser, cat, "/account/link"))
    admit(rivals, "--domain", domain)
    assert f"ended your access to {rivals.name}" in words(arrive(visitor(team), cat))
    team.cli("admit", "lift", cat["email"])
    arrive(browser := visitor(team).sign_in(token), cat, "/account/link")
    assert "You are linked to" in browser.read("/account")


def test_revoking_one_of_two_accounts_names_the_other(team, rivals, linked, cat):
    said = team.cli("token", "revoke", linked.fields("/account")["token_id"]).stderr
    assert f"of {cat['email']} in {rivals.name} still works" in said
    assert whoami(linked, rivals)


def test_only_a_later_invitation_for_the_same_member_outranks_a_bar(
    team, rivals, linked, visitor, arrive, cat, name
):
    team.cli("token", "revoke", "-m", name)
    others = invite(team, "A new colleague")
    assert f'invitation as "{name}"' in words(arrive(visitor(team), cat, f"/sign-in/sso?{others}"))
    assert "You are invited" in visitor(team).read(f"/join?{others}")

    arrive(visitor(team), cat, f"/sign-in/sso?{invite(team, name, '--same-person')}")
    arrive(browser := visitor(team), cat)
    assert (whoami(browser, team)[0], whoami(browser, rivals), barred(team)) == (name, None, [])


def test_lifting_a_bar_gives_back_the_member_and_none_of_their_tokens(
    team, rivals, linked, visitor, arrive, cat, name
):
    script = secret_on(linked.submit(f"/account?workspace={rivals.name}", name="Script"))
    team.cli("token", "revoke", "-m", name)
    said = team.cli("admit", "lift", cat["email"], "-w", rivals.name).stderr
    assert "still barred on the whole server" in said
    assert arrive(visitor(team), cat).status_code == 403

    team.cli("admit", "lift", name)
    arrive(browser := visitor(team), cat)
    assert whoami(browser) == (cat["email"], rivals.name, "writer")
    assert (status_of(team.server, script), barred(team)) == (401, [])
    assert "there is no bar" in team.cli("admit", "lift", name, check=False).stderr


def test_what_a_leaver_gave_to_others_is_listed(sqlite_team, visitor, domain, name):
    admin = visitor(sqlite_team, name, "admin")
    admin.submit("/members", member="bot")
    admin.submit("/members/invite", member="friend")
    admin.submit("/members/admit", value=domain)
    said = revoke(sqlite_team, name)
    for remains in ("token of bot", "invitation of friend", f"domain {domain}", "no admin"):
        assert remains in said


def test_a_leavers_name_is_handed_over_only_by_choice(team, visitor):
    team.join("ana", private="true").call("create_session", title="My own notes")
    assert team.cli("token", "create", "-m", "ana").returncode == 0
    assert "who has access" in team.cli("invite", "ana", check=False).stderr
    revoke(team, "ana")
    for giving in (["invite", " ana"], ["token", "create", "-m", "ana"]):
        refused = team.cli(*giving, check=False)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert "their 1 private session" in refused.stderr
        assert "--same-person" in refused.stderr
    admin = visitor(team, "root", "admin")
    for path in ("/members/invite", "/members"):
        question = admin.submit(path, member="ana")
        assert "their 1 private session" in words(question)
        assert "tl_" not in question.text
    assert "My own notes" in visitor(team).sign_in(secret_on(admin.confirm(question))).read("/")


def test_a_token_is_renewed_and_an_invitation_sent_again_with_no_question(sqlite_team):
    sqlite_team.join("bot").call("create_session", title="Nightly run")
    sqlite_team.revoke("bot")
    assert sqlite_team.cli("token", "create", "-m", "bot").stdout.startswith("tl_")
    sqlite_team.cli("token", "revoke", invite(sqlite_team, "cat").partition("=")[2])
    assert invite(sqlite_team, "cat")


@pytest.mark.slow
def test_bars_are_in_a_backup(
    team, linked, database, start_server, provider, visitor, arrive, cat, domain, name, tmp_path
):
    team.cli("token", "revoke", "-m", name)
    team.cli("admit", "bar", f"dog@{domain}")
    admit(team, "--domain", domain)
    team.cli("backup", str(file := tmp_path / "backup.gz"), "--workspace", team.name)
    other = start_server(database.create(), **provider.settings)
    other.cli("restore", str(file))
    with other.team() as there:
        for claims in (cat, cat | {"sub": "dog", "email": f"dog@{domain}"}):
            assert "has ended your access" in words(arrive(visitor(there), claims))


@pytest.mark.slow
def test_an_upgrade_bars_a_revoked_account_wherever_its_revoker_had_a_say(
    database, start_server, provider, visitor, arrive, cat, domain
):
    @writes
    def store_as_before(tx):
        config = Config(attributes={"connection": tx.connection})
        config.set_main_option("script_location", str(schema.MIGRATIONS))
        alembic.upgrade(config, "0008")
        then = {"created_at": now()}
        tx.run(tables.workspaces.insert().values(id=9, name="old", knowledge_version=0, **then))
        tx.run(tables.members.insert().values(workspace_id=9, name="cat", **then))
        for name in ("dog", "root"):
            tx.run(tables.members.insert().values(workspace_id=9, name=name, **then))
        for name, person, revoker in (("cat", cat, "operator"), ("dog", dog, "root")):
            account = {"id": name.ljust(8, "0"), "hash": name, "kind": "account", "role": "writer"}
            account |= {"member": name, "name": person["email"], "revoked_at": now()}
            account["person"] = f"{provider.issuer} {person['sub']}"
            tx.run(sa.insert(tables.tokens).values(workspace_id=9, **account, **then))
            event = {"actor": revoker, "action": "token.revoke", "subject": f"{account['id']} (…)"}
            tx.run(tables.audit.insert().values(workspace_id=9, workspace="old", **event, **then))

    async def prepare():
        await store_as_before(db := engine.create(Settings(database_url=url)))
        await db.close()

    url, dog = database.create(), cat | {"sub": "dog", "email": f"dog@{domain}"}
    asyncio.run(prepare())
    with start_server(url, **provider.settings).team() as later:
        admit(later, "--domain", domain)
        assert "has ended your access" in words(arrive(visitor(later), cat))
        admit(later, "--domain", domain, "-w", "old")
        arrive(browser := visitor(later), dog)
        assert "has ended your access to old" in browser.read("/")
        assert whoami(browser)[1] == later.name
        later.cli("admit", "lift", "cat")
        assert arrive(visitor(later), cat).status_code == 303
