"""The fields in which a reply says that a session is private or marked."""

from typing import TypedDict

from thoughtline.core import text
from thoughtline.models import Session, iso, without_empty

REASON_BYTES = 200


class Fields(TypedDict, total=False):
    private: bool
    mark: str
    reason: str
    duplicate_of: str | None
    replaced_by: str | None
    marked_by: str
    marked_at: str


def fields(session: Session, reason_bytes: int | None = REASON_BYTES) -> Fields:
    """Empty for a shared session with no mark. A `reason_bytes` of None cuts nothing."""
    fields = Fields(private=bool(session.private_to))
    if mark := session.mark:
        fields |= {
            "mark": mark.kind,
            "reason": text.line_of_bytes(mark.reason, reason_bytes)
            if reason_bytes
            else mark.reason,
            "duplicate_of": mark.duplicate_of,
            "replaced_by": mark.replaced_by,
            "marked_by": mark.author,
            "marked_at": iso(mark.created_at),
        }
    return without_empty(fields)
