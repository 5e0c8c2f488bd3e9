"""Stops a chain that has used up its budget or keeps repeating itself."""

from typing import Literal, NamedTuple

from thoughtline.core import text
from thoughtline.core.log import sketches
from thoughtline.core.log.chains import Chain, SessionChain
from thoughtline.core.writing.calls import Thought

REPEATS_ALLOWED = 2


class Stop(NamedTuple):
    reason: Literal["budget", "repetition"]
    advice: str


def count(target: SessionChain, thought: Thought, words: sketches.Words) -> list[str]:
    """Count a new thought towards both limits, and warn if it repeats an earlier one."""
    session, chain, _ = target
    if thought.is_opening and not chain.fresh and chain.sent_number != 0:
        chain.length, chain.budget = 0, None
    chain.length += 1
    chain.budget = thought.budget or chain.budget
    repeat = sketches.find_repeat(session, words, ignoring=thought.revises)
    chain.repeats = chain.repeats + 1 if repeat and not repeat.has_new_subject else 0
    if not repeat:
        return []
    return [f"This nearly repeats {text.line(str(repeat.of), 80)}. Add something new, or conclude."]


def stop(chain: Chain, default_budget: int | None) -> Stop | None:
    advice = "Stop, and conclude with what you have."
    if chain.repeats > REPEATS_ALLOWED:
        cause = f"{chain.repeats} thoughts in a row were repeats, so the reasoning is circular."
        return Stop("repetition", f"{cause} {advice}")
    budget = chain.budget or default_budget
    if budget and chain.length >= budget:
        cause = f"The budget of {text.counted(budget, 'thought')} is reached."
        return Stop("budget", f"{cause} {advice}")
    return None
