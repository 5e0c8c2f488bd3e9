"""Puts any model's cosines on the default model's scale, for which the thresholds were chosen.

Unrelated texts score about 0.1 with one model and 0.8 with another. The map is linear, so it keeps
a model's order. It gives unrelated texts the default's mean and spread, so that a threshold lets
about as many of them through.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

Vector: TypeAlias = npt.NDArray[np.float32]

# What the default model gives for each of the questions below with the others' answers.
UNRELATED_MEAN = 0.085
UNRELATED_SPREAD = 0.087
# How many spreads a question's own answer must lead by. Sound models reach two to four.
LEAST_LEAD = 1
# A component is stored in one byte. Those of a unit vector seldom pass a third.
STEPS = 381

PROBES = {
    "The site is very slow.": "Pages take ages to load.",
    "I need to find out why the printer queue stalls after a large job.": (
        "Nothing prints once someone has sent a big document. Restarting the spooler helps."
    ),
    "The user asks why the build cannot find the linker on the new runner.": (
        "Compilation on the fresh CI machine stops because ld is not installed."
    ),
    "Why does the smoke sensor report a negative temperature?": (
        "The firmware reads the thermometer's unsigned byte as signed, so hot rooms wrap around."
    ),
    "Players fall through the floor when the frame rate drops.": (
        "Collision detection misses thin platforms in long frames. Use a fixed physics step."
    ),
    "The user wants subtitles to stay in step with the audio.": (
        "Captions drift later and later in long films, as we assumed the wrong frame rate."
    ),
    "Training loss becomes NaN after a few hundred steps.": (
        "The gradients of the network overflow in half precision. Clipping them keeps it stable."
    ),
    "Let me see why the installer is blocked as coming from an unknown developer.": (
        "The desktop app was signed but never notarized, so the system refuses to open it."
    ),
    "Remote staff cannot resolve internal host names over the VPN.": (
        "The tunnel does not push our DNS server, so the intranet is unreachable from home."
    ),
    "We have to choose how to version the public API.": (
        "Breaking changes get a new path prefix, and old endpoints stay for a year."
    ),
    "The undo command reverts two changes at once.": (
        "Pressing Ctrl+Z in the editor goes back too far, because edits are grouped by time."
    ),
    "I should work out how to archive old audit records cheaply.": (
        "History older than a year moves to cold storage as compressed monthly files."
    ),
    "A regular expression hangs on one long input.": (
        "Nested quantifiers in the validation pattern cause catastrophic backtracking."
    ),
    "Contractors can open the payroll folder, which they should not.": (
        "External accounts inherited read access to salary files from a parent group."
    ),
    "The spell checker underlines every word in the document.": (
        "All text is marked as misspelled, because the dictionary for the locale is missing."
    ),
    "The user reports that the headset disconnects when the laptop wakes up.": (
        "Bluetooth audio is lost after sleep, until the driver is reloaded."
    ),
}


class Scale(NamedTuple):
    """As it stands, this is the default model's."""

    gain: float = 1
    offset: float = 0
    common: Vector | float = 0
    """What all of a model's vectors share. It is not stored, as it would use up the byte."""
    steps: float = STEPS

    def pack(self, vector: Vector) -> bytes:
        own = np.rint((vector - self.common) * self.steps)
        return bytes(np.clip(own, -127, 127).astype(np.int8))

    def of_packed(self, query: Vector) -> tuple[Vector, float]:
        """A packed vector's similarity is its product with the first, plus the second."""
        return query * self.gain / self.steps, self.of_cosine(float(np.sum(query * self.common)))

    def of_cosine(self, cosine: float) -> float:
        return cosine * self.gain + self.offset


def measure(embed_query: Callable[[str], Vector], embed: Callable[[str], Vector]) -> Scale:
    questions = np.array([embed_query(each) for each in PROBES])
    answers = np.array([embed(each) for each in PROBES.values()])
    cosines = questions @ answers.T
    unrelated = cosines[~np.eye(len(PROBES), dtype=bool)].reshape(len(PROBES), -1)
    mean, spread = float(unrelated.mean()), float(np.sqrt(unrelated.var(axis=1).mean()))
    # Damaged weights may still run, and then make all texts alike.
    if not cosines.diagonal().mean() - mean > LEAST_LEAD * spread > 0:
        raise ValueError("it cannot tell like texts from unlike ones, so it may be damaged")
    gain, common = UNRELATED_SPREAD / spread, answers.mean(axis=0)
    own_length = float(np.linalg.norm(answers - common, axis=1).mean())
    return Scale(gain, UNRELATED_MEAN - mean * gain, common, STEPS / own_length)
