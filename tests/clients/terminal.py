"""Runs a client in a pseudo-terminal, and types into it as a person would."""

import contextlib
import os
import re
import signal
import subprocess
import termios
import threading

from tests.harness import waiting

SECONDS = 90
_CONTROL = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\].*?(?:\x07|\x1b\\))|\s")
# A client waits to be told where the cursor is, and what kind of terminal it has.
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


class Terminal:
    def __init__(self, command, folder, environment):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (50, 200))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *command], cwd=folder, env=environment, **streams
        )
        os.close(theirs)
        self._output = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._reader.join(SECONDS)
        os.close(self._ours)

    def _read(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._ours, 65536):
                self._output += chunk
                for question, answer in _ANSWERS.items():
                    if question in chunk:
                        os.write(self._ours, answer)

    @property
    def shown(self):
        """Without spaces, since a client may move the cursor in their place."""
        return _CONTROL.sub("", self._output.decode(errors="replace"))

    def wait_for(self, words):
        self._until(lambda: words.replace(" ", "") in self.shown)

    def say(self, prompt, is_taken):
        """A client ignores Enter just after a paste, so it is pressed until the prompt is taken."""
        os.write(self._ours, f"\x1b[200~{prompt}\x1b[201~".encode())
        self.wait_for(prompt)
        for _ in range(SECONDS):
            os.write(self._ours, b"\r")
            with contextlib.suppress(AssertionError):
                return waiting.until(is_taken, seconds=1)
        raise AssertionError(self.shown[-3000:])

    def _until(self, condition):
        try:
            waiting.until(condition, seconds=SECONDS)
        except AssertionError as error:
            error.add_note(self.shown[-3000:])
            raise
