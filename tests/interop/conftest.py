import shutil
import subprocess

import pytest

from tests.harness import waiting


@pytest.fixture(scope="session")
def run():
    """Run a program that must succeed, and return what it printed."""

    def run_program(program, *arguments, **options):
        if not shutil.which(program):
            waiting.missing(program)
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_program
