"""The real image, built and run with buildah, as its own user and with Compose's settings."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess

import httpx2
import psutil
import pytest

from tests.harness import databases, raw, teams, waiting
from tests.interop.test_deployment import DEFAULT_MODEL, ROOT, services

IMAGE = "localhost/thoughtline"
RULES = "host postgres all 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"


@pytest.fixture
def buildah(run, tmp_path, monkeypatch):
    """With a store of its own, which holds the image."""
    if os.geteuid() != 0 or not (shutil.which("buildah") and shutil.which("debootstrap")):
        waiting.missing("buildah, debootstrap or root")
    store, settings = tmp_path / "store", tmp_path / "storage.conf"
    folders = f'graphroot = "{store}/images"\nrunroot = "{store}/run"'
    settings.write_text(f'[storage]\ndriver = "vfs"\n{folders}\n')
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(settings))
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    try:
        run(str(ROOT / "scripts/image"))
        yield functools.partial(run, "buildah")
    finally:
        shutil.rmtree(store, ignore_errors=True)


@pytest.fixture
def compose_settings(run):
    """The server's variables, with a Postgres like the one that Compose starts."""
    server, postgres = (
        services(run, "docker-compose.yml")[name]["environment"]
        for name in ("thoughtline", "postgres")
    )
    cluster = databases.Postgres(hba_file="rules")
    (cluster.folder / "rules").write_text(RULES)
    with cluster:
        user, password = postgres["POSTGRES_USER"], postgres["POSTGRES_PASSWORD"]
        databases.query(cluster.url, f"ALTER ROLE {user} PASSWORD '{password}'")
        databases.query(cluster.url, f"CREATE DATABASE {user}")
        yield server | {"PGPORT": cluster.port}


@contextlib.contextmanager
def serving(inside, config, output):
    """Yields the server's process, and stops it as an engine would."""
    command = [*inside, *config["Entrypoint"], *config["Cmd"]]
    with output.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as running:
        started = psutil.Process(running.pid)
        try:
            waiting.until(lambda: "/mcp" in output.read_text() or running.poll(), seconds=90)
            assert running.poll() is None, output.read_text()
            (server,) = [p for p in started.children(recursive=True) if p.name() == "thoughtline"]
            yield server
            server.terminate()
            assert running.wait(waiting.DEADLINE_SECONDS) == 0
        finally:
            if running.poll() is None:
                for process in [*started.children(recursive=True), started]:
                    process.kill()


def call(http, token, name, **arguments):
    message = raw.message("tools/call", name=name, arguments=arguments)
    return http.post("/mcp", json=message, headers=teams.bearer(token)).text


@pytest.mark.slow
def test_the_image_recalls_by_meaning_with_the_hub_off_and_after_a_restart(
    compose_settings, buildah, tmp_path
):
    config = json.loads(buildah("inspect", "--type", "image", IMAGE))["Docker"]["config"]
    assert f"THOUGHTLINE_EMBEDDING_MODEL={DEFAULT_MODEL}" in config["Env"]
    port = waiting.free_port()
    # The container shares this machine's network, so it keeps to loopback and a free port.
    local = {"THOUGHTLINE_HOST": "127.0.0.1", "THOUGHTLINE_PORT": port, "HF_HUB_OFFLINE": 1}
    variables = [f"--env={name}={value}" for name, value in (compose_settings | local).items()]
    container = buildah("from", "--pull-never", "--add-host=postgres:127.0.0.1", IMAGE).strip()
    inside = ["buildah", "run", *variables, container, "--"]

    def is_healthy():
        check = [*inside, *config["Healthcheck"]["Test"][1:]]
        return subprocess.run(check, capture_output=True).returncode == 0

    def recalls():
        return "idempotency" in call(http, token, "recall", query="duplicate credit card charges")

    assert not is_healthy()
    with httpx2.Client(base_url=f"http://127.0.0.1:{port}", **teams.HTTP_OPTIONS) as http:
        with serving(inside, config, tmp_path / "first") as server:
            assert (server.uids().effective, is_healthy()) == (10001, True)
            token = re.search(r"tl_\w+", (tmp_path / "first").read_text())[0]
            finding = {
                "problem": "Customers are billed twice.",
                "answer": "Add an idempotency key.",
            }
            call(http, token, "record_finding", **finding)
            waiting.until(recalls, "a recall by meaning")
        with serving(inside, config, tmp_path / "second"):
            assert is_healthy()
            assert recalls()
            report = buildah(*inside[1:], "thoughtline", "doctor")
    assert re.search(r"ok +database +Postgres", report)
    assert "note" not in report
    assert '"warning"' not in (tmp_path / "first").read_text() + (tmp_path / "second").read_text()
