import json

import pytest

from tests.formats.sources.clones import Clone


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    """No test may read the chats or the git settings of whoever runs it."""
    home = tmp_path / "home"
    home.mkdir()
    folders = {"CLAUDE_CONFIG_DIR": home / ".claude", "CODEX_HOME": home / ".codex"}
    for name, folder in (folders | {"HOME": home, "GEMINI_CLI_HOME": home}).items():
        monkeypatch.setenv(name, str(folder))
    return home


@pytest.fixture
def shop(tmp_path):
    return Clone.new(tmp_path / "shop")


@pytest.fixture
def bring(command, team):
    """Imports through the server with a writer's token, and gives the last source's result."""

    def run(*arguments, by="ana"):
        done = command("import", *arguments, "--json", url=team.server.url, token=team.token(by))
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)[-1]

    return run
