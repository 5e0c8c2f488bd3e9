"""The words in which every page, file and brief tells an answer and what it rests on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from thoughtline.core import text
from thoughtline.models import Kind, Step, without_empty

if TYPE_CHECKING:
    # The commands that only print an answer must start without the database's libraries.
    from thoughtline.core.findings import Finding

MEANINGS = {
    "checked": "seen to hold",
    "stated": "given by its author, with no test on record",
    "excerpt": "words picked from the thoughts, which nobody gave as a result",
}
LATER = "Written after it"
REOPENED = "Reopened"
CHECKED = "How it was checked"
NO_REASON = "No reason given."


def goes_with(finding: "Finding", step: Step) -> bool:
    """Whether to tell the answer beside a step, which is so for a result or the problem."""
    answer, problem = finding.answer, finding.problem
    return bool(answer and (step.is_a_claim or step.id in (answer.id, problem and problem.id)))


def heading(finding: "Finding") -> str:
    if finding.answer is None or finding.own_basis == "excerpt":
        return "Excerpt"
    return {Kind.OUTCOME: "Outcome", Kind.DECISION: "Decision"}.get(finding.answer.kind, "Answer")


def basis(finding: "Finding") -> str:
    return f"Basis: {finding.basis} ({MEANINGS[finding.basis]})"


def sequel(finding: "Finding") -> dict[str, str]:
    """What came after the answer, by heading. No answer is told without it."""
    later, reopened = finding.later, finding.reopened
    return headed(later.text if later else "", reopened.content if reopened else None)


def headed(later: str, reopened: str | None) -> dict[str, str]:
    """The sequel, from its words as a card has them."""
    return without_empty({REOPENED: NO_REASON if reopened == "" else reopened or "", LATER: later})


def support(finding: "Finding") -> dict[str, str]:
    """What else goes with the answer where there is room, by heading."""
    return without_empty(
        {
            CHECKED: finding.checked,
            "Said before it": finding.earlier.text if finding.earlier else "",
            "Files": ", ".join(finding.files),
        }
    )


def line(fields: Mapping[str, object], chars: int) -> str:
    """A reply's `answer` with its basis and its sequel, each in `chars` characters at most."""
    basis = str(fields.get("basis", "")).capitalize()
    names = {"answer": basis, "reopened": REOPENED, "later": LATER}
    told = (key for key in names if key in fields)
    return " — ".join(f"{names[key]}: {text.line(str(fields[key]), chars)}" for key in told)
