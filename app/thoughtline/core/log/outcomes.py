"""What a session is finalized with. Tools, pages and files all take its shape from here."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from thoughtline.limits import MAX_REFERENCE_CHARS
from thoughtline.models import Step

MAX_STATEMENT_CHARS = 3_000
MAX_EVIDENCE = 50
MAX_POINTS = 20
MAX_POINT_CHARS = 500
MAX_JSON_CHARS = 20_000

_Reference = Annotated[str, Field(min_length=1, max_length=MAX_REFERENCE_CHARS)]
_Point = Annotated[str, Field(min_length=1, max_length=MAX_POINT_CHARS)]
_Points = Annotated[list[_Point], Field(max_length=MAX_POINTS)]


class Completion(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    outcome: str = Field("", max_length=MAX_STATEMENT_CHARS)
    rationale: str = Field("", max_length=MAX_STATEMENT_CHARS)
    evidence_step_ids: list[_Reference] = Field([], max_length=MAX_EVIDENCE)
    assumptions: _Points = Field([], title="Assumptions")
    rejected_options: _Points = Field([], title="Rejected options")
    risks: _Points = Field([], title="Risks")
    open_questions: _Points = Field([], title="Open questions")
    next_actions: _Points = Field([], title="Next actions")

    @property
    def points(self) -> dict[str, list[str]]:
        """The lists that are not empty, by heading."""
        return {title: items for name, title in HEADINGS.items() if (items := getattr(self, name))}

    def citing(self, step_ids: list[str]) -> "Completion":
        return self.model_copy(update={"evidence_step_ids": step_ids})


HEADINGS = {name: field.title for name, field in Completion.model_fields.items() if field.title}
"""The heading of each list of points, by its field's name."""


def completion_of(step: Step | None) -> Completion | None:
    """An outcome step's completion. Not validated, since an imported one may exceed the limits."""
    stored = step.details.get("completion") if step else None
    return None if stored is None else Completion.model_construct(**stored)
