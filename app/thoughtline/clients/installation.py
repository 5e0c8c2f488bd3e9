"""Works out how a coding agent's files change when Thoughtline is set up in it, or removed."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from thoughtline.clients import agents, config_files, hook_command, relay, skill
from thoughtline.clients.agents import KEY, Agent, Hook
from thoughtline.clients.configurations import VARIABLE, Target
from thoughtline.models import JsonObject

_CLAUDE_RULE = f"mcp__{KEY}"
_CODEX_TOKEN_KEYS = ("bearer_token_env_var", "http_headers")
_TRANSPORT_KEYS = (
    "type",
    "url",
    "httpUrl",
    "headers",
    "command",
    "args",
    "env",
    *_CODEX_TOKEN_KEYS,
)


class Change(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None
    """Like `before`, None where there is no such file."""


def is_ours(entry: JsonObject) -> bool:
    credential = agents.credential(entry)
    has_our_token = VARIABLE in credential or credential.startswith("tl_")
    return bool(agents.bridged_address(entry) or (agents.address(entry) and has_our_token))


class Installation:
    """One agent's files, edited in memory. `changes` says what to write."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._files = {path: agent.read(path) for path in (agent.servers_file, agent.hooks_file)}
        self._servers, self._hooks = self._files[agent.servers_file], self._files[agent.hooks_file]
        self.skill_path = skill.path_in(agent.skills_folder)
        self._skill_before = self._skill = config_files.read_bytes(self.skill_path)

    @property
    def entry(self) -> JsonObject:
        return self._servers.mapping(self.agent.section, KEY)

    @property
    def has_another_skill(self) -> bool:
        ours = skill.text().encode().splitlines()
        return self._skill is not None and self._skill.splitlines() != ours

    @property
    def hooks(self) -> list[JsonObject]:
        """Our entries, for any event."""
        lists = (each for each in self._hooks.mapping("hooks").values() if isinstance(each, list))
        return [hook for groups in lists for group in groups for hook in _our_hooks(group)]

    @property
    def left_out(self) -> set[str]:
        return {moment for hook in self.hooks for moment in hook_command.left_out(hook)}

    def changes(self) -> list[Change]:
        every = [Change(file.path, file.original, file.content()) for file in self._files.values()]
        every.append(Change(self.skill_path, self._skill_before, self._skill))
        return [change for change in every if change.before != change.after]

    def add(
        self, to: Target, *, allow: bool, replace_skill: bool, left_out: Collection[str]
    ) -> None:
        """The user's own additions to our entry, such as a timeout, are kept."""
        name = self.agent.name
        entry = self.entry if is_ours(self.entry) else {}
        if bool(agents.bridged_address(entry)) != to.signs_in:
            entry = {key: value for key, value in entry.items() if key not in _TRANSPORT_KEYS}
        if to.signs_in:
            entry = _bridge_entry(entry, to)
        else:
            entry = _codex_entry(entry, to) if name == "codex" else _json_entry(entry, to)
        if allow and name == "claude-code":
            rules = self._hooks.items("permissions", "allow")
            rules += [] if _CLAUDE_RULE in rules else [_CLAUDE_RULE]
            self._hooks.put("permissions", "allow", value=rules)
        elif allow:
            entry |= (
                {"default_tools_approval_mode": "approve"} if name == "codex" else {"trust": True}
            )
        self._servers.put(self.agent.section, KEY, value=entry)
        command = hook_command.fields(to.command, name, to.url, left_out)
        for hook in self.agent.hooks:
            self._put_hook(hook, None if hook.moment in left_out else command)
        # The user may have given our command further events.
        for event, groups in self._hooks.mapping("hooks").items():
            if isinstance(groups, list):
                for each in (hook for group in groups for hook in _our_hooks(group)):
                    self._update(each, command)
                self._hooks.put("hooks", event, value=groups)
        if self._skill is None or replace_skill:
            self._skill = skill.text().encode()

    def remove(self) -> None:
        """Another server of our name stays, and so does a skill that differs from ours."""
        if is_ours(self.entry):
            self._servers.put(self.agent.section, KEY, value={})
            if self.agent.name == "claude-code":
                rules = self._hooks.items("permissions", "allow")
                rules = [rule for rule in rules if rule != _CLAUDE_RULE]
                self._hooks.put("permissions", "allow", value=rules)
        for event, groups in self._hooks.mapping("hooks").items():
            if isinstance(groups, list) and any(map(_our_hooks, groups)):
                self._hooks.put("hooks", event, value=list(_without_our_hooks(groups, groups)))
        if not (self.has_another_skill or self._shares_the_skill()):
            self._skill = None

    def _put_hook(self, hook: Hook, command: JsonObject | None) -> None:
        """A hook keeps its place, because Codex records its trust in hooks by position."""
        groups = self._hooks.items("hooks", hook.event)
        of_event = [each for each in self.agent.hooks if each.event == hook.event]
        by_matcher = {each.matcher: each for each in of_event}
        # A matcher that the user has changed counts as that of the event's first hook.
        its = [
            group
            for group in filter(_our_hooks, groups)
            if by_matcher.get(group.get("matcher"), of_event[0]) == hook
        ]
        if command is None:
            groups = list(_without_our_hooks(groups, its))
        elif not its:
            new = {"hooks": [{"type": "command", **command, "timeout": self.agent.hook_timeout}]}
            groups.append({"matcher": hook.matcher} | new if hook.matcher else new)
        self._hooks.put("hooks", hook.event, value=groups)

    def _update(self, hook: JsonObject, command: JsonObject) -> None:
        if "args" not in command:
            hook.pop("args", None)
        hook |= command
        if variables := {name: f"${{{name}:-}}" for name in self.agent.hook_variables}:
            hook["env"] = variables | hook.get("env", {})

    def _shares_the_skill(self) -> bool:
        folder = self.agent.skills_folder.resolve()
        others = (agents.named(name) for name in relay.CLIENTS if name != self.agent.name)
        return any(
            other.skills_folder.resolve() == folder
            and hook_command.is_in(config_files.read_bytes(other.hooks_file))
            for other in others
        )

    def obstacles(self) -> Iterator[str]:
        """What else in the files would keep the server or the hooks from working."""
        switches = [
            (self._servers, (self.agent.section, KEY, "enabled"), False, "the server"),
            (self._servers, ("features", "hooks"), False, "hooks"),
            (self._hooks, ("hooksConfig", "enabled"), False, "hooks"),
            (self._hooks, ("disableAllHooks",), True, "hooks"),
        ]
        for file, keys, off, what in switches:
            if _at(file.data, *keys) is off:
                yield f"Remove {'.'.join(keys)} from {file.path}: it turns {what} off."
        if self.agent.name == "claude-code":
            for folder, project in self._servers.mapping("projects").items():
                if _at(project, "mcpServers", KEY):
                    yield (
                        f"In {folder}, run `claude mcp remove --scope local {KEY}`: "
                        "that folder has its own server of this name, which wins there."
                    )


