"""The deployment files, as far as they can be checked with no Docker engine and no cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

import thoughtline
from tests.harness import proxies, raw, servers, teams, waiting
from thoughtline.settings import Settings

ROOT = Path(__file__).parents[2]
DEFAULT_MODEL = Settings.model_fields["embedding_model"].default
PRODUCTION = {"DOMAIN": "think.example.com", "POSTGRES_PASSWORD": "p@ss/word"}


def services(run, file):
    arguments = ["--file", ROOT / file, "config", "--format", "json"]
    return json.loads(run("docker-compose", *arguments, env=os.environ | PRODUCTION))["services"]


def test_the_local_compose_file_publishes_only_the_server_and_only_locally(run):
    found = services(run, "docker-compose.yml")
    assert [port["host_ip"] for port in found["thoughtline"]["ports"]] == ["127.0.0.1"]
    assert "ports" not in found["postgres"]
    assert found["postgres"]["volumes"]
    assert found["thoughtline"]["build"]["args"] == {"EMBEDDING_MODEL": DEFAULT_MODEL}


def test_the_production_compose_file_publishes_only_caddy(run):
    found = services(run, "deploy/docker-compose.yml")
    assert [name for name, service in found.items() if "ports" in service] == ["caddy"]
    assert found["thoughtline"]["deploy"]["replicas"] == 2
    assert found["thoughtline"]["build"]["context"] == str(ROOT)
    assert found["thoughtline"]["build"]["args"] == {"EMBEDDING_MODEL": DEFAULT_MODEL}
    adapted = run("caddy", "adapt", "-c", ROOT / "deploy/Caddyfile", env=os.environ | PRODUCTION)
    assert PRODUCTION["DOMAIN"] in adapted


def test_caddy_passes_calls_and_streams_on_and_keeps_the_metrics_in(sqlite_team, tmp_path):
    caddy = shutil.which("caddy") or waiting.missing("caddy")
    server, port = sqlite_team.server, waiting.free_port()
    site = (ROOT / "deploy/Caddyfile").read_text()
    site = site.replace("thoughtline 8000", f"localhost {server.port}")
    (tmp_path / "Caddyfile").write_text("{\nadmin off\ndefault_bind 127.0.0.1\n}\n" + site)
    base = f"http://127.0.0.1:{port}"
    environment = {"DOMAIN": base, "HOME": tmp_path}
    with subprocess.Popen([caddy, "run"], cwd=tmp_path, env=environment) as process:
        try:
            waiting.until(lambda: proxies.is_listening(port), "Caddy to listen")
            for transport in ("http", "sse"):
                with sqlite_team.join(transport, base_url=base, transport=transport) as member:
                    member.call("sequentialthinking", **raw.thought())
                    assert member.call("sequentialthinking_handoff")["url"].startswith(f"{base}/")
            metrics = server.http.get(f"{base}/metrics")
            assert (metrics.status_code, metrics.text) == (404, "")
        finally:
            process.kill()


def test_systemd_accepts_the_unit(run, tmp_path):
    unit = (ROOT / "deploy/thoughtline.service").read_text()
    here = tmp_path / "thoughtline.service"
    here.write_text(unit.replace("/opt/thoughtline", sys.prefix))
    # Without the option, a misspelled line is only a warning.
    run("systemd-analyze", "verify", "--recursive-errors=no", here)


def test_the_units_environment_reaches_postgres_though_the_home_is_hidden(tmp_path, postgres):
    unit = (ROOT / "deploy/thoughtline.service").read_text().replace("/var/", f"{tmp_path}/")
    hidden = tmp_path / "home"
    hidden.mkdir(mode=0)
    # Like the unit, this leaves no capability with which root could read the folder anyway.
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    usual = servers.environment(database_url=postgres.create()) | {"HOME": str(hidden)}

    def migrate(environment):
        command = [*powerless, *servers.COMMAND, "migrate"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert "looks for certificates under HOME" in migrate(usual).stderr
    assert migrate(usual | dict(re.findall(r"(?m)^Environment=(\w+)=(.*)", unit))).returncode == 0


def test_the_alerts_fire_when_they_should_on_metrics_that_exist(run, strict, token):
    rules = ROOT / "deploy/alerts.yml"
    run("promtool", "check", "rules", rules)
    run("promtool", "test", "rules", Path(__file__).with_name("alerts.yml"))
    raw.post(strict, token, raw.think("Checkout times out when the payment queue is full."))
    scraper = teams.bearer(strict.settings["metrics_token"])
    scraped = strict.http.get("/metrics", headers=scraper).text
    for metric, label in re.findall(r"(thoughtline_\w+)\{(\w+)", rules.read_text()):
        assert re.search(rf"(?m)^{metric}{{.*\b{label}=", scraped)


def test_the_kubernetes_manifests_build(run):
    built = yaml.safe_load_all(run("kubectl", "kustomize", ROOT / "deploy/kubernetes"))
    specs = {each["kind"]: each.get("spec") for each in built}
    server, job = specs["Deployment"]["template"], specs["Job"]["template"]
    assert specs["Ingress"]["ingressClassName"]
    selected = specs["Service"]["selector"].items()
    assert selected <= server["metadata"]["labels"].items()
    assert not selected <= job["metadata"]["labels"].items()
    for pod in (server, job):
        assert pod["spec"]["containers"][0]["image"].endswith(f":{thoughtline.__version__}")
