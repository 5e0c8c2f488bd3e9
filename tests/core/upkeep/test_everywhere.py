"""An admin takes a text out of a whole workspace, and nothing else is harmed."""

import json
import zlib
from urllib.parse import quote

import pytest

from tests.harness import fakes, index_check, traces, waiting
from tests.tools import calls
from thoughtline.core.accounts import audit, policies
from thoughtline.core.derived import refresh, segments
from thoughtline.core.derived.service import Meaning
from thoughtline.core.upkeep import inventory, redaction, rewriting
from thoughtline.db import tables
from thoughtline.db.database import Mode

FORMATS = ("json", "markdown", "mermaid", "decision")


def redact(root, text, **options):
    return root.call("redact", text=text, everywhere=True, **options)


def rows(team, table):
    query = table.select().filter_by(workspace_id=team.operator.workspace_id)
    return team.run(lambda db: db.run(Mode.READ, lambda tx: tx.rows(query)))


def spread(team, secret):
    """Writes `secret` into every column that can hold it. Returns the author and the session."""
    ana = team.join("ana", project=f"shop {secret}", toolsets="all")
    ana.call("set_knowledge", key=f"db.{secret}", value={secret: [secret]}, keywords=[secret])
    for key in (f"old.{secret}", "database"):
        ana.call("set_knowledge", key=key, value=secret)
        ana.call("delete_knowledge", key=key)
    session = calls.think(ana, f"Checkout logs in with {secret} and is refused.")["sessionId"]
    calls.branch(ana, f"rotate {secret}")
    calls.think(ana, f"Perhaps {secret.upper()} has expired.", summary=secret)
    calls.merge(ana, f"rotate {secret}", conclusion=f"{secret} had expired.")
    calls.branch(ana, f"keep {secret}")
    source = {"uri": fakes.url(secret), "locator": secret, "excerpt": secret}
    ana.call("set_knowledge", key=f"vault.{secret}", value="In the vault", keywords=["vault"])
    note = {"sources": [source], "request_id": secret, "branch_id": f"keep {secret}"}
    calls.add(ana, session, f"Put {secret} in the vault.", "assumption", **note)
    ana.call("generate_unreasonable_thought", problem=secret, sessionId=session)
    ana.call("sequentialthinking_handoff", note=f"Try {secret}.")
    # An archive's handoff has a name of its own, and a copy of the knowledge.
    archive = json.loads(calls.exported(ana, session))
    archive["sessions"][0]["handoffs"][0]["name"] = f"{secret}.md"
    ana.call("import_session", content=json.dumps(archive))
    calls.finalize(ana, session, outcome=f"Rotated {secret}.", risks=[secret])
    ana.call("update_session", session_id=session, mark="wrong", reason=secret)
    for each in FORMATS:
        ana.call("export_session", session_id=session, format=each, file_path=f"{secret}.{each}")
    ana.call("import_session", content=f'["{secret}", ', upload=secret, part=1, parts=2)
    return ana, session


def test_no_trace_is_left_in_the_database_its_log_or_a_new_backup(team, root):
    secret = fakes.password()
    ana, session = spread(team, secret)
    # Some of its words are in a segment, some in the queue, and some on a card.
    team.run(lambda db: segments.flush(db, team.operator.workspace_id))
    team.run(lambda db: refresh.refresh(db, Meaning(), team.operator.workspace_id, [session]))
    calls.create(ana, f"Who else has {secret}?", request_id="once")
    source = {"kind": "issue", "collection": secret, "ref": secret, "url": f"https://a.io/{secret}"}
    issue = {"id": "i7", "title": "Bug", "created_at": "2024-01-02", "steps": [], "source": source}
    ana.call("import_session", content={"format": "thoughtline-archive", "sessions": [issue]})
    written = {f"{t}.{c}" for t, columns in inventory.WRITTEN.items() for c in columns.split()}
    assert traces.columns_with(team, secret) >= written | {"cards.finding", "search_postings.term"}
    assert secret.encode() in traces.on_disk(team.server)

    preview = redact(root, secret, dry_run=True, limit=100)
    assert traces.columns_with(team, secret) >= written | {"cards.finding", "search_postings.term"}
    done = team.cli("redact", "--workspace", team.name, "--yes", input=f"{secret}\n")

    assert secret.encode() not in traces.on_disk(team.server)
    assert secret not in str(preview) + done.stdout + done.stderr + team.server.log
    assert len(done.stdout.splitlines()) == preview["count"] + 1
    assert index_check.faults_of(team) == []
    assert calls.search(ana, secret) == []
    assert calls.contents(ana, session)[0] == "Checkout logs in with [redacted] and is refused."
    assert "[redacted]" in calls.brief(ana, session)
    event = team.run(lambda db: audit.latest(db, team.operator))[0]
    assert (event.action, event.subject[:11]) == ("text.redact", "3 sessions,")


