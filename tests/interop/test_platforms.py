"""The package resolves to wheels on teammates' laptops, so installing it needs no compiler."""

import itertools
import os
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.requirements import Requirement

from hatch_build import for_platform

ROOT = Path(__file__).parents[2]
PYTHONS = ["3.11", "3.14", "3.15"]
MARKERS = ["sys_platform", "platform_machine", "platform_version"]
MARKERS += ["python_version", "python_full_version"]
COMPILE = ["pip", "compile", "-", "--no-header", "--no-annotate", "--no-config"]


def mac(machine, version, darwin):
    said = f"Darwin Kernel Version {darwin}.6.0: Mon Jul 29 21:14:30 PDT 2024; root:xnu"
    target = f"{machine.replace('arm64', 'aarch64')}-apple-darwin"
    return target, version, ("darwin", machine, said)


def linux(machine, libc):
    return f"{machine}-{libc}", "", ("linux", machine, "#1 SMP PREEMPT_DYNAMIC")


# Each has uv's name for it, its macOS, its markers, and the last Python that gets the model.
SYSTEMS = {
    "macOS 14 on Apple silicon": (*mac("arm64", "14.0", 23), "3.14"),
    "macOS 26 on Apple silicon": (*mac("arm64", "26.0", 25), "3.14"),
    "macOS 13 on Apple silicon": (*mac("arm64", "13.0", 22), "3.13"),
    "macOS 15 on Intel": (*mac("x86_64", "15.0", 24), "3.13"),
    "macOS 13 on Intel": (*mac("x86_64", "13.0", 22), "3.13"),
    "macOS 12 on Intel": (*mac("x86_64", "12.0", 21), ""),
    "Windows": ("x86_64-pc-windows-msvc", "", ("win32", "AMD64", "10.0.26100"), "3.14"),
    "glibc on x86": (*linux("x86_64", "manylinux_2_28"), "3.14"),
    "glibc on Arm": (*linux("aarch64", "manylinux_2_28"), "3.14"),
    "musl on x86": (*linux("x86_64", "unknown-linux-musl"), ""),
    "musl on Arm": (*linux("aarch64", "unknown-linux-musl"), ""),
}


def test_the_package_resolves_to_its_pins_as_wheels(run):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = project["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"]
    pins = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if "==" in line]

    def check(system, python):
        target, macos, markers, last_with_model = SYSTEMS[system]
        # uv leaves `platform_version` empty for another system, so markers are evaluated here.
        there = dict(zip(MARKERS, [*markers, python, f"{python}.0"], strict=True))
        tag = "musllinux_1_2" if "musl" in target else target
        needed = [
            str(each).partition(";")[0]
            for each in map(Requirement, for_platform(wanted + pins, [tag]))
            if not each.marker or each.marker.evaluate(there)
        ]
        options = ["--python-platform", target, "--python-version", python, "--only-binary=:all:"]
        variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos}
        resolved = run("uv", *COMPILE, *options, input="\n".join(needed), env=variables).split()
        assert set(resolved) <= set(needed), (system, python)
        has_model = any(each.startswith("onnxruntime==") for each in resolved)
        assert has_model == (python <= last_with_model), (system, python)

    # Nearly all of the time is spent waiting for the index.
    with ThreadPoolExecutor(6) as pool:
        for checked in [pool.submit(check, *each) for each in itertools.product(SYSTEMS, PYTHONS)]:
            checked.result()
