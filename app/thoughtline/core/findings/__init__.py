"""What a session found: its problem, its answer, what that rests on, and what it ruled out.

A finding is derived from the log whenever it is needed, so a caller gets one with no extra effort.
"""

from thoughtline.core.findings.derivation import derive, of_each_problem, of_outcome
from thoughtline.core.findings.echoes import Heard, heard, traced
from thoughtline.core.findings.finding import (
    Basis,
    Finding,
    Quote,
    basis_of,
    can_state_a_problem,
    confirmed,
    is_resolution,
    problem_in,
)
from thoughtline.core.findings.loading import load, load_last, logs, of_last_problems, of_sessions

__all__ = [
    "Basis",
    "Finding",
    "Heard",
    "Quote",
    "basis_of",
    "can_state_a_problem",
    "confirmed",
    "derive",
    "heard",
    "is_resolution",
    "load",
    "load_last",
    "logs",
    "of_each_problem",
    "of_last_problems",
    "of_outcome",
    "of_sessions",
    "problem_in",
    "traced",
]
