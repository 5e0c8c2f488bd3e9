"""Rules that hold over the whole tool list, as clients see it."""

import json
import re

import pytest

from tests.harness import raw
from tests.tools import calls, examples
from tests.tools.calls import texts

FORBIDDEN = {"$ref", "$defs", "anyOf", "oneOf", "allOf", "const", "$schema", "format"}
SERVER_KEY = "sequential-thinking"


def listed(member):
    tools = member.run(lambda client: client.list_tools()).tools
    return [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]


def size(tools):
    shown = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    return len(json.dumps(shown, separators=(",", ":")).encode())


def nested(schema):
    yield schema
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from nested(part)


@pytest.fixture
def tools(solo):
    return listed(solo.team.join("root", role="admin", toolsets="all"))


def test_the_lists_stay_within_their_budgets(solo):
    assert size(listed(solo)) <= 14_000
    assert size(listed(solo.again(toolsets="thinking"))) <= 4_000


def test_toolsets_choose_the_tools_and_their_order_is_stable(solo, tools):
    names = [tool["name"] for tool in tools]
    assert names == examples.TOOLS
    assert len(set(names)) == 35
    on_request = ["list_actions", "take_action", "read_digest"]
    assert [t["name"] for t in listed(solo)] == [n for n in names[:-8] if n not in on_request]
    assert solo.call("list_actions")["actions"] == []
    for toolsets in ("notes", "default,follow_up"):
        assert set(on_request) < {t["name"] for t in listed(solo.again(toolsets=toolsets))}
    assert len(listed(solo.again(toolsets="lateral,thinking"))) == 8
    assert "toolsets=default,stages" in solo.fails("generate_summary")


def test_every_schema_is_portable(tools):
    for tool in tools:
        for root in (tool["inputSchema"], tool["outputSchema"]):
            assert root["type"] == "object"
            assert set(root.get("required", ())) <= set(root.get("properties", ()))
            for schema in nested(root):
                assert isinstance(schema["type"], str), tool["name"]
                assert not FORBIDDEN & set(schema), tool["name"]
                assert schema["type"] != "array" or "items" in schema


def test_names_and_descriptions_fit_every_client(solo, tools):
    assert 0 < len(solo.client.instructions) <= 2_000
    for tool in tools:
        assert re.fullmatch(r"[a-z_]+", tool["name"])
        assert len(SERVER_KEY + tool["name"]) <= 60
        assert 0 < len(tool["description"]) <= 1_024


def test_the_instructions_first_250_characters_stand_alone(solo):
    opening = solo.client.instructions.partition("\n\n")[0]
    assert len(opening) <= 250
    assert all(word in opening for word in ("sequentialthinking", "sessionId", "secrets"))


def test_every_tool_has_a_title_and_only_the_first_two_are_always_loaded(tools):
    assert len({tool["title"] for tool in tools}) == len(tools)
    marked = {tool["name"]: tool["_meta"] for tool in tools if "_meta" in tool}
    assert marked == {tool["name"]: {"anthropic/alwaysLoad": True} for tool in tools[:2]}


def test_all_four_hints_are_set_and_few_tools_destroy(tools):
    hints = {tool["name"]: tool["annotations"] for tool in tools}
    for hint in hints.values():
        assert set(hint) == {"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"}
        assert hint["openWorldHint"] is False
    assert hints["sequentialthinking"]["readOnlyHint"] is False
    destructive = {name for name, hint in hints.items() if hint["destructiveHint"]}
    assert {"delete_session", "delete_knowledge"} <= destructive
    assert not any(name.startswith(("sequentialthinking", "add")) for name in destructive)


@pytest.mark.parametrize("tool", examples.TOOLS)
def test_the_required_arguments_suffice_and_text_and_structure_are_each_complete(team, tool):
    role = "admin" if tool == "prune_sessions" else "writer"
    ana = team.join("ana", role, toolsets="all")
    made = examples.furnish(ana)
    ana.call("process_thought", **examples.required("process_thought", made))
    made["tosessionid"] = calls.create(ana.again(), project="bakery")
    made["stepid"] = calls.note(ana, made["sessionid"], "Misfiled.")
    ana.call("sequentialthinking_resume", sessionId=made["sessionid"])
    arguments = examples.required(tool, made, ana)
    if tool == "import_session":
        # It takes either of two arguments, so the list can require neither.
        arguments = arguments or {"file_path": "kept.json"}
    # Gemini CLI adds this argument to every call.
    result = ana.result(tool, **arguments, wait_for_previous=True)

    assert not result.is_error, texts(result)
    data, text = result.structured_content, "\n".join(texts(result))
    assert "wait_for_previous" not in text
    if text.startswith("{"):
        assert json.loads(texts(result)[0]) == data
    else:
        assert all(
            data[key] in text for key in {"sessionId", "brief", "filename", "url"} & set(data)
        )


def test_advice_and_warnings_in_prose_are_in_the_structured_result_too(solo):
    session = solo.call("sequentialthinking", **raw.thought())["sessionId"]
    for tool, arguments in [
        ("sequentialthinking_handoff", {}),
        ("sequentialthinking_resume", {"readOnly": True}),
    ]:
        result = solo.result(tool, sessionId=session, colour="red", **arguments)
        data, text = result.structured_content, "\n".join(texts(result))
        assert all(said in text for said in (data["message"], data["warnings"][0]))


def test_links_are_left_out_for_revisions_that_predate_them(sqlite_team):
    token = sqlite_team.token("ana")
    call = raw.message(
        "tools/call", name="generate_unreasonable_thought", arguments={"problem": "x"}
    )

    def kinds(revision):
        response = raw.post(
            sqlite_team.server, token, call, headers={"MCP-Protocol-Version": revision}
        )
        return [block["type"] for block in response.json()["result"]["content"]]

    assert kinds("2025-03-26") == ["text"]
    assert kinds("2025-06-18") == ["resource_link", "text"]
