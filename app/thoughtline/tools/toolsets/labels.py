"""The fields in which a reply gives a session's answer, its source, its privacy and its mark."""

from typing import TypedDict

from thoughtline.core import projects, text
from thoughtline.core.findings import Finding
from thoughtline.core.views import answers
from thoughtline.models import Session, iso, without_empty

REASON_BYTES = 200


class Fields(TypedDict, total=False):
    source: str
    source_url: str
    private: bool
    mark: str
    reason: str
    duplicate_of: str | None
    replaced_by: str | None
    marked_by: str
    marked_at: str


class Answer(TypedDict, total=False):
    answer: str
    basis: str
    later: str
    reopened: str


def answer(finding: Finding, size: int) -> Answer:
    """Each text takes `size` bytes at most."""
    return in_fields(finding.answer_text, finding.basis, answers.sequel(finding), size)


def in_fields(said: str, basis: str, after: dict[str, str], size: int) -> Answer:
    told: Answer = {
        "answer": text.line_of_bytes(said, size),
        "basis": basis if said else "",
        "later": text.line_of_bytes(after.get(answers.LATER, ""), size),
        "reopened": text.line_of_bytes(after.get(answers.REOPENED, ""), size),
    }
    return without_empty(told)


def source(session: Session, size: int) -> str:
    return text.line_of_bytes(str(session.source or ""), size)


def other_project(session: Session, own_project: str | None) -> str:
    return "" if projects.are_same(session.project, own_project) else session.project or ""


def fields(session: Session, reason_bytes: int | None = REASON_BYTES) -> Fields:
    """Empty for a shared session with no source or mark. A `reason_bytes` of None cuts nothing."""
    fields = Fields(private=bool(session.private_to), source=source(session, REASON_BYTES))
    if session.source and len(session.source.url) <= REASON_BYTES:
        fields["source_url"] = session.source.url
    if mark := session.mark:
        reason = text.line_of_bytes(mark.reason, reason_bytes) if reason_bytes else mark.reason
        fields |= {
            "mark": mark.kind,
            "reason": reason,
            "duplicate_of": mark.duplicate_of,
            "replaced_by": mark.replaced_by,
            "marked_by": mark.author,
            "marked_at": iso(mark.created_at),
        }
    return without_empty(fields)