def test_what_was_redacted_still_works(team, rivals, root):
    secret = fakes.password()
    ana, session = spread(team, secret)
    original = calls.exported(ana, session)
    theirs = calls.create(rival := rivals.join("ana"), f"Ours is {secret}")
    redact(root, secret)

    ana = ana.again(project="shop [redacted]")
    calls.reopen(ana, session, "Once more.")
    calls.think(ana, "The vault has it now.", 2, sessionId=session, track="keep [redacted]")
    assert ana.call("get_knowledge", key="db.[redacted]")["entries"][0]["value"] == {
        "[redacted]": ["[redacted]"]
    }
    assert '"vault.[redacted]": "In the vault"' in calls.exported(ana, session)
    assert ana.call("sequentialthinking_resume", filename="[redacted].md")["sessionId"] == session
    stored = calls.resource(ana, f"thoughtline://exports/{quote('[redacted].json')}")
    assert rival.call("import_session", content=json.dumps(stored))["added_count"] == 4
    assert calls.search(rival, secret)[0]["sessionId"] == theirs

    before = calls.version(ana, session)
    assert ana.call("import_session", content=original)["added_count"] == 0
    assert calls.version(ana, session) == before
    assert traces.columns_with(team, secret) == set()


@pytest.mark.parametrize("odd", ['"\\*_#<&', " and\nthen  ", "/é€😀ß%"])
def test_escaped_rewrapped_and_cut_copies_go_too(team, root, odd):
    start, end = fakes.password(), fakes.password()
    secret = start + odd + end
    for words in (0, 12, 17, 38):
        said = f"{'Slow ' * words}{secret} in {json.dumps(secret)} or {quote(secret)}."
        session = calls.think(root, said, more=False)["sessionId"]
        calls.note(root, session, said, "assumption")
        root.call("generate_unreasonable_thought", problem=said, sessionId=session)
        calls.finalize(root, session, outcome=said, risks=[said])
        for each in FORMATS:
            calls.exported(root, session, each)
    redact(root, secret.replace("\n", "\r\n"))

    assert traces.columns_with(team, start[:6]) | traces.columns_with(team, end) == set()
    assert index_check.faults_of(team) == []


@pytest.mark.parametrize("with_fence", [False, True])
@pytest.mark.parametrize("count", [2, 30])
def test_copies_of_a_fenced_block_on_one_line_go_too(team, root, with_fence, count):
    lines = [fakes.password() for _ in range(count)]
    block = "\n".join(["```text", *lines, "```"])
    session = calls.think(root, f"The key is refused:\n{block}", more=False)["sessionId"]
    root.call("generate_unreasonable_thought", problem=block, sessionId=session)
    for each in FORMATS:
        calls.exported(root, session, each)
    redact(root, block if with_fence else "\n".join(lines))

    assert traces.columns_with(team, lines[0]) | traces.columns_with(team, lines[1]) == set()


def test_an_automatic_title_that_quotes_a_part_of_the_text_is_made_again(team, root):
    paragraph = "Mallory's salary is 91,000. Let me think. She was promised more in March."
    session = calls.think(root, paragraph + " Payroll is late.")["sessionId"]
    calls.exported(root, session, "markdown")
    redact(root, paragraph)

    assert root.call("list_sessions")["sessions"][0]["title"] == "[redacted] Payroll is late."
    assert traces.columns_with(team, "mallory") == set()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ("HR: {title} (closed)", "HR: {lead}[redacted]… (closed)"),
        ("{bare}... closed", "{lead}[redacted]... closed"),
        ("{bare}", "{lead}[redacted]"),
        ("Payroll for Mallory", "Payroll for Mallory"),
    ],
)
def test_an_edited_title_loses_only_its_cut_copy(team, root, edit, expected):
    lead = "Payroll export fails for the Berlin office since Monday because "
    phrase = "Mallory earns 91,000 under a side letter that only the board has ever been shown"
    session = calls.think(root, f"{lead}{phrase}.")["sessionId"]
    title = root.call("list_sessions")["sessions"][0]["title"]
    calls.exported(root, session, "markdown")
    edited = edit.format(title=title, bare=title.removesuffix("…"))
    root.call("update_session", session_id=session, title=edited)
    calls.exported(root, session, "mermaid")
    unrelated = calls.create(root, "A card for Mallory…")
    redact(root, phrase)

    titles = {s["id"]: s["title"] for s in root.call("list_sessions")["sessions"]}
    assert titles == {session: expected.format(lead=lead), unrelated: "A card for Mallory…"}
    assert traces.columns_with(team, "earns") == set()
    assert index_check.faults_of(team) == []


