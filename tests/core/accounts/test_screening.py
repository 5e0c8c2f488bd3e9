"""Credentials on their way in: through every tool, in files and from commands."""

import json

import pytest

from tests.formats import files
from tests.harness import fakes, traces
from tests.tools import calls, examples
from thoughtline.core.accounts import audit, policies
from thoughtline.tools import catalog
from thoughtline.tools.calling.registry import Effect

MASKED = "[masked GitHub token]"


def set_rule(team, rule):
    team.run(lambda db: policies.change(db, team.operator, secrets=rule))


def audited(team):
    events = team.run(lambda db: audit.latest(db, team.operator))
    return [(e.actor, e.action, e.subject) for e in events if e.action.startswith("credential")]


def filled(schema, said):
    """A value of this schema with `said` in all of its free text, or None if it has none."""
    if "items" in schema:
        return [item] if (item := filled(schema["items"], said)) else None
    if "properties" in schema:
        parts = {n: filled(p, said) for n, p in schema["properties"].items() if "step_id" not in n}
        return {name: part for name, part in parts.items() if part}
    return said if schema.get("type", "string") == "string" and "enum" not in schema else None


def test_no_argument_of_any_tool_stores_a_credential(sqlite_team):
    ana, token = sqlite_team.join("ana", role="admin", toolsets="all"), fakes.github_token()
    made, accepted = examples.furnish(ana), 0
    for tool in sorted(catalog.TOOLS, key=lambda tool: tool.effect.value):
        for name, schema in tool.schema["properties"].items():
            if not (value := filled(schema, f"{accepted} {token}")):
                continue
            ana.result("reopen_session", session_id=made["sessionid"])
            usual = examples.required(tool.name, made, tool.effect is Effect.ADDS and ana)
            result = ana.result(tool.name, **usual | {name: value})
            if not (result.is_error or tool.effect is Effect.READS or name in tool.verbatim):
                assert "GitHub token" in calls.warned(result.structured_content), (tool.name, name)
                assert token not in examples.as_text(result)
                accepted += 1
        assert traces.columns_with(sqlite_team, token[4:]) == set(), tool.name

    assert accepted > 20


def test_a_pasted_password_reaches_no_title_and_a_retry_is_stored_once(team, ana):
    secret = fakes.password()
    said = f"Let me think. Checkout cannot reach {fakes.url(secret)} since the deploy."
    first, again = calls.think(ana, said), calls.think(ana, said)
    session = first["sessionId"]
    note = {"request_id": "once", "sources": [{"uri": fakes.url(secret)}]}
    receipts = [calls.add(ana, session, said, **note) for _ in range(2)]

    assert first["warnings"] == ["Credentials are not stored here, so this was masked: password."]
    assert again["sessionId"] == session
    assert receipts[0] == receipts[1]
    assert calls.contents(ana, session) == [said.replace(secret, "[masked password]")] * 2
    assert traces.columns_with(team, secret) == set()
    assert audited(team)[-1] == ("ana", "credential.mask", "password, in sequentialthinking")


def test_warn_and_off_store_what_was_written_and_a_change_holds_at_once(team, ana):
    said = f"CI uses {fakes.github_token()}"
    session = calls.create(ana)
    replies = []
    for rule in ("warn", "off", "mask"):
        set_rule(team, rule)
        replies.append(calls.warned(calls.add(ana, session, said)))

    assert calls.contents(ana, session) == [said, said, f"CI uses {MASKED}"]
    assert "(GitHub token), which the workspace stores as it is" in replies[0]
    assert replies[1] == ""
    assert "masked" in replies[2]
    assert [action for _, action, _ in audited(team)] == [
        f"credential.{rule}" for rule in ("mask", "warn")
    ]


def test_knowledge_is_masked_at_any_depth_and_loses_no_entry(solo):
    one, other = fakes.github_token(), fakes.github_token()
    value = {one: "ana", other: "ben", "ci": [{"Authorization": f"Bearer {fakes.jwt()}"}, 7]}
    first, again = (solo.call("set_knowledge", key="bots", value=value) for _ in range(2))

    assert first["value"] == {
        MASKED: "ana",
        f"{MASKED} (2)": "ben",
        "ci": [{"Authorization": "Bearer [masked JWT]"}, 7],
    }
    assert "GitHub token, JWT" in calls.warned(first)
    assert not again["changed"]


def test_a_value_is_masked_by_the_key_beside_it_or_above_it(team, ana):
    secret, marker = fakes.password(), "[masked password]"
    nested = {"user": "app", "password": secret, "env": [{"name": "DB_PASS", "value": secret}]}
    ana.call("set_knowledge", key="a.password", value=secret)
    ana.call("set_knowledge", key="b", value=nested | {"max_tokens": 512})
    ana.call("set_knowledge", entries=[{"key": "c.password", "value": {"prod": [secret]}}])
    ana.call("import_session", content=json.dumps({"projectKnowledge": {"d": {"passwd": secret}}}))
    ana.call("set_knowledge", key="e.password", value="It is in the vault.")

    assert [entry["value"] for entry in ana.call("get_knowledge")["entries"]] == [
        marker,
        json.loads(json.dumps(nested).replace(secret, marker)) | {"max_tokens": 512},
        {"prod": [marker]},
        marker,
        "It is in the vault.",
    ]
    assert traces.columns_with(team, secret) == set()


