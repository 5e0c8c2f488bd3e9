"""The answers after a failed command and at an edit, to the `hook` command and to whole events."""

import pytest

from tests.hooks.events import chat_of
from tests.tools.calls import record
from thoughtline.hooks.answers import MOST_FILES_TOLD

ERROR = "asyncpg.DeadlockDetectedError: deadlock detected while locking tuple in relation orders"
FIX = "Lock the orders in the order of their ids."
GEMINI = {"llmContent": f"Output: {ERROR}\nExit Code: 1"}


@pytest.mark.parametrize(
    ("client", "name", "fields"),
    [
        ("codex", "PostToolUse", {"output": ERROR}),
        (
            "claude-code",
            "PostToolUseFailure",
            {"tool_name": "Bash", "error": f"Exit code 1\n{ERROR}"},
        ),
        ("gemini", "AfterTool", {"tool_name": "run_shell_command", "tool_response": GEMINI}),
    ],
)
def test_an_error_brings_its_finding_once_and_is_not_logged(solo, client, name, fields):
    record(solo, ERROR, FIX)
    chat = chat_of(solo, client)
    assert chat.output("PostToolUse", tool_name="Bash", tool_response=ERROR) == {}
    assert FIX in chat.output(name, **fields)["additionalContext"]
    assert chat.output(name, **fields) == {}
    assert "DeadlockDetected" not in solo.team.server.log


@pytest.mark.parametrize(
    "fields",
    [
        {"files": ["README.md", "gateway/db.py"]},
        {"tool_name": "Edit", "tool_input": {"file_path": "/src/shop/gateway/db.py"}},
    ],
)
def test_an_edit_brings_its_files_findings_and_approves_nothing(solo, fields):
    record(solo, ERROR, FIX, files=["gateway/db.py"], repository="shop")
    chat = chat_of(solo, cwd="/src/shop")
    assert chat.output("PreToolUse", **fields | {"files": [], "tool_name": "Read"}) == {}
    ((field, notice),) = chat.output("PreToolUse", **fields).items()
    assert (field, FIX in notice) == ("additionalContext", True)
    assert chat.output("PreToolUse", **fields) == {}


@pytest.mark.parametrize("private", [False, True])
def test_a_files_finding_comes_after_its_correction_unless_that_is_private(team, private):
    ana, ben = team.join("ana"), team.join("ben")
    first = record(ana, ERROR, "Retry.", files=["gateway/db.py"], repository="shop")
    record(ana, ERROR, FIX, replaces=first["sessionId"], conversationId="later", private=private)
    output = chat_of(ben, cwd="/src/shop").output("PreToolUse", files=["gateway/db.py"])
    asked = ben.call("recall", query="gateway/db.py", repository="shop")
    for told in (output["additionalContext"], str(asked)):
        correction, _ = told.split("Retry.")
        assert (FIX in correction, FIX in told) == (not private, not private)


def test_what_a_large_patch_leaves_untold_comes_with_the_next(solo):
    files = [f"{name}.py" for name in ("tax", "mail", "search", "login")]
    for file in files:
        record(solo, f"{file} fails.", f"Mend {file}.", files=[file], conversationId=file)
    chat = chat_of(solo, "codex")
    told = [chat.output("PreToolUse", files=files)["additionalContext"] for _ in range(2)]
    assert [each.count("Mend ") for each in told] == [MOST_FILES_TOLD, 1]
