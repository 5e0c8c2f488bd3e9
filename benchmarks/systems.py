"""The servers that are measured: Thoughtline, two that it replaces, and a memory server."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import history
from tests.harness import light, proxies, servers, waiting
from thoughtline.core.derived import model
from thoughtline.settings import Settings

CLIENTS = 16
NODE_PACKAGES = ("@modelcontextprotocol/server-sequential-thinking@2026.8.31", "supergateway@4.0.0")
PYTHON_PACKAGE = "mcp-sequential-thinking==0.7.0"
# The server fails on tokenizers 1.0, which its own requirements allow.
MEMORY_PACKAGES = ("mcp-memory-service[sqlite]==12.4.0", "tokenizers<1")
METRICS_TOKEN = "benchmark"
PEERS = platformdirs.user_cache_path("thoughtline-benchmarks")


@dataclass(eq=False)
class System:
    name: str
    port: int
    process: psutil.Process
    tokens: list = field(default_factory=lambda: [None] * CLIENTS)
    revisions: tuple = light.REVISIONS
    server: servers.Server | None = None
    """None for a peer."""
    megabytes: float = 0
    """The most that its processes were seen to hold, with shared pages counted once."""

    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    def processor_seconds(self):
        seconds = 0
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
        return seconds

    def recalls(self):
        """How many have been due so far, by how they ended."""
        counts = Counter()
        if self.server:
            bearer = {"Authorization": f"Bearer {METRICS_TOKEN}"}
            page = self.server.http.get("/metrics", headers=bearer).raise_for_status().text
            for family in text_string_to_metric_families(page):
                for name, labels, value, *_ in family.samples:
                    if name == "thoughtline_recalls_total":
                        counts[labels["result"]] += int(value)
        return counts

    def note_memory(self):
        held = 0
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                memory = process.memory_full_info()
                held += getattr(memory, "pss", memory.rss)
        self.megabytes = max(self.megabytes, held / 1e6)


def share_served(recalls):
    served = recalls["found"] + recalls["nothing"]
    return f"{100 * served // recalls.total()}%" if recalls.total() else ""


@contextlib.contextmanager
def thoughtline(name, url, *, clients=CLIENTS, **settings):
    """With a token for each client. The rate limit is checked, but set too high to be reached."""
    usual = {"rate_limit": 1_000_000, "embedding_model": None, "metrics_token": METRICS_TOKEN}
    with servers.Server(url, **usual | settings) as server:
        waiting.until(lambda: all(map(_listens, server.workers())), "every worker to start")
        yield of(server, name, server.run(lambda db: history.new_tokens(db, clients)))
        # Recall and indexing fail without failing a call, which would flatter the figures.
        troubles = {event["event"] for event in server.events if event["level"] != "info"}
        assert not troubles, troubles


def _listens(process):
    return any(each.status == psutil.CONN_LISTEN for each in process.net_connections())


def of(server, name, tokens):
    return System(name, server.port, psutil.Process(server.process.pid), tokens, server=server)


def peak_bytes(pid):
    """The most resident memory that a process has ever had. Only Linux tells."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def reference():
    """It speaks only stdio, so the gateway runs a copy of it for each connection."""
    folder, port = _installed("node", NODE_PACKAGES, _install_from_npm), waiting.free_port()
    programs = folder / "node_modules" / ".bin"
    command = [
        *("node", "--require", Path(__file__).with_name("loopback.cjs"), programs / "supergateway"),
        *("--stdio", shlex.join(["exec", str(programs / "mcp-server-sequential-thinking")])),
        *("--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"),
        *("--port", str(port)),
    ]
    # On 2026-07-28, which has no connections, the gateway starts a copy for each call.
    variables = {"DISABLE_THOUGHT_LOGGING": "true"}
    return _running("Reference server", command, port, variables, revisions=[light.LEGACY])


def notes_peer():
    folder, port = _installed("python", [PYTHON_PACKAGE], _install_from_pypi), waiting.free_port()
    command = [
        *(folder / "bin" / "mcp-sequential-thinking", "--transport", "streamable-http"),
        *("--host", "127.0.0.1", "--port", str(port)),
    ]
    return _running("mcp-sequential-thinking 0.7.0", command, port, {"MCP_STORAGE_DIR": "."})


def memory_peer(python):
    """It gets Thoughtline's copy of the model that both use, and may download nothing."""
    subprocess.run([python, "-c", "import sqlite3; sqlite3.Connection.load_extension"], check=True)
    install = functools.partial(_install_from_pypi, python=python)
    folder, port = _installed("memory", MEMORY_PACKAGES, install), waiting.free_port()
    files = model.find(Settings.model_fields["embedding_model"].default, download=True)
    cache = folder / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
    cache.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(files.weights, cache / "model.onnx")
    shutil.copyfile(files.tokenizer, cache / "tokenizer.json")
    command = [
        *(folder / "bin" / "memory", "server", "--streamable-http"),
        *("--sse-host", "127.0.0.1", "--sse-port", str(port)),
    ]
    variables = {
        "HOME": str(folder),
        "HF_HUB_OFFLINE": "1",
        "MCP_MEMORY_BASE_DIR": ".",
        "MCP_MEMORY_USE_ONNX": "1",
        "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
        "MCP_MDNS_ENABLED": "false",
        # Its scoring of quality needs a second model.
        "MCP_QUALITY_SYSTEM_ENABLED": "false",
    }
    return _running("mcp-memory-service 12.4.0", command, port, variables, revisions=[light.LEGACY])


def _installed(name, packages, install):
    folder = PEERS / name
    record = folder / "installed"
    if not record.exists() or record.read_text() != " ".join(packages):
        folder.mkdir(parents=True, exist_ok=True)
        print(f"Installing {', '.join(packages)} into {folder}", file=sys.stderr)
        install(folder, packages)
        record.write_text(" ".join(packages))
    return folder


def _install_from_npm(folder, packages):
    options = ["--prefix", folder, "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options, *packages], check=True)


def _install_from_pypi(folder, packages, python=sys.executable):
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", *packages], check=True)


@contextlib.contextmanager
def _running(name, command, port, variables, **fields):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        # The gateway exits when its input closes.
        process = psutil.Popen(
            command,
            env=os.environ | variables,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
        )
        system = System(name, port, process, **fields)
        try:
            waiting.until(lambda: proxies.is_listening(port), f"{name} to listen")
            addresses = {each.laddr.ip for each in process.net_connections()}
            assert addresses == {"127.0.0.1"}, f"{name} has no auth, and listens on {addresses}"
            yield system
        finally:
            for each in system.processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            process.communicate()