def test_a_long_thought_is_masked_too(solo):
    said = "The pool is full. " * 5_000
    session = calls.think(solo, f"password={fakes.password()} {said}")["sessionId"]
    assert calls.contents(solo, session)[0].startswith("password=[masked password] The pool")


def test_yaml_that_is_sent_in_parts_keeps_its_shape(solo):
    parts = [f"projectKnowledge:\n  db.password: {fakes.password()}\n  db.user: app\n", "  a: b\n"]
    for number, part in enumerate(parts, 1):
        solo.call("import_session", content=part, upload="u", part=number, parts=2)
    entry = solo.call("get_knowledge", key="db.password")["entries"][0]
    assert entry["value"] == "[masked password]"


def test_a_connections_project_is_masked_too(sqlite_team):
    token = fakes.github_token()
    calls.think(sqlite_team.join("ana", project=token), "Checkout is slow.")
    calls.think(sqlite_team.join("ben"), "Checkout is slow.", repository=token)
    assert traces.columns_with(sqlite_team, token) == set()


def files_with(said):
    handoff = files.Branches().think(said).branch(f"try {said}").think(said).merge(f"try {said}")
    source = {"uri": said, "locator": "", "excerpt": said}
    notes = [files.note("a", said) | {"sources": [source]}]
    staged = [files.staged(1, said, tags=[said], id=None)]
    return [
        handoff.handoff(),
        files.pretty(files.notes_archive(notes, completion={"outcome": said}) | {"title": said}),
        files.staged_store(staged).replace("/", "\\/"),
        files.pretty(files.lateral(1, said)),
        f"projectKnowledge:\n  database: {said}\n",
    ]


@pytest.mark.parametrize("first_rule", ["mask", "warn"])
def test_files_are_masked_and_a_repeated_import_adds_nothing(sqlite_team, solo, first_rule):
    secret = fakes.password()
    # An automatic title ends in the middle of this password.
    said = "Checkout fails with " + fakes.url(secret, scheme="p" * 60)
    for content in files_with(said):
        set_rule(sqlite_team, first_rule)
        first = solo.call("import_session", content=content)
        listed = solo.call("list_sessions")
        set_rule(sqlite_team, "mask")
        again = solo.call("import_session", content=content)

        assert first["added_count"]
        assert "password" in calls.warned(first)
        assert again["added_count"] == 0
        assert solo.call("list_sessions") == listed
    assert bool(traces.columns_with(sqlite_team, secret[:8])) == (first_rule == "warn")


def test_the_parts_of_an_upload_are_masked_wherever_the_file_is_cut(sqlite_team, solo):
    token, key = fakes.github_token(), fakes.private_key()
    said = f"First {token}, then {key}, then {fakes.jwt()}."
    start = json.dumps(files.notes_archive([files.note("a", said)])).index("then")
    for cut in range(0, len(said), 23):
        content = json.dumps(files.notes_archive([files.note(cut, said)], name=cut))
        upload = {"upload": "u", "parts": 2}
        solo.call("import_session", content=content[: start + cut], part=1, **upload)
        assert cut or traces.columns_with(sqlite_team, token) == set()
        done = solo.call("import_session", content=content[start + cut :], part=2, **upload)

        assert calls.contents(solo, done["session_id"]) == [
            f"First {MASKED}, then [masked private key], then [masked JWT]."
        ], cut


def test_a_dry_run_knows_a_value_that_was_masked_by_its_key(command, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"db": {"password": fakes.password()}}))
    command("knowledge", "import", "config.json")
    assert "1 unchanged" in command("knowledge", "import", "config.json", "--dry-run").stdout


def test_commands_mask_and_say_so(command, tmp_path):
    token = fakes.github_token()
    (tmp_path / "config.json").write_text(json.dumps({"projectKnowledge": {"ci": token}}))

    assert "GitHub token" in command("knowledge", "set", "bot", token).stderr
    assert "GitHub token" in command("import", "config.json").stdout
    assert "1 unchanged" in command("knowledge", "import", "config.json").stdout
    assert "1 unchanged" in command("knowledge", "import", "config.json", "--dry-run").stdout
    assert [e["value"] for e in json.loads(command("knowledge", "list", "--json").stdout)] == [
        MASKED
    ] * 2
    refusal = command("token", "create", "--member", token).stderr
    assert "is a credential" in refusal
    assert token not in refusal
