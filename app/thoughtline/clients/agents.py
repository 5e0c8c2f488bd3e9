"""The coding agents that `setup` knows: where each keeps its files, and which hooks it gets."""

import os
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from thoughtline.clients import tool_events
from thoughtline.clients.config_files import ConfigFile

# Existing skills and allow rules name the tool `mcp__sequential-thinking__sequentialthinking`.
KEY = "sequential-thinking"


class Hook(NamedTuple):
    event: str
    matcher: str | None = None
    moment: str | None = None
    """Its name in `hook_events.OPTIONAL`, if a user can leave it out."""


class Agent(NamedTuple):
    name: str
    servers_file: Path
    hooks_file: Path
    skills_folder: Path
    hooks: list[Hook]
    hook_timeout: int = 5
    """In the client's own unit. The hook gives up well before it."""
    section: str = "mcpServers"
    allows_comments: bool = False
    hook_variables: tuple[str, ...] = ()
    """Those that the client may withhold from a hook that does not name them."""

    def read(self, path: Path) -> ConfigFile:
        return ConfigFile(path, allows_comments=self.allows_comments)

    def entry(self) -> dict[str, Any]:
        """The server that has our key now, whoever it is."""
        return self.read(self.servers_file).mapping(self.section, KEY)


def named(name: str) -> Agent:
    return {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}[name]()


def _claude_code() -> Agent:
    moved = _folder_in("CLAUDE_CONFIG_DIR")
    folder = moved or Path.home() / ".claude"
    return Agent(
        "claude-code",
        servers_file=(moved or Path.home()) / ".claude.json",
        hooks_file=folder / "settings.json",
        skills_folder=folder / "skills",
        hooks=[
            Hook("SessionStart"),
            Hook("UserPromptSubmit"),
            Hook("PreToolUse", f"mcp__{KEY}__.*"),
            *_optional_hooks("claude-code", "PostToolUseFailure", "PreToolUse", "Stop"),
        ],
    )


def _codex() -> Agent:
    folder = _folder_in("CODEX_HOME") or Path.home() / ".codex"
    return Agent(
        "codex",
        servers_file=folder / "config.toml",
        hooks_file=folder / "hooks.json",
        skills_folder=Path.home() / ".agents/skills",
        # Codex names the conversation and the repository in each call, so ours need no hook.
        hooks=[
            Hook("SessionStart"),
            Hook("UserPromptSubmit"),
            *_optional_hooks("codex", "PostToolUse", "PreToolUse", "Stop"),
        ],
        section="mcp_servers",
    )


def _gemini() -> Agent:
    home = _folder_in("GEMINI_CLI_HOME") or Path.home()
    return Agent(
        "gemini",
        servers_file=home / ".gemini/settings.json",
        hooks_file=home / ".gemini/settings.json",
        # Gemini reads Codex's folder too, and warns of a skill that is also in its own.
        skills_folder=home / ".agents/skills",
        hooks=[
            Hook("SessionStart"),
            Hook("BeforeAgent"),
            Hook("BeforeTool", f"mcp_{KEY}_.*"),
            # The other trigger fires before every request to the model, compressing or not.
            Hook("PreCompress", "manual"),
            *_optional_hooks("gemini", "AfterTool", "AfterTool", "AfterAgent"),
        ],
        hook_timeout=5000,
        allows_comments=True,
        hook_variables=(
            "THOUGHTLINE_TOKEN",
            "SSL_CERT_FILE",
            "NODE_EXTRA_CA_CERTS",
            "HTTPS_PROXY",
            "NO_PROXY",
        ),
    )


def _optional_hooks(client: str, after_a_command: str, at_an_edit: str, end: str) -> list[Hook]:
    return [
        Hook(after_a_command, f"^({'|'.join(tool_events.SHELLS[client])})$", "errors"),
        Hook(at_an_edit, f"^({'|'.join(tool_events.EDITORS[client])})$", "edits"),
        Hook(end, None, "reminder"),
    ]


def _folder_in(variable: str) -> Path | None:
    folder = os.environ.get(variable)
    return Path(folder).expanduser() if folder else None


def address(entry: dict[str, Any]) -> str:
    return bridged_address(entry) or str(entry.get("url") or entry.get("httpUrl") or "")


def bridged_address(entry: dict[str, Any]) -> str | None:
    """The URL of an entry that runs `thoughtline bridge`."""
    match entry:
        case {"command": str(command), "args": ["bridge", str(url)]}:
            return url if Path(command).stem.lower() == "thoughtline" else None
    return None


def credential(entry: dict[str, Any]) -> str:
    """The token that an entry sends, or its reference to a variable."""
    match entry:
        case {"headers": {"Authorization": sent}} | {"http_headers": {"Authorization": sent}}:
            return str(sent).removeprefix("Bearer ")
        case {"env": {"THOUGHTLINE_TOKEN": sent}}:
            return str(sent)
    return str(entry.get("bearer_token_env_var", ""))


def written_token(entry: dict[str, Any], url: str) -> str | None:
    """The token that is written in an entry, if the entry is for the server at `url`."""
    token = credential(entry)
    is_same_server = _server(address(entry)) == _server(url)
    return token if token.startswith("tl_") and is_same_server else None


def _server(url: str) -> tuple[str, str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc, parts.path.rstrip("/")
