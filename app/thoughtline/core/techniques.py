"""The catalogue of lateral techniques. Each is a question for the model, not an answer."""

from typing import Literal, NamedTuple, TypeAlias

Direction: TypeAlias = Literal["more_extreme", "opposite", "tangential"]


class Technique(NamedTuple):
    name: str
    direction: Direction | None
    """Which way the technique pushes a thought. None if it only re-examines the problem."""
    question: str

    @property
    def is_rebellion(self) -> bool:
        """Whether the technique contradicts a thought, rather than extending or sidestepping it."""
        return self.direction == "opposite"

    @property
    def challenges_assumption(self) -> bool:
        return self.direction is not None


CATALOGUE = (
    Technique(
        "inversion",
        "opposite",
        "How would you make this as bad as it can be, on purpose? "
        "Which of those things are you doing already?",
    ),
    Technique(
        "extreme_scale",
        "more_extreme",
        "Make it a thousand times larger. What breaks first, and what design would survive?",
    ),
    Technique(
        "far_analogy",
        "tangential",
        "Which distant field has a problem of this shape: an airport, an immune system, a "
        "restaurant kitchen? Borrow its mechanism, part for part.",
    ),
    Technique(
        "pre_mortem",
        None,
        "A year has passed, and the obvious fix has failed badly. Tell how it happened, "
        "and name the first warning that was ignored.",
    ),
    Technique(
        "drop_constraint",
        "opposite",
        "Name the rule that nobody may break here, and break it. What becomes easy, "
        "and how much of that could you keep?",
    ),
    Technique(
        "one_hour",
        "more_extreme",
        "You have one hour, no budget and no new code. What do you do, "
        "and why is that not enough for good?",
    ),
    Technique(
        "outsider",
        "tangential",
        "Hand it to someone from far away: an accountant, a nurse, a ten-year-old. "
        "What do they ask first that you stopped asking?",
    ),
    Technique(
        "ladder_of_why",
        None,
        "Ask why this matters, then why that matters, three times over. "
        "Which higher goal could be reached without solving it?",
    ),
    Technique(
        "false_premise",
        "opposite",
        "Suppose that the thing you are surest of is false. What else would explain "
        "all that you have seen, and what test would tell the two apart?",
    ),
    Technique(
        "subtraction",
        "more_extreme",
        "Remove the most important part, then the next. What is the least that still does the job?",
    ),
    Technique(
        "move_the_problem",
        "tangential",
        "Solve it at another time or in another place: earlier, later, or on somebody else's "
        "side of the boundary. Where does it become trivial?",
    ),
    Technique(
        "find_the_exception",
        None,
        "Where or when does the problem not occur, though it should? What is different there?",
    ),
    Technique(
        "fault_as_feature",
        "opposite",
        "Stop fighting it. If this behaviour were intended, what would you build around it, "
        "and who would be glad of it?",
    ),
    Technique(
        "all_the_way",
        "more_extreme",
        "Apply the idea everywhere, always, with no exception. What turns absurd, "
        "and what turns out simpler than the compromise?",
    ),
    Technique(
        "forced_pairing",
        "tangential",
        "Join it to an unrelated problem that you also have. What single change would ease both?",
    ),
    Technique(
        "swap_roles",
        "opposite",
        "Reverse who acts and who waits, or what comes first and what last. "
        "What does the reversed design get for free?",
    ),
)
BY_NAME = {technique.name: technique for technique in CATALOGUE}