def test_a_title_loses_a_quote_from_the_middle_or_of_a_step_that_is_elsewhere(team, root):
    phrase = "Let me think. Mallory earns 91,000 a year. Let me think again."
    session = calls.think(root, phrase)["sessionId"]
    calls.exported(root, session, "markdown")
    root.call("update_session", session_id=session, title="HR: mallory earns 91,000 a year.")
    calls.create(root, f"Copied: {phrase[:36]}…")
    redact(root, phrase)

    assert traces.columns_with(team, "earns") == set()


def test_names_that_would_collide_stay_apart(root):
    session = calls.think(root, "Which key works?")["sessionId"]
    for name in ("alpha", "ALPHA", "omega"):
        calls.branch(root, f"try {name}")
        calls.think(root, f"It is number {len(name + name.strip('AL'))}.")
        root.call("set_knowledge", key=name, value=name.isupper())
        root.call("export_session", session_id=session, file_path=name)
    redact(root, "alpha")
    redact(root, "omega")

    suffixes = {"", " (2)", " (3)"}
    branches = {step["branch_id"] for step in calls.steps(root, session)}
    assert branches == {"main", *(f"try [redacted]{each}" for each in suffixes)}
    keys = {entry["key"] for entry in root.call("get_knowledge")["entries"]}
    assert keys == {f"[redacted]{each}" for each in suffixes}


def test_a_long_branch_is_renamed_whole_by_the_first_transaction(team, root, monkeypatch):
    secret = fakes.password()
    session = calls.think(root, "Which key works?")["sessionId"]
    calls.branch(root, secret)
    for number, said in enumerate(("It fails.", secret, f"{secret} again", "It works.")):
        calls.add(root, session, said, branch_id=secret, request_id=str(number))
    calls.merge(root, secret)
    monkeypatch.setattr(rewriting, "ROWS_AT_ONCE", 1)
    rewrite, branches = rewriting._rewrite, set()

    async def watched(db, *arguments):
        await rewrite(db, *arguments)
        query = tables.steps.select().filter_by(session_id=session)
        branches.update(row.branch for row in await db.run(Mode.READ, lambda tx: tx.rows(query)))

    monkeypatch.setattr(rewriting, "_rewrite", watched)
    team.run(lambda db: redaction.everywhere(db, team.operator, secret))

    assert branches == {"main", "[redacted]"}
    assert traces.columns_with(team, secret) == set()
    assert {key.digest for key in rows(team, tables.retry_keys)} == {""}
    assert index_check.faults_of(team) == []


def test_the_servers_own_words_and_ids_stay(root):
    session = calls.think(root, "The main total is open.")["sessionId"]
    calls.branch(root, "side")
    calls.think(root, f"See {session}, by root.")
    root.call("set_knowledge", key="pin", value=4711)
    uri = root.call("export_session", session_id=session, file_path="kept")["uri"]
    for word in ("main", "total", "open", session, "root", "thought", "4711"):
        redact(root, word)

    calls.think(root, "It goes on.", 2, sessionId=session)
    assert calls.contents(root, session)[0] == "The [redacted] [redacted] is [redacted]."
    assert root.call("get_knowledge")["entries"][0]["value"] == "[redacted]"
    again = root.call("import_session", content=json.dumps(calls.resource(root, uri)))
    assert (again["session_id"], again["added_count"]) == (session, 0)


def test_no_hash_of_the_text_is_left_and_a_retry_does_not_bring_it_back(team, root):
    secret = fakes.password()
    session = calls.create(root, f"Who has {secret}?", request_id="made")
    first = calls.add(root, session, f"It is {secret}.", request_id="leak")
    calls.add(root, session, "Harmless.", request_id="other")
    calls.think(root, secret, sessionId=session)
    sample = (zlib.crc32(secret.encode()) & 0xFFFF).to_bytes(2, "little")
    assert rows(team, tables.sessions)[0].sketches.endswith(sample)
    redact(root, secret)

    assert not rows(team, tables.sessions)[0].sketches.endswith(sample)
    assert {(c.digest, c.subject_terms) for c in rows(team, tables.chains)} == {(None, None)}
    assert [key.key for key in rows(team, tables.retry_keys) if key.digest] == ["other"]
    assert calls.add(root, session, f"It is {secret}.", request_id="leak") == first
    assert traces.columns_with(team, secret) == set()


def test_another_replica_forgets_cached_knowledge(team, root, replica):
    secret = fakes.password()
    root.call("set_knowledge", key="oven", value=secret)
    ben = team.join("ben", base_url=replica.base_url)
    assert secret in str(calls.think(ben, "The oven is cold.", more=False))
    redact(root, secret)

    assert calls.think(ben, "Bread from the oven burns.")["knowledge"][0]["value"] == "[redacted]"


