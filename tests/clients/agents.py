"""Runs each real client in a home folder of its own, with all that would reach out turned off."""

import contextlib
import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

from tests.clients.model import Call
from tests.clients.terminal import Terminal
from tests.tools.calls import thought

PACKAGES = Path(__file__).parent / "node_modules"
THOUGHTLINE = Path(sys.executable).with_name("thoughtline")
SECONDS = 240


class Agent:
    """`ask(prompt)` starts a chat and returns its id. `ask(prompt, chat)` continues one."""

    def __init__(self, folder, model, url, token):
        self.home, self.repository = folder / "home", folder / "clone"
        self.model, self.url = model, url
        self.folder = self.repository / "src"
        for made in (self.home / "tmp", self.folder):
            made.mkdir(parents=True)
        self.environment = {
            "HOME": self.home,
            "TMPDIR": self.home / "tmp",
            "XDG_RUNTIME_DIR": self.home / "tmp",
            "PATH": f"{(PACKAGES / self.program).parent}:{os.environ['PATH']}",
            "SHELL": "/bin/bash",
            "TERM": "dumb",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "THOUGHTLINE_TOKEN": token,
            "HTTPS_PROXY": model.url,
            "HTTP_PROXY": model.url,
            "NO_PROXY": "127.0.0.1,localhost",
        }
        self.run("git", "init", self.repository)
        self.run("git", "remote", "add", "origin", "git@example.com:team/billing-api.git")
        self.isolate()

    def run(self, *command):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextlib.contextmanager
    def with_a_person(self):
        """Opens the client's own interface, and gives a function that types a prompt into it."""
        environment = self.environment | {"TERM": "xterm-256color"}
        with Terminal(self.interactive(), self.folder, environment) as terminal:
            terminal.wait_for(self.is_ready)

            def say(prompt, *, last_words):
                terminal.say(prompt, lambda: prompt in "".join(self.model.requests))
                terminal.wait_for(last_words)
                return terminal.shown

            yield say

    def latest_chat(self):
        """Its id, from the history of what a person has typed."""
        (history,) = self.home.glob(self.history)
        return re.findall(r'"session_?[Ii]d": ?"(.+?)"', history.read_text())[-1]

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def set_up(self, *options):
        self.run(THOUGHTLINE, "setup", self.name, "--url", self.url, *options)

    def connect(self):
        """Does what a user would with the output of `connect`."""
        self.paste(self.run(THOUGHTLINE, "connect", self.name, "--url", self.url))

    def merge(self, name, settings):
        before = (self.home / name).read_text() if (self.home / name).exists() else "{}"
        self.write(name, json.dumps(json.loads(before) | settings))

    def think(self, text, number):
        """The step that sends a thought with only the four required arguments."""
        return self.call("sequentialthinking", thought(text, number))

    def call(self, tool, arguments):
        return Call(self.prefix + tool, arguments)


class ClaudeCode(Agent):
    name, prefix = "claude-code", "mcp__sequential-thinking__"
    program = "@anthropic-ai/claude-code-linux-x64/claude"
    is_ready, history = "\u276f", ".claude/history.jsonl"

    def isolate(self):
        self.environment |= {
            "ANTHROPIC_API_KEY": "sk-ant-made-up",
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
            "CLAUDE_CODE_TMPDIR": self.home / "tmp",
        }

    def paste(self, printed):
        # The line is run in another folder than the chats, which it must reach all the same.
        self.run("sh", "-c", f"cd && {printed}")
        self.write(
            ".claude/settings.json", '{"permissions":{"allow":["mcp__sequential-thinking"]}}'
        )

    def ask(self, prompt, chat=None):
        which = ["--resume", chat] if chat else ["--session-id", chat := str(uuid.uuid4())]
        self.printed = self.run("claude", "-p", prompt, *which).strip()
        return chat

    def headless(self):
        return ["claude", "-p"]

    def interactive(self):
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [self.environment["ANTHROPIC_API_KEY"]]},
            "projects": {str(self.repository): {"hasTrustDialogAccepted": True}},
        }
        self.merge(".claude.json", answers)
        return ["claude", "--permission-mode", "default"]

    def allow_work(self):
        self.merge(".claude/settings.json", {"permissions": {"allow": ["Bash", "Write"]}})

    def shell(self, command):
        return Call("Bash", {"command": command})

    def create(self, *names):
        files = (str(self.folder / name) for name in names)
        return [Call("Write", {"file_path": file, "content": "x"}) for file in files]

    def delegate(self, prompt, *steps):
        self.model.on(prompt, *steps)
        return [
            Call("Agent", {"description": "Help", "prompt": prompt, "run_in_background": False})
        ]


