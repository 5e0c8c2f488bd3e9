"""The package as users install it, away from the checkout."""

import importlib.metadata
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import raw

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def as_wheel(source):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source], check=True)
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *arguments], cwd=source, check=True, capture_output=True)
    return f"git+{source.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("packed", [as_wheel, as_git_url])
def test_an_installed_copy_migrates_and_serves(packed, tmp_path, sqlite, start_server):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("app", "alembic"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, packed(source)], check=True)
    shutil.rmtree(source)

    installed = ["env", f"PYTHONPATH={site}", sys.executable, site / "bin" / "thoughtline"]
    server = start_server(sqlite.create(), command=installed)
    assert "sessionId" in raw.post(server, server.first_token, raw.think()).text
    assert "<form" in server.http.get("/", follow_redirects=True).text
    (package,) = importlib.metadata.distributions(path=[str(site)])
    assert {"mcp", "onnxruntime"} <= {Requirement(each).name for each in package.requires}
    assert list(site.glob("thoughtline/migrations/versions/0001_*.py"))
    where = [*installed[:3], "-c", "import thoughtline; print(thoughtline.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(site))


def test_the_pinned_versions_satisfy_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for name, wanted in {
        "requirements.txt": project["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"],
        "requirements-dev.txt": project["dependency-groups"]["dev"],
    }.items():
        lines = (ROOT / name).read_text().splitlines()
        pins = [Requirement(line) for line in lines if not line.startswith("#")]
        for requirement in map(Requirement, wanted):
            its = (pin for pin in pins if pin.name == canonicalize_name(requirement.name))
            versions = [next(iter(pin.specifier)).version for pin in its]
            assert any(requirement.specifier.filter(versions)), f"{requirement}: run scripts/lock"