def test_the_vector_is_made_again_from_what_is_left(model_team):
    root = model_team.join("root", role="admin")
    private = "Our chef was diagnosed with leukemia and starts chemotherapy"
    session = calls.solve(root, f"{private}. The rota has gaps.")
    model_team.wait_for_vectors()
    assert calls.search(root, "cancer treatment")[0]["sessionId"] == session
    redact(root, private)

    assert calls.search(root, "cancer treatment") == []
    model_team.wait_for_vectors()
    assert calls.search(root, "cancer treatment") == []
    assert rows(model_team, tables.cards)[0].vector


def test_an_interrupted_run_is_finished_by_the_next(team, root, monkeypatch):
    secret = fakes.password()
    spread(team, secret)
    rewrite = rewriting._rewrite

    async def once(*arguments):
        await rewrite(*arguments)
        raise InterruptedError

    monkeypatch.setattr(rewriting, "_rewrite", once)
    runs = 0
    while runs < 20 and redact(root, secret, dry_run=True)["count"]:
        with pytest.raises(InterruptedError):
            team.run(lambda db: redaction.everywhere(db, team.operator, secret))
        assert index_check.faults_of(team) == []
        runs += 1
    redact(root, secret)

    assert 5 < runs < 20
    assert traces.columns_with(team, secret) == set()
    assert len({row.key for row in rows(team, tables.knowledge)}) == 4


@pytest.mark.parametrize("owner", [segments, refresh])
def test_a_refresh_under_way_does_not_bring_the_words_back(team, root, monkeypatch, owner):
    secret, ours, store = fakes.password(), team.operator.workspace_id, owner._store
    session = calls.create(root)
    team.run(lambda db: segments.flush(db, ours))
    calls.note(root, session, f"It is {secret}.")

    reports = []

    async def redact_first(db, *arguments):
        if secret in str(arguments):
            reports.append(await redaction.everywhere(db, team.operator, secret))
        return await store(db, *arguments)

    def refresh_here():
        team.run(lambda db: refresh.start_over(db, ours))
        team.run(lambda db: refresh.refresh(db, Meaning(), ours, [session]))
        return reports

    monkeypatch.setattr(owner, "_store", redact_first)
    waiting.until(refresh_here, "a refresh that the server's own job has not done first")
    assert traces.columns_with(team, secret) == set()


def test_scan_names_places_and_kinds_but_no_value(team, root):
    token, secret = fakes.github_token(), fakes.password()
    session = calls.create(root, f"CI rejects {token}")
    step = calls.note(root, session, f"Use {fakes.url(secret)} or {token}.")
    calls.note(root, session, "Harmless.")
    root.call("set_knowledge", key="ci", value={"key": fakes.private_key()})
    scan = team.cli("redact", "--scan", "--workspace", team.name, "--json").stdout

    assert [(p["kind"], p["name"], p["found"]) for p in json.loads(scan)[0]["places"]] == [
        ("session", "CI rejects [masked GitHub token]", ["GitHub token"]),
        ("step", "main:1", ["GitHub token", "password"]),
        ("knowledge entry", "ci, version 1", ["private key"]),
    ]
    assert step in scan
    assert token not in scan


def test_scan_finds_a_value_by_its_key(team, root):
    team.run(lambda db: policies.change(db, team.operator, secrets="off"))
    root.call("set_knowledge", key="db.password", value=fakes.password())
    assert [place["found"] for place in root.call("redact", scan=True)["places"]] == [["password"]]


def test_a_private_session_is_reached_and_not_revealed(team, root, ana):
    token, absent = fakes.github_token(), fakes.github_token()
    session = calls.create(ana, f"Mine is {token}", private=True, request_id=token)
    calls.note(ana, session, f"The vault has {token}.")
    ana.call("update_session", session_id=session, title=f"It is {token}", project=token)
    calls.exported(ana, session)

    assert root.call("redact", scan=True)["count"] == 0
    assert redact(root, token, dry_run=True) == redact(root, absent, dry_run=True)
    assert redact(root, token) == redact(root, absent)
    events = team.run(lambda db: audit.latest(db, team.operator))
    assert events[0].subject == events[1].subject
    assert traces.columns_with(team, token) == set()
    assert [len(calls.search(member, "vault")) for member in (ana, root)] == [1, 0]


def test_only_an_admin_can_and_only_with_a_usable_text(root, ana):
    assert ana.fails("redact", text="anything", everywhere=True).startswith("FORBIDDEN")
    assert ana.fails("redact", scan=True).startswith("FORBIDDEN")
    for text, cause in [(" ab ", "at least 4"), ("Redact", "part of"), ("a" * 20_001, "at most")]:
        assert cause in root.fails("redact", text=text, everywhere=True)
    assert "send the step_id" in root.fails("redact", text="anything")
    assert "send the step_id" in root.fails(
        "redact", text="a text", everywhere=True, session_id="a"
    )
