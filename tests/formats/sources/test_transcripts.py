import hashlib
import json

import pytest

from tests.formats.sources.clones import Clone, counts, imported
from tests.tools.calls import thought
from thoughtline.formats.sources import transcripts

SECRET = "what the user and other tools said"
OURS = '{"sessionId":"k3v9x2ma","continueFrom":"main:2"}'


def at(index):
    return f"2026-02-01T10:{index:02}:00.000Z"


def claude_code(cwd, calls):
    yield {"type": "user", "parentUuid": None, "cwd": cwd, "message": {"content": SECRET}}
    for index, (key, tool, arguments, result) in enumerate(calls):
        use = {"type": "tool_use", "id": key, "name": f"mcp__think__{tool}", "input": arguments}
        end = {"type": "tool_result", "tool_use_id": key, "content": result, "is_error": not result}
        for kind, block in (("assistant", use), ("user", end)):
            message = {"content": [{"type": "text", "text": SECRET}, block]}
            yield {"type": kind, "cwd": cwd, "timestamp": at(index), "message": message}


def codex(cwd, calls):
    yield {"type": "session_meta", "payload": {"cwd": cwd, "instructions": SECRET}}
    for index, (key, tool, arguments, result) in enumerate(calls):
        call = {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
        end = {"type": "mcp_tool_call_end", "invocation": {"tool": tool, "arguments": arguments}}
        end["result"] = {"Ok": {"content": result}} if result else {"Err": "refused"}
        for kind, payload in (("response_item", call), ("event_msg", end)):
            yield {"type": kind, "timestamp": at(index), "payload": payload | {"call_id": key}}


def gemini(cwd, calls):
    yield {"sessionId": "g1", "projectHash": hashlib.sha256(cwd.encode()).hexdigest()}
    for index, (key, tool, arguments, result) in enumerate(calls):
        call = {"id": key, "name": f"mcp_think_{tool}", "args": arguments, "result": result}
        call["status"] = "success" if result else "error"
        message = {"id": f"m{index}", "type": "gemini", "timestamp": at(index), "content": SECRET}
        yield from (message, message | {"toolCalls": [call]})


PLACES = {
    claude_code: ".claude/projects/shop/{}.jsonl",
    codex: ".codex/sessions/2026/02/01/rollout-{}.jsonl",
    gemini: ".gemini/tmp/shop/chats/session-{}.jsonl",
}


def call(text, number, result="{}", **more):
    return f"id of {text}", "sequentialthinking", thought(text, number) | more, result


CHAIN = [call("The cache is stale.", 1), call("Its key lacks the tenant.", 2)]


@pytest.fixture
def write(home, shop, monkeypatch):
    monkeypatch.chdir(shop.path)

    def chat(client, name, calls, cwd=shop.path, extra=()):
        (path := home / PLACES[client].format(name)).parent.mkdir(parents=True, exist_ok=True)
        lines = [*map(json.dumps, client(str(cwd), calls)), *extra]
        path.write_text("\n".join(lines) + "\n")
        return path

    return chat


def chains(member):
    return sorted([step["content"] for step in s["steps"]] for s in imported(member).values())


@pytest.mark.parametrize("client", PLACES)
def test_only_this_repositorys_thoughts_are_taken_and_each_once(bring, write, ben, home, client):
    others = [("k", "shell", {"thought": SECRET}, SECRET), call("Refused.", 3, result="")]
    revision = call("The key lacks the locale.", 3, isRevision=True, revisesThought=2)
    second = [call("Avatars load slowly.", 1), call("Sent already.", 1, OURS)]
    write(client, "a", [*CHAIN, *others, revision, *second])
    write(client, "fork", CHAIN)
    write(client, "b", [call("My diary is lost.", 1)], Clone.new(home / "diary").path)

    result = bring("--transcripts", "--yes")
    assert (counts(result), sorted(result["skipped"].values())) == ((2, 0), [1, 1])
    stored = imported(ben)
    assert sorted(stored) == ["Avatars load slowly.", "The cache is stale."]
    steps = stored["The cache is stale."]["steps"]
    assert [step["created_at"][14:16] for step in steps] == ["00", "01", "04"]
    assert (steps[2]["supersedes_id"], steps[2]["author"]) == (steps[1]["id"], "ana")
    assert SECRET not in json.dumps(stored)

    write(client, "a", [*CHAIN, *others, revision, *second[:1], call("They are not resized.", 2)])
    assert counts(bring("--transcripts", "--yes")) == (0, 1)
    assert counts(bring("--transcripts", "--all", "--yes")) == (1, 0)


def test_it_lists_and_asks_and_private_thoughts_stay_so(command, bring, write, team, ana, ben):
    path = write(claude_code, "a", CHAIN)
    access = {"url": team.server.url, "token": team.token("ana")}
    for arguments in (["--transcripts"], [path]):
        asked = command("import", *arguments, **access)
        assert "The cache is stale. (2026-02-01, shop, 2 thoughts)" in asked.stderr
        assert (asked.returncode, "--yes" in asked.stderr) == (1, True)
    assert "agent's transcript" in command("import", "-", input=path.read_text(), **access).stderr
    assert counts(bring("--transcripts", "--dry-run")) == (1, 0)
    assert chains(ana) == []

    bring("--transcripts", "--private", "--yes")
    write(claude_code, "a", [*CHAIN, call("Add the tenant.", 3)])
    bring("--transcripts", "--yes")
    assert (len(chains(ana)[0]), chains(ben)) == (3, [])


def test_a_huge_or_damaged_line_stops_nothing(bring, write, ben, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_LINE_BYTES", 1_000)
    path = write(claude_code, "a", CHAIN)
    first, *rest = path.read_bytes().splitlines(keepends=True)
    odd = b'{"type":"user","message":{"content":[null,{"type":"tool_use"}]}}\n7\n'
    path.write_bytes(b"".join([first, b"x" * 5_000 + b"\n", b'{"cut\xff\n', odd, *rest]))
    skipped = bring("--transcripts", "--yes")["skipped"]
    assert skipped == {"a line that is too long": 1, "a damaged line": 1}
    assert chains(ben) == [["The cache is stale.", "Its key lacks the tenant."]]


def test_geminis_old_form_and_its_rewinds_are_read(bring, write, shop, ben):
    path = write(gemini, "a", CHAIN, extra=['{"$rewindTo":"m1"}'])
    header, *messages = gemini(str(shop.path), [call("Avatars load slowly.", 1)])
    path.with_name("old.json").write_text(json.dumps(header | {"messages": messages}, indent=2))
    bring("--transcripts", "--yes")
    assert chains(ben) == [["Avatars load slowly."], ["The cache is stale."]]


@pytest.mark.parametrize(("client", "size"), [(claude_code, 500_000), (codex, 500), (gemini, 500)])
def test_a_chat_whose_start_is_cut_off_is_not_sent_whole(command, bring, write, client, size):
    path = write(client, "a", CHAIN)
    path.write_text("the end of a prompt " * size + '"}}\n' + path.read_text().partition("\n")[2])
    assert "agent's transcript" in command("import", "-", input=path.read_text()).stderr
    assert counts(bring(path, "--yes")) == (1, 0)


def test_a_folder_of_chats_can_be_kept_private_whatever_else_is_in_it(bring, write, ana, ben):
    path = write(claude_code, "a", CHAIN)
    path.with_name("notes.md").write_text("# Queue\n\n## Context\n\nLoss.\n\n## Decision\n\nKafka.")
    bring(path.parent, "--private", "--yes")
    assert (len(chains(ana)), chains(ben)) == (1, [])


def test_a_chat_that_its_member_has_added_to_is_not_taken_out(bring, write, team):
    ana = team.join("ana", toolsets="all")
    write(claude_code, "a", CHAIN)
    bring("--transcripts", "--yes")
    wanted = {"older_than": "0s", "source": "chats:shop"}
    assert ana.call("prune_sessions", **wanted)["due_count"] == 1
    (session,) = imported(ana).values()
    ana.call("record_finding", session_id=session["id"], problem="Stale", answer="Add the tenant.")
    assert ana.call("prune_sessions", **wanted)["due_count"] == 0