def _bridge_entry(entry: JsonObject, to: Target) -> JsonObject:
    """The bridge reads what `thoughtline login` keeps, so that the file needs no token."""
    return entry | {"command": to.command, "args": ["bridge", to.url]}


def _json_entry(entry: JsonObject, to: Target) -> JsonObject:
    headers = entry.get("headers", {}) | to.headers(f"${{{VARIABLE}}}")
    kept = {key: value for key, value in entry.items() if key != "httpUrl"}
    return kept | {"type": "http", "url": to.url, "headers": headers}


def _codex_entry(entry: JsonObject, to: Target) -> JsonObject:
    headers = entry.get("http_headers", {})
    headers.pop("Authorization", None)
    kept = {key: value for key, value in entry.items() if key not in _CODEX_TOKEN_KEYS}
    if to.token:
        return kept | {"url": to.url, "http_headers": headers | to.headers(to.token)}
    others = {"http_headers": headers} if headers else {}
    return kept | {"url": to.url, "bearer_token_env_var": VARIABLE} | others


def _our_hooks(group: object) -> list[JsonObject]:
    hooks = _at(group, "hooks")
    listed = hooks if isinstance(hooks, list) else []
    return list(filter(hook_command.is_ours, listed))


def _without_our_hooks(groups: list[Any], among: list[Any]) -> Iterator[Any]:
    for group in groups:
        if group not in among or not (ours := _our_hooks(group)):
            yield group
        elif theirs := [hook for hook in group["hooks"] if hook not in ours]:
            yield group | {"hooks": theirs}


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
