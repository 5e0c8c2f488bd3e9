"""A server with its model asks for no host, and writes nothing outside its own folders.

It runs under strace, in a network namespace that has only loopback and a proxy that records.
"""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.harness import servers, waiting
from tests.tools import calls

_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
_WRITE = re.compile(r"^\d+ +(?:open\w*\(.*O_(?:WRONLY|RDWR|CREAT)|mkdir|rename|(?:sym)?link).*")


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [1, pytest.param(120, marks=pytest.mark.thorough)])
def test_a_server_keeps_to_itself(model_files, tmp_path, seconds):
    if not all(map(shutil.which, ("unshare", "ip", "strace"))):
        waiting.missing("unshare, ip or strace")
    cache = next(each for each in model_files.weights.parents if each.name == "snapshots").parents[
        1
    ]
    variables = {"PATH": os.environ["PATH"], "HOME": tmp_path / "home", "HF_HUB_CACHE": cache}
    variables |= {"PYTHONDONTWRITEBYTECODE": "1"}
    variables["HOME"].mkdir()
    command = [*_ISOLATED, sys.executable, "-m", __name__, tmp_path, str(seconds)]
    done = subprocess.run(
        command, env=variables, cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr

    trace = (tmp_path / "trace").read_text().splitlines()
    assert any("onnxruntime" in line for line in trace)
    assert [line for line in trace if re.search(r"(?:connect|send\w+)\(.*AF_INET", line)] == []
    written = {re.findall(r'"(.*?)"', line)[-1] for line in filter(_WRITE.match, trace)}
    own = str(tmp_path / "data"), "/dev/null"
    assert {path for path in written if not path.startswith(own)} == set()
    assert list(variables["HOME"].iterdir()) == []


def _use_a_server(folder, seconds):
    """Inside the namespace: one member's finding reaches another by its meaning."""
    (data := folder / "data").mkdir()
    tracing = ["strace", "-f", "--seccomp-bpf", "-e", "%file,%network", "-o", folder / "trace"]
    with socket.create_server(("127.0.0.1", 0)) as proxy, contextlib.ExitStack() as stack:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        os.environ |= dict.fromkeys(["http_proxy", "https_proxy", "ALL_PROXY"], address)
        settings = {"command": [*tracing, *servers.COMMAND], "embedding_model": None}
        with servers.Server(f"sqlite:///{data}/db", data_dir=data, **settings) as server:
            # Killing strace would leave the server running.
            (traced,) = psutil.Process(server.process.pid).children()
            stack.callback(lambda: traced.is_running() and traced.kill())
            team = server.team()
            session = calls.solve(team.join("ana"), "Customers are billed twice.", "It is retries.")
            server.wait_for_vectors(90)
            assert calls.search(team.join("ben"), "duplicate charges")[0]["sessionId"] == session
            proxy.settimeout(seconds)
            with pytest.raises(TimeoutError):
                print("The proxy was asked:", proxy.accept()[0].recv(200), file=sys.stderr)
            traced.terminate()
            assert server.process.wait(waiting.DEADLINE_SECONDS) == 0


if __name__ == "__main__":
    _use_a_server(Path(sys.argv[1]), int(sys.argv[2]))