class Codex(Agent):
    name, program = "codex", ".bin/codex"

    def isolate(self):
        self.environment["MOCK_KEY"] = "made-up"
        # This stands in for a user who has trusted the hooks with /hooks.
        self.options = ["--dangerously-bypass-hook-trust"]
        settings = Path(__file__).with_name("codex.toml").read_text()
        self.write(".codex/config.toml", settings.replace("MODEL_URL", self.model.url))

    def paste(self, printed):
        self.write(".codex/config.toml", (self.home / ".codex/config.toml").read_text() + printed)

    def ask(self, prompt, chat=None):
        which = ["resume", chat] if chat else []
        events = self.run("codex", "exec", "--json", *self.options, *which, prompt)
        self.printed = re.findall(r'"agent_message","text":"(.*?)"', events)[-1]
        return re.search(r'"thread_id":"(.+?)"', events)[1]

    def headless(self):
        return ["codex", "exec", *self.options]

    @contextlib.contextmanager
    def with_a_person(self, trigger="user"):
        """Speaks to the app server as Codex's own interface does.

        That interface is not run, since no setting keeps it from asking another host for news.
        """
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        command = ["timeout", str(SECONDS), "codex", "app-server"]
        with subprocess.Popen(command, cwd=self.folder, env=self.environment, **pipes) as server:

            def request(method, **params):
                message = {"id": method, "method": method, "params": params}
                print(json.dumps(message), file=server.stdin)
                answers = map(json.loads, server.stdout)
                return next(each for each in answers if each.get("id") == method)["result"]

            def say(prompt, *, last_words):
                typed = [{"type": "text", "text": prompt}]
                request("turn/start", threadId=self.chat, input=typed, turnTrigger=trigger)
                shown = ""
                while not (
                    '"turn/completed"' in (line := next(server.stdout)) and self.chat in line
                ):
                    shown += line
                assert last_words in shown
                return shown

            client = {"name": "test", "version": "1"}
            request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
            self.chat = request("thread/start", config={"bypass_hook_trust": True})["thread"]["id"]
            yield say

    def latest_chat(self):
        return self.chat

    def call(self, tool, arguments):
        return self.script(f"mcp__sequential_thinking__{tool}", arguments)

    def script(self, tool, arguments):
        """The default model calls tools only from a script."""
        return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))", "functions")

    def allow_work(self):
        self.options += ["-c", "features.shell_tool=true", "-s", "workspace-write"]

    def shell(self, command):
        return self.script("exec_command", {"cmd": command})

    def create(self, *names):
        files = "".join(f"*** Add File: {name}\n+x\n" for name in names)
        return [self.script("apply_patch", f"*** Begin Patch\n{files}*** End Patch")]

    def delegate(self, prompt, *steps):
        self.model.on(prompt, *steps)
        task = {"task_name": "helper", "message": prompt, "fork_turns": "none"}
        return [
            Call("spawn_agent", task, "collaboration"),
            Call("wait_agent", {"timeout_ms": SECONDS * 1000}, "collaboration"),
        ]


class Gemini(Agent):
    """Never run `gemini extensions` here: it sends usage statistics whatever the settings say."""

    name, prefix, program = "gemini", "mcp_sequential-thinking_", ".bin/gemini"
    is_ready, history = "Type your message", ".gemini/tmp/*/logs.json"

    def isolate(self):
        self.environment |= {
            "GEMINI_API_KEY": "made-up",
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_TELEMETRY_ENABLED": "false",
            "METADATA_SERVER_DETECTION": "none",
            "GEMINI_FORCE_FILE_STORAGE": "true",
            "NO_BROWSER": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "tools": {"useRipgrep": False},
            "model": {"name": "gemini-2.5-pro"},
        }
        self.write(".gemini/settings.json", json.dumps(settings, indent=2))

    def paste(self, printed):
        settings = json.loads(printed)
        settings["mcpServers"]["sequential-thinking"]["trust"] = True
        self.merge(".gemini/settings.json", settings)

    def ask(self, prompt, chat=None):
        which = ["--resume", chat] if chat else []
        result = json.loads(self.run("gemini", "-p", prompt, "-o", "json", *which))
        self.printed = result["response"]
        return result["session_id"]

    def headless(self):
        return ["gemini", "-p"]

    def interactive(self):
        return ["gemini"]

    def allow_work(self):
        tools = {"useRipgrep": False, "allowed": ["run_shell_command", "write_file"]}
        self.merge(".gemini/settings.json", {"tools": tools})

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def create(self, *names):
        return [Call("write_file", {"file_path": name, "content": "x"}) for name in names]

    def delegate(self, prompt, *steps):
        self.model.on(prompt, *steps, Call("complete_task", {"result": {"response": "Done."}}))
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})]


class Opencode(Agent):
    name, prefix, program = "opencode", "sequential-thinking_", "opencode-linux-x64/bin/opencode"

    def isolate(self):
        self.environment |= {
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_MODELS_URL": f"{self.model.url}/models",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_SHARE": "1",
            "npm_config_offline": "true",
            "npm_config_registry": f"{self.model.url}/npm/",
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "made-up"},
            "models": {"m": {"tool_call": True}},
        }
        settings = dict.fromkeys(["autoupdate", "snapshot", "lsp", "formatter"], False) | {
            "share": "disabled",
            "enabled_providers": ["mock"],
            "model": "mock/m",
            "small_model": "mock/m",
            "provider": {"mock": provider},
        }
        self.write(".config/opencode/opencode.json", json.dumps(settings))

    def set_up(self, *_):
        self.connect()

    def paste(self, printed):
        self.merge(".config/opencode/opencode.json", json.loads(printed))

    def ask(self, prompt, chat=None):
        which = ["--session", chat] if chat else ["--title", "t"]
        events = self.run("opencode", "run", "--format", "json", *which, prompt)
        return json.loads(events.splitlines()[0])["sessionID"]

    def delegate(self, prompt, *steps):
        self.model.on(prompt, *steps)
        return [Call("task", {"description": "Help", "prompt": prompt, "subagent_type": "general"})]


AGENTS = {agent.name: agent for agent in (ClaudeCode, Codex, Gemini, Opencode)}
